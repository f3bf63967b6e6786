"""Named points as a file gives them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..evidence.landmarks import Landmarks
from ..evidence.pairing import UNNAMED
from ..geometry.arrays import Floats, Mask, as_points, norm_rows
from .delimited import clean_name

_FEWEST_SEMI_LANDMARKS = 5
_MISSING_CODES = (999, 9999, 99999)
_WIDEST_REPEATS = 0.1  # of the spread of all the points


def is_missing_code(points: Floats) -> Mask:
    """Morphometric programs write such a number, with either sign, for all three coordinates of a missing point."""
    return np.isin(np.abs(points[:, 0]), _MISSING_CODES) & (points == points[:, :1]).all(axis=1)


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
    point a 3×3 covariance in mm² or None, and a weight.

    `placed` has an entry for each point that the file lists, which is False for one that is missing.
    """

    names: tuple[str, ...]
    points: Floats
    covariances: tuple[Floats | None, ...]
    weights: Floats
    placed: tuple[bool, ...]

    def __init__(
        self,
        names: Sequence[str],
        points: ArrayLike,
        covariances: Sequence[Floats | None] | None = None,
        weights: ArrayLike | None = None,
        placed: Sequence[bool] | None = None,
    ) -> None:
        object.__setattr__(self, "names", tuple(map(clean_name, names) if any(names) else names))
        object.__setattr__(self, "points", as_points(points))
        object.__setattr__(self, "covariances", (None,) * len(names) if covariances is None else tuple(covariances))
        object.__setattr__(self, "weights", np.ones(len(names)) if weights is None else np.array(weights, dtype=float))
        object.__setattr__(self, "placed", (True,) * len(names) if placed is None else tuple(map(bool, placed)))
        if not len(self.names) == sum(self.placed) == len(self.points) == len(self.covariances) == len(self.weights):
            raise InputError("there must be as many names, covariances and weights as points.")

    @classmethod
    def join(cls, first: PointList, second: PointList) -> PointList:
        points, weights = np.vstack([first.points, second.points]), np.append(first.weights, second.weights)
        covariances = first.covariances + second.covariances
        return cls(first.names + second.names, points, covariances, weights, first.placed + second.placed)

    def __len__(self) -> int:
        return len(self.points)

    def by_name(self) -> dict[str, Floats]:
        """One position for each name: the median, where it was picked several times."""
        if "" in self.names:
            raise InputError(f"point {self.names.index('') + 1} has no name, and landmarks pair by name.")
        for name, scatter in self._scattered().items():
            raise InputError(
                f'{self.names.count(name)} points are named "{name}" but lie about {2 * scatter:.3g} mm apart; '
                "give each landmark its own name."
            )
        return {
            name: np.median(self.points[rows], axis=0) if rows[1:] else self.points[rows[0]]
            for name, rows in self._rows_by_name().items()
        }

    def as_landmarks(self, sd: float | None = None, source: str = "") -> Landmarks:
        """A stated `sd` takes the place of the covariances.

        Points without a name are called by their place in the list. So are semi-landmarks: many that share a
        name but not a position, beside others that have their own.
        """
        counts, places = Counter(self.names), np.flatnonzero(self.placed) + 1
        of_a_curve = {name for name in self._scattered() if name and counts[name] >= _FEWEST_SEMI_LANDMARKS}
        nameless = {"", *(of_a_curve if len(of_a_curve) < len(counts) else ())}
        names = [
            f"{UNNAMED}{place}" if name in nameless else name for name, place in zip(self.names, places, strict=True)
        ]
        named = PointList(names, self.points, self.covariances)
        covariances = named.covariances_by_name() if sd is None else None
        missing = [place for place, placed in enumerate(self.placed, 1) if not placed]
        return Landmarks(named.by_name(), sd, covariances=covariances, source=source, missing=missing)

    def _scattered(self) -> dict[str, float]:
        """The names whose points lie too far apart to be picks of one landmark, with their scatter."""
        spread = np.sqrt(self.points.var(axis=0).sum()) if len(self) else 0
        repeats = {name: self.points[rows] for name, rows in self._rows_by_name().items() if rows[1:]}
        scatters = {name: np.median(norm_rows(own - np.median(own, axis=0))) for name, own in repeats.items()}
        return {name: float(scatter) for name, scatter in scatters.items() if scatter > _WIDEST_REPEATS * spread}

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
