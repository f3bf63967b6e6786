"""From labels to deformation fields on one grid, and from those to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import cKDTree

from ..correspondence.corresponded import Correspondence
from ..correspondence.registration import project
from ..correspondence.scan_fit import sided
from ..geometry.arrays import Floats
from ..geometry.deformation import Deformation
from ..geometry.rigid import Rigid, align_shapes, fit_rigid
from ..geometry.sampling import blurred, centres_of, grid_around, signed_distance, values_at
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..geometry.volume import Volume
from ..model.shape_model import Prior
from ..progress import Progress
from ..training.calibration import calibrate_by_leaving_out
from ..training.pca import pca
from .demons import registered

_MOST_NODES = 30_000
_MOST_VOXELS = 1_000_000
_NODE_VOXELS = 1.6
_MARGIN_VOXELS = 6.0
_MARGIN_THICKNESSES = 0.8
_KNOTS = 500


@dataclass(frozen=True, eq=False)
class Fields:
    """`positions` (n×N×3) holds each subject's surface and then where the grid's nodes lie in it.

    They are in the atlas's frame, and `poses` take them to each subject's image. `grid` holds the
    reference's signed distance, and `labels`, on a finer grid, the nearest label.
    """

    positions: Floats
    poses: Sequence[Rigid]
    reference: Surface
    grid: Volume
    labels: Volume
    margin_mm: float

    def surface(self, index: int) -> Surface:
        return self.reference.with_vertices(self.positions[index, : len(self.reference.vertices)])

    def deformation(self, index: int) -> Deformation:
        return _deformation(self.grid, self.positions[index, len(self.reference.vertices) :], self.poses[index])


def _deformation(grid: Volume, nodes: Floats, pose: Rigid) -> Deformation:
    return Deformation(grid.with_voxels((nodes - centres_of(grid)).reshape(*grid.shape, 3)), pose)


def find_fields(
    found: Correspondence, labels: Mapping[str, Volume], values: Sequence[int], voxel_mm: float, progress: Progress
) -> Fields:
    """The surfaces' correspondence gives the poses and a first field, which demons refine."""
    shapes, poses = _aligned(found)
    reference = Surface(shapes.mean(axis=0), found.triangles)
    thickness = 2 * abs(reference.volume) / reference.area
    margin = max(_MARGIN_VOXELS * voxel_mm, _MARGIN_THICKNESSES * thickness)
    box_mm3 = (np.ptp(reference.vertices, axis=0) + 2 * margin).prod()
    grid = grid_around(reference.vertices, max(_NODE_VOXELS * voxel_mm, np.cbrt(box_mm3 / _MOST_NODES)), margin)
    fine = grid_around(reference.vertices, max(voxel_mm, np.cbrt(box_mm3 / _MOST_VOXELS)), margin)
    nodes, knots = centres_of(grid), spread_subset(reference.vertices, _KNOTS)
    moves = (shapes - reference.vertices)[:, knots].transpose(1, 0, 2)
    starts = nodes + RBFInterpolator(reference.vertices[knots], moves, kernel="linear", degree=1)(nodes).transpose(
        1, 0, 2
    )

    def label_distances(index: int, moved: Floats) -> list[Volume]:
        seen = values_at(labels[found.names[index]], _deformation(grid, moved, poses[index])(centres_of(fine)), order=0)
        return [signed_distance(fine.with_voxels(seen.reshape(fine.shape) == value)) for value in values]

    several, parts = len(values) > 1, np.zeros((len(shapes), 0, len(nodes)))
    if several:
        parts = np.array(
            [[values_at(blurred(each, 0), nodes) for each in label_distances(*pair)] for pair in enumerate(starts)]
        )
    whole, votes, positions = reference.signed_distances(nodes), np.zeros((len(values), *fine.shape)), []
    for index, (shape, start) in enumerate(zip(map(reference.with_vertices, shapes), starts, strict=True)):
        progress("Registering distance images", index, len(shapes))
        pairs = [*zip(parts.mean(axis=0), parts[index], strict=True), (whole, shape.signed_distances(start))]
        moved = registered(grid, start, np.clip(pairs, -margin, margin))
        # The grid is coarse, so the surface goes the last step on its own.
        carried = reference.with_vertices(_deformation(grid, moved, Rigid())(reference.vertices))
        positions.append(np.vstack([project(carried, shape)[0], moved]))
        if several:
            votes += [each.voxels for each in label_distances(index, moved)]
    progress("Registering distance images", len(shapes), len(shapes))

    stack, count = np.array(positions), len(reference.vertices)
    stack[:, count:] += nodes - stack[:, count:].mean(axis=0)  # the reference is the mean, so no subject is favoured
    reference = reference.with_vertices(stack[:, :count].mean(axis=0))
    grid = grid.with_voxels(reference.signed_distances(nodes).reshape(grid.shape).astype(np.float32))
    nearest = np.array(values, np.min_scalar_type(max(values)))[votes.argmin(axis=0)]
    return Fields(stack, poses, reference, grid, fine.with_voxels(nearest), margin)


def _aligned(found: Correspondence) -> tuple[Floats, list[Rigid]]:
    """Rigidly, into the subjects' mean orientation: that is how a new image most likely lies."""
    shapes = align_shapes(found.shapes, weights=found.template.vertex_areas)
    shapes -= shapes.mean(axis=(0, 1))
    turns = np.sum([fit_rigid(*pair).rotation for pair in zip(shapes, found.shapes, strict=True)], axis=0)
    shapes = fit_rigid(np.vstack([np.eye(3), -np.eye(3)]), np.vstack([turns.T, -turns.T])).rotate(shapes)
    pairs = zip(found.names, shapes, found.shapes, strict=True)
    return shapes, [sided(name in found.mirrored) @ fit_rigid(own, original) for name, own, original in pairs]


def deformation_model(fields: Fields, progress: Progress) -> Prior:
    """The PCA of the fields. Each node takes the residual process of its nearest place on the surface."""
    model = modes_of(fields.positions, fields.reference)
    surface = calibrate_by_leaving_out(model.marginal(np.arange(len(fields.reference.vertices))), progress=progress)
    assert surface.residual is not None
    residual = surface.residual.restricted_to(cKDTree(surface.mean.vertices).query(model.mean.vertices)[1])
    model = replace(model, residual=residual, noise_sd=surface.noise_sd)
    return model.with_description(calibration=surface.description.calibration)


def modes_of(positions: Floats, reference: Surface) -> Prior:
    model = pca(positions, reference.triangles)
    return replace(model, basis=model.basis.astype(np.float32))
