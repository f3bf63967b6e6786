"""Rows of widgets, tied to the logic's fields. They hold the few PythonQt idioms that the panel needs.

A field is named as "part.field", such as "evidence.landmarks". Its widget sets it and follows it.
Handlers take no arguments, and their errors are shown as one sentence. One that returns a `Job` or `Steps` is run in
the background, with progress and Cancel.
"""

from __future__ import annotations

import html
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ctk
import qt
import slicer

from ..i18n import tr as _
from ..job import Job
from ..nodes.reading import segment_names
from .dialogs import errors_shown

if TYPE_CHECKING:
    from .panel import Panel

Widget = Any
Handler = Callable[[], object]
Choices = Mapping[str, Any]
"""Values by the words that the user sees."""

_ICONS = Path(__file__).parents[2] / "Resources" / "Icons"
# Each sets its letters' colour too: a label with a style sheet does not follow a change of theme.
_TINTS = {"info": ("#dbe9f9", "#468cdc"), "warning": ("#fbefc8", "#ebaa00"), "failure": ("#f9d5d1", "#e13c32")}
_NOTE_STYLE = "QLabel {{ color: #202020; background: {}; border-left: 3px solid {}; padding: 3px; }}"
_MAIN_STYLE = (
    "QPushButton { background: #2a69ac; color: white; font-weight: bold; border-radius: 4px; padding: 6px; }"
    "QPushButton:hover, QPushButton:focus { background: #3579c2; } QPushButton:pressed { background: #1f5288; }"
    "QPushButton:disabled { background: rgba(128, 128, 128, 60); color: gray; }"
)
_MOST_ROWS_IN_SIGHT = 8


@dataclass(frozen=True)
class Action:
    """A button. It is disabled unless `enabled()` holds, and while a job runs. `text` may be a function too."""

    text: str | Callable[[], str]
    tip: str
    handler: Handler
    icon: str = ""
    enabled: Callable[[], object] = lambda: True


def icon_of(name: str) -> Widget:
    return qt.QIcon(str(_ICONS / f"{name}.svg"))


class Form:
    def __init__(self, panel: Panel, box: Widget) -> None:
        self.panel, self.logic, self.box = panel, panel.logic, box
        self.layout = qt.QFormLayout(box)
        self.layout.fieldGrowthPolicy = qt.QFormLayout.AllNonFixedFieldsGrow
        self.layout.setVerticalSpacing(4)
        # Without a margin, Qt 5 may lay the rows out for the width of the size hint, and cut a note's last line off.
        margins = box.contentsMargins()
        box.setContentsMargins(margins.left() + 1, margins.top(), margins.right(), margins.bottom())
        self._rows: list[tuple[Widget, Widget | None]] = []
        self._followers: list[Handler] = []
        self.folds: list[Form] = []
        self.outermost = self

    def on_refresh(self, follower: Handler) -> None:
        self._followers.append(follower)

    def follow(self) -> None:
        """Bring the tied widgets up to date."""
        for follower in self._followers:
            follower()

    def connect(self, widget: Widget, signature: str, handler: Handler, title: Callable[[], str] = str) -> None:
        """For what the user does: signals that the panel's own refresh causes are ignored."""

        def guarded(*unused: object) -> None:
            if not self.panel.refreshing:
                self.panel.last_used = self.outermost
                with errors_shown(), self.logic.responsive():
                    if isinstance(work := handler(), Job | Generator):
                        self.panel.run(work, title() or _("Working"))
                self.panel.schedule_refresh()

        if not widget.connect(signature, guarded):
            raise AttributeError(f"{widget.className()} has no signal {signature}")

    def beside(self, stretching: Widget, *others: Widget) -> Widget:
        """Several widgets as one, for `row`."""
        box = qt.QWidget()
        layout = qt.QHBoxLayout(box)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (stretching, *others):
            layout.addWidget(widget, int(widget is stretching))
        return box

    def row(self, label: str, widget: Widget, tip: str = "") -> Widget:
        """Any widget; over the whole width if there is no label."""
        caption = qt.QLabel(f"{label}:") if label else None
        if caption is None:
            self.layout.addRow(widget)
        else:
            self.layout.addRow(caption, widget)
            widget.accessibleName = label
        widget.toolTip = tip
        self._rows.append((widget, caption))
        return widget

    def show_row(self, widget: Widget, shown: object) -> None:
        widget.visible = bool(shown)
        if (caption := self._caption_of(widget)) is not None:
            caption.visible = bool(shown)

    def relabel(self, widget: Widget, label: str) -> None:
        self._caption_of(widget).text = f"{label}:"

    def _caption_of(self, widget: Widget) -> Widget:
        return next(caption for own, caption in self._rows if own is widget)

    def fold(self, title: str, tip: str) -> Form:
        """A closed group, for what the common path does not need. See `is_open`."""
        box = ctk.ctkCollapsibleGroupBox()
        box.title, box.flat = title, True
        form = Form(self.panel, self.row("", box, tip))
        form.layout.setContentsMargins(10, 4, 0, 0)
        box.collapsedHeight, box.collapsed = 0, True
        self._followers.append(lambda: form.follow() if form.is_open else None)
        self.folds.append(form)
        form.outermost = self.outermost
        self.connect(box, "toggled(bool)", self.panel.schedule_refresh)
        return form

    @property
    def is_open(self) -> bool:
        return not self.box.collapsed

    def text(self, label: str = "", *, severity: str | None = None, bold: bool = False) -> Widget:
        """Plain wrapped text, for `say`. A severity is "info", "warning" or "failure"."""
        widget = qt.QLabel()
        widget.textFormat, widget.wordWrap = qt.Qt.PlainText, True
        if severity:
            widget.styleSheet = _NOTE_STYLE.format(*_TINTS[severity])
        if bold:
            (font := qt.QFont()).setBold(True)
            widget.font = font
        self.show_row(self.row(label, widget), False)
        return widget

    def say(self, widget: Widget, text: str) -> None:
        """The row is hidden while there is nothing to say."""
        widget.text = text
        self.show_row(widget, text)

    def button(self, action: Action) -> Widget:
        """Not yet in a row."""
        button = qt.QPushButton(action.text if isinstance(action.text, str) else "")
        # A button that is disabled while it has the focus would pass it on, and scroll the panel there.
        button.toolTip, button.focusPolicy = action.tip, qt.Qt.TabFocus
        if action.icon:
            button.icon = icon_of(action.icon)

        def follow() -> None:
            button.enabled = bool(action.enabled()) and self.panel.job is None
            if callable(action.text):
                button.text = action.text()

        self.connect(button, "clicked()", action.handler, lambda: button.text.rstrip("…"))
        self._followers.append(follow)
        return button

    def buttons(self, *actions: Action, label: str = "") -> Widget:
        """One row of them."""
        box = qt.QWidget()
        layout = qt.QHBoxLayout(box)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for action in actions:
            layout.addWidget(self.button(action))
        return self.row(label, box)

    def main_button(self, action: Action) -> Widget:
        """The one that does the task."""
        self.main = button = self.button(action)
        button.styleSheet, button.icon = _MAIN_STYLE, icon_of("run")
        return self.row("", button, action.tip)

    def combo_box(self, label: str, tip: str) -> Widget:
        """Tied to no field; fill it with `offer`."""
        widget = self.row(label, qt.QComboBox(), tip)
        widget.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        return widget

    def check_box(self, text: str, field: str, tip: str) -> Widget:
        widget = self.row("", qt.QCheckBox(text), tip)
        self.connect(widget, "toggled(bool)", lambda: self._set(field, widget.checked))
        self._followers.append(lambda: widget.setChecked(bool(self._get(field))))
        return widget

    def number(
        self,
        label: str,
        field: str,
        tip: str,
        *,
        unit: str = "mm",
        most: float = 100.0,
        unset: str = "",
        decimals: int = 2,
    ) -> Widget:
        """From zero to `most`. With `unset`, zero shows those words and stands for None."""
        widget = self.row(label, qt.QDoubleSpinBox(), tip)
        widget.decimals, widget.singleStep, widget.maximum = decimals, 0.1 if decimals else 1.0, most
        widget.suffix, widget.specialValueText, widget.keyboardTracking = f" {unit}".rstrip(), unset, False
        self.connect(widget, "valueChanged(double)", lambda: self._set(field, widget.value or (None if unset else 0.0)))
        self._follow_changes(lambda: self._get(field) or 0.0, lambda: widget.value, widget.setValue)
        return widget

    def choice(self, label: str, field: str, choices: Choices | Callable[[], Choices], tip: str) -> Widget:
        """Give `choices` as a function if they depend on the model or the result."""
        widget = self.combo_box(label, tip)
        offered: dict[str, Any] = {}

        def follow() -> None:
            offered.clear()
            offered.update(choices() if callable(choices) else choices)
            value, values = self._get(field), list(offered.values())
            offer(widget, list(offered), values.index(value) if value in values else -1)

        self.connect(widget, "activated(int)", lambda: self._set(field, list(offered.values())[widget.currentIndex]))
        self._followers.append(follow)
        return widget

    def node_selector(self, label: str, field: str, tip: str) -> Widget:
        """For an `Input`, whose kinds of node it lists."""
        return self.row(label, self._selector(field), tip)

    def markups_selector(self, label: str, field: str, tip: str, new: Action | None = None) -> Widget:
        """With Slicer's own buttons to place and delete points. Returns the row.

        new: stands in for them until a node is chosen. Without it there is no button to place, as suits named points.
        """
        selector, tools = self._selector(field), slicer.qSlicerMarkupsPlaceWidget()
        selector.toolTip, selector.accessibleName = tip, label
        tools.setMRMLScene(self.logic.scene)
        tools.placeMultipleMarkups, tools.buttonsVisible = (
            slicer.qSlicerMarkupsPlaceWidget.ForcePlaceMultipleMarkups,
            False,
        )
        tools.placeButton().visible, tools.deleteButton().visible = new is not None, True
        starters = [self.button(new)] if new else []

        def follow() -> None:
            tools.setCurrentNode(node := self._get(field))
            tools.visible = node is not None
            for starter in starters:
                starter.visible = node is None

        self._followers.append(follow)
        row = self.row(label, self.beside(selector, tools, *starters), tip)
        row.accessibleName = ""
        return row

    def _selector(self, field: str) -> Widget:
        part, name = self.logic.located(field)
        declared = getattr(type(part), name)
        widget = slicer.qMRMLNodeComboBox()
        widget.nodeTypes = list(declared.kinds)
        widget.noneEnabled, widget.addEnabled, widget.removeEnabled, widget.renameEnabled = True, False, False, False
        widget.setMRMLScene(self.logic.scene)

        def take() -> None:
            # When its node leaves the scene, a selector moves on to a neighbour: that is not the user's choice.
            if not self.panel.scene_is_shifting and widget.currentNode() is not declared.node(part):
                self._set(field, widget.currentNode())

        self.connect(widget, "currentNodeChanged(vtkMRMLNode*)", take)
        self._follow_changes(lambda: declared.node(part), widget.currentNode, widget.setCurrentNode)
        return widget

    def surface_selector(self, label: str, field: str, tip: str) -> Widget:
        """For a `SurfaceInput`. A second row offers the segments of a segmentation that has several."""
        selector = self.node_selector(label, field, tip)
        segments = self.combo_box(_("Segment"), _("Which of the segmentation's segments is meant."))

        def names() -> dict[str, str]:
            source = self._get(field)
            return segment_names(source.node) if source and source.is_segment else {}

        def follow() -> None:
            known = names()
            wanted = self._get(field).segment if known else None
            chosen = [index for index, item in enumerate(known.items()) if wanted in item]
            offer(segments, list(known.values()), chosen[0] if chosen else -1)
            self.show_row(segments, (len(known) > 1 or (wanted and not chosen)) and not selector.isHidden())

        def take() -> None:
            self._set(field, (self._get(field).node, list(names())[segments.currentIndex]))

        self.connect(segments, "activated(int)", take)
        self._followers.append(follow)
        return selector

    def path(self, label: str, tip: str, *, folder: bool = True) -> Widget:
        """For a folder or a file, in `currentPath`. It is not kept in the scene, which moves between computers."""
        widget, kind = ctk.ctkPathLineEdit(), ctk.ctkPathLineEdit
        widget.filters, widget.showHistoryButton = kind.Dirs if folder else kind.Files, False
        widget.sizeAdjustPolicy = kind.AdjustToMinimumContentsLength
        return self.row(label, widget, tip)

    def table(self, header: Sequence[str], tip: str) -> Widget:
        """Read-only, for `fill`."""
        widget = self.row("", qt.QTableWidget(), tip)
        widget.columnCount = len(header)
        widget.setHorizontalHeaderLabels(list(header))
        widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        widget.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        widget.verticalHeader().visible = False
        widget.verticalHeader().defaultSectionSize = qt.QFontMetrics(widget.font).height() + 6
        widget.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff  # it would cover the last row
        widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        widget.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        return widget

    def fill(self, table: Widget, rows: Sequence[Sequence[str]], marked: Sequence[int] = ()) -> None:
        """The `marked` rows are red. An empty table is hidden."""
        table.rowCount = len(rows)
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                item.setToolTip(html.escape(text))
                if row in marked:
                    item.setBackground(qt.QBrush(qt.QColor(225, 60, 50, 70)))
                table.setItem(row, column, item)
        body = sum(table.rowHeight(row) for row in range(min(len(rows), _MOST_ROWS_IN_SIGHT)))
        table.setFixedHeight(table.horizontalHeader().sizeHint.height() + body + 2 * table.frameWidth)
        self.show_row(table, rows)

    def _follow_changes(
        self, wanted: Callable[[], Any], present: Callable[[], Any], put: Callable[[Any], None]
    ) -> None:
        """Putting the same value again would wipe out what the user is typing, or close the list being browsed."""
        self._followers.append(lambda: None if wanted() == present() else put(wanted()))

    def _get(self, field: str) -> Any:
        return getattr(*self.logic.located(field))

    def _set(self, field: str, value: Any) -> None:
        setattr(*self.logic.located(field), value)


def offer(combo_box: Widget, texts: Sequence[str], current: int) -> None:
    if [combo_box.itemText(index) for index in range(combo_box.count)] != list(texts):
        combo_box.clear()
        combo_box.addItems(list(texts))
    if combo_box.currentIndex != current:
        combo_box.currentIndex = current
