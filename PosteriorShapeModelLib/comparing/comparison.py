"""How shape depends on one variable, adjusted for others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..errors import InputError
from ..findings import Finding, FindingKind
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..model.shape_model import Posterior, Prior, ShapeModel
from ..progress import Progress, silent
from ..thresholds import Statistics
from ..training.variables import Cell, with_values
from .asymmetry import Asymmetry, asymmetry_of
from .cohort import Cohort
from .design import Design, Predictor, design_for, members
from .difference_map import DifferenceMap, difference_map
from .mirroring import AS_SCANNED, MIRRORED, with_mirror_images
from .permutation import Hypothesis, p_values
from .terms import ASYMMETRY, SIDE, SIZE

SEVERAL_GROUPS = FindingKind(
    "several-groups",
    "info",
    "The tests are of all {count} groups together. The shapes and differences are those of the two that lie farthest "
    "apart, {first} and {second}; choose two groups to test a pair.",
)
UNLIKE_SPREAD = FindingKind(
    "unlike-spread",
    "warning",
    "The small group {group} has {ratio:.1f} times the others' variance. A small p-value may come from that, and not "
    "from its mean shape.",
)

PERMUTATIONS = 4999
_FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS = 99, 1_000_000
_ENDS = (0.05, 0.95)  # the quantiles of a number at which the two shapes stand


@dataclass(frozen=True, eq=False)
class TermTest:
    """What one variable explains besides all the others. `null` holds F for each shuffle."""

    variable: str
    freedom: int
    residual_freedom: int
    squares: float
    residual_squares: float
    total_squares: float
    f: float
    p: float
    null: Floats

    @property
    def r_squared(self) -> float:
        return self.squares / self.total_squares

    @property
    def partial_r_squared(self) -> float:
        """Of what the other variables leave."""
        return self.squares / (self.squares + self.residual_squares)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`tests` are of the whole shape, the first for the variable that was asked for.

    shapes: the two shapes by their labels, with the other variables at their means. `map` leads from the first to the
    second, and lies on `mean`. `groups` counts each group's people, and is empty for a regression.
    size_test: of the centroid size alone; None where that says nothing.
    """

    cohort: Cohort
    design: Design
    tests: Sequence[TermTest]
    size_test: TermTest | None
    shapes: Mapping[str, Surface]
    mean: Surface
    map: DifferenceMap
    groups: Mapping[str, int]
    asymmetry: Asymmetry | None
    size_removed: bool
    findings: Sequence[Finding]

    @property
    def p(self) -> float:
        return self.tests[0].p

    @property
    def r_squared(self) -> float:
        return self.tests[0].r_squared

    @property
    def notes(self) -> list[str]:
        return [finding.text for finding in self.findings]

    @property
    def people(self) -> int:
        return len(set(self.design.row_people))

    @property
    def scores(self) -> Floats:
        """Each shape's place along the difference, as a root mean square distance from the mean in mm."""
        first, second = (shape.vertices for shape in self.shapes.values())
        direction = (second - first).ravel() / (np.linalg.norm(second - first) * np.sqrt(len(first)) or 1)
        return self.cohort.shapes.reshape(-1, direction.size) @ direction - self.mean.vertices.ravel() @ direction


def compare(
    model: ShapeModel,
    by: str,
    adjust: str | Sequence[str] = (),
    *,
    columns: Mapping[str, Sequence[Cell]] | None = None,
    people: Sequence[object] | None = None,
    groups: Sequence[str] = (),
    remove_size: bool = False,
    permutations: int = PERMUTATIONS,
    progress: Progress = silent,
) -> Comparison:
    """Test the training shapes against a variable: one that the model holds, one of `columns`, "size" or "side".

    `columns` and `people` have an entry for each training shape. `groups` are the values of `by` to compare, in order.
    """
    if not _FEWEST_PERMUTATIONS <= permutations <= _MOST_PERMUTATIONS:
        raise InputError(f"the number of permutations must be from {_FEWEST_PERMUTATIONS} to {_MOST_PERMUTATIONS:,}.")
    prior = with_values(population_of(model), columns or {}, people=people)
    cohort = Cohort.of(prior)
    titles = [cohort.title_of(name) for name in (by, *([adjust] if isinstance(adjust, str) else adjust))]
    # Without a column of that name in the way, the built-in sides go by their usual name.
    titles = [SIDE if title == ASYMMETRY and cohort.title_of(SIDE) not in cohort.columns else title for title in titles]
    if repeated := [title for title in titles if titles.count(title) > 1]:
        raise InputError(f"'{repeated[0]}' is given twice.")
    if remove_size := remove_size or SIZE in titles:
        cohort = cohort.at_one_size()
    of_sides, symmetric = titles[0].casefold() in (SIDE, ASYMMETRY), False
    if of_sides and titles[0] not in cohort.columns and len(set(cohort.sides) - {None}) < 2:
        if titles[0] == ASYMMETRY:
            titles[0] = cohort.title_of(SIDE)
        elif prior.description.side:
            raise InputError("all the scans are of one side, so there is no asymmetry to measure.")
        else:
            cohort, symmetric, groups = with_mirror_images(cohort), True, (MIRRORED, AS_SCANNED)
    design = design_for(cohort, titles, [str(group).strip() for group in groups], paired=of_sides)
    compared = comparison_of(cohort, design, permutations, progress)
    if of_sides and design.within and len(compared.groups) == 2:
        compared = replace(compared, asymmetry=asymmetry_of(cohort, design, symmetric=symmetric))
    built_without_size = prior.description.records.get("build", {}).get("size_removed", False)
    return replace(compared, size_removed=remove_size or built_without_size)


def population_of(model: ShapeModel) -> Prior:
    prior = model.prior if isinstance(model, Posterior) else model
    if not isinstance(prior, Prior) or prior.scores is None:
        raise InputError("the model does not hold its training shapes, so there is nothing to compare.")
    return prior


def comparison_of(cohort: Cohort, design: Design, permutations: int, progress: Progress = silent) -> Comparison:
    tested, hypothesis = design.predictors[0], design.hypothesis()
    rows = design.rows(cohort.shapes)
    strengths, axes = np.linalg.eigh(rows @ rows.T)
    compact = axes * np.sqrt(strengths.clip(0))  # the same distances between rows, in as many columns as rows
    tests = [
        term_test(predictor.variable.name, design.hypothesis(position), compact, permutations)
        for position, predictor in enumerate(design.predictors)
    ]
    size_test, sizes = None, design.rows(np.log(cohort.sizes))
    if np.abs(hypothesis.residual_squares(sizes)).sum() > 1e-12:
        size_test = term_test(tested.variable.name, hypothesis, sizes, permutations)

    shares = design.averaging.mean(axis=0)
    mean = cohort.mean.with_vertices(np.tensordot(shares, cohort.shapes, 1))
    slopes = hypothesis.slopes(hypothesis.effects(rows))
    ends, usual = _ends(tested, slopes), shares[design.used] @ tested.values
    shapes = {label: mean.displaced(((values - usual) @ slopes).reshape(-1, 3)) for label, values in ends.items()}
    first, second = ends.values()
    along_normals = np.einsum("snd,nd->sn", rows.reshape(len(rows), -1, 3), mean.normals)
    found = difference_map(mean, along_normals, hypothesis, second - first, cohort.shared_error, permutations, progress)
    groups = members(tested, cohort.people[design.used])
    findings = [*cohort.findings, *design.findings]
    if len(groups) > 2:
        findings.append(SEVERAL_GROUPS(count=len(groups), first=[*shapes][0], second=[*shapes][1]))
    if groups and not design.within:
        findings += _unlike_spread(design, groups, compact)
    return Comparison(cohort, design, tests, size_test, shapes, mean, found, groups, None, False, findings)


def _unlike_spread(design: Design, groups: Mapping[str, int], responses: Floats) -> list[Finding]:
    """Shuffling takes the groups to vary alike, and is too ready to find a difference if a small one varies more."""
    tested, smallest = design.predictors[0], min(groups, key=groups.__getitem__)
    inside = design.averaging[:, design.used] @ (tested.values == tested.variable.encode(smallest)).all(axis=1) > 0.5
    if not 1 < inside.sum() <= len(inside) / 3:
        return []
    adjusted = design.hypothesis().adjusted(responses)
    own, others = (adjusted[rows].var(axis=0, ddof=1).sum() for rows in (inside, ~inside))
    if own < Statistics.most_variance_ratio * others:
        return []
    return [UNLIKE_SPREAD(group=smallest, ratio=float(own / others))]


def term_test(variable: str, hypothesis: Hypothesis, responses: Floats, permutations: int) -> TermTest:
    explained, residual = (hypothesis.effects(responses) ** 2).sum(), hypothesis.residual_squares(responses).sum()
    f, null = hypothesis.f_ratio(explained, residual), hypothesis.pooled_null(responses, permutations)
    squares = float(explained), float(residual), float((responses**2).sum())
    return TermTest(
        variable, hypothesis.freedom, hypothesis.residual_freedom, *squares, float(f), float(p_values(f, null)), null
    )


def _ends(tested: Predictor, slopes: Floats) -> dict[str, Floats]:
    """The label and the variable's values for each of the two shapes."""
    variable = tested.variable
    if variable.levels:
        codes = {level: variable.encode(level) for level in variable.levels}
        pair = max(combinations(codes, 2), key=lambda pair: np.linalg.norm((codes[pair[0]] - codes[pair[1]]) @ slopes))
        return {level: codes[level] for level in pair}
    ends = np.quantile(tested.values, _ENDS, axis=0)
    if ends[0] == ends[1]:
        ends = np.quantile(tested.values, (0, 1), axis=0)
    shown = np.exp(ends[:, 0]) if variable.name == SIZE else ends[:, 0]
    digits = next(digits for digits in range(4, 18) if f"{shown[0]:.{digits}g}" != f"{shown[1]:.{digits}g}")
    labels = [np.format_float_positional(value, digits, fractional=False, trim="-") for value in shown]
    return {f"{variable.name} {label}": values for label, values in zip(labels, ends, strict=True)}
