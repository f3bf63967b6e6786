"""A few points that stand for curves in a plane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Floats, Integers, dot_rows, norm_rows, unit_rows
from .thinning import spread_subset

_LENGTH_OF_A_RADIAN = 4.0  # in spacings: bends get more points than straight stretches
_LEAST_SMOOTH = 0.6  # of the points: with fewer, their order is not that of a curve
_FEWEST_TO_CHAIN = 20
_MOST_CHAINED = 800
_JUMP = 6.0  # times a curve's median step: it goes on somewhere else


@dataclass(frozen=True, eq=False)
class CurveSamples:
    """tangents: zero where the neighbours are too far away to tell. lengths: how much curve each stands for.

    runs: the number of each one's unbroken piece of curve.
    """

    points: Floats
    tangents: Floats
    lengths: Floats
    runs: Integers

    @classmethod
    def of(cls, polylines: Sequence[Floats], most: int, spacing: float) -> CurveSamples:
        """Given points, averaged over `spacing`; never a point between two, since a chord cuts the corner."""
        runs = [_averaged(run, spacing) for line in polylines for run in _runs(line, spacing)]
        if not runs:
            return cls(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0), np.zeros(0, dtype=int))
        if (count := sum(map(len, runs))) >= _FEWEST_TO_CHAIN:
            smooth = sum(int(_shape_of(run, spacing)[0].any(axis=1).sum()) for run in runs if len(run) > 2)
            runs = runs if smooth > _LEAST_SMOOTH * count else _chained(np.concatenate(runs), spacing)
        points, numbers = np.concatenate(runs), np.repeat(np.arange(len(runs)), list(map(len, runs)))
        tangents, lengths, turns = map(np.concatenate, zip(*(_shape_of(run, spacing) for run in runs), strict=True))
        if len(points) <= most:
            return cls(points, tangents, lengths, numbers)
        weights = lengths + _LENGTH_OF_A_RADIAN * spacing * turns
        for _ in range(4):  # no point can be taken twice
            weights = np.minimum(weights, weights.sum() / most)
        bins = ((np.cumsum(weights) - weights / 2) * most / weights.sum()).astype(int)
        _, first, counts = np.unique(bins, return_index=True, return_counts=True)
        chosen = first + counts // 2
        return cls(points[chosen], tangents[chosen], np.add.reduceat(lengths, first), numbers[chosen])

    def __len__(self) -> int:
        return len(self.points)


def _runs(line: Floats, spacing: float) -> list[Floats]:
    steps = norm_rows(np.diff(line, axis=0))
    return np.split(line, 1 + np.flatnonzero(steps > _JUMP * max(np.median(steps), spacing))) if len(steps) else [line]


def _chained(points: Floats, spacing: float) -> list[Floats]:
    """For points in no order, such as a mask's edge pixels or a heap of segments: each goes on to its nearest."""
    from scipy.spatial import cKDTree

    seeds = points[spread_subset(points, _MOST_CHAINED, spacing)]
    owners = cKDTree(seeds).query(points)[1]
    waiting = np.column_stack([np.bincount(owners, own) for own in points.T]) / np.bincount(owners)[:, None]
    runs: list[list[Floats]] = [[]]
    at = 0
    while len(waiting):
        runs[-1].append(here := waiting[at])
        waiting = np.delete(waiting, at, axis=0)
        if len(gaps := norm_rows(waiting - here)) and gaps[at := int(gaps.argmin())] > _JUMP * spacing:
            runs.append([])
    return list(map(np.array, runs))


def _averaged(run: Floats, spacing: float) -> Floats:
    """Groups go by the distance from their first point: noise would lengthen the way along a dense curve."""
    firsts, (u, v) = [0], run[0]
    for index, (x, y) in enumerate(run.tolist()):
        if (x - u) ** 2 + (y - v) ** 2 >= spacing**2:
            firsts.append(index)
            u, v = x, y
    return np.add.reduceat(run, firsts) / np.diff([*firsts, len(run)])[:, None]


def _shape_of(run: Floats, spacing: float) -> tuple[Floats, Floats, Floats]:
    """At each point the tangent, the length of curve and the angle that it turns by."""
    steps = np.diff(run, axis=0)
    if not len(steps):
        return np.zeros((1, 2)), np.full(1, spacing), np.zeros(1)
    before, after = np.vstack([steps[:1], steps]), np.vstack([steps, steps[-1:]])
    lengths = np.maximum(norm_rows(before) + norm_rows(after), spacing) / 2
    both = np.array([before, after])  # the shorter step tells more of the tangent
    tangents = unit_rows((unit_rows(both) / np.maximum(norm_rows(both), spacing)[..., None]).sum(axis=0))
    padded = np.pad(tangents, ((2, 2), (0, 0)), mode="edge")
    turns = np.arccos(dot_rows(padded[:-4], padded[4:]).clip(-1, 1)) / 4
    is_smooth = dot_rows(unit_rows(before), unit_rows(after)) > 0.3
    return tangents * is_smooth[:, None], lengths, turns
