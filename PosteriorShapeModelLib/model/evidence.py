"""What can be known of a patient. Positions are millimetres in the patient's frame."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, as_points, read_only, unit_rows
from ..geometry.places import Places

MOST_LANDMARKS = 1000
MOST_POINTS = 5_000_000


def _checked_sd(sd: float | None) -> float | None:
    if sd is not None and not (isinstance(sd, int | float | np.number) and 0 < sd < math.inf):
        raise InputError(f"an SD must be a positive number of millimetres, not {sd}.")
    return None if sd is None else float(sd)


def _checked_covariance(name: str, values: ArrayLike) -> Floats:
    covariance = np.array(values, dtype=np.float64)
    if (
        covariance.shape != (3, 3)
        or not np.isfinite(covariance).all()
        or not np.allclose(covariance, covariance.T, atol=1e-6 * np.abs(covariance).max())
        or np.linalg.eigvalsh(covariance)[0] <= 0
    ):
        raise InputError(f"the covariance of landmark '{name}' is not a symmetric positive definite 3×3 matrix.")
    return read_only(covariance)


def _fill(evidence: object, **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(evidence, name, value)


@dataclass(frozen=True, eq=False, init=False)
class Landmarks:
    """Named points, paired by name with the model's landmarks.

    sd: the precision of each coordinate; None takes a default that suits the model's size.
    covariances: 3×3 noise in mm² for some of the names, in place of `sd`.
    places: for names that the model does not carry, where they lie on it.
    source: the file or node that the points came from, for messages.
    """

    positions: Mapping[str, Floats]
    sd: float | None
    covariances: Mapping[str, Floats]
    places: Mapping[str, Places] = field(repr=False)
    source: str

    def __init__(
        self,
        positions: Mapping[str, ArrayLike],
        sd: float | None = None,
        *,
        covariances: Mapping[str, ArrayLike] | None = None,
        places: Mapping[str, Places] | None = None,
        source: str = "",
    ) -> None:
        if not isinstance(positions, Mapping):
            raise InputError("landmarks must map names to positions; for points without names use SurfacePoints.")
        if len(positions) > MOST_LANDMARKS:
            raise InputError(f"{len(positions)} landmarks are more than the limit of {MOST_LANDMARKS}.")
        checked = {}
        for name, position in positions.items():
            try:
                (checked[str(name)],) = as_points(position)
            except ValueError as error:
                raise InputError(f"landmark '{name}' must be three finite numbers, not {position!r}.") from error
        noise = {name: _checked_covariance(name, value) for name, value in (covariances or {}).items()}
        if unmatched := [name for name in [*noise, *(places or {})] if name not in checked]:
            raise InputError(f"'{unmatched[0]}' has a covariance or a place but no position.")
        _fill(
            self,
            positions=checked,
            sd=_checked_sd(sd),
            covariances=noise,
            places=dict(places or {}),
            source=source,
        )


@dataclass(frozen=True, eq=False, init=False)
class SurfacePoints:
    """Points somewhere on the surface, with no names.

    sd: their precision; None estimates it from the points.
    weights: one for each point, dividing its variance; 0 leaves the point out.
    normals: outward directions, if known; a point cannot then match a place that faces away.
    region: the name of the region or structure that they lie on, if they may match nothing else.
    """

    points: Floats
    sd: float | None
    weights: Floats
    normals: Floats | None
    region: str | None
    source: str

    def __init__(
        self,
        points: ArrayLike,
        sd: float | None = None,
        *,
        weights: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        region: str | None = None,
        source: str = "",
    ) -> None:
        checked = as_points(points)
        if len(checked) > MOST_POINTS:
            raise InputError(f"{len(checked):,} points are more than the limit of {MOST_POINTS:,}.")
        shares = np.ones(len(checked)) if weights is None else np.array(weights, dtype=np.float64).ravel()
        if len(shares) != len(checked) or not (np.isfinite(shares) & (shares >= 0)).all():
            raise InputError("weights must be one number for each point, zero or more.")
        directions = None if normals is None else read_only(unit_rows(as_points(normals, "the normals")))
        if directions is not None and len(directions) != len(checked):
            raise InputError(f"there are {len(directions)} normals for {len(checked)} points.")
        _fill(
            self,
            points=checked,
            sd=_checked_sd(sd),
            weights=read_only(shares),
            normals=directions,
            region=region,
            source=source,
        )


@dataclass(frozen=True, eq=False, init=False)
class CorrespondingPart:
    """A part of the surface whose correspondence is known: the model's vertex numbers and their positions.

    sd: the precision of each coordinate; None estimates it.
    """

    vertices: Integers
    points: Floats
    sd: float | None
    source: str

    def __init__(self, vertices: ArrayLike, points: ArrayLike, sd: float | None = None, *, source: str = "") -> None:
        numbers, checked = np.array(vertices), as_points(points)
        numbers = np.flatnonzero(numbers) if numbers.dtype == bool else numbers
        if numbers.shape != (len(checked),) or (numbers.size and numbers.dtype.kind not in "iu"):
            raise InputError("a corresponding part needs one vertex number for each point.")
        _fill(
            self,
            vertices=read_only(numbers.astype(np.int64)),
            points=checked,
            sd=_checked_sd(sd),
            source=source,
        )


@dataclass(frozen=True, eq=False, init=False)
class Variables:
    """Values of the model's patient variables, as keywords or as a mapping. None means unknown."""

    values: Mapping[str, float | str]

    def __init__(self, values: Mapping[str, float | str | None] | None = None, /, **named: float | str | None) -> None:
        given = {name: value for name, value in {**(values or {}), **named}.items() if value not in (None, "")}
        _fill(self, values={n: v.item() if isinstance(v, np.generic) else v for n, v in given.items()})


Evidence = Landmarks | SurfacePoints | CorrespondingPart | Variables


def given_variables(evidence: Sequence[Evidence]) -> dict[str, float | str]:
    """A later value replaces an earlier one of the same name, in any letter case."""
    pairs = (pair for item in evidence if isinstance(item, Variables) for pair in item.values.items())
    return dict({name.strip().casefold(): (name, value) for name, value in pairs}.values())
