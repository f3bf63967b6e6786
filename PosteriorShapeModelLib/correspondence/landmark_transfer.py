"""Landmarks of the scans: their checks, and their places on the model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, blaming
from ..evidence.landmarks import Landmarks
from ..gaussian.description import Landmark
from ..geometry.arrays import Floats, norm_rows
from ..geometry.surface import Surface
from .matching import extent

# Lengths over the extent.
_FARTHEST_OFF_SURFACE = 0.05
_USUAL_SCATTER = 0.008
_FARTHEST_FROM_PLACE = 0.15

_FAIR_CLICK_MM = 4.0  # a pick on a small structure is no more exact than one on a large


@dataclass(frozen=True, eq=False)
class Carried:
    """The model's landmarks; by scan and name, how far each pick lies from its place (mm); and notes."""

    landmarks: Mapping[str, Landmark]
    distances: Mapping[str, Mapping[str, float]]
    notes: tuple[str, ...]


def check_on_surface(landmarks: Landmarks, surface: Surface, source: str) -> None:
    points, unit = np.array(list(landmarks.positions.values())), extent(surface)
    distances = surface.closest(points).distances
    causes = {
        "they fit once x and y change sign, so LPS and RAS are mixed up": (-1, -1, 1),
        "they seem to be in metres": 1000,
        "they seem to be in centimetres": 10,
    }
    with blaming(landmarks.source or source):
        for cause, factor in causes.items():
            mended = surface.closest(points * factor).distances.mean()
            if distances.mean() > max(4 * mended, 0.01 * unit) and mended < 0.02 * unit:
                raise InputError(f"the landmarks lie {distances.mean():.3g} mm off the surface of {source}; {cause}.")
        if distances.max() > np.clip(_FAIR_CLICK_MM, _FARTHEST_OFF_SURFACE * unit, 2 * _FARTHEST_OFF_SURFACE * unit):
            name = list(landmarks.positions)[distances.argmax()]
            raise InputError(
                f"the landmark '{name}' lies {distances.max():.3g} mm off the surface of {source}; "
                "landmarks must be on their scan's surface, in its frame (LPS or RAS) and in millimetres."
            )


def carry_landmarks(mean: Surface, shapes: Mapping[str, Floats], picks: Mapping[str, Mapping[str, Floats]]) -> Carried:
    """Each landmark's mean place and the scatter about it, without picks that are plainly misnamed.

    `picks` holds the landmarks of some of the `shapes`, in the frame of each.
    """
    on_mean: dict[str, dict[str, Floats]] = {}
    marked = [scan for scan in shapes if picks.get(scan)]
    for scan in sorted(marked, key=lambda scan: -len(picks[scan])):  # the fullest list gives the landmarks' order
        places = mean.with_vertices(shapes[scan]).closest(list(picks[scan].values())).places
        for name, position in zip(picks[scan], mean.positions_at(places), strict=True):
            on_mean.setdefault(name, {})[scan] = position
    distances: dict[str, dict[str, float]] = {scan: {} for scan in marked}
    landmarks, notes, unit = {}, [], extent(mean)
    for name, by_scan in on_mean.items():
        scans, positions = np.array(list(by_scan)), np.array(list(by_scan.values()))
        if len(scans) == 1 and len(marked) > 3:
            notes.append(f"The landmark '{name}' is not in the model, because only {scans[0]} has that name.")
            continue
        misses = norm_rows(positions - np.median(positions, axis=0))
        stray = misses > max(_FARTHEST_FROM_PLACE * unit, 6 * np.median(misses))
        notes += [
            f"The landmark '{name}' of {scan} was not used: it lies {miss:.3g} mm from where the other scans have it."
            for scan, miss in zip(scans[stray], misses[stray], strict=True)
        ]
        place = mean.closest(positions[~stray].mean(axis=0)).places
        for scan in scans:
            distances[scan][name] = float(np.linalg.norm(place.interpolate(shapes[scan]) - picks[scan][name]))
        squares = sum(distances[scan][name] ** 2 for scan in scans[~stray])
        # Two directions along the surface. The usual scatter stands in for the pick that the place used up.
        variance = (squares / 2 + (_USUAL_SCATTER * unit) ** 2) / (~stray).sum()
        landmarks[name] = Landmark(place, float(np.sqrt(variance)))
    return Carried(landmarks, distances, tuple(notes))
