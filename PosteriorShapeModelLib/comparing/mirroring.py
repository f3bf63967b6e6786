"""A symmetric bone and its mirror image, as the two sides of one person."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, dot_rows
from ..geometry.connectivity import averaging
from ..geometry.places import Places
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from ..geometry.symmetry import mirror_places
from ..thresholds import Statistics
from .cohort import Cohort

AS_SCANNED, MIRRORED = "as scanned", "mirrored"


def with_mirror_images(cohort: Cohort) -> Cohort:
    """Twice the shapes. Each mirror image differs from its shape only along the normals.

    Which place mirrors which is found from the surfaces, so a difference along them would be the matching's own.
    """
    mean = cohort.mean
    if (places := mirror_places(mean)) is None:
        raise InputError(
            "the scans do not tell of two sides, and the bone is not symmetric. "
            "Name the scans by side, as 07_L and 07_R, or give a column 'side'."
        )
    gaps = np.empty(cohort.shapes.shape[:2])
    for gap, shape in zip(gaps, cohort.shapes, strict=True):
        image = places.interpolate(shape)
        gap[:] = dot_rows(fit_rigid(image, shape, mean.vertex_areas, mirror=True)(image) - shape, mean.normals)
    # Vertices are mirrored onto flat triangles. That error is the same in everyone, so many people would prove it.
    sag = _sag(mean, places)
    usual = gaps.mean(axis=0) + sag
    gaps += sag - (usual + places.interpolate(usual)) / 2  # true asymmetry is opposite at opposite places
    return replace(
        cohort,
        names=[*cohort.names] * 2,
        shapes=np.concatenate([cohort.shapes, cohort.shapes + gaps[:, :, None] * mean.normals]),
        people=np.tile(cohort.people, 2),
        sides=[side for side in (AS_SCANNED, MIRRORED) for _ in cohort.names],
        shared_error=Statistics.doubt_of_sag * (averaging(mean) @ np.abs(sag)),
        sizes=np.tile(cohort.sizes, 2),
        columns={title: [*cells] * 2 for title, cells in cohort.columns.items()},
    )


def _sag(surface: Surface, places: Places) -> Floats:
    """How far the curved surface lies outside its flat triangles, as the normals at their corners tell."""
    from_corners = surface.positions_at(places)[:, None] - surface.vertices[places.corners]
    return -0.5 * np.einsum("nk,nkd,nkd->n", places.weights, from_corners, surface.normals[places.corners])
