"""Evidence checked against a model, and gathered by kind."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.description import Landmark
from ..geometry.arrays import Floats, Integers
from ..geometry.places import Places
from ..geometry.thinning import spread_subset
from .evidence import CorrespondingPart, Evidence, Landmarks, SurfacePoints, Variables, given_variables
from .prior import Prior
from .shape_model import ShapeModel
from .tracks import Given

MOST_POINTS_FITTED = 900
"""Denser evidence is thinned: the cost grows with the cube of the numbers observed."""
_MOST_VERTICES = 200

# Lengths as shares of the model's size; for a femur, 1/75 is about 2 mm.
CLICK_SD_ACROSS_SURFACE = 1 / 200
CLICK_SD_ALONG_SURFACE = 1 / 75
LEAST_SPACING = 1 / 100
_PLAUSIBLE_SCALE = 2.2
_WIDEST_ROOM_IN_METRES = 5.0
_MOST_POINTS_COMPARED = 6000


@dataclass(frozen=True, eq=False)
class Gathered:
    paired: tuple[Given, ...]
    sliding: Given | None
    variables: dict[str, float | str]


def about(source: str) -> AbstractContextManager[None]:
    return blaming(source) if source else nullcontext()


def gather(prior: Prior, evidence: Sequence[Evidence]) -> Gathered:
    for item in evidence:
        if not isinstance(item, Evidence):
            raise InputError(
                f"evidence must be Landmarks, SurfacePoints, CorrespondingPart or Variables, not {type(item).__name__}."
            )
        if not isinstance(item, Variables) and not len(item.positions if isinstance(item, Landmarks) else item.points):
            with about(item.source):
                raise InputError("there are no placed points.")
    landmarks = [item for item in evidence if isinstance(item, Landmarks)]
    parts = [item for item in evidence if isinstance(item, CorrespondingPart)]
    points = [item for item in evidence if isinstance(item, SurfacePoints)]
    paired = ([_landmarks(prior, landmarks)] if landmarks else []) + ([_parts(prior, parts)] if parts else [])
    for given in paired:
        with about(given.source):
            _check_scale(prior, given)
    sliding = _points(prior, points) if points else None
    if points and not (sliding or paired):
        with about(_sources(points)):
            raise InputError("every point has the weight zero.")
    return Gathered(tuple(paired), sliding, given_variables(evidence))


def _sources(items: Sequence[Landmarks | SurfacePoints | CorrespondingPart]) -> str:
    return ", ".join(dict.fromkeys(item.source for item in items if item.source))


def find_landmark(model: ShapeModel, name: str) -> Landmark:
    """By its exact name or, failing that, in any letter case."""
    known = model.description.landmarks
    alike = [name] if name in known else [own for own in known if own.casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return known[alike[0]]
    if not known:
        raise InputError(f"the model has no named landmarks, so '{name}' cannot be paired; name some on it first.")
    shown = ", ".join(list(known)[:30]) + (", …" if len(known) > 30 else "")
    raise InputError(f"the model has no landmark '{name}'; its landmarks are: {shown}.")


def _landmarks(prior: Prior, items: Sequence[Landmarks]) -> Given:
    names, points, places, covariances, scatter = [], [], [], [], []
    size, scatters = prior.mean.size, [landmark.scatter_mm for landmark in prior.description.landmarks.values()]
    usual_sd = max(size * CLICK_SD_ACROSS_SURFACE, float(np.median(scatters or [0])) / 2)
    latest: dict[object, tuple[Landmarks, str, Landmark]] = {}  # a landmark that is given again is a correction
    for item in items:
        for name in item.positions:
            with about(item.source):
                landmark = Landmark(item.places[name]) if name in item.places else find_landmark(prior, name)
                key = name if name in item.places else landmark
                if key in latest and latest[key][0] is item and latest[key][1] != name:
                    raise InputError(f"'{latest[key][1]}' and '{name}' are the same landmark; keep one.")
            latest[key] = item, name, landmark
    for item, name, landmark in latest.values():
        stated = name in item.covariances or item.sd is not None
        names.append(name)
        points.append(item.positions[name])
        places.append(landmark.place)
        covariances.append(item.covariances.get(name, (item.sd or usual_sd) ** 2 * np.eye(3)))
        scatter.append(landmark.scatter_mm or (0 if stated else size * CLICK_SD_ALONG_SURFACE))
    count = len(names)
    return Given(
        "landmarks",
        tuple(names),
        np.array(points),
        np.arange(count),
        np.array(covariances),
        np.zeros(count),
        np.array(scatter),
        _sources(items),
        Places.join(places),
    )


def _parts(prior: Prior, items: Sequence[CorrespondingPart]) -> Given:
    for item in items:
        with about(item.source):
            prior.vertices_of(item.vertices)
    vertices = np.concatenate([item.vertices for item in items])
    sds = np.concatenate([np.full(len(item.points), item.sd or 0.0) for item in items])
    chosen = np.arange(len(vertices))
    if len(vertices) > _MOST_VERTICES:
        chosen = np.sort(spread_subset(prior.mean.vertices[vertices], _MOST_VERTICES))
    # Correspondence is least sure along the surface, where the residual process was not measured.
    scatter = (sds == 0) * (prior.noise_sd if prior.residual else 0.0)
    return Given(
        "part",
        (),
        np.concatenate([item.points for item in items]),
        chosen,
        sds[:, None, None] ** 2 * np.eye(3),
        (sds == 0).astype(float),
        scatter,
        _sources(items),
        Places.at_vertices(vertices),
    )


def _points(prior: Prior, items: Sequence[SurfacePoints]) -> Given | None:
    for item in items:
        with about(item.source):
            check_not_in_metres(prior, item.points)
    points = np.concatenate([item.points for item in items])
    weights = np.concatenate([item.weights for item in items])
    sds = np.concatenate([np.full(len(item.points), item.sd or 0.0) for item in items])
    weighted = np.flatnonzero(weights > 0)
    if not len(weighted):
        return None
    weights = np.where(weights > 0, weights, 1)
    known = [item.normals for item in items if item.normals is not None]
    normals = None
    if known:
        normals = np.concatenate(
            [np.zeros_like(item.points) if item.normals is None else item.normals for item in items]
        )
    regions = tuple(dict.fromkeys(item.region for item in items))
    return Given(
        kind="points",
        names=(),
        points=points,
        chosen=weighted[_thinned(points[weighted], prior.mean.size * LEAST_SPACING)],
        covariances=(sds**2 / weights)[:, None, None],
        free=(sds == 0) / weights,
        scatter=np.zeros(len(sds)),
        source=_sources(items),
        normals=normals,
        regions=regions,
        region_of_point=np.repeat([regions.index(item.region) for item in items], [len(item.points) for item in items]),
    )


def check_not_in_metres(prior: Prior, points: Floats) -> None:
    """They would be thinned to one point, which is then set aside as a single slip."""
    if len(points) < 3 or np.abs(points).max() > _WIDEST_ROOM_IN_METRES:
        return
    if 0 < (span := np.ptp(points, axis=0).max()) < prior.mean.size * LEAST_SPACING:
        raise InputError(f"the points span only {span:.2g} mm; they seem to be in metres.")


def _thinned(points: Floats, spacing: float) -> Integers:
    """Close points share their errors, so one stands for all within `spacing`.

    Beyond that every k-th is taken: choosing the farthest apart would choose the stray points first.
    """
    compared = _every_kth(len(points), _MOST_POINTS_COMPARED)
    spaced = np.sort(compared[spread_subset(points[compared], len(compared), spacing)])
    return spaced[_every_kth(len(spaced), MOST_POINTS_FITTED)]


def _every_kth(count: int, most: int) -> Integers:
    return np.arange(count) if count <= most else np.arange(most) * count // most


def _check_scale(prior: Prior, given: Given) -> None:
    assert given.places is not None
    theirs, ours = (
        np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
        for points in (given.points, prior.mean.positions_at(given.places))
    )
    extents = [np.linalg.norm(p.std(axis=0)) for p in (given.points, prior.mean.positions_at(given.places))]
    if len(given.points) < 3 or min(ours, extents[1]) < 0.02 * prior.mean.size:
        return
    # One point far astray spoils the extent, and uneven spacing the median: both must disagree.
    ratios = np.array([theirs / ours, extents[0] / extents[1]])
    if (ratios < 1 / _PLAUSIBLE_SCALE).all() or (ratios > _PLAUSIBLE_SCALE).all():
        if ratios[1] == 0:
            raise InputError("the points all lie at the same position.")
        hint = "they seem to be in metres" if 3e-4 < ratios[1] < 3e-3 else "check their unit and their names"
        raise InputError(
            f"the points span {ratios[1]:.2g} times what they do on the model, which is in millimetres; {hint}."
        )
