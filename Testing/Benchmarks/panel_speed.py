"""How long each click holds Slicer's main thread, and how soon the views follow a drag, in the application.

    xvfb-run -s "-screen 0 1600x1000x24" python Testing/Benchmarks/panel_speed.py /path/to/Slicer [PART ...]

This prepares real femora and a simulated CT; panel_clicks.py then drives the application with the X server's mouse.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import segmenting_femur
from common import RESULTS, ROOT, bones
from speed_inputs import prepared, subdivided

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.images import write_volume
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.geometry.sampling import grid_around
from PosteriorShapeModelLib.geometry.volume import rasterise
from support.fragments import Slab, long_axis, with_bump

INPUTS = RESULTS / "panel"
CT_SHAPE = (512, 512, 600)


def fine_model(femora):
    """Of all bones but the first, with each triangle cut in four."""
    shapes = [subdivided(femora.template.with_vertices(shape)) for shape in femora.shapes[1:]]
    landmarks = {name: Landmark(shapes[0].closest(point).places) for name, point in femora.landmarks(1).items()}
    return psm.train_model([shape.vertices for shape in shapes], shapes[0].triangles, landmarks=landmarks)


def prepare():
    femora = bones("femur-smir50")
    fine_model(femora).save(INPUTS / "femur.h5")
    bone, landmarks = femora.scan(0), femora.landmarks(0)
    psm.write_points(INPUTS / "landmarks.mrk.json", landmarks)
    points = bone.scattered_points(50)
    psm.write_points(INPUTS / "points.mrk.json", {f"P{number}": point for number, point in enumerate(points)})
    part = closed(Slab(bone, long_axis(bone, landmarks["L0"]), 0, 0.7).opened())
    psm.write_surface(INPUTS / "distal.stl", part)
    part = with_bump(part, landmarks["L3"], 18, 6)
    write_volume(INPUTS / "diseased.nrrd", rasterise(part, grid_around(part.vertices, 0.8, 5)))
    psm.write_surface(INPUTS / "whole.stl", bone)
    for number in range(1, 5):
        psm.write_surface(INPUTS / "scans" / f"{number}.ply", femora.scan(number))


def prepare_image():
    if not segmenting_femur.ATLAS.exists():
        with tempfile.TemporaryDirectory() as folder:
            segmenting_femur.build(Path(folder))
    scan = segmenting_femur.scan(30)
    psm.write_points(INPUTS / "ct.mrk.json", scan.landmarks)
    before = np.subtract(CT_SHAPE, scan.image.shape) // 2
    margins = np.column_stack([before, np.subtract(CT_SHAPE, scan.image.shape) - before])
    matrix = scan.image.index_to_lps @ psm.Rigid(translation=-before.astype(float)).matrix
    voxels = np.pad(scan.image.voxels.astype(np.int16), margins, constant_values=-1000)
    write_volume(INPUTS / "ct.nii", psm.Volume(voxels, matrix))


def main():
    parts = sys.argv[2:]
    if not (INPUTS / "scans").exists():
        prepare()
    if not (INPUTS / "ct.nii").exists() and "from_an_image" in (parts or ["from_an_image"]):
        prepare_image()
    prepared("large")
    script = Path(__file__).with_name("panel_clicks.py")
    options = ["--no-splash", "--additional-module-paths", ROOT / "PosteriorShapeModel", "--python-script", script]
    environment = {**os.environ, "PSM_BENCHMARK_RESULTS": str(RESULTS), "PSM_BENCHMARK_PARTS": " ".join(parts)}
    environment["LP_NUM_THREADS"] = "0"  # or llvmpipe draws in threads whose time the main thread's clock misses
    sys.exit(subprocess.call([sys.argv[1], *options], env=environment))


if __name__ == "__main__":
    main()
