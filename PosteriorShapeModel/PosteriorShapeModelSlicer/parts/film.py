"""One radiograph in the scene: its image, its geometry, what the user marks on it, and the result drawn over it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.evidence.radiograph import VIEWS, Radiograph
from PosteriorShapeModelLib.fitting.overlay import Overlay
from PosteriorShapeModelLib.gaussian.current_shape import PATIENT
from PosteriorShapeModelLib.geometry.picture import Picture

from ..i18n import tr as _
from ..nodes import films
from ..nodes.display import ACCENT, GIVEN, POINT, PREDICTED, Colour, style_points
from ..nodes.films import Sheet
from ..nodes.frame import Node
from ..nodes.reading import check_kind, points_of
from ..nodes.views import mouse_undisturbed, start_placing, stop_placing
from ..nodes.writing import put_points
from ..part import Input, Part, Setting
from .evidence import POINT_LIST

if TYPE_CHECKING:
    from ..logic import Logic

CURVE, LINE, VOLUME = "vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsLineNode", "vtkMRMLScalarVolumeNode"
GEOMETRY = ("view", "pixel_mm", "source_distance_mm", "projection", "centre", "magnification", "sd", "frame", "flipped")
FEWEST_LANDMARKS, FEWEST_POINTS = 3, 10
_MOST_POINTS_IN_CURVES, _MOST_CURVES = 1200, 30  # Slicer's markups grow sluggish beyond
_SET_ASIDE = (0.84, 0.2, 0.84)
_CROSS = np.array([[[-1, -1], [1, 1]], [[-1, 1], [1, -1]]])
_LAYERS = ("band", "outline", "edges", "aside")


class Film(Part):
    """The settings are those of `psm.Radiograph`.

    points: lone points of the outline, which correct the snapping. scale: a line that is `known_mm` long.
    step: the pixels in a voxel of an `image` that we made; 0 if that is only a blank to draw on.
    """

    image = Input(VOLUME, "vtkMRMLVectorVolumeNode")
    landmarks = Input(POINT_LIST)
    points = Input(POINT_LIST)
    scale = Input(LINE)
    known_mm = Setting(25.0, refits=True)
    snap = Setting(True, refits=True)
    view = Setting(refits=True, choices=(None, *VIEWS))
    pixel_mm = Setting(refits=True)
    source_distance_mm = Setting(refits=True)
    projection = Setting(refits=True)
    centre = Setting(refits=True)
    magnification = Setting(refits=True)
    sd = Setting(refits=True)
    frame = Setting(refits=True)
    flipped = Setting(refits=True, choices=(None, True, False))
    step = Setting()

    def __init__(self, logic: Logic, name: str, number: int) -> None:
        super().__init__(logic, name)
        self.number = number

    @property
    def curves(self) -> list[Node]:
        return list(self._curves().values())

    def _curves(self) -> dict[str, Node]:
        state = self.logic.state
        return {
            role: node
            for role in state.roles
            if role.startswith(f"{self.name}.curve") and (node := state.reference(role))
        }

    def watched(self) -> Sequence[Node]:
        return self.curves

    @property
    def sheet(self) -> Sheet:
        return Sheet.of(self.image, self.step or 1)

    @property
    def picture(self) -> Picture | None:
        if self.step == 0:
            return None
        key = self.image.GetID(), self.image.GetImageData().GetMTime()
        return self.remember("picture", key, lambda: films.picture_of(self.image, self.step))

    @property
    def is_marked(self) -> bool:
        """Whether enough is marked on it for it to count."""
        placed = [
            node.GetNumberOfDefinedControlPoints() if node else 0
            for node in (self.landmarks, self.points, *self.curves)
        ]
        return self.image is not None and (placed[0] >= FEWEST_LANDMARKS or sum(placed[1:]) >= FEWEST_POINTS)

    def evidence(self) -> Sequence[Evidence]:
        if not self.is_marked:
            return ()
        with blaming(name := self.image.GetName()):
            sheet, picture, settings = self.sheet, self.picture, {key: getattr(self, key) for key in GEOMETRY}
            settings["frame"] = self._frame
            ends = sheet.pixels(points_of(self.scale).points) if self.scale else np.zeros((0, 2))
            if self.projection is None and not (self.source_distance_mm and (self.pixel_mm or len(ends) == 2)):
                raise InputError(
                    _("enter its source distance, which is often 1000 mm, and its pixel size or its scale.")
                )
            named = points_of(self.landmarks) if self.landmarks else None
            if named and len(set(named.names)) < len(named):
                raise InputError(_("two of its landmarks have the same name."))
            lone = sheet.pixels(points_of(self.points).points)[:, None] if self.points else ()
            return [
                Radiograph(
                    [*map(sheet.along, self.curves), *lone],
                    landmarks=dict(zip(named.names, sheet.pixels(named.points), strict=True)) if named else None,
                    known_length=(ends[0], ends[1], self.known_mm) if len(ends) == 2 else None,
                    image=picture,
                    snap=self.snap and picture is not None,
                    source=name,
                    **settings,
                )
            ]

    @property
    def _frame(self) -> str:
        return self.frame or (PATIENT if self.projection is not None else self.logic.radiographs.own_frame(self))

    @property
    def overlay(self) -> Overlay | None:
        """The result on this radiograph; None while it is not in the fit."""
        for own in self.logic.posterior.overlays if self.logic.posterior and self.image else ():
            if own.radiograph.frame == self._frame and np.array_equal(own.radiograph.projection, self.projection):  # type: ignore[arg-type]
                return own
        return None

    def show(self) -> None:
        if (overlay := self.overlay) is None:
            self.remove_output(*_LAYERS)
            return
        arm = 0.006 * self.logic.need_model().mean.size / overlay.mm_per_pixel
        found = overlay.used if overlay.radiograph.edges else overlay.used[:0]
        layers = (
            (_("95 % interval"), overlay.band.reshape(-1, 2, 2), ACCENT, 1),
            (_("outline"), overlay.outline, PREDICTED, 2),
            (_("edges"), found[:, None, None] + arm / 2 * _CROSS, GIVEN, 2),
            (_("set aside"), overlay.set_aside[:, None, None] + 1.5 * arm * _CROSS, _SET_ASIDE, 2),
        )
        sheet = self.sheet
        for role, (title, pixels, colour, width) in zip(_LAYERS, layers, strict=True):
            style = partial(films.style_lines, colour=colour, width=width, number=self.number)
            node = self.output(role, "vtkMRMLModelNode", f"{self.image.GetName()}: {title}", style)
            ends = sheet.positions(pixels.reshape(-1, 2, 2))
            self.remember(role, (overlay, node, sheet.matrix.tobytes()), partial(films.put_segments, node, ends))

    def show_in_view(self) -> None:
        marked = [self.sheet.pixels(points_of(node).points) for node in self._markups()]
        corners = [np.array([[0, 0], picture.size - 1])] if (picture := self.picture) else marked
        films.show_in_view(
            self.image,
            self.number,
            self.sheet,
            np.vstack([np.zeros((0, 2)), *corners] if any(map(len, corners)) else [[0, 0]]),
        )

    def add_curve(self, curve: Node | None = None) -> Node:
        """A stretch of the outline: a curve node that lies over the image, or else a new and empty one."""
        if curve is not None:
            check_kind(curve, CURVE, "a curve")
        curve, taken = curve or self._new(CURVE, _("outline"), GIVEN, 1.2), self._curves()
        self.logic.state.set_reference(
            next(role for at in count() if (role := f"{self.name}.curve{at}") not in taken), curve
        )
        self.logic.update()
        return curve

    def draw(self) -> None:
        """Each click then adds a point to a new curve."""
        with self.logic.paused():
            self.snap = self.snap and bool(self.landmarks and self.landmarks.GetNumberOfDefinedControlPoints())
            empty = next((curve for curve in self.curves if not curve.GetNumberOfDefinedControlPoints()), None)
            start_placing(empty or self.add_curve())

    def correct(self) -> None:
        """Each click then adds a point that the outline must pass through."""
        self.points = self.points or self._new(POINT_LIST, _("corrections"), GIVEN, 2.0)
        start_placing(self.points)

    def mark_scale(self) -> None:
        """The next two clicks are the ends of the known length."""
        self.scale = self.scale or self._new(LINE, _("scale"), ACCENT, 1.5)
        self.scale.RemoveAllControlPoints()
        start_placing(self.scale, several=False)

    def need_landmarks(self) -> Node:
        self.landmarks = self.landmarks or self._new(POINT_LIST, _("landmarks"), POINT, 2.0, labels=True)
        return self.landmarks

    def _new(self, kind: str, title: str, colour: Colour, scale: float, *, labels: bool = False) -> Node:
        """It is the user's from then on."""
        scene = self.logic.scene
        with mouse_undisturbed(scene):
            node = scene.AddNewNodeByClass(kind, scene.GenerateUniqueName(f"{self.image.GetName()}: {title}"))
        node.CreateDefaultDisplayNodes()
        style_points(node, colour, labels=labels, scale=scale)
        films.only_in_view(node, self.number)
        return node

    def put_image(self, picture: Picture | None, name: str, geometry: dict[str, Any]) -> None:
        scene = self.logic.scene
        volume = scene.AddNewNodeByClass(VOLUME, scene.GenerateUniqueName(name))
        films.put_picture(
            volume, picture or Picture(np.zeros((8, 8), np.uint16)), geometry.get("pixel_mm") or 1.0, self.number
        )
        self.image, self.step = volume, picture.step if picture else 0
        self.put_geometry(geometry)

    def put_geometry(self, geometry: dict[str, Any]) -> None:
        for key, value in geometry.items():
            setattr(self, key, value)

    def put(self, radiograph: Radiograph, name: str) -> None:
        """Its image and its marks become nodes, so that the work on them can go on."""
        self.put_image(radiograph.image, name, {key: getattr(radiograph, key) for key in (*GEOMETRY, "snap")})
        sheet, lines = self.sheet, list(radiograph.outline)
        if radiograph.landmarks:
            put_points(
                self.need_landmarks(),
                sheet.positions(np.array(list(radiograph.landmarks.values()))),
                list(radiograph.landmarks),
            )
        if radiograph.known_length:
            self.scale, self.known_mm = self._new(LINE, _("scale"), ACCENT, 1.5), radiograph.known_length[2]
            put_points(self.scale, sheet.positions(np.array(radiograph.known_length[:2])))
        if 0 < len(lone := [line for line in lines if len(line) == 1]) <= _MOST_CURVES:
            self.points, lines = (
                self._new(POINT_LIST, _("corrections"), GIVEN, 2.0),
                [line for line in lines if len(line) > 1],
            )
            put_points(self.points, sheet.positions(np.vstack(lone)))
        every = -(-sum(map(len, lines)) // _MOST_POINTS_IN_CURVES)
        for line in lines if len(lines) <= _MOST_CURVES else [np.vstack(lines)]:
            curve = self.add_curve()
            curve.GetDisplayNode().SetGlyphScale(0.6)
            films.put_curve(curve, sheet.positions(line[::every]))

    def _markups(self) -> list[Node]:
        return [node for node in (self.landmarks, self.points, self.scale, *self.curves) if node]

    def clear(self) -> None:
        """The image and the marks stay in the scene, and the marks are hidden."""
        if self.image is None and not self._markups():
            return
        with self.logic.paused():
            for node in self._markups():
                stop_placing(node)
                node.SetDisplayVisibility(False)
            for role in self._curves():
                self.logic.state.set_reference(role, None)
            for name, field in vars(Film).items():
                if isinstance(field, Input | Setting):
                    setattr(self, name, getattr(field, "default", None))
            self.remove_outputs()
