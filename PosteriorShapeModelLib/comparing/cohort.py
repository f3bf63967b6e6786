"""The shapes to be compared, with who each is from and what is known of them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..findings import Finding, FindingKind
from ..geometry.arrays import Floats, Integers
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..training.training_record import centroid_size, centroid_sizes, training_names
from ..training.variables import MOST_LEVELS, Cell
from .subjects import people_of, sides_of
from .terms import ASYMMETRY, SIDE, SIZE

FEW_MODES = FindingKind(
    "few-modes",
    "warning",
    "The model has {modes} modes for {shapes} shapes. If it was truncated, a difference in the modes that were "
    "dropped cannot be found.",
)

_SIZE_NAMES = re.compile(r"(centroid )?size( mm)?")


@dataclass(frozen=True, eq=False)
class Cohort:
    """`shapes` (n×N×3) are aligned and of one side, and `sizes` are their scans' centroid sizes (NaN if unknown).

    `shared_error` is, in mm at each vertex, the error of a difference that no number of people averages out.
    """

    names: Sequence[str]
    shapes: Floats
    mean: Surface
    people: Integers
    sides: Sequence[str | None]
    sizes: Floats
    columns: Mapping[str, Sequence[Cell]]
    findings: Sequence[Finding] = ()
    shared_error: Floats | float = 0.0

    @classmethod
    def of(cls, model: Prior) -> Cohort:
        shapes = model.training_shapes
        people, findings = people_of(model, shapes)
        if model.rank < len(shapes) - 1:
            findings.append(FEW_MODES(modes=model.rank, shapes=len(shapes)))
        columns = model.description.records.get("variables", {}).get("values", {})
        sizes = centroid_sizes(model)
        return cls(training_names(model), shapes, model.mean, people, sides_of(model), sizes, columns, findings)

    def title_of(self, name: str) -> str:
        """A column's title, as typed in any letter case; failing that, `SIZE`, `SIDE` or `ASYMMETRY`."""
        wanted = _loose(name)
        if name in self.columns:
            return name
        for title in (*self.columns, SIDE, ASYMMETRY):
            if _loose(title) == wanted:
                return title
        if _SIZE_NAMES.fullmatch(wanted):
            return SIZE
        if not self.columns:
            raise InputError(
                f"the model does not hold its shapes' values of '{name}'; give their table (--variables), "
                "or compare by size or side."
            )
        raise InputError(
            f"there is no variable '{name}'; the variables are: {', '.join(self.columns)}, size and side. "
            f"Free text, or a column of more than {MOST_LEVELS} categories, is no variable."
        )

    def cells(self, title: str) -> Sequence[Cell]:
        if title in self.columns:
            return self.columns[title]
        if title != SIZE:
            return self.sides
        if np.isnan(self.sizes).any():
            raise InputError("size was removed from this model and the scans' sizes were not kept; build it again.")
        return self.sizes.tolist()

    def at_one_size(self) -> Cohort:
        sizes = np.array([centroid_size(shape) for shape in self.shapes])
        # Each about its own centre, or the scaling would leave a shift that follows the size.
        shapes = self.shapes - np.average(self.shapes, axis=1, weights=self.mean.vertex_areas, keepdims=True)
        shapes *= (sizes.mean() / sizes)[:, None, None]
        shapes += self.mean.centroid
        return replace(self, shapes=shapes, mean=self.mean.with_vertices(shapes.mean(axis=0)))


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()
