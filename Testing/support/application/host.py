"""The application's side: its scene, its dialogs, and how it loads, opens and reloads a scripted module."""

import atexit
import importlib.util
import sys
import unittest
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
from PySide6 import QtCore, QtWidgets
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

from .pythonqt import WrappedClass, Wrapper, qt_module
from .widgets import CTK_WIDGETS, SLICER_WIDGETS, qMRMLWidget

NAME = "PosteriorShapeModel"
CHECKOUT_MODULE = Path(__file__).resolve().parents[3] / NAME / f"{NAME}.py"


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        super().__init__()
        self.moduleName = type(self).__name__.removesuffix("Logic")


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        QtWidgets.QApplication.processEvents()


class _ModuleProperties:
    __slots__ = ("acknowledgementText", "categories", "contributors", "dependencies", "helpText", "title")


class Application:
    """answers: for the next dialogs: a path ("" cancels), or True or False.

    errors, questions, installed, opened_urls: what the module showed, asked, gave to pip and opened.
    """

    def __init__(self, module_file):
        self.module_file, self.module, self.widget, self.window = module_file, None, None, None
        self.answers, self.errors, self.questions, self.installed, self.opened_urls = [], [], [], [], []
        self.qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication(["stand-in", "-platform", "offscreen"])
        QtCore.qInstallMessageHandler(_print_qt_message)
        self._install()
        sys.path.insert(0, str(module_file.parent))
        self._load()
        from PosteriorShapeModelSlicer.headless import headless_scene

        self._stack = ExitStack()
        self.scene, self.logic = self._stack.enter_context(headless_scene())
        slicer.mrmlScene = self.scene
        self._plots = slicer.vtkSlicerPlotsLogic()
        self._plots.SetMRMLApplicationLogic(self.logic)
        self._plots.SetMRMLScene(self.scene)
        self._stack.callback(self._plots.SetMRMLScene, None)
        atexit.register(self._quit)

    def _install(self):
        def ask(parent, caption, *more):
            self.questions.append(caption)
            return str(self.answers.pop(0))

        def confirm(text, windowTitle=None):
            self.questions.append(text)
            return self.answers.pop(0)

        asking = dict.fromkeys(("getOpenFileName", "getSaveFileName", "getExistingDirectory"), ask)
        sys.modules["qt"] = qt_module(
            QFileDialog=SimpleNamespace(**asking),
            QDesktopServices=SimpleNamespace(openUrl=lambda url: self.opened_urls.append(url.toLocalFile())),
        )
        sys.modules["ctk"] = ModuleType("ctk")
        for owner, kinds in ((sys.modules["ctk"], CTK_WIDGETS), (slicer, SLICER_WIDGETS)):
            vars(owner).update({kind.__name__: WrappedClass(kind) for kind in kinds})
        sys.modules["slicer.ScriptedLoadableModule"] = sys.modules[__name__]
        files = SimpleNamespace(saveNodes=self._save_node)
        slicer.app = SimpleNamespace(
            coreIOManager=lambda: files, processEvents=self.qt.processEvents, layoutManager=lambda: None
        )
        slicer.modules = SimpleNamespace(plots=SimpleNamespace(logic=lambda: self._plots))
        slicer.util = SimpleNamespace(
            errorDisplay=lambda text, windowTitle=None, detailedText="": self.errors.append(text + detailedText),
            confirmOkCancelDisplay=confirm,
            pip_install=self.installed.append,
            mainWindow=lambda: None,
            RenderBlocker=nullcontext,
            getModuleWidget=lambda name: self.widget or self.open_module(),
        )

    @property
    def layout(self):
        """With four-up, and the two layouts with a plot that Slicer chooses between."""
        node = self.scene.GetFirstNodeByClass(kind := "vtkMRMLLayoutNode") or self.scene.AddNewNodeByClass(kind)
        for arrangement in (3, 36, 37):
            if not node.IsLayoutDescription(arrangement):
                node.AddLayoutDescription(arrangement, '<layout type="vertical"/>')
        return node

    @property
    def shown_chart(self):
        return self.scene.GetNodeByID(self.logic.GetSelectionNode().GetActivePlotChartID() or "")

    def _save_node(self, kind, properties):
        """As a row of the Save dialog: a module's writer takes the place of the node's own storage node."""
        node, path = self.scene.GetNodeByID(properties["nodeID"]), properties["fileName"]
        messages = slicer.vtkMRMLMessageCollection()
        writer = self.module.PosteriorShapeModelFileWriter(SimpleNamespace(userMessages=lambda: messages))
        node.AddDefaultStorageNode()
        if kind == writer.fileType() and writer.canWriteObjectConfidence(node):
            node.GetStorageNode().SetFileName(node.GetStorageNode().GetFileName() or f"{node.GetName()}.txt")
            return writer.write(properties)
        node.GetStorageNode().SetFileName(path)
        return node.GetStorageNode().WriteData(node)

    def _load(self):
        """By its path, as Slicer does at start-up and on Reload."""
        spec = importlib.util.spec_from_file_location(NAME, self.module_file)
        self.module = sys.modules[NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)
        self.properties = getattr(self.module, NAME)(_ModuleProperties()).parent

    def open_module(self):
        self.window = qMRMLWidget()
        QtWidgets.QVBoxLayout(self.window)
        self.widget = self.module.PosteriorShapeModelWidget(Wrapper(self.window))
        self.widget.setup()
        self.window.resize(460, 200)
        self.window.show()
        self.widget.enter()
        self.settle()
        return self.widget

    def close_module(self):
        if self.widget:
            self.widget.exit()
            self.widget.cleanup()
            self.window.deleteLater()
            self.qt.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        self.widget = self.window = None
        if logic := self.module.PosteriorShapeModelLogic._shared:
            logic.close()

    def reload(self):
        self.close_module()
        self._load()
        return self.open_module()

    def settle(self):
        """Let the event loop run until it is idle."""
        for _ in range(3):
            self.qt.processEvents()

    def click_in_view(self, ras):
        """What Slicer's markups widget does on a click in place mode: a preview, and then the point."""
        selection, mouse = self.logic.GetSelectionNode(), self.logic.GetInteractionNode()
        assert mouse.GetCurrentInteractionMode() == mouse.Place, "the mouse is not in place mode"
        node = self.scene.GetNodeByID(selection.GetActivePlaceNodeID())
        click, index = slicer.vtkMRMLInteractionEventData(), node.GetControlPointPlacementStartIndex()
        click.SetWorldPosition(list(ras))
        upright = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
        for status in (node.PositionPreview, node.PositionDefined):
            index = node.GetDisplayNode().UpdateActiveControlPointWorld(index, click, upright, "", "", status)
        if not mouse.GetPlaceModePersistence():
            mouse.SwitchToViewTransformMode()
        self.settle()

    def listen_to_vtk(self):
        """Returns the window that collects VTK's errors and warnings from now on."""
        messages = vtkStringOutputWindow()
        vtkOutputWindow.SetInstance(messages)
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        return messages

    def _quit(self):
        self.close_module()
        self._stack.close()


def _print_qt_message(kind, context, message):
    if not message.startswith("This plugin does not support"):  # the off-screen platform, at resizes and pop-ups
        print(message, file=sys.stderr)


@cache
def application(module_file=CHECKOUT_MODULE):
    """One for each process."""
    return Application(module_file)
