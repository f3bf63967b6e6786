"""How far each point is trusted, and how that changes with the way it fits."""

from __future__ import annotations

import numpy as np

from ..gaussian.linear import Update, rare_chi_square
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Mask, dot_rows
from ..thresholds import Precision, Strays

_FEW_POINTS = 12
_MOST_TIGHTENING = 3.0**5


class Noise:
    """What is stated, an estimate for the rest, and doubt for the points that do not fit.

    free: for each point, its share of the estimated variance; 0 where the noise is stated.
    doubt: the logarithm of the factor on a point's variance.
    surprise: how far each point lies from where the others put it, in SDs.
    widened: the points contradicted their stated noise, so more is estimated on top.
    """

    binds = False

    def __init__(self, model: Population, rows_each: int, stated_sd: float, free: Floats) -> None:
        self.rows_each, self.stated_sd, self.free = rows_each, stated_sd, free
        self._size, self._white = model.mean.size, model.white_sd**2
        self.expected_sd, self.belief = Precision.point * self._size, Precision.belief_in_point
        self.estimated_variance = self.expected_sd**2
        self.doubt = self._doubt_variances = self.surprise = np.zeros(len(free))
        self.most_strays, self.widened = 0, False

    def variances(self, stated: Floats) -> Floats:
        """n×rows, as `stated` is."""
        return stated + (self._white + self.free * self.estimated_variance + self._doubt_variances)[:, None]

    def reweigh(self, update: Update, rows: slice, matched: Mask, damping: float) -> float:
        """Judge each point by where the others put it, estimate the noise, and return the change made."""
        count, each = len(matched), self.rows_each
        weights = update.weights[rows].reshape(count, each)
        precisions = update.precision_blocks(rows.start, count, each)
        spread = np.linalg.inv(precisions + 1e-12 * np.eye(each) / self._size**2)
        misses = (spread @ weights[..., None])[..., 0]
        expected = spread - self._doubt_variances[:, None, None] * np.eye(each)
        squared = np.abs(dot_rows(misses, np.linalg.solve(expected, misses[..., None])[..., 0])) * matched
        self.surprise = np.sqrt(squared)
        change = self._estimate(weights, precisions)
        if self.most_strays:
            # A stray point makes its neighbours look bad too, so only the worst are doubted each time.
            gate = squared[self.doubt == 0].max(initial=0) / (2 if count > _FEW_POINTS else 1.01)
            doubt = np.where((self.doubt > 0) | (squared >= gate), self._doubt_from(squared), 0)
            doubt = (1 - damping) * doubt + damping * self.doubt
            change = max(change, float(np.abs(np.exp(-doubt) - np.exp(-self.doubt)).max()))
            self._set_doubt(doubt, dot_rows(misses, misses))
        return change

    def _doubt_from(self, squared_surprise: Floats) -> Floats:
        """Exactly 0 for a point that fits."""
        return np.clip((squared_surprise - Strays.chi_square[self.rows_each]) / 4, 0, Strays.most_doubt)

    def _set_doubt(self, doubt: Floats, squared_misses: Floats) -> None:
        self.doubt = doubt
        self._doubt_variances = squared_misses / np.maximum(self.surprise**2, 1) * np.expm1(doubt)

    def _estimate(self, weights: Floats, precisions: Floats) -> float:
        """One step of MacKay's fixed point for the marginal likelihood."""
        if not self.free.any():
            return 0.0
        before = self.estimated_variance
        squares = before**2 * self.free @ dot_rows(weights, weights)
        freedom = before * self.free @ np.einsum("nii->n", precisions)
        self.estimated_variance = float((self.belief * self.expected_sd**2 + squares) / (self.belief + freedom))
        return abs(self.estimated_variance - before) / (before + self._white + self.stated_sd**2)

    @property
    def stray(self) -> Mask:
        return self.doubt > 1

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.stated_sd**2 + np.median(self.free) * self.estimated_variance))

    def is_contradicted(self, matched: Mask, fit_is_poor: bool) -> bool:
        """With few points one miss shows in every point's surprise, so the whole fit must be poor too."""
        kept = matched & ~self.stray
        limit = rare_chi_square(max(int(kept.sum()), 1) * self.rows_each)
        is_surprising = not self.free.all() and (self.surprise[kept] ** 2).sum() > limit
        return not self.widened and bool(self.stray.sum() > self.most_strays or (fit_is_poor and is_surprising))

    def widen(self) -> None:
        """Estimate noise on top of what was stated, beginning from enough to explain most misses."""
        typical = float(np.median(self.surprise**2)) / self.rows_each
        self.expected_sd, self.belief = self.sd, 1.0
        self.estimated_variance = self.sd**2 * max(typical, 1)
        self.free, self.widened = np.where(self.free > 0, self.free, 1.0), True
        self.doubt = self._doubt_variances = np.zeros(len(self.free))

    def recall(self, surprise: Floats, distances: Floats, estimated_sd: float | None) -> None:
        """Points that an earlier fit doubted stay so at first, which saves finding them again."""
        if self.most_strays:
            self.surprise = surprise
            self._set_doubt(self._doubt_from(surprise**2), distances**2)
        if self.free.all() and estimated_sd:
            self.estimated_variance = max(estimated_sd**2 - self.stated_sd**2, 0.01 * estimated_sd**2) / float(
                np.median(self.free)
            )


class BindingNoise(Noise):
    """For clicks, which overrule the rest: a row that misses by more than `leeway_sds` is tightened."""

    binds = True

    def __init__(self, model: Population, like: Noise, leeway_sds: float) -> None:
        super().__init__(model, like.rows_each, like.stated_sd, np.zeros(len(like.free)))
        self._leeway_sds, self._tightening = leeway_sds, np.ones((len(like.free), like.rows_each))

    def variances(self, stated: Floats) -> Floats:
        return super().variances(stated) / self._tightening

    def reweigh(self, update: Update, rows: slice, matched: Mask, damping: float) -> float:
        super().reweigh(update, rows, matched, damping)
        variances, weights = (
            a[rows].reshape(len(matched), -1) for a in (update.observations.variances, update.weights)
        )
        excess = np.abs(variances * weights) / np.sqrt(variances * self._tightening) / self._leeway_sds
        before, factors = self._tightening, np.where((excess > 1) & matched[:, None], np.minimum(1.2 * excess, 3), 1)
        self._tightening = np.minimum(before * factors, _MOST_TIGHTENING)
        return float((self._tightening / before).max() - 1)
