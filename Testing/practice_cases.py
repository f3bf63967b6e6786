"""Simulated patients for the manual's walk-throughs, made from one person of each installed catalogue model.

python run.py practice [FOLDER]
"""

import json
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.installed import installed_path
from support.fractures import fractured
from support.fragments import UP, Slab, with_bump
from support.malunions import healed
from support.simulated_radiographs import Setup, cortex_of, write_dicom

MEDIALLY = np.array([1.0, 0.0, 0.0])  # for a right bone, in LPS


def both_sides(model, person):
    """The model's copies of that person's right and left bone. It keeps the left one mirrored."""
    names = [scan["name"] for scan in model.description.records["build"]["scans"]]
    right, left = (
        model.mean.with_vertices(model.training_shapes[names.index(name)])
        for side in ("right", "left")
        for name in names
        if name.startswith(person) and name.endswith(side)
    )
    return right, left.transformed(psm.Rigid(np.eye(3), 200 * MEDIALLY) @ psm.Rigid.mirror())


def femur_cases(model):
    bone, other = both_sides(model, "C07")
    groove = bone.closest(bone.vertices[model.regions["trochlea"]].mean(axis=0)).points[0]
    yield "left-femur.stl", other
    yield "stump.stl", Slab(bone, UP, 0, 0.65).broken(np.random.default_rng(0), voxel_mm=1.0, cortex_mm=5)
    yield "knee.seg.nrrd", Slab(with_bump(bone, groove, 18, 6), UP, 0, 0.25).label_map((0.6, 0.6, 1.0))
    grid = Slab(bone, UP, 0, 0.3).label_map((1.0, 1.0, 1.0), margin=20)
    centre = bone.closest(
        model.mean.closest(model.landmarks["lateral epicondyle"]).places.interpolate(bone.vertices) + 30 * UP
    ).points
    tumour = np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre, axis=-1) < 17
    yield "tumour-knee.seg.nrrd", grid.with_voxels(grid.voxels | tumour)
    yield "tumour.seg.nrrd", grid.with_voxels(tumour.view(np.uint8))
    yield "crooked.stl", healed(bone, -UP, 0.5, bend=15, towards=MEDIALLY).surface
    pieces = fractured(bone, 3, np.random.default_rng(2), reach=15).pieces
    yield from zip(
        ("proximal.stl", "middle.stl", "distal.stl"), sorted(pieces, key=lambda it: -it.centroid @ UP), strict=True
    )
    landmarks = {name: bone.positions_at(mark.place)[0] for name, mark in model.description.landmarks.items()}
    yield from radiographs_of(bone, landmarks, np.random.default_rng(1))


def radiographs_of(bone, landmarks, rng):
    """As DICOM files with a ball of 25 mm, and as JSON files in which the clicks are made already."""
    names = ("superior head", "lesser trochanter", "distal medial condyle", "distal lateral condyle")
    for view in ("AP", "lateral"):
        setup, stem = Setup.aimed_at(bone.vertices, view, rng, off_deg=4), view.lower()
        image, ball = setup.with_ball(setup.image([(bone, cortex_of(bone, UP))], rng), bone, rng)
        clicks = setup.clicks({name: landmarks[name] for name in names}, rng, 2.0)
        content = {
            "image": f"{stem}.dcm",
            "landmarks": {name: pixel.round().tolist() for name, pixel in clicks.items()},
            "ball": {
                "centre": ball.mean(axis=0).round(1).tolist(),
                "diameter_px": round(np.ptp(ball[:, 1]), 1),
                "diameter_mm": 25,
            },
        }
        yield f"{stem}.dcm", partial(write_dicom, image=image, setup=setup)
        yield f"{stem}.json", partial(Path.write_text, data=json.dumps(content, indent=2))


def hip_cases(model):
    """The socket is worn by the path of a ball of its size, 15 mm upwards."""
    bone, other = both_sides(model, "z001")
    socket = bone.vertices[model.regions["lunate surface"]]
    centre = np.linalg.lstsq(np.column_stack([2 * socket, np.ones(len(socket))]), (socket**2).sum(axis=1))[0][:3]
    radius, grid = np.linalg.norm(socket - centre, axis=1).mean(), Slab(bone, UP, 0, 1).label_map((1.0, 1.0, 1.0))
    inside, voxels = np.argwhere(grid.voxels), grid.voxels.copy()
    offsets = grid.to_lps(inside) - centre
    voxels[tuple(inside[np.linalg.norm(offsets - np.outer((offsets @ UP).clip(0, 15), UP), axis=1) < radius].T)] = 0
    yield "worn-hip.seg.nrrd", grid.with_voxels(voxels)
    yield "left-hip.stl", other


def main(folder="practice"):
    for name, cases in (("femur", femur_cases), ("hip", hip_cases)):
        if not installed_path(name).is_file():
            print(f"For the cases of the {name}, first run: psm models get {name}")
            continue
        for file, case in cases(psm.load_model(installed_path(name))):
            if callable(case):
                case(Path(folder, file))
            else:
                (psm.write_surface if isinstance(case, psm.Surface) else psm.write_volume)(Path(folder, file), case)
            print("Wrote", Path(folder, file))


if __name__ == "__main__":
    main(*sys.argv[1:])
