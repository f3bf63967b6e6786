"""Pairing points that have only numbers, such as Slicer's F-1 and F-2, with a list of known landmarks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import permutations

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, norm_rows

UNNAMED = "#"
"""A point without a name is called by this and its place in the file, as in #3."""

_PLAUSIBLE_MISFIT = 0.4  # of the spread; skulls of different genera leave up to 0.3, and a random order about 0.8
_HARMLESS_MISFIT = 0.02
_CLEARLY_BETTER = 0.7
_MOST_PERMUTED, _MOST_SWAPPED = 7, 100
_SWAPS_TRIED, _GAIN_OF_A_SWAP = 10, 0.97
_ASTRAY = 8  # times the upper quartile of the distances from the middle
_ADVICE = "name them, or list all in that order with NA for a missing one"


def numbers_in(names: Collection[str]) -> dict[str, int]:
    """Of the names that are the first one's but for a final number. Semi-landmarks follow under other names."""
    parts = [re.fullmatch(r"(.*?)(\d{1,9})", name) for name in names]
    if not parts or not parts[0]:
        return {}
    return {found[0]: int(found[2]) for found in parts if found and found[1] == parts[0][1]}


def pair_by_number(
    positions: Mapping[str, Floats], missing: Collection[int], known: Mapping[str, Floats], whose: str
) -> dict[str, str]:
    """The known name of each point that has one. `missing` are the places, from 1, of points that were not placed.

    A shorter list could be any part of the known one, so it is refused; so is one that the geometry contradicts.
    """
    readings = {
        tuple(sorted((name, theirs[number]) for name, number in ours.items() if number in theirs)): None
        for ours, length in numberings(positions, missing)
        for theirs in _numberings_of_known(known)
        if length >= max(theirs)
    }
    most = max(map(len, readings), default=0)
    if not most or (most < 3 and len(readings) > 1):
        raise InputError(
            f"{len(numbers_in(positions))} numbered points cannot be paired with the {len(known)} landmarks of "
            f"{whose} ({listed(known)}); {_ADVICE}."
        )
    sets = {
        reading: _comparable(
            *(np.array([own[pair[side]] for pair in reading]) for side, own in enumerate((positions, known)))
        )
        for reading in readings
        if len(reading) >= min(most, max(most - 1, 4))
    }
    best = min(sets, key=lambda reading: _misfits(*sets[reading][1:]))
    kept, ours, theirs = sets[best]
    misfit, order = _misfits(ours, theirs), _best_order(ours, theirs)
    start = f"taken in order, the points do not fit the landmarks of {whose} ({listed(known)})"
    if misfit > _HARMLESS_MISFIT and _misfits(ours[order], theirs) < min(_CLEARLY_BETTER * misfit, _PLAUSIBLE_MISFIT):
        moved = kept[order != np.arange(len(kept))]
        raise InputError(f"{start}; they would if {listed([best[index][0] for index in moved])} changed places.")
    if misfit > _PLAUSIBLE_MISFIT:
        raise InputError(f"{start}; {_ADVICE}.")
    paired = dict(best)
    return {name: paired[name] for name in positions if name in paired}


def listed(names: Collection[str], most: int = 30) -> str:
    return ", ".join(list(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def numberings(names: Collection[str], missing: Collection[int]) -> Iterator[tuple[dict[str, int], int]]:
    """Each way to count the points from 1, with how many it accounts for. Slicer counts on after a deletion."""
    if not (numbers := numbers_in(names)):
        return
    places = dict(zip(names, sorted({*range(1, len(names) + len(missing) + 1)} - {*missing}), strict=False))
    yield {name: places[name] for name in numbers}, len(numbers) + len(missing)
    if not missing:
        yield {name: rank for rank, name in enumerate(sorted(numbers, key=numbers.__getitem__), 1)}, len(numbers)
    shift = min(numbers.values()) == 0
    yield {name: number + shift for name, number in numbers.items()}, max(numbers.values()) + shift


def _numberings_of_known(known: Collection[str]) -> Iterator[dict[int, str]]:
    yield dict(enumerate(known, 1))
    if len(numbers := numbers_in(known)) > len(known) / 2:
        shift = min(numbers.values()) == 0
        yield {number + shift: name for name, number in numbers.items()}


def _comparable(ours: Floats, theirs: Floats) -> tuple[Integers, Floats, Floats]:
    """Which pairs are compared, and both sets, centred and of unit size. A gross value is for the fit to set aside."""
    distances = norm_rows(ours - np.median(ours, axis=0))
    usual = max(np.quantile(distances, 0.75, method="lower"), 1e-12)
    kept = np.flatnonzero((distances <= _ASTRAY * usual) | (len(ours) < 5))
    ours, theirs = (points[kept] - points[kept].mean(axis=0) for points in (ours, theirs))
    return kept, ours / (np.linalg.norm(ours) or 1), theirs / (np.linalg.norm(theirs) or 1)


def _misfits(ours: Floats, theirs: Floats) -> Floats:
    """What remains after the best turn, mirror and scaling, for one set or a stack of them."""
    agreement = np.linalg.svd(np.swapaxes(ours, -1, -2) @ theirs, compute_uv=False).sum(axis=-1)
    return np.sqrt(np.maximum(1 - agreement**2, 0)) * (len(theirs) > 2)


def _best_order(ours: Floats, theirs: Floats) -> Integers:
    """Among all orders of a few points. Of more, pairs change places while that helps."""
    order = np.arange(len(ours))
    if len(order) <= _MOST_PERMUTED:
        orders = np.array(list(permutations(order)))
        return orders[_misfits(ours[orders], theirs).argmin()]
    first, second = np.triu_indices(len(order), 1) if len(order) <= _MOST_SWAPPED else (order[:1], order[:1])
    for _ in range(_SWAPS_TRIED):
        orders, rows = np.tile(order, (len(first), 1)), np.arange(len(first))
        orders[rows, first], orders[rows, second] = order[second], order[first]
        misfits = _misfits(ours[orders], theirs)
        if misfits.min() >= _GAIN_OF_A_SWAP * _misfits(ours[order], theirs):
            break
        order = orders[misfits.argmin()]
    return order
