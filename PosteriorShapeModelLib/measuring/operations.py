"""The operations of a formula.

No result takes its sign from a cross product: a side is always chosen by a direction of the bone's own. So a
formula gives the same value on a left bone as on its mirror image.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, dot_rows, norm_rows
from .elements import Directed, Element, Line, Patch, Plane, Point, Quantity, unit

_SOFTNESS = 0.025  # of a region's radius: places this much lower than the highest still count for an extreme
_SECTORS = 24
_AXIS_REACH = 1.65  # standard deviations along the axis; a tube ends at 1.73
_DRAWN_ARM_MM = 40.0

_Operation = Callable[..., Element | None]
USAGE: dict[str, str] = {}
_OPERATIONS: dict[str, _Operation] = {}


def apply(name: str, arguments: Sequence[Element]) -> Element:
    if name not in _OPERATIONS:
        raise InputError(f"there is no operation '{name}'; the operations are: {', '.join(sorted(_OPERATIONS))}.")
    with np.errstate(invalid="ignore", divide="ignore"):
        result = _OPERATIONS[name](*arguments)
    if result is None:
        kinds = {"Patch": "region", "float": "number", "Quantity": "measurement"}
        given = ", ".join(kinds.get(kind := type(argument).__name__, kind.lower()) for argument in arguments)
        raise InputError(f"{name}({given}) is not possible; give {USAGE[name]}.")
    return result


def _operation(*forms: str) -> Callable[[_Operation], _Operation]:
    """The function gives None for arguments that are of none of the forms."""

    def register(function: _Operation) -> _Operation:
        name = function.__name__.strip("_")
        _OPERATIONS[name], USAGE[name] = function, " or ".join(f"{name}({form})" for form in forms)
        return function

    return register


def _patch_of(arguments: Sequence[Element], fewest: int) -> Patch | None:
    if len(arguments) == 1 and isinstance(arguments[0], Patch):
        return arguments[0]
    points = [argument.at for argument in arguments if isinstance(argument, Point)]
    return (
        Patch(np.stack(points, axis=1), np.ones((1, len(points)))) if fewest <= len(points) == len(arguments) else None
    )


def _without(vectors: Floats, direction: Floats) -> Floats:
    return vectors - dot_rows(vectors, direction)[:, None] * direction


def _facing(vectors: Floats, side: Floats) -> Floats:
    return unit(vectors * np.sign(dot_rows(vectors, side))[:, None])


def _moments(patch: Patch) -> tuple[Floats, Floats, Floats]:
    """The offsets from the centroid, and the variances and axes (columns) in rising order; NaN without a spread."""
    offsets = patch.points - patch.centroid[:, None]
    variances, axes = np.linalg.eigh(np.nan_to_num((offsets * patch.shares[..., None]).mT @ offsets))
    return offsets, variances, np.where(variances[:, 2:, None] > 0, axes, np.nan)


def sphere_of(patch: Patch) -> tuple[Floats, Floats]:
    """The centres and radii of the algebraic fit; NaN for points in one plane."""
    offsets, variances, axes = _moments(patch)
    skew = ((patch.shares * dot_rows(offsets, offsets))[:, None] @ offsets @ axes)[:, 0]
    solid = np.where(variances > 1e-9 * variances[:, 2:], variances, np.nan)
    shift = (axes @ (skew / (2 * solid))[..., None])[..., 0]
    return patch.centroid + shift, (patch.shares * norm_rows(offsets - shift[:, None])).sum(axis=1)


@_operation("region", "point, point, …")
def _middle(*arguments: Element) -> Element | None:
    patch = _patch_of(arguments, 1)
    return patch and Point(patch.centroid)


@_operation("region", "four points or more")
def _centre(*arguments: Element) -> Element | None:
    patch = _patch_of(arguments, 4)
    return patch and Point(sphere_of(patch)[0])


@_operation("point, number, point, number, …")
def _weighted(*arguments: Element) -> Element | None:
    patch, weights = _patch_of(arguments[::2], 1), [each for each in arguments[1::2] if isinstance(each, float)]
    fits = patch and 2 * len(weights) == len(arguments) and isinstance(arguments[0], Point)
    return Point(Patch(patch.points, np.array([weights])).centroid) if patch and fits else None


def _top_of(patch: Patch, direction: Floats) -> Floats:
    """As high as the highest place, amid those nearly as high: on a blunt ridge one vertex would be chance."""
    heights = np.where(patch.weights > 0, (patch.points @ direction[..., None])[..., 0], -np.inf)
    top, offsets = heights.max(axis=1), patch.points - patch.centroid[:, None]
    softness = _SOFTNESS * np.sqrt((patch.shares * dot_rows(offsets, offsets)).sum(axis=1)) + 1e-9
    near = np.exp(np.maximum((heights - top[:, None]) / softness[:, None], -40))
    return _without(Patch(patch.points, patch.weights * near).centroid, direction) + top[:, None] * direction


@_operation("region, direction")
def _extreme(*arguments: Element) -> Element | None:
    match arguments:
        case Patch() as region, Directed(direction=direction):
            return Point(_top_of(region.whole, direction))
    return None


@_operation("region, line")
def _crest(*arguments: Element) -> Element | None:
    """The extreme along the line within each narrow sector about it. Sectors that hold little count for little."""
    match arguments:
        case Patch() as region, Line(origin, direction):
            patch = region.whole
            outwards = np.cross(direction[:, None], patch.points - origin[:, None])
            first = unit(outwards[:, 0])
            x, y = (dot_rows(outwards, each[:, None]) for each in (first, np.cross(direction, first)))
            sector = np.arctan2(y, x) * _SECTORS / (2 * np.pi)
            shares = [(1 - abs((sector - number + 1) % _SECTORS - 1)).clip(0) for number in range(_SECTORS)]
            parts = [Patch(patch.points, patch.weights * share) for share in shares]
            tops = np.stack([_top_of(part, direction) for part in parts], axis=1)
            weights = np.stack([part.weights.sum(axis=1) for part in parts], axis=1)
            return Patch(np.nan_to_num(tops), np.minimum(weights, np.median(weights, axis=1, keepdims=True) / 2))
    return None


@_operation("point, direction, length")
def _moved(*arguments: Element) -> Element | None:
    match arguments:
        case Point(at), Directed(direction=direction), float(length) | Quantity(length, "mm"):
            return Point(at + np.reshape(length, (-1, 1)) * direction)
    return None


@_operation("point, line", "point, plane")
def _foot(*arguments: Element) -> Point | None:
    match arguments:
        case Point(at), Line(origin, direction):
            return Point(at - _without(at - origin, direction))
        case Point(at), Plane(origin, normal):
            return Point(origin + _without(at - origin, normal))
    return None


@_operation("point, point", "point, direction")
def _line(*arguments: Element) -> Element | None:
    match arguments:
        case Point(start), Point(end):
            return Line(start, unit(end - start))
        case Point(at), Directed(direction=direction):
            return Line(at, direction)
    return None


@_operation("region, direction")
def _axis(*arguments: Element) -> Element | None:
    match arguments:
        case Patch() as patch, Directed(direction=side):
            line = Line(patch.centroid, _facing(_moments(patch)[2][..., 2], side))
            return line if patch.refine else _through_sections(patch, _through_sections(patch, line))
    return None


def _through_sections(patch: Patch, guess: Line) -> Line:
    """The line through the centres of the cross-sections. Slanted or ragged ends would tilt the principal axis."""
    along = dot_rows(patch.points - patch.centroid[:, None], guess.direction[:, None])
    reach = _AXIS_REACH * np.sqrt((patch.shares * along**2).sum(axis=1, keepdims=True))
    inner = Patch(patch.points, patch.weights * (1 - (along / reach) ** 4).clip(0) ** 2)
    along = along - (inner.shares * along).sum(axis=1, keepdims=True)
    return Line(inner.centroid, unit(((inner.shares * along)[:, None] @ patch.points)[:, 0]))


@_operation("direction")
def _reversed(*arguments: Element) -> Element | None:
    match arguments:
        case (Directed() as directed,):
            return type(directed)(directed.at, -directed.direction)
    return None


@_operation("direction, direction")
def _across(*arguments: Element) -> Element | None:
    match arguments:
        case Directed(at, direction), Directed(direction=other):
            return Line(at, unit(_without(direction, other)))
    return None


@_operation("direction, direction, direction")
def _normal(*arguments: Element) -> Element | None:
    match arguments:
        case Directed(at, first), Directed(direction=second), Directed(direction=side):
            return Line(at, _facing(np.cross(first, second), side))
    return None


@_operation("point, direction", "region, direction", "three points or more, direction")
def _plane(*arguments: Element) -> Element | None:
    match arguments:
        case Point(at), Directed(direction=normal):
            return Plane(at, normal)
        case *through, Directed(direction=side) if patch := _patch_of(through, 3):
            _, variances, axes = _moments(patch)
            spans = variances[:, 1:2] > 1e-9 * variances[:, 2:]
            return Plane(patch.centroid, _facing(axes[..., 0] * spans, side))
    return None


@_operation("region, plane")
def _cut(*arguments: Element) -> Element | None:
    """The ends of the segment in each triangle that the plane crosses, each with half its length."""
    match arguments:
        case Patch() as region, Plane(origin, normal) if (patch := region.whole).triangles is not None:
            heights = ((patch.points - origin[:, None]) @ normal[..., None])[..., 0]
            above = (heights > 0)[:, patch.triangles].sum(axis=2)
            crossed = (above == 1) | (above == 2)
            # Each shape's own crossed triangles come first; the rest of its row is padding without weight.
            order = np.argsort(~crossed, axis=1, kind="stable")[:, : max(crossed.sum(axis=1).max(), 1)]
            rows, corners = np.arange(len(order))[:, None, None], patch.triangles[order]
            corners = np.take_along_axis(corners, np.argsort(heights[rows, corners], axis=2), axis=2)
            lone_top = (heights[rows, corners[..., 1:2]] <= 0).astype(int)
            low = np.take_along_axis(corners, lone_top * [0, 1], axis=2)
            high = np.take_along_axis(corners, 1 + np.maximum(lone_top, [1, 0]), axis=2)
            share = np.nan_to_num(heights[rows, low] / (heights[rows, low] - heights[rows, high])).clip(0, 1)
            ends = patch.points[rows, low] + share[..., None] * (patch.points[rows, high] - patch.points[rows, low])
            lengths = norm_rows(ends[:, :, 0] - ends[:, :, 1]) * np.take_along_axis(crossed, order, axis=1)
            return Patch(ends.reshape(len(ends), -1, 3), np.repeat(lengths / 2, 2, axis=1))
    return None


@_operation("region, plane")
def _beyond(*arguments: Element) -> Element | None:
    match arguments:
        case Patch() as region, Plane(origin, normal):
            patch = region.whole
            return Patch(patch.points, patch.weights * (dot_rows(patch.points - origin[:, None], normal[:, None]) > 0))
    return None


@_operation("point, point", "point, line", "point, plane", "point, point, direction")
def _distance(*arguments: Element) -> Element | None:
    match arguments:
        case Point(start), Point(end):
            return Quantity(norm_rows(end - start), "mm", (start, end))
        case Point(start), Point(end), Directed(direction=direction):
            along = dot_rows(end - start, direction)
            return Quantity(along, "mm", (start, start + along[:, None] * direction))
        case Point() as point, Line() as line:
            return _distance(point, _foot(point, line))
        case Point() as point, Plane() as plane:
            return _distance(_foot(point, plane), point, plane)
    return None


@_operation("region", "four points or more")
def _radius(*arguments: Element) -> Element | None:
    if not (patch := _patch_of(arguments, 4)):
        return None
    centres, radii = sphere_of(patch)
    return Quantity(radii, "mm", (centres, centres + radii[:, None] * unit(patch.points[:, 0] - centres)))


def _degrees_between(first: Floats, second: Floats) -> Floats:
    return np.degrees(np.arctan2(norm_rows(np.cross(first, second)), dot_rows(first, second)))


def _drawn_angle(degrees: Floats, at: Floats, first: Floats, second: Floats) -> Quantity:
    return Quantity(degrees, "°", (at + _DRAWN_ARM_MM * first, at, at + _DRAWN_ARM_MM * second))


@_operation("point, point, point", "point, point, point, direction", "line, line", "line, plane", "plane, plane")
def _angle(*arguments: Element) -> Element | None:
    match arguments:
        case Point(start), Point(at), Point(end):
            return Quantity(_degrees_between(unit(start - at), unit(end - at)), "°", (start, at, end))
        case Point(start), Point(at), Point(end), Directed(direction=side):
            first, second = unit(start - at), unit(end - at)
            inner = _degrees_between(first, second)
            return Quantity(np.where(dot_rows(first + second, side) < 0, 360 - inner, inner), "°", (start, at, end))
        case Line(at, direction), Plane(direction=normal):
            return _drawn_angle(
                90 - _degrees_between(direction, normal), at, direction, unit(_without(direction, normal))
            )
        case (Line(at, first), Line(direction=second)) | (Plane(at, first), Plane(direction=second)):
            return _drawn_angle(_degrees_between(first, second), at, first, second)
    return None


@_operation("direction, direction, direction")
def _turn(*arguments: Element) -> Element | None:
    """The first direction's angle from the second towards the third, as seen on the plane of those two."""
    match arguments:
        case Directed(at, direction), Directed(direction=zero), Directed(direction=towards):
            quarter = unit(_without(towards, zero))
            x, y = dot_rows(direction, zero), dot_rows(direction, quarter)
            return _drawn_angle(np.degrees(np.arctan2(y, x)), at, zero, unit(x[:, None] * zero + y[:, None] * quarter))
    return None


@_operation("number, measurement")
def _times(*arguments: Element) -> Element | None:
    match arguments:
        case float(factor), Quantity(values, own_unit):
            return Quantity(factor * values, own_unit)
    return None
