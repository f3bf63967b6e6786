"""The report's section on what to add and to remove, seen from where the defect shows best."""

from __future__ import annotations

import numpy as np

from ..fragments.amounts import Amount
from ..fragments.difference import Difference
from ..geometry.arrays import Floats, unit_rows
from ..geometry.faces import evenly_round
from ..geometry.surface import Surface
from ..model.shape_model import Posterior
from . import html
from .beneath import sunk_beneath
from .directions import Directions
from .pictures import Tile, picture
from .rendering import BONE, PREDICTED, TO_ADD, TO_REMOVE, Layer
from .slices import Outline, slice_picture
from .views import View

PATIENT_COLOUR = "#f0b429"
_MIRROR = "#9b6fd0"
_VIEWS_TRIED = 80
_CELLS_ACROSS = 50
_POINTS = 1500
_LEAST_SHOWN = 0.12  # of the extent, each way
_FAR_END = 0.3  # of the area: with more missing, the whole bone is the picture


def amounts_table(to_add: Amount, to_remove: Amount, titles: tuple[str, str] = ("To add", "To remove")) -> html.Html:
    header = ("", "Volume (cm³)", "95 % interval", "Greatest depth (mm)", "Area (cm²)", "Of it, certain (cm²)")
    rows = [
        (
            title,
            *_volume_cells(own),
            f"{own.depth_mm:.1f} ± {own.depth_interval_mm:.1f}",
            f"{own.area_mm2 / 100:.3g}",
            f"{own.sure_area_mm2 / 100:.3g}",
        )
        for title, own in zip(titles, (to_add, to_remove), strict=True)
        if own.volume_mm3
    ]
    return html.table(header, rows) if rows else html.Html("")


def _volume_cells(amount: Amount) -> tuple[str, str]:
    """In cm³, all to the decimal that gives the upper end three digits."""
    value, low, high = (amount.volume_range[key] / 1000 for key in ("value", "low", "high"))
    decimals = max(2 - int(np.floor(np.log10(high))), 0)
    return f"{value:.{decimals}f}", f"{low:.{decimals}f} to {high:.{decimals}f}"


def best_direction(shape: Surface, weights: Floats) -> Floats:
    """From where most of the vertices' weight is in sight. Normals will not do: over a hole they cancel."""
    cell_mm, best = np.sqrt(shape.area) / _CELLS_ACROSS, []
    for towards in (tried := evenly_round(_VIEWS_TRIED)):
        x, y, depth = View.facing(towards).axes @ shape.vertices.T
        columns, rows = (((own - own.min()) / cell_mm).astype(int) for own in (x, y))
        cells = rows * (columns.max() + 1) + columns
        nearest = np.full(cells.max() + 1, -np.inf)
        np.maximum.at(nearest, cells, depth)
        best.append(weights @ ((shape.normals @ towards).clip(0) * (depth > nearest[cells] - 2 * cell_mm)))
    chosen = tried[np.argmax(best)]
    near = tried @ chosen > 0.85
    return unit_rows(np.array(best)[near] ** 4 @ tried[near]) if max(best) > 0 else chosen


def view_of(posterior: Posterior, weights: Floats) -> tuple[View, Floats]:
    """The view that faces the vertices with a weight, and points that frame them with the bone around."""
    mean, directions, chosen = posterior.mean, Directions.of(posterior), weights > 0
    if not chosen.any() or mean.vertex_areas[chosen].sum() > _FAR_END * mean.area:
        return directions.all_round(mean)[0], mean.vertices
    view = directions.facing(best_direction(mean, weights * mean.vertex_areas))
    own = mean.vertices[chosen] @ view.axes.T
    reach = max(0.8 * np.ptp(own, axis=0)[:2].max(), _LEAST_SHOWN * posterior.prior.extent)
    return view, (own.min(axis=0) + own.max(axis=0)) / 2 @ view.axes + reach * np.vstack([view.axes, -view.axes])


def mirror_outlines(difference: Difference) -> list[Outline]:
    return [Outline(difference.plain_mirror, _MIRROR, "Plain mirror")] if difference.plain_mirror else []


def difference_section(
    difference: Difference,
    patient: Surface,
    solids: tuple[Surface | None, Surface | None],
    result: Surface,
    seen_from: tuple[View, Floats] | None = None,
    with_slices: bool = True,
) -> str:
    """`result` is the bone as it would be. Empty if nothing differs."""
    posterior, gaps, (to_add, to_remove) = difference.posterior, np.abs(difference.gaps_mm), solids
    if not gaps.any():
        return ""
    view, around = seen_from or view_of(posterior, gaps[: len(posterior.mean.vertices)])
    directions, mirror = Directions.of(posterior), difference.plain_mirror
    added = [Layer(to_add, TO_ADD)] if to_add else []
    bone = [Layer(sunk_beneath(patient, to_remove)), Layer(to_remove, TO_REMOVE)] if to_remove else [Layer(patient)]
    shown = {"The patient": [Layer(patient)], "With the solids": [*bone, *added]}
    shown |= {"The result": [Layer(result)]} | ({"The plain mirror": [Layer(mirror, BONE)]} if mirror else {})
    tiles = [Tile(layers, view, title, around=around) for title, layers in shown.items()]
    colours = " Blue is to be added." * bool(to_add) + " Red is to be removed." * bool(to_remove)
    caption = f"{directions.name(view)}.{colours}{directions.caveat}"
    parts: list[str] = [html.figure(picture(tiles, row_height=420), caption)]
    if to_add or to_remove:
        parts.append(_solids_alone(solids, view, directions))
    else:
        parts.append("The difference is nowhere thick enough for a solid.")
    if mirror:
        parts.append(_mirror_in_words(difference, mirror))
    if with_slices and around is not posterior.mean.vertices:
        outlines = [Outline(result, PREDICTED, "Result"), Outline(patient, PATIENT_COLOUR, "Patient")]
        centre, reach = gaps @ difference.healthy.vertices / gaps.sum(), float(np.ptp(around @ view.axes[0])) / 2
        drawn = slice_picture(None, [*mirror_outlines(difference), *outlines], centre, reach)
        parts.append(html.figure(drawn, "Slices through the middle of the defect, along the file's axes."))
    return html.section("What to add and to remove", *parts)


def _solids_alone(solids: tuple[Surface | None, Surface | None], view: View, directions: Directions) -> html.Html:
    tiles, told = [], []
    for solid, colour, name in zip(solids, (TO_ADD, TO_REMOVE), ("missing.stl", "excess.stl"), strict=True):
        if solid:
            turns = (0, 180) if all(solids) else (0, 90, 180)
            tiles += [Tile([Layer(solid, colour)], own, directions.name(own)) for own in map(view.turned, turns)]
            told.append(f"{name} holds {solid.volume / 1000:.3g} cm³")
    caption = f"For printing, {' and '.join(told)}. A solid lacks the thinnest part of its rim."
    return html.figure(picture(tiles, row_height=260), caption)


def _mirror_in_words(difference: Difference, mirror: Surface) -> str:
    face = difference.healthy.vertices[difference.gaps_mm != 0]
    face, native = (own[:: len(own) // _POINTS + 1] for own in (face, difference.native.vertices))
    apart, misses = (mirror.closest(own, 2).distances for own in (face, native))
    return (
        "The plain mirror is the other side, moved rigidly onto the native bone, which it misses by "
        f"{misses.mean():.1f} mm on average. Over the defect it lies {apart.mean():.1f} mm from the result on average, "
        f"and {apart.max():.1f} mm at most."
    )
