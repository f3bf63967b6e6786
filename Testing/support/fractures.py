"""Whole bones broken into pieces, each moved and then segmented on the scanner's grid."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.volume import Volume, rasterise, surface_of

from .fragments import unseen_femur

_WAVES = 24
_CELL_MM = 2.0  # of the grid on which the breaks are planned
_SMALLEST_PIECE = 0.025  # of the volume


@dataclass(frozen=True, eq=False)
class Fracture:
    """pieces: their surfaces, the largest first.

    motions: of each piece, from the whole bone to where it lies.
    kinds: of the breaks.
    sides: of each piece, 1 or −1 for the side of the first break that it lies on.
    """

    pieces: list
    motions: list
    kinds: list
    lost_mm: float
    sides: list

    @property
    def transforms(self):
        """From where each piece lies to where it belongs, if the first stays."""
        return [self.motions[0] @ motion.inverse for motion in self.motions]


def _direction(rng):
    return Rigid.random(rng).rotation[0]


def _relief(rng, sd_mm):
    """Waves of 8 to 40 mm, the longer ones higher."""
    lengths = np.exp(rng.uniform(np.log(8), np.log(40), _WAVES))
    numbers = np.array([_direction(rng) for _ in lengths]) * 2 * np.pi / lengths[:, None]
    phases, heights = rng.uniform(0, 2 * np.pi, _WAVES), sd_mm * np.sqrt(2 * lengths / lengths.sum())
    return lambda points: np.cos((points @ numbers.T + phases).astype(np.float32)) @ heights


def _face(kind, centre, axis, rng):
    """A function that is positive on one side of a break. An oblique face has little relief, and a cut has none."""
    across = np.cross(axis, _direction(rng))
    across /= np.linalg.norm(across)
    other = np.cross(axis, across)
    tilt = np.radians({"rough": rng.uniform(0, 15), "wedge": 90}.get(kind, rng.uniform(30, 60)))
    normal = np.cos(tilt) * axis + np.sin(tilt) * across
    relief = _relief(rng, {"rough": rng.uniform(1.5, 3), "cut": 0.0}.get(kind, rng.uniform(0.3, 1.2)))
    pitch, sense = rng.uniform(40, 80), rng.choice([-1, 1])

    def side(points):
        offsets = points - centre
        if kind == "spiral":
            heights = offsets @ axis - pitch * np.arctan2(sense * offsets @ other, offsets @ across) / (2 * np.pi)
        else:
            heights = offsets @ normal
        near = np.abs(heights) < 10
        heights[near] += relief(offsets[near])
        return heights

    return side


def _is_one_piece(cells, among):
    """And no splinter."""
    mask = np.zeros(cells.max(axis=0) + 1, dtype=bool)
    mask[tuple(cells[among].T)] = True
    sizes = np.bincount(ndimage.label(mask, np.ones((3, 3, 3)))[0][mask], minlength=1)
    return sizes.max() > max(0.98 * among.sum(), _SMALLEST_PIECE * len(cells))


def _planned(cells, points, count, lost_mm, stumps, kinds, rng):
    """For each piece: its cells, and the faces with the side of each that it lies on."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    is_long, along = variances[2] > 10 * variances[1], points @ axes[:, 2]
    pieces, made = [(np.ones(len(points), dtype=bool), [])], []
    while len(pieces) < count:
        kind, gap = rng.choice(kinds), 0.0 if made else lost_mm
        if is_long:
            level = along.min() + np.ptp(along) * (rng.uniform(0.3, 0.7) if gap else rng.uniform(0.12, 0.88))
            centre, axis = points[np.abs(along - level) < _CELL_MM].mean(axis=0), axes[:, 2]
        else:
            centre, axis, kind = points[rng.integers(len(points))], _direction(rng), kind.replace("spiral", "rough")
        number = int(np.argmin([np.linalg.norm(points[own] - centre, axis=1).min() for own, _ in pieces]))
        own, faces = pieces[number]
        if is_long and np.ptp(along[own]) < 0.3 * np.ptp(along) and len(faces) > 1 and rng.random() < 0.6:
            kind = "wedge"
        seed = rng.integers(2**32)
        upper = _face(kind, centre + gap / 2 * axis, axis, np.random.default_rng(seed))
        lower = _face(kind, centre - gap / 2 * axis, axis, np.random.default_rng(seed)) if gap else upper
        if gap and stumps == "alike":
            lower = _roughened(lower, _relief(rng, rng.uniform(0.5, 2)))
        elif gap and stumps == "unrelated":
            lower = _below(upper, _face(rng.choice(kinds), centre - gap / 2 * axis, axis, rng))
        halves = [(own & (sign * face(points) > 0), [*faces, (face, sign)]) for face, sign in ((upper, 1), (lower, -1))]
        if all(_is_one_piece(cells, among) for among, _ in halves):
            pieces[number : number + 1] = halves
            made.append(str(kind))
    return sorted(pieces, key=lambda piece: -piece[0].sum()), made


def _roughened(face, relief):
    return lambda points: face(points) + relief(points)


def _below(first, second):
    return lambda points: np.maximum(first(points), second(points))


def _grid(points, spacing, margin_mm):
    low, matrix = np.floor((points.min(axis=0) - margin_mm) / spacing), np.diag([*spacing, 1.0])
    matrix[:3, 3] = low * spacing
    return Volume(np.zeros((np.ceil((points.max(axis=0) + margin_mm) / spacing) - low).astype(int), bool), matrix)


def fractured(
    bone,
    count,
    rng,
    *,
    lost_mm=0.0,
    stumps="alike",
    spacing=(1.0, 1.0, 1.0),
    cortex_mm=4.0,
    kinds=("rough", "oblique", "spiral"),
    reach=30.0,
):
    """`count` hollow pieces, each moved by up to `reach` millimetres and degrees.

    The first break of a long bone lacks `lost_mm` of shaft. Its `stumps` are "unrelated", and may touch in places;
    or "alike", with one slope and a relief each; or "parallel", so that they would fit exactly.
    """
    coarse = rasterise(bone, _grid(bone.vertices, np.full(3, _CELL_MM), 4))
    cells = np.argwhere(coarse.voxels)
    points = coarse.to_lps(cells)
    depths = ndimage.gaussian_filter(ndimage.distance_transform_edt(coarse.voxels, _CELL_MM) - _CELL_MM / 2, 0.8)
    planned, made = _planned(cells, points, count, lost_mm, stumps, kinds, rng)
    pieces, motions = [], []
    for own, faces in planned:
        turn, shift = (_direction(rng) * rng.uniform(0, reach) for _ in range(2))
        motions.append(motion := Rigid.about(points[own].mean(axis=0), np.radians(turn), shift))
        grid = rasterise(bone.transformed(motion), _grid(motion(points[own]), np.array(spacing), 5))
        voxels = np.argwhere(grid.voxels)
        places = motion.inverse(grid.to_lps(voxels))
        kept = np.flatnonzero(ndimage.map_coordinates(depths, coarse.to_index(places).T, order=1) < cortex_mm)
        for face, sign in faces:
            kept = kept[sign * face(places[kept]) > 0]
        mask = np.zeros(grid.shape, dtype=bool)
        mask[tuple(voxels[kept].T)] = True
        pieces.append(surface_of(grid.with_voxels(mask)))
    return Fracture(pieces, motions, made, lost_mm, [faces[0][1] for _, faces in planned])


def miss_of(surface, found, true):
    """The mean distance in mm between a piece under two transforms, and the angle between those in degrees."""
    points, turn = surface.vertices[::10], (found.inverse @ true).rotation
    degrees = np.degrees(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1)))
    return float(np.linalg.norm(found(points) - true(points), axis=1).mean()), float(degrees)


@cache
def broken_femur(count, lost_mm=0.0):
    """Of the synthetic femur that the example's model has not seen."""
    options = {"lost_mm": lost_mm, "stumps": "unrelated", "kinds": ("rough",), "spacing": (1.3, 1.3, 1.3)}
    return fractured(unseen_femur(), count, np.random.default_rng(count), **options)
