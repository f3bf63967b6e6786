"""The mean's silhouettes from all round, made once for a model, so that thousands of poses can be tried by lookup."""

from __future__ import annotations

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, dot_rows, unit_rows
from ..geometry.silhouette import Silhouette
from ..geometry.thinning import spread_subset
from ..thresholds import Departure

_DIRECTIONS = 90  # over half a sphere: 15° apart
_MODES = 6
_FAR = 1000.0  # extents: the rays are parallel

# Shares of the model's extent.
_CELL = 0.011
_MARGIN = 0.06
_PAIR_SPACING = 0.04
_SHORTEST_PAIR = 0.1

_TABLES: WeakKeyDictionary[Population, SilhouetteTable] = WeakKeyDictionary()


def table_of(model: Population) -> SilhouetteTable:
    if model not in _TABLES:
        _TABLES[model] = SilhouetteTable(model)
    return _TABLES[model]


class SilhouetteTable:
    """Positions are from the mean's centroid. In a direction's plane they are complex numbers.

    axes: for each direction its plane's two axes and itself, right-handed.
    positions, normals, vertices, flat, flat_normals, owners: for each point of all the silhouettes.
    fields: N×3×k, the few ways to deform that a search can afford, each one SD. The first is the size.
    """

    def __init__(self, model: Population) -> None:
        mean, self.extent, self.cell = model.mean, model.extent, _CELL * model.extent
        self.centroid, centred = mean.centroid, mean.vertices - mean.centroid
        self.mean_positions, self.far_points = centred, centred[spread_subset(centred, 12)]
        principal = mean.principal_axes
        heights, turns = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS, np.pi * (3 - 5**0.5) * np.arange(_DIRECTIONS)
        radii = np.sqrt(1 - heights**2)
        beams = np.column_stack([heights, radii * np.cos(turns), radii * np.sin(turns)]) @ principal.T
        second = unit_rows(np.cross(beams, principal[:, 2]))
        self.axes = np.stack([np.cross(second, beams), second, beams], axis=1)
        parts = [Silhouette.of(mean, self.centroid - _FAR * self.extent * beam) for beam in beams]
        self.owners = np.repeat(np.arange(_DIRECTIONS), list(map(len, parts)))
        self.positions = np.concatenate([part.positions for part in parts]) - self.centroid
        self.normals = np.concatenate([part.normals for part in parts])
        self.vertices = np.concatenate([part.places.nearest_vertices for part in parts])
        self._planes = self.axes[:, 0] + 1j * self.axes[:, 1]
        self.flat, self.flat_normals = (self.flattened(own, self.owners) for own in (self.positions, self.normals))
        self._fill_grids()
        stretch = np.outer(centred @ principal[:, 2], Departure.stretch * principal[:, 2])
        self.fields = np.dstack([Departure.stretch * centred, stretch, model.vertex_basis[:, :, :_MODES]])

    def flattened(self, vectors: Floats, directions: Integers) -> Floats:
        return dot_rows(vectors, self._planes[directions])

    def _fill_grids(self) -> None:
        margin = _MARGIN * self.extent * (1 + 1j)
        self._corner = self.flat.real.min() + 1j * self.flat.imag.min() - margin
        span = (self.flat.real.max() + 1j * self.flat.imag.max() + margin - self._corner) / self.cell
        self._grids = np.full((_DIRECTIONS, int(span.real) + 1, int(span.imag) + 1), -1, dtype=np.int32)
        self._grids[self.owners, *self._cells(self.flat)] = np.arange(len(self.flat))
        for grid in self._grids:
            grid[:] = grid[tuple(distance_transform_edt(grid < 0, return_distances=False, return_indices=True))]

    def _cells(self, flat: Floats) -> tuple[Integers, Integers]:
        cells, (_, rows, columns) = (flat - self._corner) / self.cell, self._grids.shape
        return cells.real.clip(0, rows - 1).astype(np.intp), cells.imag.clip(0, columns - 1).astype(np.intp)

    def nearest(self, flat: Floats, directions: Integers) -> Integers:
        """The number of the nearest point on that direction's silhouette."""
        return self._grids[directions, *self._cells(flat)]

    def direction_of(self, rays: Floats) -> Integers:
        return np.abs(rays.astype(np.float32) @ self.axes[:, 2].T.astype(np.float32)).argmax(axis=-1)

    @cached_property
    def pairs(self) -> tuple[Integers, Floats, Integers]:
        """Of far points on one silhouette: 2×n numbers, their distances, and 2×n `angle_codes`."""
        coarse = (self.flat - self._corner) / (_PAIR_SPACING * self.extent)
        keys = (self.owners * 1024 + coarse.real.astype(int)) * 1024 + coarse.imag.astype(int)
        chosen = np.unique(keys, return_index=True)[1].astype(np.int32)
        groups = np.split(chosen, np.flatnonzero(np.diff(self.owners[chosen])) + 1)
        numbers = np.hstack([own[np.array(np.triu_indices(len(own), 1))] for own in groups])
        flat = self.flat.astype(np.complex64)
        chords = flat[numbers[1]] - flat[numbers[0]]
        is_far = np.abs(chords) > _SHORTEST_PAIR * self.extent
        numbers, chords = numbers[:, is_far], chords[is_far]
        return numbers, np.abs(chords), angle_codes(self.flat_normals)[numbers] - angle_codes(chords)


def angle_codes(directions: Floats) -> Integers:
    """A line's angle, with half a turn as the 256 values of a byte, so that differences wrap by themselves."""
    return np.rint(np.angle(directions) * (256 / np.pi)).astype(np.int16).astype(np.int8)
