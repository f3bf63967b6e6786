"""Is there a bump or a dent that healthy shapes do not have?

Each of many smooth patterns, of several widths at every place, gets the best linear test that the
model's covariance allows, which accounts for neighbours being correlated. The largest result is
compared with the largest of each left-out training shape, which accounts for having searched.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.special import stdtr

from ..fitting.departures import with_departures
from ..fitting.leave_one_out import kernel_with_pose, unexplained
from ..fragments.comparison import Heights
from ..gaussian.linear import inverse_of
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows
from ..geometry.places import Places
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..thresholds import Abnormality

# Shares of the model's extent.
_RADII = (0.06, 0.09, 0.135)
_SPACING = 0.018
_TAPER = 0.045
_CLEAR_OF_THE_HIGHEST = 0.14
_CLEAR_OF_A_PEAK = 0.1

_LESSER_PEAKS = 4
_MOST_SITES = 1400
_SITES_IN_A_REGION = 120
_SITES_AROUND_A_REGION = 500
_SIMULATIONS = 400


@dataclass(frozen=True, eq=False)
class UnusualPlace:
    """The most unusual pattern: its centre (a vertex), radius and signed size in standard deviations.

    p_value: the share of healthy shapes that have a pattern as unusual, anywhere that was examined.
    """

    p_value: float
    vertex: int
    radius_mm: float
    z_score: float


def most_unusual(
    prior: Population,
    shape: Surface,
    heights: Heights,
    scan_sd: float,
    region: Mask | None = None,
    unlikeness: float = 1.0,
) -> UnusualPlace:
    """Examine the `region`, or else all that was measured.

    `shape` is a fit in the model's frame, and `heights` are the patient's over it, with the noise `scan_sd`.
    `unlikeness` is the factor by which the bone around a region strays farther from the model than usual.
    """
    mean = prior.mean
    sites = _sites(mean, heights.measured, region, prior.extent)
    patient = shape.vertices[sites] + heights.mm[sites, None] * shape.normals[sites]
    offsets = dot_rows(patient - mean.vertices[sites], mean.normals[sites])
    patterns, centres, radii = _patterns(mean, sites, region, prior.extent)

    noise_sd = max(scan_sd, Abnormality.least_noise * prior.extent)
    probes = with_departures(prior).probes(Places.at_vertices(sites), mean.normals[sites])
    loadings = probes.loadings[:, : prior.rank]
    covariance = kernel_with_pose(with_departures(prior), probes, probes) + (prior.white_sd**2 + noise_sd**2) * np.eye(
        len(sites)
    )
    precision = inverse_of(covariance)
    weighted = precision @ loadings
    information = loadings.T @ weighted
    precision -= weighted @ np.linalg.solve(information + np.eye(prior.rank) / prior.coefficient_sd**2, weighted.T)
    filters = patterns @ precision
    scales = np.sqrt(np.asarray(patterns.multiply(filters).sum(axis=1)).ravel())
    scores = filters @ offsets / scales

    rng = np.random.default_rng(0)
    if left_out := unexplained(prior, information):
        coefficients, people = left_out
        noise = rng.normal(0, scan_sd, (len(coefficients), len(sites)))  # the training shapes are smooth fits
        healthy = (coefficients @ (patterns @ weighted).T + noise @ filters.T) / scales
        others = people[:, None] != people
        scores, healthy = scores / _spreads(healthy, np.ones((1, len(people))))[0], healthy / _spreads(healthy, others)
        freedom = len(np.unique(people)) - 1
    else:
        spread = precision - (noise_sd**2 - scan_sd**2) * precision @ precision  # with the scan's own noise
        root = np.linalg.cholesky(spread + 1e-9 * spread.diagonal().mean() * np.eye(len(sites)))
        healthy = (patterns @ (root @ rng.standard_normal((len(sites), _SIMULATIONS)))).T / scales
        healthy *= rng.lognormal(0, Abnormality.spread_of_roughness, (_SIMULATIONS, 1))
        freedom = _SIMULATIONS - 1
    best, largest = int(np.abs(scores).argmax()), np.abs(np.vstack([scores, healthy])).max(axis=1)
    if region is None:
        rest = np.array([_lesser_peaks(own, mean.vertices[centres], prior.extent) for own in (scores, *healthy)])
        largest /= np.clip(rest / np.median(rest[1:]), 1, Abnormality.most_unlikeness)
    else:
        largest[0] /= unlikeness
    p_value = _tail(largest[0], largest[1:], freedom, Abnormality.between_populations * (region is None))
    return UnusualPlace(p_value, int(centres[best]), float(radii[best]), float(scores[best]))


def _lesser_peaks(scores: Floats, centres: Floats, extent: float) -> float:
    """The mean of the next highest, each clear of those before it.

    A lesion stands out from the rest of its bone. A bone of another population differs in many places alike.
    """
    sizes, peaks = np.abs(scores), []
    for clearance in (_CLEAR_OF_THE_HIGHEST, *[_CLEAR_OF_A_PEAK] * _LESSER_PEAKS):
        peaks.append(sizes.max())
        sizes = sizes * (norm_rows(centres - centres[sizes.argmax()]) > clearance * extent)
    return max(float(np.mean(peaks[1:])), 1e-9)


def _sites(mean: Surface, measured: Mask, region: Mask | None, extent: float) -> Integers:
    """Vertices at a spacing that no meshing changes."""

    def spread(among: Mask, most: int, spacing: float) -> Integers:
        return np.flatnonzero(among)[spread_subset(mean.vertices[among], most, spacing * extent)]

    if region is None:
        return spread(measured, _MOST_SITES, _SPACING)
    inside = spread(measured & region, _MOST_SITES // 2, _SPACING)
    if len(inside) < _SITES_IN_A_REGION:
        inside = spread(measured & region, _SITES_IN_A_REGION, _SPACING / 2)
    return np.concatenate([inside, surroundings(mean, region, measured, _SITES_AROUND_A_REGION, extent)])


def surroundings(mean: Surface, region: Mask, among: Mask, count: int, extent: float) -> Integers:
    """Up to `count` vertices outside the region: half of them close to it, where they tell most."""
    outside = np.flatnonzero(among & ~region)
    band = max(np.sqrt(mean.vertex_areas[region].sum() / np.pi) / 2, 3 * _SPACING * extent)
    near = np.isfinite(cKDTree(mean.vertices[region]).query(mean.vertices[outside], distance_upper_bound=band)[0])
    close = outside[near][spread_subset(mean.vertices[outside[near]], count // 2, _SPACING * extent / 2)]
    far = outside[~near][spread_subset(mean.vertices[outside[~near]], count - len(close), _SPACING * extent)]
    return np.concatenate([close, far])


def _patterns(
    mean: Surface, sites: Integers, region: Mask | None, extent: float
) -> tuple[sparse.csr_matrix, Integers, Floats]:
    """Raised cosines over the sites, one a row, with the vertex and the radius of each."""
    points, normals, tree = mean.vertices[sites], mean.normals[sites], cKDTree(mean.vertices[sites])
    window = np.ones(len(sites))
    if region is not None:
        depths = cKDTree(mean.vertices[~region]).query(points)[0]
        window = np.sin(np.pi / 2 * np.minimum(depths / min(depths.max(), _TAPER * extent), 1)) ** 2
    allowed = np.flatnonzero(window > 0.5)
    blocks, centres, radii = [], [], []
    for radius in np.multiply(_RADII, extent):
        chosen = allowed[spread_subset(points[allowed], len(allowed), radius / 3)]
        pairs = cKDTree(points[chosen]).sparse_distance_matrix(tree, radius, output_type="ndarray")
        rows, columns = pairs["i"], pairs["j"]
        # A bump stands along one direction, and leaves the far side of a thin part alone.
        facing = np.maximum(dot_rows(normals[chosen[rows]], normals[columns]), 0)
        values = np.cos(np.pi / 2 * pairs["v"] / radius) ** 2 * facing * window[columns]
        blocks.append(sparse.csr_matrix((values, (rows, columns)), shape=(len(chosen), len(sites))))
        centres.append(sites[chosen])
        radii.append(np.full(len(chosen), radius))
    return sparse.vstack(blocks, format="csr"), np.concatenate(centres), np.concatenate(radii)


def _spreads(healthy: Floats, counted: Floats) -> Floats:
    """Each pattern's root mean square among the `counted` shapes (one choice a row), drawn towards the model's."""
    return np.sqrt(
        (counted @ healthy**2 + Abnormality.belief_in_the_model)
        / (counted.sum(axis=1)[:, None] + Abnormality.belief_in_the_model)
    )


def _tail(value: float, healthy: Floats, freedom: int, further_spread: float) -> float:
    """The chance that one more healthy shape exceeds the value, from a normal fit to the logarithms."""
    logs = np.log(healthy)
    spread = np.hypot(logs.std(ddof=1) * np.sqrt(1 + 1 / (freedom + 1)), further_spread)
    return float(stdtr(freedom, (logs.mean() - np.log(max(value, 1e-9))) / spread))
