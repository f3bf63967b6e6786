"""Measurements and estimated variables with their intervals, in a table node and as markups."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.jobs.answering import with_answers
from PosteriorShapeModelLib.jobs.outcome import Outcome
from PosteriorShapeModelLib.measuring.definitions import with_measurements, without_measurement
from PosteriorShapeModelLib.measuring.measurements import Measurement, measure
from PosteriorShapeModelLib.measuring.questions import TABLE_HEADER, Answers, Questions

from ..calculations import answered
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes.display import ACCENT, POINT, style_points
from ..nodes.frame import Node
from ..nodes.stored import bytes_of, checksum_of, put_bytes
from ..nodes.writing import put_points, put_table
from ..part import Part, Pending, Setting

if TYPE_CHECKING:
    from PosteriorShapeModelLib.fragments.completion import Completion
    from PosteriorShapeModelLib.planning.healthy import Plan

_MARKUPS = {2: "vtkMRMLMarkupsLineNode", 3: "vtkMRMLMarkupsAngleNode"}
_DRAWING = "drawing."


class Measuring(Part):
    """The model's own measurements are given unasked, and `requests` besides.

    drawn: the names of those that the views show as markups.
    heights_of: which fit of a surface the stored `heights` belong to.
    known: the answers of the job that is writing this scene, which need not be worked out again.
    """

    requests = Setting([])
    drawn = Setting([])
    heights_of = Setting()

    known: Answers | None = None
    _answers = Answers()

    @property
    def answers(self) -> Answers:
        return self._answers if self.logic.posterior else Answers()

    @property
    def table(self) -> Node | None:
        return self.existing_output("table")

    def add(self, kind: str, *names: str) -> None:
        """A "distance" of two landmarks, an "angle" of three or four, or the "sphere" of a region."""
        measure(self.logic.need_model(), (kind, *names))
        if [kind, *names] not in self.requests:
            self.requests = [*self.requests, [kind, *names]]

    def clear(self) -> None:
        self.requests = []

    def define(self, definitions: Mapping[str, Any] | FilePath) -> None:
        """Store formulas by name on the model, or those of a TOML file."""
        done(self.defining(definitions))

    def defining(self, definitions: Mapping[str, Any] | FilePath) -> Steps[None]:
        if isinstance(definitions, Mapping):
            yield from self.logic.models.amending(partial(with_measurements, self.logic.need_model(), definitions))
            return
        from PosteriorShapeModelLib.jobs.naming import read_measurements

        with blaming(definitions):
            yield from self.defining(read_measurements(definitions))

    def undefine(self, name: str) -> None:
        done(self.undefining(name))

    def undefining(self, name: str) -> Steps[None]:
        yield from self.logic.models.amending(partial(without_measurement, self.logic.need_model(), name))

    def add_landmarks(self) -> Node:
        """A new point list, the user's own, of all the model's landmarks on this patient."""
        return done(self.adding_landmarks())

    def adding_landmarks(self) -> Steps[Node]:
        if not (landmarks := (yield from self._answering(Questions())).landmarks):
            raise InputError(_("the model has no landmarks; name some on it first."))
        scene = self.logic.scene
        node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", scene.GenerateUniqueName("Predicted landmarks"))
        node.CreateDefaultDisplayNodes()
        style_points(node, ACCENT)
        put_points(node, list(landmarks.values()), list(landmarks))
        return node

    @property
    def _surface_fit(self) -> str | None:
        """Tells one fit of a surface from another; None once the evidence has moved the result on."""
        models = self.logic.models
        return checksum_of(models.existing_output("arrays")) if models.point_arrays() else None

    @property
    def heights(self) -> Sequence[Floats]:
        """Where the patient's surface lies over the result, so that a scene that is opened again measures the same."""
        node = self.existing_output("heights")
        if node is None or self.heights_of is None or self.heights_of != self._surface_fit:
            return ()
        return list(np.load(io.BytesIO(bytes_of(node))))

    @heights.setter
    def heights(self, heights: Sequence[Floats]) -> None:
        np.save(stream := io.BytesIO(), np.array(heights))
        put_bytes(self.output("heights", "vtkMRMLTextNode", "Measured surface"), stream.getvalue())
        arrays = self.logic.models.existing_output("arrays")
        self.logic.state.set_value(f"{self.name}.heights_of", arrays and checksum_of(arrays))

    @property
    def _given(self) -> Plan | Completion | Sequence[Floats]:
        return self.heights or self.logic.planning.current or self.logic.fragment.completion or ()

    def _answering(self, asked: Questions) -> Steps[Answers]:
        posterior, fit, given = self.logic.need_posterior(), self._surface_fit, self._given
        answers: Answers = self.known or (yield partial(answered, asked, posterior, given))
        if answers.heights and not self.heights and fit == self._surface_fit:
            self.heights = answers.heights
        return answers

    def show(self) -> None:
        posterior, asked = self.logic.posterior, Questions(measurements=tuple(map(tuple, self.requests)))
        earlier, self._answers = self._answers, Answers()
        try:
            if posterior is not None and (asked.measurements or posterior.description.measurements):
                fit = self._surface_fit
                slow, steps = bool(fit or posterior.description.measurements), partial(self._answering, asked)
                key = posterior, asked, fit, bool(self._given)
                self._answers = self.awaited("answers", key, _("Measuring"), steps, slow=slow)
            elif posterior is not None:
                self._answers = self.remember("estimates", (posterior,), lambda: asked.put_to(posterior))
        except Pending:
            self._answers = earlier
        finally:
            if (rows := self._answers.rows) or self.table:
                put_table(self.output("table", "vtkMRMLTableNode", "Measurements"), TABLE_HEADER, rows)
            self._draw([each for each in self._answers.measurements if each.drawing and each.name in self.drawn])

    def _draw(self, measurements: Sequence[Measurement]) -> None:
        roles = {f"{_DRAWING}{len(each.drawing)}.{number}": each for number, each in enumerate(measurements)}
        prefix = self._output_key("")
        present = [role.removeprefix(prefix) for role in self.logic.state.roles if role.startswith(prefix + _DRAWING)]
        self.remove_output(*(role for role in present if role not in roles))
        for role, each in roles.items():
            node = self.output(role, _MARKUPS[len(each.drawing)], each.name, _style_drawing)
            node.SetName(f"{each.name} {each.value:.1f}{' ' * (each.unit != '°')}{each.unit}")
            put_points(node, each.drawing)

    def notes(self) -> Sequence[str]:
        return [self.answers.warning] if self.answers.warning else []

    def addition(self) -> Callable[[Outcome], Outcome]:
        return partial(with_answers, answers=self.answers)

    def model_changed(self) -> None:
        self._answers = Answers()
        self.requests = [request for request in self.requests if self._is_possible(request)]

    def _is_possible(self, request: list[str]) -> bool:
        try:
            return bool(measure(self.logic.need_model(), request))
        except InputError:
            return False

    def forget(self) -> None:
        super().forget()
        self._answers = Answers()


def _style_drawing(node: Node) -> None:
    """The name holds the value: Slicer's own would lack its sign."""
    style_points(node, POINT, labels=False, scale=1.8)
    display = node.GetDisplayNode()
    display.SetPropertiesLabelVisibility(True)
    display.SetTextScale(3.0)
    display.SetLineThickness(0.4)
    display.SetOccludedOpacity(1.0)
    node.SetLocked(True)
    for index in range(node.GetNumberOfMeasurements()):
        node.GetNthMeasurement(index).SetEnabled(False)
