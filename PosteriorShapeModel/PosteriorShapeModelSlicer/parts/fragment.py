"""Completing a model node or a segment that holds a part of the bone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface

from ..calculations import Packed, completed, missing_from, repaired, with_fragment
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import display
from ..nodes.frame import Node
from ..nodes.reading import SurfaceSource
from ..nodes.views import looking_at
from ..nodes.writing import put_surface
from ..part import Part, Setting, SurfaceInput

if TYPE_CHECKING:
    from PosteriorShapeModelLib.fragments.completion import Completion
    from PosteriorShapeModelLib.jobs.outcome import Outcome
    from PosteriorShapeModelLib.model.shape_model import ShapeModel

_OUTLINES = {"given": ("Given part", display.GIVEN), "predicted": ("Predicted part", display.PREDICTED)}


class _PatientsSurface(SurfaceInput):
    def _write(self, part: Part, key: str, value: Any) -> None:
        before = self._read(part, key)
        super()._write(part, key, value)
        if self._read(part, key) != before:
            part.logic.state.set_value(f"{part.name}.in_place", False)  # it was said of another surface
            if before is not None:
                part.logic.state.set_value("exclusion.marked_by", ["search"])


class Fragment(Part):
    """A fit takes seconds, so it follows the surface only when asked. Landmarks and variables still refine it live.

    in_place: whether this surface's separate pieces are known to lie as they did in the whole bone.
    """

    surface = _PatientsSurface(refits=False, watched=False)
    in_place = Setting(False)

    _fitted: tuple[ShapeModel, tuple[object, ...]] | None = None
    _completion: Completion | None = None

    def complete(self, surface: Any = None, exclude: Any = None) -> Completion:
        """Of `surface`, or of the one chosen before, with all other evidence. It becomes the result.

        exclude: a closed curve, a model node or (segmentation, name) that marks what is not native bone.
        """
        self.choose(surface, exclude)
        return done(self.completing())

    def choose(self, surface: Any, exclude: Any) -> None:
        """None keeps a choice."""
        if surface is not None:
            self.surface = surface
        if exclude is not None:
            self.logic.exclusion.mark(exclude)

    def completing(self) -> Steps[Completion]:
        self._completion = completion = (yield from self.fitting(completed, in_place=self.in_place))[0]
        self.logic.update()
        yield None
        yield from looking_at(self.logic.scene, completion.posterior.mean)
        return completion

    def fitting(self, calculation: Callable[..., tuple[Any, ...]], **options: Any) -> Steps[tuple[Any, ...]]:
        """Run `completed` or `planned` on what the scene holds, store and show its fit, and give its answer."""
        source, models = self._source(), self.logic.models
        if self.logic.evidence.classic:
            raise InputError(_("the panel fits a surface with the calibrated posterior; switch the classic one off."))
        prior, stamp = models.prior, self._stamp
        if source.node is not models.example_bone:
            models.put_example_away()
        surface = yield from self._reading(source)
        options |= yield from self.logic.exclusion.reading("exclude", _("what is not native bone"))
        evidence = yield from self.logic.gathering()
        options |= {"sd": self.logic.evidence.point_sd, "mirror": self.logic.fitting.mirror, "source": source.name}
        answer = yield from models.unchanged_by(partial(calculation, prior, surface, *evidence, **options))
        self.store(answer[1], answer[2], len(evidence))  # the fit's evidence begins with the user's lists and fields
        self._fitted = answer[1].model, stamp
        if self.logic.scene.IsNodePresent(source.node):
            self.logic.stage.add(source)
        if self.logic.exclusion.marked_by == ["segment"]:
            self.logic.stage.add(self.logic.exclusion.segment)
        self.logic.stage.bring_forward()
        return answer

    def _reading(self, source: SurfaceSource) -> Steps[Surface]:
        """Smoothing a segment takes seconds, so the last one is kept."""
        if self._remembered.get("surface", [None])[0] != (stamp := source.stamp):
            self._remembered["surface"] = stamp, (yield from source.reading())
        return self._remembered["surface"][1]

    @property
    def _stamp(self) -> tuple[object, ...]:
        return self._source().stamp, self.logic.exclusion.stamp

    def _source(self) -> SurfaceSource:
        if self.surface is None:
            raise InputError(_("choose the patient's surface or segment first."))
        return self.surface

    def clear(self) -> None:
        """Back to the model without the surface, which is shown again."""
        done(self.clearing())

    def clearing(self) -> Steps[None]:
        self.store((yield from self.logic.models.unchanged_by(partial(Packed.of, self.logic.models.prior))))
        self.logic.stage.bring_forward(*filter(None, [self.surface]))

    def store(self, model: Packed, arrays: Mapping[str, Floats] | None = None, listed: int = 0) -> None:
        """In place of the model and any earlier fit of a surface."""
        models, amended = self.logic.models, self.logic.models.amended
        with self.logic.paused():
            self._fitted = self._completion = None
            models.store(model)
            models.keep_arrays(arrays)
            models.amended, self.logic.planning.summary = amended, None
            self.logic.evidence.in_lists = list(range(listed))

    @property
    def completion(self) -> Completion | None:
        """The last one, while it is what the views show. A scene does not keep it."""
        return self._completion if self._completion and self._completion.posterior is self.logic.posterior else None

    def in_full(self) -> Steps[Completion]:
        """The completion, which is made again if the scene has been opened since."""
        return self.completion or (yield from self.completing())

    def add_repaired(self) -> Node:
        """A new model node: the patient's own surface where it is given, and the prediction elsewhere."""
        return done(self.adding_repaired())

    def adding_repaired(self) -> Steps[Node]:
        surface = yield partial(repaired, (yield from self.in_full()))
        return self.added("Repaired surface", surface, display.BONE)

    def add_missing_piece(self) -> Node:
        """A new model node, closed, for a graft or a print. It is shown with the patient's surface."""
        return done(self.adding_missing_piece())

    def adding_missing_piece(self) -> Steps[Node]:
        if (piece := (yield partial(missing_from, (yield from self.in_full()), self.logic.solids.printing))) is None:
            raise InputError(_("nothing is missing from this surface."))
        return self.added("Missing piece", piece, display.TO_ADD, beside=self.surface)

    def added(self, name: str, surface: Surface, colour: display.Colour, beside: SurfaceSource | None = None) -> Node:
        """A model node that is the user's from then on. It takes the result's place in the 3D view."""
        node = self.logic.scene.AddNewNodeByClass("vtkMRMLModelNode", self.logic.scene.GenerateUniqueName(name))
        node.CreateDefaultDisplayNodes()
        put_surface(node, surface)
        display.style_surface(node, colour)
        self.logic.stage.bring_forward(node, beside)
        return node

    @property
    def has_outlines(self) -> bool:
        """In the slices, the given part in green and the prediction in red then take the place of the one outline."""
        return "Predicted" in self.logic.models.point_arrays() and not self.logic.modes.moved

    def show(self) -> None:
        if not self.has_outlines:
            self.remove_output(*_OUTLINES)
            return
        from PosteriorShapeModelLib.planning.outlines import split_at

        predicted, posterior = self.logic.models.point_arrays()["Predicted"], self.logic.need_posterior()
        parts = self.remember("parts", (posterior,), lambda: split_at(posterior.mean, predicted.astype(bool)))
        for (role, (name, colour)), part in zip(_OUTLINES.items(), parts, strict=True):
            if len(part.triangles):
                put_surface(self.output(role, "vtkMRMLModelNode", name, partial(style_outline, colour=colour)), part)
            else:
                self.remove_output(role)

    def notes(self) -> Sequence[str]:
        if not self._fitted or self._fitted[0] is not self.logic.model:
            return []
        try:
            same = self._stamp == self._fitted[1]
        except InputError:
            same = False
        return (
            []
            if same
            else [_("The patient's surface or its mark has changed since this result; fit it again, or clear it.")]
        )

    def addition(self) -> Callable[[Outcome], Outcome] | None:
        return (
            partial(with_fragment, completion=self.completion, printing=self.logic.solids.printing)
            if self.completion
            else None
        )

    def forget(self) -> None:
        super().forget()
        self._fitted = self._completion = None


def style_outline(node: Node, colour: display.Colour, line_width: int = 3) -> None:
    display.style_surface(node, colour, line_width=line_width)
    node.GetDisplayNode().SetVisibility3D(False)
