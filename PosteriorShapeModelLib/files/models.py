"""Opening and saving models."""

from __future__ import annotations

import io
import json
import os
import zipfile
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, blaming
from ..geometry.arrays import Floats
from ..model.shape_model import Prior, ShapeModel
from .atomic import replacing
from .checksums import CHECKSUMS, add_checksums, check_checksums
from .hdf5 import is_from_json, numbers_at, open_tree
from .installed import CATALOGUE_NAME, model_file
from .model_state import FORMAT_VERSION, PRIOR_BASIS, ModelState, model_of_state, state_of
from .names import FilePath
from .statismo import read_statismo, was_written_by_us, write_statismo
from .unsummed import check_unsummed

if TYPE_CHECKING:
    from ..images.atlas import Atlas

OUR_GROUP = "PosteriorShapeModel"
_FORMAT_WITHOUT_CHECKSUMS = 1


def load_model(path: FilePath) -> ShapeModel:
    """One of our models or posteriors, or a triangle-mesh model of statismo or scalismo (taken as LPS).

    The name of an installed model of the catalogue serves as a path.
    Of an atlas this gives the model of its surface; `load_atlas` gives the whole.
    """
    path = model_file(path)
    if CATALOGUE_NAME.fullmatch(os.fspath(path)) and not os.path.exists(path):
        raise InputError(f"{path}: there is no such file, and no model of this name is installed; see psm models.")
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
            if was_written_by_us(file) and not is_from_json(file):
                raise InputError(f"the file is damaged: it has lost its group {OUR_GROUP}.")
            return None
        record = numbers_at(file, f"{OUR_GROUP}/record").tobytes().decode(errors="replace")
        version = json.loads(record)["format_version"]
        if version <= FORMAT_VERSION:  # a newer one is refused as such, below
            check_checksums(file)
            if version != _FORMAT_WITHOUT_CHECKSUMS and CHECKSUMS not in file:
                raise InputError("the file is damaged: it has lost its checksums.")
        with np.errstate(all="ignore"):
            model = model_of_state(record, lambda name: _stored_array(file, name))
            if CHECKSUMS not in file:
                check_unsummed(file, model, _as_atlas(model))
        return model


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

    state, atlas = _finite_state(model), _as_atlas(model)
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
        add_checksums(file)


def _finite_state(model: ShapeModel) -> ModelState:
    """What would be refused on opening must not take the place of a sound file."""
    state = state_of(model)
    for name, values in state.arrays.items():
        if values.size and not np.isfinite([values.min(), values.max()]).all():
            raise InputError(f"the model cannot be stored: {name} holds NaN or infinite numbers.")
    return state


def pack_model(model: ShapeModel) -> bytes:
    """The model as bytes to keep in a Slicer scene. Unlike a model file, this needs no h5py.

    The archive holds a checksum of each array.
    """
    state, stream = _finite_state(model), io.BytesIO()
    arrays: dict[str, Any] = {"record": np.frombuffer(state.record.encode(), np.uint8), **state.arrays}
    np.savez(stream, **arrays)
    return stream.getvalue()


def unpack_model(packed: bytes) -> ShapeModel:
    try:
        archive = np.lib.npyio.NpzFile(io.BytesIO(packed))
        # NumPy may stop reading short of where the checksum is compared.
        if (damaged := zipfile.ZipFile(io.BytesIO(packed)).testzip()) is not None:
            raise InputError(f"the stored model is damaged: {damaged} does not match its checksum.")
        return model_of_state(archive["record"].tobytes().decode(errors="replace"), archive.__getitem__)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise InputError("the stored model is cut short or damaged.") from error
