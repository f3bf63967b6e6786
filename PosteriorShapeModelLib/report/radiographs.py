"""The result's outline and its 95 % band over each radiograph."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.overlay import Overlay
from ..geometry.arrays import Floats
from . import html
from .figures import INK, blank_figure, plain, png_of
from .rendering import GIVEN, PREDICTED

_BAND, _CLICKED, _SET_ASIDE = "#59a6ff", "#f08c00", "#d633d6"
_ELONGATED = 2.2  # from here on, both ends are shown from close by too
_MARGIN = 0.06


def radiograph_section(overlays: Sequence[Overlay]) -> str:
    if not overlays:
        return ""
    rows = [
        (Path(own.name).name, len(own.used), len(own.set_aside), own.rms_mm, own.edge_share and f"{own.edge_share:.0%}")
        + (f"{own.mm_per_pixel:.3f}", f"{own.angle_deg:.0f}°")
        for own in overlays
    ]
    header = ("Radiograph", "Points used", "Set aside", "Off the result (mm)", "On an edge", "Pixel at the bone (mm)")
    caption = "{}: check that the red outline follows this bone, and not its neighbour."
    figures = [html.figure(overlay_picture(own), caption.format(Path(own.name).name)) for own in overlays]
    return html.section("On the radiographs", *figures, html.table((*header, "Angle to the first"), rows))


def overlay_picture(overlay: Overlay, width: int = 1100) -> bytes:
    windows = _windows(overlay)
    ratios = [float(np.divide(*(high - low))) for low, high in windows]
    figure = blank_figure(width, np.clip(width / sum(ratios), 250, 620) + 50, layout="constrained")
    plots = figure.subplots(1, len(windows), squeeze=False, width_ratios=ratios)[0]
    for plot, window in zip(plots, windows, strict=True):
        _draw(plot, overlay, window, 1.0 if plot is plots[0] and len(plots) > 1 else 1.7)
    handles, labels = plots[-1].get_legend_handles_labels()
    figure.legend(
        handles, map(plain, labels), loc="outside lower center", ncols=6, frameon=False, fontsize=9, labelcolor=INK
    )
    return png_of(figure)


def _windows(overlay: Overlay) -> list[Floats]:
    """Each is two corners: all that was seen of the bone, and then the ends of a long one."""
    image, marked = overlay.radiograph.image, np.vstack([overlay.used, overlay.radiograph.drawn])
    line = overlay.outline.reshape(-1, 2)
    points = np.vstack([marked, line if image is None else line[image.holds(line)]])
    spans = np.ptp(points, axis=0)
    margin, long = _MARGIN * spans.max() + 1, int(spans.argmax())
    windows = [np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])]
    for sign in (1, -1) if spans[long] > _ELONGATED * spans[1 - long] else ():
        along = sign * points[:, long]
        end = points[along < along.min() + spans[long] / 4]
        windows.append((end.min(axis=0) + end.max(axis=0)) / 2 + np.ptp(end, axis=0).max() * np.array([[-0.6], [0.6]]))
    return windows


def _draw(plot: Any, overlay: Overlay, window: Floats, size: float) -> None:
    from matplotlib.collections import LineCollection

    (left, top), (right, bottom) = window
    plot.set_facecolor("black")
    if image := overlay.radiograph.image:
        (u, v), (stop_u, stop_v) = (window / image.step + [[0], [2]]).clip(0).astype(int)
        if (seen := image.values[v:stop_v, u:stop_u]).size:
            extent = image.step * np.array([u, u + seen.shape[1], v + seen.shape[0], v]) - 0.5
            darkest, lightest = np.quantile(seen[::3, ::3], (0.1, 0.998))
            plot.imshow(seen, "gray", vmin=darkest, vmax=lightest, extent=extent)
    band = list(overlay.band.reshape(-1, 2, 2))
    plot.add_collection(LineCollection(band, colors=_BAND, linewidths=0.4 * size, label="95 % interval"))
    plot.add_collection(LineCollection(list(overlay.outline), colors=PREDICTED, linewidths=0.6 * size, label="Result"))
    clicked = np.reshape(list(overlay.radiograph.landmarks.values()), (-1, 2))
    for points, marker, colour, scale, label in (
        (overlay.used, ".", GIVEN, 2.4, "Points used"),
        (overlay.set_aside, "x", _SET_ASIDE, 3, "Set aside"),
        (clicked, "+", _CLICKED, 5, "Landmarks"),
    ):
        if len(points):
            plot.plot(*points.T, marker, color=colour, markersize=scale * size, label=label)
    plot.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
