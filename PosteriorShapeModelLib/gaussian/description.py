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
    """

    name: str = ""
    side: str | None = None
    synthetic: bool = False
    calibration: str | None = None
    landmarks: Mapping[str, Landmark] = field(default_factory=dict)
    regions: Mapping[str, Integers] = field(default_factory=dict)
    records: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.side not in (None, "left", "right"):
            raise InputError(f"the side must be 'left', 'right' or None, not {self.side!r}.")

    def mirrored(self) -> Description:
        return replace(self, side={"left": "right", "right": "left"}.get(self.side or ""))

    def restricted_to(self, kept: Integers, vertex_count: int) -> Description:
        """Renumbered for a subset of the vertices; landmarks and regions outside it are dropped."""
        renumbered = np.full(vertex_count, -1)
        renumbered[kept] = np.arange(len(kept))
        landmarks = {
            name: replace(landmark, place=Places(corners, landmark.place.weights))
            for name, landmark in self.landmarks.items()
            if (corners := renumbered[landmark.place.corners]).min() >= 0
        }
        regions = {name: renumbered[region] for name, region in self.regions.items()}
        regions = {name: np.sort(region[region >= 0]) for name, region in regions.items() if region.max() >= 0}
        return replace(self, landmarks=landmarks, regions=regions)
