"""Fitting the template to one scan: smoothly from coarse to fine, then onto the surface."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..geometry.arrays import Floats, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.connectivity import averaging, sum_by, twin_sides
from ..geometry.places import Places
from ..geometry.surface import Surface
from .matching import Samples, extent, moved_onto, near_rim, sample_evenly
from .template import Template


@dataclass(frozen=True)
class Stage:
    """`slack` is the misfit, over the extent, that costs as much as one SD of one deformation."""

    rank: int
    probes: int
    slack: float
    steps: int


COARSE = (Stage(6, 300, 3e-3, 4), Stage(20, 400, 1.5e-3, 4))
FINE = (Stage(50, 800, 8e-4, 4), Stage(120, 1500, 5e-4, 4), Stage(260, 2500, 2.7e-4, 3))

_TURN = 0.05  # of the extent
_SAMPLES = 10_000
_GRIP = 0.02  # the weight of a pair's offset along the surface; across it, one
_LANDMARK_WEIGHT = 0.01  # as a share of the whole surface's
PROJECTION_SMOOTHING = (8, 4, 2, 1)


def samples_of(scan: Surface) -> Samples:
    return sample_evenly(scan, _SAMPLES, _TURN * extent(scan))


def deform(
    template: Template,
    start: Floats,
    scan: Samples,
    stages: Sequence[Stage],
    guides: Mapping[str, Floats] | None = None,
) -> tuple[Floats, float]:
    """The most probable smooth deformation near `start`, and its mean misfit in millimetres.

    `guides` are the scan's positions of some of the template's landmarks.
    """
    vertices, misfit = start, np.inf
    places = Places.join([template.landmarks[name] for name in guides or {}])
    positions = np.array(list((guides or {}).values()))
    for stage in stages:
        probes = template.probes[: stage.probes]
        spacing = extent(template.surface) / np.sqrt(len(probes))
        on_rim = near_rim(template.surface, template.surface.vertices[probes], spacing)
        basis = template.basis[:, : stage.rank]
        rows = np.vstack([basis[probes], places.interpolate(basis)])
        for _ in range(stage.steps):
            # Pose and size cost nothing: the deformation is measured from the best placed template.
            rest = moved_onto(template.surface.vertices, template.surface.vertices[probes], vertices[probes])
            current = template.surface.with_vertices(vertices)
            own = Samples(vertices[probes], current.normals[probes], on_rim, scan.turn_mm)
            stiffness, pull, misfit = _springs(own, scan, rest[probes])
            if guides:
                # A landmark far from its place, such as a misnamed one, loses its pull.
                misses = norm_rows(positions - places.interpolate(vertices)) / scan.turn_mm
                weights = _LANDMARK_WEIGHT / (1 + misses[:, None] ** 2) ** 2
                stiffness = np.vstack([stiffness, weights[..., None] * np.eye(3)])
                pull = np.vstack([pull, weights * (positions - places.interpolate(rest))])
            vertices = rest + basis @ _balance(rows, stiffness, pull, stage.slack).astype(np.float32)
    return vertices, misfit


def _springs(own: Samples, scan: Samples, rest: Floats) -> tuple[Floats, Floats, float]:
    """Pair both ways, and sum for each probe a 3×3 stiffness and the pull on it at rest."""
    count = len(own.points)
    forward, forward_valid = scan.partners(own.points, own.normals)
    backward, backward_valid = own.partners(scan.points[:count], scan.normals[:count])
    here, there = np.concatenate([np.arange(count), backward]), np.concatenate([forward, np.arange(count)])
    valid = np.concatenate([forward_valid, backward_valid])
    # Along the mean of both normals, two points of one curved surface have no offset.
    normals = unit_rows(own.normals[here] + scan.normals[there])
    offsets = scan.points[there] - own.points[here]
    spacing = scan.turn_mm / _TURN / np.sqrt(count)
    gaps = np.maximum(np.abs(dot_rows(offsets, normals)), norm_rows(offsets) - spacing)
    if not valid.any():
        return np.zeros((count, 3, 3)), np.zeros((count, 3)), np.inf
    usual = max(float(np.median(gaps[valid])), 0.05 * spacing)
    facing = np.clip(2 * dot_rows(own.normals[here], scan.normals[there]), 0, 1)
    weights = valid * facing / (1 + (gaps / (6 * usual)) ** 2) / len(here)
    springs = (normals[:, :, None] * normals[:, None] + _GRIP * np.eye(3)) * weights[:, None, None]
    pulls = np.einsum("nij,nj->ni", springs, scan.points[there] - rest[here])
    stiffness = sum_by(here, springs.reshape(-1, 9), count).reshape(-1, 3, 3)
    return stiffness, sum_by(here, pulls, count), float(gaps[valid].mean())


def _balance(rows: Floats, stiffness: Floats, pull: Floats, slack: float) -> Floats:
    """The rank×3 coefficients at which springs on the basis's `rows` balance the prior."""
    rank, rows, stiffness = rows.shape[1], rows.astype(np.float32), stiffness.astype(np.float32)
    system = np.zeros((3, rank, 3, rank))

    def weighted_square(weights: Floats) -> Floats:
        scaled = rows * np.sqrt(np.maximum(weights, 0))[:, None]
        return scaled.T @ scaled  # BLAS takes half the time for a product with itself

    for a in range(3):
        system[a, :, a] = weighted_square(stiffness[:, a, a])
    for a, b in combinations(range(3), 2):
        both = weighted_square(stiffness[:, a, a] + stiffness[:, b, b] + 2 * stiffness[:, a, b])
        system[a, :, b] = (both - system[a, :, a] - system[b, :, b]) / 2
    square = system.reshape(3 * rank, -1)
    # The second term outweighs the rounding of single precision, so the system stays definite.
    square[np.diag_indices(3 * rank)] += slack**2 + 1e-5 * square.diagonal()
    factor = cho_factor(square.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, (pull.T @ rows).ravel(), check_finite=False).reshape(3, rank).T


def project(smooth: Surface, scan: Surface, rounds: Sequence[int] = PROJECTION_SMOOTHING) -> tuple[Floats, Mask]:
    """The vertices moved onto the scan without folds, and which of them found a place on it.

    The others, over a hole or past a cut, follow their neighbours.
    """
    average, touching_mm = averaging(smooth), 0.003 * extent(scan)
    current = smooth
    for count in (*rounds, 0):
        found = scan.closest(current.vertices, 3 if count else 6)
        covered = ~scan.boundary[found.places.nearest_vertices] | (found.distances < touching_mm)
        trusted = covered & (dot_rows(scan.normals_at(found.places), current.normals) > 0)
        steps = (found.points - current.vertices) * trusted[:, None]
        for _ in range(count):
            steps = average @ steps
        current = current.with_vertices(current.vertices + steps)
    for attempt in range(60):
        bad = np.zeros(len(current.vertices))
        bad[current.triangles[folded(current)]] = 1
        if not bad.any():
            break
        # First even out the patch on the scan; if it will not lie there, let it leave the surface.
        loose = (average @ bad if attempt % 10 > 3 else bad) > 0
        vertices = current.vertices.copy()
        vertices[loose] = (average @ vertices)[loose]
        if attempt < 10:
            vertices[loose & trusted] = scan.closest(vertices[loose & trusted]).points
        current = current.with_vertices(vertices)
    return current.vertices, covered


def folded(surface: Surface) -> Mask:
    """The triangles that face away from those around them, or that double back on a neighbour."""
    normals, twins = surface.triangle_normals, twin_sides(surface.triangles)
    creased = (twins >= 0) & (dot_rows(np.repeat(normals, 3, axis=0), normals[twins // 3]) < -0.5)
    facing = unit_rows(surface.normals[surface.triangles].sum(axis=1))
    turned = dot_rows(normals, facing) < 0.2
    return turned | creased.reshape(-1, 3).any(axis=1)
