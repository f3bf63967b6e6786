"""The panel as a user meets it: by the words on it, and only where it is in sight and enabled."""

import time

from PySide6 import QtWidgets

from .pythonqt import Wrapper
from .widgets import ctkCollapsibleButton, ctkCollapsibleGroupBox, qSlicerMarkupsPlaceWidget

_FOLDS = (ctkCollapsibleButton, ctkCollapsibleGroupBox)


class User:
    def __init__(self, application):
        self.application = application

    @property
    def panel(self):
        return self.application.widget.panel

    def in_sight(self, kind):
        self.application.settle()
        return [widget for widget in self.application.window.findChildren(kind) if _is_in_sight(widget)]

    def _one(self, kind, words, wording):
        found = [widget for widget in self.in_sight(kind) if wording(widget) == words]
        seen = [wording(widget) for widget in self.in_sight(kind) if wording(widget)]
        assert len(found) == 1, f"{len(found)} widgets in sight say '{words}'; there are: {seen}"
        assert found[0].isEnabled(), f"'{words}' is disabled"
        return found[0]

    def unfold(self, *titles, closed=False):
        for title in titles:
            self._one(QtWidgets.QWidget, title, _title).collapsed = closed
        self.application.settle()

    def task(self, title, *folds):
        self.choose("Task", title)
        self.unfold(*folds)

    def click(self, text, *answers, wait=True):
        """A button or a check box. The `answers` are for the dialogs that it opens."""
        self.application.answers[:] = answers
        self._one(QtWidgets.QAbstractButton, text, lambda button: "" if _title(button) else button.text()).click()
        self.wait_for_job() if wait else self.application.settle()
        assert not self.application.answers, "fewer dialogs opened than expected"

    def click_beside(self, label, button):
        """The "place" or the "delete" button of Slicer's own widget in a row."""
        tools = self.field(label)._raw.parentWidget().findChild(qSlicerMarkupsPlaceWidget)
        assert (own := getattr(tools, f"{button}Button")()).isVisible()
        own.click()
        self.application.settle()

    def field(self, label):
        """The widget of a labelled row, as the panel's code sees it."""
        return Wrapper(self._one(QtWidgets.QWidget, label, QtWidgets.QWidget.accessibleName))

    def select(self, label, node):
        self.field(label).setCurrentNode(node)
        assert self.field(label).currentNode() is node, f"'{label}' does not take that node"

    def choose(self, label, text):
        box = self.field(label)._raw
        assert box.findText(text) >= 0, f"'{label}' offers {[box.itemText(i) for i in range(box.count())]}"
        box.setCurrentText(text)
        box.activated.emit(box.currentIndex())
        self.wait_for_job()

    @property
    def text(self):
        """All labels in sight."""
        return "\n".join(label.text() for label in self.in_sight(QtWidgets.QLabel))

    @property
    def tables(self):
        """The rows of text of each table in sight."""
        return [
            [
                [table.item(row, column).text() for column in range(table.columnCount())]
                for row in range(table.rowCount())
            ]
            for table in self.in_sight(QtWidgets.QTableWidget)
        ]

    def error(self):
        """The one error dialog that has been shown. A test fails on any that it does not take."""
        (message,) = self.application.errors
        self.application.errors.clear()
        return message

    def wait_until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)
            self.application.settle()
        self.application.settle()

    def wait_for_job(self):
        self.wait_until(lambda: not self.panel.is_busy)


def _title(widget):
    if isinstance(widget, _FOLDS):
        return widget.text() if isinstance(widget, ctkCollapsibleButton) else widget.title().split(" (")[0]
    return ""


def _is_in_sight(widget):
    parent = widget.parentWidget()
    while parent is not None and not (isinstance(parent, _FOLDS) and parent.collapsed):
        parent = parent.parentWidget()
    return parent is None and widget.isVisible()
