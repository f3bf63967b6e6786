"""Segmenting a volume with an atlas, and correcting it by clicks."""

from __future__ import annotations

import zlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import slicer

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.evidence.surface_points import SurfacePoints
from PosteriorShapeModelLib.files.models import load_model
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.files.point_list import PointList
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ..calculations import Segmented, atlas_in, from_file, masks_of, packed, segmented
from ..i18n import tr as _
from ..job import Job, Steps, command, done, job_folder
from ..nodes.display import PREDICTED, colour_by, outline_of, round_limit, style_surface
from ..nodes.edits import sign
from ..nodes.frame import Node
from ..nodes.reading import points_of, volume_of
from ..nodes.segments import can_be_renewed, renew_segments
from ..nodes.stored import Encoded
from ..nodes.views import looking_at, start_placing
from ..nodes.voxel_copy import VoxelCopy
from ..nodes.writing import put_surface
from ..part import Field, Input, Part, Setting
from .evidence import POINT_LIST
from .guide import ask_for, next_name_in

if TYPE_CHECKING:
    from ..logic import Logic

_TEXT = "vtkMRMLTextNode"
_FAILED = " (FAILED)"


class _SegmentationField(Field):
    """Gives the segmentation node, or None, and takes a label map to fill it with."""

    def _read(self, part: Part, key: str) -> Node | None:
        return part.existing_output(self.name)

    def _write(self, part: Part, key: str, value: Volume) -> None:
        part.logic.segmenting.put_masks(masks_of(value), value)


class Segmenting(Part):
    """`run` starts a `Job`, whose result is the segmentation node. The scene carries the atlas.

    about: the atlas's name, side, labels and landmark names; None until one is open.
    summary: of the last fit, as in summary.json; look at its "failed" and "notes".
    report: what the last build printed.
    kept: the names of the segments that the last fit left alone, because they had been edited.
    in_use: whether the last fit is the open model.
    """

    image = Input("vtkMRMLScalarVolumeNode", refits=False, watched=False)
    landmarks = Input(POINT_LIST, refits=False, watched=False)
    points = Input(POINT_LIST, refits=False, watched=False)
    side = Setting(choices=(None, "left", "right", "same", "other"))
    method = Setting("learned", choices=("learned", "information", "distance"))
    follows_clicks = Setting(True)
    segmentation = _SegmentationField(refits=False)
    about = Setting()
    summary = Setting()
    report = Setting("")
    fitted_clicks = Setting()
    fitted_image = Input("vtkMRMLScalarVolumeNode", refits=False, watched=False)
    kept = Setting([])
    in_use = Setting(False)

    def __init__(self, logic: Logic, name: str) -> None:
        super().__init__(logic, name)
        self._voxels = VoxelCopy()

    def open_atlas(self, path: FilePath) -> None:
        done(self.opening_atlas(path))

    def opening_atlas(self, path: FilePath) -> Steps[None]:
        content, about = yield partial(atlas_in, path)
        with self.logic.paused():
            content.put_into(self.output("atlas", _TEXT, "Segmentation atlas"))
            self.about, self.side, self.summary, self.report, self.fitted_image = about, None, None, "", None

    def build_atlas(self, images: FilePath, labels: FilePath, output: FilePath, *options: object) -> Job:
        """From two folders. `options` are further arguments of `psm build-atlas`. The atlas is then open."""
        folders, path = (
            ("--images", Path(images).absolute(), "--labels", Path(labels).absolute()),
            Path(output).absolute(),
        )

        def building() -> Steps[None]:
            printed = yield from command("build-atlas", *folders, *options, "-o", path)
            yield from self.opening_atlas(path)
            self.report = printed.strip()

        return Job(_("Building the atlas"), building())

    def place_landmarks(self) -> None:
        """The atlas's landmarks that the list lacks wait in it, and each click places the next."""
        if not (names := self._need_atlas()["landmarks"]):
            raise InputError(_("the atlas has no named landmarks; click boundary points instead."))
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
            raise InputError(_("open an atlas or build one first."))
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
        return Job(_("Segmenting"), self._segmenting())

    def _segmenting(self) -> Steps[Node]:
        self._need_atlas()
        if (image := self.image) is None:
            raise InputError(_("choose the image to segment first."))
        view, stamp, clicks = volume_of(image, copy=False), self.clicks_stamp, self._evidence()
        grid = view.with_voxels(np.broadcast_to(False, view.shape))
        voxels = yield from self._voxels.writing(image)
        atlas, earlier = self.existing_output("atlas"), self.summary and self.existing_output("posterior")
        with job_folder() as folder, blaming(image.GetName()):
            options = {"method": self.method, "side": self.side, "earlier": earlier and Encoded.held_by(earlier)}
            result = yield partial(
                segmented, Encoded.held_by(atlas), voxels, grid.index_to_lps, clicks, folder=folder, **options
            )
            yield from self._showing(result, image, grid, folder / "transform.h5")
        with self.logic.paused():
            self.summary, self.in_use, self.fitted_clicks = result.summary, False, stamp
        if not result.summary["resumed"]:
            yield None
            yield from looking_at(self.logic.scene, result.surface)
        return self.segmentation

    def _evidence(self) -> list[Evidence]:
        found: list[Evidence] = []
        if listed := self._clicks().get("landmarks"):
            with blaming(name := self.landmarks.GetName()):
                found.append(listed.as_landmarks(None, name))
        if listed := self._clicks().get("points"):
            found.append(SurfacePoints(listed.points, weights=listed.weights, source=self.points.GetName()))
        return found

    def _showing(self, result: Segmented, image: Node, grid: Volume, transform_file: Path) -> Steps[None]:
        if self.segmentation and image is not self.fitted_image:  # another patient's, or another structure's
            self.give_up("segmentation")
        self.put_masks(result.masks, grid)
        name = self.segmentation.GetName().removesuffix(_FAILED)
        self.segmentation.SetName(name + _FAILED * result.summary["failed"])
        self.fitted_image = image if self.logic.scene.IsNodePresent(image) else None
        yield None
        surface = self.output("surface", "vtkMRMLModelNode", "Atlas surface", _style_surface)
        yield None
        put_surface(surface, result.surface, {"NormalSD": result.normal_sd})
        yield None
        colour_by(surface, "NormalSD", _("SD (mm)"), round_limit(result.normal_sd))
        yield None
        storage = slicer.vtkMRMLTransformStorageNode()
        storage.SetFileName(str(transform_file))
        if not storage.ReadData(transform := self.output("transform", "vtkMRMLTransformNode", "Atlas to patient")):
            raise OSError(_("the deformation could not be read into a transform node."))
        sign(transform)
        result.posterior.put_into(self.output("posterior", _TEXT, "Atlas posterior"))
        if self.in_use or not result.summary["resumed"]:  # a correction leaves the views as the user has them
            self.logic.models.put_example_away()
            self.logic.stage.add(self.segmentation)
            self.logic.stage.bring_forward(surface)
            outline_of(surface).SetVisibility2D(True)

    def put_masks(self, masks: dict[str, Volume], grid: Volume) -> None:
        """Whatever the user has added or edited stays."""
        if self.segmentation and not can_be_renewed(self.segmentation, grid):
            self.give_up("segmentation")
        name = "Atlas segmentation"
        name = name if self.segmentation else self.logic.scene.GenerateUniqueName(name)
        self.kept = renew_segments(self.output("segmentation", "vtkMRMLSegmentationNode", name), masks, grid)

    def use_as_model(self) -> ShapeModel:
        """Open the segmented surface's posterior as the model, to see its modes, measure it and export it."""
        return done(self.using_as_model())

    def using_as_model(self) -> Steps[ShapeModel]:
        if not self.summary or (stored := self.existing_output("posterior")) is None:
            raise InputError(_("segment an image first."))
        self.logic.models.take((yield partial(packed, partial(from_file, load_model, Encoded.held_by(stored)))))
        yield None
        self.in_use = True
        self.logic.stage.bring_forward()
        if surface := self.existing_output("surface"):
            outline_of(surface).SetVisibility2D(False)
        return self.logic.need_model()

    def model_changed(self) -> None:
        self.in_use = False

    def forget(self) -> None:
        super().forget()
        self._voxels.discard()


def _style_surface(node: Node) -> None:
    style_surface(node, PREDICTED)
    outline_of(node).SetColor(*PREDICTED)
