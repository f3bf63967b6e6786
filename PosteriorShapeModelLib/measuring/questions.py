"""What a user asks of a posterior besides its shape, and the answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..digitising.next_point import Suggestion, suggest_next_point
from ..evidence.patient_variables import given_variables
from ..gaussian.variables import Estimate
from ..geometry.arrays import Floats
from ..model.shape_model import Posterior, ShapeModel
from .laying import as_scanned, shape_of
from .measurements import Measurement, measure, measure_shapes
from .shapes import MeasuredShape

_NOTICED = 0.1  # mm or degrees: what a plan changes by this much is listed first

Row = tuple[str, float, float | None, float | None, str]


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

    def put_to(self, model: ShapeModel, shapes: Sequence[MeasuredShape] = ()) -> Answers:
        """With all the measurements that the model carries.

        shapes: its mean as laid on a patient's surface; of a plan, before and after.
        """
        shapes = as_scanned(model, shapes) or [shape_of(model)]
        carried = measure_shapes(model, shapes)
        now, *after = (
            [*(value for request in self.measurements for value in measure(model, request, shape)), *own.measurements]
            for shape, own in zip(shapes, carried, strict=True)
        )
        planned = {each.name: each for each in after[0]} if after else {}
        changed = {each.name for each in now if abs(planned.get(each.name, each).value - each.value) > _NOTICED}
        return Answers(
            sorted(now, key=lambda each: each.name not in changed),
            estimates_of(model),
            self.suggestion_for(model),
            after=planned,
            landmarks=carried[0].landmarks,
            points=carried[0].points,
            unmeasurable=carried[0].unmeasurable,
            heights=[shape.heights for shape in shapes if shape.heights is not None],
        )


def estimates_of(model: ShapeModel) -> list[Estimate]:
    """Of each variable that the shape tells something about, and that was not given."""
    evidence = model.evidence if isinstance(model, Posterior) else ()
    given = {name.strip().casefold() for name in given_variables(evidence)}
    variables = model.variables.variables if model.variables else ()
    return [model.estimate(v.name) for v in variables if v.informative and v.name.casefold() not in given]


@dataclass(frozen=True, eq=False)
class Answers:
    """after: of a plan, the measurements by name with the healthy shape in place.

    heights: those of the shapes that were measured, with which a scene can measure them again. See `Measured` too.
    """

    measurements: Sequence[Measurement] = ()
    estimates: Sequence[Estimate] = ()
    suggestion: Suggestion | None = None
    after: Mapping[str, Measurement] = field(default_factory=dict)
    landmarks: Mapping[str, Floats] = field(default_factory=dict)
    points: Mapping[str, Floats] = field(default_factory=dict)
    unmeasurable: Sequence[str] = ()
    heights: Sequence[Floats] = ()

    @property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "measurements": [self._summary_of(measurement) for measurement in self.measurements],
            "unmeasurable": list(self.unmeasurable),
            "landmarks": {name: position.tolist() for name, position in self.landmarks.items()},
            "constructed_points": {name: position.tolist() for name, position in self.points.items()},
            "estimates": [{**asdict(estimate), "interval": estimate.interval} for estimate in self.estimates],
        }
        if self.suggestion:
            names = ("position", "normal", "expected_errors_mm", "tolerance_reached", "points_needed", "advice")
            summary["next_point"] = {name: getattr(self.suggestion, name) for name in names}
        return {name: value for name, value in summary.items() if value}

    @property
    def warning(self) -> str:
        names = ", ".join(self.unmeasurable)
        return names and f"The shape is too odd or too uncertain for these measurements: {names}."

    def _summary_of(self, measurement: Measurement) -> dict[str, Any]:
        if not (after := self.after.get(measurement.name)):
            return measurement.summary
        return {**measurement.summary, "after": {"value": after.value, "low": after.low, "high": after.high}}

    @property
    def rows(self) -> list[Row]:
        """Name, value, the two ends of the 95 % interval, and unit. A category gives each level's probability."""
        rows: list[Row] = []
        for now in self.measurements:
            after = self.after.get(now.name)
            versions = {f"{now.name}, before": now, f"{now.name}, after": after} if after else {now.name: now}
            rows += [(title, m.value, m.low, m.high, m.unit) for title, m in versions.items()]
        return rows + self.estimate_rows

    @property
    def estimate_rows(self) -> list[Row]:
        rows: list[Row] = []
        for estimate in self.estimates:
            if estimate.interval:
                rows.append((f"{estimate.name}, estimated", float(estimate.value), *estimate.interval, ""))
            for level, chance in (estimate.probabilities or {}).items():
                rows.append((f"{estimate.name} is {level}", 100 * chance, None, None, "%"))
        return rows


TABLE_HEADER = ("Measurement", "Value", "95 % from", "95 % to", "Unit")
