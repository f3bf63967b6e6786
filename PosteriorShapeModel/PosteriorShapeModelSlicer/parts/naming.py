"""Naming landmarks and regions on the model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ..calculations import with_changed_names, with_enclosed_region
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes.display import ACCENT, style_points
from ..nodes.frame import Node
from ..nodes.reading import curve_of, points_of
from ..nodes.views import is_placing, start_placing, stop_placing
from ..nodes.writing import put_points
from ..part import Part, Setting
from .evidence import POINT_LIST
from .result import REGION

_FARTHEST_CLICK = 0.05  # of the model's size
_DRAFTS = {"point": POINT_LIST, "curve": "vtkMRMLMarkupsClosedCurveNode"}


class Naming(Part):
    """Marks are made on the shape that is shown, and stored at the same place of the model.

    visible: whether the model's landmarks are shown.
    region: the name of the region to colour the shape by, or None.
    """

    visible = Setting(False)
    region = Setting()

    def add_landmarks(self, point_list: Node) -> None:
        """Each placed point, under its label. A name that exists is moved."""
        listed = points_of(point_list)
        with blaming(point_list.GetName()):
            done(self._adding_landmarks(listed.by_name()))

    def _adding_landmarks(self, positions: Mapping[str, Floats]) -> Steps[None]:
        if not positions:
            raise InputError(_("no point is placed yet."))
        model, mean = self.logic.need_model(), self._mean()
        found = mean.closest(list(positions.values()))
        if found.distances.max() > _FARTHEST_CLICK * mean.size:
            name = list(positions)[found.distances.argmax()]
            raise InputError(f"'{name}' lies {found.distances.max():.3g} mm from the shape; place it on the shape.")
        added = {name: Landmark(found.places[index]) for index, name in enumerate(positions)}
        landmarks = {**model.description.landmarks, **added}
        yield from self._amending(partial(model.with_description, landmarks=landmarks), *positions)

    def add_region(self, name: str, curve: Node) -> None:
        """The smaller side of a closed curve."""
        done(self._adding_region(name, curve))

    def _adding_region(self, name: str, curve: Node) -> Steps[None]:
        line, name, model = curve_of(curve), _checked(name), self.logic.need_model()
        with blaming(curve.GetName()):
            yield from self._amending(partial(with_enclosed_region, model, name, self._mean(), line), name)

    def remove(self, name: str) -> None:
        """The landmark or region of this name."""
        done(self.removing(name))

    def removing(self, name: str) -> Steps[None]:
        model = self.logic.need_model()
        landmarks, regions = dict(model.description.landmarks), model.regions
        if landmarks.pop(name, None) is None and regions.pop(name, None) is None:
            raise InputError(_("the model has no landmark or region '{name}'.").format(name=name))
        yield from self._amending(partial(model.with_description, landmarks=landmarks, regions=regions), name)

    def _amending(self, make: Callable[[], ShapeModel], *changed: str) -> Steps[None]:
        yield from self.logic.models.amending(partial(with_changed_names, make, changed))

    def _mean(self) -> Surface:
        model = self.logic.need_model()
        mean = (self.logic.posterior or model).mean
        if len(mean.vertices) != len(model.mean.vertices):
            raise InputError(_("only a part of the model is shown; clear the evidence to mark the whole model."))
        return mean

    @property
    def draft(self) -> Node | None:
        """The point or curve that is being drawn."""
        return self.existing_output("point") or self.existing_output("curve")

    def draw(self, kind: str) -> None:
        """Let the user click one "point", or a closed "curve", on the shape; `storing_draft` then names it."""
        self._mean()
        with self.logic.paused():
            self.discard_draft()
            self.logic.modes.reset()
            node = self.output(
                kind, _DRAFTS[kind], f"New {kind}", lambda node: style_points(node, ACCENT, labels=False)
            )
            start_placing(node, several=kind == "curve")
        self.logic.stage.bring_forward()

    def storing_draft(self, name: str) -> Steps[None]:
        if (draft := self.draft) is None:
            raise InputError(_("click a point or draw a curve on the shape first."))
        stop_placing(draft)
        if draft.IsA(POINT_LIST):
            yield from self._adding_landmarks({_checked(name): point for point in points_of(draft).points})
        else:
            yield from self._adding_region(name, draft)
        with self.logic.paused():
            if draft.IsA(POINT_LIST):
                self.visible = True
            else:
                self.region = name.strip()
            self.discard_draft()

    def discard_draft(self) -> None:
        stop_placing(self.draft)
        self.remove_output(*_DRAFTS)
        self.logic.update()

    def point_arrays(self) -> Mapping[str, Floats]:
        shown = self.logic.shown
        if shown is None or self.region not in shown.regions:
            return {}
        return {REGION: np.isin(np.arange(len(shown.mean.vertices)), shown.regions[self.region])}

    def show(self) -> None:
        if node := self.logic.result.node:
            node.SetSelectable(self.draft is not None and (is_placing(self.draft) or not self._placing_evidence()))
        if not (self.visible and self.logic.shown):
            self.remove_output("landmarks")
            return
        marks = self.output("landmarks", POINT_LIST, "Model landmarks", lambda node: style_points(node, ACCENT))
        marks.SetLocked(True)
        put_points(marks, list((landmarks := self.logic.shown.landmarks).values()), list(landmarks))

    def _placing_evidence(self) -> bool:
        return is_placing(self.logic.evidence.landmarks) or is_placing(self.logic.evidence.points)

    def model_changed(self) -> None:
        self.region = None
        self.discard_draft()


def _checked(name: str) -> str:
    if not name.strip():
        raise InputError(_("type a name first."))
    return name.strip()
