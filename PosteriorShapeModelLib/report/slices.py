"""Outlines of surfaces over slices of an image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from .figures import INK, blank_figure, plain, png_of
from .rendering import PREDICTED
from .views import View

# As radiologists and Slicer show them, with the patient's left on the right.
PLANES = {
    "Axial": View.facing((0, 0, -1), up=(0, -1, 0)),
    "Coronal": View.facing((0, -1, 0)),
    "Sagittal": View.facing((1, 0, 0)),
}
_SAMPLES_ACROSS = 360


@dataclass(frozen=True, eq=False)
class Outline:
    surface: Surface
    colour: str = PREDICTED
    label: str = ""
    dashed: bool = False


def plane_section(surface: Surface, point: Floats, view: View) -> Floats:
    """Where the plane through `point`, square to the view, cuts the surface: n segments × 2 ends × (x, y)."""
    corners = ((surface.vertices - point) @ view.axes.T)[surface.triangles]
    above = corners[..., 2] > 0
    crossed = above != np.roll(above, -1, axis=1)
    starts, ends = corners[crossed], np.roll(corners, -1, axis=1)[crossed]
    part = starts[:, 2:] / (starts[:, 2:] - ends[:, 2:])
    return (starts + part * (ends - starts))[:, :2].reshape(-1, 2, 2)


def slice_picture(
    image: Volume | None,
    outlines: Sequence[Outline],
    centre: Floats,
    reach_mm: float,
    *,
    planes: dict[str, View] = PLANES,
    width: int = 1100,
) -> bytes:
    """A PNG of the planes through `centre`, out to `reach_mm` each way. With no image, outlines alone."""
    from matplotlib.collections import LineCollection

    figure = blank_figure(width, min(width / len(planes), 520) + 70, layout="constrained")
    greys = [_resampled(image, centre, view, reach_mm) for view in planes.values()] if image else []
    known = np.ravel(greys)[np.isfinite(np.ravel(greys))]
    darkest, lightest = np.quantile(known, (0.005, 0.995)) if known.size else (0, 1)
    plots = figure.subplots(1, len(planes), squeeze=False)[0]
    for number, (plot, (title, view)) in enumerate(zip(plots, planes.items(), strict=True)):
        if greys:
            plot.set_facecolor("black")
            plot.imshow(
                greys[number], "gray", vmin=darkest, vmax=lightest, extent=(-reach_mm, reach_mm) * 2, origin="lower"
            )
        for outline in outlines:
            segments = list(plane_section(outline.surface, centre, view))
            style = ":" if outline.dashed else "-"
            plot.add_collection(LineCollection(segments, colors=outline.colour, linewidths=1.4, linestyles=style))
        plot.set(xlim=(-reach_mm, reach_mm), ylim=(-reach_mm, reach_mm), aspect="equal", xticks=[], yticks=[])
        plot.set_title(f"{plain(title)}, {2 * reach_mm:.0f} mm across", size=9, color=INK)
    named = [(lines, each.label) for lines, each in zip(plots[0].collections, outlines, strict=True) if each.label]
    if named:
        handles, labels = [lines for lines, _ in named], [plain(label) for _, label in named]
        figure.legend(handles, labels, loc="outside lower center", ncols=len(named), frameon=False, fontsize=9)
    return png_of(figure)


def _resampled(image: Volume, centre: Floats, view: View, reach_mm: float) -> Floats:
    steps = ((np.arange(_SAMPLES_ACROSS) + 0.5) / _SAMPLES_ACROSS * 2 - 1)[:, None] * reach_mm
    points = centre + steps[:, None] * view.axes[1] + steps * view.axes[0]
    return map_coordinates(image.voxels, np.moveaxis(image.to_index(points), -1, 0), float, order=1, cval=np.nan)
