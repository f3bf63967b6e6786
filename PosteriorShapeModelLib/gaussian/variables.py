"""Patient variables, such as height or sex, as further rows of the model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from ..thresholds import SDS_95

_FARTHEST_SD = 6.0


@dataclass(frozen=True)
class Variable:
    """A number, or one of `levels`. `informative` is False if the training shapes showed no link to it."""

    name: str
    levels: tuple[str, ...] = ()
    informative: bool = True

    @property
    def width(self) -> int:
        """A category takes one row for each level but the first."""
        return len(self.levels) - 1 if self.levels else 1

    def encode(self, value: float | str) -> Floats:
        if self.levels:
            text = f"{value:g}" if isinstance(value, float) else str(value).strip()
            chosen = [level.casefold() == text.casefold() for level in self.levels]
            if not any(chosen):
                raise InputError(f"{self.name} must be one of {', '.join(self.levels)}, not '{value}'.")
            return np.array(chosen[1:], dtype=float)
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{self.name} must be a number, such as 172.5, not '{value}'.")
        return np.array([number])


@dataclass(frozen=True)
class Estimate:
    """A number with its SD, or the likeliest level with the probability of each."""

    name: str
    value: float | str
    sd: float | None = None
    probabilities: Mapping[str, float] | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95 % interval of a number."""
        if self.sd is None:
            return None
        return float(self.value) - SDS_95 * self.sd, float(self.value) + SDS_95 * self.sd


@dataclass(frozen=True, eq=False)
class VariableModel:
    """rows = means + loadings·α + noise, where the noise has the covariance `unexplained`."""

    variables: tuple[Variable, ...]
    means: Floats
    loadings: Floats
    unexplained: Floats

    def turned(self, turn: Floats) -> VariableModel:
        """For coefficients α·turn; what the dropped modes explained becomes unexplained."""
        loadings = self.loadings @ turn
        lost = self.loadings @ self.loadings.T - loadings @ loadings.T
        return replace(self, loadings=loadings, unexplained=self.unexplained + lost)

    def around(self, coefficients: Floats) -> VariableModel:
        """For coefficients that count from these."""
        return replace(self, means=self.means + self.loadings @ coefficients)

    def find(self, name: str) -> tuple[Variable, list[int]]:
        """The variable of this name, in any letter case, and its rows."""
        first = 0
        for variable in self.variables:
            if variable.name.casefold() == name.strip().casefold():
                return variable, list(range(first, first + variable.width))
            first += variable.width
        known = ", ".join(variable.name for variable in self.variables)
        raise InputError(f"the model has no variable '{name}'; its variables are: {known}.")

    def _given(self, values: Mapping[str, float | str]) -> tuple[list[int], Floats]:
        rows: list[int] = []
        offsets = [np.zeros(0)]
        for name, value in values.items():
            variable, own = self.find(name)
            offset = variable.encode(value) - self.means[own]
            sd = math.sqrt(self.loadings[own[0]] @ self.loadings[own[0]] + self.unexplained[own[0], own[0]])
            if not variable.levels and abs(offset[0]) > _FARTHEST_SD * sd:
                raise InputError(
                    f"{variable.name} = {value} is far outside the training values "
                    f"({self.means[own[0]]:.4g} ± {sd:.2g}); is it in the same unit?"
                )
            if own[0] in rows:
                raise InputError(f"{variable.name} is given twice.")
            rows += own
            offsets.append(offset)
        return rows, np.concatenate(offsets)

    def observe(self, values: Mapping[str, float | str]) -> tuple[Floats, Floats]:
        """Loadings and readings of the given variables, combined to have independent unit noise."""
        rows, offsets = self._given(values)
        root = np.linalg.cholesky(self.unexplained[np.ix_(rows, rows)])
        loadings, readings = np.linalg.solve(root, self.loadings[rows]), np.linalg.solve(root, offsets)
        linked = loadings.any(axis=1)  # the others would only change the rounding, which matching points magnifies
        return loadings[linked], readings[linked]

    def estimate(
        self, name: str, coefficients: Floats, root: Floats, given: Mapping[str, float | str] | None = None
    ) -> Estimate:
        """From coefficients with covariance root·rootᵀ, and the variables that were given."""
        variable, own = self.find(name)
        rows, offsets = self._given(given or {})
        shared = np.linalg.solve(self.unexplained[np.ix_(rows, rows)], self.unexplained[np.ix_(rows, own)]).T
        loadings = self.loadings[own] - shared @ self.loadings[rows]
        mean = self.means[own] + shared @ offsets + loadings @ coefficients
        if not variable.levels:
            noise = self.unexplained[own[0], own[0]] - float((shared @ self.unexplained[rows, own[0]])[0])
            return Estimate(variable.name, float(mean[0]), math.sqrt(max(noise + ((loadings @ root) ** 2).sum(), 0)))
        # The expected indicator is the probability; a linear model can overshoot, and is never sure.
        doubt = 0.0 if own[0] in rows else 0.02
        chances = np.clip(np.append(1 - mean.sum(), mean), doubt, 1)
        probabilities = dict(zip(variable.levels, (chances / chances.sum()).tolist(), strict=True))
        return Estimate(variable.name, variable.levels[int(chances.argmax())], probabilities=probabilities)
