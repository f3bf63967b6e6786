"""The report's section on a given surface: what was taken as bone, and what was added to it."""

import numpy as np

from ..fragments.comparison import Heights
from ..fragments.completion import Completion
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from . import html
from .figures import Scale
from .pictures import Tile, all_round, picture
from .rendering import ACCENT, GIVEN, PREDICTED, Layer
from .views import standard_views

DISTANCE_LABEL = "Patient's surface outside the result (mm)"
_UNMEASURED = (0.42, 0.45, 0.48)


def distance_colours(scale: Scale, heights: Heights) -> Floats:
    return np.where(heights.measured[:, None], scale.colours(heights.mm), _UNMEASURED)


def fragment_section(completion: Completion, missing: Surface | None) -> str:
    mean, heights, scan = completion.posterior.mean, completion.heights, completion.scan
    layers = [Layer(completion.given, GIVEN)]
    if not completion.on_bone.all():
        layers.append(Layer(scan.part(~completion.on_bone), ACCENT))
    views = standard_views(mean)[:2]
    added = [Layer(missing, PREDICTED)] if missing else []
    panels = [Tile(layers, view, "Given", around=mean.vertices) for view in views]
    panels += [Tile([*layers, *added], view, "Completed", around=mean.vertices) for view in views]
    scale = Scale.of(heights.mm[heights.measured], DISTANCE_LABEL, signed=True)
    distances = all_round([Layer(mean, distance_colours(scale, heights))], scale=scale)
    headline = {
        "Given": f"{completion.given_share:.0%} of the shape",
        "Left out of the scan": f"{completion.left_out:.0%}",
        "Missing piece": f"{missing.volume / 1000:.3g} cm³" if missing else "none",
        "Pose and side": "in doubt" if completion.ambiguous else "found",
    }
    return html.section(
        "The given surface",
        html.facts(headline),
        html.figure(
            picture(panels),
            "Green was taken as bone. Blue was left out: cut and fracture faces, inner walls and loose pieces. "
            "Red is the missing piece.",
        ),
        html.figure(distances, "How the result fits the given part. The dark part is predicted."),
    )
