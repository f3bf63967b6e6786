"""The panel: its sections, their refresh, and the progress of a running job."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import qt

from PosteriorShapeModelLib.errors import InputError

from ..job import Job
from ..logic import Logic
from ..watching import Observers
from .contents import SECTIONS
from .dialogs import errors_shown, plain_cause
from .form import Form, Widget
from .section import Section

_POLL_MS = 200
_BEFORE_THE_SELECTORS = 100.0  # an observer's priority


class Panel:
    """sections: by the name of their file. faults: why a section is missing or out of date, by the same name."""

    def __init__(self, logic: Logic, layout: Any) -> None:
        self.logic, self.refreshing, self.scene_is_shifting = logic, False, False
        self.sections: dict[str, Section] = {}
        self.faults: dict[str, str] = {}
        self.job: Job | None = None
        self._observers = Observers()
        self._timers: list[Widget] = []
        self.widget = qt.QWidget()
        layout.addWidget(self.widget)
        self._column = column = qt.QVBoxLayout(self.widget)
        column.setContentsMargins(0, 0, 0, 0)
        self._top, self._progress = Form(self, qt.QWidget()), Form(self, qt.QWidget())
        self.last_used = self._top
        for form in (self._top, self._progress):
            form.layout.setContentsMargins(0, 0, 0, 0)
            column.addWidget(form.box)
        self._refresher = self.timer(0, self.refresh, single_shot=True)
        self._poller = self.timer(_POLL_MS, self._poll)
        self._fault_text = self._top.text(warning=True)
        self._bar = self._progress.row("", qt.QProgressBar())
        self._progress.buttons({"Cancel": self.cancel})
        self._add_sections(column)
        column.addStretch(1)
        scene = logic.scene
        for event in (scene.NodeAboutToBeRemovedEvent, scene.StartBatchProcessEvent, scene.EndBatchProcessEvent):
            self._observers.add(scene, event, self._note_shift, _BEFORE_THE_SELECTORS)
        self._observers.add(scene, scene.StartCloseEvent, self._on_closing)
        logic.listeners.append(self.schedule_refresh)
        self.refresh()

    def _add_sections(self, column: Any) -> None:
        """A fault in one section leaves the others working."""
        for kind in SECTIONS:
            name, section = kind.__module__.rpartition(".")[2], kind(self)
            column.addWidget(section.box)
            if self._isolated(name, section.build):
                self.sections[name] = section
            else:
                section.box.enabled = False
            section.box.collapsed = not section.starts_open
            section.connect(section.box, "contentsCollapsed(bool)", self.schedule_refresh)

    def _isolated(self, name: str, action: Callable[..., object]) -> bool:
        try:
            action()
        except Exception as error:
            if self.faults.get(name) != plain_cause(error):
                logging.exception("The section '%s' failed", name)
            self.faults[name] = plain_cause(error)
            return False
        self.faults.pop(name, None)
        return True

    def timer(self, milliseconds: int, action: Callable[[], object], *, single_shot: bool = False) -> Widget:
        """Not yet started; it stops with the panel."""
        timer = qt.QTimer(self.widget)
        timer.setInterval(milliseconds)
        timer.setSingleShot(single_shot)
        timer.connect("timeout()", lambda: action())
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
            for name, section in self.sections.items():
                self._isolated(name, lambda section=section: self._refresh_one(section))
            self._top.say(self._fault_text, "\n".join(f"Section '{n}': {cause}" for n, cause in self.faults.items()))
            self._top.box.visible, self._progress.box.visible = bool(self.faults), self.job is not None
        finally:
            self.refreshing = False

    def _refresh_one(self, section: Section) -> None:
        section.box.enabled = self.logic.model is not None or not section.needs_model
        if section.is_open:
            section.refresh()
        section.follow()

    def run(self, start: Callable[[], Job]) -> None:
        """Start a job, and show its progress with a Cancel button."""
        if self.job is not None:
            raise InputError(f"{self.job.title} is still running; wait for it or cancel it.")
        self.job = start()
        # Under the section that started it: the top of the panel may be scrolled out of sight.
        self._column.removeWidget(self._progress.box)
        self._column.insertWidget(self._column.indexOf(self.last_used.box) + 1, self._progress.box)
        self._show_progress(self.job)
        self._poller.start()
        self.schedule_refresh()

    def _show_progress(self, job: Job) -> None:
        stage, done, total = job.progress
        self._bar.setRange(0, total or 1)
        self._bar.value, self._bar.format = done, f"{stage}: {done} of {total}" if total else f"{stage}…"

    def _poll(self) -> None:
        if (job := self.job) is None:
            return
        self._poller.stop()  # an error dialog runs the event loop
        with errors_shown():
            job.poll()
        if job.running:
            self._show_progress(job)
            self._poller.start()
        else:
            self.job = None
            self.schedule_refresh()

    def cancel(self) -> None:
        job, self.job = self.job, None
        self._poller.stop()
        if job is not None:
            job.cancel()

    def _note_shift(self) -> None:
        self.scene_is_shifting = True
        self._refresher.start()

    def _on_closing(self) -> None:
        self.cancel()
        self.rest()

    def rest(self) -> None:
        for section in self.sections.values():
            section.rest()

    def close(self) -> None:
        self._on_closing()
        self._observers.clear()
        if self.schedule_refresh in self.logic.listeners:
            self.logic.listeners.remove(self.schedule_refresh)
        self.refreshing = True  # the widgets outlive a reload, and must no longer reach the logic
        for timer in self._timers:
            timer.stop()
