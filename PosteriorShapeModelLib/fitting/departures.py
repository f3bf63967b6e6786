"""How a patient may differ from every shape that a model has seen.

Between populations, proportions differ: a model of stout bones reads a slender one's length from its girth, and
ends it far too soon. Between scanners and thresholds, the whole surface lies a little farther out or in. A few
landmarks cannot see either, but a stretch of surface does, so its model gets further modes for them.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ..gaussian.population import Population
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..thresholds import Departure

_WITH_DEPARTURES: WeakKeyDictionary[Population, Population] = WeakKeyDictionary()


def with_departures(prior: Population) -> Population:
    if prior not in _WITH_DEPARTURES:
        fields = departure_fields(prior.mean, Departure.offset * prior.extent)
        _WITH_DEPARTURES[prior] = prior.around(None, fields.reshape(len(fields), -1).T / prior.coefficient_sd)
    return _WITH_DEPARTURES[prior]


def departure_fields(mean: Surface, offset_mm: float) -> Floats:
    """k×N×3, each one SD: along every principal axis an even and an uneven stretch; and the offset."""
    centred, fields = mean.vertices - mean.centroid, [offset_mm * mean.normals]
    for axis in np.linalg.eigh((centred.T * mean.vertex_areas) @ centred)[1].T:
        along = centred @ axis
        low, high = np.percentile(along[mean.vertex_areas > 0], [0, 100])
        wave = np.pi / max(high - low, 1e-9)
        fields.append(np.outer(Departure.stretch * along, axis))
        fields.append(np.outer(Departure.uneven_stretch / wave * np.sin(wave * (along - low)), axis))
    return np.array(fields)
