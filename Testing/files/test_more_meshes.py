"""OFF, GLB, and meshes with a few vertices that are not finite."""

import json
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.surfaces import read_surface_and_note
from support.raw_scans import torus

CORNERS = np.array([[0, 0, 0], [2, 0, 0], [2, 3, 0], [0, 3, 0.0]])
OFF = "OFF\n4 1 0\n0 0 0\n2 0 0\n2 3 0\n0 3 0\n4 0 1 2 3\n"


@pytest.mark.parametrize(
    "text",
    [
        OFF,
        "# by hand\r\n" + OFF.replace("\n", "  # so\r\n\r\n"),
        OFF.replace("OFF\n", "OFF"),
        "COFF\n4 1 0\n0 0 0 9 9 9 255\n2 0 0 9 9 9 255\n2 3 0 9 9 9 255\n0 3 0 9 9 9 255\n4 0 1 2 3 0.5 0.5 0.5\n",
    ],
)
def test_off_as_programs_write_it(text, tmp_path):
    (tmp_path / "a.off").write_bytes(text.encode())
    surface = psm.read_surface(tmp_path / "a.off")
    assert np.array_equal(surface.vertices, CORNERS) and surface.area_vectors.sum(axis=0).tolist() == [0, 0, 6]


def glb(indices=(0, 1, 2, 0, 2, 3), count=4, **more):
    data = CORNERS.astype("<f4").tobytes() + np.array(indices, "<u4").tobytes()
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [{"mesh": 0}, {"translation": [0, 0, 5], "children": [2]}, {"mesh": 0, "scale": [2, 2, 2]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": count, "min": [0] * 3, "max": [2, 3, 0]},
            {"bufferView": 1, "componentType": 5125, "type": "SCALAR", "count": 6},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 48}, {"buffer": 0, "byteOffset": 48, "byteLength": 24}],
        "buffers": [{"byteLength": 72}],
    }
    text = json.dumps(document | more).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4s2I", b"glTF", 2, 12 + len(chunks)) + chunks


def test_the_meshes_of_a_glb_lie_where_their_nodes_put_them(tmp_path):
    (tmp_path / "é.glb").write_bytes(glb())
    surface = psm.read_surface(tmp_path / "é.glb")
    assert sorted(surface.vertices.tolist()) == sorted(np.vstack([CORNERS, 2 * CORNERS + (0, 0, 5)]).tolist())
    assert surface.area == pytest.approx(30)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.off", OFF.encode()[:-10], "cut short"),
        ("a.off", OFF.encode()[:-3], "cut short"),
        ("a.off", OFF.replace("2 3\n", "2 7\n").encode(), "does not have"),
        ("a.off", b"OFF BINARY\n", "OFF file of text"),
        ("a.glb", glb()[:-8], "cut short"),
        ("a.glb", glb(count=10**9), "cannot hold"),
        ("a.glb", glb(indices=(0, 1, 2, 0, 2, 99)), "damaged"),
        ("a.glb", glb(extensionsRequired=["KHR_draco_mesh_compression"]), "compressed"),
        ("a.glb", glb(buffers=[{"byteLength": 72, "uri": "other.bin"}]), "outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_refused_by_name(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(psm.InputError, match=f"{name}: .*{cause}"):
        psm.read_surface(tmp_path / name)


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".vtk", ".vtp", ".stl"])
def test_a_few_lost_vertices_are_spanned_and_many_are_refused(suffix, tmp_path):
    whole, path = torus(radius=70, tube=20), tmp_path / f"a{suffix}"
    lost = np.zeros_like(whole.vertices)
    lost[whole.triangles[40, :2]] = [[np.nan], [np.inf]]
    with np.errstate(invalid="ignore"):
        psm.write_surface(path, whole.displaced(lost))
        surface, note = read_surface_and_note(path)
        assert "NaN" in note and whole.closest(surface.vertices).distances.max() < 1
        assert surface.area == pytest.approx(whole.area, rel=0.01)
        if suffix != ".stl":
            assert np.array_equal(surface.triangles, whole.triangles)
            assert_allclose(surface.vertices[lost[:, 0] == 0], whole.vertices[lost[:, 0] == 0], atol=1e-4)
        lost[::10] = np.nan
        psm.write_surface(path, whole.displaced(lost))
    with pytest.raises(psm.InputError, match="NaN or infinite"):
        psm.read_surface(path)
