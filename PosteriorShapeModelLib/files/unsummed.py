"""Finding damage in a model file of format 1, which has no checksums but holds much twice."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from ..model.shape_model import Prior, ShapeModel
from .hdf5 import numbers_at

if TYPE_CHECKING:
    from ..images.atlas import Atlas

_ROUNDING = 1e-6  # of single precision
_SOLVED_AGAIN = 1e-4  # a posterior's mean is computed on opening; over the model's size


def check_unsummed(file: Any, model: ShapeModel, atlas: Atlas | None) -> None:
    """Compares the model that was read from our group with the part that is there for statismo."""
    slack = 0.0 if isinstance(model, Prior) else _SOLVED_AGAIN * model.mean.size

    def compare(name: str, stored: Floats, values: Floats, tolerance: float) -> None:
        if stored.shape != values.shape or not np.allclose(values, stored, rtol=_ROUNDING, atol=tolerance):
            raise InputError(f"the file is damaged: {name} does not agree with the rest of the model.")

    for name, values in _second_copies(model, atlas).items():
        compare(name, numbers_at(file, name), values, slack if name == "model/mean" else 1e-30)
    if atlas and isinstance(model, Prior):
        on_grid = model.basis[3 * atlas.vertex_count :]
        total = np.einsum("pr,pr->", on_grid, on_grid, dtype=np.float64)
        compare("model/pcaVariance", numbers_at(file, "model/pcaVariance").sum(dtype=np.float64), total, 1e-5 * total)
    if flaw := _flaw_of(cast(Prior, getattr(model, "prior", model))):
        raise InputError(f"the file is damaged: {flaw}.")


def _second_copies(model: ShapeModel, atlas: Atlas | None) -> dict[str, Floats]:
    if atlas:
        from .statismo_image import mean_displacements

        return {"model/mean": mean_displacements(atlas).ravel()}
    copies = {
        "model/mean": model.mean.vertices.ravel(),
        "model/noiseVariance": np.array(model.noise_sd**2),
        "representer/cells": model.mean.triangles.T,
    }
    if isinstance(model, Prior):
        copies["model/pcaVariance"] = model.variances  # a mode that has lost numbers has lost its length
        copies |= {} if model.scores is None else {"modelinfo/scores": model.scores.T}
    return copies


def _flaw_of(prior: Prior) -> str | None:
    """In what is stored once only."""
    sds = prior.residual.amplitudes_mm if prior.residual else np.zeros((1, 1))
    if not max(np.abs(sds).max(initial=0), *np.sqrt(prior.variances), 0) < 1e6 * prior.mean.size:
        return "its uncertainty is absurdly large"
    if sds.any() and not sds.any(axis=1).all():
        return "some vertices have lost their uncertainty"
    for name, vertices in prior.regions.items():
        if np.count_nonzero(vertices == 0) > 1 or vertices.max(initial=0) >= len(prior.mean.vertices):
            return f"the region '{name}' is no set of the model's vertices"
    for name, landmark in prior.description.landmarks.items():
        if not np.isclose(landmark.place.weights.sum(), 1) or landmark.place.corners.max() >= len(prior.mean.vertices):
            return f"the landmark '{name}' is no place on the model"
    return None
