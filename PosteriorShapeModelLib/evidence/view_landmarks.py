"""Landmarks clicked on radiographs. Each holds its place on a ray: two numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import blaming
from ..findings import Finding
from ..gaussian.current_shape import CurrentShape
from ..gaussian.population import Population
from ..geometry.arrays import Floats
from ..geometry.faces import tangents
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..thresholds import Radiographs
from .landmarks import SET_ASIDE
from .protocols import Evidence, Residuals
from .view import RayTerm, View, across


class ViewLandmarkTerm(RayTerm):
    """planes: n×2×3, the normals of two planes through each ray."""

    rows_each = 2

    def __init__(self, items: Sequence[Evidence], model: Population, views: Sequence[View]) -> None:
        marks = []
        for view in views:
            with blaming(view.name):
                marks += [model.description.find_landmark(name) for name in view.landmarks]
        self.sds = np.hypot(Radiographs.click * model.extent, [mark.scatter_mm for mark in marks])
        pixels = [np.reshape(list(view.landmarks.values()), (-1, 2)) for view in views]
        super().__init__(items, model, views, pixels, float(np.median(self.sds)), np.zeros(len(marks)))
        self.key = self.key.replace(items[0].kind, f"{items[0].kind} landmarks", 1)
        self.names = tuple(name for view in views for name in view.landmarks)
        self.places = Places.join([mark.place for mark in marks])
        self.planes = np.stack(tangents(self.rays), axis=1)

    def axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        return across(self.planes @ pose.rotation, self._sight_lines(pose)[:, None]), np.tile(self.sds[:, None] ** 2, 2)

    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        pose, self.estimates = shape.poses[self.frame], shape.positions_at(self.places)
        self.given = self.points = self._nearest_on_rays(pose)
        self._offsets = self.points - pose(self.estimates)

    def begin(self, shape: CurrentShape, before: Residuals | None, most_strays: int | None) -> float:
        return super().begin(shape, None, most_strays)

    def _misses(self) -> Floats:
        return self._offsets

    @property
    def most_sd(self) -> float:
        return 3 * float(self.sds.max())

    def misfit(self, pose: Rigid) -> str | None:
        return super().misfit(pose) and "the landmarks on the radiograph do not fit the model; check their names."

    def findings(self, residuals: Residuals | None) -> Iterator[Finding]:
        if (stray := np.flatnonzero(self.noise.stray)).size:
            yield SET_ASIDE(names=[f"{self.names[at]} in {self.views[self.owners[at]].name}" for at in stray])
