"""The report's section on a bone that is bent, twisted or short."""

from __future__ import annotations

import numpy as np

from ..deformity.deformity import Deformity
from ..deformity.summary import AMOUNTS
from ..geometry.cutting import clipped
from ..geometry.surface import Surface
from . import html
from .pictures import Tile, picture
from .rendering import GIVEN, TO_ADD, TO_REMOVE, Layer
from .views import View

_MOVING = "#d3c4e8"
_TITLES = {"bend": "Bend (°)", "twist": "Twist (°)", "shortening": "Shortening (mm)", "shift": "Sideways shift (mm)"}
_COMPONENTS = {
    "varus_deg": "Seen from the front: varus (°); valgus is negative",
    "procurvatum_deg": "Seen from the side: procurvatum (°); recurvatum is negative",
}
_END = 0.2  # of the length


def deformity_section(deformity: Deformity, healthy: Surface) -> str:
    values = deformity.values
    figures = [html.figure(correction_picture(deformity, healthy), _caption(deformity))]
    if "twist" in values["found"]:
        caption = f"The {values['moves']} end, seen along the bone. The shadow is where it belongs."
        figures.append(html.figure(_end_picture(deformity, healthy), caption))
    rows: list[tuple[object, ...]] = [
        (title, *_ends(values[AMOUNTS[part]]), values.get(f"{part}_words", ""), part in values["found"])
        for part, title in _TITLES.items()
    ]
    if "bend" in values["found"]:
        rows[1:1] = [(title, *_ends(values[key]), "", "") for key, title in _COMPONENTS.items() if key in values]
    rows.append((f"Level, from the {values['level_from']} end (mm)", *_ends(values["level_mm"]), "", ""))
    header = (f"Against the {values['against']}", "Value", "95 % from", "95 % to", "Direction", "Beyond healthy bones")
    return html.section("Deformity and its correction", *figures, html.table(header, rows))


def correction_picture(deformity: Deformity, healthy: Surface) -> bytes:
    """Before and after, square to the plane of the bend and along it."""
    values, osteotomy = deformity.values, deformity.osteotomy
    stays, moves = osteotomy.parts
    wedge = [Layer(osteotomy.wedge, TO_REMOVE if osteotomy.kind == "closing" else TO_ADD)] if osteotomy.wedge else []
    before = [Layer(stays), Layer(moves, _MOVING), *wedge * (osteotomy.kind == "closing")]
    after = [
        Layer(stays),
        Layer(moves.transformed(osteotomy.transform), _MOVING),
        *wedge * (osteotomy.kind == "opening"),
    ]
    shadow = Layer(clipped(healthy, deformity.cut.heights(healthy.vertices) - values["callus_mm"]), GIVEN, 0.18)
    view = View.facing(values["plane_normal"], -np.array(values["axis"]))
    tiles = [
        Tile([*before, shadow], view, "As scanned"),
        Tile(after, view, "Corrected"),
        Tile([*before, shadow], view.turned(90), "As scanned, turned by 90°"),
        Tile(after, view.turned(90), "Corrected, turned by 90°"),
    ]
    return picture(tiles, row_height=600)


def _end_picture(deformity: Deformity, healthy: Surface) -> bytes:
    cut, osteotomy = deformity.cut, deformity.osteotomy
    start = (1 - _END) * np.ptp(cut.heights(healthy.vertices)) + cut.heights(healthy.vertices).min()
    found, corrected, wanted = (
        clipped(each, cut.heights(each.vertices) - min(start, cut.heights(each.vertices).max() / 2))
        for each in (osteotomy.parts[1], osteotomy.parts[1].transformed(osteotomy.transform), healthy)
    )
    view, veil = View.facing(cut.normal, deformity.values["plane_normal"]), Layer(wanted, GIVEN, 0.3)
    tiles = [
        Tile([Layer(found, _MOVING), veil], view, "As scanned"),
        Tile([Layer(corrected, _MOVING)], view, "Corrected"),
    ]
    return picture(tiles, row_height=300)


def _caption(deformity: Deformity) -> str:
    wedge = {"closing": " The wedge to take out is red.", "opening": " The wedge to put in is blue.", "single": ""}
    plane = " The first view shows the whole bend." * ("bend" in deformity.values["found"])
    colours = "The part that moves is pale violet, and a green shadow shows where it belongs."
    return colours + wedge[deformity.osteotomy.kind] + plane


def _ends(amount: dict[str, float]) -> tuple[float, float, float]:
    return amount["value"], amount["low"], amount["high"]
