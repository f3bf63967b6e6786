"""The one owner of the fit: the model conditioned on the evidence of all parts, starting from the last one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.jobs.complete import mirror_for
from PosteriorShapeModelLib.model.shape_model import Posterior

from ..part import Part


class Fitting(Part):
    _last: tuple[object, Sequence[Evidence], Posterior] | None = None

    @property
    def mirror(self) -> bool | None:
        """The side that the user stated, as `condition` takes it."""
        return mirror_for(self.logic.need_model(), self.logic.evidence.side)

    def posterior(self, evidence: Sequence[Evidence]) -> Posterior | None:
        model, classic = self.logic.need_model(), self.logic.evidence.classic
        key, last = (model, self.mirror, classic), None
        if self._last and self._last[0] == key:
            if _alike(self._last[1], evidence):
                return self._last[2]
            last = self._last[2]
        if isinstance(model, Posterior):
            result = self._continued(model, last, evidence)
        elif not evidence:
            result = None
        elif last and not classic:
            result = last.with_evidence(*evidence)
        else:
            result = model.condition(*evidence, mirror=self.mirror, classic=classic)
        self._last = (key, evidence, result) if result else None
        return result

    def _continued(self, opened: Posterior, last: Posterior | None, evidence: Sequence[Evidence]) -> Posterior:
        """An opened posterior is shown as it was saved, until the lists that stand for its evidence change."""
        in_lists, classic = self.logic.evidence.in_lists, self.logic.evidence.classic
        listed = [item for index, item in enumerate(opened.evidence) if index in in_lists]
        kept = tuple(item for index, item in enumerate(opened.evidence) if index not in in_lists)
        if _alike(listed, evidence) and self.mirror == opened.settings.mirror and not classic:
            return opened
        if not kept and not evidence:
            raise InputError("nothing is known of the patient any more; choose a point list.")
        start = replace(last or opened, evidence=kept, settings=replace(opened.settings, mirror=self.mirror))
        return start.condition(*evidence, mirror=self.mirror, classic=classic)

    def forget(self) -> None:
        self._last = None


def _alike(first: Any, second: Any) -> bool:
    """Whether evidence says the same, to the digits that a saved scene keeps, wherever it came from."""
    if first is second:
        return True
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first.shape == second.shape and bool(np.abs(first - second).max(initial=0) < 1e-9)
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return _alike(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_alike, first, second))
    if type(first) is not type(second):
        return False
    if is_dataclass(first):
        names = [field.name for field in fields(first) if field.name != "source"]
        return all(_alike(getattr(first, name), getattr(second, name)) for name in names)
    return bool(first == second)
