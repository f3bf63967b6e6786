"""The report's sections on measurements and on the next point."""

import numpy as np

from ..digitising.next_point import Suggestion
from ..measuring.questions import TABLE_HEADER, Answers
from ..model.shape_model import ShapeModel
from . import html
from .figures import new_plots, png_of
from .pictures import all_round
from .rendering import ACCENT, BONE, Layer, balls

_POINTS_SHOWN = 5


def answer_sections(model: ShapeModel, answers: Answers) -> list[str]:
    sections: list[str] = []
    if answers.rows:
        sections.append(html.section("Measurements", html.table(TABLE_HEADER, answers.rows)))
    if answers.suggestion:
        sections.append(_next_point_section(model, answers.suggestion))
    return sections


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
