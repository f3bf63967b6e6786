"""The edges of a radiograph near a line that the model casts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, Integers, Mask, norm_rows
from ..geometry.picture import Picture
from ..thresholds import Snapping

_MOST_CANDIDATES = 6
_ALONG = np.linspace(-1, 1, 6)
_SAMPLES_IN_A_BLUR = 1.6
_SD_OF_A_MEDIAN_SIZE = 1.48


@dataclass(frozen=True, eq=False)
class Edges:
    """Where the bone's edge was looked for, in pixels. A point that was not `found` is the model's own guess."""

    points: Floats
    tangents: Floats
    found: Mask


@dataclass(frozen=True, eq=False)
class Candidates:
    """n×k each: how far outwards an edge lies in mm, and from 0 to 1 how much it looks like the bone's."""

    offsets: Floats
    weights: Floats

    @classmethod
    def near(cls, picture: Picture, pixels: Floats, outwards: Floats, reach_mm: float, extent: float) -> Candidates:
        """`outwards` is the move in pixels that a millimetre along each place's normal makes."""
        from scipy.ndimage import gaussian_filter1d

        blur = max(Snapping.blur * extent, picture.step / float(np.median(norm_rows(outwards))))
        step = blur / _SAMPLES_IN_A_BLUR
        offsets = step * np.arange(-int(reach_mm / step) - 3, int(reach_mm / step) + 4)
        along = outwards[:, None, ::-1] * [1, -1] * (_ALONG[:, None] * Snapping.along * extent)
        across = pixels[:, None] + offsets[:, None] * outwards[:, None]
        greys = picture.at(across[:, :, None] + along[:, None])
        halves = greys.reshape(*greys.shape[:2], 2, -1).mean(axis=3)
        # Bone is bright on a film and dark on a fluoroscope's screen.
        halves *= np.sign(
            np.median(halves[:, offsets < 0].mean(axis=(1, 2)) - halves[:, offsets > 0].mean(axis=(1, 2)))
        )
        first, second = np.moveaxis(-gaussian_filter1d(halves, _SAMPLES_IN_A_BLUR, 1, order=1, mode="nearest"), 2, 0)
        falls = first + second
        falls -= np.median(falls, axis=1, keepdims=True)  # the soft tissue's own slope
        # An edge along the outline is the same in both halves. Grain, trabeculae and lines that cross it are not.
        grain = _SD_OF_A_MEDIAN_SIZE * np.median(np.abs(first - second), axis=1, keepdims=True)
        grain = np.maximum(grain, Snapping.faintest * np.median(falls.max(axis=1)) + 1e-3)

        before, middle, after = falls[:, :-2], falls[:, 1:-1], falls[:, 2:]
        is_peak = (middle > before) & (middle >= after) & picture.holds(across[:, 1:-1])
        heights = np.where(is_peak, middle, 0).clip(0)
        between = (before - after) / np.where(is_peak, 2 * (before - 2 * middle + after), np.inf)
        best = np.argsort(-heights, axis=1)[:, :_MOST_CANDIDATES]
        heights, places = (np.take_along_axis(own, best, 1) for own in (heights, offsets[1:-1] + step * between))
        stands_out = np.clip(heights / grain / Snapping.clear_of_grain * 2 - 1, 0, 1)
        behind = _edge_behind(falls, best + 1, round(Snapping.joint * extent / step))
        is_socket = np.interp(behind / np.maximum(grain, heights / Snapping.socket_ratio), Snapping.behind, [0, 1])
        heights *= 1 - Snapping.doubt_of_a_socket * is_socket
        weights = stands_out * heights / np.maximum(heights.max(axis=1, keepdims=True), grain)
        return cls(places + Snapping.foot * blur, weights)


def _edge_behind(falls: Floats, peaks: Integers, depth: int) -> Floats:
    """The height of another edge within `depth` samples inwards of each peak, beyond a dark line.

    A socket's dense wall has a clearer edge than the head across the joint space.
    """
    inwards = falls[np.arange(len(falls))[:, None, None], np.maximum(peaks[..., None] - np.arange(depth + 1), 0)]
    return np.minimum(inwards, -np.minimum.accumulate(inwards, axis=2)).max(axis=2)
