"""The model, which the scene carries so that it reopens on any computer."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.files.models import load_model, pack_model, unpack_model
from PosteriorShapeModelLib.files.names import FilePath, stem_of
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.model.shape_model import Posterior, ShapeModel

from ..nodes.display import GIVEN, POINT, style_as_veil, style_points
from ..nodes.frame import Node
from ..nodes.stored import bytes_of, checksum_of, put_bytes
from ..nodes.views import nodes_of
from ..nodes.writing import put_points, put_surface
from ..part import OURS, Part, Setting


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
    def prior(self) -> ShapeModel:
        """The open model without any patient's evidence."""
        model = self.logic.need_model()
        return model.prior if isinstance(model, Posterior) else model

    def open(self, path: FilePath) -> ShapeModel:
        """A model file. A saved posterior brings its evidence with it."""
        model = load_model(path)
        self.use(model if model.description.name else model.with_description(name=stem_of(path)))
        self.source = os.path.abspath(path)
        return self.logic.need_model()

    def use(self, model: ShapeModel, *, point_arrays: Mapping[str, Floats] | None = None) -> None:
        """A model from the library. A posterior's `point_arrays` are shown until its evidence changes."""
        if not len(model.mean.triangles):
            raise InputError("the model has no triangles, so there is no surface to show.")
        alone = not self._scene_has_data()
        with self.logic.paused():
            self.amend(model)
            self.source, self.amended = None, False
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
        with self.logic.paused():
            node = self.output("model", "vtkMRMLTextNode", "Shape model")
            put_bytes(node, pack_model(model))
            self._remembered["model"] = (checksum_of(node),), model
            self.logic.model, self.amended = model, True
            self.logic.update(afresh=True)

    def stored(self) -> ShapeModel | None:
        if (node := self.node) is None:
            return None
        with blaming(node.GetName()):
            return self.remember("model", (checksum_of(node),), lambda: unpack_model(bytes_of(node)))

    def save(self, path: FilePath) -> None:
        """The model with the landmarks and regions named on it, and without any patient's evidence."""
        self.prior.save(path)
        self.amended = False

    def load_example(self) -> None:
        """A model of synthetic femora, completed from the landmarks of one more that it has not seen."""
        from PosteriorShapeModelLib.training.example import example

        model, patient = example()
        with self.logic.paused():
            self.use(model)
            bone = self._example_node("vtkMRMLModelNode", "Synthetic femur (true shape)")
            put_surface(bone, patient.surface)
            style_as_veil(bone, outline=GIVEN)
            landmarks = self._example_node("vtkMRMLMarkupsFiducialNode", "Synthetic landmarks")
            put_points(landmarks, list(patient.landmarks.values()), list(patient.landmarks))
            style_points(landmarks, POINT)
            self.logic.evidence.landmarks, self.logic.evidence.points = landmarks, None
            self.logic.evidence.side = "right"
            self.logic.result.compared_with = bone
        self.logic.result.centre_views()

    def _example_node(self, kind: str, name: str) -> Node:
        node = self.output(f"example.{kind}", kind, name)
        node.RemoveAttribute(OURS)  # it stands for the user's data
        return node

    def _scene_has_data(self) -> bool:
        kinds = ("vtkMRMLVolumeNode", "vtkMRMLModelNode", "vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode")
        nodes = (node for kind in kinds for node in nodes_of(self.logic.scene, kind))
        return any(not node.GetHideFromEditors() and not node.GetAttribute(OURS) for node in nodes)

    def point_arrays(self) -> Mapping[str, Floats]:
        node = self.existing_output("arrays")
        if node is None or self.logic.posterior is not self.logic.model:
            return {}
        return self.remember("arrays", (checksum_of(node),), lambda: _unpacked_arrays(bytes_of(node)))


def _unpacked_arrays(content: bytes) -> dict[str, Floats]:
    archive = np.load(io.BytesIO(content))
    return {str(name): archive[f"arr_{index}"] for index, name in enumerate(archive["names"])}
