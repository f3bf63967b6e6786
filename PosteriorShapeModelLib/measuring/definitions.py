"""The measurements that a model carries: checking them, storing them, and working them out on shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.description import Description
from ..model.shape_model import Posterior, Prior, ShapeModel
from .elements import Directed, Element, Patch, Point, Quantity
from .formulas import Call, Formula, names_in, parse
from .operations import apply
from .shapes import MeasuredShape, Parts

_Model = TypeVar("_Model", bound=ShapeModel)
Definitions = Mapping[str, Mapping[str, Any]]

_MOST_DEFINITIONS = 150
_DEEPEST = 40
_FIELDS: dict[str, Any] = {
    "formula": str,
    "meaning": str,
    "source": str,
    "landmark": str,
    "allowance": int | float,
    "if_predicted": dict,
}
_WORKED_OUT = ("uses", "unit", "range")


def with_measurements(model: _Model, definitions: Mapping[str, str | Mapping[str, Any]]) -> _Model:
    """A copy that also carries these, each a formula or a mapping with a `formula`. A name that exists is replaced.

    Call it again after landmarks or regions have changed: it renews the training shapes' ranges.
    """
    about = model.description
    merged = {**usable(about), **{name.strip(): _checked(name, given) for name, given in definitions.items()}}
    if len(merged) > _MOST_DEFINITIONS:
        raise InputError(f"a model carries at most {_MOST_DEFINITIONS} definitions, not {len(merged)}.")
    stored = {name: _checked(name, merged[name]) | {"uses": uses} for name, uses in _uses(merged, about).items()}
    on_mean = evaluator(stored, MeasuredShape(model.mean, about).parts(regions_used(stored, about)))
    for name in stored:
        with blaming(f"'{name}'"):
            if not stored[name]["uses"]:
                raise InputError("it rests on no landmark or region.")
            if (mark := stored[name].get("landmark")) and not (
                mark in about.landmarks and isinstance(on_mean(name), Point)
            ):
                raise InputError(f"only a point can stand for a landmark, and '{mark}' must be one of the model's.")
            if unused := set(stored[name].get("if_predicted", ())) - set(stored[name]["uses"]):
                raise InputError(f"it does not rest on '{unused.pop()}', which if_predicted names.")
            if not _is_finite(on_mean(name)):
                raise InputError("it has no value on the mean shape; a line may have no length, or a plane no cut.")
        if isinstance(quantity := on_mean(name), Quantity):
            stored[name]["unit"] = quantity.unit
    for name, values in _on_training_shapes(model, stored).items():
        stored[name]["range"] = [min(values), max(values)]
    return model.with_description(measurements=stored)


def without_measurement(model: _Model, name: str) -> _Model:
    carried = dict(model.description.measurements)
    if carried.pop(name, None) is None:
        raise InputError(f"the model carries no measurement '{name}'.")
    if users := [other for other, own in carried.items() if name in names_in(parse(own["formula"]))]:
        raise InputError(f"'{name}' is part of '{users[0]}'; remove that first.")
    return model.with_description(measurements=carried)


def usable(about: Description) -> Definitions:
    """Those whose landmarks and regions the model still has."""
    known = {*about.landmarks, *about.regions}
    return {name: own for name, own in about.measurements.items() if known.issuperset(own["uses"])}


def regions_used(definitions: Definitions, about: Description) -> list[str]:
    return [name for name in about.regions if any(name in own["uses"] for own in definitions.values())]


def evaluator(definitions: Definitions, parts: Parts) -> Callable[[str], Element]:
    """What a name stands for on these shapes. Each is worked out once."""

    def value_of(formula: Formula) -> Element:
        if isinstance(formula, Call):
            return apply(formula.operation, [value_of(argument) for argument in formula.arguments])
        return named(formula) if isinstance(formula, str) else formula

    @cache
    def named(name: str) -> Element:
        if name in definitions:
            return value_of(parse(definitions[name]["formula"]))
        return parts.landmarks.get(name) or parts.regions[name]

    return named


def _on_training_shapes(model: ShapeModel, definitions: Definitions) -> dict[str, list[float]]:
    prior, found = model.prior if isinstance(model, Posterior) else model, defaultdict(list)
    if definitions and isinstance(prior, Prior) and prior.scores is not None:
        about = prior.description
        for scores in prior.scores:
            parts = MeasuredShape(prior.instance(scores), about).parts(regions_used(definitions, about))
            for name, element in zip(definitions, map(evaluator(definitions, parts), definitions), strict=True):
                if isinstance(element, Quantity) and _is_finite(element):
                    found[name].append(float(element.values[0]))
    return found


def _checked(name: str, given: object) -> dict[str, Any]:
    fields: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"formula": given}
    for key in _WORKED_OUT:
        fields.pop(key, None)
    with blaming(f"'{name}'"):
        if not name.strip():
            raise InputError("a measurement needs a name.")
        if unknown := fields.keys() - _FIELDS.keys():
            raise InputError(f"there is no field '{unknown.pop()}'; the fields are: {', '.join(_FIELDS)}.")
        if "formula" not in fields or not all(isinstance(value, _FIELDS[key]) for key, value in fields.items()):
            raise InputError(
                "it needs a formula; all its fields are text in quotes, but for allowance and if_predicted."
            )
        if not 0 <= fields.get("allowance", 0) < np.inf:
            raise InputError("the allowance is a standard deviation, so it cannot be negative.")
        if not all(
            isinstance(each, int | float) and 1 <= each < 100 for each in fields.get("if_predicted", {}).values()
        ):
            raise InputError("if_predicted holds factors from 1 to 100, as in { head = 1.5 }.")
    return fields


def _uses(definitions: Definitions, about: Description) -> dict[str, list[str]]:
    """For each definition, the landmarks and regions that it rests on."""
    found: dict[str, set[str]] = {}

    def uses(name: str, chain: tuple[str, ...]) -> set[str]:
        homes = [kind for kind in (definitions, about.landmarks, about.regions) if name in kind]
        with blaming(f"'{(chain or [name])[-1]}'"):
            if not homes:
                known = ", ".join([*about.landmarks, *about.regions, *definitions]) or "none"
                raise InputError(f"the model has nothing named '{name}'; its names are: {known}.")
            if len(homes) > 1:
                raise InputError(f"'{name}' names more than one landmark, region or measurement; rename one.")
            if name in chain or len(chain) > _DEEPEST:
                raise InputError(f"it is defined by way of itself, or through more than {_DEEPEST} others.")
        if name not in definitions:
            return {name}
        if name not in found:
            with blaming(f"'{name}'"):
                inner = list(names_in(parse(definitions[name]["formula"])))
            found[name] = set().union(*(uses(part, (*chain, name)) for part in inner))
        return found[name]

    return {name: sorted(uses(name, ())) for name in definitions}


def _is_finite(element: Element) -> bool:
    match element:
        case Point(values) | Directed(direction=values) | Quantity(values) | Patch(centroid=values):
            return bool(np.isfinite(values).all())
    return True
