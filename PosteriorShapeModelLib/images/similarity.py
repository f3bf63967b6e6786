"""How well an image, read at the deformed band, agrees with the atlas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry.arrays import Floats
from ..geometry.sampling import signed_distance
from ..geometry.volume import Volume

_BINS = 20
_MIDDLE = (0.15, 0.85)
_WHOLE = (0.002, 0.998)
_FARTHEST_OUTLIER = 1.0  # beyond the middle, in its widths: metal must not take up the histogram


@dataclass(frozen=True, eq=False)
class Measure:
    """`cost` gives a mean over the samples and its derivative by each; `curvature` roughly its second."""

    cost: Callable[[Floats], tuple[float, Floats]]
    curvature: float


def mutual_information(reference: Floats, first_values: Floats) -> Measure:
    """Its negative, from a joint histogram with a cubic Parzen window. `first_values` set the bins."""
    rows = np.minimum(_scaled(reference, *_range_of(reference)) * _BINS, _BINS - 1).astype(np.int64) * (_BINS + 4)
    low, high = _range_of(first_values)

    def cost(values: Floats) -> tuple[float, Floats]:
        position = _scaled(values, low, high) * _BINS
        cells = rows + position.astype(np.int64) + np.arange(4)[:, None]
        t = position % 1
        s = 1 - t
        weights = np.array([s * s * s, 4 + t * t * (3 * t - 6), 4 + s * s * (3 * s - 6), t * t * t]) / 6
        slopes = np.array([-s * s, t * (3 * t - 4), s * (4 - 3 * s), t * t]) / 2
        joint = np.bincount(cells.ravel(), weights.ravel(), _BINS * (_BINS + 4)).reshape(_BINS, -1) / len(t) + 1e-12
        logs = np.log(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True))
        inside = (values > low) & (values < high)
        gradient = (np.take(logs, cells) * slopes).sum(axis=0) * inside * (_BINS / (high - low) / len(t))
        return -float((joint * logs).sum()), -gradient

    return Measure(cost, 2 / (np.clip(first_values, low, high).var() + 1e-6 * (high - low) ** 2))


def distance_mismatch(reference_mm: Floats, scale_mm: float) -> Measure:
    """Half the squared difference of signed distances, in units of `scale_mm`; it grows linearly past that."""

    def cost(values: Floats) -> tuple[float, Floats]:
        differences = (values - reference_mm) / scale_mm
        roots = np.sqrt(1 + differences**2)
        return float(roots.mean() - 1), differences / roots / (scale_mm * len(values))

    return Measure(cost, scale_mm**-2)


def threshold_distance(image: Volume, threshold: float, *, bright: bool) -> Volume:
    """The signed distance image of what lies beyond the threshold, with its hollows (such as marrow) filled."""
    mask = image.voxels > threshold if bright else image.voxels < threshold
    if mask.all() or not mask.any():
        raise InputError(f"the threshold {threshold:.4g} does not divide the image around the structure.")
    filled = mask.copy()
    for axis in range(3):  # slice by slice, since a shaft is open at its ends
        in_plane = ndimage.generate_binary_structure(3, 1)
        in_plane.swapaxes(0, axis)[[0, 2]] = False
        pieces = ndimage.label(~mask, in_plane)[0].swapaxes(0, axis)
        open_pieces = np.zeros(pieces.max() + 1, dtype=bool)
        open_pieces[pieces[:, [0, -1]]] = open_pieces[pieces[:, :, [0, -1]]] = True
        filled |= ~open_pieces[pieces].swapaxes(0, axis)
    return signed_distance(image.with_voxels(filled))


def intensity_scale(values: Floats, expected: Floats | None = None, whole: Floats | None = None) -> tuple[float, float]:
    """The offset and the unit that take the middle of the band's intensities to run from −1 to 1.

    Where the image shows only part of the band, `expected` is the mean image there and `whole` all over it.
    """
    centre, unit = _middle_of(values)
    if expected is None or whole is None:
        return centre, unit
    (part_centre, part_unit), (whole_centre, whole_unit) = _middle_of(expected), _middle_of(whole)
    unit *= whole_unit / part_unit
    return centre - unit * (part_centre - whole_centre) / whole_unit, unit


def correlation(reference: Floats, values: Floats) -> float:
    """Pearson's, with outliers clipped; zero if either side is flat."""
    first, second = (np.clip(each, *_range_of(each)).astype(np.float64) for each in (reference, values))
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) > 0 and np.ptp(second) > 0 else 0.0


def _middle_of(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, _MIDDLE)
    return float(low + high) / 2, float(high - low) / 2 or float(values.std()) or 1.0


def _range_of(values: Floats) -> tuple[float, float]:
    centre, unit = _middle_of(values)
    reach = unit * (1 + 2 * _FARTHEST_OUTLIER)
    low, high = np.clip(np.quantile(values, _WHOLE), centre - reach, centre + reach)
    return float(low), float(high if high > low else low + unit)


def _scaled(values: Floats, low: float, high: float) -> Floats:
    return np.clip((values.astype(np.float64) - low) / (high - low), 0, 1)
