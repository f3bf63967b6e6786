"""Where a landmark lies on the model, as a picture in the panel: the model may be far from the patient in the views."""

import base64

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkIOImage import vtkPNGWriter

from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.model.shape_model import ShapeModel
from PosteriorShapeModelLib.report.rendering import Layer, balls, render
from PosteriorShapeModelLib.report.views import View, standard_views

from ..nodes.display import BONE, PREDICTED

_PIXELS = 150


def landmark_picture(model: ShapeModel, name: str, mirrored: bool) -> str:
    """Rich text for a label: the whole mean from the landmark's side, and the place from close by."""
    mean, place = model.mean, model.description.landmarks[name].place
    point, normal = mean.positions_at(place)[0], mean.normals_at(place)[0]
    upright = max(standard_views(mean, 8), key=lambda view: view.axes[2] @ normal)
    middle = (mean.vertices.min(axis=0) + mean.vertices.max(axis=0)) / 2
    whole = 1.08 * float(np.linalg.norm(mean.vertices - middle, axis=1).max())
    near = View.facing(normal + upright.axes[2] / 2, upright.axes[1])
    images = []
    for view, centre, reach in ((upright, middle, whole), (near, point, whole / 4)):
        # The ball floats towards the viewer, so that a landmark in a hollow is not hidden.
        layers = [Layer(mean, BONE), balls([point + 2 * whole * view.axes[2]], reach / 16, PREDICTED)]
        window = view.axes[:2] @ centre + np.array([[-reach], [reach]])
        images.append(render(layers, view, window, _PIXELS / (2 * reach))[:, :: -1 if mirrored else 1])
    return f'<img src="data:image/png;base64,{base64.b64encode(_png(np.hstack(images))).decode()}">'


def _png(image: Floats) -> bytes:
    data, writer = vtkImageData(), vtkPNGWriter()
    data.SetDimensions(image.shape[1], image.shape[0], 1)
    data.GetPointData().SetScalars(numpy_to_vtk((255 * image[::-1]).astype(np.uint8).reshape(-1, 3), deep=True))
    writer.SetInputData(data)
    writer.WriteToMemoryOn()
    writer.Write()
    return vtk_to_numpy(writer.GetResult()).tobytes()
