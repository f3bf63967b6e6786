"""Taking the result out of the module."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ...i18n import tr as _
from ...nodes.frame import Node
from ..dialogs import MODEL_FILES, ask_save, need_packages, open_in_browser, waiting
from ..section import Section


class ExportSection(Section):
    title = _("Export")

    def build(self) -> None:
        export = self.logic.export
        self.node_selector("Voxels of", "export.grid", "The segmentation takes this volume's grid. None: a surface.")
        nodes = {"Segmentation": lambda: self._made(export.segmentation), "Table": lambda: self._made(export.table)}
        files = {"Mesh…": self._mesh, "Posterior…": self._posterior, "Table…": self._table, "Report…": self._report}
        self._buttons = [*self.buttons(nodes, "To the scene"), *self.buttons(files, "To a file")]
        self._done = self.text()

    def refresh(self) -> None:
        for button in self._buttons:
            button.enabled = self.logic.posterior is not None
        self.say(self._done, self._done.text if self.logic.posterior else "")

    def _made(self, make: Callable[[], Node]) -> None:
        with waiting():
            self._done.text = f"Added '{make().GetName()}' to the scene."

    def _save(self, write: Callable[[Path], None], name: str, filters: str) -> Path:
        path = ask_save("Export", name, filters)
        with waiting():
            write(path)
        self._done.text = f"Wrote {path.name}."
        return path

    def _mesh(self) -> None:
        self._save(self.logic.export.save_mesh, "mean.vtp", "Meshes (*.vtp *.vtk *.stl *.ply *.obj)")

    def _posterior(self) -> None:
        need_packages("h5py")
        self._save(self.logic.export.save_posterior, "posterior.h5", MODEL_FILES)

    def _table(self) -> None:
        self._save(self.logic.export.save_table, "residuals.csv", "Tables (*.csv *.tsv)")

    def _report(self) -> None:
        need_packages("matplotlib")
        open_in_browser(self._save(self.logic.export.save_report, "report.html", "Web pages (*.html)"))
