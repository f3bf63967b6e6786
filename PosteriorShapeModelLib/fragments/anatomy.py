"""Which of a scan's samples are anatomy, judged by a shape that was fitted to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..gaussian.conditional import Conditional
from ..geometry.arrays import Floats, Integers, Mask, dot_rows
from ..geometry.places import Places
from ..thresholds import OnBone
from .samples import SampledSurface

# Shares of the samples.
_SMALLEST_FACE = 0.003
_SMALLEST_ISLAND = 0.05


@dataclass(frozen=True, eq=False)
class Anatomy:
    """on_bone: anatomy, be it healthy or not.

    trusted: anatomy that fits, and is clear of any cut.
    broken: exposed faces that are not flat and lie inside the shape.
    is_this_object: most of the scan fits, and little of it lies far outside the shape.
    places, heights: each sample's closest place on the shape, and how far above it the sample lies.
    """

    on_bone: Mask
    trusted: Mask
    broken: Mask
    is_this_object: bool
    places: Places
    heights: Floats

    @classmethod
    def of(cls, scan: SampledSurface, posterior: Conditional, leniency: float) -> Anatomy:
        shape, extent = posterior.mean, posterior.prior.extent
        found = shape.closest(scan.points, 2)
        facing = shape.normals_at(found.places)
        heights = np.copysign(found.distances, dot_rows(scan.points - found.points, facing))
        beyond = shape.boundary[found.places.nearest_vertices] & (found.distances > scan.spacing)
        beyond |= scan.marked
        judged, limit = scan.exposed & ~beyond, leniency * OnBone.widest_fit * extent
        # A hidden wall is no anatomy, unless the model has such walls itself, as a skull has its inner table.
        may_fit = ~beyond if posterior.prior.description.records.get("build", {}).get("intricate") else judged
        fitting = may_fit & (dot_rows(facing, scan.normals) > OnBone.least_agreement) & (found.distances < limit)

        cut = (scan.flats >= 0) & (_share_by(scan.flats + 1, fitting & (found.distances < limit / 2)) < 0.8)
        foreign = _share_by(scan.pieces, fitting | ~judged) < OnBone.least_fitting / 2
        odd = ~fitting & ~beyond & ~cut
        patches = scan.patches(odd)
        # What fails to fit from inside is a break or a wall; from outside it is a growth, and the patient's own.
        large = np.bincount(patches)[patches] > max(_SMALLEST_FACE * len(odd), 4)
        inner = odd & large & (_share_by(patches, heights < 0) > 0.6)
        removed = scan.grown(cut | inner | foreign)
        # Bits of a rough face that happen to fit are cut off from the rest of their piece.
        islands = scan.patches(~removed)
        removed |= np.bincount(islands)[islands] < _SMALLEST_ISLAND * np.bincount(scan.pieces, ~removed)[scan.pieces]

        judged &= ~cut
        if foreign[judged].sum() < judged.sum() / 2:
            judged &= ~foreign
        alike = (fitting & judged).sum() > OnBone.least_fitting * judged.sum()
        # A sliver of overlap with a cropped model fits anything.
        alike &= fitting.sum() > OnBone.least_overlap * min(
            (scan.exposed & ~scan.marked).sum(), shape.area / scan.spacing**2
        )
        alike &= (heights[judged] > OnBone.far_outside * extent).sum() <= OnBone.most_outside * judged.sum()
        return cls(
            ~removed, fitting & ~scan.grown(removed), inner & judged & ~foreign, bool(alike), found.places, heights
        )


def _share_by(labels: Integers, chosen: Mask) -> Floats:
    """For each sample, the share of those with its label that are chosen."""
    return (np.bincount(labels, chosen) / np.maximum(np.bincount(labels), 1))[labels]
