"""Every job through the library and the command line, on a small and a large input, beside a peer or a baseline.

python Testing/Benchmarks/speed.py [jobs] [files] [live] [model] [WORD ...]

Times are processor time on one thread, with that of any workers. With words, only the jobs whose titles hold one of
them run. The peer needs `pip install rustcpd`.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", VTK_SMP_MAX_THREADS="1")

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import speed_baselines as plain
from common import DATA, print_table
from costs import command_cost, python_cost, seconds_of
from speed_inputs import FOLDER, SIZES, femur_model, prepared

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.comparing.comparison import PERMUTATIONS
from PosteriorShapeModelLib.geometry.rigid import fit_rigid

_IMPORTS = "import numpy, h5py, vtkmodules.vtkIOXML, matplotlib.figure, matplotlib.backends.backend_agg, slicer"


@dataclass(frozen=True)
class Job:
    """`command` runs in the folder of the inputs and writes all its files; `call` has its inputs in memory."""

    title: str
    given: str
    command: str
    call: Callable
    peer: str
    peer_call: Callable
    repeats: int = 1


def fresh(surface):
    """Without the search trees and normals of an earlier job."""
    return psm.Surface(surface.vertices, surface.triangles)


def count(*surfaces):
    return f"{float(f'{sum(len(surface.vertices) for surface in surfaces):.2g}'):,.0f} vertices"


def rigid(matrix):
    return psm.Rigid(matrix[:3, :3], matrix[:3, 3])


def jobs_of_a_patient(folder):
    model, marks = psm.load_model(folder / "femur.h5"), psm.read_landmarks(folder / "landmarks.csv")
    whole, other, third, lesion, crooked = (
        psm.read_surface(folder / f"{name}.ply") for name in ("whole", "other", "third", "lesion", "crooked")
    )
    points, pose = psm.read_points(folder / "points.csv").points, rigid(np.load(folder / "pose.npy"))
    pieces = [psm.read_surface(path) for path in sorted((folder / "pieces").iterdir())]
    motions = map(rigid, np.load(folder / "motions.npy"))
    in_place = [piece.transformed(motion.inverse) for piece, motion in zip(pieces, motions, strict=True)]
    completion = psm.complete_surface(model, fresh(third))  # what is kept for each model is then at hand
    opposite = psm.complete_surface(model, fresh(other)).posterior.mean.vertices
    mirrored = other.transformed(fit_rigid(opposite, pose(model.mean.vertices), mirror=True))
    halves = [crooked.subset(side * (crooked.vertices - crooked.centroid)[:, 2] > 0) for side in (1, -1)]
    cpd, icp = "rustcpd, given the pose", "ICP onto the mirrored side, from the right place"

    def by_cpd(points):
        return cpd, partial(plain.rustcpd_completion, model, points, pose)

    def planned(surface):
        plan = psm.plan_surface(model, fresh(surface))
        assert plan.abnormal
        return plan.posterior.normal_sd

    complete = "complete femur.h5"
    yield Job(
        "Complete from landmarks",
        f"6; a model of {count(model.mean)}",
        f"{complete} --landmarks landmarks.csv",
        lambda: model.condition(marks).normal_sd,
        "the textbook posterior",
        plain.textbook_for(model, marks),
        repeats=5,
    )
    yield Job(
        "Complete from points",
        f"{len(points):,}",
        f"{complete} --landmarks landmarks.csv --points points.csv",
        lambda: model.condition(marks, psm.SurfacePoints(points)).normal_sd,
        *by_cpd(points),
    )
    yield Job(
        "Complete a third of a femur",
        count(third),
        f"{complete} --surface third.ply --only mean.vtp",
        lambda: psm.complete_surface(model, fresh(third)).posterior.normal_sd,
        *by_cpd(third.vertices),
    )
    yield Job(
        "Its missing piece, as a solid",
        count(third),
        f"{complete} --surface third.ply",
        partial(psm.missing_piece, completion),
        "a difference of 1 mm voxels",
        partial(plain.voxel_difference, completion.posterior.mean, third),
    )
    yield Job(
        "Complete with the other side",
        count(third, other),
        f"{complete} --surface third.ply --other-side other.ply",
        lambda: psm.complete_surface(model, fresh(third), psm.OtherSide(fresh(other))).posterior.normal_sd,
        icp,
        partial(plain.icp, [third], mirrored),
    )
    yield Job(
        "Find and plan a lesion",
        count(lesion),
        "plan femur.h5 --surface lesion.ply",
        partial(planned, lesion),
        *by_cpd(lesion.vertices),
    )
    yield Job(
        "Plan a correction",
        count(crooked),
        "plan femur.h5 --surface crooked.ply",
        partial(planned, crooked),
        icp,
        partial(plain.icp, halves, mirrored),
    )
    yield Job(
        "Reduce a fracture",
        f"{len(pieces)} pieces, {count(*pieces)}",
        "reduce femur.h5 " + " ".join(f"--surface pieces/{number}.ply" for number in range(len(pieces))),
        lambda: psm.reduce_pieces(model, list(map(fresh, pieces))).posterior.normal_sd,
        icp,
        partial(plain.icp, in_place, mirrored),
    )
    views = [psm.read_radiograph(folder / f"{view}.json") for view in ("AP", "lateral")]
    yield Job(
        "Complete from two radiographs",
        "{1:,} × {0:,} pixels".format(*views[0].image.values.shape),
        f"{complete} --radiograph AP.json --radiograph lateral.json",
        lambda: model.condition(*views).normal_sd,
        "reading them and Canny's edges, with no fit",
        partial(plain.canny, [folder / "AP.dcm", folder / "lateral.dcm"]),
    )
    cases = list(map(psm.read_landmarks, (folder / "cases").iterdir()))
    textbooks = [plain.textbook_for(model, marks)] * len(cases)
    yield Job(
        "A batch, the means alone",
        f"{len(cases)} cases",
        "batch femur.h5 --landmarks cases --only mean.vtp",
        lambda: [model.condition(case).normal_sd for case in cases],
        "the textbook posterior",
        lambda: [len(posterior()) for posterior in textbooks],
    )


def read_all(folder, read):
    return {path.name: read(path) for path in sorted(folder.iterdir())}


def jobs_of_cohorts(folder):
    scans, unseen = (read_all(folder / name, psm.read_surface) for name in ("scans", "unseen"))
    cohort, groups = psm.load_model(folder / "cohort.h5"), psm.read_table(folder / "groups.csv").columns
    images, labels = (read_all(folder / name, psm.read_volume) for name in ("images", "labels"))
    atlas, image = psm.load_atlas(FOLDER / "atlas.h5"), psm.read_volume(folder / "image.nrrd")
    first, *others = images.values()
    yield Job(
        "Build a model",
        f"{len(scans)} scans",
        "build scans",
        partial(psm.build_model, scans),
        "rustcpd, for one of the scans",
        partial(plain.rustcpd_registration, cohort.mean, list(scans.values())[:1]),
    )
    yield Job(
        "Calibrate on other scans",
        f"{len(unseen)} scans",
        "calibrate cohort.h5 unseen",
        partial(psm.calibrate_on_scans, cohort, unseen),
        "rustcpd, for one of the scans",
        partial(plain.rustcpd_registration, cohort.mean, list(scans.values())[:1]),
    )
    yield Job(
        "Evaluate",
        f"{len(cohort.scores)} shapes",
        "evaluate cohort.h5",
        partial(psm.evaluate, cohort),
        "leave-one-out PCA, with no trials",
        partial(plain.leave_one_out_pca, cohort.training_shapes),
    )
    yield Job(
        "Compare two groups",
        f"{len(cohort.scores)} shapes",
        "compare cohort.h5 --variables groups.csv --by group",
        lambda: psm.compare(cohort, "group", columns=groups).map,
        "permuted t-tests in numpy",
        partial(plain.permuted_t_tests, cohort, np.equal(groups["group"], "a"), PERMUTATIONS),
    )
    yield Job(
        "Build an atlas",
        f"{len(images)} images",
        "build-atlas --images images --labels labels",
        partial(psm.build_atlas, images, labels),
        "SimpleITK's demons, onto one of them",
        partial(plain.demons, first, others),
    )
    yield Job(
        "Segment",
        " × ".join(map(str, image.shape)),
        "segment ../atlas.h5 image.nrrd",
        lambda: psm.segment(atlas, image).label,
        "SimpleITK's demons, with the centres together",
        partial(plain.demons, first, [image]),
    )


def figure(seconds):
    return np.format_float_positional(seconds, 2 if seconds < 10 else 3, fractional=False, trim="-")


def checked(cost):
    assert cost.exit_code == 0, cost.messages
    return [figure(cost.seconds), f"{cost.megabytes:.0f}"]


def cost_of_command(words, folder):
    with tempfile.TemporaryDirectory() as output:
        name = "out.h5" if words[0] in ("build", "build-atlas", "calibrate", "import", "name") else "out"
        written = [] if words[0] in ("info", "--help") else ["-o", Path(output, name)]
        return checked(command_cost(*words, *written, folder=folder))


def jobs(words):
    rows = {}
    for size in SIZES:
        folder = prepared(size)
        for job in (*jobs_of_a_patient(folder), *jobs_of_cohorts(folder)):
            if words and not any(word in job.title for word in words):
                continue
            try:
                peer = figure(seconds_of(job.peer_call, job.repeats))
            except ImportError:
                peer = "not installed"
            ours, command = figure(seconds_of(job.call, job.repeats)), cost_of_command(job.command.split(), folder)
            own = rows.setdefault(job.title, [])
            own.append(["" if own else job.title, job.given, ours, *command, "" if own else job.peer, peer])
            print(size, job.title, *own[-1][1:], file=sys.stderr, sep=" | ")
    header = ["Job", "Input", "Library, s", "Command, s", "Its memory, MB", "Beside it", "Its time, s"]
    print_table(header, [row for own in rows.values() for row in own])


def files():
    rows = []
    for name, peer, peer_call in (
        ("whole.stl", "VTK's reader", plain.vtk_reading),
        ("whole.obj", "VTK's reader", plain.vtk_reading),
        ("points.csv", "numpy.loadtxt", partial(np.loadtxt, delimiter=",")),
        ("label.nrrd", "VTK's contour and smoothing", plain.smoothed_contour),
    ):
        for path in (prepared(size) / name for size in SIZES):
            read = psm.read_points if name == "points.csv" else psm.read_surface
            given = f"{len(read(path)):,} points" if name == "points.csv" else count(read(path))
            times = (figure(seconds_of(partial(each, path))) for each in (read, peer_call))
            rows.append([path.suffix, given, next(times), peer, next(times)])
    print_table(["File", "Holds", "Reading it, s", "Beside it", "Its time, s"], rows)
    label, folder = prepared("large") / "label.nrrd", prepared("small")
    size, reading = sitk.ReadImage(label).GetSize(), figure(seconds_of(partial(sitk.ReadImage, label), 3))
    memory = python_cost("-c", f"from PosteriorShapeModelLib.files.surfaces import *; read_surface({str(label)!r})")
    print(f"The large label map has {size} voxels; SimpleITK reads it in {reading} s, and its surface", end=" ")
    print(f"takes a process of {memory.megabytes:.0f} MB.\n")
    rows = [
        [
            "Python, importing numpy, h5py, VTK's writer, matplotlib and slicer-core",
            *checked(python_cost("-c", _IMPORTS)),
        ]
    ]
    for command in (
        "--help",
        "info femur.h5",
        "complete femur.h5 --landmarks landmarks.csv --only mean.vtp",
        "complete femur.h5 --landmarks landmarks.csv",
        "export cohort.h5",
        "name femur.h5 --landmarks landmarks.csv --on whole.ply",
        f"import {DATA / 'models' / 'scalismo-femur-gp50.h5'}",
    ):
        rows.append([f"`psm {command.replace(f'{DATA}/models/', '')}`", *cost_of_command(command.split(), folder)])
    print_table(["Whole process", "s", "MB"], rows)


def live():
    folder = prepared("large")
    model, marks = psm.load_model(folder / "femur.h5"), psm.read_landmarks(folder / "landmarks.csv").positions
    three = psm.Landmarks({name: marks[name] for name in ("L0", "L2", "L5")})
    points = np.loadtxt(folder / "points.csv", delimiter=",", max_rows=120)
    before = psm.Digitising.start(model.condition(three, mirror=False), 0.5).with_points(points[:99])
    after, further = before.with_points(points[99]).posterior, iter([*points[99:]] * 2)
    _ = after.normal_sd
    works = {
        "The hundredth point: the new shape": lambda: before.with_points(next(further)).posterior.mean,
        "and how uncertain it is at every vertex": lambda: before.with_points(next(further)).posterior.normal_sd,
        "The next suggestion, with a forecast of 50 points": lambda: psm.suggest_next_point(after),
    }
    print_table(["Work", "ms"], [[title, f"{1000 * seconds_of(work, 21):.0f}"] for title, work in works.items()])


def large_model():
    model, marks = femur_model(100_000, 200), psm.read_landmarks(prepared("small") / "landmarks.csv")
    posterior, coefficients = model.condition(marks), np.ones(model.rank, np.float32)
    works = {
        "A posterior from 6 landmarks, with every vertex's SD": (lambda: model.condition(marks).normal_sd, 5),
        "The textbook's, in double precision": (plain.textbook_for(model, marks), 1),
        "The textbook's, in single precision": (plain.textbook_for(model, marks, np.float32), 3),
        "The first step of a slider, which builds the posterior's modes": (lambda: posterior.instance([1.0]), 1),
        "A later step, with all modes": (lambda: posterior.instance(coefficients), 11),
        "A later step, with ten modes": (lambda: posterior.instance(coefficients[:10]), 11),
        "One product with the basis, in numpy": (lambda: model.basis @ coefficients, 11),
    }
    print_table(["Work", "ms"], [[title, f"{1000 * seconds_of(*work):.0f}"] for title, work in works.items()])


if __name__ == "__main__":
    parts = {"jobs": None, "files": files, "live": live, "model": large_model}
    words = [word for word in sys.argv[1:] if word not in parts]
    parts["jobs"] = partial(jobs, words)
    for chosen in [part for part in parts if part in sys.argv] or (["jobs"] if words else parts):
        parts[chosen]()
