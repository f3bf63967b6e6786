"""The classes that Slicer looks for. The work is in the package PosteriorShapeModelSlicer."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Slicer puts only this folder on the path. Installed, the library lies in it; in a checkout, beside it.
_CHECKOUT = Path(__file__).resolve().parents[1]
if (_CHECKOUT / "PosteriorShapeModelLib").is_dir() and str(_CHECKOUT) not in sys.path:
    sys.path.append(str(_CHECKOUT))

from PosteriorShapeModelSlicer.file_formats import Reader, Writer  # noqa: E402
from PosteriorShapeModelSlicer.i18n import tr as _  # noqa: E402
from PosteriorShapeModelSlicer.logic import Logic  # noqa: E402


class PosteriorShapeModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Posterior Shape Model")
        parent.categories = ["Shape Analysis"]
        parent.dependencies = ["Colors", "Markups", "Models", "Plots", "Segmentations", "Tables", "Texts"]
        parent.contributors = ["The PosteriorShapeModel contributors"]
        parent.helpText = _(
            "Completes a bone from a part of it, and shows what can still vary and how far to trust the result. "
            "Press <b>Load example</b> and drag a landmark. This is a research tool, not a medical device."
        )
        parent.acknowledgementText = _("The method builds on <i>Posterior shape models</i> by Albrecht et al. (2013).")


class PosteriorShapeModelLogic(Logic, ScriptedLoadableModuleLogic):
    """All that the panel does, on nodes. The scene has one state, so the console and the panel get the same logic."""

    _shared: PosteriorShapeModelLogic | None = None

    def __new__(cls) -> PosteriorShapeModelLogic:
        return cls._shared or super().__new__(cls)

    def __init__(self) -> None:
        if self is not self._shared:
            ScriptedLoadableModuleLogic.__init__(self)
            Logic.__init__(self, slicer.mrmlScene)
            type(self)._shared = self

    def close(self) -> None:
        Logic.close(self)
        type(self)._shared = None


class PosteriorShapeModelWidget(ScriptedLoadableModuleWidget):
    logic: Any = None
    panel: Any = None

    def setup(self) -> None:
        from PosteriorShapeModelSlicer.panel.panel import Panel

        ScriptedLoadableModuleWidget.setup(self)
        self.logic = PosteriorShapeModelLogic()
        self.panel = Panel(self.logic, self.layout)

    def enter(self) -> None:
        if self.panel:
            self.panel.refresh()

    def exit(self) -> None:
        if self.panel:
            self.panel.rest()

    def cleanup(self) -> None:
        for opened in filter(None, (self.panel, self.logic)):
            opened.close()
        self.panel = self.logic = None


def _current_logic() -> Logic:
    """Slicer keeps its readers and writers when it reloads this file."""
    return sys.modules[__name__].PosteriorShapeModelLogic()


class PosteriorShapeModelFileReader(Reader):
    make_logic = staticmethod(_current_logic)


class PosteriorShapeModelFileWriter(Writer):
    make_logic = staticmethod(_current_logic)


class PosteriorShapeModelTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def runTest(self) -> None:
        for check in (self.test_logic, self.test_panel):
            self.setUp()
            check()
        self.delayDisplay("Test passed")

    def test_logic(self) -> None:
        from PosteriorShapeModelSlicer.self_test import check_logic

        check_logic(self, PosteriorShapeModelLogic())

    def test_panel(self) -> None:
        from PosteriorShapeModelSlicer.panel.self_test import check_panel

        check_panel(self, slicer.util.getModuleWidget("PosteriorShapeModel").panel)
