"""Landmarks and unlabelled points from point lists, and how well each of them fits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from PosteriorShapeModelLib.errors import blaming
from PosteriorShapeModelLib.evidence.landmarks import Landmarks
from PosteriorShapeModelLib.evidence.patient_variables import Variables
from PosteriorShapeModelLib.evidence.protocols import Evidence, Residuals
from PosteriorShapeModelLib.evidence.surface_points import SurfacePoints
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.model.shape_model import Posterior

from ..nodes.display import POINT, PREDICTED, style_points
from ..nodes.frame import Node
from ..nodes.reading import points_of
from ..nodes.views import start_placing
from ..nodes.writing import put_points
from ..part import Input, Part, Setting

POINT_LIST = "vtkMRMLMarkupsFiducialNode"
_MOST_POINTS_IN_A_LIST = 1000  # Slicer's point lists grow sluggish beyond
_MOST_STRAYS_MARKED = 100


@dataclass(frozen=True, eq=False)
class Residual:
    """surprise: the distance, in standard deviations, from where the other evidence puts the point."""

    name: str
    position: Floats
    distance_mm: float
    surprise: float | None
    stray: bool


class PointEvidence(Part):
    """An SD of None suits the model's size for landmarks, and is estimated for points."""

    landmarks = Input(POINT_LIST)
    points = Input(POINT_LIST)
    landmark_sd = Setting(refits=True)
    point_sd = Setting(refits=True)
    side = Setting(refits=True, choices=(None, "left", "right", "same", "other"))
    classic = Setting(False, refits=True)
    in_lists = Setting([], refits=True)
    """Which items of an opened posterior's evidence the two point lists stand for."""

    def evidence(self) -> Sequence[Evidence]:
        found: list[Evidence] = []
        if self.landmarks and len(listed := points_of(self.landmarks)):
            with blaming(name := self.landmarks.GetName()):
                found.append(listed.as_landmarks(self.landmark_sd, name))
        if self.points and len(listed := points_of(self.points)):
            with blaming(name := self.points.GetName()):
                found.append(SurfacePoints(listed.points, self.point_sd, weights=listed.weights, source=name))
        return found

    def new_list(self, name: str, *, labels: bool = True) -> Node:
        """An empty point list, which is the user's from then on."""
        scene = self.logic.scene
        node = scene.AddNewNodeByClass(POINT_LIST, scene.GenerateUniqueName(name))
        node.CreateDefaultDisplayNodes()
        style_points(node, POINT, labels=labels, scale=2.5 if labels else 1.5)
        return node

    def place_points(self) -> None:
        """Each click in a view then adds an unlabelled point."""
        self.points = self.points or self.new_list("Surface points", labels=False)
        start_placing(self.points)

    def residuals(self, most: int | None = None) -> list[Residual]:
        """Each landmark in the list's order, then the other points, the worst first and at most `most`."""
        rows = []
        for own in self.in_space():
            worst_first = np.lexsort((-own.distances_mm, ~own.stray))[:most]
            names = own.names or self._labels(own.points)
            for index in range(len(own.names)) if own.names else worst_first:
                surprise = float(own.surprise[index]) if own.used[index] else None
                name = names[index] if index < len(names) and names[index] else f"Point {index + 1}"
                distance = float(own.distances_mm[index])
                rows.append(Residual(name, own.points[index], distance, surprise, bool(own.stray[index])))
        return rows

    def in_space(self) -> list[Residuals]:
        """Without the points on radiographs, which are marked there."""
        residuals = self.logic.posterior.fit.residuals.values() if self.logic.posterior else ()
        return [own for own in residuals if not own.is_of_rays]

    def _labels(self, points: Floats) -> Sequence[str]:
        listed = points_of(self.points) if self.points else None
        ours = listed and len(listed) <= len(points) and np.allclose(listed.points, points[: len(listed)])
        return listed.names if listed and ours else ()

    def show(self) -> None:
        """Points that were set aside get a mark in a node of ours, since the user's nodes stay untouched."""
        are_samples = self.logic.fragment.has_outlines and not (self.landmarks or self.points)  # of a surface
        residuals = [] if are_samples else self.in_space()
        strays = [point for own in residuals for point in own.points[own.stray][:_MOST_STRAYS_MARKED]]
        if strays or self.existing_output("strays"):
            put_points(self.output("strays", POINT_LIST, "Points set aside", _style_strays), strays)

    def model_changed(self) -> None:
        """A posterior's landmarks and points become point lists, so that the work on them can go on."""
        self.remove_output("fixed")
        model, taken = self.logic.model, []
        self.side = None  # it may have been another patient's, or the example's
        if isinstance(model, Posterior):
            self.landmarks = self.points = None
            self.logic.radiographs.clear()
            self.classic = False
            self.side = {None: None, False: "same", True: "other"}[model.settings.mirror]
        # A segmentation's points stand for its image, and its clicks are in the views already.
        if isinstance(model, Posterior) and model.centre is None:
            taken = [index for index, item in enumerate(model.evidence) if self._listed(item)]
            fixed = [item for index, item in enumerate(model.evidence) if index not in taken]
            if named := [pair for item in fixed if isinstance(item, Landmarks) for pair in item.positions.items()]:
                node = self.output("fixed", POINT_LIST, "Fixed landmarks", lambda node: style_points(node, POINT))
                put_points(node, [position for _, position in named], [name for name, _ in named])
                node.SetLocked(True)
        self.in_lists = taken

    def _listed(self, item: Evidence) -> bool:
        """Put the item into a new point list, if one can hold all of it."""
        if isinstance(item, Landmarks) and not (self.landmarks or item.covariances or item.places):
            self.landmarks, self.landmark_sd = self.new_list("Landmarks"), item.sd
            put_points(self.landmarks, list(item.positions.values()), list(item.positions))
            return True
        if isinstance(item, SurfacePoints) and not self.points and item.normals is None:
            if len(item.points) > _MOST_POINTS_IN_A_LIST or item.region is not None:
                return False
            self.points, self.point_sd = self.new_list("Surface points", labels=False), item.sd
            put_points(self.points, item.points)
            for index in np.flatnonzero(item.weights != 1).tolist():
                self.points.SetNthControlPointDescription(index, f"weight={item.weights[index]}")
            return True
        # Variables go into the fields of `logic.variables`.
        return isinstance(item, Variables) or self.logic.radiographs.takes(item)


def _style_strays(node: Node) -> None:
    node.SetLocked(True)
    style_points(node, PREDICTED, labels=False, scale=7)
    node.GetDisplayNode().SetGlyphType(node.GetDisplayNode().StarBurst2D)
