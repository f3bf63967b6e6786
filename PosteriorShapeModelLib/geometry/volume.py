"""Voxel grids, and the way from a mask to its surface and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, NothingThere
from .arrays import Floats, Integers, Mask, read_only
from .mask_blocks import HALF_FULL, in_blocks
from .raster import covered_pixels
from .surface import Surface


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Volume:
    """`voxels[i, j, k]`, with a fourth axis for vectors, and the 4×4 matrix from (i, j, k) to LPS.

    A whole index is a voxel's centre. The voxels are shared with the caller, as a read-only view.
    """

    voxels: NDArray[Any]
    index_to_lps: Floats

    def __init__(self, voxels: ArrayLike, index_to_lps: ArrayLike) -> None:
        values, matrix = np.asarray(voxels), np.array(index_to_lps, dtype=np.float64)
        if values.ndim not in (3, 4) or not values.size:
            raise InputError(f"a volume needs three axes of voxels, not the shape {values.shape}.")
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
            raise InputError("the volume's spacing and directions do not span three dimensions.")
        object.__setattr__(self, "voxels", read_only(values.view()))
        object.__setattr__(self, "index_to_lps", read_only(matrix))

    def __repr__(self) -> str:
        return f"Volume({'×'.join(map(str, self.voxels.shape))} {self.voxels.dtype})"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.voxels.shape[:3]

    @property
    def spacing(self) -> Floats:
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)

    def with_voxels(self, voxels: ArrayLike) -> Volume:
        return Volume(voxels, self.index_to_lps)

    def to_lps(self, indices: ArrayLike) -> Floats:
        return np.asarray(indices) @ self.index_to_lps[:3, :3].T + self.index_to_lps[:3, 3]

    def to_index(self, points: ArrayLike) -> Floats:
        return (np.asarray(points) - self.index_to_lps[:3, 3]) @ np.linalg.inv(self.index_to_lps[:3, :3]).T


def bounding_box(mask: Mask) -> tuple[slice, ...]:
    """The smallest box that holds every true voxel."""
    plane = np.asarray(mask.any(axis=2))
    used = [np.flatnonzero(line) for line in (plane.any(axis=1), plane.any(axis=0), mask.any(axis=(0, 1)))]
    if not len(used[0]):
        raise NothingThere("the segmentation is empty.")
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in used)


def surface_of(mask: Volume) -> Surface:
    """The smooth, closed, outward surface that has exactly the non-zero voxels' centres inside it.

    Where the mask meets the volume's border, a flat cap closes the surface. A mask that would give
    over 600,000 vertices is contoured in blocks of voxels, unless that would lose its thin parts.
    """
    mask = mask.with_voxels(mask.voxels.astype(bool, copy=False))
    box = bounding_box(mask.voxels)
    if blocks := in_blocks(mask.voxels[box], mask.spacing):
        fullness, factors = blocks
        step = np.diag([*factors, 1.0])
        step[:3, 3] = (factors - 1) / 2 + [side.start for side in box]
        return contour(Volume(fullness, mask.index_to_lps @ step), HALF_FULL)
    from .mask_smoothing import without_steps  # scipy, which reading a mesh should not wait for

    stepped = stepped_surface_of(mask)
    indices = mask.to_index(stepped.vertices)
    crossed_axis = np.abs(indices - np.round(indices)).argmax(axis=1)
    on_cap = np.maximum(-indices, indices + 1 - mask.shape).max(axis=1) > 0.25
    return without_steps(stepped, mask.index_to_lps[:3, :3].T[crossed_axis], on_cap)


def stepped_surface_of(mask: Volume) -> Surface:
    """Closed and outward, with each vertex halfway between a voxel inside and one outside."""
    return contour(mask.with_voxels(mask.voxels.astype(bool, copy=False)), 0.5)


def contour(volume: Volume, level: float) -> Surface:
    box = bounding_box(volume.voxels.astype(bool, copy=False))
    cubes = _marching_cubes(np.pad(volume.voxels[box], 1), level)
    outward = np.linalg.det(volume.index_to_lps) > 0  # in indices, VTK's triangles face the lower values
    vertices = volume.to_lps(cubes.vertices + [side.start - 1 for side in box])
    return Surface(vertices, cubes.triangles if outward else cubes.triangles[:, ::-1])


def _marching_cubes(values: NDArray[Any], level: float) -> Surface:
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    from .polydata import from_polydata

    image, contour = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(*values.shape)
    flat = values.ravel(order="F")
    image.GetPointData().SetScalars(numpy_to_vtk(flat.view(np.uint8) if flat.dtype == bool else flat))
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    return from_polydata(contour.GetOutput())


def reaching_into(indices: Floats, triangles: Integers, shape: tuple[int, ...]) -> Integers:
    """All triangles but those that lie a voxel or more past one side of a grid. `indices` place the vertices in it."""
    past = np.zeros(len(indices), dtype=np.uint8)
    for column, size in zip(indices.T, shape, strict=True):
        past = 4 * past + (column < -1) + 2 * (column > size).view(np.uint8)
    first, second, third = (past.take(corner) for corner in triangles.T)
    return np.flatnonzero(first & second & third == 0)


def rasterise(surface: Surface, like: Volume) -> Volume:
    """On the grid of `like`: 1 where the voxel's centre is inside the closed surface, else 0."""
    rows, columns, depth = like.shape
    indices = like.to_index(surface.vertices)
    drawn = reaching_into(indices[:, :2], surface.triangles, (rows, columns))
    corners = indices.take(surface.triangles.take(drawn, axis=0), axis=0)
    facing = np.sign(surface.area_vectors @ like.index_to_lps[:3, 2]).astype(np.int8).take(drawn)
    crossings = np.zeros((rows * columns, depth + 1), dtype=np.int8)
    for triangle, pixel, weights in covered_pixels(corners[:, :, :2], (rows, columns)):
        first_behind = np.ceil(np.einsum("nk,nk->n", weights, corners[triangle, :, 2]) - 1e-7)
        np.add.at(crossings, (pixel, first_behind.clip(0, depth).astype(np.int64)), facing[triangle])
    winding = np.cumsum(crossings, axis=1, out=crossings)
    if winding[:, -1].any():
        raise InputError("the surface has holes or flipped triangles, so it has no inside to fill.")
    return like.with_voxels((winding[:, :-1] != 0).view(np.uint8).reshape(like.shape))
