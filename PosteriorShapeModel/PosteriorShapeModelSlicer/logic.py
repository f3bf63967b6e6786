"""The logic: from the scene's state to the posterior, and from the posterior to the nodes.

This file runs when Slicer starts, so it imports the library and the parts only once a logic is made.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from PosteriorShapeModelLib.errors import InputError

from .state import State

if TYPE_CHECKING:
    from PosteriorShapeModelLib.evidence.protocols import Evidence
    from PosteriorShapeModelLib.model.shape_model import Posterior, ShapeModel

    from .part import Part

_Part = TypeVar("_Part", bound="Part")


class Logic:
    """Each part is an attribute, named as its file in `parts`: `logic.evidence`, `logic.result`, …

    model: the open model, or None.
    posterior: the model given the evidence; None without evidence, or while there is a `problem`.
    problem: why the input cannot be used, in one sentence, or None.
    listeners: called after every change.
    """

    def __init__(self, scene: Any) -> None:
        from .watching import Watcher

        self.scene, self.state = scene, State(scene)
        self.model: ShapeModel | None = None
        self.posterior: Posterior | None = None
        self.problem: str | None = None
        self.listeners: list[Callable[[], None]] = []
        self._display_problems: list[str] = []
        self._holds, self._due, self._afresh = 0, False, False
        self.parts: list[Part] = []
        self._add_parts()
        self._watcher = Watcher(self)
        self.update()

    def _add_parts(self) -> None:
        """In the order in which their hooks are called: a part may use what those above it have shown."""
        from .parts import (
            building,
            comparing,
            evaluating,
            evidence,
            export,
            fitting,
            fragment,
            guide,
            measuring,
            models,
            modes,
            naming,
            next_point,
            planning,
            pointer,
            result,
            segmenting,
            variables,
        )

        self.models = self._add(models.Models)
        self.evidence = self._add(evidence.PointEvidence)
        self.variables = self._add(variables.PatientVariables)
        self.fitting = self._add(fitting.Fitting)
        self.result = self._add(result.Result)
        self.modes = self._add(modes.Modes)
        self.fragment = self._add(fragment.Fragment)
        self.planning = self._add(planning.Planning)
        self.building = self._add(building.Building)
        self.evaluating = self._add(evaluating.Evaluating)
        self.comparing = self._add(comparing.Comparing)
        self.export = self._add(export.Export)
        self.guide = self._add(guide.Guide)
        self.naming = self._add(naming.Naming)
        self.pointer = self._add(pointer.Pointer)
        self.segmenting = self._add(segmenting.Segmenting)
        self.next_point = self._add(next_point.NextPoint)
        self.measuring = self._add(measuring.Measuring)

    def _add(self, kind: type[_Part]) -> _Part:
        """The file's name is the part's name, under which scenes keep its fields."""
        part = kind(self, kind.__module__.rpartition(".")[2])
        self.parts.append(part)
        return part

    @property
    def shown(self) -> ShapeModel | None:
        """What the result node shows: the posterior, or else the model by itself."""
        return self.posterior or self.model

    @property
    def notes(self) -> list[str]:
        """What to read before trusting the result."""
        fitted = self.posterior.fit.notes if self.posterior else ()
        return [*fitted, *(note for part in self.parts for note in part.notes()), *self._display_problems]

    def need_model(self) -> ShapeModel:
        if self.model is None:
            raise InputError(self.problem or "open a model first.")
        return self.model

    def need_posterior(self) -> Posterior:
        self.need_model()
        if self.posterior is None:
            raise InputError(self.problem or "nothing is known of the patient yet; give landmarks or points first.")
        return self.posterior

    def complete(self, landmarks: Any = None, points: Any = None) -> Posterior:
        """Take these point lists as the evidence. The result follows them from then on."""
        with self.paused():
            self.evidence.landmarks, self.evidence.points = landmarks, points
        return self.need_posterior()

    def located(self, field: str) -> tuple[Part, str]:
        """The part and the attribute's name, for a field such as "evidence.landmarks"."""
        part, name = field.split(".")
        getattr(type(getattr(self, part)), name)  # assigning a misspelt field would go unnoticed
        return getattr(self, part), name

    def gathered_evidence(self) -> list[Evidence]:
        return [item for part in self.parts for item in part.evidence()]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Make several changes, and update once at the end."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            if self._due:
                self.update()

    def update(self, *, afresh: bool = False) -> None:
        """Fields and watched nodes call this themselves. `afresh` does not start from the last posterior."""
        self._due, self._afresh = True, self._afresh or afresh
        if self._holds or self.scene.IsBatchProcessing():
            return
        self._holds += 1
        try:
            if self._afresh:
                self.fitting.forget()
            self._watcher.follow_inputs()
            self._solve()
            self._show()
        finally:
            self._holds -= 1
            self._due = self._afresh = False
        self.notify()

    def notify(self) -> None:
        for listener in list(self.listeners):
            listener()

    def _solve(self) -> None:
        self.model = self.posterior = None
        self.problem = self.state.refusal
        if self.problem:
            return
        try:
            self.model = self.models.stored()
            if self.model is not None:
                self.posterior = self.fitting.posterior(self.gathered_evidence())
        except Exception as error:
            self.problem = _cause(error)

    def _show(self) -> None:
        self._display_problems = []
        for part in () if self.state.refusal else self.parts:
            try:
                part.show()
            except Exception as error:
                self._display_problems.append(_cause(error))

    def forget(self) -> None:
        self.model = self.posterior = self.problem = None
        for part in self.parts:
            part.forget()

    def close(self) -> None:
        """Stop following the scene. Its nodes and state stay."""
        self._watcher.close()
        self.listeners.clear()
        self.forget()


def _cause(error: Exception) -> str:
    """A fault of ours goes to the console too. Raising it in an observer would leave the earlier result standing."""
    if isinstance(error, InputError):
        return str(error)
    sys.excepthook(type(error), error, error.__traceback__)
    return f"Unexpected error: {error!r}; the Python console has the details."
