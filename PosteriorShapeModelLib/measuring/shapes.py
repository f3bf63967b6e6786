"""The shapes that get measured: the likeliest one, laid on the patient's surface, and random ones about it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from ..gaussian.description import Description
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows
from ..geometry.places import Places
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel
from ..model.spreading import spread_over
from .elements import Patch, Point

_FINE_ENOUGH = 15_000  # vertices; a coarser mesh is subdivided, or it would blunt ridges and fill grooves
_FILLING_ROUNDS = 12

_DRAWS = 4000
_DRAWS_WITH_REGIONS = 800
_KNOTS = 20  # few, since the cost grows with the cube of their total
_KNOTS_FOR_DETAIL = 64


@dataclass(frozen=True, eq=False)
class Parts:
    """Landmarks and regions by name, on some number of shapes."""

    landmarks: Mapping[str, Point]
    regions: Mapping[str, Patch]


@dataclass(frozen=True, eq=False)
class MeasuredShape:
    """A shape with the model's mesh.

    heights: of the patient's surface over the vertices of `fine`, along their normals; NaN where it is not given.
    patient: that surface, while it is at hand.
    template: the population's mean on the patient's side, if that surface is whole enough to register it to.
    """

    surface: Surface
    about: Description
    heights: Floats | None = None
    patient: Surface | None = None
    template: Surface | None = None

    @cached_property
    def fine(self) -> Surface:
        from ..geometry.cutting import subdivided  # imports scipy, which landmarks alone never need

        return subdivided(self.surface) if len(self.surface.vertices) < _FINE_ENOUGH else self.surface

    def on_fine(self, mask: Mask) -> Mask:
        return mask if self.fine is self.surface else np.append(mask, mask[self.surface.edges].all(axis=1))

    @cached_property
    def laid(self) -> Surface:
        """On the patient's surface where that is given, and passing smoothly into the shape's own."""
        if self.heights is None:
            return self.fine
        from ..geometry.connectivity import averaging

        heights, average = np.nan_to_num(self.heights), averaging(self.fine)
        for _ in range(_FILLING_ROUNDS):
            heights = np.where(np.isnan(self.heights), average @ heights, heights)
        return self.fine.displaced(heights[:, None] * self.fine.normals)

    @cached_property
    def given(self) -> Mask:
        """The model's vertices that lie on the patient's surface."""
        count = len(self.surface.vertices)
        return np.zeros(count, dtype=bool) if self.heights is None else np.isfinite(self.heights[:count])

    @cached_property
    def landmarks(self) -> dict[str, Floats]:
        places = Places.join([landmark.place for landmark in self.about.landmarks.values()])
        positions = (self.surface if self.heights is None else self.laid).positions_at(places)
        if (given := self.given[places.corners].all(axis=1)).any():
            positions[given] = self.onto_patient(positions[given])
        return dict(zip(self.about.landmarks, positions, strict=True))

    @cached_property
    def registered_landmarks(self) -> dict[str, Floats]:
        """A fit may slide along the surface. Registration, as the training scans had it, finds their places better."""
        if self.template is None or self.patient is None or not self.about.landmarks:
            return self.landmarks
        from ..correspondence.registration import FINE, deform, samples_of
        from ..correspondence.template import make_template

        vertices = deform(make_template(self.template), self.surface.vertices, samples_of(self.patient), FINE[1:])[0]
        places = Places.join([landmark.place for landmark in self.about.landmarks.values()])
        return dict(zip(self.about.landmarks, self.onto_patient(places.interpolate(vertices)), strict=True))

    def onto_patient(self, points: Floats) -> Floats:
        return (self.patient or self.laid).closest(points).points

    def parts(self, regions: Collection[str]) -> Parts:
        patches = {}
        for name in regions:
            inside = np.zeros(len(self.surface.vertices), dtype=bool)
            inside[self.about.regions[name]] = True
            patches[name] = _patch(self.laid, self.on_fine(inside))
        return Parts({name: Point(position[None]) for name, position in self.landmarks.items()}, patches)


def _patch(surface: Surface, region: Mask | Integers, moves: Floats | None = None) -> Patch:
    part = surface.subset(region)
    points = part.vertices[None] if moves is None else part.vertices + moves
    return Patch(points, surface.vertex_areas[region][None], part.triangles if len(part.triangles) else None)


class RandomShapes:
    """The mean, followed by shapes drawn from the model's covariance at the landmarks and at knots in each region.

    The `detailed` regions get more knots. The draws are seeded, so results repeat.
    """

    def __init__(
        self, model: ShapeModel, landmarks: Collection[str], regions: Collection[str], detailed: Collection[str] = ()
    ) -> None:
        self._model, self._landmarks = model, landmarks
        self._knots = {
            name: spread_over(model, name, _KNOTS_FOR_DETAIL if name in detailed else _KNOTS) for name in regions
        }
        marks = [model.description.landmarks[name] for name in landmarks]
        self._places = Places.join([*(mark.place for mark in marks), *map(Places.at_vertices, self._knots.values())])
        self._normals = model.mean.normals_at(self._places)

        variances, axes = np.linalg.eigh(model.covariance(self._places))
        root = (axes * np.sqrt(variances.clip(0) + model.white_sd**2)) @ axes.T
        rng = np.random.default_rng(0)
        moves = rng.standard_normal(((_DRAWS_WITH_REGIONS if regions else _DRAWS) // 2, len(root))) @ root
        moves = moves.reshape(len(moves), -1, 3)
        # A patient's own landmark lies off the model's place as the training picks did.
        slips, normals = rng.standard_normal((len(moves), len(marks), 3)), self._normals[: len(marks)]
        slips -= dot_rows(slips, normals)[..., None] * normals
        moves[:, : len(marks)] += slips * np.array([mark.scatter_mm for mark in marks])[:, None]
        self._moves = np.concatenate([np.zeros_like(moves[:1]), moves, -moves])

    def parts(self, given: Mask) -> Parts:
        """A `given` place is measured, even if it was not fitted, so it is as sure as the usual given place.

        That does not hold among pieces with a pose each, since a whole piece may lie elsewhere.
        """
        mean, moves = self._model.mean, self._moves
        if given.any() and len(getattr(self._model, "poses", ())) < 2:
            sds = self._model.normal_sd
            excess = 1 - np.median(sds[given]) / np.maximum(self._places.interpolate(sds), 1e-9)
            excess = excess.clip(0) * given[self._places.nearest_vertices]
            moves = moves - (excess * dot_rows(moves, self._normals))[..., None] * self._normals
        points, start, patches = mean.positions_at(self._places) + moves, len(self._landmarks), {}
        for name, knots in self._knots.items():
            own, start = slice(start, start + len(knots)), start + len(knots)
            refine = cache(partial(_interpolated, mean, self._model.vertices_of(name), knots, moves[:, own]))
            patches[name] = Patch(points[:, own], np.ones((1, len(knots))), refine=refine)
        return Parts({name: Point(points[:, index]) for index, name in enumerate(self._landmarks)}, patches)


def _interpolated(mean: Surface, region: Integers, knots: Integers, moves: Floats) -> Patch:
    """By a polyharmonic spline, which keeps a rigid motion of the knots rigid."""
    centre = mean.vertices[knots].mean(axis=0)
    sites = mean.vertices[knots] - centre

    def terms(points: Floats) -> Floats:
        return np.column_stack([norm_rows(points[:, None] - sites), np.ones(len(points)), points])

    system = np.vstack([terms(sites), np.pad(terms(sites)[:, -4:].T, ((0, 0), (0, 4)))])
    return _patch(mean, region, terms(mean.vertices[region] - centre) @ np.linalg.pinv(system)[:, :-4] @ moves)
