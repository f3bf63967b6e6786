"""Building with no landmarks, the groupwise step, calibration of an imported model, and scaling.

python Testing/Benchmarks/building.py [sets] [groupwise] [population] [imported] [scaling]

CPU times and memory come from `resource`, so this runs on Linux only.
"""

import os
import resource
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, SCORE_HEADER, Score, bones, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.correspondence.finding import find_correspondence
from PosteriorShapeModelLib.correspondence.landmark_transfer import carry_landmarks
from PosteriorShapeModelLib.correspondence.registration import folded
from PosteriorShapeModelLib.correspondence.scan_fit import sided
from PosteriorShapeModelLib.geometry.arrays import dot_rows
from PosteriorShapeModelLib.geometry.rigid import fit_rigid, motion_basis
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.training.build import model_from
from PosteriorShapeModelLib.training.recalibration import calibrate_on_scans
from support.small_models import noisy_points

SETS = ("femur-smir50", "femur-vsd", "vertebra-verse", "hippocampus-msd")


def cpu_seconds():
    return sum(os.times()[:4])


def unguided(name):
    """The correspondence and model with no landmarks, and the CPU time of both; the femora with the groupwise step."""

    def build():
        began = cpu_seconds()
        found = find_correspondence(bones(name).scans, groupwise=name == "femur-smir50")
        return found, model_from(found), cpu_seconds() - began

    return kept(f"{name}/unguided", build)


def pairwise_shapes(found):
    return found.shapes if found.pairwise is None else found.pairwise


def transfer_errors(data, found, shapes):
    """Each marked bone's mean miss, by landmarks whose places come from the other people."""
    assert found.mirrored == data.mirrored
    by_name, errors = dict(zip(found.names, shapes, strict=True)), []
    marks = {index: picks for index in range(len(data)) if (picks := data.landmarks(index))}
    for index, picks in marks.items():
        others = {data.names[other]: marks[other] for other in data.others(index) if other in marks}
        places = carry_landmarks(found.template, by_name, others).landmarks
        errors.append(np.mean([np.linalg.norm(places[n].place.interpolate(shapes[index]) - picks[n]) for n in picks]))
    return errors


def sets():
    rows = []
    for name in SETS:
        data, (found, _, seconds) = bones(name), unguided(name)
        shapes = pairwise_shapes(found)
        fits = [found.template.with_vertices(shape) for shape in shapes]
        scans = (data.scans[scan].transformed(sided(scan in found.mirrored)) for scan in found.names)
        distances = [
            (
                scan.closest(fit.vertices[fit.triangles].mean(axis=1)).distances.mean(),
                fit.closest(scan.vertices).distances.mean(),
            )
            for fit, scan in zip(fits, scans, strict=True)
        ]
        wrong = set(found.mirrored) ^ {scan for scan in found.names if scan.endswith("_L")}
        errors = transfer_errors(data, found, shapes)
        rows.append(
            [
                name,
                f"{len(found.names)} of {len(data.scans)}",
                f"{len(found.mirrored)} ({len(wrong)})",
                "{:.3f} / {:.3f}".format(*np.mean(distances, axis=0)),
                sum(folded(fit).sum() for fit in fits),
                f"{np.mean(errors):.2f} ({max(errors):.2f})" if errors else "none",
                f"{seconds:.0f}",
            ]
        )
    header = [
        "set",
        "used",
        "mirrored (wrongly)",
        "to / from the scan, mm",
        "folds",
        "landmarks, mm (worst bone)",
        "CPU s",
    ]
    print_table(header, rows)
    vsd = bones("femur-vsd")
    medians = [vsd.landmarks(index) for index in range(len(vsd))]
    spread = [
        np.linalg.norm(pick - medians[index][name]) for index in range(len(vsd)) for name, pick in vsd.picks(index)
    ]
    print(f"A pick of a femur-vsd rater lies {np.mean(spread):.2f} mm from the median of the 20 picks, on average.\n")


def surface_error(training, template, start, scan):
    """How near the span of aligned shapes comes to a raw scan; `start` is a first guess in the scan's frame."""
    mean, shape, some = training.mean(axis=0), start, slice(None, None, 3)
    modes = np.vstack([(training - mean)[1:].reshape(len(training) - 1, -1), motion_basis(mean - mean.mean(axis=0)).T])
    modes = modes.reshape(len(modes), -1, 3)
    for _ in range(6):
        back, found = fit_rigid(shape, mean), scan.closest(shape[some], 3)
        normals = back.rotate(template.with_vertices(shape).normals[some])
        weights = np.linalg.lstsq(
            dot_rows(modes[:, some], normals).T, dot_rows(back(found.points) - mean[some], normals)
        )[0]
        shape = back.inverse(mean + np.tensordot(weights, modes, 1))
    return scan.closest(shape, 3).distances.mean()


def groupwise(folds=2):
    data, (found, _, _) = bones("femur-smir50"), unguided("femur-smir50")
    aligned = psm.align_shapes(found.pairwise)
    errors = [
        surface_error(np.delete(aligned, index, axis=0), found.template, shape, data.scan(index))
        for index, shape in enumerate(found.pairwise)
    ]
    print(f"Leave-one-out generalisation of the default, on surfaces: {np.mean(errors):.3f} mm")
    print("Description length of all 40: {:.1f} before, {:.1f} after.".format(*found.description_lengths))
    misses = (np.mean(transfer_errors(data, found, shapes)) for shapes in (found.pairwise, found.shapes))
    print("Landmark transfer: {:.2f} mm before, {:.2f} mm after.\n".format(*misses))

    measures, scores = defaultdict(list), defaultdict(Score)
    for fold in range(folds):
        tested = range(fold, len(data), folds)
        trained = [index for index in range(len(data)) if index not in tested]
        scans, marks = ({data.names[index]: of(index) for index in trained} for of in (data.scan, data.landmarks))
        after = kept(f"femur-smir50/groupwise-{fold}", lambda s=scans: find_correspondence(s, groupwise=True))
        models = {}
        for method, one in {
            "pairwise": replace(after, shapes=after.pairwise, pairwise=None),
            "groupwise": after,
        }.items():
            carried = carry_landmarks(one.template, dict(zip(one.names, one.shapes, strict=True)), marks)
            models[method] = model_from(replace(one, landmarks=carried.landmarks))
        posed = []
        for index in tested:
            scan, picks = data.scan(index), data.landmarks(index)
            three = psm.Landmarks({name: picks[name] for name in ("L0", "L2", "L5")})
            points = psm.SurfacePoints(noisy_points(scan, 51, np.random.default_rng(index)), 0.5)
            for method, model in models.items():
                scores[method, "6 landmarks"].add(model.condition(psm.Landmarks(picks), mirror=False), scan)
                posterior = model.condition(three, points, mirror=False)
                scores[method, "3 landmarks + 51 points"].add(posterior, scan)
                start = posterior.mean.vertices
                measures[method, "generalisation"].append(surface_error(model.training_shapes, model.mean, start, scan))
            posed.append(scan.transformed(fit_rigid(start, model.mean.vertices)))
        for method, model in models.items():
            # The same mixtures of the training shapes for both, so that chance does not decide.
            mixtures = np.random.default_rng(fold).standard_normal((30, len(trained))) / np.sqrt(len(trained))
            for weights in mixtures:
                sample = model.instance(weights @ model.scores).vertices[::20]
                measures[method, "specificity"].append(min(scan.closest(sample, 2).distances.mean() for scan in posed))
    rows = []
    for measure in ("generalisation", "specificity"):
        before, after = (np.array(measures[method, measure]) for method in ("pairwise", "groupwise"))
        change = f"{np.mean(after - before):+.4f} ± {np.std(after - before, ddof=1) / np.sqrt(len(after)):.4f}"
        rows.append([measure, f"{before.mean():.3f}", f"{after.mean():.3f}", change])
    print_table(["mm", "pairwise", "groupwise", "change ± SE"], rows)
    print_table(["correspondence", "given", *SCORE_HEADER], [[*key, *score.cells] for key, score in scores.items()])


def population():
    """The model of femur-smir50 completes the marked bones of femur-vsd, from one rater's picks and from points."""
    vsd, (found, _, _) = bones("femur-vsd"), unguided("femur-smir50")
    model = model_from(replace(found, shapes=found.pairwise, pairwise=None))
    marks = {vsd.names[index]: picks for index in range(len(vsd)) if (picks := vsd.landmarks(index))}
    scans = {name: vsd.scan(vsd.names.index(name)) for name in marks}
    # These landmarks are not those of femur-smir50, so the other people's bones show where they lie on its mesh.
    fitted = find_correspondence(scans, reference=model.mean, vertices=len(model.mean.vertices))
    shapes, scores = dict(zip(fitted.names, fitted.shapes, strict=True)), defaultdict(Score)
    for name, scan in scans.items():
        index = vsd.names.index(name)
        others = {other: marks[other] for other in marks if vsd.person(vsd.names.index(other)) != vsd.person(index)}
        marked = model.with_description(landmarks=carry_landmarks(model.mean, shapes, others).landmarks)
        picks, rng = dict(vsd.picks(index)), np.random.default_rng(index)
        spread = [list(marked.landmarks)[k] for k in spread_subset(np.array(list(marked.landmarks.values())), 6)]
        six = psm.Landmarks({key: picks[key] for key in spread})
        tasks = {"6 landmarks": [six], "22 landmarks": [psm.Landmarks(picks)]}
        for count in (24, 51):
            tasks[f"6 landmarks + {count} points"] = [six, psm.SurfacePoints(noisy_points(scan, count, rng), 0.5)]
        for title, evidence in tasks.items():
            scores[title].add(marked.condition(*evidence, mirror=False), scan)
    print_table(["given", *SCORE_HEADER], [[title, *score.cells] for title, score in scores.items()])


def imported():
    """scalismo's analytic femur model, calibrated on femora 35 to 39 and tried on 00 to 19."""
    data, folder = bones("femur-smir50"), DATA / "models"
    model = psm.load_model(folder / "scalismo-femur-gp50.h5")
    for name, position in psm.read_points(DATA / "femur-smir50" / "reference" / "femur.json").by_name().items():
        model = model.with_landmark(name, model.mean.closest(position).points[0])
    models = {"as imported": model, "calibrated": calibrate_on_scans(model, [data.scan(i) for i in range(35, 40)])}
    scores = defaultdict(Score)
    for index in range(20):
        scan, marks = data.scan(index), psm.Landmarks(data.landmarks(index))
        points = psm.SurfacePoints(noisy_points(scan, 51, np.random.default_rng(index)), 0.5)
        for title, each in models.items():
            scores[title, "6 landmarks"].add(each.condition(marks, mirror=False), scan)
            scores[title, "6 landmarks + 51 points"].add(each.condition(marks, points, mirror=False), scan)
    print_table(["model", "given", *SCORE_HEADER], [[*key, *score.cells] for key, score in scores.items()])


def resident_mb(pid):
    """Of a process and its children together."""
    try:
        children = [
            c for task in Path(f"/proc/{pid}/task").iterdir() for c in (task / "children").read_text("utf-8").split()
        ]
        pages = int(Path(f"/proc/{pid}/statm").read_text("utf-8").split()[1])
    except OSError:
        return 0
    return pages * resource.getpagesize() / 2**20 + sum(map(resident_mb, children))


def scaling():
    sizes = (40, 5000, True), (400, 5000, True), (40, 50_000, True), (400, 50_000, False)
    rng, rows = np.random.default_rng(0), []
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.ply") for number in range(400)]
        for file, bone in zip(files, psm.synthetic_femora(400, rng, vertices=500), strict=True):
            psm.write_surface(file, bone.as_scan(rng).surface)
        for count, vertices, step in sizes:
            options = [
                "--vertices",
                str(vertices),
                *["--groupwise"] * step,
                "-o",
                Path(folder, f"{count}-{vertices}.h5"),
            ]
            began, peak = cpu_seconds(), 0
            command = [sys.executable, "-m", "PosteriorShapeModelLib", "build", *files[:count], *options]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=sys.stderr) as build:
                while build.poll() is None:
                    peak = max(peak, resident_mb(build.pid))
                    time.sleep(0.1)
            assert build.returncode == 0
            rows.append([count, vertices, step, f"{cpu_seconds() - began:.0f}", f"{peak:.0f}"])
            print(*rows[-1], file=sys.stderr, flush=True)
    print_table(["synthetic scans", "vertices", "groupwise", "CPU s", "peak memory of all processes, MB"], rows)


if __name__ == "__main__":
    parts = {"sets": sets, "groupwise": groupwise, "population": population, "imported": imported, "scaling": scaling}
    for part in sys.argv[1:] or parts:
        parts[part]()
