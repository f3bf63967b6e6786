"""What is known of how some frames lie to each other, such as pieces whose fracture faces fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..gaussian.population import Population
from ..gaussian.tie import Tie
from ..geometry.rigid import Rigid
from .protocols import Evidence


@dataclass(frozen=True, eq=False)
class Ties(Evidence):
    """As evidence they stay with the posterior, and hold in every further fit that still has their frames."""

    kind = "ties"
    lies_on_surface = False
    frame = None

    ties: tuple[Tie, ...]

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> None:
        return None

    def to_record(self) -> dict[str, Any]:
        return {"ties": [vars(tie) | {"to": tie.to.matrix} for tie in self.ties]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(tuple(Tie(**own | {"to": Rigid.from_matrix(own["to"])}) for own in record["ties"]))
