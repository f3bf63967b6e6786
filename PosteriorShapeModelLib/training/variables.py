"""Patient variables in a model: each training shape's values, and their link to the modes."""

from __future__ import annotations

import re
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
_PERSON_TITLE = re.compile(r"(person|subject|patient|individual|participant|donor|animal)[ _-]?(id|name|no)?", re.I)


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
    model = with_values(model, columns, rows=people)
    columns, stated = _without_people(columns)
    # Two sides of one person would otherwise explain each other's value of any variable.
    owners = joined_people(related_groups(model.training_shapes, model.mean), people, stated)
    members = (owners == np.arange(owners.max() + 1)[:, None]).astype(float)
    scores = members @ model.scores / members.sum(axis=1, keepdims=True)
    variables, rows, left_out = [], [], {}
    for name, cells in columns.items():
        variable, values = encoded(name, cells)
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
    record = {**model.description.records["variables"], "left_out": left_out}
    model = model.with_description(records={**model.description.records, "variables": record})
    if not variables:
        # Which side is affected tells nothing of a person, but can be compared.
        if any(_differs_within(record["values"].get(name, ()), owners) for name in columns):
            return replace(model, variables=None)
        raise _none_usable(left_out)
    linked = VariableModel(
        tuple(variables), np.array([r.mean for r in rows]), np.array([r.loadings for r in rows]), _unexplained(rows)
    )
    return replace(model, variables=linked)


def with_values(
    model: Prior,
    columns: Mapping[str, Sequence[Cell]],
    *,
    rows: Sequence[object] | None = None,
    people: Sequence[object] | None = None,
) -> Prior:
    """The model with each training shape's values in `description.records["variables"]`, for comparing.

    Shapes with the same entry in `rows` are one person's, and others may be. `people`, or a column
    such as "person", says in full who is who. Only numbers are kept of both, and no free text.
    """
    count = 0 if model.scores is None else len(model.scores)
    for name, cells in {**columns, "people": rows if people is None else people}.items():
        if cells is not None and len(cells) != count:
            raise InputError(f"'{name}' has {len(cells)} values for {count} training shapes.")
    columns, stated = _without_people(columns)
    record = dict(model.description.records.get("variables", {}))
    owners = joined_people(range(count), rows, people, stated)
    replaced = {name.casefold() for name in columns}
    values = {name: cells for name, cells in record.get("values", {}).items() if name.casefold() not in replaced}
    for name, cells in columns.items():
        own = _plain(cells)
        known = {owner for owner, cell in zip(owners, own, strict=True) if cell is not None}
        if not _is_free_text(encoded(name, own)[0], len(known)):
            values[name] = own
    for key, labels in (("rows", rows), ("people", stated if people is None else people)):
        if labels is not None:
            record[key] = joined_people(labels, rows).tolist()
    return model.with_description(records={**model.description.records, "variables": {**record, "values": values}})


def joined_people(*labellings: Sequence[object] | Integers | None) -> Integers:
    """A number for each shape, shared by those that have one label in any of the labellings. None is no label."""
    given = [list(labels) for labels in labellings if labels is not None]
    firsts = [at if label is None else labels.index(label) for labels in given for at, label in enumerate(labels)]
    count = len(given[0])
    return joined_groups(count, np.tile(np.arange(count), len(given)), np.array(firsts))


def check_columns(columns: Mapping[str, Sequence[Cell]]) -> None:
    """Refuse what `with_variables` would, as far as that shows without the shapes."""
    columns = _without_people(columns)[0]
    for name, cells in columns.items():
        check_plausible(name, cells)
    reasons = {name: _why_unusable(*encoded(name, cells)) for name, cells in columns.items()}
    if all(reasons.values()):
        raise _none_usable(reasons)


def _none_usable(left_out: Mapping[str, str]) -> InputError:
    reasons = "; ".join(f"'{name}' {reason}" for name, reason in left_out.items())
    return InputError(f"no column can be used as a variable: {reasons or 'there are none'}.")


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


def names_people(title: str, cells: Sequence[Cell]) -> bool:
    """A column "patient" of yes and no is a variable."""
    return bool(_PERSON_TITLE.fullmatch(title)) and len(set(_plain(cells)) - {None}) >= FEWEST_PEOPLE


def _without_people(columns: Mapping[str, Sequence[Cell]]) -> tuple[dict[str, Sequence[Cell]], list[Cell] | None]:
    """The variables, and the cells of the column that says who is who."""
    titles = [title for title, cells in columns.items() if names_people(title, cells)]
    variables = {title: cells for title, cells in columns.items() if title not in titles}
    return variables, _plain(columns[titles[0]]) if titles else None


def _plain(cells: Sequence[Cell]) -> list[Cell]:
    """As JSON holds them."""
    return [
        None if cell in (None, "") or cell != cell else str(cell) if isinstance(cell, str) else float(cell or 0)
        for cell in cells
    ]


def _differs_within(cells: Sequence[Cell], owners: Integers) -> bool:
    known = {(owner, cell) for owner, cell in zip(owners, cells, strict=False) if cell is not None}
    return len(known) - len(dict(known)) >= FEWEST_PEOPLE


def _is_free_text(variable: Variable, known: int) -> bool:
    return len(variable.levels) > min(MOST_LEVELS, known / 2)


def as_text(cell: Cell) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell).strip()


def encoded(name: str, cells: Sequence[Cell]) -> tuple[Variable, Floats]:
    """A row for each cell, of NaN where it is empty."""
    given = _plain(cells)
    levels = {as_text(cell).casefold(): as_text(cell) for cell in given if cell is not None}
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
    if _is_free_text(variable, len(known)):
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
