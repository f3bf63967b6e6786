"""Bodies with a gap between them: they cannot pass through each other, and the ridges of a shaft run on across it.

The linear solution knows neither, and is too sure of what it does know. So the length and the twist of each gap are
worked out here, the pieces are tied to those, and their SDs are kept as doubts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull, cKDTree
from scipy.special import log_ndtr

from ..fragments.bone_axes import BoneAxes
from ..gaussian.tie import Tie
from ..geometry.arrays import Floats, dot_rows, unit_rows
from ..geometry.faces import tangents
from ..geometry.rigid import Rigid
from ..thresholds import AcrossAGap, LostBone, Stumps
from .assembly import Assembler, Body
from .contact import FEWEST_PAIRS
from .layout import Doubt, Layout
from .pieces import Samples, frame_of
from .stumps import twist_between, twist_by_both

_FACING = 0.3  # the cosine between a face and the way that it moves
_FIRST_TO_TOUCH = 0.1  # of the samples
_SIDEWAYS = 1.5  # spacings
_DEEPEST = 4.0  # SDs: faces that are farther past each other belong to other breaks
_STIFF = 0.1  # of the linear solution's SD
_EVERY = 4  # of the samples of a stump
_PROBES = 300


@dataclass(frozen=True)
class GapLength:
    """What the shape says of it, in mm. Before that, the lengths of gaps fall off exponentially from none."""

    mm: float
    sd: float
    usual_mm: float

    @property
    def _shrunk(self) -> float:
        """In SDs."""
        return self.mm / self.sd - self.sd / self.usual_mm

    @property
    def if_open(self) -> tuple[float, float]:
        """The mean and the SD."""
        z = self._shrunk
        ratio = float(np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi))
        return self.sd * (z + ratio), self.sd * float(np.sqrt(max(1 - ratio * (ratio + z), 1e-4)))

    def chance(self, odds_of_none: float) -> float:
        """That there is a gap at all."""
        z = self._shrunk
        odds = z**2 / 2 + log_ndtr(z) + np.log(np.sqrt(2 * np.pi) * self.sd / self.usual_mm) - odds_of_none
        return float(np.exp(-np.logaddexp(0, -odds)))


@dataclass(frozen=True, eq=False)
class _Correction:
    """Along an `axis` of three shifts and three turns. A shift sweeps `section_mm2` of bone."""

    axis: Floats
    change: float
    sd: float
    section_mm2: float = 0.0


def widening_of(layout: Layout) -> AcrossAGap:
    return LostBone.with_the_other_side if layout.base.model.is_narrowed else LostBone.by_the_population


def bridged(layout: Layout, assembler: Assembler, points: int) -> Layout:
    """Solved again, with that many points."""
    gaps = list(_neighbours(layout))
    stops, doubts, factors = [], [], []
    for fixed, moving, beyond in gaps:
        pivot, told = _told_of(layout, assembler, fixed, moving)
        factors.append(widening_of(layout).of_a_shaft if len(told) == 2 else widening_of(layout).of_any_piece)
        if told:
            axes, first, second = np.array([each.axis for each in told]), min(fixed), min(moving)
            wanted = [each.change for each in told] @ axes
            to = layout.poses[second] @ Rigid.about(pivot, wanted[3:], wanted[:3]).inverse @ layout.poses[first].inverse
            stiff = _STIFF * np.sqrt(np.diag(axes @ layout.covariance(second, first, pivot) @ axes.T))
            stops.append(Tie(frame_of(second), to, pivot, stiff, frame_of(first), axes))
            doubts += [Doubt(beyond, pivot, each.sd * each.axis, True, each.sd * each.section_mm2) for each in told]
    layout = replace(layout, stops=tuple(stops)).solved(points) if stops else layout
    for (fixed, moving, beyond), factor in zip(gaps, factors, strict=True):
        middle = layout.middle_of(moving)
        root = np.linalg.cholesky(layout.covariance(min(moving), min(fixed), middle))
        doubts += [Doubt(beyond, middle, motion) for motion in np.sqrt(factor**2 - 1) * root.T]
    return replace(layout, doubts=(*layout.doubts, *doubts))


def _neighbours(layout: Layout) -> Iterator[tuple[Body, Body, frozenset[int]]]:
    """The shortest tree through the bodies: each with the one that it hangs on, and all the pieces that hang on it."""
    bodies = sorted(layout.placed, key=lambda body: -sum(layout.pieces[number].area for number in body))
    probes = [
        np.vstack([layout.poses[n].inverse(layout.pieces[n].samples.points[:_PROBES]) for n in body]) for body in bodies
    ]
    parents, reached = {}, [0]
    while len(reached) < len(bodies):
        pairs = ((old, new) for old in reached for new in range(len(bodies)) if new not in reached)
        old, new = min(pairs, key=lambda pair: cKDTree(probes[pair[0]]).query(probes[pair[1]])[0].min())
        parents[new] = old
        reached.append(new)
    beyond = [frozenset(body) for body in bodies]
    for new in reversed(parents):
        beyond[parents[new]] |= beyond[new]
        yield bodies[parents[new]], bodies[new], beyond[new]


def _told_of(layout: Layout, assembler: Assembler, fixed: Body, moving: Body) -> tuple[Floats, list[_Correction]]:
    """A pivot in the gap; and its length and its twist, as far as they can be told."""
    extent, widening = layout.base.prior.extent, widening_of(layout)
    theirs, ours = (assembler.free_faces(b).samples.moved(layout.poses[min(b)].inverse) for b in (fixed, moving))
    if min(len(theirs), len(ours)) < FEWEST_PAIRS:
        return np.zeros(3), []
    faces, spacing = (theirs, ours), layout.pieces[0].spacing
    theirs, ours = _nearest_faces(theirs, ours, extent), _nearest_faces(ours, theirs, extent)
    pivot, told = ours.points.mean(axis=0), []
    covariance = layout.covariance(min(moving), min(fixed), pivot)
    away = unit_rows(layout.middle_of(moving) - layout.middle_of(fixed))
    direction = unit_rows(covariance[:3, :3] @ (away + theirs.normals.mean(axis=0) - ours.normals.mean(axis=0)))
    sd = widening.length * float(np.sqrt(direction @ covariance[:3, :3] @ direction))
    if (gap := clearance(*faces, direction, _SIDEWAYS * spacing, _DEEPEST * (sd + spacing))) is not None:
        length, sd = GapLength(gap, sd, LostBone.usual * extent).if_open
        told.append(_Correction(np.append(direction, np.zeros(3)), length - gap, sd, section_of(ours, direction)))
    axes = BoneAxes.of(layout.base.prior)
    stumps = (_stump(layout, body, faces) for body, faces in ((fixed, theirs), (moving, ours)))
    if axes.is_long and (ridges := twist_between(next(stumps), next(stumps), axes.along, extent)):
        scale = widening.twist * float(np.sqrt(axes.along @ covariance[3:, 3:] @ axes.along))
        told.append(_Correction(np.append(np.zeros(3), axes.along), *twist_by_both(scale, ridges)))
    return pivot, told


def _nearest_faces(faces: Samples, others: Samples, extent: float) -> Samples:
    """Of a body with faces at both ends, those towards the others."""
    distances = others.tree.query(faces.points)[0]
    return faces[distances < np.sort(distances)[FEWEST_PAIRS - 1] + Stumps.reach * extent]


def _stump(layout: Layout, body: Body, faces: Samples) -> Floats:
    outside = np.vstack(
        [layout.poses[n].inverse(layout.pieces[n].samples.points[layout.pieces[n].outside]) for n in body]
    )
    return outside[::_EVERY][faces.nearest(outside[::_EVERY], Stumps.reach * layout.base.prior.extent)[0]]


def section_of(faces: Samples, direction: Floats) -> float:
    """The area within their outline, seen along the direction."""
    flat = faces.points @ np.vstack(tangents(direction[None])).T
    return float(ConvexHull(flat, qhull_options="QJ").volume) if len(flat) > 3 else 0.0


def clearance(fixed: Samples, moving: Samples, direction: Floats, sideways: float, deepest: float) -> float | None:
    """How far the moving faces can go against the direction before they touch; negative if they are past that."""
    fixed, moving = fixed[fixed.normals @ direction > _FACING], moving[moving.normals @ direction < -_FACING]
    plane = np.vstack(tangents(direction[None])).T
    trees = (cKDTree(each.points @ plane) for each in (moving, fixed))
    pairs = next(trees).sparse_distance_matrix(next(trees), sideways, output_type="ndarray")
    met = fixed[pairs["j"]]
    gaps = dot_rows(moving.points[pairs["i"]] - met.points, met.normals) / (met.normals @ direction)
    gaps = gaps[gaps > -deepest]
    return float(np.quantile(gaps, _FIRST_TO_TOUCH)) if len(gaps) >= FEWEST_PAIRS else None
