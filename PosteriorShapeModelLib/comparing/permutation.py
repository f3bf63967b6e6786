"""Permutation tests of one term of a linear model, after Freedman and Lane."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.arrays import Floats, Integers
from ..progress import Progress, silent

_AT_ONCE = 128  # shuffles
_COLUMNS_AT_ONCE = 1024  # a block of products stays in the processor's cache
_TIE = 1e-4  # a shuffle that only renames the groups must count as equal, whatever its rounding


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That the `tested` columns explain nothing besides the `nuisance` ones. All columns and responses are centred.

    Without `blocks` the rows are people, and change places. With them the rows are bones, centred
    on their person's mean, and all of a person's change sign together.
    """

    tested: Floats
    nuisance: Floats
    blocks: Integers | None = None

    @property
    def freedom(self) -> int:
        return self.tested.shape[1]

    @property
    def residual_freedom(self) -> int:
        means = 1 if self.blocks is None else len(np.unique(self.blocks))
        return len(self.tested) - means - self.freedom - self.nuisance.shape[1]

    @cached_property
    def _axes(self) -> Floats:
        """Orthonormal: those of the nuisance, then what the tested columns add."""
        return np.linalg.qr(np.hstack([self.nuisance, self.tested]))[0]

    def adjusted(self, responses: Floats) -> Floats:
        axes = self._axes[:, : -self.freedom]
        return responses - axes @ (axes.T @ responses)

    def effects(self, responses: Floats) -> Floats:
        """One row for each degree of freedom; their squares sum to what the term explains."""
        return self._axes[:, -self.freedom :].T @ responses

    def slopes(self, effects: Floats) -> Floats:
        """The tested columns' least-squares coefficients."""
        return np.linalg.solve(self.effects(self.tested), effects)

    def residual_squares(self, responses: Floats) -> Floats:
        return ((responses - self._axes @ (self._axes.T @ responses)) ** 2).sum(axis=0)

    def _shuffled_axes(self, count: int) -> Iterator[Floats]:
        """Batches of axes × shuffles × rows. Shuffling the axes is shuffling the residuals the other way."""
        rng, rows = np.random.default_rng(0), len(self.tested)
        for start in range(0, count, _AT_ONCE):
            batch = min(_AT_ONCE, count - start)
            if self.blocks is None:
                yield self._axes.T[:, rng.permuted(np.tile(np.arange(rows), (batch, 1)), axis=1)]
            else:
                yield self._axes.T[:, None] * rng.choice((-1.0, 1.0), (batch, self.blocks.max() + 1))[:, self.blocks]

    def f_ratio(self, explained: Floats, residual: Floats, least_variance: Floats | float = 1e-30) -> Floats:
        return explained / self.freedom / np.maximum(residual / self.residual_freedom, least_variance)

    def pooled_null(self, responses: Floats, count: int) -> Floats:
        """For each shuffle, F of the sums of squares over all responses."""
        adjusted, ratios = self.adjusted(responses), []
        for axes in self._shuffled_axes(count):
            squares = ((axes @ adjusted) ** 2).sum(axis=2)
            explained = squares[-self.freedom :].sum(axis=0)
            ratios.append(self.f_ratio(explained, (adjusted**2).sum() - squares.sum(axis=0)))
        return np.concatenate(ratios)

    def largest_null(
        self, responses: Floats, count: int, least_variance: Floats | float, progress: Progress = silent
    ) -> Floats:
        """For each shuffle, the largest F of any one response."""
        adjusted = self.adjusted(responses).astype(np.float32)
        starts = range(0, adjusted.shape[1], _COLUMNS_AT_ONCE)
        parts = [np.ascontiguousarray(adjusted[:, start : start + _COLUMNS_AT_ONCE]) for start in starts]
        totals = [(part**2).sum(axis=0) for part in parts]
        floors = np.split(np.broadcast_to(least_variance, adjusted.shape[1]).astype(np.float32), starts[1:])
        ratios: list[float] = []
        for batch in self._shuffled_axes(count):
            axes, largest = batch.astype(np.float32), []
            for part, total, floor in zip(parts, totals, floors, strict=True):
                squares = np.square(axes @ part)
                explained = squares[-self.freedom :].sum(axis=0)
                largest.append(self.f_ratio(explained, total - squares.sum(axis=0), floor).max(axis=1))
            ratios.extend(np.max(largest, axis=0))
            progress("Shuffling", len(ratios), count)
        return np.array(ratios, dtype=float)


def p_values(observed: Floats, null: Floats) -> Floats:
    """The observed arrangement counts as one of the shuffles, so that the test is exact and p is never zero."""
    smaller = np.searchsorted(np.sort(null), observed * (1 - _TIE))
    return (1 + len(null) - smaller) / (1 + len(null))
