"""A user at the panel in the Slicer application, with the X server's own mouse. It needs Linux and libXtst.

A scenario is a generator, so that Slicer's event loop runs as it does for a person. Only the file dialogs are skipped.
"""

import ctypes
import time
import traceback
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import qt
import slicer

from PosteriorShapeModelSlicer.logic import Logic

_X11, _XTEST = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libXtst.so.6")
_X11.XOpenDisplay.restype = ctypes.c_void_p
_TICK_MS = 10
_LEVEL_COLUMN = 2  # of the error log
_QUIET_TICKS = 30  # longer than the panel waits for a drag to come to rest


class Hand:
    """blocks: for each turn of the event loop, its wall-clock time, the main thread's processor time, and the module's
    share of that, which includes what Slicer does at once when a node changes.
    """

    def __init__(self):
        self.window, self.layouts = slicer.util.mainWindow(), slicer.app.layoutManager()
        self.window.setGeometry(0, 0, 1600, 1000)
        self.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.blocks, self.own, self.answer = [], 0.0, None
        self._display = ctypes.c_void_p(_X11.XOpenDisplay(None))
        dialogs = ("getOpenFileName", "getSaveFileName", "getExistingDirectory")
        qt.QFileDialog = SimpleNamespace(**dict.fromkeys(dialogs, lambda *arguments: str(self.answer)))
        qt.QDesktopServices = SimpleNamespace(openUrl=lambda url: None)
        slicer.util.errorDisplay = lambda text, **options: self._fail(f"An error dialog says: {text} {options}")
        self.view = self.layouts.threeDWidget(0).threeDView()
        self.slices = {name: self.layouts.sliceWidget(name).sliceView() for name in ("Red", "Green", "Yellow")}
        self._count_the_modules_time()

    def _count_the_modules_time(self):
        """Every handler, timer and update of the module runs inside `Logic.responsive`."""
        responsive, depth = Logic.responsive, 0

        @contextmanager
        def counted(logic):
            nonlocal depth
            start, depth = time.thread_time(), depth + 1
            try:
                with responsive(logic):
                    yield
            finally:
                depth -= 1
                self.own += (time.thread_time() - start) * (depth == 0)

        Logic.responsive = counted

    def clocks(self):
        return np.array([time.perf_counter(), time.thread_time(), self.own])

    def run(self, scenario):
        """Slicer exits at the end, with status 1 if anything failed or was logged as a warning or an error."""
        log, last = slicer.app.errorLogModel(), self.clocks()
        earlier = log.logEntryCount()

        def tick():
            nonlocal last
            self.blocks.append((now := self.clocks()) - last)
            last = now
            try:
                next(scenario)
                self._timer.start(_TICK_MS)
            except StopIteration:
                entries = range(earlier, log.logEntryCount())
                model, column = log.sourceModel, _LEVEL_COLUMN
                grave = [entry for entry in entries if model.data(model.index(entry, column)) not in ("Debug", "Info")]
                faults = list(map(log.logEntryDescription, grave))
                print(f"{len(entries)} entries in the log; {len(faults)} warnings or errors.", *faults, sep="\n")
                slicer.util.exit(int(bool(faults)))
            except Exception:
                self._fail(traceback.format_exc())

        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", tick)
        self._timer.start(500)

    def _fail(self, text):
        print(text)
        slicer.util.exit(1)

    @property
    def panel(self):
        return slicer.util.getModuleWidget("PosteriorShapeModel").panel

    def find(self, words):
        for kind in (qt.QAbstractButton, qt.QGroupBox, qt.QWidget):
            for widget in self.panel.widget.findChildren(kind):
                own = widget.text if kind is qt.QAbstractButton else widget.title if kind is qt.QGroupBox else None
                if widget.visible and (own or widget.accessibleName).split(" (")[0] == words:
                    return widget
        raise LookupError(f"nothing in the panel says '{words}'")

    def move(self, point):
        _XTEST.XTestFakeMotionEvent(self._display, -1, point.x(), point.y(), 0)
        _X11.XFlush(self._display)

    def press(self, down, button=1):
        _XTEST.XTestFakeButtonEvent(self._display, button, down, 0)
        _X11.XFlush(self._display)

    def pause(self, ticks=4):
        for _ in range(ticks):
            yield

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            yield

    def settle(self):
        quiet = 0
        while quiet < _QUIET_TICKS:
            yield
            quiet = 0 if self.panel.is_busy else quiet + 1

    def tap(self, point, button=1):
        self.move(point)
        yield from self.pause()
        self.press(True, button)
        self.press(False, button)
        yield from self.pause()

    def reach(self, widget):
        """Scroll to it, and give a point near its start."""
        slicer.util.findChild(self.window, "ModulePanel").findChildren(qt.QScrollArea)[0].ensureWidgetVisible(
            widget, 0, 0
        )
        yield from self.pause()
        assert widget.enabled, "it is disabled"
        return widget.mapToGlobal(qt.QPoint(min(widget.width // 2, 30), min(widget.height // 2, 10)))

    def click(self, words, answer=None, *, wait=True):
        """A button, a check box or a fold. `answer` is for its file dialog."""
        self.answer = answer
        yield from self.tap((yield from self.reach(self.find(words) if isinstance(words, str) else words)))
        yield from self.settle() if wait else ()

    def choose(self, label, text):
        box = self.find(label)
        box = box if box.inherits("QComboBox") else box.findChildren(qt.QComboBox)[0]
        yield from self.tap((yield from self.reach(box)))
        assert (row := box.findText(text)) >= 0, f"'{label}' does not offer '{text}'"
        items = box.view()
        yield from self.until(lambda: items.visible)
        items.scrollTo(item := items.model().index(row, 0, box.rootModelIndex()), items.PositionAtCenter)
        yield from self.pause(15)
        yield from self.tap(items.viewport().mapToGlobal(items.visualRect(item).center()))
        yield from self.settle()
        assert box.currentText == text, f"'{label}' did not take '{text}'"

    def in_3d(self, ras):
        """The point of the screen that shows this position."""
        renderer = self.view.renderWindow().GetRenderers().GetFirstRenderer()
        renderer.SetWorldPoint(*ras, 1)
        renderer.WorldToDisplay()
        x, y, _ = renderer.GetDisplayPoint()
        return self.view.mapToGlobal(qt.QPoint(round(x), round(self.view.height - 1 - y)))

    def in_slice(self, name, ras):
        plane, view = self.layouts.sliceWidget(name).mrmlSliceNode(), self.slices[name]
        plane.JumpSliceByOffsetting(*ras)
        x, y, *_ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(plane.GetXYToRAS()), [*ras, 1])
        return view.mapToGlobal(qt.QPoint(round(x), round(view.height - 1 - y)))

    def screenshot(self, path):
        slicer.util.findChild(self.window, "ModulePanel").findChildren(qt.QScrollArea)[0].verticalScrollBar().value = 0
        self.move(qt.QPoint(1300, 40))
        yield from self.settle()
        for label in self.panel.widget.findChildren(qt.QLabel):
            assert not label.visible or label.height >= label.heightForWidth(label.width), f"cut off: {label.text}"
        assert self.window.grab(qt.QRect(0, 0, self.window.width, self.window.statusBar().y)).save(str(path))
