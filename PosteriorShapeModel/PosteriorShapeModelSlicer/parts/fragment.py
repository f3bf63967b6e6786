"""Completing a model node or a segment that holds a part of the bone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.model.shape_model import Posterior

from ..nodes import display
from ..nodes.frame import Node
from ..nodes.reading import SurfaceSource
from ..nodes.writing import put_surface
from ..part import Part, SurfaceInput

if TYPE_CHECKING:
    from PosteriorShapeModelLib.fragments.completion import Completion
    from PosteriorShapeModelLib.jobs.outcome import Outcome

_OUTLINES = {"given": ("Given part", display.GIVEN), "predicted": ("Predicted part", display.PREDICTED)}


class Fragment(Part):
    """A fit takes seconds, so it follows the surface only when asked. Landmarks and variables still refine it live."""

    surface = SurfaceInput(refits=False, watched=False)

    _fitted: tuple[Posterior, tuple[object, ...]] | None = None
    _completion: Completion | None = None

    def complete(self, surface: Any = None) -> Completion:
        """Of `surface`, or of the one chosen before, with all other evidence. It becomes the result."""
        from PosteriorShapeModelLib.fragments.comparison import point_arrays
        from PosteriorShapeModelLib.fragments.completion import complete_surface

        arguments, options = self.asked(surface)
        completion = complete_surface(*arguments, **options)
        self.take(completion.posterior, point_arrays(completion.posterior, completion.heights, completion.predicted))
        self._completion = completion
        self.logic.notify()
        return completion

    def asked(self, surface: Any = None) -> tuple[list[Any], dict[str, Any]]:
        """What `complete_surface` and `plan_surface` take, from the scene."""
        if surface is not None:
            self.surface = surface
        source, evidence = self._source(), self.logic.evidence
        if evidence.classic:
            raise InputError("the panel fits a surface with the calibrated posterior; switch the classic one off.")
        options = {"sd": evidence.point_sd, "mirror": self.logic.fitting.mirror, "source": source.name}
        return [self.logic.models.prior, source.surface(), *self.logic.gathered_evidence()], options

    def _source(self) -> SurfaceSource:
        if self.surface is None:
            raise InputError("choose the patient's surface or segment first.")
        return self.surface

    def take(self, posterior: Posterior, arrays: Mapping[str, Floats]) -> None:
        """Store a fit of the surface. Its evidence begins with what the user's lists and fields hold."""
        self._store(posterior, arrays, len(self.logic.gathered_evidence()))
        self._fitted = posterior, self._source().stamp

    def clear(self) -> None:
        """Back to the model without the surface."""
        self._store(self.logic.models.prior, None, 0)

    def _store(self, model: Any, arrays: Mapping[str, Floats] | None, listed: int) -> None:
        models, amended = self.logic.models, self.logic.models.amended
        with self.logic.paused():
            self.forget()
            models.amend(model)
            models.keep_arrays(arrays)
            models.amended, self.logic.planning.summary = amended, None
            self.logic.evidence.in_lists = list(range(listed))

    @property
    def completion(self) -> Completion | None:
        """The last one, while it is what the views show. A scene does not keep it."""
        return self._completion if self._completion and self._completion.posterior is self.logic.posterior else None

    def add_repaired(self) -> Node:
        """A new model node: the patient's own surface where it is given, and the prediction elsewhere."""
        from PosteriorShapeModelLib.fragments.repair import repaired_surface

        return self.added("Repaired surface", repaired_surface(self.completion or self.complete()), display.BONE)

    def add_missing_piece(self) -> Node:
        """A new model node, closed, for a graft or a print."""
        if (piece := self._missing(self.completion or self.complete())) is None:
            raise InputError("nothing is missing from this surface.")
        return self.added("Missing piece", piece, display.PREDICTED)

    def _missing(self, completion: Completion) -> Surface | None:
        from PosteriorShapeModelLib.fragments.repair import missing_piece, repaired_surface

        return self.remember("missing", (completion,), lambda: missing_piece(completion, repaired_surface(completion)))

    def added(self, name: str, surface: Surface, colour: display.Colour) -> Node:
        """A model node that is the user's from then on."""
        node = self.logic.scene.AddNewNodeByClass("vtkMRMLModelNode", self.logic.scene.GenerateUniqueName(name))
        node.CreateDefaultDisplayNodes()
        put_surface(node, surface)
        display.style_surface(node, colour)
        return node

    def show(self) -> None:
        """In the slices, the given part in green and the prediction in red take the place of the one outline."""
        predicted, posterior = self.logic.models.point_arrays().get("Predicted"), self.logic.posterior
        if predicted is None or posterior is None or self.logic.modes.moved:
            self.remove_output(*_OUTLINES)
            return
        from PosteriorShapeModelLib.planning.outlines import split_at

        parts = self.remember("parts", (posterior,), lambda: split_at(posterior.mean, predicted.astype(bool)))
        for (role, (name, colour)), part in zip(_OUTLINES.items(), parts, strict=True):
            if len(part.triangles):
                put_surface(self.output(role, "vtkMRMLModelNode", name, partial(style_outline, colour=colour)), part)
            else:
                self.remove_output(role)
        display.outline_of(self.logic.result.node).SetVisibility2D(False)

    def notes(self) -> Sequence[str]:
        if not self._fitted or self._fitted[0] is not self.logic.model:
            return []
        try:
            same = self._source().stamp == self._fitted[1]
        except InputError:
            same = False
        return [] if same else ["The patient's surface has changed since this result; fit it again, or clear it."]

    def exported(self, outcome: Outcome) -> Outcome:
        from PosteriorShapeModelLib.report.fragment import fragment_section

        if (completion := self.completion) is None:
            return outcome
        return replace(
            outcome, sections=lambda: [fragment_section(completion, self._missing(completion)), *outcome.sections()]
        )

    def forget(self) -> None:
        super().forget()
        self._fitted = self._completion = None


def style_outline(node: Node, colour: display.Colour, line_width: int = 3) -> None:
    display.style_surface(node, colour, line_width=line_width)
    node.GetDisplayNode().SetVisibility3D(False)
