"""An atlas's deformation fields in statismo's image layout."""

from typing import Any

import numpy as np

from ..geometry.arrays import Floats, Integers
from ..geometry.sampling import centres_of
from ..geometry.surface import Surface
from ..images.atlas import Atlas
from ..model.shape_model import Prior
from .statismo import write_statismo

_FLOAT_PIXELS = 10


def _x_fastest(atlas: Atlas) -> Integers:
    return np.arange(atlas.grid.voxels.size).reshape(atlas.grid.shape).ravel(order="F")


def mean_displacements(atlas: Atlas) -> Floats:
    order = _x_fastest(atlas)
    return atlas.model.mean.vertices[atlas.vertex_count + order] - centres_of(atlas.grid)[order]


def write_statismo_image(group: Any, atlas: Atlas) -> None:
    """The grid's part of the model, as displacements with x running fastest. Other tools see the modes alone."""
    grid, model = atlas.grid, atlas.model
    nodes = atlas.vertex_count + _x_fastest(atlas)
    displacements = Surface(mean_displacements(atlas), [])
    factor = model.basis.reshape(-1, 3, model.rank)[nodes].reshape(-1, model.rank)
    scores = model.scores if isinstance(model, Prior) else None
    write_statismo(group, Prior.from_factor(displacements, factor, noise_sd=model.noise_sd, scores=scores))

    representer = group["representer"]
    del representer["points"], representer["cells"]
    for name, text in {"name": "itkStandardImageRepresenter", "version": "0.1", "datasetType": "IMAGE"}.items():
        representer.attrs[name] = np.array(text, dtype=f"S{len(text) + 1}")
    representer["imageDimension"] = representer["pointData/pixelDimension"] = np.int32(3)
    representer["origin"] = grid.index_to_lps[:3, 3].astype(np.float32)
    representer["spacing"] = grid.spacing.astype(np.float32)
    representer["size"] = np.array(grid.shape, np.int32)
    representer["direction"] = (grid.index_to_lps[:3, :3] / grid.spacing).astype(np.float32)
    representer["pointData/pixelValues"] = np.zeros((3, len(nodes)))
    representer["pointData/pixelValues"].attrs["datatype"] = np.int32(_FLOAT_PIXELS)
