"""Which parts of a result are measured on the patient's own surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..evidence.fitted_other_side import FittedOtherSide
from ..geometry.arrays import Mask
from ..geometry.surface import Surface
from ..model.shape_model import Posterior, ShapeModel
from .shapes import MeasuredShape

if TYPE_CHECKING:
    from ..fragments.completion import Completion
    from ..planning.healthy import Plan

_FLOORED = 0.85  # of a patch
_WHOLE = 0.95  # of the shape that is given, and of the scan that is anatomy


def shape_of(model: ShapeModel) -> MeasuredShape:
    return MeasuredShape(model.mean, model.description)


def laid_shapes(posterior: Posterior, patient: Surface, *hidden: Mask) -> list[MeasuredShape]:
    """The mean on the patient's surface, but for the hidden vertices; one shape for each mask."""
    from ..fragments.comparison import heights_over, reach_of

    shape = shape_of(posterior)
    if not (shape.about.landmarks or shape.about.regions):
        return [shape] * len(hidden)
    shape = replace(shape, patient=patient)
    found = heights_over(shape.fine, patient, reach_of(posterior.prior))
    return [
        replace(shape, heights=np.where(found.measured & shape.on_fine(~each), found.mm, np.nan)) for each in hidden
    ]


def planned_shapes(plan: Plan) -> list[MeasuredShape]:
    """The patient's bone as it is, and as it would be with the healthy shape in the region."""
    return laid_shapes(plan.posterior, plan.patient, ~plan.heights.measured, plan.predicted)


def as_scanned(model: ShapeModel, shapes: Sequence[MeasuredShape]) -> Sequence[MeasuredShape]:
    """A plan of a deformed bone is of the corrected one, so the shape from before the plan is made crooked again."""
    values = model.fit.record.get("deformity") if isinstance(model, Posterior) else None
    if not (values and values["deformed"] and len(shapes) == 2):
        return shapes
    from ..deformity.deformity import Deformity

    return [replace(shapes[0], surface=Deformity(values).crooked(shapes[0].surface), patient=None), shapes[1]]


def structure_shape(posterior: Posterior, structure: str, patient: Surface) -> MeasuredShape:
    """For a surface of one of the model's structures, which its neighbours must not be laid on."""
    own = np.isin(np.arange(len(posterior.mean.vertices)), posterior.vertices_of(structure))
    return laid_shapes(posterior, patient, ~own)[0]


def completed_shape(completion: Completion) -> MeasuredShape:
    """A completion takes bone that is far thinner than the model's for a defect, and predicts over it.

    Where the patient's surface runs on closely beneath a whole predicted patch, that surface is what gets measured.
    """
    from ..geometry.connectivity import patches

    predicted = completion.predicted
    (shape,) = laid_shapes(completion.posterior, completion.scan.surface, completion.not_native)
    if shape.heights is None:
        return shape
    labels = patches(shape.surface, predicted)
    hidden = predicted & ((np.bincount(labels, shape.given) / np.bincount(labels))[labels] < _FLOORED)
    shape = replace(shape, heights=np.where(shape.on_fine(~hidden), shape.heights, np.nan))
    # Registration knows nothing of other evidence, inner walls, or structures that move against each other.
    posterior, whole = completion.posterior, min(shape.given.mean(), 1 - completion.left_out) > _WHOLE
    is_alone = len(posterior.evidence) - len(FittedOtherSide.among(posterior.evidence)) == 1
    whole = whole and not completion.lost.any()
    if whole and is_alone and not patches(shape.surface, np.ones_like(hidden)).any():
        return replace(shape, template=posterior.prior.mean.transformed(posterior.pose))
    return shape
