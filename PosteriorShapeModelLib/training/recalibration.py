"""Calibrating a model that was built elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..correspondence.corresponded import MOST_MISSED, Scans, named
from ..correspondence.matching import extent
from ..correspondence.meshing import is_thin_walled
from ..correspondence.reference import fit_and_tell_sides
from ..correspondence.scans import check_same_unit, prepare_all, repeats
from ..correspondence.screening import bad_fits
from ..correspondence.template import make_template
from ..correspondence.workers import Workers
from ..errors import InputError, blaming
from ..geometry.arrays import Floats, dot_rows
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..progress import Progress, silent
from .calibration import GAPS, calibrate, calibrate_by_leaving_out
from .training_record import missed_share

_LEAST_COVERED = 0.9
_SAME_BONE = 0.15  # of the median distance to the training shapes


def calibrate_on_scores(model: Prior, *, progress: Progress = silent) -> Prior:
    """By leaving out each training shape, where those can stand for new patients."""
    lacks = {
        "does not hold its training shapes": model.scores is None,
        "has lost the smallest modes of its training shapes": model.scores is not None
        and model.rank < len(model.scores) - 1,
        "comes from particles that were optimised together": "sizes_equal"
        in model.description.records.get("import", {}),
    }
    if missed_share(model) > MOST_MISSED:
        raise InputError("the model does not hold its own scans; build it again with more vertices.")
    for lack, applies in lacks.items():
        if applies:
            raise InputError(f"the model {lack}, so calibrate it on a few scans that took no part in it.")
    return calibrate_by_leaving_out(model, model.description.arrays.get("held_out"), progress=progress)


def calibrate_on_scans(
    model: Prior, scans: Scans, *, sources: Mapping[str, str] | None = None, progress: Progress = silent
) -> Prior:
    """On raw scans of any meshing, pose and side, which took no part in the model."""
    surfaces, _ = named(scans, None, fewest=3)
    mean = model.mean
    if mean.area <= 0:
        raise InputError("the model has no triangles, so it cannot be fitted to scans.")
    outward = mean if mean.volume >= 0 else Surface(mean.vertices, mean.triangles[:, ::-1])
    with TemporaryDirectory(prefix="psm-") as folder, Workers() as pool:
        checked = prepare_all(surfaces, {}, sources or {}, Path(folder), pool, progress)
        check_same_unit({"the model": extent(mean), **{scan.source: np.exp(scan.proportions[0]) for scan in checked}})
        template = pool.one(make_template, outward, None, GAPS in model.description.arrays or is_thin_walled(outward))
        fits, _ = fit_and_tell_sides(template, checked, pool, lambda done: progress("Registering", done, len(checked)))
    faults = bad_fits(outward, fits) | {
        name: f"it is the same surface as {twin}" for name, twin in repeats(checked).items()
    }
    for scan in checked:
        with blaming(scan.source):
            if scan.name in faults:
                raise InputError(f"{faults[scan.name]}, so it cannot calibrate this model.")
            if (share := mean.vertex_areas @ fits[scan.name].covered / mean.area) < _LEAST_COVERED:
                raise InputError(f"it has only {share:.0%} of the model's surface, so it cannot calibrate this model.")
            _check_unseen(model, fits[scan.name].vertices)
    if (missed := np.mean([fit.missed for fit in fits.values()])) > MOST_MISSED:
        raise InputError(
            f"the model's mesh stays far from these scans on {missed:.0%} of the surface, so it cannot hold them."
        )
    if template.intricate:
        gaps = np.mean([fit.gaps for fit in fits.values()], axis=0)
        model = model.with_description(arrays={**model.description.arrays, GAPS: gaps})
    return calibrate(model, np.array([fit.vertices for fit in fits.values()]), progress=progress)


def _check_unseen(model: Prior, shape: Floats) -> None:
    if model.scores is None or len(model.scores) < 3:
        return
    some = slice(None, None, len(shape) // 1000 + 1)
    own, normals = shape[some], model.mean.normals[some]
    trained = model.mean.vertices[some] + np.tensordot(model.scores, model.vertex_basis[some], (1, 2))
    distances = [np.abs(dot_rows(fit_rigid(own, other)(own) - other, normals)).mean() for other in trained]
    if min(distances) < _SAME_BONE * np.median(distances):
        raise InputError(
            "it is one of the model's training shapes, and calibration needs scans from outside the model."
        )
