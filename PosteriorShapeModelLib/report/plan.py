"""The report's sections on a plan: the answers, the distance map, the slices and the histograms."""

from __future__ import annotations

import numpy as np

from ..geometry.arrays import Floats, norm_rows
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..planning.healthy import Plan
from ..planning.outlines import MODES_SHOWN, histograms, mode_outlines, split_at
from ..planning.summary import DISCLAIMER, answers, plan_summary
from ..thresholds import SDS_95
from . import html
from .difference import PATIENT_COLOUR, amounts_table, difference_section, mirror_outlines, view_of
from .directions import Directions
from .figures import Scale, new_plots, png_of
from .fragment import DISTANCE_LABEL, distance_colours
from .pictures import Tile, picture
from .rendering import GIVEN, NOT_SEEN, PREDICTED, Layer
from .slices import PLANES, Outline, slice_picture
from .views import View

_ASLANT_DEGREES = 30  # seen from straight above, a swelling hardly shows
_MODE_COLOURS = {3: "#7fb2f0", 9: "#c9b0e8"}


def plan_sections(plan: Plan, solids: tuple[Surface | None, Surface | None], image: Volume | None = None) -> list[str]:
    titles = ("To add", "To remove") if plan.abnormal else ("Below the prediction", "Above the prediction")
    first = html.section(
        "Answers",
        html.table(("", ""), answers(plan_summary(plan)).items()),
        amounts_table(plan.to_add, plan.to_remove, titles),
        html.warnings([DISCLAIMER]),
    )
    if plan.searched and plan.deformity and plan.deformity.deformed:
        if not plan.region.any():
            return [first]
        image = None  # the corrected bone does not lie in it
    view, around = _view(plan)
    if plan.abnormal and plan.region.any():
        shown = difference_section(plan.difference, plan.scanned, solids, plan.planned_surface, (view, around), False)
        first = html.Html(first + shown)
    sections = _map_section(plan, view, around), _slice_section(plan, view, around, image), _histogram_section(plan)
    return [first, *sections]


def _view(plan: Plan) -> tuple[View, Floats]:
    """Towards the region, or else the most unusual place; and points that frame it."""
    mean = plan.posterior.mean
    if plan.region.any():
        gaps = np.abs(plan.difference.gaps_mm[: len(plan.region)])
        view, around = view_of(plan.posterior, gaps + 0.1 * plan.region)
        is_raised = plan.abnormal and plan.to_remove.volume_mm3 > plan.to_add.volume_mm3
        return view.turned(_ASLANT_DEGREES * is_raised), around
    near = norm_rows(mean.vertices - mean.vertices[plan.finding.vertex]) < plan.finding.radius_mm
    return view_of(plan.posterior, near * (mean.normals @ mean.normals[plan.finding.vertex]).clip(0))


def _map_section(plan: Plan, view: View, around: Floats) -> str:
    mean, directions = plan.posterior.mean, Directions.of(plan.posterior)
    shown = plan.region & plan.heights.measured if plan.region.any() else plan.heights.measured
    largest = float(np.abs(plan.heights.mm[shown]).max(initial=0.01))
    scale = Scale(-largest, largest, DISTANCE_LABEL, "coolwarm")
    colours = distance_colours(scale, plan.heights)
    distances = [Tile([Layer(mean, colours)], view, "Red: too much bone. Blue: too little", around=around)]
    if not (plan.abnormal and plan.region.any()):
        distances.insert(0, Tile([Layer(plan.scanned)], view, "The patient", around=around))
    intervals = SDS_95 * plan.distance_sd
    widths = Scale(
        0, float(intervals[plan.region if plan.region.any() else shown].max()), "95 % interval, each way (mm)"
    )
    given, predicted = split_at(mean, plan.predicted)
    parts = [Layer(part, colour) for part, colour in ((given, GIVEN), (predicted, NOT_SEEN)) if len(part.triangles)]
    sure = [
        Tile(parts, view, "Given green, predicted grey", around=around),
        Tile([Layer(mean, widths.colours(intervals))], view, "The interval at each point", around=around),
    ]
    where = "the region" if plan.region.any() else "the most unusual place, which is within what healthy bones show"
    caption = (
        f"{directions.name(view)} of {where}. The distance is drawn on the healthy shape, which is dark where it "
        f"could not be measured.{directions.caveat}"
    )
    return html.section(
        "Distance from the healthy shape",
        html.figure(picture(distances, scale=scale, row_height=360), caption),
        html.figure(picture(sure, scale=widths, row_height=360), "What was predicted, and how surely."),
    )


def _slice_section(plan: Plan, view: View, around: Floats, image: Volume | None) -> str:
    centre, facing, reach = around.mean(axis=0), view.axes[2], float(np.ptp(around @ view.axes[0])) / 2
    is_defect = plan.damaged or plan.excluded
    centre = centre if is_defect else plan.posterior.mean.vertices[plan.finding.vertex]
    given, predicted = split_at(plan.posterior.mean, plan.predicted)
    outlines = [
        Outline(plan.scanned, PATIENT_COLOUR, "Patient"),
        Outline(given, GIVEN, "Given part"),
        Outline(predicted, PREDICTED, "Prediction"),
    ]
    mirror = mirror_outlines(plan.difference)
    caption = f"Slices through {'the defect' if is_defect else 'the most unusual place'}, along the file's axes."
    parts = [html.figure(slice_picture(image, [*mirror, *outlines], centre, reach), caption)]
    if plan.region.any():
        crossing = sorted(PLANES, key=lambda name: abs(PLANES[name].axes[2] @ facing))[0]
        modes = [
            Outline(surface, _MODE_COLOURS[sds], f"± {sds} SD")
            for sds, surface in mode_outlines(plan.posterior, plan.region).items()
        ]
        planes = {name: own for name, own in PLANES.items() if name == crossing or abs(own.axes[2] @ facing) < 0.7}
        drawn = slice_picture(image, [*modes[::-1], *outlines], centre, reach / 1.3, planes=planes)
        caption = f"The first {MODES_SHOWN} ways in which the healthy region can still vary, at ± 3 and ± 9 SD."
        parts.append(html.figure(drawn, caption))
    return html.section("Slices", *parts)


def _histogram_section(plan: Plan) -> str:
    edges, *shares = histograms(plan.posterior.mean, plan.heights, plan.region)
    figure, plots = new_plots(2, height=300)
    for plot, share, colour, title in zip(plots, shares, (GIVEN, PREDICTED), ("Given", "Predicted"), strict=True):
        plot.stairs(100 * share, edges, fill=True, color=colour)
        plot.set_title(f"{title} part", size=10)
        plot.set_xlabel(DISTANCE_LABEL, size=9)
        plot.set_ylabel("Share of its area (%)", size=9)
    caption = "The given part was fitted, so its distances are smaller than those of even a healthy predicted part."
    return html.section("Distances", html.figure(png_of(figure), caption))
