"""Where a fitted shape clearly leaves the patient's bone, and whether that is a defect or just where the scan ends."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from ..gaussian.conditional import Conditional
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows
from ..geometry.connectivity import averaging, patches
from ..geometry.surface import Surface
from ..thresholds import Defects
from .comparison import reach_of
from .samples import SampledSurface

_EVENING_ROUNDS = 8
_POINTS_OF_A_PATCH = 200


@dataclass(frozen=True, eq=False)
class Gaps:
    """From each vertex of the shape to its nearest sample: the distance out of the bone, and that sample's number.

    inflation: the factor by which a posterior that has not been widened yet is too sure.
    """

    scan: SampledSurface
    posterior: Conditional
    mm: Floats
    samples: Integers
    inflation: float

    @classmethod
    def of(cls, scan: SampledSurface, posterior: Conditional, inflation: float = 1.0) -> Gaps:
        distances, samples = cKDTree(scan.points).query(posterior.mean.vertices, eps=0.1)
        heights = dot_rows(posterior.mean.vertices - scan.points[samples], scan.normals[samples])
        far = np.where(heights < -distances / 2, -distances, distances)
        return cls(scan, posterior, np.where(distances > scan.spacing, far, heights), samples, inflation)

    @cached_property
    def clear(self) -> Mask:
        return is_clear(self.posterior, self.mm / self.inflation)

    def lacking(self, on_bone: Mask) -> tuple[Mask, Mask]:
        """The clear patches, as vertices: those of defects, and those that lie past the scan's ends."""
        mean, scan = self.posterior.mean, self.scan
        labels, defects, ends = patches(mean, self.clear), np.zeros_like(self.clear), np.zeros_like(self.clear)
        evenness = evenness_of(mean)
        for label in np.unique(labels[self.clear]):
            own = labels == label
            faces = self.samples[own]
            if evenness[own].mean() < Defects.evenness or self._is_past_an_end(own):
                ends |= own
            elif not on_bone[faces].all() or len(np.unique(scan.pieces[faces])) > 1:
                defects |= own
        return defects, ends

    def _is_past_an_end(self, own: Mask) -> bool:
        """It lies far outside the scan's convex hull, or just outside behind a cut. A bridge may arch farther."""
        mean, scan, faces = self.posterior.mean, self.scan, self.samples[own]
        points, extent = mean.vertices[own][:: own.sum() // _POINTS_OF_A_PATCH + 1], self.posterior.prior.extent
        outside = (points @ self._hull[:, :3].T + self._hull[:, 3]).max(axis=1)
        if len(np.unique(scan.pieces[faces])) > 1:
            return bool(outside.max() > Defects.farthest_bridge * extent)
        is_cut = (scan.flats[faces] >= 0).mean() > 0.5 or scan.surface.boundary.any()
        return bool(outside.max() > reach_of(self.posterior.prior) or (is_cut and np.median(outside) > 0))

    @cached_property
    def _hull(self) -> Floats:
        return np.asarray(ConvexHull(self.scan.points, qhull_options="QJ").equations)


def is_clear(posterior: Conditional, gaps_mm: Floats) -> Mask:
    """The vertices whose gap is more than healthy bones show over as large a patch.

    A bone that is unlike the model all over lacks some of its crests too, without having lost them.
    """
    smooth, bones = averaging(posterior.mean), 1 + posterior.shape.model.is_narrowed  # the other side has spurs too
    least_sd = np.sqrt(bones) * posterior.widened.inflation * Defects.least_sd * posterior.prior.extent
    sds = gaps_mm / np.hypot(posterior.normal_sd, least_sd)
    return np.asarray(smooth @ (smooth @ sds.clip(-2 * Defects.clear_sds, 2 * Defects.clear_sds)) > Defects.clear_sds)


def evenness_of(mean: Surface) -> Floats:
    """How well the normals around each vertex agree. Where its scans did not correspond, a model is crumpled."""
    smooth = averaging(mean)
    evenness = norm_rows(smooth @ mean.normals)
    for _ in range(_EVENING_ROUNDS):
        evenness = smooth @ evenness
    return evenness
