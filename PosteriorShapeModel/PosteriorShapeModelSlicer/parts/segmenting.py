"""Segmenting a volume with `psm segment`, and correcting it by clicks."""

from __future__ import annotations

import json
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import slicer

from PosteriorShapeModelLib.cli.commands.segment import FAILED_FIT
from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.images import read_volume, write_volume
from PosteriorShapeModelLib.files.models import load_atlas, load_model
from PosteriorShapeModelLib.files.names import FilePath, stem_of
from PosteriorShapeModelLib.files.point_list import PointList
from PosteriorShapeModelLib.files.points import write_points
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ..job import Job
from ..nodes.display import PREDICTED, colour_by, outline_of, round_limit, style_surface
from ..nodes.frame import Node
from ..nodes.reading import points_of, volume_of
from ..nodes.stored import bytes_of, put_bytes
from ..nodes.views import start_placing
from ..nodes.writing import put_segments, put_surface
from ..part import Field, Input, Part, Setting
from .evidence import POINT_LIST
from .guide import ask_for, next_name_in

_TEXT = "vtkMRMLTextNode"


class _Segmentation(Field):
    """Gives the segmentation node, or None, and takes a label map to fill it with."""

    def _read(self, part: Part, key: str) -> Node | None:
        return part.existing_output(self.name)

    def _write(self, part: Part, key: str, value: Volume) -> None:
        values = np.unique(value.voxels[value.voxels != 0])
        masks = {f"Label {each}": value.with_voxels(value.voxels == each) for each in values}
        put_segments(part.output(self.name, "vtkMRMLSegmentationNode", "Atlas segmentation"), masks)


class Segmenting(Part):
    """`run` starts a `Job`, whose result is the segmentation node. The scene carries the atlas.

    about: the atlas's name, side, labels and landmark names; None until one is open.
    summary: of the last fit, as in summary.json; look at its "failed" and "notes".
    report: what the last build printed.
    """

    image = Input("vtkMRMLScalarVolumeNode", refits=False, watched=False)
    landmarks = Input(POINT_LIST, refits=False, watched=False)
    points = Input(POINT_LIST, refits=False, watched=False)
    side = Setting(choices=(None, "left", "right", "same", "other"))
    method = Setting("learned", choices=("learned", "information", "distance"))
    follows_clicks = Setting(True)
    segmentation = _Segmentation(refits=False)
    about = Setting()
    summary = Setting()
    report = Setting("")
    fitted_clicks = Setting()

    def open_atlas(self, path: FilePath) -> None:
        atlas = load_atlas(path)
        with self.logic.paused():
            put_bytes(self.output("atlas", _TEXT, "Segmentation atlas"), Path(path).read_bytes())
            self.about = {
                "name": atlas.prior.description.name or stem_of(path),
                "side": atlas.prior.description.side,
                "labels": atlas.label_values,
                "images": len(atlas.record["images"]),
                "landmarks": list(atlas.prior.description.landmarks),
            }
            self.side, self.summary, self.report = None, None, ""

    def build_atlas(self, images: FilePath, labels: FilePath, output: FilePath, *options: object) -> Job:
        """From two folders. `options` are further arguments of `psm build-atlas`. The atlas is then open."""
        job, path = Job("Building the atlas"), Path(output).absolute()

        def take() -> None:
            self.open_atlas(path)
            self.report = job.printed.strip()

        folders = "--images", Path(images).absolute(), "--labels", Path(labels).absolute()
        return job.start(["build-atlas", *folders, *options, "-o", path], take)

    def place_landmarks(self) -> None:
        """The atlas's landmarks that the list lacks wait in it, and each click places the next."""
        if not (names := self._need_atlas()["landmarks"]):
            raise InputError("the atlas has no named landmarks; click boundary points instead.")
        self.landmarks = self.landmarks or self.logic.evidence.new_list("Atlas landmarks")
        ask_for(self.landmarks, names)

    @property
    def next_landmark(self) -> str | None:
        return next_name_in(self.landmarks)

    def place_points(self) -> None:
        """Each click in a view then adds a point of the true boundary."""
        self.points = self.points or self.logic.evidence.new_list("Boundary points", labels=False)
        start_placing(self.points)

    def _need_atlas(self) -> dict:
        if not self.about or self.existing_output("atlas") is None:
            raise InputError("open an atlas or build one first.")
        return self.about

    def _clicks(self) -> dict[str, PointList]:
        nodes = {"landmarks": self.landmarks, "points": self.points}
        return {kind: listed for kind, node in nodes.items() if node and len(listed := points_of(node))}

    @property
    def clicks_stamp(self) -> int:
        """Changes when a placed point comes, goes or moves, and survives saving the scene."""
        listed = [(kind, own.names, (own.points.round(3) + 0.0).tolist()) for kind, own in self._clicks().items()]
        return zlib.crc32(repr(listed).encode())

    @property
    def out_of_date(self) -> bool:
        return bool(self.summary) and self.fitted_clicks != self.clicks_stamp

    def run(self) -> Job:
        """Fit to the image and the clicks. After an earlier fit to this image, it resumes from that."""
        self._need_atlas()
        if self.image is None:
            raise InputError("choose the image to segment first.")
        image, job, stamp = volume_of(self.image), Job("Segmenting"), self.clicks_stamp
        (job.folder / "atlas.h5").write_bytes(bytes_of(self.existing_output("atlas")))
        write_volume(job.folder / "image.nii", image)  # the one format that is not compressed, which takes long
        options: list[object] = ["--method", self.method, *(["--side", self.side] if self.side else [])]
        for kind, listed in self._clicks().items():
            write_points(job.folder / f"{kind}.mrk.json", listed)
            options += [f"--{kind}", job.folder / f"{kind}.mrk.json"]
        if self.summary and (earlier := self.existing_output("posterior")):
            (job.folder / "posterior.h5").write_bytes(bytes_of(earlier))
            options += ["--resume", job.folder]
        options += ["--only", "label.nrrd,transform.h5,posterior.h5,summary.json", "-o", job.folder / "out"]

        def take() -> Node:
            with self.logic.paused():
                self._show(job.folder / "out", image.index_to_lps)
                self.fitted_clicks = stamp
            return self.segmentation

        arguments = ["segment", job.folder / "atlas.h5", job.folder / "image.nii", *options]
        return job.start(arguments, take, accepted=(0, FAILED_FIT))

    def _show(self, folder: Path, index_to_lps: Floats) -> None:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        label, posterior = read_volume(folder / "label.nrrd"), load_model(folder / "posterior.h5")
        self.segmentation = Volume(label.voxels, index_to_lps)  # the file rounds the grid
        self.segmentation.SetName("Atlas segmentation" + " (FAILED)" * summary["failed"])
        surface = self.output("surface", "vtkMRMLModelNode", "Atlas surface", _style_surface)
        put_surface(surface, posterior.mean, {"NormalSD": posterior.normal_sd})
        colour_by(surface, "NormalSD", "SD (mm)", round_limit(posterior.normal_sd))
        storage = slicer.vtkMRMLTransformStorageNode()
        storage.SetFileName(str(folder / "transform.h5"))
        if not storage.ReadData(self.output("transform", "vtkMRMLTransformNode", "Atlas to patient")):
            raise OSError("the deformation could not be read into a transform node.")
        put_bytes(self.output("posterior", _TEXT, "Atlas posterior"), (folder / "posterior.h5").read_bytes())
        self.summary = {key: value for key, value in summary.items() if key != "inputs"}

    def use_as_model(self) -> ShapeModel:
        """Open the segmented surface's posterior as the model, to see its modes, measure it and export it."""
        if not self.summary or (stored := self.existing_output("posterior")) is None:
            raise InputError("segment an image first.")
        with TemporaryDirectory() as folder:
            Path(folder, "posterior.h5").write_bytes(bytes_of(stored))
            self.logic.models.use(load_model(Path(folder, "posterior.h5")))
        return self.logic.need_model()


def _style_surface(node: Node) -> None:
    style_surface(node, PREDICTED)
    outline_of(node).SetColor(*PREDICTED)
