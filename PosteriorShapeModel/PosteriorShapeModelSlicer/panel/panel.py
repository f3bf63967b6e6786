"""The panel: the model, one task, the shared sections, and the progress of work in the background."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import qt
import slicer

from PosteriorShapeModelLib.errors import InputError

from ..i18n import tr as _
from ..job import POLL_SECONDS, Job, Steps, import_ahead
from ..logic import Logic
from ..watching import Observers
from .contents import SECTIONS, TASKS
from .dialogs import errors_shown, plain_cause
from .form import Form, Widget, icon_of
from .section import Page, Plain, Section, Task
from .sections.model import ModelRows

_BEFORE_THE_SELECTORS = 100.0  # an observer's priority
_WIDTH_IN_LINES = 26
_IMPORT_PAUSE_MS = 150


class Panel:
    """tasks, sections: by the name of their file; a task is there once it has been chosen.

    faults: why a task or section is missing or out of date, by the same name.
    """

    def __init__(self, logic: Logic, layout: Any) -> None:
        self.logic, self.refreshing, self.scene_is_shifting = logic, False, False
        self.tasks: dict[str, Task] = {}
        self.sections: dict[str, Section] = {}
        self.faults: dict[str, str] = {}
        self.job: Job | None = None
        self._broken: set[str] = set()
        self._observers = Observers()
        self._timers: list[Widget] = []
        self.widget = qt.QWidget()
        self.widget.setMinimumWidth(_WIDTH_IN_LINES * qt.QFontMetrics(self.widget.font).height())
        layout.addWidget(self.widget)
        self._column = qt.QVBoxLayout(self.widget)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)
        self._refresher = self.timer(0, self.refresh, single_shot=True)
        self._poller = self.timer(0, self._poll, single_shot=True)
        self._importer = self.timer(_IMPORT_PAUSE_MS, lambda: import_ahead() or self._importer.stop())
        self._importer.start()
        self._add_pages()
        scene = logic.scene
        for event in (scene.NodeAboutToBeRemovedEvent, scene.StartBatchProcessEvent, scene.EndBatchProcessEvent):
            self._observers.add(scene, event, self._note_shift, _BEFORE_THE_SELECTORS)
        self._observers.add(scene, scene.StartCloseEvent, self._on_closing)
        self._observers.add(scene, scene.EndImportEvent, self._note_import)
        logic.listeners.append(self.schedule_refresh)
        logic.is_polled = self._imported = True
        self.refresh()

    def _add_pages(self) -> None:
        self._top, self._progress = ModelRows(self), Plain(self)
        self.last_used: Form = self._top
        self._build("model", self._top)
        self._fault_text = self._top.text(severity="failure")
        self._chooser = self._top.row(_("Task"), qt.QComboBox(), _("What you came to do."))
        for index, kind in enumerate(TASKS):
            self._chooser.addItem(icon_of(kind.icon), kind.title)
            self._chooser.setItemData(index, kind.purpose, qt.Qt.ToolTipRole)
        self._chooser.maxVisibleItems, self._chooser.iconSize = len(TASKS), qt.QSize(22, 22)
        self._top.connect(
            self._chooser, "activated(int)", lambda: self.choose(name_of(TASKS[self._chooser.currentIndex]))
        )
        self._bar, cancel = qt.QProgressBar(), qt.QPushButton(_("Cancel"))
        cancel.toolTip = _("Stop the work. The scene stays as it was.")
        self._progress.row("", self._progress.beside(self._bar, cancel))
        self._progress.connect(cancel, "clicked()", self.cancel)
        self._column.addWidget(self._top.box)
        self._column.addWidget(self._progress.box)
        for shared in SECTIONS:
            self.sections[name_of(shared)] = section = shared(self)
            self._column.addWidget(section.box)
            self._build(name_of(shared), section)
            section.box.collapsed = not section.starts_open
            section.connect(section.box, "contentsCollapsed(bool)", self.schedule_refresh)
        self._column.addStretch(1)
        self._chosen = ""
        self.choose(name_of(TASKS[0]))

    @property
    def task(self) -> Task:
        return self.tasks[self._chosen]

    def choose(self, name: str) -> None:
        """Show the task of this file name."""
        if self._chosen not in ("", name):
            self.task.rest()
            self.task.box.visible = False
        index = [name_of(kind) for kind in TASKS].index(name)
        if name not in self.tasks:
            self.tasks[name] = TASKS[index](self)
            self._column.insertWidget(1, self.tasks[name].box)
            self._build(name, self.tasks[name])
        self._chosen, self._chooser.currentIndex, self._chooser.toolTip = name, index, TASKS[index].purpose
        self.task.box.visible = True
        self.schedule_refresh()

    def _build(self, name: str, page: Page) -> None:
        """A fault in one page leaves the others working."""
        if not self._isolated(name, page.build):
            self._broken.add(name)
            page.box.enabled = False

    def _isolated(self, name: str, action: Callable[..., object]) -> bool:
        try:
            action()
        except Exception as error:
            if self.faults.get(name) != plain_cause(error):
                logging.exception("The panel's '%s' failed", name)
            self.faults[name] = plain_cause(error)
            return False
        self.faults.pop(name, None)
        return True

    def timer(self, milliseconds: int, action: Callable[[], object], *, single_shot: bool = False) -> Widget:
        """Not yet started; it stops with the panel."""

        def act() -> None:
            # Once a frame is overdue, Slicer would draw one at every further change of a node.
            with slicer.util.RenderBlocker(), self.logic.responsive():
                action()

        timer = qt.QTimer(self.widget)
        timer.setInterval(milliseconds)
        timer.setSingleShot(single_shot)
        timer.connect("timeout()", act)
        self._timers.append(timer)
        return timer

    def schedule_refresh(self) -> None:
        """Once for a burst of changes, and after the result has reached its node."""
        if not self.refreshing:
            self._refresher.start()

    def refresh(self) -> None:
        if self.logic.scene.IsBatchProcessing():
            return
        self.refreshing, self.scene_is_shifting = True, False
        try:
            with self.logic.responsive():
                self._refresh()
        finally:
            self.refreshing = False

    def _refresh(self) -> None:
        if self._imported:
            self._imported = False
            self.choose(next((name_of(kind) for kind in reversed(TASKS) if kind.is_underway(self.logic)), self._chosen))
        has_model = self.logic.model is not None
        self.task.box.enabled = (has_model or not self.task.needs_model) and self._chosen not in self._broken
        pages: dict[str, Page] = {"model": self._top, self._chosen: self.task}
        for name, section in self.sections.items():
            section.box.visible = wanted = has_model and self.task.shows_result and section.is_wanted
            pages |= {name: section} if wanted else {}
        for name, page in pages.items():
            if name not in self._broken and page.is_open:
                self._isolated(name, lambda page=page: (page.refresh(), page.follow()))
        self._top.say(self._fault_text, "\n".join(f"{name}: {cause}" for name, cause in self.faults.items()))
        self._show_progress()
        if self.is_busy and not self._poller.active:
            self._poller.start()

    @property
    def is_busy(self) -> bool:
        return self.job is not None or bool(self.logic.background)

    def run(self, work: Job | Steps[Any], title: str = "") -> None:
        """Show a job's progress with a Cancel button. Steps begin once the result is up to date."""
        if self.job is not None:
            work.cancel() if isinstance(work, Job) else work.close()
            raise InputError(_("'{work}' is still running; wait for it or cancel it.").format(work=self.job.title))
        job = work if isinstance(work, Job) else Job(title, self._when_settled(work))
        self.job = job if job.running else None
        self.schedule_refresh()

    def _when_settled(self, steps: Steps[Any]) -> Steps[Any]:
        while self.logic.background:
            yield None
        return (yield from steps)

    def _show_progress(self) -> None:
        job = next(iter(self.logic.background.values()), self.job)
        self._progress.box.visible = job is not None
        if job is None:
            return
        # Under the section that started it: the top of the panel may be scrolled out of sight.
        above = self.last_used if self.job and isinstance(self.last_used, Section) else self.task
        if self._column.indexOf(self._progress.box) != self._column.indexOf(above.box) + 1:
            self._column.removeWidget(self._progress.box)
            self._column.insertWidget(self._column.indexOf(above.box) + 1, self._progress.box)
        stage, done, total = job.progress
        self._bar.setRange(0, total or 1)
        self._bar.value = done
        counted = _("{stage}: {done} of {total}").format(stage=stage, done=done, total=total)
        self._bar.format = counted if total else f"{stage}…"

    def _poll(self) -> None:
        job = self.job
        with errors_shown():
            if self.logic.background:
                self.logic.poll()
            elif job is not None:
                job.poll()
        if job is not None and job is self.job and not job.running:
            self.job = None
            self.schedule_refresh()
        self._show_progress()
        if jobs := list(self.logic.background.values()) or list(filter(None, [self.job])):
            self._poller.start(round(1000 * POLL_SECONDS) if all(each.is_waiting for each in jobs) else 1)

    def cancel(self) -> None:
        job, self.job = self.job, None
        if job is not None:
            job.cancel()
        if self.logic.background:
            self.logic.abandon()
            self.logic.update()

    def _note_shift(self) -> None:
        self.scene_is_shifting = True
        self._refresher.start()

    def _note_import(self) -> None:
        self._imported = True
        self._refresher.start()

    def _on_closing(self) -> None:
        self.cancel()
        self.rest()

    def rest(self) -> None:
        for name, page in (*self.tasks.items(), *self.sections.items()):
            if name not in self._broken:
                page.rest()

    def close(self) -> None:
        self.logic.is_polled = False
        self._on_closing()
        self._observers.clear()
        if self.schedule_refresh in self.logic.listeners:
            self.logic.listeners.remove(self.schedule_refresh)
        self.refreshing = True  # the widgets outlive a reload, and must no longer reach the logic
        for timer in self._timers:
            timer.stop()


def name_of(kind: type[Page]) -> str:
    return kind.__module__.rpartition(".")[2]
