"""A job that searches for a surface's pose starts from the prior, with all that a posterior was given."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import InputError
from ..evidence.fitted_other_side import FittedOtherSide
from ..evidence.protocols import Evidence
from ..evidence.radiograph import Radiograph
from ..fitting.problem import check_evidence
from ..model.shape_model import Posterior, Prior, ShapeModel


def without_evidence(
    model: ShapeModel, evidence: Sequence[Evidence], mirror: bool | None
) -> tuple[Prior, tuple[Evidence, ...], bool | None]:
    """The prior behind a model, all the evidence so far, and the side if it is settled."""
    check_evidence(evidence)
    if not model.mean.area:
        raise InputError("the model has no triangles, so there is no surface to fit.")
    if model.description.of_one_patient:
        raise InputError(
            "this model is a segmentation from an earlier release, which holds that patient's shape in place of the "
            "population's; use the atlas as the model, or segment again."
        )
    if isinstance(model, Prior):
        return model, _with_edges(model, evidence, mirror), mirror
    assert isinstance(model, Posterior)
    if model.window is not None:
        raise InputError("a cropped posterior cannot take a surface; crop the model before conditioning it.")
    if not model.fit.calibrated and any(item.lies_on_surface for item in model.evidence):
        raise InputError(f"this result is no ground for another fit. {model.fit.notes[0]}")
    given = [item for item in model.evidence if not (isinstance(item, FittedOtherSide) and item.is_own_half)]
    mirror = model.settings.mirror if mirror is None else mirror
    return model.prior, _with_edges(model.prior, (*given, *evidence), mirror), mirror


def _with_edges(prior: Prior, evidence: Sequence[Evidence], mirror: bool | None) -> tuple[Evidence, ...]:
    """The search of a surface finds no outline in an image, so the radiographs are fitted first."""
    if not any(item.awaits_edges for item in evidence):
        return tuple(evidence)
    others = [item for item in evidence if item.kind != Radiograph.kind]
    fit = prior.condition(*Radiograph.among(evidence), *(item for item in others if item.frame is None), mirror=mirror)
    return (*others, *Radiograph.among(fit.evidence))
