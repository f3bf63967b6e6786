"""The smooth process that stands for what the training shapes do not span."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ..geometry.arrays import Floats, Integers, dot_rows

RELATIVE_LENGTHS = np.array([2.0, 0.7, 0.28, 0.12, 0.05])
"""Shares of the model's size."""

_FREQUENCIES_PER_LENGTH = 128
_POINTS_AT_ONCE = 8192
_ROWS_OF_A_BAND = 80
_PAIRS_AT_ONCE = 65_000  # a term stays in the processor's cache
_ALL = slice(None)
_LEAST_EXPONENT = -40.0  # far enough to be nothing, near enough to avoid slow denormal numbers


@dataclass(frozen=True, eq=False)
class ResidualProcess:
    """Each coordinate varies with covariance Σⱼ aⱼ(x)·aⱼ(y)·exp(−|x−y|²/lⱼ²), plus white noise.

    `lengths_mm` holds the J lengths l, `amplitudes_mm` (N×J) holds a at each vertex of the mean.
    Beside it the whole shape may grow or shrink about `scale_centre`, by the share `scale_sd`.
    The process can do part of what the modes do, so beside it their coefficients have the standard
    deviation `coefficient_sd` in place of one.
    """

    lengths_mm: Floats
    amplitudes_mm: Floats
    white_sd_mm: float
    coefficient_sd: float = 1.0
    scale_sd: float = 0.0
    scale_centre: Floats = field(default_factory=lambda: np.zeros(3))

    def sites_on(self, vertices: Floats) -> Sites:
        return Sites(vertices - self.scale_centre, self.amplitudes_mm, self.lengths_mm, self.scale_sd)

    def restricted_to(self, kept: Integers) -> ResidualProcess:
        return replace(self, amplitudes_mm=self.amplitudes_mm[kept])


@dataclass(frozen=True, eq=False)
class Sites:
    """n positions on the mean (from the centre of scaling) with the process's amplitudes there (n×J)."""

    positions: Floats
    amplitudes: Floats
    lengths: Floats
    scale_sd: float = 0.0

    @classmethod
    def join(cls, parts: Sequence[Sites]) -> Sites:
        positions, amplitudes = zip(*((part.positions, part.amplitudes) for part in parts), strict=True)
        return cls(np.concatenate(positions), np.concatenate(amplitudes), parts[0].lengths, parts[0].scale_sd)

    def __getitem__(self, chosen: slice | Integers) -> Sites:
        return Sites(self.positions[chosen], self.amplitudes[chosen], self.lengths, self.scale_sd)

    def with_term(self, amplitudes: Floats, length: float) -> Sites:
        return replace(
            self, amplitudes=np.column_stack([self.amplitudes, amplitudes]), lengths=np.append(self.lengths, length)
        )

    @cached_property
    def variances(self) -> Floats:
        return dot_rows(self.amplitudes, self.amplitudes)

    def kernel(self, other: Sites, dtype: DTypeLike = np.float64, only: slice | Integers = _ALL) -> Floats:
        """The covariance of one coordinate here (or at `only` some of these sites) with that at the others."""
        ours, (theirs, columns) = self._lifted[:, :, only].astype(dtype), other._distinct
        total, theirs = np.zeros((ours.shape[2], theirs.shape[2]), dtype), theirs.astype(dtype)
        band = max(_PAIRS_AT_ONCE // max(total.shape[1], 1), _ROWS_OF_A_BAND)
        for start in range(0, len(total), band):
            term = np.empty_like(rows := total[start : start + band])
            for left, right in zip(ours[:, :, start : start + band], theirs, strict=True):
                np.matmul(left.T, right, out=term)
                rows += np.exp(term.clip(_LEAST_EXPONENT, -_LEAST_EXPONENT, out=term), out=term)
        return total if columns is None else total.take(columns, axis=1)

    def own_kernel(self, dtype: DTypeLike = np.float64) -> Floats:
        """`kernel(self)`. It is symmetric, so a large one is computed in bands up to its diagonal."""
        if (count := len(self.positions)) < 2 * _ROWS_OF_A_BAND:
            return self.kernel(self, dtype)
        total = np.empty((count, count), dtype)
        for start in range(0, count, _ROWS_OF_A_BAND):
            band = slice(start, stop := start + _ROWS_OF_A_BAND)
            block = self.kernel(self[band], dtype, slice(stop))
            total[:stop, band], total[band, :stop] = block, block.T
        return total

    @cached_property
    def _lifted(self) -> Floats:
        """J×5×n, such that one matrix product gives a term's whole exponent, amplitudes included."""
        lifted = np.ones((len(self.lengths), 5, len(self.positions)))
        inverse = 1 / self.lengths[:, None]
        lifted[:, :3] = np.sqrt(2) * inverse[:, None] * self.positions.T
        logs = np.log(np.maximum(self.amplitudes.T, 1e-15))
        lifted[:, 3] = logs - dot_rows(self.positions, self.positions) * inverse**2
        return lifted

    @cached_property
    def _distinct(self) -> tuple[Floats, Integers | None]:
        """The other factor of that product. A landmark's three rows share a site, so it is taken once."""
        factor, is_new = self._lifted[:, [0, 1, 2, 4, 3]], np.ones(len(self.positions), dtype=bool)
        is_new[1:] = (factor[:, :, 1:] != factor[:, :, :-1]).any(axis=(0, 1))
        return (factor, None) if is_new.sum() >= 0.7 * len(is_new) else (factor[:, :, is_new], np.cumsum(is_new) - 1)

    def sample(self, rng: np.random.Generator) -> Floats:
        """n×3 displacements, as a sum of random waves whose covariance is the kernel."""
        drawn = np.zeros_like(self.positions)
        for length, amplitudes in zip(self.lengths, self.amplitudes.T, strict=True):
            frequencies = rng.normal(0, np.sqrt(2) / length, (3, _FREQUENCIES_PER_LENGTH))
            weights = rng.normal(0, _FREQUENCIES_PER_LENGTH**-0.5, (2, _FREQUENCIES_PER_LENGTH, 3))
            for start in range(0, len(drawn), _POINTS_AT_ONCE):
                batch = slice(start, start + _POINTS_AT_ONCE)
                phases = (self.positions[batch] @ frequencies).astype(np.float32)
                drawn[batch] += amplitudes[batch, None] * (np.cos(phases) @ weights[0] + np.sin(phases) @ weights[1])
        return drawn
