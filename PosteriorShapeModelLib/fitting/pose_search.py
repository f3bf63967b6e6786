"""Where on the model some points belong, with no hint.

Thousands of starts lay one of the points on a random place of the mean. All take a few steps of
point-to-plane matching at once; the best go on with more points and with the largest modes. This
only proposes poses: conditioning judges them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from ..evidence.protocols import Anchors
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.faces import tangents
from ..geometry.rigid import Rigid, fit_rigid


@dataclass(frozen=True)
class _Round:
    """`tolerances` are shares of the model's extent, one for each step."""

    poses: int
    points: int
    modes: int
    tolerances: tuple[float, ...]


_ROUNDS = (
    _Round(5000, 20, 0, (0.06, 0.04, 0.03)),
    _Round(500, 50, 4, (0.04, 0.03, 0.02, 0.015, 0.012)),
    _Round(40, 200, 16, (0.02, 0.015, 0.012, 0.01, 0.008, 0.006, 0.006, 0.006, 0.006, 0.006)),
)
MOST_POINTS = 600
_MOST_EFFORT = 3.0
_SAMPLES = 15_000
_CELLS = 400_000
_MARGIN = 0.06  # of the extent
_INDEPENDENT_POINTS = 60
_WORST_MISS = 3.0
_MOST_TURN = 0.5
_SAME_POSE = 0.025  # of the extent


@dataclass(frozen=True, eq=False)
class Proposal:
    """A pose from the model to the patient, with the points that fitted and their vertices. Less `cost` is better.

    beyond: which of the first points lie past an open edge of the model.
    """

    pose: Rigid
    cost: float
    points: Floats
    vertices: Integers
    beyond: Mask


class _Field:
    """Dense samples of the mean, about its centroid, and a grid that names the one nearest to each cell."""

    def __init__(self, prior: Population) -> None:
        mean = prior.mean
        self.extent = prior.extent
        places = mean.random_places(_SAMPLES, np.random.default_rng(0))
        self.vertices = places.nearest_vertices
        self.on_rim = np.asarray(mean.boundary[places.corners].any(axis=1))
        self.points = (mean.positions_at(places) - mean.centroid).astype(np.float32)
        self.normals = mean.normals_at(places).astype(np.float32)
        self.modes = places.interpolate(prior.vertex_basis[..., : _ROUNDS[-1].modes]).astype(np.float32)
        self.loadings = (self.normals[:, None] @ self.modes)[:, 0]
        axes = np.linalg.eigh(self.points.T @ self.points)[1]
        along = self.points @ axes
        span = np.ptp(along, axis=0) + 2 * _MARGIN * self.extent
        self.cell = float(np.cbrt(span.prod() / _CELLS))
        self._axes = axes / np.float32(self.cell)
        self._origin = ((along.min(axis=0) - _MARGIN * self.extent) / self.cell).astype(np.float32)
        self._shape = (span / self.cell).astype(np.int64) + 1
        owners = np.full(self._shape, -1, dtype=np.int32)
        owners.put(self._cells(self.points), np.arange(_SAMPLES))
        self._nearest = owners[tuple(distance_transform_edt(owners < 0, return_distances=False, return_indices=True))]

    def _cells(self, points: Floats) -> Integers:
        indices = (points.reshape(-1, 3) @ self._axes - self._origin).astype(np.int32)
        return np.ravel_multi_index(indices.T, self._shape, mode="clip").reshape(points.shape[:-1])

    def nearest(self, points: Floats) -> Integers:
        return self._nearest.take(self._cells(points))


_FIELDS: WeakKeyDictionary[Population, _Field] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Poses:
    """Each takes the centred points to the centred model: x ↦ turn·x + shift."""

    turns: Floats
    shifts: Floats
    coefficients: Floats

    def __getitem__(self, chosen: Integers) -> _Poses:
        return _Poses(self.turns[chosen], self.shifts[chosen], self.coefficients[chosen])

    def __call__(self, points: Floats) -> Floats:
        return points @ self.turns.mT + self.shifts[:, None]


def propose_poses(
    prior: Population,
    points: Floats,
    normals: Floats | None,
    sides: Sequence[bool],
    anchors: Anchors,
    *,
    effort: float = 1.0,
) -> list[Proposal]:
    """Distinct poses, the best first. Any first part of the points should be evenly spread.

    sides: False for the model's own side, True for its mirror image, or both.
    effort: above 1 where only a part of the points can be on the model.
    """
    if prior not in _FIELDS:
        _FIELDS[prior] = _Field(prior)
    field, effort = _FIELDS[prior], float(np.clip(effort, 1, _MOST_EFFORT))
    centre = points.mean(axis=0)
    centred = (points - centre).astype(np.float32)
    facing = None if normals is None else normals.astype(np.float32)
    poses = _starts(field, centred, facing, sides, int(_ROUNDS[0].poses * effort * (3 if normals is None else 1)))
    pins = _Pins.of(prior, anchors, centre)
    for number, stage in enumerate(_ROUNDS):
        if number == 1 and len(pins.points) >= 3:
            poses = pins.with_starts(poses, sides)
        count = int(stage.points * effort)
        poses, costs, found, fitted = _refined(
            field, poses, centred[:count], None if facing is None else facing[:count], pins, stage
        )
        following = _ROUNDS[min(number + 1, len(_ROUNDS) - 1)].poses
        order = np.argsort(costs, kind="stable")
        best = order[:following] if number == 0 else order[_distinct(poses[order], centred, field.extent, following)]
        poses = poses[best]
    proposals = []
    for turn, shift, index in zip(poses.turns.astype(float), poses.shifts, best, strict=True):
        u, _, vt = np.linalg.svd(turn)  # single precision has bent it a little
        pose = Rigid(u @ vt, prior.mean.centroid + shift - u @ vt @ centre).inverse
        kept = np.flatnonzero(fitted[index])
        vertices, beyond = field.vertices[found[index, kept]], field.on_rim[found[index]]
        proposals.append(Proposal(pose, float(costs[index]), points[kept], vertices, beyond))
    return proposals


@dataclass(frozen=True, eq=False)
class _Pins:
    """Anchors as the search needs them: both ends centred, and the modes (n×3×k) at their places."""

    points: Floats
    targets: Floats
    modes: Floats

    @classmethod
    def of(cls, prior: Population, anchors: Anchors, centre: Floats) -> _Pins:
        targets = prior.mean.positions_at(anchors.places) - prior.mean.centroid
        modes = anchors.places.interpolate(prior.vertex_basis[..., : _ROUNDS[-1].modes])
        return cls(*(part.astype(np.float32) for part in (anchors.points - centre, targets, modes)))

    def with_starts(self, poses: _Poses, sides: Sequence[bool]) -> _Poses:
        """The poses that the anchors give, in place of the worst."""
        turns, shifts = poses.turns.copy(), poses.shifts.copy()
        for number, side in enumerate(sides, start=1):
            motion = fit_rigid(self.points, self.targets, mirror=side)
            turns[-number], shifts[-number] = motion.rotation, motion.translation
        return _Poses(turns, shifts, poses.coefficients)


def _starts(field: _Field, points: Floats, normals: Floats | None, sides: Sequence[bool], count: int) -> _Poses:
    """A point on a place of the mean, facing the same way, and turned about the normal by chance."""
    rng = np.random.default_rng(0)
    theirs, ours = rng.integers(len(points), size=count), rng.integers(_SAMPLES, size=count)
    facing = unit_rows(rng.standard_normal((count, 3))) if normals is None else normals[theirs]
    source = np.stack([*tangents(facing), facing], axis=1)
    source[np.resize(sides, count), 0] *= -1
    target = np.stack([*tangents(field.normals[ours]), field.normals[ours]], axis=-1)
    spins = Rotation.from_rotvec(np.outer(rng.uniform(0, 2 * np.pi, count), (0, 0, 1))).as_matrix()
    turns = (target @ spins @ source).astype(np.float32)
    shifts = field.points[ours] - (turns @ points[theirs, :, None])[..., 0]
    return _Poses(turns, shifts, np.zeros((count, 0), np.float32))


def _refined(
    field: _Field, poses: _Poses, points: Floats, normals: Floats | None, pins: _Pins, stage: _Round
) -> tuple[_Poses, Floats, Integers, Mask]:
    """The poses after the round's steps, with their costs, each point's sample, and whether it fitted."""
    rank = min(stage.modes, field.modes.shape[2])
    modes, loadings = (np.ascontiguousarray(part[..., :rank]) for part in (field.modes, field.loadings))
    padding = ((0, 0), (0, rank - poses.coefficients.shape[1]))
    poses = _Poses(poses.turns, poses.shifts, np.pad(poses.coefficients, padding))
    share = min(1.0, _INDEPENDENT_POINTS / len(points))
    reach = max(float(np.sqrt(dot_rows(points, points).mean())), field.cell)
    stiffness = np.concatenate([np.repeat([field.extent**-2, (reach / field.extent) ** 2], 3) * 400, np.ones(rank)])
    found = field.nearest(poses(points))
    for step, share_of_extent in enumerate((*stage.tolerances, stage.tolerances[-1])):
        tolerance = share_of_extent * field.extent
        moved = poses(points)
        carried = moved
        if rank:
            shapes = modes.take(found, axis=0).reshape(len(moved), -1, rank) @ poses.coefficients[..., None]
            carried = moved - shapes.reshape(moved.shape)
        turned = None if normals is None else normals @ poses.turns.mT
        # Looking from a little outside finds the wall of a thin part that faces the right way.
        found = field.nearest(carried if turned is None else carried + field.cell * turned)
        facing = field.normals.take(found, axis=0)
        offsets = carried - field.points.take(found, axis=0)
        heights = dot_rows(offsets, facing)
        gaps = np.maximum(np.abs(heights), norm_rows(offsets) - 2 * field.cell)
        misses = (gaps / tolerance) ** 2
        if turned is not None:
            misses += (1 - dot_rows(turned, facing)) * (0.15 / share_of_extent)
        beyond = field.on_rim.take(found)
        pinned = poses(pins.points)
        pin_offsets = pinned - pins.targets - (pins.modes[..., :rank] @ poses.coefficients[:, None, :, None])[..., 0]
        pin_misses = dot_rows(pin_offsets, pin_offsets) / (3 * tolerance) ** 2
        if step == len(stage.tolerances):
            break
        weights = share * ~beyond / (tolerance**2 * (1 + misses) ** 1.5)
        rows = np.concatenate([facing, np.cross(moved - poses.shifts[:, None], facing)], axis=-1)
        rows = np.concatenate([rows, -loadings.take(found, axis=0)], axis=-1) if rank else rows
        if len(pins.points):
            axes = np.broadcast_to(np.eye(3, dtype=np.float32), (*pinned.shape, 3))
            levers = np.cross((pinned - poses.shifts[:, None])[:, :, None], axes)
            shaping = np.broadcast_to(-pins.modes[..., :rank], (*pinned.shape, rank))
            pin_rows = np.concatenate([axes, levers, shaping], axis=-1).reshape(len(rows), -1, 6 + rank)
            rows = np.concatenate([rows, pin_rows], axis=1)
            heights = np.hstack([heights, pin_offsets.reshape(len(rows), -1)])
            weights = np.hstack([weights, np.repeat(1 / ((3 * tolerance) ** 2 * (1 + pin_misses)), 3, axis=1)])
        poses = _stepped(poses, rows, heights, weights, stiffness)
    # A cut face lies inside the whole shape; nothing that belongs to it lies far outside.
    worst = np.where((heights > 0) & ~beyond, _WORST_MISS + 1, _WORST_MISS)
    costs = np.where(beyond, _WORST_MISS - 1, np.minimum(np.log1p(misses), worst)).sum(axis=1) * share
    costs += dot_rows(poses.coefficients, poses.coefficients) / 4 + 3 * np.log1p(pin_misses).sum(axis=1)
    return poses, costs, found, (misses < 9) & ~beyond


def _stepped(poses: _Poses, rows: Floats, heights: Floats, weights: Floats, stiffness: Floats) -> _Poses:
    """One damped Gauss–Newton step for every pose."""
    weighted = (rows * weights[..., None].astype(np.float32)).mT
    slopes = weighted @ heights[..., None]
    slopes[:, 6:, 0] += poses.coefficients
    steps = -np.linalg.solve(weighted @ rows + np.diag(stiffness), slopes)[..., 0]
    steps *= _MOST_TURN / np.maximum(norm_rows(steps[:, 3:6]), _MOST_TURN)[:, None]
    turns = Rotation.from_rotvec(steps[:, 3:6]).as_matrix().astype(np.float32) @ poses.turns
    steps = steps.astype(np.float32)
    return _Poses(turns, poses.shifts + steps[:, :3], poses.coefficients + steps[:, 6:])


def _distinct(poses: _Poses, points: Floats, extent: float, most: int) -> Integers:
    """The first poses that put the points somewhere else than any before them, or on the other side."""
    images = poses(points[:8]).reshape(len(poses.turns), -1)
    mirrored = np.linalg.det(poses.turns) < 0
    open_ = np.ones(len(images), dtype=bool)
    chosen: list[int] = []
    while open_.any() and len(chosen) < most:
        chosen.append(first := int(open_.argmax()))
        apart = norm_rows(images - images[first]) / np.sqrt(images.shape[1] / 3) > _SAME_POSE * extent
        open_ &= apart | (mirrored != mirrored[first])
    return np.array(chosen)
