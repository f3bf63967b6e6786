"""The classes that Slicer looks for. The work is in the package PosteriorShapeModelSlicer."""

from __future__ import annotations

import logging
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import SkipTest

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

import PosteriorShapeModelLib  # noqa: E402
from PosteriorShapeModelSlicer.file_formats import Reader, Writer  # noqa: E402
from PosteriorShapeModelSlicer.i18n import tr as _  # noqa: E402
from PosteriorShapeModelSlicer.logic import Logic  # noqa: E402

if TYPE_CHECKING:
    from PosteriorShapeModelSlicer.self_test.tasks import TaskChecks

_MANUAL = Path(PosteriorShapeModelLib.__file__).resolve().parents[1] / "docs" / "README.md"


class PosteriorShapeModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Posterior Shape Model")
        parent.categories = ["Shape Analysis"]
        parent.dependencies = ["Colors", "Markups", "Models", "Plots", "Segmentations", "Tables", "Texts"]
        parent.contributors = ["The PosteriorShapeModel contributors"]
        parent.helpText = _(
            "Completes a bone from a part of it, and shows what can still vary and how far to trust the result. "
            "Press <b>Load example</b> and drag a landmark. This is a research tool, not a medical device. "
            'See the <a href="{address}">manual</a>.'
        ).format(address=_MANUAL.as_uri())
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
            for library in map(logging.getLogger, ("matplotlib", "PIL", "h5py")):
                library.setLevel(library.level or logging.WARNING)  # Slicer logs everybody's debug lines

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
        skipped = []
        for name in (name for name in vars(PosteriorShapeModelTest) if name.startswith("test_")):
            self.setUp()
            try:
                getattr(self, name)()
            except SkipTest as cause:
                skipped.append(f"Skipped {name}: {cause}")
        self.delayDisplay("\n".join(["Test passed", *skipped]))

    def _tasks(self, *packages: str) -> TaskChecks:
        from PosteriorShapeModelSlicer.self_test.tasks import TaskChecks

        if missing := [name for name in packages if find_spec(name) is None]:
            raise SkipTest(f"it needs {' and '.join(missing)}")
        return TaskChecks(self, slicer.util.getModuleWidget("PosteriorShapeModel").panel)

    def test_logic(self) -> None:
        from PosteriorShapeModelSlicer.self_test.scene import check_logic

        check_logic(self, PosteriorShapeModelLogic())

    def test_pages(self) -> None:
        self._tasks().pages()

    def test_points(self) -> None:
        self._tasks().points()

    def test_fragment(self) -> None:
        self._tasks().fragment()

    def test_radiographs(self) -> None:
        self._tasks().radiographs()

    def test_planning(self) -> None:
        self._tasks().planning()

    def test_reduction(self) -> None:
        self._tasks().reduction()

    def test_digitising(self) -> None:
        self._tasks().digitising()

    def test_naming(self) -> None:
        self._tasks().naming()

    def test_measuring(self) -> None:
        self._tasks().measuring()

    def test_building_and_evaluating(self) -> None:
        self._tasks("h5py", "matplotlib").building_and_evaluating()

    def test_comparing(self) -> None:
        self._tasks("h5py", "matplotlib").comparing()

    def test_segmenting(self) -> None:
        self._tasks("h5py").segmenting()

    def test_loose_files(self) -> None:
        self._tasks("h5py").loose_files()
