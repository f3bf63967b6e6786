"""Reading volumes between their voxels, and making them smaller."""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse

from .arrays import Floats, Integers, Mask
from .volume import Volume

_CORNERS = np.array(list(product((0, 1), repeat=3)))


def grid_around(points: Floats, spacing_mm: float, margin_mm: float) -> Volume:
    """An empty grid along the axes that holds the points and a margin."""
    low, high = points.min(axis=0) - margin_mm, points.max(axis=0) + margin_mm
    counts = np.ceil((high - low) / spacing_mm).astype(int) + 1
    matrix = np.diag([spacing_mm] * 3 + [1.0])
    matrix[:3, 3] = (low + high - (counts - 1) * spacing_mm) / 2
    return Volume(np.broadcast_to(np.float32(0), counts), matrix)


def centres_of(grid: Volume) -> Floats:
    """n×3, in the order of `voxels.ravel()`."""
    return grid.to_lps(np.indices(grid.shape).reshape(3, -1).T)


def corners_of(volume: Volume) -> Floats:
    return volume.to_lps(_CORNERS * np.subtract(volume.shape, 1))


def contains(volume: Volume, points: Floats) -> Mask:
    indices = volume.to_index(points)
    return np.asarray(((indices >= -0.5) & (indices <= np.subtract(volume.shape, 0.5))).all(axis=-1))


def values_at(volume: Volume, points: Floats, *, order: int = 1) -> Floats:
    """Interpolated at points of shape (…, 3). Past the border, the nearest voxel continues."""
    indices = np.moveaxis(volume.to_index(points), -1, 0)

    def read(voxels: Floats) -> Floats:
        return ndimage.map_coordinates(voxels, indices, np.float32 if order else None, order=order, mode="nearest")

    if volume.voxels.ndim == 3:
        return read(volume.voxels)
    return np.stack([read(part) for part in np.moveaxis(volume.voxels, 3, 0)], axis=-1)


def _cells(volume: Volume, points: Floats) -> tuple[Integers, Floats, Mask]:
    """8×n flat voxel numbers around the points, 3×n fractions, and 3×n whether each lies between voxels."""
    indices, last = volume.to_index(points).T, np.subtract(volume.shape, 1)[:, None]
    clamped = np.clip(indices, 0, last)
    low = np.minimum(clamped.astype(np.int64), last - 1)
    strides = np.array([volume.shape[1] * volume.shape[2], volume.shape[2], 1])
    return strides @ low + (_CORNERS @ strides)[:, None], clamped - low, clamped == indices


def values_and_gradients(volume: Volume, points: Floats) -> tuple[Floats, Floats]:
    """`values_at` for n×3 points, with its exact derivative per millimetre."""
    numbers, (u, v, w), between = _cells(volume, points)
    cube = np.take(volume.voxels, numbers).reshape(2, 2, 2, -1)
    along_u = cube[1] - cube[0]
    square = cube[0] + u * along_u
    along_u = along_u[0] + v * (along_u[1] - along_u[0])
    along_v = square[1] - square[0]
    line = square[0] + v * along_v
    slopes = [along_u[0] + w * (along_u[1] - along_u[0]), along_v[0] + w * (along_v[1] - along_v[0]), line[1] - line[0]]
    return line[0] + w * slopes[2], (np.array(slopes) * between).T @ np.linalg.inv(volume.index_to_lps[:3, :3])


def interpolation(grid: Volume, points: Floats) -> sparse.csr_matrix:
    """The matrix that takes values at a grid's nodes to values at the points."""
    numbers, fractions, _ = _cells(grid, points)
    weights = np.where(_CORNERS[:, :, None], fractions, 1 - fractions).prod(axis=1).astype(np.float32)
    rows = np.arange(0, weights.size + 1, 8)
    return sparse.csr_matrix((weights.T.ravel(), numbers.T.ravel(), rows), (len(points), np.prod(grid.shape)))


def box_around(volume: Volume, points: Floats, margin_mm: float) -> tuple[slice, ...]:
    """The voxels that hold the points and a margin, as far as the volume reaches; at least two each way."""
    indices, margin = volume.to_index(points), margin_mm / volume.spacing
    low = np.clip(np.floor(indices.min(axis=0) - margin), 0, np.maximum(np.subtract(volume.shape, 2), 0))
    high = np.minimum(np.maximum(np.ceil(indices.max(axis=0) + margin) + 1, low + 2), volume.shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def cropped(volume: Volume, box: tuple[slice, ...]) -> Volume:
    matrix = volume.index_to_lps.copy()
    matrix[:3, 3] = volume.to_lps([side.start for side in box])
    return Volume(volume.voxels[box], matrix)


def coarsened(volume: Volume, spacing_mm: ArrayLike) -> Volume:
    """Means of the largest whole blocks of voxels that are no wider than `spacing_mm`, in single precision."""
    factors = np.clip((np.divide(spacing_mm, volume.spacing) + 0.01).astype(int), 1, np.maximum(volume.shape, 2) // 2)
    counts = volume.shape // factors
    voxels = volume.voxels[tuple(map(slice, counts * factors))]
    for axis in np.argsort(-np.abs(voxels.strides)):  # across the slowest axis first, which reads memory in order
        layers = [voxels[(slice(None),) * axis + (slice(at, None, factors[axis]),)] for at in range(factors[axis])]
        if len(layers) > 1:
            voxels = layers[0].astype(np.float32)
            for layer in layers[1:]:
                voxels += layer
    step = np.diag([*factors, 1.0])
    step[:3, 3] = (factors - 1) / 2
    return Volume(np.divide(voxels, factors.prod(), dtype=np.float32, order="C"), volume.index_to_lps @ step)


def blurred(volume: Volume, sd_mm: float) -> Volume:
    """As with a Gaussian of that SD, on a grid that is no finer than it then needs to be."""
    small = coarsened(volume, sd_mm)
    left = np.sqrt(np.maximum((sd_mm / small.spacing) ** 2 - 1 / 4, 0))  # voxels and interpolation blur too
    return small.with_voxels(ndimage.gaussian_filter(small.voxels, left, mode="nearest", truncate=3))


def signed_distance(mask: Volume) -> Volume:
    """Millimetres from the faces between the true voxels and the others, negative inside."""
    inside, half = mask.voxels.astype(bool), mask.spacing.min() / 2
    outwards, inwards = (ndimage.distance_transform_edt(side, mask.spacing) for side in (~inside, inside))
    return mask.with_voxels(np.where(inside, half - inwards, outwards - half).astype(np.float32))
