"""The patient's other side, as evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast
from weakref import WeakKeyDictionary

from ..errors import InputError, blaming
from ..evidence.fitted_other_side import FittedOtherSide
from ..evidence.protocols import Evidence
from ..gaussian.population import Population
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..thresholds import Odds
from .completion import complete_surface
from .mirror_image import as_other_side

_FITTED: WeakKeyDictionary[OtherSide, tuple[Population, FittedOtherSide]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class OtherSide(Evidence):
    """The same bone of the patient's other side, or a part of it: as it was scanned, and in any pose."""

    kind = "other side"
    lies_on_surface = False
    frame = None

    surface: Surface
    source: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.surface, Surface):
            raise InputError(f"the other side must be a Surface, not {type(self.surface).__name__}; use read_surface.")

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> None:
        return None

    def for_model(self, prior: Population) -> FittedOtherSide:
        if self not in _FITTED or _FITTED[self][0] is not prior:
            _FITTED[self] = prior, self._fitted(cast(Prior, prior))
        return _FITTED[self][1]

    def _fitted(self, prior: Prior) -> FittedOtherSide:
        source = self.source or "the other side"
        completion = complete_surface(prior, self.surface, healthy=True, source=source)
        posterior = completion.posterior
        if completion.ambiguous:
            with blaming(source):
                raise InputError("this other side fits the model in several ways; give more of it, or leave it out.")
        tells = (posterior.fit.side_log_odds or 0) > Odds.worth_a_note
        return as_other_side(
            posterior, completion.given, completion.heights, posterior.mirrored if tells else None, source
        )
