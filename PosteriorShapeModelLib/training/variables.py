"""Linking patient variables to the modes of a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..gaussian.subject_groups import related_groups
from ..gaussian.variables import Variable, VariableModel
from ..geometry.arrays import Floats, Integers
from ..geometry.connectivity import groups as joined_groups
from ..model.shape_model import Prior

Cell = float | str | None

FEWEST_PEOPLE = 6
MOST_LEVELS = 12
_CHANCE = 0.01
_SHUFFLES = 2000
_SIGNAL_TO_NOISE = np.geomspace(0.02, 200, 25)
_LEAST_UNEXPLAINED = 0.02
_FARTHEST_IN_SPREADS = 4.0  # about eight standard deviations


@dataclass(frozen=True, eq=False)
class _Row:
    """One number's regression on the coefficients, and each person's leave-one-out miss (NaN if unknown)."""

    mean: float
    loadings: Floats
    misses: Floats


def with_variables(
    model: Prior, columns: Mapping[str, Sequence[Cell]], *, people: Sequence[object] | None = None
) -> Prior:
    """The model with patient variables. Each column has a value, or None, for each training shape.

    people: who each shape is from. Shapes that look like one person's are taken together anyway.
    Columns that cannot be used are named, with the reason, in `description.records["variables"]`.
    """
    if not isinstance(model, Prior) or model.scores is None:
        raise InputError("the model does not hold its training shapes, so variables cannot be linked to it.")
    owners = _owners(model, people)
    members = (owners == np.arange(owners.max() + 1)[:, None]).astype(float)
    scores = members @ model.scores / members.sum(axis=1, keepdims=True)
    variables, rows, left_out = [], [], {}
    for name, cells in columns.items():
        if len(cells) != len(owners):
            raise InputError(f"'{name}' has {len(cells)} values for {len(owners)} training shapes.")
        variable, values = _encoded(name, cells)
        if not variable.levels:
            check_plausible(name, cells)
        with np.errstate(invalid="ignore"):
            values = members @ np.nan_to_num(values) / (members @ np.isfinite(values))
        if reason := _why_unusable(variable, values):
            left_out[name] = reason
            continue
        own = [_regression(scores, model.variances, column) for column in values.T]
        variables.append(replace(variable, informative=any(row.loadings.any() for row in own)))
        rows += own
    if not variables:
        reasons = "; ".join(f"'{name}' {reason}" for name, reason in left_out.items())
        raise InputError(f"no column can be used as a variable: {reasons or 'there are none'}.")
    linked = VariableModel(
        tuple(variables), np.array([r.mean for r in rows]), np.array([r.loadings for r in rows]), _unexplained(rows)
    )
    records = {**model.description.records, "variables": {"left_out": left_out}}
    return replace(model, variables=linked).with_description(records=records)


def check_plausible(name: str, cells: Sequence[Cell]) -> None:
    """One height in metres, or 999 for unknown, would silently hide a variable's link to the shape."""
    numbers = np.array([cell for cell in cells if isinstance(cell, int | float | np.number) and cell == cell])
    if len(np.unique(numbers)) < FEWEST_PEOPLE:
        return
    low, middle, high = np.quantile(numbers, (0.15, 0.5, 0.85), method="nearest")
    farthest = numbers[np.abs(numbers - middle).argmax()]
    if abs(farthest - middle) > _FARTHEST_IN_SPREADS * (high - low) > 0:
        raise InputError(
            f"'{name}' has the value {farthest:g}, far from the others (mostly {low:g} to {high:g}); "
            "correct it, or leave the cell empty if it is unknown."
        )


def _owners(model: Prior, people: Sequence[object] | None) -> Integers:
    """Two sides of one person would otherwise explain each other's value of any variable."""
    alike = related_groups(model.training_shapes, model.mean)
    if people is None:
        return alike
    firsts = [list(labels).index(label) for labels in (alike, people) for label in labels]
    return joined_groups(len(alike), np.tile(np.arange(len(alike)), 2), np.array(firsts))


def _encoded(name: str, cells: Sequence[Cell]) -> tuple[Variable, Floats]:
    given = [None if cell in (None, "") or cell != cell else cell for cell in cells]
    levels = {str(cell).strip().casefold(): str(cell).strip() for cell in given if cell is not None}
    is_category = any(isinstance(cell, str) for cell in given)
    variable = Variable(name, tuple(levels[key] for key in sorted(levels)) if is_category else ())
    unknown = np.full(variable.width, np.nan)
    return variable, np.array([unknown if cell is None else variable.encode(cell) for cell in given])


def _why_unusable(variable: Variable, values: Floats) -> str:
    known = values[np.isfinite(values).all(axis=1)]
    if len(known) < FEWEST_PEOPLE:
        return f"is known for {len(known)} people, and {FEWEST_PEOPLE} are needed"
    if not known.size or not np.ptp(known, axis=0).any():
        return "is the same for everyone"
    if len(variable.levels) > min(MOST_LEVELS, len(known) / 2):
        return "is free text, or has too many categories for the people"
    return ""


def _regression(scores: Floats, variances: Floats, values: Floats) -> _Row:
    """Ridge regression on the shape, kept only if shuffled values almost never do as well.

    With more modes than people a plain regression explains any column, be it random numbers.
    """
    known = np.isfinite(values)
    count, centre = int(known.sum()), scores[known].mean(axis=0)
    offsets, given = scores[known] - centre, values[known] - values[known].mean()
    weighted = offsets * variances / np.mean((offsets**2 * variances).sum(axis=1))
    strengths, axes = np.linalg.eigh(weighted @ offsets.T)
    spreads = 1 + _SIGNAL_TO_NOISE[:, None] * strengths.clip(0)
    shuffled = np.random.default_rng(0).permuted(np.tile(given, (_SHUFFLES, 1)), axis=1)
    squares = (np.vstack([given, shuffled]) @ axes) ** 2 @ (1 / spreads).T
    likelihoods = -(count - 1) * np.log(squares + 1e-300) - np.log(spreads).sum(axis=1)
    best = likelihoods.max(axis=1)
    linked = np.mean(best[1:] >= best[0] - 1e-9) < _CHANCE
    ratio = _SIGNAL_TO_NOISE[likelihoods[0].argmax()] * linked
    inverse = axes / (1 + ratio * strengths.clip(0)) @ axes.T
    loadings = ratio * weighted.T @ inverse @ given
    misses = np.full(len(values), np.nan)
    misses[known] = inverse @ given / (np.diag(inverse) - 1 / count)
    # Few people also leave the size of the misses unsure.
    widened = misses * np.sqrt((count - 1) / (count - 3))
    floor = np.sqrt(_LEAST_UNEXPLAINED * given.var() / max(np.nanmean(widened**2), 1e-300))
    return _Row(float(values[known].mean() - centre @ loadings), loadings, widened * max(floor, 1))


def _unexplained(rows: list[_Row]) -> Floats:
    """The covariance of the misses. A variable with no link to the shape must not gain one through another."""
    misses = np.array([row.misses for row in rows])
    sds = np.sqrt(np.nanmean(misses**2, axis=1)).clip(1e-12)
    standard, known = np.nan_to_num(misses) / sds[:, None], np.isfinite(misses).astype(float)
    linked = np.array([row.loadings.any() for row in rows])
    correlations = standard @ standard.T / (known @ known.T + len(rows)) * np.outer(linked, linked)
    np.fill_diagonal(correlations, 1)
    strengths, axes = np.linalg.eigh(correlations)
    return (axes * strengths.clip(0.05)) @ axes.T * np.outer(sds, sds)
