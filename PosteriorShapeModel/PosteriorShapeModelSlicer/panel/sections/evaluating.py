"""How good the model is."""

from __future__ import annotations

import qt
import slicer

from ...i18n import tr as _
from ...parts.evaluating import COMPLETION_HEADER
from ..dialogs import ask_save, need_packages, open_in_browser
from ..form import Choices, offer
from ..section import Section


class EvaluatingSection(Section):
    title = _("Quality of the model")

    def build(self) -> None:
        _, self._report = self.buttons({"Evaluate": self._evaluate, "Quality report…": self._save_report})
        self._figures, self._notes = self.text(), self.text(warning=True)
        self._table = self.table(COMPLETION_HEADER)
        self._table.toolTip = "Each training shape in turn, completed by a model of the others."
        self._plot = self.row("Show plot", qt.QComboBox())
        self.connect(self._plot, "activated(int)", self._show_plot)
        trial = self.fold("Try your own case")
        self._landmarks = trial.row("Given landmarks", qt.QLineEdit(), "Names, with commas between them.")
        self.connect(self._landmarks, "textChanged(QString)", self._take_landmarks)
        trial.number("Given points", "evaluating.points", unit="", most=10_000, decimals=0)
        trial.choice("Only this region is there", "evaluating.given", self._regions)
        trial.choice("This region is missing", "evaluating.hidden", self._regions)

    def _regions(self) -> Choices:
        return {"None": None, **{name: name for name in (self.logic.models.prior.regions if self.logic.model else ())}}

    def refresh(self) -> None:
        part = self.logic.evaluating
        summary = part.summary or {}
        figures = [
            f"{name.capitalize()}, {curve['modes'][-1]} modes: {curve['values'][-1]:.2f} ± {curve['errors'][-1]:.2f} mm"
            for name in ("generalisation", "specificity")
            if (curve := summary.get(name))
        ]
        failures = [
            f"Given {each['title']}, {len(each['failures'])} shapes could not be completed and are not counted."
            for each in summary.get("completions", ())
            if each["failures"]
        ]
        self.say(self._figures, "\n".join(figures))
        self.say(self._notes, "\n".join([*summary.get("notes", ()), *failures]))
        rows = part.completions()
        cells = [[f"{cell:.2f}" if isinstance(cell, float) else cell or "" for cell in row] for row in rows]
        self.fill(self._table, cells, [n for n, row in enumerate(rows) if row[-1] in ("too confident", "failed")])
        offer(self._plot, [name.capitalize() for name in part.charts()], self._plot.currentIndex if summary else -1)
        self.show_row(self._plot, part.charts())
        self._report.enabled = bool(summary)
        if self._typed_landmarks() != part.landmarks:
            self._landmarks.text = ", ".join(part.landmarks)

    def _typed_landmarks(self) -> list[str]:
        return [name.strip() for name in self._landmarks.text.split(",") if name.strip()]

    def _take_landmarks(self) -> None:
        self.logic.evaluating.landmarks = self._typed_landmarks()

    def _evaluate(self) -> None:
        need_packages("h5py", "matplotlib")
        self.panel.run(self.logic.evaluating.start)

    def _show_plot(self) -> None:
        chart = self.logic.evaluating.charts()[self._plot.currentText.lower()]
        slicer.modules.plots.logic().ShowChartInLayout(chart)

    def _save_report(self) -> None:
        self.logic.evaluating.save_report(path := ask_save("Save the report", "quality.html", "Web pages (*.html)"))
        open_in_browser(path)
