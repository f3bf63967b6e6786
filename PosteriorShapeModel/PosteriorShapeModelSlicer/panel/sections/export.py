"""Taking the result out of the module."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...i18n import tr as _
from ...job import Steps
from ..dialogs import MODEL_FILES, WEB_PAGES, ask_save, need_packages, open_in_browser
from ..form import Action
from ..section import Section


class ExportSection(Section):
    title = _("Export")
    purpose = _("The most likely shape, wherever the sliders stand.")

    def build(self) -> None:
        export = self.logic.export
        meshes, tables = _("Meshes") + " (*.vtp *.vtk *.stl *.ply *.obj)", _("Tables") + " (*.csv *.tsv)"
        self.node_selector(
            _("Voxels of"), "export.grid", _("The segmentation takes this volume's grid. None: a surface.")
        )
        self.buttons(
            Action(_("Segmentation"), _("Add the shape to the scene as a segment."), self._segmentation, "segmenting"),
            Action(_("Table"), _("Add the points and their distances to the scene."), self._table, "table"),
        )
        mesh = partial(self._saving, export.saving_mesh, "mean.vtp", meshes)
        posterior = partial(self._saving, export.saving_posterior, "posterior.h5", MODEL_FILES, "h5py")
        table = partial(self._saving, export.saving_table, "residuals.csv", tables)
        self.buttons(
            Action(_("Mesh…"), _("In LPS; .vtp and .vtk keep the uncertainty."), mesh, "save"),
            Action(_("Posterior…"), _("The result as a model file, to add evidence later."), posterior, "save"),
            Action(_("Table…"), _("The points and their distances."), table, "save"),
            Action(_("Report…"), _("One web page with pictures."), self._report, "save"),
        )
        self._done = self.text()

    @property
    def is_wanted(self) -> bool:
        if self.logic.posterior is None and hasattr(self, "_done"):
            self.say(self._done, "")
        return self.logic.posterior is not None

    def _added(self, name: str) -> None:
        self.say(self._done, _("Added '{name}' to the scene.").format(name=name))

    def _segmentation(self) -> Steps[None]:
        self._added((yield from self.logic.export.making_segmentation()).GetName())

    def _table(self) -> Steps[None]:
        yield None
        self._added(self.logic.export.table().GetName())

    def _saving(self, write: Callable[[Path], Steps[None]], name: str, filters: str, *packages: str) -> Steps[Path]:
        need_packages(*packages)
        yield from write(path := ask_save(_("Export"), name, filters))
        self.say(self._done, _("Wrote {name}.").format(name=path.name))
        return path

    def _report(self) -> Steps[None]:
        open_in_browser(
            (yield from self._saving(self.logic.export.saving_report, "report.html", WEB_PAGES, "matplotlib"))
        )
