"""A bone's own directions, as far as its model knows them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..gaussian.population import Population
from ..geometry.arrays import Floats, unit_rows

_SLENDER = 3.0  # the spread along a long bone over that across it: a femur has 7, a hip bone and a talus under 2
_ENDS = {"proximal": -1.0, "superior": -1.0, "distal": 1.0, "inferior": 1.0}


@dataclass(frozen=True, eq=False)
class BoneAxes:
    """In the model's frame. They follow a pose, mirrored or not, and keep their meaning.

    basis: three unit rows; two across the bone, and then its longest axis.
    knows_ends: the last points to the distal end.
    knows_sides: the first two point forwards and medially.
    """

    basis: Floats
    is_long: bool
    knows_ends: bool = False
    knows_sides: bool = False

    @classmethod
    def of(cls, model: Population) -> BoneAxes:
        """The ends are told by names that begin with "proximal" or "distal", and the sides by the model's side with
        the widest pair of landmarks "medial …" and "lateral …".
        """
        mean, axes = model.mean, model.mean.principal_axes
        variances = mean.vertex_areas @ ((mean.vertices - mean.centroid) @ axes) ** 2
        along, is_long = axes[:, 2], bool(variances[2] > _SLENDER**2 * variances[1])
        places = {name.casefold(): mean.vertices[region].mean(axis=0) for name, region in model.regions.items()}
        marks = {name.casefold(): point for name, point in model.landmarks.items()}
        distally = sum(
            _ENDS.get(name.partition(" ")[0], 0.0) * (point - mean.centroid) @ along
            for name, point in (places | marks).items()
        )
        if not (is_long and abs(distally) > mean.size / 2):
            return cls(axes.T, is_long)
        along = along * np.sign(distally)
        spans = [
            point - marks[partner]
            for name, point in marks.items()
            if name.startswith("medial ") and (partner := name.replace("medial", "lateral", 1)) in marks
        ]
        if not (spans and model.description.side):
            return cls(np.array([axes[:, 0], axes[:, 1], along]), True, True)
        medially = unit_rows(max((span - span @ along * along for span in spans), key=lambda span: span @ span))
        forwards = np.cross(along, medially) * (1 if model.description.side == "right" else -1)
        return cls(np.array([forwards, medially, along]), True, True, True)

    @property
    def along(self) -> Floats:
        return self.basis[2]
