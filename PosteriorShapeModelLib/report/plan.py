"""The report's sections on a plan: the answers, the distance map, the slices and the histograms."""

from __future__ import annotations

import numpy as np

from ..geometry.arrays import Floats, norm_rows, unit_rows
from ..geometry.volume import Volume
from ..planning.healthy import Plan
from ..planning.outlines import MODES_SHOWN, histograms, mode_outlines, split_at
from ..planning.summary import DISCLAIMER, answers, plan_summary
from ..thresholds import SDS_95
from . import html
from .figures import Scale, new_plots, png_of
from .fragment import DISTANCE_LABEL, distance_colours
from .pictures import Tile, picture
from .rendering import GIVEN, PREDICTED, Layer
from .slices import PLANES, Outline, slice_picture
from .views import View, standard_views

_PATIENT = "#f0b429"
_MODE_COLOURS = {3: "#7fb2f0", 9: "#c9b0e8"}


def plan_sections(plan: Plan, image: Volume | None = None) -> list[str]:
    summary = plan_summary(plan)
    rows = [
        (
            title,
            a.depth_mm,
            a.depth_interval_mm,
            *map(round, (a.area_mm2, a.sure_area_mm2, a.volume_mm3)),
            round(a.volume_interval_mm3),
        )
        for title, a in (("More than healthy", plan.to_remove), ("Less than healthy", plan.to_add))
    ]
    header = ("Bone", "Greatest depth (mm)", "±", "Area (mm²)", "Beyond the interval (mm²)", "Volume (mm³)", "±")
    first = html.section(
        "Answers",
        html.table(("", ""), answers(summary).items()),
        html.table(header, rows) if plan.region.any() else "",
        html.warnings([DISCLAIMER]),
    )
    if plan.searched and plan.deformity and plan.deformity.deformed:
        if not plan.region.any():
            return [first]
        image = None  # the corrected bone does not lie in it
    return [first, _map_section(plan), _slice_section(plan, image), _histogram_section(plan)]


def _focus(plan: Plan) -> tuple[Floats, Floats, float]:
    """The most unusual place, the way the surface faces around it, and how far to show."""
    mean = plan.posterior.mean
    centre = mean.vertices[plan.finding.vertex]
    reach = 1.8 * max(np.sqrt(mean.vertex_areas[plan.region].sum() / np.pi), plan.finding.radius_mm)
    near = norm_rows(mean.vertices - centre) < plan.finding.radius_mm
    return centre, unit_rows(mean.vertex_areas[near] @ mean.normals[near]), float(reach)


def _map_section(plan: Plan) -> str:
    mean, (centre, facing, reach) = plan.posterior.mean, _focus(plan)
    view = View.facing(facing, standard_views(plan.posterior.mean)[0].axes[1])
    around = centre + 1.2 * reach * np.vstack([view.axes, -view.axes])
    shown = plan.region & plan.heights.measured if plan.region.any() else plan.heights.measured
    largest = float(np.abs(plan.heights.mm[shown]).max(initial=0.01))
    scale = Scale(-largest, largest, DISTANCE_LABEL, "coolwarm")
    colours = distance_colours(scale, plan.heights)
    panels = [
        Tile([Layer(plan.patient)], view, "The patient", around=around),
        Tile([Layer(plan.planned_surface)], view, "With the healthy shape", around=around),
        Tile([Layer(mean, colours)], view, "Red: too much bone. Blue: too little", around=around),
    ]
    intervals = SDS_95 * plan.distance_sd
    widths = Scale(0, float(intervals[shown].max()), "95 % interval, each way (mm)")
    given, predicted = split_at(mean, plan.predicted)
    parts = [Layer(part, colour) for part, colour in ((given, GIVEN), (predicted, PREDICTED)) if len(part.triangles)]
    sure = [
        Tile(parts, view, "Given green, predicted red", around=around),
        Tile([Layer(mean, widths.colours(intervals))], view, "The interval at each point", around=around),
    ]
    where = "The region" if plan.region.any() else "The most unusual place, which is within what healthy bones show"
    return html.section(
        "Distance from the healthy shape",
        html.figure(picture(panels, scale=scale), f"{where}. The distance is drawn on the healthy shape."),
        html.figure(picture(sure, scale=widths, row_height=360), "What was predicted, and how surely."),
    )


def _slice_section(plan: Plan, image: Volume | None) -> str:
    centre, facing, reach = _focus(plan)
    given, predicted = split_at(plan.posterior.mean, plan.predicted)
    outlines = [
        Outline(plan.patient, _PATIENT, "Patient"),
        Outline(given, GIVEN, "Given part"),
        Outline(predicted, PREDICTED, "Prediction"),
    ]
    parts = [html.figure(slice_picture(image, outlines, centre, reach), "Slices through the most unusual place.")]
    if plan.region.any():
        crossing = sorted(PLANES, key=lambda name: abs(PLANES[name].axes[2] @ facing))[0]
        modes = [
            Outline(surface, _MODE_COLOURS[sds], f"± {sds} SD")
            for sds, surface in mode_outlines(plan.posterior, plan.region).items()
        ]
        planes = {name: view for name, view in PLANES.items() if name == crossing or abs(view.axes[2] @ facing) < 0.7}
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
