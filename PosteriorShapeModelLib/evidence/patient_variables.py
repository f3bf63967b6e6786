"""Numbers and categories that are known of the patient, such as height or sex."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..findings import Finding, FindingKind
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Observations, Probes
from ..gaussian.population import Population
from ..geometry.arrays import Floats
from .protocols import Evidence, Residuals, Term

_NO_LINK = FindingKind("no-link", "info", "The training shapes showed no link to {name}, so it changes nothing.")


@dataclass(frozen=True, eq=False, init=False)
class Variables(Evidence):
    """Values of the model's patient variables, as keywords or as a mapping. None means unknown."""

    kind = "variables"
    lies_on_surface = False
    frame = None

    values: Mapping[str, float | str]

    def __init__(self, values: Mapping[str, float | str | None] | None = None, /, **named: float | str | None) -> None:
        given = {name: value for name, value in {**(values or {}), **named}.items() if value not in (None, "")}
        self._fill(values={name: own.item() if isinstance(own, np.generic) else own for name, own in given.items()})

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> VariablesTerm | None:
        return VariablesTerm(items, model) if given_variables(items) else None

    def to_record(self) -> dict[str, Any]:
        return {"values": list(self.values.items())}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(dict(record["values"]))


def given_variables(evidence: Iterable[Evidence]) -> dict[str, float | str]:
    """A later value replaces an earlier one of the same name, in any letter case."""
    pairs = (pair for item in Variables.among(evidence) for pair in item.values.items())
    return dict({name.strip().casefold(): (name, value) for name, value in pairs}.values())


class VariablesTerm(Term):
    """A row for each number. It loads on the modes, and has a site that only the scaling moves."""

    def __init__(self, items: Sequence[Variables], model: Population) -> None:
        super().__init__(items, model)
        self._values = given_variables(items)
        model.need_variables().observe(self._values)  # refuses bad values at once

    def observe(self, shape: CurrentShape, slack_mm: float) -> tuple[Observations, Floats]:
        loadings, readings = self.model.need_variables().observe(self._values)
        count, sites = len(readings), self.model.vertex_sites
        along = np.tile([1.0, 0.0, 0.0], (count, 1))
        positions = (loadings @ self.model.coefficients_of_growth)[:, None] * along
        sites = replace(sites, positions=positions, amplitudes=np.zeros((count, len(sites.lengths))))
        probes = Probes(sites, along, loadings, np.zeros((count, 0)))
        return Observations(probes, readings, np.ones(count)), positions

    def findings(self, residuals: Residuals | None) -> Iterator[Finding]:
        variables = self.model.need_variables()
        return (_NO_LINK(name=name) for name in self._values if not variables.find(name)[0].informative)

    @property
    def suspect(self) -> str:
        return f" Or {', '.join(self._values)} may be wrong."
