"""From variables and people to the rows and columns of a linear model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ..errors import InputError
from ..findings import Finding, FindingKind
from ..gaussian.variables import Variable
from ..geometry.arrays import Floats, Integers, Mask
from ..thresholds import Statistics
from ..training.variables import FEWEST_PEOPLE, Cell, as_text, check_plausible, encoded
from .cohort import Cohort
from .permutation import Hypothesis
from .terms import SIZE

SCANS_LEFT_OUT = FindingKind("scans-not-compared", "info", "Left out for {cause}: {scans}.")
NOTHING_TO_ADJUST = FindingKind(
    "nothing-to-adjust", "info", "There is nothing to adjust for in {variable}: it is the same for {whom}."
)

_FEWEST_IN_GROUP = 3
_FEWEST_RESIDUAL_FREEDOM = 3


@dataclass(frozen=True, eq=False)
class Predictor:
    """A variable, with its `values` (a row for each shape that is used) as the linear model takes them."""

    variable: Variable
    values: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """`averaging` (rows × shapes) makes the rows: people, or if `within`, the bones of people who have several.

    `predictors` begin with the tested one, and `row_people` says whose each row is.
    """

    predictors: Sequence[Predictor]
    used: Mask
    averaging: Floats
    row_people: Integers
    within: bool
    findings: Sequence[Finding] = ()

    def rows(self, per_shape: Floats) -> Floats:
        """Centred, and flattened, from an array with an entry for every shape of the cohort."""
        return self._centring @ self.averaging @ per_shape.reshape(len(self.used), -1)

    @property
    def _centring(self) -> Floats:
        alike = self.row_people[:, None] == self.row_people if self.within else np.ones((len(self.row_people),) * 2)
        return np.eye(len(alike)) - alike / alike.sum(axis=1)

    def columns(self, predictor: Predictor) -> Floats:
        return self._centring @ self.averaging[:, self.used] @ predictor.values

    def hypothesis(self, position: int = 0) -> Hypothesis:
        """That one predictor adds nothing to all the others."""
        columns = [self.columns(predictor) for predictor in self.predictors]
        tested = columns.pop(position)
        return Hypothesis(tested, np.hstack([tested[:, :0], *columns]), self.row_people if self.within else None)


def design_for(cohort: Cohort, titles: Sequence[str], groups: Sequence[str] = (), *, paired: bool = False) -> Design:
    """For the first of the variables, adjusted for the others. `paired` prefers to compare within people."""
    cells = [cohort.cells(title) for title in titles]
    if groups:
        cells[0] = _among(titles[0], cells[0], groups)
    used = np.array([all(cell is not None for cell in row) for row in zip(*cells, strict=True)])
    _check_enough(titles, len(set(cohort.people[used])))

    def predictors_among(shapes: Mask) -> list[Predictor]:
        return [
            _predictor(title, list(compress(own, shapes)), groups if title == titles[0] else ())
            for title, own in zip(titles, cells, strict=True)
        ]

    predictors, people = predictors_among(used), cohort.people[used]
    varying, share = _variation_within(predictors[0].values, people)
    within = len(varying) >= FEWEST_PEOPLE and (paired or share >= Statistics.within_share)
    if not within and share > 1 - Statistics.within_share:
        raise InputError(
            f"'{titles[0]}' differs between the bones of {len(varying)} people, and {FEWEST_PEOPLE} are needed."
        )
    findings = []
    if unknown := [name for name, known in zip(cohort.names, used, strict=True) if not known]:
        cause = "a missing value or another group" if groups else "a missing value"
        findings.append(SCANS_LEFT_OUT(cause=cause, scans=unknown))
    if within and not (kept := np.isin(people, varying)).all():
        unpaired = [cohort.names[index] for index in np.flatnonzero(used)[~kept]]
        findings.append(SCANS_LEFT_OUT(cause=f"want of a bone of that person with another {titles[0]}", scans=unpaired))
        used[used] = kept
        predictors, people = predictors_among(used), people[kept]
    # Repeated scans of one bone make one row.
    keys = np.column_stack([people, predictors[0].values]) if within else people[:, None]
    distinct, row_of = np.unique(keys, axis=0, return_inverse=True)
    averaging = np.zeros((len(distinct), len(used)))
    averaging[row_of.ravel(), np.flatnonzero(used)] = 1
    averaging /= averaging.sum(axis=1, keepdims=True)
    return _checked(Design(predictors, used, averaging, distinct[:, 0].astype(np.int64), within, findings), people)


def _among(title: str, cells: Sequence[Cell], groups: Sequence[str]) -> list[Cell]:
    wanted = {group.casefold() for group in groups}
    present = {as_text(cell).casefold(): as_text(cell) for cell in cells if cell is not None}
    if len(wanted) < max(2, len(groups)):
        raise InputError("name two or more groups, each once.")
    if absent := [group for group in groups if group.casefold() not in present]:
        raise InputError(
            f"'{title}' has no group '{absent[0]}'; its values are: {', '.join(sorted(present.values()))}."
        )
    return [as_text(cell) if cell is not None and as_text(cell).casefold() in wanted else None for cell in cells]


def _predictor(title: str, cells: Sequence[Cell], order: Sequence[str]) -> Predictor:
    """A number with two values, such as 0 and 1, names two groups. Size counts by its logarithm."""
    variable, values = encoded(title, cells)
    if title == SIZE and not variable.levels:
        return Predictor(variable, np.log(values))
    if order:
        spelt = {level.casefold(): level for level in variable.levels}
        variable = Variable(title, tuple(spelt[key] for group in order if (key := group.casefold()) in spelt))
        return Predictor(variable, np.array([variable.encode(as_text(cell)) for cell in cells]))
    if not variable.levels and len(both := np.unique(values)) == 2:
        return Predictor(Variable(title, tuple(map(as_text, both))), (values == both[1]).astype(float))
    check_plausible(title, cells)
    return Predictor(variable, values)


def _variation_within(values: Floats, people: Integers) -> tuple[Integers, float]:
    """The people whose bones differ in a variable, and the share of its variance that lies within people."""
    same = people[:, None] == people
    differing = (same & (values[:, None] != values).any(axis=2)).any(axis=1)
    if not differing.any():
        return people[:0], 0.0
    offsets = values - same @ values / same.sum(axis=1, keepdims=True)
    return np.unique(people[differing]), float((offsets**2).sum() / ((values - values.mean(axis=0)) ** 2).sum())


def members(predictor: Predictor, people: Integers) -> dict[str, int]:
    """How many people have a bone in each group."""
    level_of = predictor.values @ np.arange(1, predictor.values.shape[1] + 1)
    return {level: len(set(people[level_of == index])) for index, level in enumerate(predictor.variable.levels)}


def _check_enough(titles: Sequence[str], count: int) -> None:
    if count < FEWEST_PEOPLE:
        raise InputError(f"{count} people have a value for {' and '.join(titles)}, and {FEWEST_PEOPLE} are needed.")


def _checked(design: Design, people: Integers) -> Design:
    """Without the adjustments that have nothing to adjust."""
    tested, name = design.predictors[0], design.predictors[0].variable.name
    kept: list[Predictor] = []
    findings, columns = list(design.findings), np.zeros((len(design.row_people), 0))
    for predictor in design.predictors:
        own, title = design.columns(predictor), predictor.variable.name
        if np.abs(own).max(initial=0) <= 1e-7 * np.abs(predictor.values).max(initial=0):
            if predictor is tested:
                raise InputError(f"'{name}' is the same for everyone who is compared.")
            whom = "both bones of each person" if design.within else "everyone"
            findings.append(NOTHING_TO_ADJUST(variable=title, whom=whom))
            continue
        columns = np.hstack([columns, own / np.abs(own).max()])
        if np.linalg.matrix_rank(columns, tol=1e-6) < columns.shape[1]:
            if predictor is tested:
                raise InputError(f"the groups of '{name}' cannot all be compared at once; choose two (--groups).")
            earlier = " and ".join(each.variable.name for each in kept)
            raise InputError(f"'{title}' repeats what {earlier} tells, so their effects cannot be told apart.")
        kept.append(predictor)
    for level, count in members(tested, people).items():
        if count < _FEWEST_IN_GROUP:
            raise InputError(
                f"the group '{level}' of '{name}' has only {count}, and {_FEWEST_IN_GROUP} people are needed; "
                "correct it, or choose the other groups (--groups)."
            )
    design = replace(design, predictors=kept, findings=findings)
    if design.hypothesis().residual_freedom < _FEWEST_RESIDUAL_FREEDOM:
        raise InputError(f"{len(set(people))} people are too few for so many variables and groups.")
    return design
