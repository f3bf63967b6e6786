"""What a capability adds to the logic: a `Part`, with its state declared as fields.

    class Example(Part):                       # in parts/example.py, with a line in `Logic._add_parts`
        points = Input("vtkMRMLMarkupsNode")   # the user's node: watched, and a change fits again
        weight = Setting(1.0, refits=True)     # any JSON value

        def evidence(self): ...                # override only the hooks that you need

Assigning a field stores it in the scene, updates the result and refreshes the panel.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.geometry.arrays import Floats

from .i18n import tr as _
from .job import Steps, done
from .nodes.display import colour_plainly
from .nodes.edits import is_edited
from .nodes.frame import Node
from .nodes.reading import SurfaceSource, check_kind
from .nodes.views import mouse_undisturbed
from .nodes.writing import remove_node

if TYPE_CHECKING:
    from PosteriorShapeModelLib.jobs.outcome import Outcome

    from .logic import Logic

OURS = "PosteriorShapeModel.Output"
_Value = TypeVar("_Value")


class Pending(Exception):
    """A value is being worked out in the background. The logic updates again when it is there."""


class Part:
    """Hooks are called in the order in which `Logic` lists the parts."""

    def __init__(self, logic: Logic, name: str) -> None:
        self.logic, self.name = logic, name
        self._remembered: dict[str, tuple[tuple[object, ...], Any]] = {}

    def evidence(self) -> Sequence[Evidence]:
        """What this part knows of the patient. An `InputError` becomes the logic's `problem`."""
        return ()

    def watched(self) -> Sequence[Node]:
        """The user's nodes that are evidence without being in an `Input`, since there may be any number of them."""
        return ()

    def point_arrays(self) -> Mapping[str, Floats]:
        """Values at the vertices of `logic.shown`, to colour it by and to export with it."""
        return {}

    def show(self) -> None:
        """Bring this part's nodes up to date with `logic.shown`, which may be None. Runs while points are dragged."""

    def notes(self) -> Sequence[str]:
        """Sentences that the user should read before trusting the result."""
        return ()

    def addition(self) -> Callable[[Outcome], Outcome] | None:
        """What adds this part to the summary and the report. The worker process calls it, so give a `partial`."""
        return None

    def model_changed(self) -> None:
        """The user has taken another model: drop the settings that belonged to the earlier one."""

    def forget(self) -> None:
        """The scene is closing or being replaced: drop whatever is held in memory."""
        self.logic.abandon(f"{self.name}.")
        self._remembered.clear()

    def remember(self, name: str, key: tuple[object, ...], compute: Callable[[], _Value]) -> _Value:
        """The last value of this name while the key stays equal. Models and surfaces compare by identity."""
        if name not in self._remembered or self._remembered[name][0] != key:
            self._remembered[name] = key, compute()
        return self._remembered[name][1]

    def awaited(
        self, name: str, key: tuple[object, ...], title: str, steps: Callable[[], Steps[_Value]], *, slow: bool = True
    ) -> _Value:
        """As `remember`, for hooks that may be `slow`: while the panel is in charge, it raises `Pending` until then.

        An error is remembered too. Work for an earlier key ends first, so a drag is followed as fast as can be.
        """

        def is_known() -> bool:
            return name in self._remembered and self._remembered[name][0] == key

        def keeping() -> Steps[None]:
            value: Any = InputError(_("{work} was cancelled; change the input to try again.").format(work=title))
            try:
                value = yield from steps()
            except Exception as error:
                value = error
            finally:
                self._remembered[name] = key, value

        if not is_known() and slow and self.logic.may_defer:
            self.logic.defer(f"{self.name}.{name}", title, keeping())
        elif not is_known():
            self.logic.abandon(f"{self.name}.{name}")
            done(keeping())
        if not is_known():
            raise Pending
        if isinstance(value := self._remembered[name][1], Exception):
            raise value.with_traceback(None) if isinstance(value, InputError) else value
        return value

    def output(self, role: str, kind: str, name: str, style: Callable[[Node], None] | None = None) -> Node:
        """This part's node for a role: made, and styled, the first time, and updated in place after that.

        A surface or transform that the user has edited meanwhile is theirs, and a new node takes the role.
        """
        self._give_up_if_edited(role)
        if (node := self.existing_output(role)) is None:
            if kind.startswith(("vtkMRMLModel", "vtkMRMLMarkups")):
                self.logic.end_turn_if_due()
            with mouse_undisturbed(self.logic.scene):
                node = self.logic.scene.AddNewNodeByClass(kind, name)
            node.SetAttribute(OURS, self._output_key(role))
            if node.IsA("vtkMRMLDisplayableNode"):
                node.CreateDefaultDisplayNodes()
            if style:
                style(node)
            self.logic.state.set_reference(self._output_key(role), node)
        return node

    def existing_output(self, role: str) -> Node | None:
        return self.logic.state.reference(self._output_key(role))

    def _output_key(self, role: str) -> str:
        return f"{self.name}.output.{role}"

    def _give_up_if_edited(self, role: str) -> None:
        if (node := self.existing_output(role)) and is_edited(node):
            node.SetName(_("{name} (edited)").format(name=node.GetName()))
            if node.IsA("vtkMRMLModelNode"):
                colour_plainly(node)  # its values and its legend belong to the shape before the edit
                self.logic.stage.set_aside(node)
            self.give_up(role)

    def give_up(self, role: str) -> None:
        """The node is the user's from now on."""
        self.logic.state.reference(self._output_key(role)).RemoveAttribute(OURS)
        self.logic.state.set_reference(self._output_key(role), None)

    def remove_output(self, *roles: str) -> None:
        for role in roles:
            self._give_up_if_edited(role)
            if node := self.existing_output(role):
                remove_node(node)

    def remove_outputs(self) -> None:
        """All of this part's nodes."""
        prefix = self._output_key("")
        self.remove_output(*(role.removeprefix(prefix) for role in self.logic.state.roles if role.startswith(prefix)))


class Field:
    """refits: whether a change alters the posterior, or only how it is shown."""

    def __init__(self, *, refits: bool) -> None:
        self.refits = refits

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, part: Part | None, owner: type | None = None) -> Any:
        return self if part is None else self._read(part, f"{part.name}.{self.name}")

    def __set__(self, part: Part, value: Any) -> None:
        self._write(part, f"{part.name}.{self.name}", value)
        part.logic.update(afresh=self.refits)

    def _read(self, part: Part, key: str) -> Any:
        raise NotImplementedError

    def _write(self, part: Part, key: str, value: Any) -> None:
        raise NotImplementedError


class Setting(Field):
    """A JSON value; one of `choices`, if they are given."""

    def __init__(self, default: Any = None, *, refits: bool = False, choices: Sequence[Any] = ()) -> None:
        super().__init__(refits=refits)
        self.default, self.choices = default, choices

    def _read(self, part: Part, key: str) -> Any:
        return part.logic.state.value(key, self.default)

    def _write(self, part: Part, key: str, value: Any) -> None:
        if self.choices and value not in self.choices:
            raise InputError(f"{self.name} must be one of {', '.join(map(repr, self.choices))}, not {value!r}.")
        part.logic.state.set_value(key, value)


class Input(Field):
    """One of the user's nodes, or None. If `watched`, editing or moving it updates the result."""

    def __init__(self, *kinds: str, refits: bool = True, watched: bool = True) -> None:
        super().__init__(refits=refits)
        self.kinds, self.watched = kinds, watched

    def node(self, part: Part) -> Node | None:
        return part.logic.state.reference(f"{part.name}.{self.name}")

    def _read(self, part: Part, key: str) -> Any:
        return self.node(part)

    def _write(self, part: Part, key: str, value: Any) -> None:
        if value is not None and not any(hasattr(value, "IsA") and value.IsA(kind) for kind in self.kinds):
            check_kind(value, self.kinds[0], f"a {' or '.join(self.kinds)}, which {self.name} must be")
        role = value.GetAttribute(OURS) if value is not None and value.IsA("vtkMRMLModelNode") else None
        if role and self.watched and part.logic.state.reference(role) is value:
            raise InputError(f"{value.GetName()} is a result and changes with the input; clone it to use it as one.")
        part.logic.state.set_reference(key, value)


class SurfaceInput(Input):
    """Takes a model node, a segmentation node or (segmentation node, segment), and gives a `SurfaceSource`."""

    def __init__(self, *, refits: bool = True, watched: bool = True) -> None:
        super().__init__("vtkMRMLModelNode", "vtkMRMLSegmentationNode", refits=refits, watched=watched)

    def _read(self, part: Part, key: str) -> Any:
        node = self.node(part)
        return None if node is None else SurfaceSource(node, part.logic.state.value(f"{key}.segment"))

    def _write(self, part: Part, key: str, value: Any) -> None:
        source = None if value is None else SurfaceSource.of(value)
        super()._write(part, key, source and source.node)
        part.logic.state.set_value(f"{key}.segment", source and source.segment)
