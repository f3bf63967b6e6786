"""A fitted scan as the other side of a patient, and its detail on that patient's result."""

from __future__ import annotations

import numpy as np

from ..evidence.fitted_other_side import FittedOtherSide, fingerprint
from ..gaussian.conditional import Conditional
from ..geometry.arrays import Floats, Mask, dot_rows
from ..geometry.connectivity import adjacency
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid, motion_along
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior
from .comparison import Heights, carried_on

_SITES = 120
_MODES = 30
_LEAST_UNSEEN = 0.005  # of the area
_RIGID_POINTS = 3000
_RIGID_STEPS = 40


def as_other_side(
    fit: Conditional, given: Surface, heights: Heights, mirrored: bool | None, source: str, across: Places | None = None
) -> FittedOtherSide:
    """`given` is the scan's anatomy, and `heights` are its heights over the fit's mean.

    across: for a symmetric bone's own other half, the place that mirrors each vertex.
    """
    mean = fit.mean
    centre = mean.vertices + carried_on(mean, heights.mm, heights.measured)[:, None] * mean.normals
    seen = ~gaps_of(mean, heights)
    modes, further_sd = _still_open(fit, ~seen)
    if across is not None:
        centre, modes, further_sd = (across.interpolate(each) for each in (centre, modes, further_sd))
        seen = seen[across.nearest_vertices]
    is_turned = fit.mirrored != (across is not None)
    to_model = fit_rigid(centre, fit.prior.mean.vertices, mean.vertex_areas, mirror=is_turned)
    modes = (to_model.rotation @ modes).reshape(mean.vertices.size, -1).astype(np.float32)
    own = given.transformed(to_model)
    return FittedOtherSide(
        fingerprint(fit.prior),
        to_model(centre),
        seen,
        modes,
        further_sd,
        own.vertices.astype(np.float32),
        own.triangles.astype(np.int32),
        mirrored,
        across is not None,
        source,
    )


def gaps_of(shape: Surface, heights: Heights) -> Mask:
    """The vertices that were not measured. A lone one lies on a spur, and is no gap."""
    around = adjacency(shape)
    return ~heights.measured & (around @ (around @ heights.measured == 0) > 0)


def _still_open(fit: Conditional, unseen: Mask) -> tuple[Floats, Floats]:
    """N×3×k modes of the fit's uncertainty there, and the SD that they leave at each vertex."""
    mean = fit.mean
    if mean.vertex_areas[unseen].sum() < _LEAST_UNSEEN * mean.area:
        return np.zeros((len(unseen), 3, 0)), np.zeros(len(unseen))
    modes = fit.modes_across(np.flatnonzero(unseen)[spread_subset(mean.vertices[unseen], _SITES)], _MODES)
    explained = (np.einsum("nd,ndk->nk", mean.normals, modes) ** 2).sum(axis=1) + fit.white_sd**2
    return modes, np.sqrt(np.maximum(fit.normal_sd**2 - explained, 0)) * unseen


def other_side_of(posterior: Posterior) -> FittedOtherSide | None:
    """The one that the result was narrowed by."""
    return FittedOtherSide.among(posterior.evidence)[-1] if posterior.shape.model.is_narrowed else None


def borrowed_surface(posterior: Posterior) -> Surface | None:
    """The other side's own surface, mirrored and bent as the result says. None without another side."""
    if (other := other_side_of(posterior)) is None:
        return None
    centre = posterior.prior.mean.with_vertices(other.centre)
    moves = centre.closest(other.vertices, 1).places.interpolate(posterior.shape.vertices - centre.vertices)
    return other.surface.displaced(moves).transformed(posterior.pose)


def plain_mirror(posterior: Posterior, patient: Surface) -> Surface | None:
    """The other side, mirrored and moved rigidly onto the patient's anatomy, as planners do by hand.

    None for a bone's own half, of which only the part that it lends is kept.
    """
    if (other := other_side_of(posterior)) is None or other.is_own_half:
        return None
    points = patient.scattered_points(_RIGID_POINTS)
    return other.surface.transformed(rigidly_onto(other.surface, points, posterior.pose))


def rigidly_onto(surface: Surface, points: Floats, motion: Rigid) -> Rigid:
    """The `motion` of the surface, improved by point-to-plane steps. Points far beyond the usual miss count less."""
    for _ in range(_RIGID_STEPS):
        own = motion.inverse(points)
        found, centre = surface.closest(own, 2), own.mean(axis=0)
        normals, usual = surface.normals_at(found.places), np.median(found.distances) + 1e-9
        roots = ~surface.boundary[found.places.nearest_vertices] / np.hypot(1, found.distances / (4 * usual))
        rows = motion_along(found.points - centre, normals) * roots[:, None]
        step = np.linalg.lstsq(rows, dot_rows(own - found.points, normals) * roots, rcond=1e-6)[0]
        motion = motion @ Rigid.about(centre, step[3:], step[:3])
        if np.abs(rows @ step).max() < 0.01 * usual:
            break
    return motion
