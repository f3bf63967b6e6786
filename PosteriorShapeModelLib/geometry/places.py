"""Places on a surface that keep their meaning when the surface deforms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Integers, Mask, rows_of


@dataclass(frozen=True, eq=False)
class Places:
    """Each place is a weighted mean of three vertices: `corners` and `weights` are n×3."""

    corners: Integers
    weights: Floats

    @classmethod
    def at_vertices(cls, indices: ArrayLike) -> Places:
        column = np.asarray(indices, dtype=np.int64).reshape(-1, 1)
        return cls(np.repeat(column, 3, axis=1), np.tile([1.0, 0.0, 0.0], (len(column), 1)))

    @classmethod
    def join(cls, parts: Sequence[Places]) -> Places:
        parts = [cls.at_vertices([]), *parts]
        return cls(np.concatenate([p.corners for p in parts]), np.concatenate([p.weights for p in parts]))

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, chosen: int | slice | Integers | Mask | list[int]) -> Places:
        return Places(self.corners[chosen].reshape(-1, 3), self.weights[chosen].reshape(-1, 3))

    def renumbered(self, numbers: Integers) -> Places:
        """On a surface where vertex k is called `numbers[k]`."""
        return Places(numbers[self.corners], self.weights)

    def interpolate(self, per_vertex: Floats) -> Floats:
        """Values at the places, from an array with one entry (of any shape) for each vertex."""
        return np.einsum("nk,nk...->n...", self.weights, rows_of(per_vertex, self.corners))

    @property
    def nearest_vertices(self) -> Integers:
        return self.corners[np.arange(len(self)), self.weights.argmax(axis=1)]
