"""What a capability adds to the panel: a `Task`, or a `Section` below the tasks. Only the logic holds state."""

from __future__ import annotations

from typing import TYPE_CHECKING

import ctk
import qt

from .form import Form

if TYPE_CHECKING:
    from ..logic import Logic
    from .panel import Panel


class Page(Form):
    def build(self) -> None:
        """Add the rows."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Update what is not tied to a field. Runs after every change while the rows are in sight, so keep it quick."""

    def rest(self) -> None:
        """Stop timers: the user has left the task or the module, or the scene is closing."""


class Plain(Page):
    """Rows that are never folded away."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel, qt.QWidget())
        self.layout.setContentsMargins(4, 0, 4, 0)

    @property
    def is_open(self) -> bool:
        return True


class Task(Plain):
    """An entry of the list "Task": a few inputs, one `main_button`, and a `fold` for the rest. Built when first chosen.

    purpose: one sentence, the entry's tooltip.
    icon: the name of an SVG file in Resources/Icons.
    """

    title: str
    purpose: str
    icon: str
    needs_model = True

    @property
    def shows_result(self) -> bool:
        """Whether the shared sections stand below it."""
        return True

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        """Whether a scene that is opened should show this task."""
        return False


class Section(Page):
    title: str
    purpose: str
    starts_open = False

    def __init__(self, panel: Panel) -> None:
        box = ctk.ctkCollapsibleButton()
        box.text, box.toolTip, box.collapsedHeight = self.title, self.purpose, 0
        super().__init__(panel, box)
        self.layout.setContentsMargins(4, 4, 4, 0)

    @property
    def is_wanted(self) -> bool:
        """Whether it has anything to show for the open model."""
        return True
