"""Mesh formats, between bytes and surfaces.

Python does all the opening and writing, so accents in a path and a full disk behave alike everywhere.
VTK's STL, PLY and OBJ writers cannot hand their bytes to Python, so those three are put together here.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import (
    VTK_CHAR,
    vtkLogger,
    vtkOutputWindow,
    vtkStringArray,
    vtkStringOutputWindow,
)

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, as_points, first_equal
from ..geometry.polydata import from_polydata, to_polydata
from ..geometry.surface import Surface
from .frames import signs_to_lps
from .glb import glb_meshes
from .lost_vertices import check_few_are_lost, not_finite, placed_between_neighbours
from .mesh_checks import check_claim, check_legacy_vtk, check_vtp
from .ply import parse_ply


class Decoded(NamedTuple):
    """A surface in the file's own coordinates, the header that may name their frame, and what had to be mended."""

    surface: Surface
    header: bytes
    note: str = ""


_HEADER = "PosteriorShapeModel output. SPACE=LPS"
_LACKS_A_NUMBER = "the file is cut short or damaged: a vertex or face lacks a number."
_UNKNOWN_VERTEX = "the file is damaged: a face uses a vertex that it does not have."
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def in_lps(decoded: Decoded, unmarked: str) -> Surface:
    """What a decoder gave, by the mark in its header or else taken to be in the frame `unmarked`."""
    surface, header, _ = decoded
    signs = signs_to_lps(next((frame for frame in ("RAS", "LPS") if f"SPACE={frame}".encode() in header), unmarked))
    return surface.with_vertices(surface.vertices * signs) if signs.min() < 0 else surface


@contextmanager
def _refusing_complaints() -> Iterator[None]:
    """VTK reports a damaged file in its log alone, and hands over what it has read so far."""
    log, usual_log = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(log)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(usual_log)
        vtkLogger.SetStderrVerbosity(verbosity)
    if complaint := _as_bytes(log.GetOutput()).decode(errors="replace").strip():
        reason = re.sub(r"^\w+ \(\w+\): ", "", complaint.splitlines()[:2][-1])[:120].strip(" .!")
        cause = "in a newer format than can be read" if "version" in reason.lower() else "cut short or damaged"
        raise InputError(f"the file is {cause} (VTK says: {reason}).")


def _as_bytes(value: str | bytes | None) -> bytes:
    return value.encode() if isinstance(value, str) else value or b""


def _from_vtk(polydata: Any, header: bytes) -> Decoded:
    """Checks the vertex numbers first, because VTK's filters crash on one that is out of range."""
    for cells in (polydata.GetPolys(), polydata.GetStrips()):
        low, high = cells.GetConnectivityArray().GetRange()
        if not cells.IsValid() or (cells.GetNumberOfCells() and (low < 0 or high >= polydata.GetNumberOfPoints())):
            raise InputError(_UNKNOWN_VERTEX)
    vertices = vtk_to_numpy(polydata.GetPoints().GetData()) if polydata.GetNumberOfPoints() else np.zeros((0, 3))
    lost = not_finite(vertices)
    if not lost.any():
        return Decoded(from_polydata(polydata), header)
    if not polydata.GetNumberOfPolys() + polydata.GetNumberOfStrips():
        as_points(vertices, "the vertices")  # refuses them: points alone have no neighbours
    check_few_are_lost(lost, "vertices")
    vertices[lost] = vertices[~lost][0]  # a view, so VTK has finite numbers to triangulate with
    triangles = from_polydata(polydata).triangles
    note = f"{lost.sum()} of its vertices had NaN or infinite coordinates, and went between their neighbours"
    return Decoded(Surface(placed_between_neighbours(vertices, lost, triangles), triangles), header, note)


def decode_stl(content: bytes) -> Decoded:
    """Equal corners become one vertex, numbered in order of appearance as in Slicer."""
    claimed, (held, spare) = int.from_bytes(content[80:84], "little"), divmod(len(content) - 84, 50)
    if re.match(rb"\s*solid", content, re.IGNORECASE) and b"\0" not in content[80:1000]:
        header, text = content.lstrip().partition(b"\n")[0], content.lower()
        if b"endsolid" not in text[-1000:].replace(b" ", b""):
            raise InputError('the file is cut short: it does not end with "endsolid".')
        corners = _numbers(re.findall(rb"[\r\n]\s*vertex\s+(\S+)\s+(\S+)\s+(\S+)", text), float)
        if len(corners) % 3:
            raise InputError("the file is damaged: a facet does not have three corners.")
    elif claimed > held or (claimed < held and spare):
        raise InputError(
            f"the file is cut short or damaged: it claims {claimed:,} triangles and holds {max(held, 0):,}."
        )
    else:  # some writers leave the count at zero
        header, corners = content[:80], np.frombuffer(content, _STL_TRIANGLE, held, 84)["corners"]
    lost = not_finite(corners := corners.reshape(-1, 9))
    check_few_are_lost(lost, "triangles", 12)
    note = f"{lost.sum()} of its triangles had NaN or infinite corners, and were dropped" if lost.any() else ""
    first = first_equal(corners := (corners[~lost] if lost.any() else corners).reshape(-1, 3))
    is_new = first == np.arange(len(first))
    a, b, c = (triangles := (is_new.cumsum() - 1).take(first).reshape(-1, 3)).T
    proper = triangles.compress((a != b) & (b != c) & (c != a), axis=0)
    return Decoded(Surface(corners.compress(is_new, axis=0) + 0.0, proper), header, note)


def _numbers(words: list[Any], kind: type) -> Floats:
    try:
        return np.array(words, dtype=kind)
    except (ValueError, OverflowError) as error:
        raise InputError(_LACKS_A_NUMBER) from error


def _table(lines: list[bytes], kind: type, **options: Any) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"):  # of no lines at all
            warnings.simplefilter("error", DeprecationWarning)  # older numpy would cut 1.5 down to a whole number
            return np.loadtxt(lines, kind, None, ndmin=2, encoding="latin-1", **options)
    except (ValueError, OverflowError, DeprecationWarning) as error:
        raise InputError(_LACKS_A_NUMBER) from error


def decode_obj(content: bytes) -> Decoded:
    """Not through VTK, whose reader repeats and reorders vertices that have several normals."""
    check_claim(content.count(b"\nv ") + content.startswith(b"v "), "vertices", fits=True)
    text = (b"\n" + re.sub(rb"\\\r?\n", b" ", content)).translate(bytes.maketrans(b"\r\t", b"\n "))
    text = re.sub(rb"\n +", b"\n", text) if b"\n " in text else text
    vertex_lines, face_lines = (re.findall(rb"\n%b(?![^\s#])([^\n#]*)" % kind, text) for kind in (b"v", b"f"))
    vertices = _table(vertex_lines, float, usecols=range(3))
    # No vertex has the number 0, so it can end each face.
    listed = _table(
        [re.sub(rb"/(?<=\d/)\S*", b"", b" 0 ".join([*face_lines, b""]))] * bool(face_lines), np.int64
    ).ravel()
    sizes, numbers = np.diff(np.flatnonzero(listed == 0), prepend=-1) - 1, listed[listed != 0]
    if len(sizes) > len(face_lines):
        raise InputError(_UNKNOWN_VERTEX)
    if len(vertices) < len(vertex_lines) or sizes.min(initial=3) < 3:
        raise InputError(_LACKS_A_NUMBER)
    if numbers.min(initial=0) < 0:  # counted back from the last vertex so far
        is_vertex = np.array(re.findall(rb"\n([vf]) ", text)) == b"v"
        numbers = np.where(numbers < 0, numbers + 1 + is_vertex.cumsum()[~is_vertex].repeat(sizes), numbers)
    comments = b"\n".join(re.findall(rb"\n(#.*)", text[: text.find(b"\nv ")]))
    unit = re.search(rb"where 1 unit = *(\d+\.?\d*) *mm", comments, re.IGNORECASE)  # Mimics writes this
    millimetres = float(unit[1]) if unit else 1.0
    return _from_faces(vertices * (millimetres or 1.0), sizes, numbers - 1, comments)


def decode_ply(content: bytes) -> Decoded:
    return _from_faces(*parse_ply(content), content.partition(b"end_header")[0])


def decode_off(content: bytes) -> Decoded:
    """Not through VTK, whose reader knows neither the colours nor the normals that MeshLab adds."""
    text = re.sub(rb"#[^\r\n]*", b"", content).lstrip()
    if not (keyword := re.match(rb"(ST)?C?N?OFF(?!\s+BINARY)", text)):
        raise InputError("the file does not begin as an OFF file of text in three dimensions does.")
    counts = text[keyword.end() :][:1000].lstrip().splitlines()[:1]
    vertex_count, face_count = map(int, _numbers([*b"".join(counts).split(), b"", b""][:2], np.int64))
    check_claim(vertex_count, "vertices", 0 <= vertex_count <= len(text))
    lines = list(filter(None, map(bytes.split, text[keyword.end() :].splitlines())))[1:]
    check_claim(vertex_count, "vertices", vertex_count <= len(lines))
    check_claim(face_count, "faces", 0 <= face_count <= len(lines) - vertex_count)
    vertices, faces = lines[:vertex_count], lines[vertex_count : vertex_count + face_count]
    sizes = _numbers([face[0] for face in faces], np.int64)
    corners = [word for face, size in zip(faces, sizes.tolist(), strict=True) for word in face[1 : 1 + size]]
    if len(corners) != sizes.sum() or sizes.min(initial=0) < 0 or any(len(vertex) < 3 for vertex in vertices):
        raise InputError(_LACKS_A_NUMBER)
    points = _numbers([vertex[:3] for vertex in vertices], float)
    return _from_faces(points, sizes, _numbers(corners, np.int64), content[:1000])


def decode_glb(content: bytes) -> Decoded:
    """All the meshes of the scene as one. The numbers are taken as they are, as those of any other mesh."""
    from ..geometry.connectivity import joined  # scipy, which other meshes should not wait for

    with _refusing_complaints():
        meshes = glb_meshes(content)
    parts = [_from_vtk(mesh, b"") for mesh in meshes] or [Decoded(Surface([], []), b"")]
    return Decoded(joined([part.surface for part in parts]), b"", "; ".join(part.note for part in parts if part.note))


def _from_faces(vertices: Floats, sizes: Integers, corners: Integers, header: bytes) -> Decoded:
    polydata = to_polydata(Surface([], []))
    polydata.GetPoints().SetData(numpy_to_vtk(vertices.reshape(-1, 3).astype(np.float64), deep=True))
    polydata.GetPolys().SetData(*(numpy_to_vtkIdTypeArray(a, deep=True) for a in (np.r_[0, sizes.cumsum()], corners)))
    return _from_vtk(polydata, header)


def decode_legacy_vtk(content: bytes) -> Decoded:
    from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkUnstructuredGridReader

    check_legacy_vtk(content)
    kind = re.search(rb"DATASET\s+(POLYDATA|UNSTRUCTURED_GRID)", content[:1000], re.IGNORECASE)
    if not kind:
        raise InputError("the VTK file holds no mesh; save an image as .nrrd.")
    reader = vtkPolyDataReader() if kind[1].upper() == b"POLYDATA" else vtkUnstructuredGridReader()
    reader.SetInputArray(numpy_to_vtk(np.frombuffer(content, np.int8), array_type=VTK_CHAR))
    reader.ReadFromInputStringOn()
    with _refusing_complaints():
        reader.Update()
    mesh = reader.GetOutput()
    if mesh.IsA("vtkUnstructuredGrid"):
        from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

        outside = vtkGeometryFilter()
        outside.SetInputData(mesh)
        outside.MergingOff()
        outside.Update()
        mesh = outside.GetOutput()
    return _from_vtk(mesh, content[: kind.start()])


def decode_vtp(content: bytes) -> Decoded:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    check_vtp(content)
    reader = vtkXMLPolyDataReader()
    reader.SetInputString(content)
    reader.ReadFromInputStringOn()
    with _refusing_complaints():
        reader.Update()
    space = vtkStringArray.SafeDownCast(reader.GetOutput().GetFieldData().GetAbstractArray("SPACE"))
    frame = space.GetValue(0) if space and space.GetNumberOfValues() else ""
    return _from_vtk(reader.GetOutput(), b"SPACE=" + _as_bytes(frame))


def encode_stl(surface: Surface) -> bytes:
    records = np.zeros(len(surface.triangles), _STL_TRIANGLE)
    records["normal"], records["corners"] = surface.triangle_normals, surface.vertices[surface.triangles]
    return _HEADER.encode().ljust(80) + len(records).to_bytes(4, "little") + records.tobytes()


def encode_obj(surface: Surface) -> bytes:
    stream = io.BytesIO()
    np.savetxt(stream, surface.vertices, "v %.9g %.9g %.9g", header=_HEADER)
    np.savetxt(stream, surface.triangles + 1, "f %d %d %d")
    return stream.getvalue()


def encode_ply(surface: Surface) -> bytes:
    header = (
        "ply\nformat binary_little_endian 1.0\ncomment SPACE=LPS\n"
        f"element vertex {len(surface.vertices)}\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face {len(surface.triangles)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    faces = np.zeros(len(surface.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, surface.triangles
    return header.encode() + surface.vertices.astype("<f4").tobytes() + faces.tobytes()


def encode_legacy_vtk(surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> bytes:
    from vtkmodules.vtkIOLegacy import vtkPolyDataWriter

    writer = vtkPolyDataWriter()
    writer.SetHeader(_HEADER)
    writer.SetFileTypeToBinary()
    writer.SetFileVersion(42)  # most other programs cannot read 5.1
    _write_to_memory(writer, to_polydata(surface, point_arrays))
    return _as_bytes(writer.GetOutputStdString())


def encode_vtp(surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> bytes:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    polydata, space, writer = to_polydata(surface, point_arrays), vtkStringArray(), vtkXMLPolyDataWriter()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    polydata.GetFieldData().AddArray(space)
    writer.SetCompressionLevel(1)
    _write_to_memory(writer, polydata)
    return _as_bytes(writer.GetOutputString())


def _write_to_memory(writer: Any, polydata: Any) -> None:
    writer.SetInputData(polydata)
    writer.WriteToOutputStringOn()
    if not writer.Write():
        raise RuntimeError(f"{writer.GetClassName()} failed.")


DECODERS: dict[str, Callable[[bytes], Decoded]] = {
    ".stl": decode_stl,
    ".ply": decode_ply,
    ".vtk": decode_legacy_vtk,
    ".vtp": decode_vtp,
    ".obj": decode_obj,
    ".off": decode_off,
    ".glb": decode_glb,
}
ENCODERS: dict[str, Callable[..., bytes]] = {
    ".stl": encode_stl,
    ".ply": encode_ply,
    ".vtk": encode_legacy_vtk,
    ".vtp": encode_vtp,
    ".obj": encode_obj,
}
