"""Putting a broken bone back together. Each piece is shown as a copy, under a transform node of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.geometry.polydata import from_polydata
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface

from ..calculations import reduced, with_pieces
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import display
from ..nodes.edits import sign
from ..nodes.frame import Node, flipped
from ..nodes.reading import SurfaceSource, motion_of, segment_names
from ..nodes.stored import checksum_of
from ..nodes.views import looking_at
from ..nodes.writing import put_motion, put_surface
from ..part import OURS, Input, Part, Setting

if TYPE_CHECKING:
    from PosteriorShapeModelLib.jobs.outcome import Outcome
    from PosteriorShapeModelLib.reduction.result import Reduction

_UNMOVED = 1e-4  # in each entry of a matrix; a saved scene keeps six digits


class _AddedOnChoosing(Input):
    """For the panel's selector, which is then free for the next one."""

    def _write(self, part: Part, key: str, value: Any) -> None:
        assert isinstance(part, Reducing)
        if value is not None:
            part.add(value)


class Reducing(Part):
    """fraction: how far the views show the pieces, from 0 as found to 1 reduced.

    summary: `pieces` of summary.json, for as long as its fit is the stored one; see `pieces`.
    """

    chosen = _AddedOnChoosing("vtkMRMLModelNode", "vtkMRMLSegmentationNode", refits=False, watched=False)
    islands = Setting(False)
    no_bone_lost = Setting(False)
    fraction = Setting(1.0)
    summary = Setting()
    made_for = Setting()

    _current: Reduction | None = None
    _stamps: list[object] | None = None
    _is_new = False

    @property
    def sources(self) -> list[SurfaceSource]:
        """The user's pieces, in their order. Assign model nodes, segmentation nodes or (segmentation node, segment)."""
        state, segments = self.logic.state, self.logic.state.value(f"{self.name}.segments", [])
        nodes = (state.reference(f"{self.name}.source{number}") for number in count())
        return [SurfaceSource(node, segment) for segment, node in zip(segments, nodes, strict=False) if node]

    @sources.setter
    def sources(self, given: Sequence[Any]) -> None:
        sources = list(dict.fromkeys(each for source in given for each in _pieces_in(SurfaceSource.of(source))))
        state = self.logic.state
        for number in range(max(len(sources), len(state.value(f"{self.name}.segments", [])))):
            state.set_reference(f"{self.name}.source{number}", sources[number].node if number < len(sources) else None)
        state.set_value(f"{self.name}.segments", [source.segment for source in sources])
        self.logic.update()

    def add(self, source: Any) -> None:
        """A segmentation adds each of its visible segments."""
        self.sources = [*self.sources, source]

    @property
    def pieces(self) -> list[dict[str, Any]]:
        """Of the present result; none if that is no reduction."""
        arrays = self.logic.models.existing_output("arrays")
        return self.summary if self.summary and arrays and checksum_of(arrays) == self.made_for else []

    @property
    def current(self) -> Reduction | None:
        """The last one, while it is what the views show. A scene does not keep it."""
        return self._current if self._current and self._current.posterior is self.logic.posterior else None

    @current.setter
    def current(self, reduction: Reduction) -> None:
        """Its posterior must be the stored one."""
        from PosteriorShapeModelLib.reduction.result import PIECE_COLOURS

        colours = [np.frombuffer(bytes.fromhex(each[1:]), np.uint8) / 255 for each in PIECE_COLOURS.values()]
        with self.logic.paused():
            self._let_nodes_be_rewritten()
            for number, piece in enumerate(reduction.pieces):
                style = partial(display.style_surface, colour=colours[number].tolist())
                node = self.output(f"piece{number}", "vtkMRMLModelNode", piece.name, style)
                transform = self.output(f"transform{number}", "vtkMRMLLinearTransformNode", piece.name)
                node.SetName(_("{name} (reduced)").format(name=piece.name))
                transform.SetName(_("Reduction of {name}").format(name=piece.name))
                put_surface(node, piece.surface)
                node.SetAndObserveTransformNodeID(transform.GetID())
                sign(node)
            for number in range(len(reduction.pieces), len(self.summary or ())):
                self.remove_output(f"piece{number}", f"transform{number}")
            self._current, self.summary, self.fraction = reduction, reduction.summary, 1.0
            self.made_for = checksum_of(self.logic.models.existing_output("arrays"))
            self._remembered.pop("posed", None)
        self.logic.stage.add(*self.sources)
        self._is_new = True
        self.logic.update()

    def _let_nodes_be_rewritten(self) -> None:
        """A transform that was moved by hand is still ours."""
        for number in range(len(self.summary or ())):
            if transform := self.existing_output(f"transform{number}"):
                _show_handles(transform, False)
                sign(transform)

    def node_of(self, piece: str | int) -> Node:
        """The model node of a piece, by its name or its number from 0."""
        return self._existing("piece", piece)

    def transform_of(self, piece: str | int) -> Node:
        """The transform node that it hangs under."""
        return self._existing("transform", piece)

    def _existing(self, kind: str, piece: str | int) -> Node:
        if (node := self.existing_output(f"{kind}{self._number_of(piece)}")) is None:
            raise InputError(_("a node of this reduction has been deleted; reduce again."))
        return node

    def _number_of(self, piece: str | int) -> int:
        names = [own["name"] for own in self.pieces]
        if not names:
            raise InputError(_("there is no reduction yet."))
        if piece not in (*names, *range(len(names))):
            raise InputError(
                _("there is no piece {piece!r}; there are: {names}.").format(piece=piece, names=", ".join(names))
            )
        return names.index(piece) if isinstance(piece, str) else piece

    @property
    def fixed(self) -> dict[str, Rigid]:
        return {own["name"]: Rigid.from_matrix(own["transform"]) for own in self.pieces if own["held_by"] == "hand"}

    def reduce(self, *sources: Any) -> Reduction:
        """Of these pieces, or of those chosen before. It becomes the result."""
        if sources:
            self.sources = sources
        return done(self.reducing())

    def reducing(self) -> Steps[Reduction]:
        """Afresh: no piece stays fixed."""
        sources, given = self.sources, []
        if not (sources or self.pieces):
            raise InputError(_("add the pieces first."))
        stamps: list[object] = [source.stamp for source in sources]
        for source in sources:
            name = segment_names(source.node)[source.segment_id] if source.is_segment else source.name
            given.append((name, (yield from source.reading())))
        reduction = yield from self._fitting(given or self._copies(), {}, islands=self.islands and bool(given))
        self._stamps = stamps
        yield None
        yield from looking_at(self.logic.scene, reduction.posterior.mean)
        return reduction

    def _copies(self) -> list[tuple[str, Surface]]:
        """The pieces as they were found."""
        meshes = [from_polydata(self.node_of(number).GetPolyData()) for number in range(len(self.pieces))]
        return [
            (own["name"], mesh.with_vertices(flipped(mesh.vertices)))
            for own, mesh in zip(self.pieces, meshes, strict=True)
        ]

    def _fitting(
        self, given: Sequence[tuple[str, Surface]], fixed: Mapping[str, Rigid], *, islands: bool = False
    ) -> Steps[Reduction]:
        logic = self.logic
        logic.models.put_example_away()
        evidence = yield from logic.gathering()
        if logic.evidence.classic or any(item.frame for item in evidence):
            raise InputError(_("a reduction takes no point lists and no classic posterior; clear them under Options."))
        options = {
            "islands": islands,
            "mirror": logic.fitting.mirror,
            "fixed": fixed,
            "no_bone_lost": self.no_bone_lost,
        }
        call = partial(reduced, logic.models.prior, given, *evidence, **options)
        reduction, model, arrays, heights = yield from logic.models.unchanged_by(call)
        with logic.paused():
            logic.fragment.store(model, arrays, len(evidence))
            if heights is not None:
                logic.measuring.heights = [heights]
            self.current = reduction
        return reduction

    def move_by_hand(self, piece: str | int) -> None:
        """Show handles on the piece, to drag and turn it. Then `fix` it."""
        number = self._movable(piece)
        self.fraction = 1.0
        for other in range(len(self.pieces)):
            _show_handles(self.transform_of(other), other == number)
        # The handles turn the piece about its middle.
        self.transform_of(number).SetCenterOfTransformation(self.node_of(number).GetPolyData().GetCenter())

    def _movable(self, piece: str | int) -> int:
        if (number := self._number_of(piece)) == 0:
            raise InputError(_("the first piece stays; move the others to it."))
        return number

    def fix(self, piece: str | int) -> Reduction:
        """Where its transform node now has it. The other pieces and the shape follow."""
        return done(self.fixing(piece))

    def fixing(self, piece: str | int) -> Steps[Reduction]:
        name, transform = self.pieces[self._movable(piece)]["name"], self.transform_of(piece)
        with blaming(name):
            motion = motion_of(transform)
        return (yield from self._fitting(self._copies(), {**self.fixed, name: motion}))

    def release(self, piece: str | int) -> Reduction:
        """Let a fixed piece find its own place again."""
        return done(self.releasing(piece))

    def releasing(self, piece: str | int) -> Steps[Reduction]:
        name = self.pieces[self._number_of(piece)]["name"]
        return (yield from self._fitting(self._copies(), {n: m for n, m in self.fixed.items() if n != name}))

    def add_missing_piece(self) -> Node:
        """A new model node, closed, of the bone that was lost. It is shown with the pieces."""
        return done(self.adding_missing_piece())

    def adding_missing_piece(self) -> Steps[Node]:
        reduction = self.current or (yield from self._fitting(self._copies(), self.fixed))
        if (piece := (yield partial(reduction.missing_piece, self.logic.solids.printing))) is None:
            raise InputError(_("no bone is missing between these pieces."))
        node = self.logic.fragment.added("Missing piece", piece, display.TO_ADD)
        self.fraction = 1.0
        self.show_pieces(node)
        return node

    def show_pieces(self, *others: Node) -> None:
        """In the 3D view, in place of the completed shape."""
        self.logic.stage.bring_forward(*(self.existing_output(f"piece{n}") for n in range(len(self.pieces))), *others)

    def watched(self) -> Sequence[Node]:
        """So that a note follows a piece that is dragged."""
        return list(filter(None, (self.existing_output(f"transform{number}") for number in range(len(self.pieces)))))

    def show(self) -> None:
        if not (pieces := self.pieces):
            self._let_nodes_be_rewritten()
            self.remove_outputs()
            return
        self.remember("posed", (self.made_for, self.fraction), partial(self._pose, pieces))
        if self._is_new:  # only now is there a completed shape to put behind them
            self._is_new = False
            self.show_pieces()

    def _pose(self, pieces: Sequence[Mapping[str, Any]]) -> None:
        for number, own in enumerate(pieces):
            node, transform = (self.existing_output(f"{kind}{number}") for kind in ("piece", "transform"))
            if node and transform and node.GetPolyData():
                middle = flipped(node.GetPolyData().GetCenter())
                put_motion(transform, Rigid.from_matrix(own["transform"]).part_way(float(self.fraction), middle))

    def _was_moved(self, number: int) -> bool:
        try:
            lying = motion_of(self.transform_of(number)).matrix
        except InputError:
            return False
        return not np.allclose(lying, self.pieces[number]["transform"], rtol=_UNMOVED, atol=_UNMOVED)

    def notes(self) -> Sequence[str]:
        if not (pieces := self.pieces):
            return []
        notes = []
        if self.fraction == 1 and (moved := [own["name"] for n, own in enumerate(pieces) if self._was_moved(n)]):
            text = _("Moved by hand: {names}. The figures do not know of that until the piece is fixed.")
            notes.append(text.format(names=", ".join(moved)))
        try:
            is_same = self._stamps in (None, [source.stamp for source in self.sources])
        except InputError:
            is_same = False
        if not is_same or self.logic.posterior is not self.logic.model:
            notes.append(_("The pieces or the evidence have changed since this reduction; reduce again."))
        return notes

    def addition(self) -> Callable[[Outcome], Outcome] | None:
        return (
            partial(with_pieces, reduction=self.current, pieces=self.pieces, printing=self.logic.solids.printing)
            if self.pieces
            else None
        )

    def forget(self) -> None:
        super().forget()
        self._current = self._stamps = None


def _pieces_in(source: SurfaceSource) -> list[SurfaceSource]:
    node = source.node
    if node.GetAttribute(OURS):
        raise InputError(_("{name} is a result; clone it to use it as a piece.").format(name=node.GetName()))
    if not source.is_segment:
        return [source]
    if source.segment is not None:
        return [SurfaceSource(node, source.segment_id)]
    shown = node.GetDisplayNode()
    visible = [key for key in segment_names(node) if shown is None or shown.GetSegmentVisibility(key)]
    if not visible:
        raise InputError(_("{name}: it has no visible segment.").format(name=node.GetName()))
    return [SurfaceSource(node, key) for key in visible]


def _show_handles(transform: Node, shown: bool) -> None:
    if handles := transform.GetDisplayNode():
        handles.SetEditorScalingEnabled(False)
        handles.SetEditorScalingSliceEnabled(False)
        handles.SetEditorVisibility(shown)
