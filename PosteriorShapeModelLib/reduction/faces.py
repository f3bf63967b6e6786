"""The fracture faces of a piece, or of several that are joined, ready to be matched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import distance_transform_edt

from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.rigid import Rigid
from ..geometry.thinning import spread_subset
from .pieces import RIM_WIDTH, Piece, Samples

COARSER = 5  # the samples that one stands for in coarse faces
_MOST_CELLS = 250_000
_MOST_SPREAD = 400

# In spacings of the samples.
_ROUNDED_EDGE = 1.2
_SURROUNDINGS = 4.5
_DEEPEST_SEED = 4.0
_MARGIN = 6.0


@dataclass(frozen=True, eq=False)
class FractureFaces:
    """outwards, depths: as a `Piece` has them, for each of the `samples`.

    rim: the unbroken surface beside the faces, outer or inner. It carries on across a seam without a step.
    zone: the faces and all beside them, since a face that runs nearly along the surface is taken for that.
    """

    samples: Samples
    outwards: Floats
    depths: Floats
    rim: Samples
    zone: Samples
    spacing: float

    @classmethod
    def of(cls, piece: Piece) -> FractureFaces:
        samples, face, near = piece.samples, piece.face, np.isfinite(piece.clearance)
        rim = samples[near & (piece.clearance > _ROUNDED_EDGE * piece.spacing)]
        return cls(samples[face], piece.outwards[face], piece.depths[face], rim, samples[near], piece.spacing)

    @classmethod
    def join(cls, parts: Sequence[FractureFaces]) -> FractureFaces:
        outwards, depths = np.concatenate([p.outwards for p in parts]), np.concatenate([p.depths for p in parts])
        samples, rim, zone = map(Samples.join, zip(*((p.samples, p.rim, p.zone) for p in parts), strict=True))
        return cls(samples, outwards, depths, rim, zone, parts[0].spacing)

    def __len__(self) -> int:
        return len(self.samples)

    def moved(self, motion: Rigid) -> FractureFaces:
        samples, rim, zone = (each.moved(motion) for each in (self.samples, self.rim, self.zone))
        return FractureFaces(samples, motion.rotate(self.outwards), self.depths, rim, zone, self.spacing)

    def only(self, kept: Mask) -> FractureFaces:
        samples = self.samples[kept]
        rim, zone = (each[samples.nearest(each.points, RIM_WIDTH * self.spacing)[0]] for each in (self.rim, self.zone))
        return FractureFaces(samples, self.outwards[kept], self.depths[kept], rim, zone, self.spacing)

    @cached_property
    def coarse(self) -> FractureFaces:
        """Real faces have lost crumbs and carry spikes, and fit only once those are smoothed away."""
        samples, rim, zone = (each.smoothed(COARSER, self.spacing) for each in (self.samples, self.rim, self.zone))
        every = slice(None, None, COARSER)
        return FractureFaces(samples, self.outwards[every], self.depths[every], rim, zone, self.spacing * COARSER**0.5)

    def spread(self, spacings: float, most: int = _MOST_SPREAD) -> Integers:
        return spread_subset(self.samples.points, most, spacings * self.spacing)

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        tree = self.samples.tree
        near = tree.sparse_distance_matrix(tree, _SURROUNDINGS * self.spacing, output_type="ndarray")
        near = near[dot_rows(self.samples.normals[near["i"]], self.samples.normals[near["j"]]) > -0.3]
        shares = 1 / np.bincount(near["i"])[near["i"]]
        return sparse.csr_array((shares, (near["i"], near["j"])), shape=(len(self),) * 2)

    @cached_property
    def smooth_normals(self) -> Floats:
        return unit_rows(self._averaging @ self.samples.normals)

    def seeds(self, spacings: float, most: int, sign: int) -> tuple[Floats, Floats]:
        """Places along the edge of the faces, each with three axes: outwards, `sign` × the face's normal, and along."""
        depths = np.minimum(self.depths, self._averaging @ self.depths)
        shallow = np.flatnonzero(depths <= max(_DEEPEST_SEED * self.spacing, np.quantile(depths, 0.2)))
        chosen = shallow[spread_subset(self.samples.points[shallow], most, spacings * self.spacing)]
        outwards = unit_rows(self._averaging[chosen] @ self.outwards)
        along = unit_rows(np.cross(outwards, sign * self.smooth_normals[chosen]))
        usable = norm_rows(along) > 0.5
        axes = np.stack([outwards, np.cross(along, outwards), along], axis=-1)
        return (self._averaging[chosen] @ self.samples.points)[usable], axes[usable]

    @cached_property
    def _grid(self) -> tuple[Floats, Floats, Integers]:
        points = self.samples.points
        axes = np.linalg.eigh(np.cov(points.T))[1]
        low, span = (points @ axes).min(axis=0), np.ptp(points @ axes, axis=0) + 2 * _MARGIN * self.spacing
        cell = max(1.3 * self.spacing, float(np.cbrt(span.prod() / _MOST_CELLS)))
        axes, origin = (axes / cell).astype(np.float32), ((low - _MARGIN * self.spacing) / cell).astype(np.float32)
        owners = np.full((span / cell).astype(np.int64) + 1, -1, dtype=np.int32)
        owners[tuple((points @ axes - origin).astype(np.int64).T)] = np.arange(len(points))
        nearest = distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        return axes, origin, owners[tuple(nearest)]

    def about_nearest(self, points: Floats) -> Integers:
        """A sample near each of many points, read from a grid."""
        axes, origin, owners = self._grid
        cells = (points.reshape(-1, 3) @ axes - origin).astype(np.int32)
        return owners.take(np.ravel_multi_index(cells.T, owners.shape, mode="clip")).reshape(points.shape[:-1])
