"""The one owner of the fit: the model conditioned on the evidence of all parts, starting from the last one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.evidence.landmarks import Landmarks
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.evidence.radiograph import Radiograph
from PosteriorShapeModelLib.fitting.problem import POINTS_THAT_HOLD_A_POSE
from PosteriorShapeModelLib.jobs.complete import mirror_for
from PosteriorShapeModelLib.model.shape_model import Posterior, ShapeModel

from ..calculations import ready
from ..i18n import tr as _
from ..job import Steps
from ..part import Part, Pending

_MOST_PAIRS_AT_ONCE = 2_000_000  # vertices times points: about a twentieth of a second


class Fitting(Part):
    """A fit that would stall the mouse runs in the background, and the last one is shown meanwhile."""

    _last: tuple[object, Posterior] | None = None

    @property
    def mirror(self) -> bool | None:
        """The side that the user stated, as `condition` takes it."""
        return mirror_for(self.logic.need_model(), self.logic.evidence.side)

    def posterior(self, evidence: Sequence[Evidence]) -> Posterior | None:
        model, classic = self.logic.need_model(), self.logic.evidence.classic
        key, opened = (model, self.mirror, classic), model if isinstance(model, Posterior) else None
        last = self._last[1] if self._last and self._last[0] == key else None
        kept: tuple[Evidence, ...] = ()
        if opened:  # it is shown as it was saved, until the lists that stand for its evidence change
            in_lists = self.logic.evidence.in_lists
            listed = [item for index, item in enumerate(opened.evidence) if index in in_lists]
            kept = tuple(item for index, item in enumerate(opened.evidence) if index not in in_lists)
            if (
                _alike(*(sorted(own, key=lambda item: item.kind) for own in (listed, evidence)))
                and self.mirror == opened.settings.mirror
                and not classic
            ):
                self.forget()
                return opened
            if not kept and not evidence:
                raise InputError(_("nothing is known of the patient any more; choose a point list."))
            start = replace(last or opened, evidence=kept, settings=replace(opened.settings, mirror=self.mirror))
            fit = partial(start.condition, *evidence, mirror=self.mirror, classic=classic)
        elif not evidence:
            self.forget()
            return None
        elif last and not classic:
            fit = partial(last.with_evidence, *evidence)
        else:
            fit = partial(model.condition, *evidence, mirror=self.mirror, classic=classic)
        slow = _is_slow(model, (*kept, *evidence)) and self.logic.may_defer

        def fitting() -> Steps[Posterior]:
            result = yield partial(ready, fit) if slow else fit
            self._last = key, result
            return result

        try:
            return self.awaited("fit", (key, _Given(evidence)), _("Fitting the points"), fitting, slow=slow)
        except Pending:
            return last or opened

    def forget(self) -> None:
        super().forget()
        self._last = None


def _is_slow(model: ShapeModel, evidence: Sequence[Evidence]) -> bool:
    """With too few landmarks to give the pose, any fit may have to search for it."""
    if Radiograph.among(evidence):
        return True
    points = sum(len(getattr(item, "points", ())) for item in evidence)
    named = sum(len(item.positions) for item in Landmarks.among(evidence))
    return (points >= POINTS_THAT_HOLD_A_POSE and named < 3) or points * len(model.mean.vertices) > _MOST_PAIRS_AT_ONCE


@dataclass(frozen=True, eq=False)
class _Given:
    evidence: Sequence[Evidence]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Given) and _alike(self.evidence, other.evidence)


def _alike(first: Any, second: Any) -> bool:
    """Whether evidence says the same, to the digits that a saved scene keeps, wherever it came from."""
    if first is second:
        return True
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=1e-9)
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return _alike(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_alike, first, second))
    if type(first) is not type(second):
        return False
    if is_dataclass(first):
        names = [field.name for field in fields(first) if field.compare and field.name != "source"]
        return all(_alike(getattr(first, name), getattr(second, name)) for name in names)
    return bool(first == second)
