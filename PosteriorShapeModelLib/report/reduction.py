"""The report's section on a reduction: the pieces as they were found and as they belong, and how each had moved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..fragments.malalignment import malalignment_phrases
from ..geometry.surface import Surface
from ..reduction.result import HOLD_WORDS, PIECE_COLOURS, Reduction
from . import html
from .directions import Directions
from .pictures import Tile, picture
from .rendering import TO_ADD, Layer


def reduction_section(reduction: Reduction, lost: Surface | None) -> str:
    coloured = list(zip(reduction.pieces, PIECE_COLOURS.values(), strict=False))
    found = [Layer(piece.surface, colour) for piece, colour in coloured]
    reduced = [Layer(piece.reduced, colour) for piece, colour in coloured]
    reduced += [Layer(lost, TO_ADD)] if lost else []
    mean, directions = reduction.posterior.mean, Directions.of(reduction.posterior)
    everything = np.vstack([layer.surface.vertices[::20] for layer in (*found, *reduced)])
    # Pieces that were scanned apart would leave the bone a speck.
    around = everything if np.ptp(everything, axis=0).max() < 2 * np.ptp(mean.vertices, axis=0).max() else mean.vertices
    tiles = [
        Tile(layers, view, f"{title}\n{directions.name(view)}", around=around)
        for view in directions.all_round(mean)[:2]
        for layers, title in ((found, "As found"), (reduced, "Reduced"))
    ]
    missing = reduction.missing_volume
    volume = "{:.1f} cm³ ({:.1f} to {:.1f})".format(*(missing[key] / 1000 for key in ("value", "low", "high")))
    headline = {
        "Placed": f"{len(reduction.placed)} of {len(reduction.pieces)} pieces",
        "Stays": reduction.placed[0].name,
        "Missing bone": volume if missing["value"] else "none",
    }
    return html.section(
        "The reduction",
        html.facts(headline),
        html.figure(
            picture(tiles), "The pieces from two sides." + " Blue is missing." * bool(lost) + directions.caveat
        ),
        *_tables(reduction.summary),
    )


def figures_section(pieces: Sequence[Mapping[str, Any]]) -> str:
    return html.section("The reduction", *_tables(pieces))


def _tables(pieces: Sequence[Mapping[str, Any]]) -> list[str]:
    moves, fits = [], []
    for own, colour in zip(pieces, PIECE_COLOURS, strict=False):
        name, faces = f"{own['name']} ({colour})", own["faces"] or {}
        within = [own[key] if own["displacement"] else None for key in ("within_mm", "within_deg")]
        fits.append((name, HOLD_WORDS[own["held_by"]], *within, faces.get("gap_mm"), faces.get("overlap_mm")))
        if own["displacement"]:
            moves.append((name, ", ".join(malalignment_phrases(own["displacement"]).values())))
    return [
        html.table(("Piece", "As found, with 95 % intervals"), moves) if moves else "",
        "Each is told against the piece that stays. In a long bone the words are of the distal piece against the "
        "proximal one, at the break.",
        html.table(("Piece", "", "Within (mm)", "Within (°)", "Mean gap (mm)", "Overlap (mm)"), fits),
    ]
