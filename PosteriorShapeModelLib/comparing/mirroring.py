"""A symmetric bone and its mirror image, as the two sides of one person."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..errors import InputError
from ..geometry.arrays import Floats, dot_rows
from ..geometry.connectivity import averaging
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..thresholds import Statistics
from .cohort import Cohort

AS_SCANNED, MIRRORED = "as scanned", "mirrored"

_TURN = 0.03  # of the extent: the distance that counts as much as normals one radian apart
_PROBES = 600
_STEPS = 25
_SMOOTHINGS = (64, 32, 16, 8, 4)


def with_mirror_images(cohort: Cohort) -> Cohort:
    """Twice the shapes. Each mirror image differs from its shape only along the normals.

    Which place mirrors which is found from the surfaces, so a difference along them would be the matching's own.
    """
    mean = cohort.mean
    places = mirror_places(mean)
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


def mirror_places(surface: Surface) -> Places:
    """For each vertex, the place that its mirror image falls on."""
    extent = np.sqrt(surface.area)
    # With the normals, the two faces of a thin wall are not taken for each other.
    tree = cKDTree(np.hstack([surface.vertices, _TURN * extent * surface.normals]))

    def steps_onto(points: Floats, normals: Floats) -> Floats:
        found = tree.query(np.hstack([points, _TURN * extent * normals]))[1]
        return dot_rows(surface.vertices[found] - points, surface.normals[found])[:, None] * surface.normals[found]

    probes = spread_subset(surface.vertices, min(_PROBES, len(surface.vertices)))
    points, normals = surface.vertices[probes], surface.normals[probes]
    offsets, tries = surface.vertices - surface.centroid, []
    for axis in np.linalg.eigh((offsets.T * surface.vertex_areas) @ offsets)[1].T:
        mirror = Rigid(np.eye(3) - 2 * np.outer(axis, axis), 2 * (surface.centroid @ axis) * axis)
        for _ in range(_STEPS):
            steps = steps_onto(mirror(points), mirror.rotate(normals))
            mirror = fit_rigid(points, mirror(points) + steps, mirror=True)
        tries.append((float(surface.closest(mirror(points)).distances.mean()), mirror))
    mismatch, mirror = min(tries, key=lambda attempt: attempt[0])
    if mismatch > Statistics.most_mirror_mismatch * extent:
        raise InputError(
            f"the scans do not tell of two sides, and the bone is not symmetric; its mean lies {mismatch:.2g} mm from "
            "its mirror image. Name the scans by side, as 07_L and 07_R, or give a column 'side'."
        )
    image, turned, average = mirror(surface.vertices), mirror.rotate(surface.normals), averaging(surface)
    for count in _SMOOTHINGS:
        steps = steps_onto(image, turned)
        for _ in range(count):
            steps = average @ steps
        image = image + steps
    return surface.closest(image).places
