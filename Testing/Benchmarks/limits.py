"""Input just past every stated limit, given to `psm` under a cap on memory and time. Fails if one is not refused.

python Testing/Benchmarks/limits.py [WORD ...]

With words, only the cases whose titles hold one of them run. The files take up to 0.5 GB at a time.
"""

import gzip
import json
import shutil
import struct
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from common import print_table
from costs import command_cost

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.statismo import write_statismo
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.training.example import example

MOST_SECONDS, MOST_MEGABYTES = 10, 1500
VERTICES = 20_000_001
_POINTS = "complete ../model.h5 --landmarks ../marks.csv --points {} -o out"
_LANDMARKS = "complete ../model.h5 --landmarks {} -o out"
_SURFACE = "complete ../model.h5 --surface {} -o out"
_VIEW = "complete ../model.h5 --radiograph {} -o out"
_PIECES = " ".join(f"--surface ../scans/s{number}.ply" for number in range(13))
_PLY = f"ply\nformat {{}} 1.0\nelement vertex {VERTICES}\n" + "".join(f"property float {a}\n" for a in "xyz")


def repeated(start, line, count, end=""):
    return lambda path: path.write_bytes(start.encode() + line.encode() * count + end.encode())


def zeros(start, size):
    """Most file systems store nothing for them."""

    def write(path):
        with path.open("wb") as file:
            file.write(start if isinstance(start, bytes) else start.encode())
            file.truncate(file.tell() + int(size))

    return write


def named_points(count, name="p"):
    rows = np.random.default_rng(0).normal(0, 50, (count, 3)).round(2)
    return lambda path: path.write_text("".join(f"{name}{n},{x},{y},{z}\n" for n, (x, y, z) in enumerate(rows)))


def nifti(path):
    header = bytearray(352)
    struct.pack_into("<i36x8h14x2h2x8ff", header, 0, 348, 3, 1300, 1300, 1300, 1, 1, 1, 1, 2, 8, *[1.0] * 8, 352)
    header[344:348] = b"n+1\0"
    path.write_bytes(gzip.compress(header) + gzip.compress(bytes(1300**2 * 13)) * 100)


def glb(path):
    accessor, size = {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": VERTICES}, 12 * VERTICES
    text = json.dumps({"accessors": [accessor], "bufferViews": [{"byteLength": size}]}).encode().ljust(400)
    start = struct.pack("<4s3I4s", b"glTF", 2, 428 + size, 400, b"JSON") + text + struct.pack("<I4s", size, b"BIN")
    zeros(start, size)(path)


def statismo(modes, stored=True):
    def write(path):
        with h5py.File(path, "w") as file:
            write_statismo(file, model := psm.load_model(path.parent / "../model.h5"))
            del file["model/pcaBasis"], file["model/pcaVariance"], file["modelinfo"]
            file["model/pcaVariance"] = np.ones(modes, np.float32)
            shape = (model.mean.vertices.size if stored else 120_000, modes)
            file.create_dataset("model/pcaBasis", shape, np.float32, np.zeros(shape, np.float32) if stored else None)

    return write


def wide_model(path):
    rng, count = np.random.default_rng(0), 20_000
    mean = psm.Surface(rng.normal(0, 50, (count, 3)), np.arange(3 * count).reshape(-1, 3) % count)
    basis = np.zeros((3 * count, 840), np.float32)
    np.fill_diagonal(basis, np.linspace(2, 1, 840))
    psm.Prior(mean, basis).save(path)


def many_landmarks(path):
    model = psm.load_model(path.parent / "../model.h5")
    marks = {f"p{number}": Landmark(psm.Places.at_vertices([number % 900])) for number in range(1001)}
    (model := model.with_description(landmarks=marks)).save(path.with_name("many.h5"))
    psm.write_points(path, model.landmarks)


def definitions(count, length):
    def write(path):
        first, second, *_ = psm.load_model(path.parent / "../model.h5").landmarks
        formula = f"distance({first}, {second})".ljust(length - 4) + " * 1"
        path.write_text("".join(f'[m{number}]\nformula = "{formula}"\n' for number in range(count)))

    return write


def wide_picture(path):
    import SimpleITK as sitk

    sitk.WriteImage(sitk.Image(14_200, 14_200, sitk.sitkUInt8), path.with_suffix(".png"))
    path.write_text('{"image": "a.png", "pixel_mm": 0.1, "source_distance_mm": 1000}')


def categories(path):
    path.write_text("id,site\n" + "".join(f"s{number},town {chr(65 + number % 13)}\n" for number in range(26)))


CASES = {  # the file's name, its writer, the command, and words of the refusal
    "5.5 million points, CSV": (
        "a.csv",
        repeated("x,y,z\n", "-112.345,23.456,1034.567\n", 5_500_000),
        _POINTS,
        "limit",
    ),
    "5 million points and one, named": ("a.csv", repeated("", "P,1.5,2.5,3.5\n", 5_000_001), _POINTS, "limit"),
    "5.5 million points, markups": (
        "a.mrk.json",
        repeated('{"markups":[{"controlPoints":[', '{"position":[1.5,2.5,3.5]},', 5_500_000, "{}]}]}"),
        _POINTS,
        "limit",
    ),
    "5.5 million points, TPS": ("a.tps", repeated("LM3=5500000\n", "1.5 2.5 3.5\n", 5_500_000), _POINTS, "limit"),
    "a point list of 201 MB": ("a.csv", zeros("x,y,z\n", 201e6), _POINTS, "limit"),
    "100,001 listed landmarks": ("a.csv", named_points(100_001), _LANDMARKS, "limit"),
    "4 million listed landmarks": ("a.csv", repeated("", "P,1.5,2.5,3.5\n", 4_000_000), _LANDMARKS, "limit"),
    "1,001 landmarks that pair": ("a.csv", many_landmarks, "complete many.h5 --landmarks {} -o out", "limit"),
    "a radiograph of 202 million pixels": ("a.json", wide_picture, _VIEW, "limit"),
    "a radiograph's JSON of 21 MB": ("a.json", zeros("{", 21e6), _VIEW, "limit"),
    "a radiograph with 200,001 points": (
        "a.json",
        repeated('{"pixel_mm":0.1,"source_distance_mm":1000,"outline":[', "[[1.5,2.5]],", 200_000, "[[1,2]]]}"),
        _VIEW,
        "limit",
    ),
    "a mesh of 2.1 GB": ("a.stl", zeros(bytes(84), 2.1e9), _SURFACE, "limit"),
    "20 million vertices and one, binary PLY": (
        "a.ply",
        zeros(_PLY.format("binary_little_endian") + "end_header\n", 12 * VERTICES),
        _SURFACE,
        "limit",
    ),
    "the same, text PLY": (
        "a.ply",
        repeated(_PLY.format("ascii") + "end_header\n", "1.5 2.5 3.5\n", VERTICES),
        _SURFACE,
        "limit",
    ),
    "the same, OBJ": ("a.obj", repeated("", "v 1.5 2.5 3.5\n", VERTICES), _SURFACE, "limit"),
    "the same, OFF": ("a.off", repeated(f"OFF\n{VERTICES} 0 0\n", "1.5 2.5 3.5\n", VERTICES), _SURFACE, "limit"),
    "the same, VTK": (
        "a.vtk",
        zeros(f"# vtk DataFile Version 4.2\n\nBINARY\nDATASET POLYDATA\nPOINTS {VERTICES} float\n", 12 * VERTICES),
        _SURFACE,
        "limit",
    ),
    "the same, VTP": (
        "a.vtp",
        repeated(f'<VTKFile><PolyData><Piece NumberOfPoints="{VERTICES}">', "1.5 2.5 3.5\n", VERTICES, "</VTKFile>"),
        _SURFACE,
        "limit",
    ),
    "the same, GLB": ("a.glb", glb, _SURFACE, "limit"),
    "1,300³ voxels, NRRD": (
        "a.nrrd",
        zeros("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 1300 1300 1300\nencoding: raw\n\n", 1300**3),
        _SURFACE,
        "limit",
    ),
    "the same, compressed NIfTI": ("a.nii.gz", nifti, _SURFACE, "limit"),
    "a model of 10,001 modes": ("a.h5", statismo(10_001), "info {}", "limit"),
    "a basis of 1,080 million numbers": ("a.h5", statismo(9000, stored=False), "info {}", "limit"),
    "50.4 million numbers as JSON": ("a.h5", wide_model, "export {} --parts scalismo -o out", "too large"),
    "8,193 particles": (
        "a.particles",
        repeated("", "1.5 2.5 3.5\n", 8193),
        "import {0} {0} --template ../scans/s0.ply -o out.h5",
        "8,192",
    ),
    "a build of 200,001 vertices": ("a", Path.touch, "build ../scans --vertices 200001 -o out.h5", "200,000"),
    "a build of 199 vertices": ("a", Path.touch, "build ../scans --vertices 199 -o out.h5", "200,000"),
    "13 pieces": ("a", Path.touch, f"reduce ../model.h5 {_PIECES} -o out", "12"),
    "9 radiographs": (
        "a.json",
        repeated('{"pixel_mm":0.1,"source_distance_mm":1000,"outline":[', "[1.5,2.5],", 100, "[1,2]]}"),
        "complete ../model.h5" + 9 * " --radiograph {0}" + " -o out",
        "limit",
    ),
    "151 definitions": ("a.toml", definitions(151, 40), "name ../model.h5 --measurements {} -o out.h5", "150"),
    "a formula of 601 characters": (
        "a.toml",
        definitions(1, 601),
        "name ../model.h5 --measurements {} -o out.h5",
        "600",
    ),
    "a variable of 13 categories": ("a.csv", categories, "build ../scans --variables {} -o out.h5", "categories"),
    "a table of 201 MB": ("a.csv", zeros("id,age\n", 201e6), "build ../scans --variables {} -o out.h5", "limit"),
}


def main(chosen):
    rows, failures = [], []
    with tempfile.TemporaryDirectory() as name:
        (model := example(8, vertices=1000)[0]).save(Path(name, "model.h5"))
        psm.write_points(Path(name, "marks.csv"), model.landmarks)
        for number in range(26):
            psm.write_surface(Path(name, "scans", f"s{number}.ply"), model.sample(np.random.default_rng(number)))
        for title, (file, write, command, cause) in CASES.items():
            if chosen and not any(word in title for word in chosen):
                continue
            (folder := Path(name, "case")).mkdir()
            write(folder / file)
            cost = command_cost(
                *command.format(file).split(), folder=folder, most_seconds=MOST_SECONDS, most_megabytes=MOST_MEGABYTES
            )
            shutil.rmtree(folder)
            message = "".join(cost.messages.splitlines()[-1:]).removeprefix("psm: ")
            rows.append([title, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}", message])
            failures += [title] * (cost.exit_code != 2 or cause not in message)
    print_table(["input", "processor time, s", "peak memory, MB", "message"], rows)
    return f"Not refused as such: {'; '.join(failures)}." if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
