"""Pictures of a model's modes."""

import numpy as np

from ..geometry.arrays import dot_rows, norm_rows
from ..geometry.thinning import spread_subset
from ..model.shape_model import ShapeModel
from .figures import Scale
from .pictures import Tile, picture
from .rendering import PREDICTED, Layer, arrows
from .views import standard_views

DEVIATIONS = 3
_ARROWS = 140
_LONG_ARROW = 0.2  # of the size


def mode_picture(model: ShapeModel, index: int) -> bytes:
    """From two sides: the shapes at both extremes, and between them the mean with arrows to the positive one."""
    mean = model.mean
    moves = model.mode(index, DEVIATIONS).vertices - mean.vertices
    scale = Scale.of(norm_rows(moves), f"Movement at +{DEVIATIONS} SD (mm)")
    pool = np.arange(0, len(moves), max(1, len(moves) // 5000))
    at = pool[spread_subset(mean.vertices[pool], _ARROWS)]
    # An arrow that points inwards ends on the surface, where it would otherwise be hidden.
    inwards = dot_rows(moves[at], mean.normals[at])[:, None] < 0
    gain = int(np.clip(_LONG_ARROW * mean.size / scale.high, 1, 20))
    radius = 0.007 * mean.size
    starts = mean.vertices[at] - inwards * gain * moves[at] + 2 * radius * mean.normals[at]
    stages = {
        f"−{DEVIATIONS} SD": [Layer(model.mode(index, -DEVIATIONS))],
        "Mean" + f", arrows ×{gain}" * (gain > 1): [
            Layer(mean, scale.colours(norm_rows(moves))),
            arrows(starts, gain * moves[at], radius, PREDICTED),
        ],
        f"+{DEVIATIONS} SD": [Layer(model.mode(index, DEVIATIONS))],
    }
    panels = [Tile(layers, view, title) for view in standard_views(mean)[:2] for title, layers in stages.items()]
    width, height = np.ptp(panels[0].window, axis=0)
    if height > 2 * width:
        return picture(panels, scale=scale, row_height=440)
    return picture(panels, scale=scale, columns=len(stages), row_height=300)
