import struct

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYReader, vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.surfaces import read_surface, write_surface
from PosteriorShapeModelLib.geometry.polydata import from_polydata, to_polydata
from PosteriorShapeModelLib.geometry.volume import Volume, surface_of

READERS = {
    "stl": vtkSTLReader,
    "ply": vtkPLYReader,
    "vtk": vtkPolyDataReader,
    "vtp": vtkXMLPolyDataReader,
    "obj": vtkOBJReader,
}
WRITERS = {
    "text.stl": (vtkSTLWriter, "SetFileTypeToASCII"),
    "binary.stl": (vtkSTLWriter, "SetFileTypeToBinary"),
    "text.ply": (vtkPLYWriter, "SetFileTypeToASCII"),
    "big-endian.ply": (vtkPLYWriter, "SetDataByteOrderToBigEndian"),
    "text.vtk": (vtkPolyDataWriter, "SetFileTypeToASCII"),
    "binary.vtk": (vtkPolyDataWriter, "SetFileTypeToBinary"),
    "text.vtp": (vtkXMLPolyDataWriter, "SetDataModeToAscii"),
    "raw.vtp": (vtkXMLPolyDataWriter, "EncodeAppendedDataOff"),
}
PYRAMID = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 1, 3]])


@pytest.fixture(scope="module")
def blob():
    inside = ((np.indices((10, 10, 10)) - 4.4) ** 2).sum(axis=0) < 12
    return surface_of(Volume(inside, np.diag([1, 2, 3, 1])))


def same_triangles(first, second):
    np.testing.assert_allclose(first.vertices[first.triangles], second.vertices[second.triangles], atol=1e-4)


def written_by_vtk(surface, path):
    kind, option = WRITERS[path.name]
    writer = kind()
    getattr(writer, option)()
    writer.SetInputData(to_polydata(surface))
    writer.SetFileName(str(path))
    writer.Write()
    return path


@pytest.mark.parametrize("suffix", READERS)
def test_what_we_write_is_read_alike_by_us_and_by_vtk(blob, suffix, tmp_path):
    path = tmp_path / "dossier à part" / f"fémur 左.{suffix.upper()}"
    write_surface(path, blob)
    ours, reader = read_surface(path, frame="RAS"), READERS[suffix]()  # the file's own mark must win
    reader.SetFileName(str(path))
    reader.Update()
    theirs = from_polydata(reader.GetOutput())
    same_triangles(ours, blob)
    np.testing.assert_array_equal(ours.triangles, theirs.triangles)
    np.testing.assert_allclose(ours.vertices, theirs.vertices if suffix == "stl" else blob.vertices, atol=1e-5)


@pytest.mark.parametrize("name", WRITERS)
def test_what_vtk_writes_is_read_as_lps_unless_told_otherwise(blob, name, tmp_path):
    path = written_by_vtk(blob, tmp_path / name)
    same_triangles(read_surface(path), blob)
    same_triangles(read_surface(path, frame="RAS"), blob.with_vertices(blob.vertices * (-1, -1, 1)))


@pytest.mark.parametrize("suffix", ["stl", "ply", "vtk", "obj"])
def test_a_header_that_says_ras_is_obeyed(blob, suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    write_surface(path, blob)
    path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    same_triangles(read_surface(path), blob.with_vertices(blob.vertices * (-1, -1, 1)))


def test_point_arrays_are_kept_or_refused(blob, tmp_path):
    write_surface(tmp_path / "a.vtp", blob, {"Höhe": blob.vertices[:, 2]})
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(tmp_path / "a.vtp"))
    reader.Update()
    np.testing.assert_array_equal(vtk_to_numpy(reader.GetOutput().GetPointData().GetArray("Höhe")), blob.vertices[:, 2])
    with pytest.raises(InputError, match="point arrays"):
        write_surface(tmp_path / "a.stl", blob, {"Height": blob.vertices[:, 2]})


@pytest.mark.parametrize("name", [*WRITERS, *(f"ours.{suffix}" for suffix in READERS)])
def test_a_file_cut_short_is_refused_by_name(blob, name, tmp_path, capfd):
    path = tmp_path / name
    written_by_vtk(blob, path) if name in WRITERS else write_surface(path, blob)
    content = path.read_bytes()
    for length in (0, 20, len(content) // 3, len(content) * 3 // 4, len(content) - 40):
        path.write_bytes(content[:length].rstrip())
        with pytest.raises(InputError, match=name):
            read_surface(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("suffix", ["ply", "vtk", "vtp", "stl"])
def test_an_absurd_count_is_refused(blob, suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    write_surface(path, blob)
    content, count = path.read_bytes(), str(len(blob.vertices)).encode()
    if suffix == "stl":
        path.write_bytes(content[:80] + struct.pack("<I", 4_000_000_000) + content[84:])
    else:
        path.write_bytes(content.replace(count, b"4000000000", 1))
    with pytest.raises(InputError, match="4,000,000,000"):
        read_surface(path)


@pytest.mark.parametrize("suffix", ["ply", "vtk"])
def test_damaged_faces_are_refused_and_do_not_crash(blob, suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    write_surface(path, blob)
    content = path.read_bytes()
    for position in range(len(content) - 400, len(content) - 380):
        path.write_bytes(content[:position] + b"\xf3" + content[position + 1 :])
        with pytest.raises(InputError, match="damaged"):
            read_surface(path)


def test_obj_keeps_its_vertex_order_with_normals_quads_and_units(tmp_path):
    lines = ["# vertex coordinates are measured in units, where 1 unit = 10.000000 mm", "vn 0 0 1", "vn 0 1 0"]
    lines += ["v {} {} {} 1 0 0".format(*point) for point in PYRAMID]
    lines += ["f 4//1 3//1 2//1 1//1", "f 1//2 2//2 5//2", "f 2 3 -1", "f 3 4 \\\n5", "f 4 1 5"]
    (tmp_path / "a.obj").write_text("\n".join(lines))
    surface = read_surface(tmp_path / "a.obj")
    np.testing.assert_array_equal(surface.vertices, 10 * PYRAMID)
    assert surface.volume == pytest.approx(4000)


def test_ply_with_doubles_colours_and_mixed_faces(tmp_path):
    header = (
        "ply\r\nformat binary_little_endian 1.0\r\nelement vertex 5\r\nproperty double x\r\nproperty double y\r\n"
        "property double z\r\nproperty uchar red\r\nelement face 5\r\nproperty list uchar uint vertex_index\r\n"
        "property short flag\r\nend_header\r\n"
    )
    faces = [(0, 1, 4), (3, 2, 1, 0), (1, 2, 4), (2, 3, 4), (3, 0, 4)]
    body = b"".join(struct.pack("<3dB", *(point + 1e-9), 7) for point in PYRAMID)
    body += b"".join(struct.pack(f"<B{len(face)}Ih", len(face), *face, -1) for face in faces)
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    surface = read_surface(tmp_path / "a.ply")
    np.testing.assert_array_equal(surface.vertices, PYRAMID + 1e-9)
    assert surface.volume == pytest.approx(4)


def test_triangles_in_an_unstructured_grid_keep_their_vertex_order(tmp_path):
    points = "\n".join(" ".join(map(str, point)) for point in PYRAMID)
    (tmp_path / "a.vtk").write_text(
        f"# vtk DataFile Version 4.2\nx\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 5 float\n{points}\n"
        "CELLS 5 21\n3 4 0 1\n4 3 2 1 0\n3 1 2 4\n3 2 3 4\n3 3 0 4\nCELL_TYPES 5\n5 9 5 5 5\n"
    )
    surface = read_surface(tmp_path / "a.vtk")
    np.testing.assert_array_equal(surface.vertices, PYRAMID)
    assert surface.volume == pytest.approx(4)


def test_a_binary_stl_may_begin_with_the_word_solid(blob, tmp_path):
    path = tmp_path / "a.stl"
    write_surface(path, blob)
    path.write_bytes(b"solid" + path.read_bytes()[5:])
    same_triangles(read_surface(path), blob)


CORNERS = "0 0 0\n1 0 0\n0 1 0\n"
TEXT_FILES = {
    "a.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n",
    "a.stl": "solid\nfacet\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid\n",
    "a.ply": "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    f"element face 1\nproperty list uchar int vertex_indices\nend_header\n{CORNERS}3 0 1 2\n",
    "a.vtk": f"# vtk DataFile Version 4.2\na\nASCII\nDATASET POLYDATA\nPOINTS 3 float\n{CORNERS}"
    "POLYGONS 1 4\n3 0 1 2\n",
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_as_a_windows_editor_saves_it(name, tmp_path):
    (tmp_path / name).write_text(TEXT_FILES[name], encoding="utf-8-sig", newline="\r\n")
    assert read_surface(tmp_path / name).vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 nan\nv 0 1 0\nf 1 2 3\n", "NaN"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3 9\n", "does not have"),
        ("a.ply", TEXT_FILES["a.ply"] + "3 0 2 1\n", "do not match its header"),
        ("a.vtk", TEXT_FILES["a.vtk"].replace("4.2", "9.0"), "newer format.*9.0"),
        ("a.step", "ISO", "CAD model.*FreeCAD"),
        ("a.surf", "# HyperSurface", "Amira surface.*export"),
        ("a.mine", "?", "must be one of"),
    ],
)
def test_other_causes_are_named(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_surface(tmp_path / name)
