"""Stretches of a curve that miss together. Each of their points is borne out by its neighbours, so none is a stray."""

from __future__ import annotations

import numpy as np

from ..gaussian.linear import Update
from ..geometry.arrays import Floats, Integers, Mask
from ..thresholds import Outlines

_LENGTHS = (5, 10, 20, 40)  # in points
_MOST_AT_ONCE = 4


def stretches_of(runs: Integers) -> Floats:
    """n×k, with ones in each stretch: every run as a whole, and overlapping parts of it. Run −1 has none."""
    spans = set()
    for run in np.unique(runs[runs >= 0]):
        first, last = np.flatnonzero(runs == run)[[0, -1]]
        for length in (own for own in (*_LENGTHS, last + 1 - first) if _LENGTHS[0] <= own <= last + 1 - first):
            starts = [*range(first, last + 2 - length, length // 2), last + 1 - length]
            spans |= {(start, start + length) for start in starts}
    starts, stops = np.reshape(sorted(spans), (-1, 2)).T
    numbers = np.arange(len(runs))[:, None]
    return ((numbers >= starts) & (numbers < stops)).astype(float)


def mostly_lost(runs: Integers, matched: Mask) -> Mask:
    """The points of a lesser run of which most match nothing. The rest of it only crosses this bone's outline."""
    counts = np.bincount(runs)
    return ((np.bincount(runs, matched) < counts / 2) & (counts < len(runs) / 4))[runs]


def astray(stretches: Floats, update: Update, rows: slice, least_mm: float) -> Mask:
    """The points of those that all the other rows put elsewhere. One that is taken may excuse the rest."""
    found = np.zeros(len(stretches), dtype=bool)
    pulls, information = update.weights[rows] @ stretches, update.information_on(stretches, rows)
    for _ in range(_MOST_AT_ONCE if stretches.size else 0):
        own = np.maximum(np.diag(information), 1e-9)
        squares = pulls**2 / own * (np.abs(pulls) > least_mm * own)
        if squares[worst := squares.argmax()] < Outlines.stretch_sds**2:
            break
        found |= stretches[:, worst] > 0
        shares = information[:, worst] / own[worst]
        pulls, information = pulls - shares * pulls[worst], information - np.outer(shares, information[worst])
    return found
