"""The report's sections on measurements and on the next point."""

import numpy as np

from ..digitising.next_point import Suggestion
from ..measuring.questions import TABLE_HEADER, Answers
from ..model.shape_model import Posterior, ShapeModel
from . import html
from .figures import new_plots, png_of
from .pictures import all_round
from .rendering import ACCENT, BONE, Layer, balls

_POINTS_SHOWN = 5


def answer_sections(model: ShapeModel, answers: Answers) -> list[str]:
    sections: list[str] = []
    if answers.rows or answers.unmeasurable:
        sections.append(html.section("Measurements", *_measurement_parts(answers, _meaning_of_after(model))))
    if answers.suggestion:
        sections.append(_next_point_section(model, answers.suggestion))
    return sections


def _meaning_of_after(model: ShapeModel) -> str:
    if isinstance(model, Posterior) and any(finding.code == "deformed" for finding in model.fit.findings):
        return "After: corrected, and at the healthy length, which a wedge alone does not quite give."
    return "After: with the healthy shape in the region."


def _measurement_parts(answers: Answers, meaning_of_after: str) -> list[str]:
    measured = answers.measurements
    columns: dict[str, list[object]] = {
        "Measurement": [each.name for each in measured],
        "Before" if answers.after else "Value": [html.strong(f"{each.value:z.1f}") for each in measured],
        "95 % interval": [_span(each.low, each.high) for each in measured],
    }
    if answers.after:
        after = [answers.after.get(each.name) for each in measured]
        columns["After"] = [each and html.strong(f"{each.value:z.1f}") for each in after]
        columns["95 % interval "] = [each and _span(each.low, each.high) for each in after]
    columns["Unit"] = [each.unit for each in measured]
    remarks = [meaning_of_after] * bool(answers.after)
    if any(each.training_range for each in measured):
        columns["Training bones"] = [each.training_range and _span(*each.training_range) for each in measured]
        remarks.append("Training bones: the least and the greatest value among those of the model.")
    if any(each.given_share for each in measured):
        columns["Given"] = [f"{each.given_share:.0%}" if each.meaning else None for each in measured]
        remarks.append("Given: how much of the anatomy that it rests on is the patient's own surface, not predicted.")
    defined = [(each.name, each.meaning, each.source) for each in measured if each.meaning]
    return [
        html.warnings([answers.warning] if answers.warning else []),
        html.table(list(columns), zip(*columns.values(), strict=True)) if measured else "",
        " ".join(remarks),
        html.table(TABLE_HEADER, answers.estimate_rows) if answers.estimate_rows else "",
        html.folded("Definitions", html.table(("Measurement", "Definition", "Source"), defined)) if defined else "",
    ]


def _span(low: float, high: float) -> str:
    return f"{low:z.1f} to {high:z.1f}"


def _next_point_section(model: ShapeModel, suggestion: Suggestion) -> str:
    first, size = suggestion.positions[:_POINTS_SHOWN], model.mean.size
    layers = [Layer(model.mean, BONE), balls(first[:1], 0.04 * size, ACCENT), balls(first, 0.02 * size, ACCENT)]
    places = all_round(layers, labels={str(number): position for number, position in enumerate(first, 1)})
    figure, (plot,) = new_plots(width=760, height=320)
    plot.plot(np.arange(len(suggestion.expected_errors_mm)), suggestion.expected_errors_mm, ".-", color=ACCENT)
    if suggestion.tolerance_mm:
        plot.axhline(suggestion.tolerance_mm, color="#5b6773", linestyle="--", label="tolerance")
        plot.legend(frameon=False)
    plot.set(xlabel="Further points", ylabel="Expected error (mm)", ylim=(0, None))
    return html.section(
        "Where to touch next",
        suggestion.advice,
        html.figure(places, "The best next point (1), and the likely ones after it."),
        html.figure(png_of(figure), "The target's expected mean error if the suggestions are followed."),
    )
