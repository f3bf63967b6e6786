"""All the structures of a model, from the surface of one of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..evidence.patient_variables import Variables
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..fitting.assessment import Misfit
from ..geometry.arrays import Mask, dot_rows
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior, ShapeModel
from .completion import Completion, complete_surface
from .earlier_evidence import without_evidence

_POINTS = 400


def complete_from_structure(
    model: ShapeModel,
    name: str,
    surface: Surface,
    *evidence: Evidence,
    sd: float | None = None,
    mirror: bool | None = None,
    source: str = "",
) -> Posterior:
    """`surface` is the patient's structure or region of this name, or a part of it, in any pose."""
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    variables = Variables.among(evidence)
    own = complete_surface(prior.marginal(name), surface, *variables, sd=sd, mirror=mirror, source=source)
    if own.ambiguous:
        with blaming(source):
            raise InputError(
                f"the surface fits '{name}' in more than one pose or on either side, so its neighbours cannot be "
                "placed; state the side or give more of it."
            )
    chosen = np.flatnonzero(own.on_bone | _is_border(own))
    chosen = chosen[spread_subset(own.scan.points[chosen], _POINTS)]
    # Fitted closer than the modes can follow, the structure slides along itself and takes its neighbours with it.
    sd = max(sd or own.posterior.fit.residuals["points"].sd_mm, prior.noise_sd)
    points = SurfacePoints(own.scan.points[chosen], sd, normals=own.scan.normals[chosen], region=name, source=source)
    try:
        whole = prior.condition(points, *evidence, pose=own.posterior.pose, mirror=mirror)
    except Misfit as error:
        with blaming(source):
            raise InputError(
                f"the surface is too unlike '{name}' in the training scans to predict its neighbours."
            ) from error
    return replace(whole, fit=replace(whole.fit, side_log_odds=own.posterior.fit.side_log_odds))


def _is_border(own: Completion) -> Mask:
    """A flat face where the model has one too is no cut: it is where the neighbour begins."""
    mean, scan = own.posterior.mean, own.scan
    found = mean.closest(scan.points, 2)
    is_near = found.distances < 3 * found.places.interpolate(own.posterior.normal_sd)
    return (scan.flats >= 0) & is_near & (dot_rows(mean.normals_at(found.places), scan.normals) > 0.9)
