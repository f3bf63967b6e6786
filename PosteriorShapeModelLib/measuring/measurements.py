"""Measurements of a model's shape, each with its 95 % interval."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Floats, norm_rows
from ..model.shape_model import ShapeModel
from .definitions import evaluator, regions_used, usable
from .elements import Element, Point, Quantity
from .formulas import names_in, parse
from .laying import completed_shape, shape_of
from .operations import apply, sphere_of
from .shapes import MeasuredShape, Parts, RandomShapes

if TYPE_CHECKING:
    from ..fragments.completion import Completion

_FLATTEST_SPHERE = 4.0  # its radius over the region's
_LEAST_MEASURABLE = 0.8  # the share of the random shapes on which a measurement must have a value


@dataclass(frozen=True)
class Measurement:
    """The value on the likeliest shape, and the range that holds 95 % of the shapes the model allows.

    training_range: the least and the greatest value among the model's training shapes.
    given_share: how much of what it rests on lies on the patient's own surface.
    drawing: in LPS, the two ends of a length or the three points of an angle.
    """

    name: str
    value: float
    low: float
    high: float
    unit: str
    meaning: str = ""
    source: str = ""
    training_range: tuple[float, float] | None = None
    given_share: float = 0.0
    drawing: tuple[Floats, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(
        cls, name: str, likeliest: Quantity, random: Quantity, allowance: float = 0.0, factor: float = 1.0
    ) -> Measurement:
        """`random` starts with the mean, from which the other shapes deviate."""
        value, deviations = float(likeliest.values[0]), random.values[1:] - random.values[0]
        if likeliest.unit == "°":
            deviations = (deviations + 180) % 360 - 180
        deviations = factor * deviations + np.random.default_rng(2).normal(0, allowance, len(deviations))
        # A length or angle near its bound has all its draws on one side.
        low, high = np.nanquantile(deviations, (0.025, 0.975)).tolist()
        drawing = tuple(points[0] for points in likeliest.drawing)
        return cls(name, value, value + min(low, 0), value + max(high, 0), likeliest.unit, drawing=drawing)

    @property
    def summary(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("name", "value", "low", "high", "unit")}
        extras = ("meaning", "source", "training_range", "given_share")
        return fields | {name: getattr(self, name) for name in extras if getattr(self, name)}


@dataclass(frozen=True, eq=False)
class Sphere:
    """`centre` is in LPS; the true one is within `centre_within_mm` of it with 95 % probability."""

    name: str
    centre: Floats
    centre_within_mm: float
    typical_miss_mm: float
    radius: Measurement
    coordinates: tuple[Measurement, ...]

    @property
    def measurements(self) -> list[Measurement]:
        miss = Measurement(f"{self.name} centre, likely error", self.typical_miss_mm, 0.0, self.centre_within_mm, "mm")
        return [self.radius, *self.coordinates, miss]


@dataclass(frozen=True, eq=False)
class Measured:
    """What a model carries, on one shape. Positions are in LPS.

    points: the constructed points that have a meaning, such as the centre of the head.
    unmeasurable: the names of the measurements that the shape is too odd or too uncertain for.
    """

    measurements: list[Measurement]
    landmarks: dict[str, Floats]
    points: dict[str, Floats]
    unmeasurable: list[str]

    def __getitem__(self, name: str) -> Measurement:
        for measurement in self.measurements:
            if measurement.name == name:
                return measurement
        raise InputError(f"'{name}' is not among: {', '.join(each.name for each in self.measurements) or 'none'}.")


def measure_anatomy(result: ShapeModel | Completion) -> Measured:
    """All that the model carries. Of a completed surface, the patient's own is measured where it is given."""
    if isinstance(result, ShapeModel):
        return measure_shapes(result, [shape_of(result)])[0]
    return measure_shapes(result.posterior, [completed_shape(result)])[0]


def measure_shapes(model: ShapeModel, shapes: Sequence[MeasuredShape]) -> list[Measured]:
    """Several versions of the model's mean, such as before and after a plan, which share their random shapes."""
    about = model.description
    if not (definitions := usable(about)):
        return [Measured([], shape.landmarks, {}, []) for shape in shapes]
    regions = regions_used(definitions, about)
    landmarks = [name for name in about.landmarks if any(name in own["uses"] for own in definitions.values())]
    sliced = {name for own in definitions.values() for name in names_in(parse(own["formula"]), under="cut")}
    drawn, results = RandomShapes(model, landmarks, regions, sliced), []
    randoms = [evaluator(definitions, drawn.parts(shape.given)) for shape in shapes]
    for shape, own_random in zip(shapes, randoms, strict=True):
        likeliest, differs = evaluator(definitions, shape.parts(regions)), shape.given != shapes[0].given
        touched = {name for name in landmarks if differs[about.landmarks[name].place.corners].any()}
        touched |= {name for name in regions if differs[about.regions[name]].any()}
        given = {name: shape.given[about.landmarks[name].place.corners].mean() for name in landmarks}
        given |= {name: shape.given[about.regions[name]].mean() for name in regions}
        result = Measured([], predicted_landmarks(shape, likeliest), {}, [])
        for name, own in definitions.items():
            value, random = likeliest(name), own_random if touched.intersection(own["uses"]) else randoms[0]
            if isinstance(value, Point) and own.get("meaning") and np.isfinite(value.at).all():
                result.points[name] = value.at[0]
            if not (isinstance(value, Quantity) and isinstance(spread := random(name), Quantity)):
                continue
            if np.isfinite(value.values + spread.values - spread.values[0]).mean() < _LEAST_MEASURABLE:
                result.unmeasurable.append(name)
                continue
            factors = [factor ** (1 - given[part]) for part, factor in own.get("if_predicted", {}).items()]
            described = replace(
                Measurement.of(name, value, spread, own.get("allowance", 0.0), max(factors, default=1.0)),
                meaning=own.get("meaning") or own["formula"],
                source=own.get("source", ""),
                training_range=tuple(own["range"]) if "range" in own else None,
                given_share=float(np.mean([given[part] for part in own["uses"]])),
            )
            result.measurements.append(described)
        results.append(result)
    return results


def predicted_landmarks(shape: MeasuredShape, element: Callable[[str], Element]) -> dict[str, Floats]:
    """On the patient's own surface, a formula finds a landmark such as a tip better than its place does."""
    landmarks = dict(shape.registered_landmarks)
    for name, own in usable(shape.about).items():
        mark, point = shape.about.landmarks.get(own.get("landmark", "")), element(name)
        given = mark and shape.given[mark.place.corners].all()
        if given and isinstance(point, Point) and np.isfinite(point.at).all():
            landmarks[own["landmark"]] = shape.onto_patient(point.at)[0]
    return landmarks


def measure_distance(model: ShapeModel, first: str, second: str) -> Measurement:
    return measure(model, ("distance", first, second))[0]


def measure_angle(model: ShapeModel, *names: str) -> Measurement:
    """At the middle one of three landmarks; with four, from the line A→B to the line C→D."""
    return measure(model, ("angle", *names))[0]


def measure_sphere(model: ShapeModel, region: str | ArrayLike) -> Sphere:
    """The sphere that fits a region best, such as the femoral head."""
    if not isinstance(region, str):
        model, region = model.with_region("sphere", region), "sphere"
    return _sphere(model, shape_of(model), region)


def measure(model: ShapeModel, request: Sequence[str], shape: MeasuredShape | None = None) -> list[Measurement]:
    """A request is "distance", "angle" or "sphere", followed by the names that it needs."""
    shape = shape or shape_of(model)
    match list(request):
        case ["distance", first, second]:
            return [_of_landmarks(model, shape, f"distance {first} – {second}", [first, second])]
        case ["angle", *names] if len(names) in (3, 4):
            title = " – ".join(names) if len(names) == 3 else "{} → {} to {} → {}".format(*names)
            return [_of_landmarks(model, shape, f"angle {title}", names)]
        case ["angle", *names]:
            raise InputError(f"an angle needs three or four landmarks, not {len(names)}.")
        case ["sphere", region]:
            return _sphere(model, shape, region).measurements
    raise InputError(f"cannot measure '{' '.join(request)}': give a distance of two landmarks, an angle or a sphere.")


def _of_landmarks(model: ShapeModel, shape: MeasuredShape, title: str, typed: Sequence[str]) -> Measurement:
    known = {landmark: name for name, landmark in model.description.landmarks.items()}
    names = [known[model.description.find_landmark(name)] for name in typed]
    if names[0] == names[1] or names[-2] == names[-1]:
        raise InputError(f"a line needs two different landmarks, and {', '.join(typed)} repeats one.")

    def on(parts: Parts) -> Quantity:
        arguments: list[Element] = [parts.landmarks[name] for name in names]
        if len(names) == 4:
            arguments = [apply("line", arguments[:2]), apply("line", arguments[2:])]
        quantity = apply("distance" if len(names) == 2 else "angle", arguments)
        assert isinstance(quantity, Quantity)
        return quantity

    random = RandomShapes(model, list(dict.fromkeys(names)), ()).parts(shape.given)
    return Measurement.of(title, on(shape.parts(())), on(random))


def _sphere(model: ShapeModel, shape: MeasuredShape, name: str) -> Sphere:
    points = model.mean.vertices[model.vertices_of(name)]
    points = points - points.mean(axis=0)
    patch, spreads = shape.parts([name]).regions[name], np.linalg.svd(points, compute_uv=False)
    centre, radius = sphere_of(patch)
    if len(points) < 8 or spreads[-1] < 0.01 * spreads[0] or not radius[0] < _FLATTEST_SPHERE * norm_rows(points).max():
        raise InputError(f"the region '{name}' is too small or too flat to fit a sphere to.")
    centres, radii = sphere_of(RandomShapes(model, (), [name], [name]).parts(shape.given).regions[name])
    coordinates = tuple(
        Measurement.of(f"{name} centre, {axis}", Quantity(value, "mm"), Quantity(values, "mm"))
        for axis, value, values in zip("LPS", centre.T, centres.T, strict=True)
    )
    within, typical = np.quantile(norm_rows(centres[1:] - centres[0]), (0.95, 0.5)).tolist()
    likeliest = apply("radius", [patch])
    assert isinstance(likeliest, Quantity)
    return Sphere(
        name,
        centre[0],
        within,
        typical,
        Measurement.of(f"{name} radius", likeliest, Quantity(radii, "mm")),
        coordinates,
    )
