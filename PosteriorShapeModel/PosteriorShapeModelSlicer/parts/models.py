"""The model, which the scene carries so that it reopens on any computer."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.files.installed import installed_path, model_file
from PosteriorShapeModelLib.files.models import unpack_model
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.model.shape_model import Posterior, Prior, ShapeModel

from ..calculations import Packed, example_case, from_catalogue, named_model, packed
from ..i18n import tr as _
from ..job import Job, Steps, done
from ..nodes.display import GIVEN, POINT, style_as_veil, style_points
from ..nodes.frame import Node
from ..nodes.stored import bytes_of, checksum_of, put_bytes
from ..nodes.views import looking_at, nodes_of
from ..nodes.writing import put_points, put_surface
from ..part import OURS, Part, Setting

_POINT_LIST = "vtkMRMLMarkupsFiducialNode"
_EXAMPLE_TILT = -70.0  # upright, the names of landmarks at one height run into each other


class Models(Part):
    source = Setting()
    """The file that the model came from, if any. Nothing needs it to exist."""
    amended = Setting(False)
    """Whether the model has changed since it was opened or saved to a file."""

    @property
    def node(self) -> Node:
        """The text node that holds the model; None without a model."""
        return self.existing_output("model")

    @property
    def prior(self) -> Prior:
        """The open model without any patient's evidence."""
        model = self.logic.need_model()
        return model.prior if isinstance(model, Posterior) else cast(Prior, model)

    def open(self, path: FilePath) -> ShapeModel:
        """A model file, or the name of an installed one. A saved posterior brings its evidence with it."""
        return done(self.opening(path))

    def opening(self, path: FilePath) -> Steps[ShapeModel]:
        self.take((yield partial(packed, partial(named_model, path))), source=os.path.abspath(model_file(path)))
        return self.logic.need_model()

    def get(self, name: str, *, source: FilePath | None = None, accept_licence: bool = False) -> Job:
        """Open a model of the catalogue, which is first downloaded and built if need be. The job's result is the model.

        source: a folder with the source's own files, in place of the download.
        """

        def getting() -> Steps[ShapeModel]:
            model = yield partial(from_catalogue, name, source=source, accept_licence=accept_licence)
            self.take(model, source=str(installed_path(name)))
            return self.logic.need_model()

        return Job(_("Getting the model"), getting())

    def use(self, model: ShapeModel, *, point_arrays: Mapping[str, Floats] | None = None) -> None:
        """A model from the library. A posterior's `point_arrays` are shown until its evidence changes."""
        self.take(Packed.of(model), point_arrays=point_arrays)

    def take(
        self,
        model: Packed,
        *,
        source: str | None = None,
        point_arrays: Mapping[str, Floats] | None = None,
        centre: bool = True,
    ) -> None:
        """As `use`, for a model that the worker process has packed. `centre`: the views, if it is alone in them."""
        if not len(model.model.mean.triangles):
            raise InputError(_("the model has no triangles, so there is no surface to show."))
        alone = not self._scene_has_data() and centre
        with self.logic.paused():
            self.store(model)
            self.source, self.amended = source, False
            self.keep_arrays(point_arrays)
            for part in self.logic.parts:
                part.model_changed()
        if alone:
            self.logic.result.centre_views()

    def keep_arrays(self, point_arrays: Mapping[str, Floats] | None) -> None:
        """Values at the vertices of the stored posterior, in place of any earlier ones."""
        if point_arrays:
            stream = io.BytesIO()
            np.savez(stream, *point_arrays.values(), names=list(point_arrays))
            put_bytes(self.output("arrays", "vtkMRMLTextNode", "Shape model values"), stream.getvalue())
        else:
            self.remove_output("arrays")
        self.logic.update()

    def amend(self, model: ShapeModel) -> None:
        """Store another version of the open model; the evidence and the settings stay."""
        self.store(Packed.of(model))

    def amending(self, make: Callable[[], ShapeModel]) -> Steps[None]:
        """As `amend`, with a call for the worker process that makes the new version."""
        self.store((yield from self.unchanged_by(partial(packed, make))))

    def unchanged_by(self, call: Callable[..., Any]) -> Steps[Any]:
        """The call's answer, unless the model that it was for has been replaced meanwhile."""
        model = self.logic.model
        answer = yield call
        if self.logic.model is not model:
            raise InputError(_("the model was changed meanwhile; try again."))
        return answer

    def store(self, model: Packed) -> None:
        with self.logic.paused():
            model.text.put_into(self.output("model", "vtkMRMLTextNode", "Shape model"))
            self._remembered["model"] = (model.text.checksum,), model.model
            self.logic.model, self.amended = model.model, True
            self.logic.update(afresh=True)

    def stored(self) -> ShapeModel | None:
        if (node := self.node) is None:
            return None
        with blaming(node.GetName()):
            return self.remember("model", (checksum_of(node),), lambda: unpack_model(bytes_of(node)))

    def save(self, path: FilePath) -> None:
        """The model with the landmarks and regions named on it, and without any patient's evidence."""
        done(self.saving(path))

    def saving(self, path: FilePath) -> Steps[None]:
        yield from self.unchanged_by(partial(self.prior.save, path))
        self.amended = False

    def load_example(self) -> None:
        """A model of synthetic femora, completed from the landmarks of one more that it has not seen."""
        done(self.loading_example())

    def loading_example(self) -> Steps[None]:
        model, surface, places = yield partial(example_case)
        with self.logic.paused():
            self.take(model, centre=False)
            self.logic.evidence.landmarks = self.logic.evidence.points = None
        yield None
        bone = self._example_node("vtkMRMLModelNode", "Synthetic femur (true shape)")
        put_surface(bone, surface)
        style_as_veil(bone, outline=GIVEN)
        yield None
        landmarks = self._example_node(_POINT_LIST, "Synthetic landmarks")
        put_points(landmarks, list(places.values()), list(places))
        style_points(landmarks, POINT)
        yield None
        with self.logic.paused():
            self.logic.evidence.landmarks, self.logic.evidence.side = landmarks, "right"
            self.logic.result.compared_with = bone
        yield None
        yield from looking_at(self.logic.scene, surface, tilt=_EXAMPLE_TILT)

    @property
    def example_bone(self) -> Node | None:
        return self.existing_output("example.vtkMRMLModelNode")

    @property
    def example_landmarks(self) -> Node | None:
        return self.existing_output(f"example.{_POINT_LIST}")

    def put_example_away(self) -> None:
        """Once the user brings a patient, the example's is neither evidence nor in the views."""
        with self.logic.paused():
            bone, landmarks = self.example_bone, self.example_landmarks
            if landmarks and self.logic.evidence.landmarks is landmarks:
                self.logic.evidence.landmarks = self.logic.evidence.side = None
            if bone and (other := self.logic.result.compared_with) and other.node is bone:
                self.logic.result.compared_with = None
            for node in filter(None, (bone, landmarks)):
                node.SetDisplayVisibility(False)

    def _example_node(self, kind: str, name: str) -> Node:
        node = self.output(f"example.{kind}", kind, name)
        node.RemoveAttribute(OURS)  # it stands for the user's data
        node.SetDisplayVisibility(True)
        return node

    def _scene_has_data(self) -> bool:
        kinds = ("vtkMRMLVolumeNode", "vtkMRMLModelNode", "vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode")
        nodes = (node for kind in kinds for node in nodes_of(self.logic.scene, kind))
        return any(not node.GetHideFromEditors() and not node.GetAttribute(OURS) for node in nodes)

    def model_changed(self) -> None:
        self.put_example_away()

    def point_arrays(self) -> Mapping[str, Floats]:
        node = self.existing_output("arrays")
        if node is None or self.logic.posterior is not self.logic.model:
            return {}
        return self.remember("arrays", (checksum_of(node),), lambda: _unpacked_arrays(bytes_of(node)))


def _unpacked_arrays(content: bytes) -> dict[str, Floats]:
    archive = np.load(io.BytesIO(content))
    return {str(name): archive[f"arr_{index}"] for index, name in enumerate(archive["names"])}
