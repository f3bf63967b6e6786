"""The result as nodes and files of the user's own. It is always the most likely shape, wherever the sliders stand."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.files.atomic import check_outputs
from PosteriorShapeModelLib.files.names import FilePath, suffix_of
from PosteriorShapeModelLib.files.surfaces import write_surface
from PosteriorShapeModelLib.files.tables import write_table
from PosteriorShapeModelLib.jobs.outcome import Outcome

from ..calculations import enclosed_voxels, with_additions, write_report
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes.frame import Node, flipped
from ..nodes.reading import volume_of
from ..nodes.segments import put_segments
from ..nodes.views import nodes_of
from ..nodes.writing import put_table
from ..part import Input, Part

_TABLE_HEADER = ("Name", "R", "A", "S", "Distance from the result (mm)", "Surprise (SD)", "Set aside")


class Export(Part):
    """grid: the volume on whose voxels the segmentation is made; without one it is a closed surface."""

    grid = Input("vtkMRMLScalarVolumeNode", refits=False, watched=False)

    def segmentation(self) -> Node:
        """A new segmentation node. It is shown in the slices, and the result stays in the 3D view."""
        return done(self.making_segmentation())

    def making_segmentation(self) -> Steps[Node]:
        mean, name = self.logic.need_posterior().mean, "Completed shape"
        if mean.boundary.any():
            raise InputError(_("the model's surface is open, so it encloses no segment; export it as a mesh."))
        shape, grid = mean, self.grid and volume_of(self.grid, copy=False)
        if grid:
            with blaming(self.grid.GetName()):
                shape = yield partial(enclosed_voxels, mean, grid.shape, grid.index_to_lps)
        node = self._new("vtkMRMLSegmentationNode", "Completed shape segmentation")
        node.CreateDefaultDisplayNodes()
        put_segments(node, {name: shape}, grid)
        self.logic.stage.add(node)
        self.logic.stage.bring_forward()
        return node

    def table(self) -> Node:
        """A new table node of the given points and how they fit, in the scene's RAS."""
        rows, node = self._rows(), self._new("vtkMRMLTableNode", "Residuals")
        put_table(node, _TABLE_HEADER, rows)
        return node

    def save_table(self, path: FilePath) -> None:
        done(self.saving_table(path))

    def saving_table(self, path: FilePath) -> Steps[None]:
        yield partial(write_table, self.checked(path), _TABLE_HEADER, self._rows())

    def save_mesh(self, path: FilePath) -> None:
        """In LPS, as Slicer writes meshes. .vtp and .vtk keep the point arrays."""
        done(self.saving_mesh(path))

    def saving_mesh(self, path: FilePath) -> Steps[None]:
        arrays = self.logic.result.arrays() if suffix_of(path) in (".vtp", ".vtk") else None
        yield partial(write_surface, self.checked(path), self.logic.need_posterior().mean, arrays)

    def save_posterior(self, path: FilePath) -> None:
        done(self.saving_posterior(path))

    def saving_posterior(self, path: FilePath) -> Steps[None]:
        yield partial(self.logic.need_posterior().save, self.checked(path))

    def save_report(self, path: FilePath) -> None:
        done(self.saving_report(path))

    def saving_report(self, path: FilePath) -> Steps[None]:
        yield partial(write_report, self.checked(path), *self._outcome_and_additions())

    def outcome(self) -> Outcome:
        """The result with every part's additions, as the command line's jobs have it."""
        return with_additions(*self._outcome_and_additions())

    def _outcome_and_additions(self) -> tuple[Outcome, list[Callable[[Outcome], Outcome]]]:
        posterior, evidence = self.logic.need_posterior(), self.logic.evidence
        nodes = {"landmarks": evidence.landmarks, "points": evidence.points}
        inputs = {kind: node.GetName() for kind, node in nodes.items() if node}
        sources = dict.fromkeys(item.source for item in posterior.evidence)
        inputs["given"] = [name for name in sources if name and name not in inputs.values()]
        outcome = Outcome("Completed shape", posterior, self.logic.result.arrays(), summary={"inputs": inputs})
        return outcome, [addition for part in self.logic.parts if (addition := part.addition())]

    def _rows(self) -> list[tuple[object, ...]]:
        self.logic.need_posterior()
        return [
            (row.name, *flipped(row.position).tolist(), row.distance_mm, row.surprise, "yes" if row.stray else "no")
            for row in self.logic.evidence.residuals()
        ]

    def _new(self, kind: str, name: str) -> Node:
        return self.logic.scene.AddNewNodeByClass(kind, self.logic.scene.GenerateUniqueName(name))

    def checked(self, path: FilePath) -> Path:
        """Never over a file that the model or a node of the scene came from."""
        loaded = [node.GetFullNameFromFileName() for node in nodes_of(self.logic.scene, "vtkMRMLStorageNode")]
        check_outputs([path], [*filter(None, loaded), self.logic.models.source])
        return Path(path)
