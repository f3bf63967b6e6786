"""Measurements and estimated variables with their intervals, in a table node."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.jobs.answering import with_answers
from PosteriorShapeModelLib.jobs.outcome import Outcome
from PosteriorShapeModelLib.measuring.measurements import measure
from PosteriorShapeModelLib.measuring.questions import TABLE_HEADER, Answers, Questions

from ..nodes.frame import Node
from ..nodes.writing import put_table
from ..part import Part, Setting


class Measuring(Part):
    requests = Setting([])

    answers = Answers()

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

    def show(self) -> None:
        posterior, self.answers = self.logic.posterior, Answers()
        try:
            if posterior is not None:
                asked = Questions(measurements=tuple(map(tuple, self.requests)))
                self.answers = self.remember("answers", (posterior, asked), lambda: asked.put_to(posterior))
        finally:
            if self.answers.rows or self.table:
                put_table(self.output("table", "vtkMRMLTableNode", "Measurements"), TABLE_HEADER, self.answers.rows)

    def addition(self) -> Callable[[Outcome], Outcome]:
        return partial(with_answers, answers=self.answers)

    def model_changed(self) -> None:
        self.requests = [request for request in self.requests if self._is_possible(request)]

    def _is_possible(self, request: list[str]) -> bool:
        try:
            return bool(measure(self.logic.need_model(), request))
        except InputError:
            return False

    def forget(self) -> None:
        super().forget()
        self.answers = Answers()
