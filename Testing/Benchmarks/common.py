"""What the benchmarks share: real data in correspondence, models that leave a person out, and the measures.

Correspondences and calibrations are kept in benchmark-results/; delete that folder to measure afresh.
"""

import os
import pickle
import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[depth]) for depth in (1, 2)]

import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.correspondence.finding import find_correspondence
from PosteriorShapeModelLib.correspondence.landmark_transfer import carry_landmarks
from PosteriorShapeModelLib.geometry.cleaning import clean
from PosteriorShapeModelLib.jobs.point_files import find_landmark_files
from PosteriorShapeModelLib.jobs.scan_files import ScanFiles, find_scans
from PosteriorShapeModelLib.training.scoring import Misses, coverage
from PosteriorShapeModelLib.training.trials import CALIBRATED_50, CALIBRATED_95
from support.data import DATA, ROOT

RESULTS = ROOT / "benchmark-results"
_POINTS_BACK = 2000
_FOLDERS = {
    "femur-smir50": ("meshes", "landmarks"),
    "femur-vsd": ("meshes", "landmarks"),
    "vertebra-verse": ("raw", "raw"),
    "hippocampus-msd": ("labels", None),
    "leg-imperial": ("femur", None),
    "tibia-imperial": ("../leg-imperial/tibia-fibula", None),
    "hip-vsd": ("meshes", None),
}


def kept(name, compute):
    """The result of `compute`, from benchmark-results/ if it is there."""
    path = RESULTS / f"{name}.pickle"
    if not path.exists():
        from PosteriorShapeModelLib.files.atomic import write_bytes

        write_bytes(path, pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


@dataclass(frozen=True, eq=False)
class Bones:
    """A data set. Each scan was fitted on its own to one template; left bones count as their mirror images."""

    name: str
    names: tuple
    shapes: np.ndarray
    template: psm.Surface
    mirrored: tuple
    scans: ScanFiles
    landmark_files: dict

    def __len__(self):
        return len(self.names)

    def _side(self, index):
        return psm.Rigid.mirror() if self.names[index] in self.mirrored else psm.Rigid()

    def scan(self, index):
        """The raw surface, in the frame and on the side of `shapes[index]`."""
        return self.scans[self.names[index]].transformed(self._side(index))

    def picks(self, index):
        """Every pick as (name, position); femur-vsd has twenty of each landmark, on one side of each person."""
        if self.names[index] not in self.landmark_files:
            return []
        listed = psm.read_points(self.landmark_files[self.names[index]])
        return list(zip(listed.names, self._side(index)(listed.points), strict=True))

    def landmarks(self, index):
        """The median pick of each landmark."""
        picks = self.picks(index)
        return {name: np.median([p for n, p in picks if n == name], axis=0) for name in dict(picks)}

    def person(self, index):
        name = self.names[index]
        if self.name == "leg-imperial":
            return name[:3]
        if self.name in ("femur-vsd", "hip-vsd"):
            return name[:4].replace("z024", "z013")  # one body, recorded twice
        return (int(name[-3:]) + 1) // 2 if self.name == "hippocampus-msd" else name

    def others(self, index, count=None):
        """The bones of the other people, or `count` of them drawn at random."""
        others = [other for other in range(len(self)) if index is None or self.person(other) != self.person(index)]
        return others if count is None else sorted(np.random.default_rng(index).permutation(others)[:count])

    @cached_property
    def model(self):
        """Of all the bones, for patients of another set."""
        return self.model_without(None)

    def model_without(self, index, count=None):
        """The test bone's person has no part in the modes, the calibration or the landmarks' places."""
        others = self.others(index, count)

        def learn():
            shapes = {self.names[other]: self.shapes[other] for other in others}
            picks = {self.names[other]: self.landmarks(other) for other in others}
            full = psm.train_model(self.shapes[others], self.template.triangles)
            return (
                full.residual,
                full.noise_sd,
                full.description.calibration,
                carry_landmarks(self.template, shapes, picks).landmarks,
            )

        residual, noise_sd, calibration, landmarks = kept(f"{self.name}/without-{index}-{count or 'all'}", learn)
        model = psm.train_model(self.shapes[others], self.template.triangles, landmarks=landmarks, calibrate=False)
        return replace(model, residual=residual, noise_sd=noise_sd).with_description(calibration=calibration)


@cache
def bones(name):
    surfaces, points = _FOLDERS[name]
    scans = ScanFiles(find_scans(os.path.normpath(DATA / name / surfaces)))
    if name == "tibia-imperial":
        scans = {scan: clean(surface, smallest_piece=0.9) for scan, surface in scans.items()}  # without the fibula
    files = find_landmark_files(DATA / name / points, scans.paths) if points else {}

    def correspond():
        picks = {scan: psm.read_landmarks(path) for scan, path in files.items()}
        found = find_correspondence(scans, landmarks=picks, groupwise=False)
        return found.names, found.shapes, found.template, found.mirrored

    names, shapes, template, mirrored = kept(f"{name}/correspondence", correspond)
    if any(scan.endswith(("RFE", "_R")) for scan in mirrored):
        flip, mirrored = psm.Rigid.mirror(), tuple(scan for scan in names if scan not in mirrored)
        shapes, template = flip.rotate(shapes), template.transformed(flip)
    return Bones(name, names, shapes, template, mirrored, scans, files)


def both_ways(posterior, truth, where=None):
    """`where` is the predicted part: vertices, or a test of positions.

    On the way back, a true point counts by the test, or else if its closest place is among the vertices and not on
    the rim of a cropped model.
    """
    mean, chosen = posterior.mean, np.zeros(len(posterior.mean.vertices), dtype=bool)
    chosen[slice(None) if where is None else where(mean.vertices) if callable(where) else where] = True
    points = truth.scattered_points(_POINTS_BACK)
    if callable(where):
        points = points[where(points)]
        if len(points) < _POINTS_BACK / 20:  # a small part, which the result may lack altogether
            points = truth.scattered_points(50 * _POINTS_BACK)
            points = points[where(points)]
            chosen[mean.closest(points).places.nearest_vertices] = True
    elif where is not None or mean.boundary.any():
        places = mean.closest(points, 2).places
        points = points[chosen[places.nearest_vertices] & ~mean.boundary[places.corners].any(axis=1)]
    return Misses.of(
        mean, posterior.normal_sd, np.flatnonzero(chosen)[:: 1 + chosen.sum() // _POINTS_BACK], truth, points
    )


class Score:
    """Error and coverage both ways, as docs/method/posterior.md defines them, pooled over test bones."""

    def __init__(self, cases=()):
        self.cases = list(cases)

    def add(self, posterior, truth, where=None):
        self.cases.append(both_ways(posterior, truth, where))

    @property
    def errors(self):
        return [case.error_mm for case in self.cases]

    @property
    def error(self):
        return float(np.mean(self.errors))

    @property
    def mean_sd(self):
        return float(np.concatenate([case.there[1] for case in self.cases]).mean())

    def coverage(self, deviations=1.96):
        return coverage(self.cases, deviations)

    @property
    def calibrated(self):
        wanted = ((CALIBRATED_95, self.coverage()), (CALIBRATED_50, self.coverage(0.674)))
        return all(low <= share <= high for (low, high), share in wanted)

    @property
    def cells(self):
        """To go under SCORE_HEADER."""
        return [
            f"{self.error:.2f}",
            f"{self.coverage():.3f}",
            f"{self.coverage(0.674):.2f}",
            "yes" if self.calibrated else "no",
        ]


SCORE_HEADER = ["error, mm", "within 1.96 SD", "within 0.674 SD", "calibrated"]


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
