"""What a user asks of a posterior besides its shape, and the answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..digitising.next_point import Suggestion, suggest_next_point
from ..evidence.patient_variables import given_variables
from ..gaussian.variables import Estimate
from ..model.shape_model import Posterior, ShapeModel
from .measurements import Measurement, measure


@dataclass(frozen=True, kw_only=True)
class Questions:
    """measurements: requests as `measure` takes them, such as ("distance", "L0", "L5").

    Naming a `reachable` or `target` region or a tolerance also asks for the next point.
    """

    measurements: tuple[tuple[str, ...], ...] = ()
    next_point: bool = False
    reachable: str | None = None
    target: str | None = None
    tolerance_mm: float | None = None

    @property
    def wants_next_point(self) -> bool:
        return bool(self.next_point or self.reachable or self.target or self.tolerance_mm)

    def suggestion_for(self, model: ShapeModel) -> Suggestion | None:
        if not self.wants_next_point:
            return None
        return suggest_next_point(model, reachable=self.reachable, target=self.target, tolerance_mm=self.tolerance_mm)

    def put_to(self, model: ShapeModel) -> Answers:
        measured = [value for request in self.measurements for value in measure(model, request)]
        return Answers(measured, estimates_of(model), self.suggestion_for(model))


def estimates_of(model: ShapeModel) -> list[Estimate]:
    """Of each variable that the shape tells something about, and that was not given."""
    evidence = model.evidence if isinstance(model, Posterior) else ()
    given = {name.strip().casefold() for name in given_variables(evidence)}
    variables = model.variables.variables if model.variables else ()
    return [model.estimate(v.name) for v in variables if v.informative and v.name.casefold() not in given]


@dataclass(frozen=True, eq=False)
class Answers:
    measurements: Sequence[Measurement] = ()
    estimates: Sequence[Estimate] = ()
    suggestion: Suggestion | None = None

    @property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "measurements": [asdict(measurement) for measurement in self.measurements],
            "estimates": [{**asdict(estimate), "interval": estimate.interval} for estimate in self.estimates],
        }
        if self.suggestion:
            names = ("position", "normal", "expected_errors_mm", "tolerance_reached", "points_needed", "advice")
            summary["next_point"] = {name: getattr(self.suggestion, name) for name in names}
        return {name: value for name, value in summary.items() if value}

    @property
    def rows(self) -> list[tuple[str, float, float | None, float | None, str]]:
        """Name, value, the two ends of the 95 % interval, and unit. A category gives each level's probability."""
        rows: list[tuple[str, float, float | None, float | None, str]]
        rows = [(m.name, m.value, m.low, m.high, m.unit) for m in self.measurements]
        for estimate in self.estimates:
            if estimate.interval:
                rows.append((f"{estimate.name}, estimated", float(estimate.value), *estimate.interval, ""))
            for level, chance in (estimate.probabilities or {}).items():
                rows.append((f"{estimate.name} is {level}", 100 * chance, None, None, "%"))
        return rows


TABLE_HEADER = ("Measurement", "Value", "95 % from", "95 % to", "Unit")
