"""Where on the model a piece, or some pieces that are joined, could lie by their outside alone."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..errors import InputError
from ..evidence.protocols import Anchors
from ..evidence.surface_points import SurfacePoints
from ..fitting.pose_search import Proposal, propose_poses
from ..fitting.problem import Problem, Settings
from ..fitting.solver import solve
from ..fitting.surface_starts import finalists, start_from
from ..gaussian.current_shape import CurrentShape
from ..gaussian.description import Description
from ..gaussian.population import Population
from ..geometry.arrays import Mask
from ..geometry.connectivity import adjacency, patches
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .pieces import Piece, Samples, spread

_SEARCHED = 200
_FITTED = 130
_SMALLEST_GAP = 8  # vertices
_RINGS_OF_MARGIN = 2


def _proposals(model: Population, samples: Samples, sides: Sequence[bool]) -> list[Proposal]:
    some = spread(samples, _SEARCHED)
    return propose_poses(model, some.points, some.normals, sides, Anchors.join([]))


def rough_shape(prior: Population, piece: Piece, sides: Sequence[bool]) -> Surface:
    """A whole bone that lies on the piece. It may be the wrong part of a shaft, and still show what is outside."""
    exposed = piece.samples[piece.exposed]
    best, some = _proposals(prior, exposed, sides)[0], spread(exposed, _FITTED)
    with suppress(InputError):
        problem = Problem.of(prior, [SurfacePoints(some.points, normals=some.normals)], Settings())
        return solve(problem, start_from(problem, best)).shape.surface
    return prior.mean.transformed(best.pose)


def poses_in_the_gaps(shape: CurrentShape, claimed: Mask, samples: Samples) -> list[Rigid]:
    """From the model to the samples, which lie where no piece has `claimed` the shape's vertices."""
    model = shape.model
    labels, ring = patches(model.mean, ~claimed), adjacency(model.mean)
    open_ = ~claimed & (np.bincount(labels)[labels] >= _SMALLEST_GAP)
    for _ in range(_RINGS_OF_MARGIN):
        open_ = open_ | (ring @ open_ > 0)
    if not open_.any():
        return []
    modes = model.basis @ shape.solved.coefficient_root.astype(model.basis.dtype)
    description = Description(uncropped_area_mm2=model.extent**2)
    gaps = Population(model.mean.with_vertices(shape.vertices), modes, description=description).marginal(open_)
    return [proposal.pose for proposal in finalists(gaps, _proposals(gaps, samples, [shape.pose.mirrored]))]
