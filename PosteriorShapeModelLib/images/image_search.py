"""Finding the structure in an image without landmarks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import fft

from ..geometry.arrays import Floats
from ..geometry.rigid import Rigid
from ..geometry.sampling import blurred, centres_of, contains, corners_of, grid_around, values_at
from ..geometry.volume import Volume
from .atlas import Atlas

_MOST_CELLS = 1_500_000
_LEAST_OVERLAP = 0.25


def best_placings(atlas: Atlas, image: Volume, rotations: Sequence[Floats]) -> list[tuple[float, Rigid]]:
    """For each rotation, the best score and pose among all shifts, by masked correlation in Fourier space."""
    spacing = max(atlas.margin_mm / 2.5, (np.ptp(corners_of(image), axis=0).prod() / _MOST_CELLS) ** (1 / 3))
    grid = grid_around(corners_of(image), spacing, 0)
    centres = centres_of(grid)
    seen = contains(image, centres)
    values = values_at(blurred(image, spacing / 2), centres)
    values = np.clip(values, *np.quantile(values[seen], (0.005, 0.995))) - np.median(values[seen])
    values = seen * values / (values[seen].std(dtype=np.float64) or 1)
    windows = [grid_around(atlas.surface.vertices @ turn.T, spacing, atlas.margin_mm) for turn in rotations]
    size = [fft.next_fast_len(int(n), True) for n in np.max([w.shape for w in windows], axis=0) + grid.shape]

    def spectrum(cells: Floats, of: Volume) -> Floats:
        return fft.rfftn(cells.reshape(of.shape).astype(np.float32), size)

    present, first, second = (spectrum(each, grid) for each in (seen, values, values**2))
    mean_image, placings = blurred(atlas.mean_image, spacing / 2), []
    for rotation, window in zip(rotations, windows, strict=True):
        points = centres_of(window) @ rotation
        near = (np.abs(values_at(atlas.grid, points)) < atlas.margin_mm) & contains(atlas.grid, points)
        expected = near * values_at(mean_image, points)
        mask, own, squares = (spectrum(each / near.sum(), window).conj() for each in (near, expected, expected**2))
        pairs = (present, mask), (first, mask), (second, mask), (present, own), (present, squares), (first, own)
        share, theirs, their_squares, ours, our_squares, products = (fft.irfftn(a * b, size) for a, b in pairs)
        share = np.maximum(share, 1e-3)
        spreads = np.maximum(their_squares - theirs**2 / share, 1e-3) * np.maximum(our_squares - ours**2 / share, 1e-3)
        scores = (products - theirs * ours / share) / np.sqrt(spreads) * np.sqrt(share)
        scores[share < _LEAST_OVERLAP * share.max()] = -1
        shift = np.array(np.unravel_index(scores.argmax(), size))
        shift = np.where(shift < grid.shape, shift, shift - size)
        placings.append((float(scores.max()), Rigid(rotation, grid.to_lps(shift) - window.to_lps(np.zeros(3)))))
    return placings
