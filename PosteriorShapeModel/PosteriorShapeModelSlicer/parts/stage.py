"""One surface at a time in the 3D view. Surfaces of one bone speckle through each other, and then no legend is true."""

from __future__ import annotations

from itertools import count

from ..nodes.frame import Node
from ..nodes.reading import CLOSED_SURFACE, SurfaceSource, segment_names
from ..part import Part

_SEE_THROUGH = 0.5


class Stage(Part):
    """Only visibility is changed, also of the user's own surfaces. Outlines in the slices stay."""

    def surfaces(self) -> list[SurfaceSource]:
        """The result, and each surface that has been in its way and that the 3D view can draw."""
        result = [SurfaceSource(node) for node in [self.logic.result.node] if node]
        return [*result, *(each for each in self._others().values() if each not in result and _can_be_drawn(each))]

    def in_front(self) -> list[SurfaceSource]:
        return [each for each in self.surfaces() if _is_shown(each)]

    def add(self, *surfaces: SurfaceSource | Node | None) -> None:
        """From now on these make way for the others."""
        for surface in map(SurfaceSource.of, filter(None, surfaces)):
            if surface.node is not self.logic.result.node:
                self._list(surface)

    def bring_forward(self, *surfaces: SurfaceSource | Node | None) -> None:
        """Show these, or the result if none is given, and hide the others."""
        self.add(*surfaces)
        wanted = list(map(SurfaceSource.of, filter(None, surfaces or [self.logic.result.node])))
        for each in self.surfaces():
            if each in wanted or not _is_a_veil(each):
                _set_shown(each, each in wanted)
        self.logic.notify()

    def set_aside(self, node: Node) -> None:
        """Hide a node of ours that a new one is about to replace."""
        self._list(SurfaceSource(node))
        node.SetDisplayVisibility(False)

    def _list(self, surface: SurfaceSource) -> None:
        if surface not in (others := self._others()).values():
            role = next(role for number in count() if (role := f"{self.name}.surface{number}") not in others)
            self.logic.state.set_reference(role, surface.node)
            self.logic.state.set_value(f"{role}.segment", surface.segment)

    def _others(self) -> dict[str, SurfaceSource]:
        state = self.logic.state
        nodes = {role: state.reference(role) for role in state.roles if role.startswith(f"{self.name}.surface")}
        return {role: SurfaceSource(node, state.value(f"{role}.segment")) for role, node in nodes.items() if node}

    def model_changed(self) -> None:
        if node := self.logic.result.node:
            _set_shown(SurfaceSource(node), True)


def _segment_ids(surface: SurfaceSource) -> list[str]:
    return [key for key, name in segment_names(surface.node).items() if surface.segment in (None, key, name)]


def _can_be_drawn(surface: SurfaceSource) -> bool:
    if surface.node.GetDisplayNode() is None or not surface.is_segment:
        return surface.node.GetDisplayNode() is not None
    return bool(_segment_ids(surface)) and surface.node.GetSegmentation().ContainsRepresentation(CLOSED_SURFACE)


def _is_a_veil(surface: SurfaceSource) -> bool:
    return (
        surface.node.GetDisplayNode().GetOpacity() < _SEE_THROUGH
        and not surface.node.GetDisplayNode().GetScalarVisibility()
    )


def _is_shown(surface: SurfaceSource) -> bool:
    display = surface.node.GetDisplayNode()
    own = any(map(display.GetSegmentVisibility3D, _segment_ids(surface))) if surface.is_segment else True
    return bool(display.GetVisibility() and display.GetVisibility3D() and own)


def _set_shown(surface: SurfaceSource, shown: bool) -> None:
    display = surface.node.GetDisplayNode()
    if shown:
        display.SetVisibility(True)
        display.SetVisibility3D(True)
    if surface.is_segment:
        for key in _segment_ids(surface):
            display.SetSegmentVisibility3D(key, shown)
    elif not shown and display.GetVisibility2D():
        display.SetVisibility3D(False)
    elif not shown:
        display.SetVisibility(False)  # as the eye in the Data module does, which can thus undo it
