"""The best next point in the scene, and the error that is left."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from PosteriorShapeModelLib.digitising.next_point import Suggestion
from PosteriorShapeModelLib.jobs.answering import with_answers
from PosteriorShapeModelLib.jobs.outcome import Outcome
from PosteriorShapeModelLib.measuring.questions import Answers, Questions

from ..i18n import tr as _
from ..nodes.display import ACCENT, style_points
from ..nodes.frame import Node
from ..nodes.plots import empty_chart, put_chart
from ..nodes.writing import put_points
from ..part import Part, Setting
from .evidence import POINT_LIST


class NextPoint(Part):
    """`reachable` and `target` name regions of the model; None is the whole surface."""

    active = Setting(False)
    reachable = Setting()
    target = Setting()
    tolerance_mm = Setting()

    suggestion: Suggestion | None = None

    @property
    def chart(self) -> Node | None:
        return self.existing_output("chart")

    def show(self) -> None:
        posterior, self.suggestion = self.logic.posterior, None
        try:
            if self.active and posterior is not None:
                asked = Questions(
                    next_point=True, reachable=self.reachable, target=self.target, tolerance_mm=self.tolerance_mm
                )
                self.suggestion = self.remember("next", (posterior, asked), lambda: asked.suggestion_for(posterior))
        finally:
            self._mark()

    def _mark(self) -> None:
        suggestion = self.suggestion
        shown = [suggestion.position] if suggestion and not suggestion.tolerance_reached else []
        if shown or self.existing_output("point"):
            put_points(self.output("point", POINT_LIST, "Next point", _style_marker), shown, [_("Touch here")])
        if suggestion is None:
            empty_chart(self, "chart")
            return
        own = self.logic.need_posterior().fit.residuals.get("points")
        count, errors = len(own.points) if own else 0, suggestion.expected_errors_mm
        key = f"{self.name}.history"
        target, history = self.logic.state.value(key, [None, []])
        history = [*(pair for pair in history if pair[0] < count and target == self.target), [count, errors[0]]]
        self.logic.state.set_value(key, [self.target, history])
        curves = {_("so far"): tuple(np.transpose(history)), _("forecast"): (count + np.arange(len(errors)), errors)}
        if self.tolerance_mm:
            curves[_("tolerance")] = (history[0][0], count + len(errors) - 1), (self.tolerance_mm,) * 2
        put_chart(self, "chart", "Expected error", ("Surface points", _("Expected error (mm)")), curves)

    def addition(self) -> Callable[[Outcome], Outcome]:
        return partial(with_answers, answers=Answers(suggestion=self.suggestion))

    def model_changed(self) -> None:
        model = self.logic.model
        regions = model.description.regions if model else {}
        self.reachable, self.target = (name if name in regions else None for name in (self.reachable, self.target))
        self.logic.state.set_value(f"{self.name}.history", [None, []])

    def forget(self) -> None:
        super().forget()
        self.suggestion = None


def _style_marker(node: Node) -> None:
    node.SetLocked(True)
    style_points(node, ACCENT, scale=5)
