"""Group differences, regressions and asymmetry of the model's training shapes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import qt

from PosteriorShapeModelLib.comparing.terms import ASYMMETRY, SIZE, p_text

from ...i18n import tr as _
from ...job import Job, Steps
from ...parts.comparing import SHAPES
from ..dialogs import WEB_PAGES, ask_folder, ask_open, ask_save, need_packages, open_in_browser
from ..form import Action, Choices, offer
from ..section import Task

if TYPE_CHECKING:
    from ...logic import Logic

_MOST_ADJUSTMENTS = 6
_MAPS = {
    "SignificantDifference": _("Significant differences"),
    "Difference": _("Difference"),
    "LocalDifference": _("Difference from the surroundings"),
    "FluctuatingAsymmetry": _("Fluctuating asymmetry"),
}


class ComparingTask(Task):
    title = _("Compare groups or sides")
    purpose = _("Whether, and where, the model's training shapes differ by a variable, by size or by side.")
    icon = "comparing"

    @property
    def shows_result(self) -> bool:
        return False

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return logic.comparing.summary is not None and logic.posterior is None

    @property
    def needs_model(self) -> bool:  # type: ignore[override]
        """The scene of `psm compare` has a result but no model."""
        return self.logic.comparing.summary is None

    def build(self) -> None:
        part = self.logic.comparing
        self._hint = self.text(severity="info")
        self.buttons(
            Action(
                _("Add a table…"),
                _("A CSV file with a row for each person or scan. Its values are then kept with the model."),
                self._add_table,
                "table",
                lambda: self.logic.model,
            )
        )
        self.choice(_("Compare by"), "comparing.by", self._offered, _("Groups, or a number for a regression."))
        self._adjustments = []
        for position in range(_MOST_ADJUSTMENTS):
            box = self.combo_box(_("And for") if position else _("Adjust for"), _("This variable is held equal."))
            self.connect(box, "activated(int)", partial(self._take_adjustment, position))
            self._adjustments.append(box)
        options = self.fold(_("Groups and size"), _("Which groups are compared, and whether size counts."))
        self._groups = options.row(_("Only these groups"), qt.QLineEdit(), _("Two or more, with commas between them."))
        self.connect(self._groups, "textChanged(QString)", lambda: setattr(part, "groups", self._typed_groups()))
        options.check_box(_("Remove size"), "comparing.remove_size", _("Scale all shapes to one centroid size first."))
        self.main_button(Action(_("Compare"), self.purpose, self._compare, enabled=self._is_ready))
        self._sentences, self._notes = self.text(), self.text(severity="warning")
        self._tests = self.table(
            (_("Variable"), _("R²"), _("F"), _("p")),
            _("Each variable's effect on the whole shape, besides the others."),
        )
        self._show = self.combo_box(_("Show"), _("Red is where the second shape lies outside the first."))
        self.connect(
            self._show, "activated(int)", lambda: part.display([*self._views().values()][self._show.currentIndex])
        )
        self._saving = self.buttons(
            Action(_("Report…"), _("All of it on one web page."), self._save_report, "save"),
            Action(
                _("Tables and meshes…"),
                _("Compare with the settings above, and write the report, CSV files and meshes to a folder."),
                lambda: self._compare(to_folder=True),
                "save",
                self._is_ready,
            ),
        )

    def _is_ready(self) -> bool:
        return self.logic.model is not None and bool(self.logic.comparing.by)

    def _offered(self) -> Choices:
        own = {name: name for name in self.logic.comparing.variables()}
        return {**own, _("Size (allometry)"): SIZE, _("Side (asymmetry)"): ASYMMETRY}

    def _adjustable(self, position: int) -> Choices:
        part = self.logic.comparing
        taken = [part.by, *part.adjust[:position], *part.adjust[position + 1 :]]
        offered = {name: name for name in part.variables()} | {_("Size"): SIZE, _("Side"): ASYMMETRY}
        present = part.adjust[position : position + 1]
        kept = {text: name for text, name in offered.items() if name not in taken or name in present}
        # The console may have given a name in another spelling.
        return {_("Nothing"): None, **kept, **{name: name for name in present if name not in kept.values()}}

    def _take_adjustment(self, position: int) -> None:
        part, chosen = self.logic.comparing, [*self._adjustable(position).values()]
        names = [
            *part.adjust[:position],
            chosen[self._adjustments[position].currentIndex],
            *part.adjust[position + 1 :],
        ]
        part.adjust = [name for name in names if name]

    def _typed_groups(self) -> list[str]:
        return [name.strip() for name in self._groups.text.split(",") if name.strip()]

    def _views(self) -> Choices:
        part = self.logic.comparing
        labels = (part.summary or {}).get("shapes", ())
        shapes = {_("Shape: {label}").format(label=label): role for label, role in zip(labels, SHAPES, strict=False)}
        return {**{_MAPS[name]: name for name in part.maps()}, **shapes}

    def refresh(self) -> None:
        part, summary = self.logic.comparing, self.logic.comparing.summary or {}
        hint = _("This model holds no variables. Add their table, or compare by size or side.")
        self.say(self._hint, hint if self.logic.model and not part.variables() and not summary else "")
        for position, box in enumerate(self._adjustments):
            self.show_row(box, position <= len(part.adjust))
            offered = self._adjustable(position)
            offer(box, list(offered), [*offered.values()].index([*part.adjust[position:], None][0]))
        if self._typed_groups() != [str(group) for group in part.groups]:
            self._groups.text = ", ".join(map(str, part.groups))
        self.say(self._sentences, "\n".join(summary.get("sentences", ())))
        self.say(self._notes, "\n".join(summary.get("notes", ())))
        tests = [test for test in summary.get("tests", ()) if test["of"] == "shape"]
        self.fill(
            self._tests,
            [(own["variable"], f"{own['r_squared']:.3f}", f"{own['f']:.2f}", p_text(own["p"])) for own in tests],
        )
        views = [*self._views().values()]
        offer(self._show, list(self._views()), views.index(part.showing) if part.showing in views else -1)
        self.show_row(self._show, views)
        self.show_row(self._saving, summary)

    def _add_table(self) -> Steps[None]:
        return self.logic.comparing.adding_table(
            ask_open(_("The table of variables"), _("Tables") + " (*.csv *.tsv *.txt)")
        )

    def _compare(self, *, to_folder: bool = False) -> Job:
        need_packages("h5py", "matplotlib")
        return self.logic.comparing.start(ask_folder(_("The folder for the results")) if to_folder else None)

    def _save_report(self) -> None:
        self.logic.comparing.save_report(path := ask_save(_("Save the report"), "comparison.html", WEB_PAGES))
        open_in_browser(path)
