"""The report's sections on a given surface: what was taken as bone, and what was added to it."""

import numpy as np

from ..fragments.comparison import Heights
from ..fragments.completion import Completion
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from . import html
from .difference import amounts_table, difference_section
from .directions import Directions
from .figures import Scale
from .pictures import Tile, picture
from .rendering import GIVEN, NOT_SEEN, Layer

DISTANCE_LABEL = "Patient's surface outside the result (mm)"
_LEFT_OUT = "#9b6fd0"
_NOT_NATIVE = "#f08c00"


def distance_colours(scale: Scale, heights: Heights) -> Floats:
    return np.where(heights.measured[:, None], scale.colours(heights.mm), NOT_SEEN)


def fragment_sections(completion: Completion, solids: tuple[Surface | None, Surface | None]) -> list[str]:
    difference = completion.difference
    volume = difference.to_add.volume_mm3
    headline = {
        "Given": f"{completion.given_share:.0%} of the shape",
        "Left out of the scan": f"{completion.left_out:.0%}",
        "Missing piece": f"{volume / 1000:.3g} cm³" if volume else "none",
        "Pose and side": "in doubt" if completion.ambiguous else "found",
    }
    first = html.section("Answers", html.facts(headline), amounts_table(difference.to_add, difference.to_remove))
    pictures = difference_section(difference, completion.scan.surface, solids, difference.healthy)
    return [html.Html(first + pictures), _given_section(completion)]


def _given_section(completion: Completion) -> str:
    mean, heights, scan = completion.posterior.mean, completion.heights, completion.scan
    others = ((~completion.on_bone & ~completion.lost, _LEFT_OUT), (completion.lost, _NOT_NATIVE))
    layers = [Layer(completion.given, GIVEN), *(Layer(scan.part(own), colour) for own, colour in others if own.any())]
    directions = Directions.of(completion.posterior)
    scale = Scale.of(heights.mm[heights.measured], DISTANCE_LABEL, signed=True)

    def all_round(shown: list[Layer], scale: Scale | None = None) -> bytes:
        tiles = [Tile(shown, view, directions.name(view)) for view in directions.all_round(mean)]
        return picture(tiles, scale=scale, row_height=420)

    return html.section(
        "The given surface",
        html.figure(
            all_round(layers),
            "Green was taken as native bone. Violet was left out: cut and fracture faces, inner walls and loose pieces."
            + " Orange is not native bone." * bool(completion.lost.any())
            + directions.caveat,
        ),
        html.figure(
            all_round([Layer(mean, distance_colours(scale, heights))], scale),
            "How the result fits the given part. The dark part is predicted.",
        ),
    )
