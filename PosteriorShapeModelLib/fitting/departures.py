"""How a patient may differ from every shape that a model has seen.

Between populations, proportions differ: a model of stout bones reads a slender one's length from its girth, and
ends it far too soon. Between scanners and thresholds, the whole surface lies a little farther out or in. A few
landmarks cannot see either, but a stretch of surface does, so its model gets further modes for them.
And one end of a shaft says less of how the rest twists than a few dozen training shapes make it seem.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ..gaussian.population import Population
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..geometry.twisting import longest_axis, twist_of
from ..thresholds import Departure

_SLICES = 7
_STIFFENING = 8  # a rod's stiffness goes with the fourth power of its girth, and a variance with the square of that
_WITH_DEPARTURES: WeakKeyDictionary[Population, Population] = WeakKeyDictionary()


def with_departures(prior: Population) -> Population:
    if prior not in _WITH_DEPARTURES:
        fields = departure_fields(prior.mean, Departure.offset * prior.extent)
        _WITH_DEPARTURES[prior] = prior.around(None, fields.reshape(len(fields), -1).T / prior.coefficient_sd)
    return _WITH_DEPARTURES[prior]


def departure_fields(mean: Surface, offset_mm: float) -> Floats:
    """k×N×3, each one SD: along every principal axis an even and an uneven stretch; and the offset."""
    centred, fields = mean.vertices - mean.centroid, [offset_mm * mean.normals]
    for axis in mean.principal_axes.T:
        along = centred @ axis
        low, high = np.percentile(along[mean.vertex_areas > 0], [0, 100])
        wave = np.pi / max(high - low, 1e-9)
        fields.append(np.outer(Departure.stretch * along, axis))
        fields.append(np.outer(Departure.uneven_stretch / wave * np.sin(wave * (along - low)), axis))
    return np.array(fields)


def twists_beyond(shape: Surface, seen: Floats) -> list[Floats]:
    """N×3 fields of one SD: how the shaft may twist to either side of the `seen` points, on which they are zero.

    The angle is a random walk along the long axis, shared out as in a rod under torque: nearly all goes to the shaft.
    A fit must not have such modes where it has points, as it would turn a shaft far to match its ridges.
    """
    axis, areas = longest_axis(shape), shape.vertex_areas
    along, reached = shape.vertices @ axis, seen @ axis
    slices, stops = np.histogram(along[areas > 0], _SLICES, weights=areas[areas > 0])
    if not slices.all():
        return []
    length = stops[-1] - stops[0]
    girth, compliance = _SLICES * slices.min() / length, (slices.min() / slices) ** _STIFFENING
    whole, walked = Departure.twist * length / girth, np.append(0, np.cumsum(compliance)) / compliance.sum()
    shares, (low, high) = np.interp(along, stops, walked), np.interp([reached.min(), reached.max()], stops, walked)
    return [
        twist_of(shape, whole * share / np.sqrt(share.max()))
        for share in ((low - shares).clip(0), (shares - high).clip(0))
        if whole * np.sqrt(share.max()) > Departure.least_twist
    ]
