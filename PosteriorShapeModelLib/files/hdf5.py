"""HDF5 trees, be they binary files or scalismo's JSON rendering of them."""

import io
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from .names import FilePath
from .reading import MOST_DEFLATE_GAIN, checked_size, parse_json, read_text

MOST_NUMBERS = 1_000_000_000
_MOST_JSON_BYTES = 1.5e9
_JSON_TYPES = {
    "f": {"class": "H5T_FLOAT", "base": "H5T_IEEE_F32LE"},
    "i": {"class": "H5T_INTEGER", "base": "H5T_STD_I32LE"},
    "S": {"class": "H5T_STRING", "charSet": "H5T_CSET_UTF8", "strPad": "H5T_STR_NULLPAD", "length": "H5T_VARIABLE"},
}


def file_in_memory() -> Any:
    import h5py

    return h5py.File(io.BytesIO(), "w")


@contextmanager
def open_tree(path: FilePath) -> Iterator[Any]:
    """An `h5py.File` to read from. The first bytes decide, since scalismo writes JSON into files named .h5."""
    import h5py

    checked_size(path)
    with open(path, "rb") as stream:
        is_json = stream.read(200).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    if not is_json and not h5py.is_hdf5(path):
        raise InputError("this is no model file: it is neither HDF5 nor scalismo's JSON.")
    try:
        with _tree_of_json(path) if is_json else h5py.File(path, "r", locking=False) as file:
            yield file
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, TypeError, ValueError, AttributeError) as error:  # h5py raises them all
        raise InputError(f"the file is cut short or damaged ({error}).") from error


def is_from_json(file: Any) -> bool:
    return bool(file.driver == "fileobj")


def _tree_of_json(path: FilePath) -> Any:
    document, file = parse_json(read_text(path, _MOST_JSON_BYTES)), file_in_memory()

    def array_of(entry: dict[str, Any]) -> Floats:
        if entry["type"]["class"] == "H5T_STRING":
            return np.char.encode(entry["value"], "utf-8")
        values = np.array(entry["value"], dtype=np.float32 if "F32" in entry["type"]["base"] else np.float64)
        return values.reshape(entry["shape"].get("dims", ()))

    try:
        waiting = [(file, document["groups"].pop(document["root"]))]
        while waiting:  # popping each entry frees it, and ends any circle of links
            group, entry = waiting.pop()
            group.attrs.update({attribute["name"]: array_of(attribute) for attribute in entry.get("attributes", [])})
            for link in entry.get("links", []):
                target = document[link["collection"]].pop(link["id"])
                if link["collection"] == "groups":
                    waiting.append((group.create_group(link["title"]), target))
                else:
                    group[link["title"]] = array_of(target)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError("the JSON is not a model in scalismo's layout, or it is damaged.") from error
    return file


def json_of_tree(file: Any) -> str:
    """For a tree of fixed-length strings, 32-bit integers and single-precision numbers."""
    import h5py

    def identifier(node: Any) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, node.name))

    def collection(node: Any) -> str:
        return "groups" if isinstance(node, h5py.Group) else "datasets"

    def described(values: Floats) -> dict[str, Any]:
        shape = {"class": "H5S_SIMPLE", "dims": values.shape} if values.shape else {"class": "H5S_SCALAR"}
        plain = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
        return {"shape": shape, "type": _JSON_TYPES[values.dtype.kind], "value": plain.tolist()}

    document: dict[str, Any] = {"apiVersion": "1.0.0", "root": identifier(file), "groups": {}, "datasets": {}}

    def add(_: str, node: Any) -> None:
        entry: dict[str, Any] = {"alias": [node.name]}
        if isinstance(node, h5py.Group):
            entry["attributes"] = [{"name": name, **described(np.asarray(value))} for name, value in node.attrs.items()]
            entry["links"] = [
                {"title": title, "id": identifier(child), "collection": collection(child), "class": "H5L_TYPE_HARD"}
                for title, child in node.items()
            ]
        else:
            entry.update(described(np.asarray(node[()])))
        document[collection(node)][identifier(node)] = entry

    add("/", file)
    file.visititems(add)
    return json.dumps(document, separators=(",", ":"))


def numbers_at(group: Any, path: str) -> Floats:
    """A dataset's finite numbers. Its claimed size is checked before any memory is set aside."""
    dataset = group.get(path)
    if not hasattr(dataset, "dtype") or dataset.dtype.kind not in "fiub" or dataset.shape is None:
        raise InputError(f"the file has no numbers at {path}, so it is no statismo or scalismo model.")
    check_claimed_size(dataset)
    values = np.asarray(dataset[()])
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        raise InputError(f"{path} holds NaN or infinite numbers.")
    return values


def check_claimed_size(dataset: Any) -> None:
    claim = f"{dataset.name.lstrip('/')} claims {' × '.join(map(str, dataset.shape))} numbers"
    if dataset.size > MOST_NUMBERS:
        raise InputError(f"{claim}, and the limit is {MOST_NUMBERS:,}.")
    if dataset.size * dataset.dtype.itemsize > max(dataset.id.get_storage_size(), 8) * MOST_DEFLATE_GAIN:
        raise InputError(f"{claim}, which the file does not hold.")


def text_of(value: Any) -> str:
    """A string attribute or dataset, stored alone or as a list of one; empty for None."""
    first = next(iter(np.ravel(value)), None)
    return (first.decode(errors="replace") if isinstance(first, bytes) else str(first or "")).rstrip("\0")
