"""Choosing a model of the catalogue. Its rows are in sight only while the user chooses."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import qt

from PosteriorShapeModelLib.files.installed import installed_path
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ...i18n import tr as _
from ...job import Job, Steps
from ..dialogs import ask_folder, confirm, need_packages
from ..form import Action, Form, offer

if TYPE_CHECKING:
    from PosteriorShapeModelLib.catalogue.recipe import Recipe


class CatalogueRows(Form):
    def __init__(self, parent: Form, before_replacing: Callable[[], None]) -> None:
        super().__init__(parent.panel, parent.row("", qt.QGroupBox()))
        self._before_replacing = before_replacing
        self._recipes: list[Recipe] = []
        self.box.visible, self.outermost = False, parent
        self._bone = self.combo_box(_("Bone"), _("The catalogue's models."))
        self.connect(self._bone, "activated(int)", self.panel.schedule_refresh)
        self._terms = self.text()
        self.buttons(
            Action(self._verb, _("A model is built once, and is kept for later."), self._take, "download"),
            Action(
                _("Update"),
                _("Download and build it again, if a newer release has changed its recipe."),
                self._download,
                "reset",
                lambda: self._recipes and self._chosen.installed,
            ),
            Action(
                _("From a folder…"),
                _("Without the internet: a folder that holds the source's own files."),
                lambda: self._download(ask_folder(_("The folder with the source's files"))),
                "open",
            ),
        )
        parent.on_refresh(self._refresh)

    def toggle(self) -> None:
        from PosteriorShapeModelLib.catalogue.recipe import known_recipes

        self._recipes = [] if self._recipes else list(known_recipes().values())

    @property
    def _chosen(self) -> Recipe:
        return self._recipes[max(self._bone.currentIndex, 0)]

    def _verb(self) -> str:
        return _("Use this model") if self._chosen.installed else _("Download and build")

    def _refresh(self) -> None:
        self.box.visible = bool(self._recipes)
        if not self._recipes:
            return
        titles = [recipe.title for recipe in self._recipes]
        offer(self._bone, titles, min(max(self._bone.currentIndex, 0), len(titles) - 1))
        recipe = self._chosen
        facts = [
            _("Describes {people}.").format(people=recipe.people),
            _("Licence: {licence}.").format(licence=recipe.terms["Licence"]),
            _("Installed.") if recipe.installed else _("{size:.0f} MB to download.").format(size=recipe.megabytes),
        ]
        self.say(self._terms, "\n".join(facts))
        self._terms.toolTip = f"<p>{escape(recipe.credit)}</p><p>{escape(recipe.address)}</p>"
        self.follow()

    def _take(self) -> Job | Steps[ShapeModel]:
        if not self._chosen.installed:
            return self._download()
        return self.logic.models.opening(installed_path(self._closing().name))

    def _download(self, folder: Path | None = None) -> Job:
        if not (recipe := self._chosen).commercial_use:
            confirm(_("These data are for non-commercial use only ({licence}). Accept?").format(licence=recipe.licence))
        return self.logic.models.get(self._closing().name, source=folder, accept_licence=True)

    def _closing(self) -> Recipe:
        recipe = self._chosen
        self._before_replacing()
        need_packages("h5py")
        self._recipes = []
        return recipe
