"""The poses in which the model casts the given outlines, from no start at all.

Two far points of an outline and their directions fit only a few pairs on the mean's silhouettes, and each such pair is
a pose. The likeliest of thousands are then refined together, against all the views of the frame and with a few modes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial.transform import Rotation

from ..evidence.outline_term import OutlineTerm
from ..evidence.view import RayTerm, View
from ..evidence.view_landmarks import ViewLandmarkTerm
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.faces import tangents
from ..geometry.rigid import Rigid
from ..geometry.thinning import spread_subset
from ..thresholds import Departure
from .silhouette_table import SilhouetteTable, angle_codes, table_of

_RAYS_OF_A_VIEW = 40
_RAYS_OF_A_GLANCE = 20
_BASE_POINTS = 6
_BASE_PAIRS = 6
_GUESSES_OF_A_PAIR = 1500
_ANGLE_TOLERANCE = 22  # of 256 to half a turn: 15°
_SIZE_SD = 0.09  # of the logarithm of a silhouette's size, at a known depth
_UNKNOWN_DEPTH_SD = 0.35
_DEPTH_SHIFTS = np.linspace(-0.08, 0.08, 7)  # shares of the depth at which the beams cross
_ASKEW = 0.2  # the squared sine between two curves that costs as much as one SD of distance
_MOST_COST = 9.0  # squared SDs, for a ray that matches nothing
_ROUNDS = ((160, (0.03, 0.024, 0.018, 0.014)), (30, (0.012, 0.01, 0.008, 0.007, 0.006, 0.006, 0.006)))
"""How many poses go on, and each step's SD as a share of the extent."""
_GLANCE_SD = 0.022
_DISTINCT = 0.06  # of the extent, in the root mean square


@dataclass(frozen=True, eq=False)
class Sighting:
    """A pose, with the shape that fitted there. Differences in `cost` are roughly twice the log odds."""

    pose: Rigid
    vertices: Floats
    cost: float


@dataclass(frozen=True, eq=False)
class _Poses:
    """Each takes the frame to the table's positions: x ↦ x·rotation + shift."""

    rotations: Floats
    shifts: Floats
    coefficients: Floats

    def __getitem__(self, chosen: Integers | Mask) -> _Poses:
        return _Poses(self.rotations[chosen], self.shifts[chosen], self.coefficients[chosen])

    def __len__(self) -> int:
        return len(self.shifts)

    @classmethod
    def join(cls, parts: Sequence[_Poses]) -> _Poses:
        return cls(*(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(cls)))

    @property
    def mirrored(self) -> Mask:
        return np.linalg.det(self.rotations) < 0

    def __call__(self, points: Floats) -> Floats:
        return points @ self.rotations + self.shifts[:, None]


@dataclass(frozen=True, eq=False)
class _Rays:
    """planes: the normal of each one's curve; for a landmark, which comes twice, any two.

    vertices: a landmark's, or −1. sds: a landmark's, or 0.
    """

    points: Floats
    rays: Floats
    planes: Floats
    owners: Integers
    vertices: Integers
    sds: Floats

    @classmethod
    def of(cls, terms: Sequence[RayTerm], count: int) -> _Rays:
        parts = []
        for term in terms:
            if isinstance(term, ViewLandmarkTerm):
                own = np.repeat(np.arange(len(term.rays)), 2)
                known = term.planes.reshape(-1, 3), term.owners[own], term.places.nearest_vertices[own], term.sds[own]
            else:
                assert isinstance(term, OutlineTerm)
                views = (np.flatnonzero(term.owners == number) for number in range(len(term.views)))
                own = np.concatenate(
                    [each[np.unique(np.arange(count) * len(each) // count)[: len(each)]] for each in views]
                )
                known = term.planes[own], term.owners[own], np.full(len(own), -1), np.zeros(len(own))
            parts.append((term.points[own], term.rays[own], *known))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __getitem__(self, chosen: Mask) -> _Rays:
        return _Rays(*(getattr(self, own.name)[chosen] for own in fields(self)))


def sightings(
    model: Population, terms: Sequence[RayTerm], views: Sequence[View], sides: Sequence[bool]
) -> list[Sighting]:
    """Distinct ones, the best first. The `terms` are of one frame, and as they are before any fit."""
    table = table_of(model)
    rays, few = _Rays.of(terms, _RAYS_OF_A_VIEW), _Rays.of(terms, _RAYS_OF_A_GLANCE)
    wanted = _ROUNDS[0][0] // len(sides)
    parts = []
    for at, view in enumerate(views):
        if guesses := _guesses(table, view, rays[rays.owners == at], few[few.owners == at], sides, wanted):
            parts.append(
                _at_the_best_depth(table, few[few.owners != at], view, guesses) if view.crossing_mm else guesses
            )
    if not parts:
        return []
    poses = _Poses.join(parts)
    costs = _Matches(table, few, views, poses).costs(_GLANCE_SD)
    for (count, sds), own_rays in zip(_ROUNDS, (few, rays), strict=True):
        matches = _Matches(table, own_rays, views, poses[_best_distinct(table, poses, costs, count, sides)])
        for sd in sds:
            matches.step(sd)
        poses, costs = matches.poses, matches.costs(sds[-1])
    result = []
    for at in _best_distinct(table, poses, costs, len(poses), sides):
        pose = Rigid(poses.rotations[at].T, poses.shifts[at] + table.centroid).inverse
        result.append(Sighting(pose, model.mean.vertices + table.fields @ poses.coefficients[at], float(costs[at])))
    return sorted(result, key=lambda own: own.cost)


def _guesses(
    table: SilhouetteTable, view: View, rays: _Rays, few: _Rays, sides: Sequence[bool], wanted: int
) -> _Poses | None:
    """From one view. Its rays are flattened onto the plane square to the middle one, at the rough depth."""
    middle, source = view.middle_ray, view.camera.source
    axes, range_mm = np.vstack([*tangents(middle[None]), middle]), view.rough_depth_mm / (middle @ view.camera.beam)

    def flat(own: _Rays) -> tuple[Floats, Floats]:
        plane = axes[0] + 1j * axes[1]
        return own.rays @ plane / (own.rays @ middle) * range_mm, own.planes @ plane

    depth_sd = 0.0 if view.crossing_mm else view.depth.sd_mm / view.depth.mm if view.depth else _UNKNOWN_DEPTH_SD
    scale_sd, is_curve = float(np.hypot(_SIZE_SD, depth_sd)), rays.vertices < 0
    marks = table.mean_positions[rays.vertices[~is_curve]]
    parts = [*_by_pairs(table, *flat(rays[is_curve]), scale_sd), *_by_landmarks(table, flat(rays[~is_curve])[0], marks)]
    if not parts:
        return None
    directions, flips, factors, offsets = map(np.concatenate, zip(*parts, strict=True))
    points, normals = (np.where(flips[:, None], own.conj(), own) for own in flat(few))
    points, scales = factors[:, None] * points + offsets[:, None], np.abs(factors)
    nearest = table.nearest(points, directions[:, None])
    turned = normals * (factors / scales)[:, None] * table.flat_normals[nearest].conj()
    targets, is_mark = table.flat[nearest], few.vertices >= 0
    targets[:, is_mark] = table.flattened(table.mean_positions[few.vertices[is_mark]], directions[:, None])
    squares = np.abs(points - targets) ** 2 / (scales[:, None] * np.hypot(_GLANCE_SD * table.extent, few.sds)) ** 2
    costs = _robust(squares + ~is_mark * turned.imag**2 / _ASKEW).sum(axis=1) + (np.log(scales) / scale_sd) ** 2
    order = np.argsort(costs)[: 10 * wanted]
    places, turns = offsets[order] / (2 * _DISTINCT * table.extent), np.angle(factors[order]) * 6 / np.pi
    keys = np.column_stack([directions[order], flips[order], places.real, places.imag, turns]).round()
    best = order[np.sort(np.unique(keys, axis=0, return_index=True)[1])[:wanted]]

    # Depth and size share the scale by their variances. The bone may face the source or the detector: one is mirrored.
    ranges = range_mm * scales[best] ** (depth_sd / scale_sd) ** 2
    sizes, spins = ranges / range_mm / scales[best], (factors / scales)[best]
    of_plane = table.axes[directions[best], 0] - 1j * table.axes[directions[best], 1]
    rows = [(own[:, None] * of_plane).real for own in (spins, spins * np.where(flips[best], -1j, 1j))]
    coefficients = np.outer((sizes - 1) / Departure.stretch, np.eye(table.fields.shape[2])[0])
    both = []
    for sign in (1, -1):
        rotations = axes.T @ np.stack([*rows, sign * table.axes[directions[best], 2]], axis=1)
        centres = ((sizes * offsets[best])[:, None] * of_plane).real
        depths = dot_rows(table.positions[nearest[best]].mean(axis=1), table.axes[directions[best], 2])
        centres += depths[:, None] * table.axes[directions[best], 2]
        both.append(
            _Poses(
                rotations, centres - np.einsum("ha,hab->hb", source + np.outer(ranges, middle), rotations), coefficients
            )
        )
    poses = _Poses.join(both)
    return poses[np.isin(poses.mirrored, sides)]


_Similarities = tuple[Integers, Mask, Floats, Floats]
"""Directions, whether to flip, and the complex factors and offsets that take a view's plane to the table's."""


def _by_pairs(table: SilhouetteTable, points: Floats, normals: Floats, scale_sd: float) -> list[_Similarities]:
    points, normals = points[normals != 0], normals[normals != 0]
    base = spread_subset(np.column_stack([points.real, points.imag]), _BASE_POINTS)
    couples = [(a, b) for at, a in enumerate(base) for b in base[:at]]
    couples.sort(key=lambda couple: -abs(points[couple[0]] - points[couple[1]]))
    # Every other one, so that a stray point at one end does not spoil them all.
    (numbers, lengths, codes), parts = table.pairs, []
    for couple in couples[::2][:_BASE_PAIRS]:
        ends, chord = points[list(couple)], points[couple[1]] - points[couple[0]]
        near = np.flatnonzero(
            (lengths > abs(chord) * np.exp(-2 * scale_sd)) & (lengths < abs(chord) * np.exp(2 * scale_sd))
        )
        ours, theirs = angle_codes(normals[list(couple)] / chord), codes[:, near]
        for flip, order in ((False, 1), (False, -1), (True, 1), (True, -1)):
            gaps = np.abs((theirs - (-ours if flip else ours)[::order, None]).astype(np.int16)).max(axis=0)
            fitting = np.flatnonzero(gaps < _ANGLE_TOLERANCE)
            fitting = near[fitting[np.argsort(gaps[fitting], kind="stable")[: _GUESSES_OF_A_PAIR // 4]]]
            (start, end), (first, second) = (ends.conj() if flip else ends)[::order], table.flat[numbers[:, fitting]]
            factors = (second - first) / (end - start)
            parts.append(
                (table.owners[numbers[0, fitting]], np.full(len(fitting), flip), factors, first - factors * start)
            )
    return [part for part in parts if len(part[0])]


def _by_landmarks(table: SilhouetteTable, points: Floats, marks: Floats) -> list[_Similarities]:
    if not len(points) or not np.ptp(marks, axis=0).any() or np.abs(points - points[0]).max() == 0:
        return []
    directions, parts = np.arange(len(table.axes)), []
    theirs = table.flattened(marks, directions[:, None])
    for flip in (False, True):
        ours = points.conj() if flip else points
        factors = theirs @ (ours - ours.mean()).conj() / (np.abs(ours - ours.mean()) ** 2).sum()
        parts.append((directions, np.full(len(directions), flip), factors, theirs.mean(axis=1) - factors * ours.mean()))
    return parts


def _at_the_best_depth(table: SilhouetteTable, other_rays: _Rays, view: View, poses: _Poses) -> _Poses:
    """One view's guesses slide along its beam, to where they suit the other views."""
    tried, shares = poses[np.repeat(np.arange(len(poses)), len(_DEPTH_SHIFTS))], np.tile(_DEPTH_SHIFTS, len(poses))
    tried.shifts[:] -= (view.rough_depth_mm * shares)[:, None] * (view.middle_ray @ tried.rotations)
    tried.coefficients[:, 0] += shares / Departure.stretch
    costs = _Matches(table, other_rays, (), tried).costs(_GLANCE_SD).reshape(len(poses), -1)
    return tried[costs.argmin(axis=1) + costs.shape[1] * np.arange(len(poses))]


def _robust(squares: Floats) -> Floats:
    return _MOST_COST * squares / (_MOST_COST + squares)


class _Matches:
    """Every ray's place on the model, for many poses at once."""

    def __init__(self, table: SilhouetteTable, rays: _Rays, views: Sequence[View], poses: _Poses) -> None:
        self._table, self._rays, self._views, self.poses = table, rays, views, poses
        self._is_mark, through = rays.vertices >= 0, poses(rays.points)
        along = rays.rays @ poses.rotations
        self._positions = through - dot_rows(through, along)[..., None] * along
        self._moves = self._positions * (1 - 1 / (1 + Departure.stretch * poses.coefficients[:, :1, None]))
        self._match()

    def _match(self) -> None:
        """Each ray is carried back by the deformation at its last place."""
        table, rays, poses, is_mark = self._table, self._rays, self.poses, self._is_mark
        through, along, planes = poses(rays.points), rays.rays @ poses.rotations, rays.planes @ poses.rotations
        directions = table.direction_of(along)
        closest = through + dot_rows(self._positions - through, along)[..., None] * along
        nearest = table.nearest(table.flattened(closest - self._moves, directions), directions)
        vertices, positions, normals = table.vertices[nearest], table.positions[nearest], table.normals[nearest]
        vertices[:, is_mark], normals[:, is_mark] = rays.vertices[is_mark], planes[:, is_mark]
        positions[:, is_mark] = table.mean_positions[rays.vertices[is_mark]]
        self._fields = table.fields[vertices]
        self._moves = np.einsum("hndk,hk->hnd", self._fields, poses.coefficients)
        self._positions = positions + self._moves
        offsets = through - self._positions
        offsets -= dot_rows(offsets, along)[..., None] * along
        self._normals = unit_rows(normals - dot_rows(normals, along)[..., None] * along)
        self._heights = dot_rows(offsets, self._normals)
        # Neighbours on the table's silhouette lie a cell apart, so only a longer way along it counts.
        beside = np.maximum(dot_rows(offsets, offsets) - self._heights**2 - table.cell**2, 0)
        self._squares = self._heights**2 + beside * ~is_mark
        self._askew = (1 - dot_rows(self._normals, planes) ** 2) * rays.planes.any(axis=1)

    def _surprise(self, sd: float) -> tuple[Floats, Floats]:
        variances = (sd * self._table.extent) ** 2 + self._rays.sds**2
        return self._squares / variances + self._askew / _ASKEW, variances

    def _depths(self) -> list[tuple[Floats, Floats, Floats, float]]:
        """For each view that knows one: the middle of its places, its beam, how far they must move, and the SD."""
        found = []
        for number, view in enumerate(self._views):
            if not view.crossing_mm and (own := self._rays.owners == number).any():
                middles, beams = self._positions[:, own].mean(axis=1), view.camera.beam @ self.poses.rotations
                depths = dot_rows(middles - self.poses(view.camera.source[None])[:, 0], beams)
                sd = view.depth.sd_mm if view.depth else _UNKNOWN_DEPTH_SD * view.rough_depth_mm
                found.append((middles, beams, view.rough_depth_mm - depths, sd))
        return found

    def costs(self, sd: float) -> Floats:
        priors = dot_rows(self.poses.coefficients, self.poses.coefficients)
        return (
            _robust(self._surprise(sd)[0]).sum(axis=1) + priors + sum((own[2] / own[3]) ** 2 for own in self._depths())
        )

    def step(self, sd: float) -> None:
        """One damped Gauss-Newton step of the poses, about their own places, and of the modes."""
        poses, extent, (surprise, variances) = self.poses, self._table.extent, self._surprise(sd)
        roots, pivots = 1 / (1 + surprise / _MOST_COST) / np.sqrt(variances), self._positions.mean(axis=1)
        levers, of_modes = self._positions - pivots[:, None], np.einsum("hndk,hnd->hnk", self._fields, self._normals)
        design = np.concatenate([self._normals, np.cross(levers, self._normals), of_modes], axis=2) * roots[..., None]
        values = self._heights * roots
        for middles, beams, wanted, depth_sd in self._depths():
            row = np.hstack([beams, np.cross(middles - pivots, beams), 0 * poses.coefficients]) / depth_sd
            design, values = (
                np.concatenate([design, row[:, None]], axis=1),
                np.column_stack([values, wanted / depth_sd]),
            )
        damping = np.repeat([extent**-2, 25.0, 1.0], [3, 3, poses.coefficients.shape[1]])
        pulls = np.einsum("hnk,hn->hk", design, values) - np.pad(poses.coefficients, ((0, 0), (6, 0)))
        change = np.linalg.solve(design.transpose(0, 2, 1) @ design + np.diag(damping), pulls[..., None])[..., 0]
        turns = Rotation.from_rotvec(change[:, 3:6]).as_matrix()
        shifts = np.einsum("ha,hab->hb", poses.shifts - pivots - change[:, :3], turns) + pivots
        self.poses = _Poses(poses.rotations @ turns, shifts, poses.coefficients + change[:, 6:])
        self._moves = np.einsum("hndk,hk->hnd", self._fields, self.poses.coefficients)
        self._match()


def _best_distinct(table: SilhouetteTable, poses: _Poses, costs: Floats, count: int, sides: Sequence[bool]) -> Integers:
    """As many of each side."""
    corners = np.einsum("hnb,hab->hna", table.far_points - poses.shifts[:, None], poses.rotations).reshape(
        len(poses), -1
    )
    least, chosen = _DISTINCT * table.extent * np.sqrt(len(table.far_points)), []
    for side in sides:
        waiting = np.flatnonzero(poses.mirrored == side)
        waiting = waiting[np.argsort(costs[waiting])]
        for _ in range(count // len(sides)):
            if len(waiting):
                chosen.append(waiting[0])
                waiting = waiting[norm_rows(corners[waiting] - corners[waiting[0]]) > least]
    return np.array(chosen, dtype=int)
