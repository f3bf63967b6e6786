"""Segmenting femora: in CT-like volumes simulated from femur-smir50, and in the real scan ct-pelvis.

Bones 00 to 19 build the atlas and 30 to 39 test it. Time and memory are those of a whole `psm` process
that writes all its files, so this needs Linux. Pictures of the pelvis go to benchmark-results/.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import DATA, RESULTS, SCORE_HEADER, Score, print_table
from costs import command_cost

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.atomic import write_bytes
from PosteriorShapeModelLib.files.images import read_volume, write_volume
from PosteriorShapeModelLib.files.models import load_atlas
from PosteriorShapeModelLib.geometry.sampling import contains, cropped
from PosteriorShapeModelLib.geometry.volume import surface_of
from PosteriorShapeModelLib.images.segmenting import segment
from PosteriorShapeModelLib.report.slices import Outline, slice_picture
from support.simulated_clicks import corrective_click, dice, hip_landmarks
from support.simulated_ct import simulated_scan

TRAINING, TESTED = range(20), range(30, 40)
ATLAS = RESULTS / "femur-smir50" / "atlas.h5"
LANDMARK_SD_MM = 2.0


def scan(number):
    folder = DATA / "femur-smir50"
    landmarks = dict(sorted(psm.read_points(folder / f"landmarks/{number:02}.json").by_name().items()))
    return simulated_scan(
        psm.read_surface(folder / f"meshes/{number:02}.ply"), landmarks, np.random.default_rng(number)
    )


def run(*arguments):
    """The CPU seconds and the peak gigabytes of a psm command, with its workers."""
    cost = command_cost(*arguments)
    assert cost.exit_code == 0, cost.messages
    return cost.seconds, cost.megabytes / 1000


def build(folder):
    for number in TRAINING:
        each = scan(number)
        write_volume(folder / "images" / f"{number:02}.nii", each.image)
        write_volume(folder / "labels" / f"{number:02}.nrrd", each.label)
        psm.write_points(folder / "landmarks" / f"{number:02}.mrk.json", each.landmarks)
    folders = [f"--{kind}={folder / kind}" for kind in ("images", "labels", "landmarks")]
    seconds, gigabytes = run("build-atlas", *folders, "--side=right", "-o", ATLAS)
    print(f"Built in {seconds:.0f} CPU s and {gigabytes:.2f} GB; the file has {ATLAS.stat().st_size / 1e6:.0f} MB.\n")


def simulated(atlas, folder):
    rows, costs, unseen_part, vouched_part = {}, [], Score(), Score()

    def add(title, each, label, posterior, box=..., where=slice(None)):
        dices, leaks, score = rows.setdefault(title, ([], [], Score()))
        truth, socket = each.label.voxels[box], each.socket.voxels[box]
        dices.append(dice(label.voxels, truth))
        leaks.append(int(np.count_nonzero(socket & (label.voxels > 0))))
        score.add(posterior, each.surface, where)

    for number in TESTED:
        each, rng = scan(number), np.random.default_rng(number)
        picks = {name: point + rng.normal(0, LANDMARK_SD_MM, 3) for name, point in each.landmarks.items()}
        write_volume(folder / "ct.nii", each.image)
        psm.write_points(folder / "picks.mrk.json", picks)
        given = "--landmarks", folder / "picks.mrk.json", "--landmark-sd", LANDMARK_SD_MM
        costs.append(run("segment", ATLAS, folder / "ct.nii", *given, "-o", folder / "out"))
        add("default", each, read_volume(folder / "out/label.nrrd"), psm.load_model(folder / "out/posterior.h5"))
        for method in ("information", "distance") if number in TESTED[:4] else ():
            result = segment(atlas, each.image, psm.Landmarks(picks, LANDMARK_SD_MM), method=method)
            add(f"{method}, first 4 bones", each, result.label, result.posterior)
        box = slice(0, None), slice(0, None), slice(each.image.shape[2] - 160, None)
        top = cropped(each.image, box)
        result = segment(atlas, top, psm.Landmarks(dict(list(picks.items())[:3]), LANDMARK_SD_MM))
        shown = contains(top, result.surface.vertices)
        add("default, top 138 mm, 3 landmarks", each, result.label, result.posterior, box, shown)
        for score in (unseen_part, vouched_part) if result.posterior.calibrated else (unseen_part,):
            score.add(result.posterior, each.surface, ~shown)
    table = [
        [title, f"{np.mean(dices):.3f}", f"{min(dices):.3f}", max(leaks), *score.cells]
        for title, (dices, leaks, score) in rows.items()
    ]
    table.append(["the rest of those bones, predicted", "–", "–", "–", *unseen_part.cells])
    table.append([f"of the {len(vouched_part.cases)} that claim to be calibrated", "–", "–", "–", *vouched_part.cells])
    print_table(["method", "Dice", "worst", "most voxels in the socket", *SCORE_HEADER], table)
    print("psm segment took at most {:.1f} CPU s and {:.2f} GB.\n".format(*np.max(costs, axis=0)))


def real(atlas):
    image, labels = (read_volume(DATA / "ct-pelvis" / f"{name}.nii.gz") for name in ("ct", "labels"))
    rows, window = [], image.with_voxels(image.voxels.clip(-200, 1000))
    for side, value, hip in (("right", 76, 78), ("left, with a nail", 75, 77)):
        truth, rng = labels.with_voxels(labels.voxels == value), np.random.default_rng(value)
        outline, (fovea, trochanter) = surface_of(truth), hip_landmarks(labels, value)
        results = {"the side": segment(atlas, image, mirror=value == 75)}
        rough = psm.Landmarks({"L0": fovea, "L2": trochanter}, 8)
        result = results["and 2 rough landmarks"] = segment(atlas, image, rough, mirror=value == 75)
        for _ in range(10):
            result = result.corrected(psm.SurfacePoints([corrective_click(outline, result.surface, image, rng)]))
        results["and 10 clicks"] = result
        for given, result in results.items():
            voxels = result.label.voxels > 0
            told = "failed" if result.failed else "passed" if result.posterior.calibrated else "unlike the atlas"
            in_hip = np.count_nonzero(voxels & (labels.voxels == hip))
            rows.append([side, given, f"{dice(voxels, truth.voxels):.3f}", in_hip, told])
            outlines = [Outline(result.surface, label="fit"), Outline(outline, "#33cc33", "the scan's label")]
            picture = slice_picture(window, outlines, 0.72 * fovea + 0.28 * trochanter, 70)
            write_bytes(RESULTS / "ct-pelvis" / f"{value} {given}.png", picture)
    print_table(["femur", "given", "Dice", "voxels in the hip bone", "the fit says"], rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        if not ATLAS.exists():
            build(Path(folder))
        atlas = load_atlas(ATLAS)
        simulated(atlas, Path(folder))
    real(atlas)


if __name__ == "__main__":
    main()
