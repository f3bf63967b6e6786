"""What a model carries besides its Gaussian."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, Integers
from ..geometry.places import Places


@dataclass(frozen=True, eq=False)
class Landmark:
    """A named place, and how far (SD in mm along the surface) the training picks lay from it."""

    place: Places
    scatter_mm: float = 0.0


@dataclass(frozen=True, eq=False)
class Description:
    """Names, named parts and records. A posterior has its prior's.

    `calibration` says in words how the uncertainty was calibrated, and is None if it was not.
    `records` holds JSON values and `arrays` holds numbers; both are saved with the model, under
    keys that belong to whoever made them (such as "build").
    `measurements` holds their definitions by name, and `credit` that of the data, as JSON values.
    `uncropped_area_mm2` is that of the whole model, if this is a part of one.
    `of_one_patient` marks a segmentation of format 1, whose mean is the patient's and not the population's.
    """

    name: str = ""
    side: str | None = None
    synthetic: bool = False
    calibration: str | None = None
    landmarks: Mapping[str, Landmark] = field(default_factory=dict)
    regions: Mapping[str, Integers] = field(default_factory=dict)
    records: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Floats] = field(default_factory=dict)
    measurements: Mapping[str, Any] = field(default_factory=dict)
    credit: Mapping[str, Any] = field(default_factory=dict)
    uncropped_area_mm2: float | None = None
    of_one_patient: bool = False

    def __post_init__(self) -> None:
        if self.side not in (None, "left", "right"):
            raise InputError(f"the side must be 'left', 'right' or None, not {self.side!r}.")

    @property
    def was_optimised_together(self) -> bool:
        """The training shapes are then more alike than people are."""
        return "held_out" in self.arrays

    def find_landmark(self, name: str) -> Landmark:
        """By its exact name or, failing that, in any letter case."""
        known = self.landmarks
        alike = [name] if name in known else [own for own in known if own.casefold() == name.strip().casefold()]
        if len(alike) == 1:
            return known[alike[0]]
        if not known:
            raise InputError(f"the model has no named landmarks, so '{name}' cannot be paired; name some on it first.")
        shown = ", ".join(list(known)[:30]) + (", …" if len(known) > 30 else "")
        raise InputError(f"the model has no landmark '{name}'; its landmarks are: {shown}.")

    def mirrored(self) -> Description:
        return replace(self, side={"left": "right", "right": "left"}.get(self.side or ""))

    def restricted_to(self, kept: Integers, vertex_count: int) -> Description:
        """Renumbered for a subset of the vertices; landmarks and regions outside it are dropped.

        So are the measurements that use any of them, or a region that is cut short and would give another value.
        """
        renumbered = np.full(vertex_count, -1)
        renumbered[kept] = np.arange(len(kept))
        landmarks = {
            name: replace(landmark, place=Places(corners, landmark.place.weights))
            for name, landmark in self.landmarks.items()
            if (corners := renumbered[landmark.place.corners]).min() >= 0
        }
        regions = {name: renumbered[region] for name, region in self.regions.items()}
        regions = {name: np.sort(region[region >= 0]) for name, region in regions.items() if region.max() >= 0}
        whole = {*landmarks, *(name for name in regions if len(regions[name]) == len(self.regions[name]))}
        measurements = {name: own for name, own in self.measurements.items() if whole.issuperset(own["uses"])}
        return replace(self, landmarks=landmarks, regions=regions, measurements=measurements)
