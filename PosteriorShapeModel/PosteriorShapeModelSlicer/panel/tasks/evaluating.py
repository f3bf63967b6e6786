"""How good the model is, and calibrating one that came from another tool."""

from __future__ import annotations

import qt

from ...i18n import tr as _
from ...job import Job
from ...parts.evaluating import COMPLETION_HEADER
from ..dialogs import WEB_PAGES, ask_folder, ask_save, need_packages, open_in_browser, show_chart
from ..form import Action, Choices, offer
from ..section import Task
from ..sections.model import described

_CHARTS = {
    "compactness": _("Compactness"),
    "generalisation": _("Generalisation"),
    "specificity": _("Specificity"),
    "scores": _("Scores"),
}


class EvaluatingTask(Task):
    title = _("Check or calibrate the model")
    purpose = _("How well the model completes shapes that it has not seen, and whether its intervals hold.")
    icon = "evaluating"

    @property
    def shows_result(self) -> bool:
        return False

    def build(self) -> None:
        part = self.logic.evaluating
        self._about = self.text()
        self._on_own = self.buttons(
            Action(
                _("Calibrate on its training shapes"),
                _("Each is left out in turn."),
                lambda: self._calibrate(on_scans=False),
            )
        )
        self._on_scans = self.buttons(
            Action(
                _("Calibrate on a folder of scans…"),
                _("Three or more, from outside the model."),
                lambda: self._calibrate(on_scans=True),
            )
        )
        self.main_button(Action(_("Evaluate"), self.purpose, self._evaluate))
        self._figures, self._notes = self.text(), self.text(severity="warning")
        self._table = self.table(
            COMPLETION_HEADER, _("Each training shape in turn, completed by a model of the others.")
        )
        self._plot = self.combo_box(_("Show plot"), _("In Slicer's plot view."))
        self.connect(
            self._plot, "activated(int)", lambda: show_chart(list(part.charts().values())[self._plot.currentIndex])
        )
        self._report = self.buttons(
            Action(_("Quality report…"), _("All of it on one web page."), self._save_report, "save")
        )
        trial = self.fold(_("Try your own case"), _("What is known of each shape in the trials."))
        self._landmarks = trial.row(_("Given landmarks"), qt.QLineEdit(), _("Names, with commas between them."))
        self.connect(self._landmarks, "textChanged(QString)", self._take_landmarks)
        trial.number(_("Given points"), "evaluating.points", _("At random places."), unit="", most=10_000, decimals=0)
        trial.choice(_("Only this region is there"), "evaluating.given", self._regions, _("The rest is predicted."))
        trial.choice(_("This region is missing"), "evaluating.hidden", self._regions, _("The rest is given."))

    def _regions(self) -> Choices:
        return {
            _("None"): None,
            **{name: name for name in (self.logic.models.prior.regions if self.logic.model else ())},
        }

    def refresh(self) -> None:
        part, model = self.logic.evaluating, self.logic.model
        self.say(self._about, described(model) if model else "")
        uncalibrated = model is not None and model is self.logic.models.prior and not model.calibrated
        self.show_row(self._on_scans, uncalibrated)
        self.show_row(self._on_own, uncalibrated and getattr(model, "scores", None) is not None)
        summary, figure = part.summary or {}, _("{name}, {modes} modes: {value:.2f} ± {error:.2f} mm")
        figures = [
            figure.format(
                name=_CHARTS[name], modes=curve["modes"][-1], value=curve["values"][-1], error=curve["errors"][-1]
            )
            for name in ("generalisation", "specificity")
            if (curve := summary.get(name))
        ]
        failure = _("Given {given}, {count} shapes could not be completed and are not counted.")
        trials = summary.get("completions", ())
        failures = [
            failure.format(given=each["title"], count=len(each["failures"])) for each in trials if each["failures"]
        ]
        self.say(self._figures, "\n".join(figures))
        self.say(self._notes, "\n".join([*summary.get("notes", ()), *failures]))
        rows = part.completions()
        cells = [[f"{cell:.2f}" if isinstance(cell, float) else cell or "" for cell in row] for row in rows]
        self.fill(self._table, cells, [n for n, row in enumerate(rows) if row[-1] in ("too confident", "failed")])
        offer(self._plot, [_CHARTS[name] for name in part.charts()], self._plot.currentIndex if summary else -1)
        self.show_row(self._plot, part.charts())
        self.show_row(self._report, summary)
        if self._typed_landmarks() != part.landmarks:
            self._landmarks.text = ", ".join(part.landmarks)

    def _typed_landmarks(self) -> list[str]:
        return [name.strip() for name in self._landmarks.text.split(",") if name.strip()]

    def _take_landmarks(self) -> None:
        self.logic.evaluating.landmarks = self._typed_landmarks()

    def _calibrate(self, *, on_scans: bool) -> Job:
        need_packages("h5py")
        scans = ask_folder(_("A folder of three or more scans from outside the model")) if on_scans else None
        return self.logic.building.calibrate(scans)

    def _evaluate(self) -> Job:
        need_packages("h5py", "matplotlib")
        return self.logic.evaluating.start()

    def _save_report(self) -> None:
        self.logic.evaluating.save_report(path := ask_save(_("Save the report"), "quality.html", WEB_PAGES))
        open_in_browser(path)
