"""Rendered shapes side by side at one scale, with titles, labels, a ruler and a colour bar."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Floats, norm_rows
from .figures import INK, Scale, any_script, blank_figure, plain, png_of
from .rendering import Layer, render, window_around
from .views import View, standard_views

_TITLE_PIXELS, _RULER_PIXELS, _BAR_PIXELS = 26, 34, 110


@dataclass(frozen=True, eq=False)
class Tile:
    """Layers from one view. `labels` name points; `around` frames some points instead of everything."""

    layers: Sequence[Layer]
    view: View
    title: str = ""
    labels: Mapping[str, ArrayLike] = field(default_factory=dict)
    around: Floats | None = None

    @property
    def window(self) -> Floats:
        everything = [layer.surface.vertices for layer in self.layers]
        return window_around(np.concatenate(everything) if self.around is None else self.around, self.view)


def all_round(
    layers: Sequence[Layer], *, scale: Scale | None = None, labels: Mapping[str, ArrayLike] | None = None
) -> bytes:
    """A PNG of the layers from the first one's four standard views."""
    views = standard_views(layers[0].surface)
    return picture([Tile(layers, view, labels=labels or {}) for view in views], scale=scale)


def picture(
    panels: Sequence[Tile],
    *,
    scale: Scale | None = None,
    columns: int | None = None,
    width: int = 1100,
    row_height: int = 520,
) -> bytes:
    """A PNG `width` pixels wide, in rows of `columns` panels that are at most `row_height` high."""
    columns = columns or len(panels)
    windows = [panel.window for panel in panels]
    extent = np.max([high - low for low, high in windows], axis=0)
    cell_width = (width - (_BAR_PIXELS if scale else 0)) // columns
    pixels_per_mm = min(cell_width / extent[0], row_height / extent[1])
    title_height = _TITLE_PIXELS * max(len(panel.title.splitlines()) for panel in panels)
    cell_height = round(extent[1] * pixels_per_mm) + title_height
    height = max(-(-len(panels) // columns) * cell_height + _RULER_PIXELS, 200)

    figure = blank_figure(width, height)
    canvas = np.full((height, width, 3), 255, dtype=np.uint8)
    overlay = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    overlay.set_axis_off()
    labels = _labels_where_best_seen(panels)
    for number, (panel, window) in enumerate(zip(panels, windows, strict=True)):
        image = render(panel.layers, panel.view, window, pixels_per_mm)
        cell_top, cell_left = number // columns * cell_height, number % columns * cell_width
        top = cell_top + (cell_height + title_height - image.shape[0]) // 2
        left = cell_left + (cell_width - image.shape[1]) // 2
        canvas[top : top + image.shape[0], left : left + image.shape[1]] = (image * 255).round()
        overlay.text(
            cell_left + cell_width / 2, cell_top + 6, plain(panel.title), ha="center", va="top", size=9, color=INK
        )
        for name, point in labels[number].items():
            x, y = (panel.view.axes[:2] @ point - (window[0, 0], window[1, 1])) * pixels_per_mm
            if 0 <= x < image.shape[1] and 0 <= -y < image.shape[0]:
                _label(overlay, name, left + x, top - y, leftwards=x < image.shape[1] / 2)
    _ruler(overlay, height - _RULER_PIXELS / 2, pixels_per_mm)
    if scale:
        bar_height = min(0.8, 340 / height)
        scale.draw_bar(figure.add_axes((1 - 95 / width, (1 - bar_height) / 2, 16 / width, bar_height)))
    return png_of(figure, canvas)


def _labels_where_best_seen(panels: Sequence[Tile]) -> list[dict[str, Floats]]:
    """A point that several panels name is labelled once, where the surface there most faces the viewer."""
    best: dict[tuple[str, bytes], tuple[float, int]] = {}
    for number, panel in enumerate(panels):
        surface = panel.layers[0].surface
        for name, position in panel.labels.items():
            point = np.asarray(position, dtype=float)
            facing = float(surface.normals[norm_rows(surface.vertices - point).argmin()] @ panel.view.axes[2])
            key = name, point.tobytes()
            best[key] = max(best.get(key, (-2.0, 0)), (facing, number))
    chosen: list[dict[str, Floats]] = [{} for _ in panels]
    for (name, packed), (_, number) in best.items():
        chosen[number][name] = np.frombuffer(packed)
    return chosen


@any_script()
def _label(overlay: Any, name: str, x: float, y: float, *, leftwards: bool) -> None:
    """Beside the point, wherever it covers no other text; left out if there is no such place."""
    from matplotlib.patheffects import withStroke

    taken = [text.get_window_extent() for text in overlay.texts]
    text = overlay.text(x, y, plain(name if len(name) <= 24 else name[:23] + "…"), va="center", size=7.5)
    text.set(color=INK, path_effects=[withStroke(linewidth=2.2, foreground="white")])
    for shift, to_left in product((0, -13, 13), (leftwards, not leftwards)):
        text.set(position=(x + (-8 if to_left else 8), y + shift), ha="right" if to_left else "left")
        box = text.get_window_extent()
        if box.x0 >= 0 and box.x1 <= overlay.bbox.x1 and not box.count_overlaps(taken):
            return
    text.remove()


def _ruler(overlay: Any, y: float, pixels_per_mm: float) -> None:
    longest = 120 / pixels_per_mm
    power = 10 ** np.floor(np.log10(longest))
    length_mm = max(step * power for step in (1, 2, 5) if step * power <= longest * 1.001)
    overlay.plot([16, 16 + length_mm * pixels_per_mm], [y, y], color=INK, linewidth=1.5, solid_capstyle="butt")
    overlay.text(22 + length_mm * pixels_per_mm, y, f"{length_mm:g} mm", va="center", size=8, color=INK)
