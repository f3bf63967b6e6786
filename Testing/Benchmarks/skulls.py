"""Thin-walled and symmetric bones: skulls of mice and of people, and mandibles.

python Testing/Benchmarks/skulls.py [mice] [defects] [mandibles] [cost]

Each model is built from scratch without its test specimens, so they have no part in its template either.
All distances run to and from the raw scans. `cost` runs on Linux only.
"""

import subprocess
import sys
import time
from collections import Counter, defaultdict

import numpy as np
from building import cpu_seconds, resident_mb
from common import DATA, RESULTS, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.correspondence.finding import find_correspondence
from PosteriorShapeModelLib.correspondence.matching import moved_onto
from PosteriorShapeModelLib.correspondence.scan_fit import fit_scan
from PosteriorShapeModelLib.correspondence.scans import prepare
from PosteriorShapeModelLib.correspondence.template import make_template
from PosteriorShapeModelLib.jobs.scan_files import ScanFiles, find_scans
from PosteriorShapeModelLib.thresholds import SDS_50, SDS_95
from PosteriorShapeModelLib.training.scoring import Misses, coverage
from PosteriorShapeModelLib.training.trials import CALIBRATED_50, CALIBRATED_95

FOLDS = 4


class Tally:
    """The cases of each task, scored both ways on what was not given."""

    def __init__(self):
        self.cases, self.refused, self.findings = defaultdict(list), Counter(), Counter()

    def add(self, task, complete, truth, missing=None):
        """`missing` tells which positions were not given. Returns the posterior, unless it was refused."""
        cases = self.cases[task]
        try:
            posterior = complete()
        except psm.InputError:
            self.refused[task] += 1
            return None
        self.findings.update((task, finding.code) for finding in posterior.fit.findings)
        rng = np.random.default_rng(0)
        vertices, points = rng.permutation(len(posterior.mean.vertices)), truth.scattered_points(20_000)
        if missing:
            vertices, points = vertices[missing(posterior.mean.vertices[vertices])], points[missing(points)]
        cases.append(Misses.of(posterior.mean, posterior.normal_sd, vertices[:3000], truth, points[:3000]))
        return posterior

    def print(self):
        rows = []
        for task, cases in self.cases.items():
            errors, wide, narrow = [case.error_mm for case in cases], coverage(cases, SDS_95), coverage(cases, SDS_50)
            holds = CALIBRATED_95[0] <= wide <= CALIBRATED_95[1] and CALIBRATED_50[0] <= narrow <= CALIBRATED_50[1]
            least = min(coverage([case], SDS_95) for case in cases)
            figures = f"{np.mean(errors):.3f} ({max(errors):.3f})", f"{wide:.3f} ({least:.2f})", f"{narrow:.2f}"
            rows.append([task, f"{len(cases)} ({self.refused[task]})", *figures, "yes" if holds else "no"])
        header = ["given", "cases (refused)", "error, mm (worst)", "within 1.96 SD (worst)", "within 0.674 SD"]
        print_table([*header, "calibrated"], rows)
        print(f"Findings: {dict(self.findings)}\n")


def model_without(name, scans, tested, landmarks=None):
    names = [scan for scan in scans if scan not in tested]
    picks = landmarks and {scan: landmarks[scan] for scan in names}
    files = ScanFiles({scan: scans.paths[scan] for scan in names})
    found = kept(f"{name}/without-{tested[0]}", lambda: find_correspondence(files, landmarks=picks))
    print(
        f"{name}: {len(found.names)} of {len(names)} scans, fits {found.distances.mean(axis=0).round(3)} mm",
        found.notes,
    )
    return psm.model_from(found)


def past(scan, direction, share):
    """Tells which positions lie in the `share` of the scan's area that is farthest in the direction."""
    level = np.quantile(scan.scattered_points(5000) @ direction, 1 - share)
    return lambda points: points @ direction > level


def completing(model, scan, missing=None, **options):
    given = scan.subset(~missing(scan.vertices)) if missing else scan
    return lambda: psm.complete_surface(model, given, **options).posterior


def mice():
    folder, tally, withheld, areas = DATA / "mouse-skulls", Tally(), defaultdict(list), []
    scans = ScanFiles(find_scans(folder / "meshes"))
    marks = {name: psm.read_landmarks(folder / "landmarks" / f"{name}.mrk.json") for name in scans}
    for fold in range(FOLDS):
        tested = list(scans)[fold::FOLDS]
        model = model_without("mouse-skulls", scans, tested, marks)
        areas.append(model.mean.area / np.mean([scans[name].area for name in scans if name not in tested]))
        template = make_template(model.mean, intricate=True)
        for name in tested:
            scan, picks = scans[name], marks[name].positions
            given, rest = list(picks)[::2], list(picks)[1::2]
            half = psm.Landmarks({key: picks[key] for key in given})
            tally.add("51 landmarks", lambda m=model, own=marks[name]: m.condition(own), scan)
            for task, direction in (("no snout (a quarter)", (0, -1, 0)), ("no side (a third)", (1, 0, 0))):
                missing = past(scan, direction, 1 / 4 if "snout" in task else 1 / 3)
                tally.add(task, completing(model, scan, missing), scan, missing)
            usual = model.landmarks
            ends = (np.array([positions[key] for key in given]) for positions in (usual, picks))
            fit = fit_scan(template, prepare(name, name, scan, None, RESULTS / "mouse-skulls" / "scan.npz"), False)
            whole = tally.add("the whole skull", completing(model, scan), scan)
            guesses = {
                "the mean, moved and scaled onto 26 landmarks": dict(
                    zip(usual, moved_onto(np.array(list(usual.values())), *ends), strict=True)
                ),
                "26 landmarks": model.condition(half).landmarks,
                "the surface, by completion": whole.landmarks,
                "the surface and 26 landmarks, by completion": whole.condition(half).landmarks,
                "the surface, by the build's registration": {
                    key: mark.place.interpolate(fit.vertices)[0] for key, mark in model.description.landmarks.items()
                },
            }
            for source, guess in guesses.items():
                withheld[source].append(np.mean([np.linalg.norm(guess[key] - picks[key]) for key in rest]))
    print(f"The means have {min(areas):.1%} to {max(areas):.1%} of their scans' mean area.\n")
    tally.print()
    print_table(["25 withheld landmarks, from", "mm"], [[key, f"{np.mean(own):.3f}"] for key, own in withheld.items()])


def defects():
    folder, tally = DATA / "skull-skullfix", Tally()
    whole, defective = (ScanFiles(find_scans(folder / kind)) for kind in ("complete", "defective"))
    model = model_without("skull-skullfix", whole, list(defective))
    for name, scan in defective.items():
        truth = whole[name]
        points = truth.scattered_points(20_000)
        hole = points[scan.closest(points, 2).distances > 2]

        def in_defect(points, scan=scan, hole=hole):
            boxed = ((points > hole.min(axis=0) - 3) & (points < hole.max(axis=0) + 3)).all(axis=1)
            boxed[boxed] = scan.closest(points[boxed], 2).distances > 4
            return boxed

        tally.add("a skull with a defect", completing(model, scan), truth, in_defect)
    tally.print()


def mandibles():
    scans, tally = ScanFiles(find_scans(DATA / "mandible-pddca" / "labels")), Tally()
    for fold in range(FOLDS):
        tested = list(scans)[fold::FOLDS]
        model = model_without("mandible-pddca", scans, tested)
        for number, name in enumerate(tested):
            scan = scans[name]
            for task, direction in (("no side (a third)", ((-1) ** number, 0, 0)), ("no chin (a third)", (0, -1, 0))):
                missing = past(scan, direction, 1 / 3)
                tally.add(task, completing(model, scan, missing), scan, missing)
            tally.add(
                "no chin, the two pieces in place", completing(model, scan, missing, in_place=True), scan, missing
            )
    tally.print()


def cost():
    """`psm build` on all 13 skulls. Delete its cache in benchmark-results/ first."""
    arguments = ["build", DATA / "skull-skullfix" / "complete", "-o", RESULTS / "skull-skullfix" / "all.h5"]
    began, clock, peak = cpu_seconds(), time.perf_counter(), 0
    with subprocess.Popen([sys.executable, "-m", "PosteriorShapeModelLib", *arguments]) as build:
        while build.poll() is None:
            peak = max(peak, resident_mb(build.pid))
            time.sleep(0.1)
    assert build.returncode == 0
    figures = cpu_seconds() - began, time.perf_counter() - clock, peak
    print_table(["CPU s", "s by the clock", "peak memory of all processes, MB"], [[f"{each:.0f}" for each in figures]])


if __name__ == "__main__":
    parts = {"mice": mice, "defects": defects, "mandibles": mandibles, "cost": cost}
    for part in sys.argv[1:] or parts:
        parts[part]()
