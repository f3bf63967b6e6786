"""What a capability adds to the panel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import ctk

from .form import Form

if TYPE_CHECKING:
    from .panel import Panel


class Section(Form):
    """A collapsible part of the panel. It holds no state: the logic does."""

    title: str
    starts_open = False
    needs_model = True

    def __init__(self, panel: Panel) -> None:
        box = ctk.ctkCollapsibleButton()
        box.text = self.title
        super().__init__(panel, box)

    def build(self) -> None:
        """Add the rows."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Update what is not tied to a field. Runs after every change while the section is open, so keep it quick."""

    def rest(self) -> None:
        """Stop timers: the user has left the module, or the scene is closing."""
