"""The logic: from the scene's state to the posterior, and from the posterior to the nodes.

This file runs when Slicer starts, so it imports the library and the parts only once a logic is made.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from PosteriorShapeModelLib.errors import InputError

from .i18n import tr as _
from .state import State

if TYPE_CHECKING:
    from PosteriorShapeModelLib.evidence.protocols import Evidence
    from PosteriorShapeModelLib.model.shape_model import Posterior, ShapeModel

    from .job import Job, Steps
    from .part import Part
    from .parts.film import Film

_TURN_SECONDS = 0.05
_Part = TypeVar("_Part", bound="Part")


class _TurnOver(Exception):
    pass


class Logic:
    """Each part is an attribute, named as its file in `parts`: `logic.evidence`, `logic.result`, …

    model: the open model, or None.
    listeners: called after every change.
    background: the slow parts of an update that are still running, by name. They arise only while `is_polled`.
    """

    def __init__(self, scene: Any) -> None:
        from .watching import Watcher

        self.scene, self.state = scene, State(scene)
        self.model: ShapeModel | None = None
        self._posterior: Posterior | None = None
        self._problem: str | None = None
        self.background: dict[str, Job] = {}
        self.is_polled, self._responsive, self._turn_ends = False, 0, math.inf
        self.listeners: list[Callable[[], None]] = []
        self.display_problems: list[str] = []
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
            deformity,
            evaluating,
            evidence,
            exclusion,
            export,
            fitting,
            fragment,
            guide,
            measuring,
            models,
            modes,
            naming,
            next_point,
            other_side,
            planning,
            pointer,
            radiographs,
            reduction,
            result,
            segmenting,
            solids,
            stage,
            variables,
        )

        self.models = self._add(models.Models)
        self.evidence = self._add(evidence.PointEvidence)
        self.variables = self._add(variables.PatientVariables)
        self.other_side = self._add(other_side.OtherSide)
        self.fitting = self._add(fitting.Fitting)
        self.result = self._add(result.Result)
        self.modes = self._add(modes.Modes)
        self.stage = self._add(stage.Stage)
        self.exclusion = self._add(exclusion.Exclusion)
        self.solids = self._add(solids.Solids)
        self.radiographs = self._add(radiographs.Radiographs)
        self.parts += self.radiographs.slots
        self.fragment = self._add(fragment.Fragment)
        self.planning = self._add(planning.Planning)
        self.deformity = self._add(deformity.Correction)
        self.reduction = self._add(reduction.Reducing)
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
    def radiograph(self) -> Film:
        """The one of `radiographs` that the panel works on."""
        return self.radiographs.slots[self.radiographs.chosen]

    @property
    def posterior(self) -> Posterior | None:
        """The model given the evidence; None without evidence, or while there is a `problem`."""
        self._catch_up()
        return self._posterior

    @property
    def problem(self) -> str | None:
        """Why the input cannot be used, in one sentence, or None."""
        self._catch_up()
        return self._problem

    @contextmanager
    def responsive(self) -> Iterator[None]:
        """For updates and the panel, which go on with the last result while the next is found. Scripts wait for it."""
        self._responsive += 1
        try:
            yield
        finally:
            self._responsive -= 1

    @property
    def may_defer(self) -> bool:
        return self.is_polled and self._responsive > 0

    def end_turn_if_due(self) -> None:
        """Before a step of `show` over which Slicer takes long, such as a new node: the next update does the rest.

        Never in an update that a script has caused, since that may look at the nodes next.
        """
        if self.is_polled and self._responsive > 1 and time.thread_time() > self._turn_ends:
            self.defer("turn", _("Drawing"), (None for turn in range(1)))
            raise _TurnOver

    def defer(self, name: str, title: str, steps: Steps[None]) -> None:
        """Start background work, unless some of this name is running."""
        from .job import Job

        if name not in self.background and (job := Job(title, steps)).running:
            self.background[name] = job

    def abandon(self, prefix: str = "") -> None:
        """Cancel the background work whose names start so."""
        for name in [name for name in self.background if name.startswith(prefix)]:
            self.background.pop(name).cancel()

    def poll(self) -> None:
        with self.responsive():
            for name, job in list(self.background.items()):
                if job.poll():
                    self.background.pop(name, None)
                    self.update()

    def _catch_up(self) -> None:
        while self.background and not self._responsive:
            self.poll()
            time.sleep(0.01)

    @property
    def shown(self) -> ShapeModel | None:
        """What the result node shows: the posterior, or else the model by itself."""
        return self.posterior or self.model

    @property
    def notes(self) -> list[str]:
        """What to read before trusting the result."""
        fitted = self.posterior.fit.notes if self.posterior else ()
        return [*fitted, *(note for part in self.parts for note in part.notes()), *self.display_problems]

    def need_model(self) -> ShapeModel:
        if self.model is None:
            raise InputError(self.problem or _("open a model first."))
        return self.model

    def need_posterior(self) -> Posterior:
        self.need_model()
        if self.posterior is None:
            raise InputError(self.problem or _("nothing is known of the patient yet; give landmarks or points first."))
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

    def gathering(self) -> Steps[list[Evidence]]:
        """For a job, which waits for evidence that is still being worked out."""
        from .part import Pending

        while True:
            with suppress(Pending), self.responsive():
                return self.gathered_evidence()
            time.sleep(0.005)
            self.poll()
            yield None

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
            with self.responsive():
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
        with self.responsive():
            for listener in list(self.listeners):
                listener()

    def _solve(self) -> None:
        from .part import Pending

        self.model = self._posterior = None
        self._problem = self.state.refusal
        if self.problem:
            return
        try:
            self.model = self.models.stored()
            if self.model is not None:
                self._posterior = self.fitting.posterior(self.gathered_evidence())
        except Pending:
            pass
        except Exception as error:
            self._problem = _cause(error)

    def _show(self) -> None:
        from .part import Pending

        self._turn_ends = time.thread_time() + _TURN_SECONDS
        self.display_problems = []
        for part in () if self.state.refusal else self.parts:
            try:
                part.show()
            except Pending:
                pass
            except _TurnOver:
                break
            except Exception as error:
                self.display_problems.append(_cause(error))
        self._turn_ends = math.inf

    def forget(self) -> None:
        self.model = self._posterior = self._problem = None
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
