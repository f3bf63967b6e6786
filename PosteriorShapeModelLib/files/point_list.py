"""Named points as a file gives them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Floats, as_points, norm_rows
from .delimited import clean_name

_WIDEST_REPEATS = 0.1  # of the spread of all the points


def weight_in(description: str) -> float:
    """Slicer's points have no weight of their own, so a description such as "weight=2" gives it."""
    stated = re.search(r"\bweight *[=:] *(\S*)", description, re.IGNORECASE)
    try:
        return float(stated[1].rstrip(".,;)")) if stated else 1.0
    except ValueError as error:
        raise InputError(f'the weight in "{description}" must be a number, such as weight=0.5.') from error


@dataclass(frozen=True, eq=False, init=False)
class PointList:
    """n `names` (empty where there is none; they may repeat), n×3 `points` in LPS, and for each
    point a 3×3 covariance in mm² or None, and a weight."""

    names: tuple[str, ...]
    points: Floats
    covariances: tuple[Floats | None, ...]
    weights: Floats

    def __init__(
        self,
        names: Sequence[str],
        points: ArrayLike,
        covariances: Sequence[Floats | None] | None = None,
        weights: Sequence[float] | None = None,
    ) -> None:
        object.__setattr__(self, "names", tuple(map(clean_name, names)))
        object.__setattr__(self, "points", as_points(points))
        object.__setattr__(self, "covariances", (None,) * len(names) if covariances is None else tuple(covariances))
        object.__setattr__(self, "weights", np.ones(len(names)) if weights is None else np.array(weights, dtype=float))
        if not len(self.names) == len(self.points) == len(self.covariances) == len(self.weights):
            raise InputError("there must be as many names, covariances and weights as points.")

    def __len__(self) -> int:
        return len(self.points)

    def by_name(self) -> dict[str, Floats]:
        """One position for each name: the median, where it was picked several times."""
        if "" in self.names:
            raise InputError(f"point {self.names.index('') + 1} has no name, and landmarks pair by name.")
        spread = np.sqrt(self.points.var(axis=0).sum()) if len(self) else 0
        positions = {}
        for name, rows in self._rows_by_name().items():
            positions[name] = np.median(self.points[rows], axis=0)
            scatter = np.median(norm_rows(self.points[rows] - positions[name]))
            if scatter > _WIDEST_REPEATS * spread:
                raise InputError(
                    f'{len(rows)} points are named "{name}" but lie about {2 * scatter:.3g} mm apart; '
                    "give each landmark its own name."
                )
        return positions

    def repeat_variances(self) -> dict[str, float]:
        """For the names that were picked several times: one pick's variance in each direction along the surface.

        From the median distance, so that one slip does not decide it.
        """
        variances = {}
        for name, rows in self._rows_by_name().items():
            if len(rows) > 1:
                gaps = np.diff(self.points[np.random.default_rng(0).permutation(rows)], axis=0)
                variances[name] = float(np.median(norm_rows(gaps)) ** 2 / (4 * np.log(2)))
        return variances

    def covariances_by_name(self) -> dict[str, Floats]:
        """For the names that have one; the mean, where there are several."""
        stated = {
            name: [covariance for row in rows if (covariance := self.covariances[row]) is not None]
            for name, rows in self._rows_by_name().items()
        }
        return {name: np.mean(covariances, axis=0) for name, covariances in stated.items() if covariances}

    def _rows_by_name(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.names):
            rows.setdefault(name, []).append(row)
        return rows
