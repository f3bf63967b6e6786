"""A symmetric bone completed with its own other half: beside the plain mirror and the model alone.

python Testing/Benchmarks/own_half.py [mandibles] [skulls]

Defects are simulated. Each model is built from scratch without its test specimens. The first fold of mandibles
served to develop the method, and is left out. PSM_SKULLS names a folder with further skulls of SkullFix.
"""

import os
import sys
import time
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import DATA, SCORE_HEADER, Score, both_ways, print_table
from other_side import Plain
from scipy.spatial import cKDTree
from skulls import FOLDS, model_without

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.mirror_image import rigidly_onto
from PosteriorShapeModelLib.fragments.own_half import with_own_half
from PosteriorShapeModelLib.gaussian.side_difference import SideDifference
from PosteriorShapeModelLib.geometry.arrays import unit_rows
from PosteriorShapeModelLib.geometry.volume import Volume, bounding_box, rasterise, surface_of
from PosteriorShapeModelLib.jobs.scan_files import ScanFiles, find_scans


@dataclass(frozen=True, eq=False)
class Defect:
    """`lost` is the true implant, on a grid around it."""

    given: psm.Surface
    truth: psm.Surface
    lost: Volume

    @classmethod
    def of(cls, whole, remaining):
        box = bounding_box(lost := (whole.voxels > 0) & ~(remaining.voxels > 0))
        box, shift = tuple(slice(max(side.start - 16, 0), side.stop + 16) for side in box), np.eye(4)
        shift[:3, 3] = [side.start for side in box]
        return cls(surface_of(remaining), surface_of(whole), Volume(lost[box], whole.index_to_lps @ shift))

    def is_lost(self, points):
        """Near the lost bone, and 2 mm clear of what remains."""
        inside = self.lost.to_lps(np.argwhere(self.lost.voxels)[:: 1 + self.lost.voxels.sum() // 20_000])
        near = np.isfinite(cKDTree(inside).query(points, distance_upper_bound=8)[0])
        near[near] = self.given.closest(points[near], 2).distances > 2
        return near

    def dice(self, solid):
        inside = rasterise(solid, self.lost).voxels > 0 if solid else np.zeros_like(self.lost.voxels)
        volume = solid.volume / abs(np.linalg.det(self.lost.index_to_lps)) if solid else 0
        return 2 * (inside & self.lost.voxels).sum() / (max(volume, inside.sum()) + self.lost.voxels.sum())


def resected(name, part, rng):
    """Two oblique cuts through a mandible's label map, and the plain mirror.

    Lost is one side's body, or 35 to 55 mm across the midline.
    """
    folder = DATA / "mandible-pddca"
    whole = psm.read_volume(folder / "labels" / f"{name}.nrrd")
    marks = psm.read_landmarks(folder / "landmarks" / f"{name}.fcsv").positions
    chin, right, left = (marks[key] for key in ("chin", "mand_r", "mand_l"))
    inside = np.argwhere(whole.voxels)
    points, middle = whole.to_lps(inside) - chin, (right + left) / 2 - chin
    across, back = unit_rows(left - right) * rng.choice([-1, 1]), unit_rows(middle * [1, 1, 0])
    sideways, backwards = (points @ unit_rows(axis + rng.uniform(-0.2, 0.2, 3)) for axis in (across, back))
    if part == "one side's body":
        lost = (sideways > rng.uniform(8, 15)) & (backwards < rng.uniform(38, 48))
    else:
        lost = (np.abs(sideways) < rng.uniform(17.5, 27.5)) & (backwards < 35)
    voxels = whole.voxels.copy()
    voxels[tuple(inside[lost].T)] = 0
    defect = Defect.of(whole, whole.with_voxels(voxels))
    start = psm.Rigid(np.eye(3) - 2 * np.outer(across, across), across * ((right + left) @ across))
    return defect, defect.given.transformed(rigidly_onto(defect.given, defect.given.scattered_points(3000), start))


class Row:
    def __init__(self):
        self.score, self.dice, self.seconds, self.used = Score(), [], [], 0

    def add(self, model, defect, *, own_half=True, **options):
        began = time.process_time()
        with nullcontext() if own_half else patch(f"{with_own_half.__module__}.places_across", return_value=None):
            completion = psm.complete_surface(model, defect.given, **options)
        solid = psm.missing_piece(completion)
        self.seconds.append(time.process_time() - began)
        self.score.add(completion.posterior, defect.truth, defect.is_lost)
        self.dice.append(defect.dice(solid))
        self.used += completion.posterior.shape.model.is_narrowed

    @property
    def cells(self):
        dice = f"{np.mean(self.dice):.3f} ({min(self.dice):.3f})"
        return [len(self.dice), self.used, *self.score.cells, dice, f"{max(self.seconds):.1f}"]


def print_rows(rows):
    header = ["case", "cases", "own half used", *SCORE_HEADER, "Dice of the solid (least)", "most s, with the solid"]
    print_table(header, [[title, *row.cells] for title, row in rows.items()])


def mandibles():
    scans = ScanFiles(find_scans(DATA / "mandible-pddca" / "labels"))
    rows, mirror = defaultdict(Row), Score()
    for fold in range(1, FOLDS):
        tested = list(scans)[fold::FOLDS]
        model = model_without("mandible-pddca", scans, tested)
        usual = model.with_description(records={**model.description.records, **SideDifference.usual(model).record})
        for number, name in enumerate(tested):
            for part in ("one side's body", "across the midline"):
                defect, mirrored = resected(name, part, np.random.default_rng([fold, number]))
                rows[part].add(model, defect, in_place=True)
                rows[f"{part}, the model alone"].add(model, defect, in_place=True, own_half=False)
                if part == "one side's body":
                    rows[f"{part}, the usual difference"].add(usual, defect, in_place=True)
                    mirror.cases.append(both_ways(Plain(mirrored), defect.truth, defect.is_lost))
    print_rows(rows)
    print(f"The plain mirror, for one side's body: {mirror.error:.2f} mm\n")


def skulls():
    own, rows = DATA / "skull-skullfix", defaultdict(Row)
    model = model_without(
        "skull-skullfix", ScanFiles(find_scans(own / "complete")), list(find_scans(own / "defective"))
    )
    folder = Path(os.environ.get("PSM_SKULLS", own))
    for name in find_scans(folder / "defective"):
        defect = Defect.of(*(psm.read_volume(folder / kind / f"{name}.nrrd") for kind in ("complete", "defective")))
        try:
            rows["a skull's defect"].add(model, defect)
            rows["the model alone"].add(model, defect, own_half=False)
        except psm.InputError as error:
            print(f"{name} was refused: {error}")
    print_rows(rows)
    print({title: np.round(row.dice, 3).tolist() for title, row in rows.items()})


if __name__ == "__main__":
    for part in sys.argv[1:] or ("mandibles", "skulls"):
        {"mandibles": mandibles, "skulls": skulls}[part]()
