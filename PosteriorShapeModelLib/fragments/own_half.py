"""A symmetric bone's own other half, as the other side of what it lacks."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import cKDTree

from ..errors import InputError
from ..evidence.fitted_other_side import FittedOtherSide
from ..fitting.choice import Choice
from ..fitting.problem import Problem
from ..fitting.solver import Solution
from ..fitting.surface_starts import is_symmetric
from ..fitting.with_other_side import is_of_the_same_person, narrowed_fit
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Mask
from ..geometry.connectivity import patches
from ..geometry.places import Places
from ..geometry.surface import Surface
from ..geometry.symmetry import mirror_places
from ..thresholds import Symmetry
from .comparison import Heights, heights_over, reach_of
from .mirror_image import as_other_side, gaps_of

_JUDGED_VERTICES = 200

_PLACES: WeakKeyDictionary[Population, Places | None] = WeakKeyDictionary()


def places_across(prior: Population) -> Places | None:
    """The place that mirrors each vertex, if the bone is symmetric."""
    if prior not in _PLACES:
        _PLACES[prior] = mirror_places(prior.mean) if is_symmetric(prior) else None
    return _PLACES[prior]


def with_own_half(
    choice: Choice[Solution], given: Callable[[], Surface], hidden: Mask | None = None
) -> Choice[Solution]:
    """Goes on from a fit to a surface, if its other half shows some of what it lacks or of the `hidden` vertices."""
    plain = choice.best
    problem, fit, prior = plain.problem, plain.conditional, plain.problem.prior
    if problem.other_side or not prior.residual or (across := places_across(prior)) is None:
        return choice
    mean, surface = fit.mean, given()
    heights = heights_over(mean, surface, reach_of(prior))
    heights = heights if hidden is None else Heights(heights.mm * ~hidden, heights.measured & ~hidden)
    gaps = gaps_of(mean, heights)
    if not (helped := _shown_across(mean, gaps, across)).any():
        return choice
    around_mm, sources = Symmetry.around * prior.extent, cKDTree(across[helped].interpolate(mean.vertices))
    lent = ~gaps & np.isfinite(sources.query(mean.vertices, distance_upper_bound=around_mm)[0])
    detail = surface.subset(lent[cKDTree(mean.vertices).query(surface.vertices, eps=1.0)[1]])
    half = as_other_side(fit, detail, heights, None, "", across)

    def fitted(own: FittedOtherSide) -> Solution:
        *others, points = problem.evidence
        return narrowed_fit(plain, Problem.of(prior, (*others, own, points), problem.settings))

    with suppress(InputError):
        # Halves that differ by D, in a population that varies by V, have the correlation 1 − D / 2V.
        places = Places.at_vertices(np.flatnonzero(helped)[:: helped.sum() // _JUDGED_VERTICES + 1])
        ratio = np.median(_normal_variances(fitted(half), places) / _normal_variances(plain, places))
        best = fitted(replace(half, likeness=float(max(1 - ratio / 2, 0))))
        if is_of_the_same_person(best, plain):
            return replace(choice, best=best)
    return choice


def _shown_across(shape: Surface, gaps: Mask, across: Places) -> Mask:
    """The large patches of the gaps whose mirror image was given."""
    shown = gaps & ~gaps[across.nearest_vertices]
    labels = patches(shape, shown)
    return shown & (np.bincount(labels, shape.vertex_areas)[labels] > Symmetry.least_gap * shape.area)


def _normal_variances(fit: Solution, places: Places) -> Floats:
    return np.diag(fit.conditional.covariance(places, fit.shape.surface.normals_at(places)))
