"""What a user gives of a radiograph, as checked numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Floats, read_only

MOST_OUTLINE_POINTS = 200_000
_LARGEST_PIXEL = 1e6


def _numbers(values: object) -> Floats:
    try:
        return read_only(np.array(values, dtype=np.float64))
    except (TypeError, ValueError, OverflowError):
        return np.array(np.nan)


def checked_pixel(values: ArrayLike, what: str) -> Floats:
    if (pixel := _numbers(values)).shape != (2,) or not (np.abs(pixel) < _LARGEST_PIXEL).all():
        raise InputError(f"{what} must be two numbers, [u, v] in pixels.")
    return pixel


def checked_outline(outline: Iterable[ArrayLike]) -> tuple[Floats, ...]:
    if isinstance(outline, str | Mapping) or not isinstance(outline, Iterable):
        raise InputError("the outline must be a list of polylines, each a list of [u, v].")
    lines = [line for line in map(_numbers, outline) if line.size]
    if lines and all(line.shape == (2,) for line in lines):
        lines = [_numbers(lines)]
    for number, line in enumerate(lines, 1):
        if line.ndim != 2 or line.shape[1] != 2 or not (np.abs(line) < _LARGEST_PIXEL).all():
            raise InputError(f"polyline {number} of the outline must be a list of [u, v], each two numbers in pixels.")
    if (count := sum(map(len, lines))) > MOST_OUTLINE_POINTS:
        raise InputError(f"the outline has {count:,} points, and the limit is {MOST_OUTLINE_POINTS:,}.")
    return tuple(lines)


def checked_projection(values: ArrayLike) -> Floats:
    matrix = _numbers(values)
    if matrix.shape not in ((3, 4), (12,)) or not np.isfinite(matrix).all():
        raise InputError("the projection must be three rows of four numbers.")
    matrix = matrix.reshape(3, 4)
    if not matrix[2, :3].any() or np.linalg.cond(matrix[:, :3]) > 1e10:
        raise InputError("the projection has no point source; it must be that of a cone of rays.")
    # Of a matrix and its negative, the usual one has the bone in front. One view alone can only go by the origin.
    return read_only(-matrix) if np.linalg.det(matrix[:, :3]) < 0 and matrix[2, 3] < 0 else matrix


def checked_number(value: object, what: str, least: float, most: float) -> float | None:
    number = _numbers(np.nan if isinstance(value, bool) else value)
    if value is not None and not (number.shape == () and least <= number <= most):
        raise InputError(f"{what} must be a number from {least:g} to {most:g}, not {value!r}.")
    return None if value is None else float(number)


def checked_known_length(given: tuple[ArrayLike, ArrayLike, float]) -> tuple[Floats, Floats, float]:
    if not isinstance(given, Sequence) or len(given) != 3 or given[2] is None:
        raise InputError("a known length must be two pixels and the millimetres between them.")
    first, second = (checked_pixel(end, "an end of the known length") for end in given[:2])
    if np.linalg.norm(second - first) < 2:
        raise InputError("the ends of the known length lie less than two pixels apart.")
    return first, second, checked_number(given[2], "the known length in mm", 0.1, 2000) or 0.0
