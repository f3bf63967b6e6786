"""Building a model from a folder or from nodes, and calibrating an imported one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.models import load_model
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.files.surfaces import write_surface
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ..job import Job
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
        return self._start(Job("Building the model"), Path(folder).absolute(), output, [*marks, *options])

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
            raise InputError("a model needs at least two shapes.")
        job, taken = Job("Building the model"), set()
        for scan in scans:
            # The name can tell the side, and the build's messages quote it.
            stem = re.sub(r"[^\w -]", "_", scan.name)[:80]
            while stem.casefold() in taken:
                stem += "_"
            taken.add(stem.casefold())
            write_surface(job.folder / "scans" / f"{stem}.vtp", scan.surface())
        return self._start(job, job.folder / "scans", output, options)

    def calibrate(self, scans: FilePath | None = None, *, options: Sequence[object] = ()) -> Job:
        """Calibrate the open model on a folder of scans from outside it, or else on its own training shapes."""
        model, job = self.logic.need_model(), Job("Calibrating the model")
        model.save(before := job.folder / "model.h5")
        after, folders = job.folder / "calibrated.h5", [Path(scans).absolute()] if scans else []

        def take() -> ShapeModel:
            if self.logic.model is not model:
                raise InputError("the model was changed during the calibration; calibrate again.")
            self.logic.models.amend(load_model(after))
            return self.logic.need_model()

        return job.start(["calibrate", before, *folders, *options, "-o", after], take)

    def _start(self, job: Job, scans: Path, output: FilePath | None, options: Sequence[object]) -> Job:
        path = Path(output).absolute() if output else job.folder / "model.h5"

        def take() -> ShapeModel:
            with self.logic.paused():
                model = self.logic.models.open(path)
                self.report = job.printed.replace(str(job.folder / "model.h5"), "the model").strip()
            return model

        return job.start(["build", scans, *options, "-o", path], take)

    def model_changed(self) -> None:
        self.report = ""


def _each_segment(source: SurfaceSource) -> list[SurfaceSource]:
    if source.is_segment and source.segment is None:
        return [SurfaceSource(source.node, key) for key in segment_names(source.node)]
    return [source]
