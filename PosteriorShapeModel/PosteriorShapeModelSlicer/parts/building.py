"""Building a model from a folder or from nodes, and calibrating an imported one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.models import load_model
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.files.surfaces import write_surface
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ..i18n import tr as _
from ..job import Job, Steps, command, job_folder
from ..nodes.frame import Node
from ..nodes.reading import SurfaceSource, segment_names
from ..part import Part, Setting


class Building(Part):
    """Each method starts a `Job`, whose result is the model. It becomes the open model.

    `options` are further arguments of `psm build`, such as ["--vertices", 10000].
    report: what the last build printed; it names the scans that were mirrored or left out.
    """

    report = Setting("")

    def from_folder(
        self,
        folder: FilePath,
        *,
        landmarks: FilePath | None = None,
        output: FilePath | None = None,
        options: Sequence[object] = (),
    ) -> Job:
        """With an `output` file, a cancelled build resumes, and its page on doubtful scans is kept beside it."""
        marks = ["--landmarks", Path(landmarks).absolute()] if landmarks else []
        return Job(_("Building the model"), self._building(Path(folder).absolute(), (), output, [*marks, *options]))

    def from_nodes(
        self,
        sources: Sequence[SurfaceSource | tuple[Node, str] | Node],
        *,
        output: FilePath | None = None,
        options: Sequence[object] = (),
    ) -> Job:
        """From model nodes, segments as (segmentation node, segment), or all segments of segmentation nodes."""
        scans = [scan for source in map(SurfaceSource.of, sources) for scan in _each_segment(source)]
        if len(scans) < 2:
            raise InputError(_("a model needs at least two shapes."))
        return Job(_("Building the model"), self._building(None, scans, output, options))

    def _building(
        self, scans: Path | None, nodes: Sequence[SurfaceSource], output: FilePath | None, options: Sequence[object]
    ) -> Steps[ShapeModel]:
        with job_folder() as folder:
            path, taken = Path(output).absolute() if output else folder / "model.h5", set()
            for node in nodes:
                # The name can tell the side, and the build's messages quote it.
                stem = re.sub(r"[^\w -]", "_", node.name)[:80]
                while stem.casefold() in taken:
                    stem += "_"
                taken.add(stem.casefold())
                yield partial(write_surface, folder / "scans" / f"{stem}.vtp", (yield from node.reading()))
            try:
                printed = yield from command("build", scans or folder / "scans", *options, "-o", path)
            except InputError as error:
                raise InputError(str(error).replace(f"{folder}{os.sep}", "")) from error
            model = yield from self.logic.models.opening(path)
            self.report = printed.replace(str(folder / "model.h5"), _("the model")).strip()
            return model

    def calibrate(self, scans: FilePath | None = None, *, options: Sequence[object] = ()) -> Job:
        """Calibrate the open model on a folder of scans from outside it, or else on its own training shapes."""
        return Job(_("Calibrating the model"), self._calibrating([Path(scans).absolute()] if scans else [], options))

    def _calibrating(self, scans: Sequence[Path], options: Sequence[object]) -> Steps[ShapeModel]:
        model = self.logic.need_model()
        with job_folder() as folder:
            yield partial(model.save, folder / "model.h5")
            yield from command("calibrate", folder / "model.h5", *scans, *options, "-o", folder / "calibrated.h5")
            if self.logic.model is not model:
                raise InputError(_("the model was changed during the calibration; calibrate again."))
            yield from self.logic.models.amending(partial(load_model, folder / "calibrated.h5"))
        return self.logic.need_model()

    def model_changed(self) -> None:
        self.report = ""


def _each_segment(source: SurfaceSource) -> list[SurfaceSource]:
    if source.is_segment and source.segment is None:
        return [SurfaceSource(source.node, key) for key in segment_names(source.node)]
    return [source]
