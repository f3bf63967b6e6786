"""Which parts of a result are measured on the patient's own surface."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.arrays import Mask
from ..geometry.surface import Surface
from ..model.shape_model import Posterior, ShapeModel
from .shapes import MeasuredShape

if TYPE_CHECKING:
    from ..fragments.completion import Completion

_FLOORED = 0.85  # of a patch


def shape_of(model: ShapeModel) -> MeasuredShape:
    return MeasuredShape(model.mean, model.description)


def laid_shape(posterior: Posterior, patient: Surface, hidden: Mask) -> MeasuredShape:
    from ..fragments.completion import reach_of

    return MeasuredShape(posterior.mean, posterior.description, patient, reach_of(posterior.prior), hidden)


def structure_shape(posterior: Posterior, structure: str, patient: Surface) -> MeasuredShape:
    """For a surface of one of the model's structures, which its neighbours must not be laid on."""
    own = np.isin(np.arange(len(posterior.mean.vertices)), posterior.vertices_of(structure))
    return laid_shape(posterior, patient, ~own)


def completed_shape(completion: Completion) -> MeasuredShape:
    return fragment_shape(completion.posterior, completion.scan.surface, completion.predicted)


def fragment_shape(posterior: Posterior, patient: Surface, predicted: Mask) -> MeasuredShape:
    """For a surface with breaks and cut faces, and the vertices that its completion `predicted`.

    A completion takes bone that is far thinner than the model's for a defect. Where the patient's surface runs on
    closely beneath a whole predicted patch, that surface is what gets measured.
    """
    from ..fragments.comparison import heights_over
    from ..geometry.connectivity import patches

    shape = laid_shape(posterior, patient, predicted)
    if not (predicted.any() and (shape.about.landmarks or shape.about.regions)):
        return shape
    floored, labels = heights_over(shape.surface, patient, shape.reach_mm).measured, patches(shape.surface, predicted)
    return replace(shape, hidden=predicted & ((np.bincount(labels, floored) / np.bincount(labels))[labels] < _FLOORED))
