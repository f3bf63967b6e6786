"""Opening and saving models."""

from __future__ import annotations

import io
import zipfile
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, blaming
from ..geometry.arrays import Floats
from ..model.shape_model import Prior, ShapeModel
from .atomic import replacing
from .hdf5 import numbers_at, open_tree
from .model_state import PRIOR_BASIS, model_of_state, state_of
from .names import FilePath
from .statismo import read_statismo, write_statismo

if TYPE_CHECKING:
    from ..images.atlas import Atlas

OUR_GROUP = "PosteriorShapeModel"


def load_model(path: FilePath) -> ShapeModel:
    """One of our models or posteriors, or a triangle-mesh model of statismo or scalismo (taken as LPS).

    Of an atlas this gives the model of its surface; `load_atlas` gives the whole.
    """
    model = _our_model(path) or read_statismo(path)
    return atlas.surface_model if (atlas := _as_atlas(model)) else model


def load_atlas(path: FilePath) -> Atlas:
    model = _our_model(path)
    if model is None:
        raise InputError(
            f"{path}: a model from another tool holds no label and no mean image, and segmenting needs both; "
            "make an atlas with psm build-atlas."
        )
    if (atlas := _as_atlas(model)) is None:
        raise InputError(f"{path}: this is a model of surfaces; segmenting needs an atlas, from psm build-atlas.")
    return atlas


def _our_model(path: FilePath) -> ShapeModel | None:
    with blaming(path), open_tree(path) as file:
        if OUR_GROUP not in file:
            return None
        record = numbers_at(file, f"{OUR_GROUP}/record").tobytes().decode(errors="replace")
        return model_of_state(record, lambda name: _stored_array(file, name))


def _as_atlas(model: ShapeModel) -> Atlas | None:
    if not model.description.arrays:  # spares plain models the import of scipy
        return None
    from ..images.atlas import Atlas, is_atlas

    return Atlas(model) if is_atlas(model) else None


def _stored_array(file: Any, name: str) -> Floats:
    if name == PRIOR_BASIS and name not in file[OUR_GROUP]:
        basis = numbers_at(file, "model/pcaBasis")
        basis *= np.sqrt(numbers_at(file, "model/pcaVariance"))
        return basis
    dataset = file[OUR_GROUP][name]
    if not dataset.size:
        return np.zeros(dataset.shape, dataset.dtype)
    values = numbers_at(file[OUR_GROUP], name)
    return values.astype(bool) if dataset.attrs.get("boolean") else values


def save_model(model: ShapeModel, path: FilePath) -> None:
    """statismo's layout for other tools, and beside it a group with all that the layout has no place for."""
    import h5py

    state, atlas = state_of(model), _as_atlas(model)
    shares_basis = isinstance(model, Prior) and atlas is None
    # Through a Python file, a full disk is an ordinary OSError and any path name works.
    with replacing(path) as temporary, open(temporary, "w+b") as stream, h5py.File(stream, "w") as file:
        if atlas:
            from .statismo_image import write_statismo_image

            write_statismo_image(file, atlas)
        else:
            write_statismo(file, model)
        group = file.create_group(OUR_GROUP)
        group["record"] = np.frombuffer(state.record.encode(), np.uint8)
        for name, values in state.arrays.items():
            if name == PRIOR_BASIS and shares_basis and values.dtype == np.float32 and values.size:
                continue  # statismo's part holds it already
            group[name] = values.astype(np.uint8) if values.dtype == bool else values
            if values.dtype == bool:
                group[name].attrs["boolean"] = 1


def pack_model(model: ShapeModel) -> bytes:
    """The model as bytes to keep in a Slicer scene. Unlike a model file, this needs no h5py."""
    state, stream = state_of(model), io.BytesIO()
    arrays: dict[str, Any] = {"record": np.frombuffer(state.record.encode(), np.uint8), **state.arrays}
    np.savez(stream, **arrays)
    return stream.getvalue()


def unpack_model(packed: bytes) -> ShapeModel:
    try:
        archive = np.lib.npyio.NpzFile(io.BytesIO(packed))
        return model_of_state(archive["record"].tobytes().decode(errors="replace"), archive.__getitem__)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError("the stored model is cut short or damaged.") from error
