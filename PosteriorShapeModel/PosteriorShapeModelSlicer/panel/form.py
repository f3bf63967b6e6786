"""Rows of widgets, tied to the logic's fields. They hold the few PythonQt idioms that the panel needs.

A field is named as "part.field", such as "evidence.landmarks". Its widget sets it and follows it.
Handlers take no arguments, and their errors are shown as one sentence.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import ctk
import qt
import slicer

from ..nodes.reading import segment_names
from .dialogs import errors_shown

if TYPE_CHECKING:
    from .panel import Panel

Widget = Any
Handler = Callable[[], object]
Choices = Mapping[str, Any]
"""Values by the words that the user sees."""

_WARNING_STYLE = "QLabel { background: #fff3cd; color: #4d3b00; padding: 6px; border-radius: 3px; }"
_MOST_ROWS_IN_SIGHT = 8


class Form:
    def __init__(self, panel: Panel, box: Widget) -> None:
        self.panel, self.logic, self.box = panel, panel.logic, box
        self.layout = qt.QFormLayout(box)
        self.layout.fieldGrowthPolicy = qt.QFormLayout.AllNonFixedFieldsGrow
        self._rows: list[tuple[Widget, Widget | None]] = []
        self._followers: list[Handler] = []
        self.folds: list[Form] = []
        self.outermost = self

    def follow(self) -> None:
        """Bring the tied widgets up to date."""
        for follower in self._followers:
            follower()

    def connect(self, widget: Widget, signature: str, handler: Handler) -> None:
        """For what the user does: signals that the panel's own refresh causes are ignored."""

        def guarded(*_: object) -> None:
            if not self.panel.refreshing:
                self.panel.last_used = self.outermost
                with errors_shown():
                    handler()
                self.panel.schedule_refresh()

        if not widget.connect(signature, guarded):
            raise AttributeError(f"{widget.className()} has no signal {signature}")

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

    def fold(self, title: str) -> Form:
        """A closed group, for what the common path does not need. See `is_open`."""
        box = ctk.ctkCollapsibleGroupBox()
        box.title = title
        form = Form(self.panel, self.row("", box))
        box.collapsed = True
        self._followers.append(form.follow)
        self.folds.append(form)
        form.outermost = self.outermost
        self.connect(box, "toggled(bool)", self.panel.schedule_refresh)
        return form

    @property
    def is_open(self) -> bool:
        return not self.box.collapsed

    def text(self, label: str = "", *, warning: bool = False) -> Widget:
        """Plain wrapped text, for `say`."""
        widget = qt.QLabel()
        widget.textFormat, widget.wordWrap = qt.Qt.PlainText, True
        if warning:
            widget.styleSheet = _WARNING_STYLE
        return self.row(label, widget)

    def say(self, widget: Widget, text: str) -> None:
        """The row is hidden while there is nothing to say."""
        widget.text = text
        self.show_row(widget, text)

    def buttons(self, handlers: Mapping[str, Handler], label: str = "") -> list[Widget]:
        """One row of push buttons, by their text."""
        box = self.row(label, qt.QWidget())
        layout, buttons = qt.QHBoxLayout(box), [qt.QPushButton(text) for text in handlers]
        layout.setContentsMargins(0, 0, 0, 0)
        for button, handler in zip(buttons, handlers.values(), strict=True):
            layout.addWidget(button)
            self.connect(button, "clicked()", handler)
        return buttons

    def check_box(self, text: str, field: str, tip: str = "") -> Widget:
        widget = self.row("", qt.QCheckBox(text), tip)
        self.connect(widget, "toggled(bool)", lambda: self._set(field, widget.checked))
        self._followers.append(lambda: widget.setChecked(bool(self._get(field))))
        return widget

    def number(
        self,
        label: str,
        field: str,
        tip: str = "",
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

    def choice(self, label: str, field: str, choices: Choices | Callable[[], Choices], tip: str = "") -> Widget:
        """Give `choices` as a function if they depend on the model or the result."""
        widget = self.row(label, qt.QComboBox(), tip)
        widget.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        offered: dict[str, Any] = {}

        def follow() -> None:
            offered.clear()
            offered.update(choices() if callable(choices) else choices)
            value, values = self._get(field), list(offered.values())
            offer(widget, list(offered), values.index(value) if value in values else -1)

        self.connect(widget, "activated(int)", lambda: self._set(field, list(offered.values())[widget.currentIndex]))
        self._followers.append(follow)
        return widget

    def node_selector(self, label: str, field: str, tip: str = "") -> Widget:
        """For an `Input`, whose kinds of node it lists."""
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
        return self.row(label, widget, tip)

    def surface_selector(self, label: str, field: str, tip: str = "") -> Widget:
        """For a `SurfaceInput`. A second row offers the segments of a segmentation that has several."""
        selector = self.node_selector(label, field, tip)
        segments = self.row("Segment", qt.QComboBox())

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

    def path(self, label: str, tip: str = "", *, folder: bool = True) -> Widget:
        """For a folder or a file, in `currentPath`. It is not kept in the scene, which moves between computers."""
        widget, kind = ctk.ctkPathLineEdit(), ctk.ctkPathLineEdit
        widget.filters, widget.showHistoryButton = kind.Dirs if folder else kind.Files, False
        widget.sizeAdjustPolicy = kind.AdjustToMinimumContentsLength
        return self.row(label, widget, tip)

    def table(self, header: Sequence[str]) -> Widget:
        """Read-only, for `fill`."""
        widget = self.row("", qt.QTableWidget())
        widget.columnCount = len(header)
        widget.setHorizontalHeaderLabels(list(header))
        widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        widget.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        widget.verticalHeader().visible = False
        widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        widget.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        return widget

    def fill(self, table: Widget, rows: Sequence[Sequence[str]], marked: Sequence[int] = ()) -> None:
        """The `marked` rows are red. An empty table is hidden."""
        table.rowCount = len(rows)
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                if row in marked:
                    item.setBackground(qt.QBrush(qt.QColor(248, 205, 200)))
                    item.setForeground(qt.QBrush(qt.QColor(110, 20, 15)))
                table.setItem(row, column, item)
        height = table.verticalHeader().defaultSectionSize
        table.setFixedHeight(height * (min(len(rows), _MOST_ROWS_IN_SIGHT) + 1) + 4)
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
