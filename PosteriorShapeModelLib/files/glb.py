"""Binary glTF, through VTK."""

import os
import struct
import tempfile
from typing import Any

from ..errors import InputError
from .mesh_checks import check_claim
from .reading import parse_json

_BYTES_OF_COMPONENT = {5120: 1, 5121: 1, 5122: 2, 5123: 2, 5125: 4, 5126: 4}
_COMPONENTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
_OF_GEOMETRY = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization")


def glb_meshes(content: bytes) -> list[Any]:
    """The polydata of the default scene, each where its node puts it."""
    from vtkmodules.vtkIOGeometry import vtkGLTFReader

    _check(content)
    reader = vtkGLTFReader()
    with tempfile.TemporaryDirectory() as folder:
        with open(name := os.path.join(folder, "mesh.glb"), "wb") as file:
            file.write(content)
        reader.SetFileName(name)
        reader.Update()
    blocks, meshes = reader.GetOutput().NewIterator(), []
    blocks.InitTraversal()
    while not blocks.IsDoneWithTraversal():
        meshes.append(blocks.GetCurrentDataObject())
        blocks.GoToNextItem()
    return meshes


def _check(content: bytes) -> None:
    """VTK trusts the counts and offsets, and would follow a reference to another file."""
    if len(content) < 20 or content[:8] != b"glTF\2\0\0\0":
        raise InputError("the file does not begin as a GLB file of glTF 2 does.")
    total, json_bytes = struct.unpack_from("<2I", content, 8)
    if total != len(content):
        raise InputError(f"the file is cut short or damaged: it claims {total:,} bytes and holds {len(content):,}.")
    document, room = parse_json(content[20 : 20 + json_bytes].decode(errors="replace")), total - json_bytes - 28
    try:
        if any(name in _OF_GEOMETRY for name in document.get("extensionsRequired", ())):
            raise InputError("the mesh is compressed (Draco or meshopt); export it from Blender without compression.")
        if any("uri" in buffer for buffer in document.get("buffers", ())):
            raise InputError("the mesh lies outside the GLB file's own data; export it from Blender as one .glb.")
        for accessor in document.get("accessors", ()):
            count, view = accessor["count"], document["bufferViews"][accessor["bufferView"]]
            size = _BYTES_OF_COMPONENT[accessor["componentType"]] * _COMPONENTS[accessor["type"]]
            end = accessor.get("byteOffset", 0) + (count - 1) * view.get("byteStride", size) + size
            kind = "vertices" if accessor["type"] == "VEC3" else "values"
            check_claim(count, kind, 0 <= end <= view["byteLength"] <= room - view.get("byteOffset", 0))
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise InputError("the file is damaged: its glTF does not describe its data.") from error
