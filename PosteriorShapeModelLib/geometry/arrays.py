"""Array types, and the check that points pass once at the public boundary."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError

Floats = NDArray[Any]
Integers = NDArray[Any]
Mask = NDArray[np.bool_]

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_Array = TypeVar("_Array", bound=NDArray[Any])


def read_only(array: _Array) -> _Array:
    """Lock an array that we own, so that a cached or shared value cannot be changed by a caller."""
    array.flags.writeable = False
    return array


def as_points(values: ArrayLike, what: str = "the points") -> Floats:
    """A locked n×3 copy in double precision, with every number finite."""
    try:
        points = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be rows of three numbers.") from error
    if points.size == 0 or points.shape == (3,):
        points = points.reshape(-1, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{what} must be rows of three numbers, not an array of shape {points.shape}.")
    if not np.isfinite(points).all():
        row = int(np.flatnonzero(~np.isfinite(points).all(axis=1))[0])
        raise InputError(f"number {row + 1} of {what} has a coordinate that is NaN or infinite.")
    return read_only(points)


def rows_of(array: Floats, numbers: Integers) -> Floats:
    """`array[numbers]`. `take` is several times as fast, but would first copy the whole of a strided array."""
    return array.take(numbers, axis=0) if array.flags.c_contiguous else array[numbers]


def counting_from(starts: Integers, counts: Integers) -> Integers:
    """One after another, the runs of `counts` whole numbers that begin at `starts`."""
    return np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)


def first_equal(rows: NDArray[Any]) -> Integers:
    """For each row of finite numbers, the number of the first row that equals it."""
    keys = np.zeros(len(rows), dtype=np.uint64)
    for column in rows.T:
        keys ^= np.add(column, 0.0, dtype=np.float64).view(np.uint64)  # the sum makes −0 equal to 0 bit for bit
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    # Sorting one key is several times as fast as sorting rows, which is left for the rare key that two rows share.
    order = np.argsort(keys)
    first = _first_of_runs(order, np.diff(keys.take(order)) != 0)
    if np.array_equal(rows, rows.take(first, axis=0)):
        return first
    order = np.lexsort(rows.T)
    return _first_of_runs(order, np.diff(rows[order], axis=0).any(axis=1))


def _first_of_runs(order: Integers, changes: Any) -> Integers:
    starts, first = np.flatnonzero(np.append(True, changes))[: len(order)], np.empty_like(order)
    first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(order)))
    return first


def dot_rows(a: Floats, b: Floats) -> Floats:
    return np.einsum("...i,...i->...", a, b)


def norm_rows(vectors: Floats) -> Floats:
    return np.sqrt(dot_rows(vectors, vectors))


def unit_rows(vectors: Floats) -> Floats:
    """Rows scaled to length one; zero rows stay zero."""
    lengths = norm_rows(vectors)[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)
