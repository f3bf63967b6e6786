"""Slicer's own plots, kept up to date in place."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .frame import Node, modifying
from .writing import put_table

if TYPE_CHECKING:
    from ..part import Part

_COLOURS = ((0.15, 0.39, 0.66), (0.94, 0.55, 0.0), (0.36, 0.40, 0.45), (0.18, 0.62, 0.36))


def put_chart(
    part: Part,
    role: str,
    title: str,
    axes: tuple[str, str],
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]],
    *,
    lines: bool = True,
) -> Node:
    """The part's chart for a role, with a series and a table for each named curve (x and y)."""
    chart = part.output(role, "vtkMRMLPlotChartNode", title)
    series_ids = []
    for number, (name, (x, y)) in enumerate(curves.items()):
        table = part.output(f"{role}.table{number}", "vtkMRMLTableNode", f"{title}: {name}")
        put_table(table, axes, np.column_stack([x, y]).tolist() * (2 if np.size(x) == 1 else 1))  # Slicer warns of one
        joined = lines and np.size(x) > 1
        with modifying(part.output(f"{role}.series{number}", "vtkMRMLPlotSeriesNode", name)) as series:
            series.SetName(name)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetPlotType(series.PlotTypeScatter)
            series.SetXColumnName(axes[0])
            series.SetYColumnName(axes[1])
            series.SetLineStyle(series.LineStyleSolid if joined else series.LineStyleNone)
            series.SetMarkerStyle(series.MarkerStyleNone if joined else series.MarkerStyleCircle)
            series.SetColor(*_COLOURS[number % len(_COLOURS)])
        series_ids.append(series.GetID())
    with modifying(chart):
        chart.SetTitle(title)
        chart.SetXAxisTitle(axes[0])
        chart.SetYAxisTitle(axes[1])
        if series_ids != [chart.GetNthPlotSeriesNodeID(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]:
            chart.RemoveAllPlotSeriesNodeIDs()
            for series_id in series_ids:
                chart.AddAndObservePlotSeriesNodeID(series_id)
    return chart


def empty_chart(part: Part, role: str) -> None:
    """So that an earlier curve does not pass for the present one."""
    if chart := part.existing_output(role):
        chart.RemoveAllPlotSeriesNodeIDs()
