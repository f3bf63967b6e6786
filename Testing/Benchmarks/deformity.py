"""Plans of real femora and tibiae, healthy and with simulated malunions: docs/figures/deformity.md.

    python Testing/Benchmarks/deformity.py [healthy] [bends] [sides] [strangers] [--development]

The settings were chosen on every third person, whom `--development` takes in place of the others.
"""

import sys
import time
from functools import cache

import numpy as np
from common import bones, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.mirror_image import rigidly_onto
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.geometry.twisting import longest_axis
from support.fragments import Slab
from support.malunions import healed

DEVELOPMENT = "--development" in sys.argv
MOST_PEOPLE = 4 if DEVELOPMENT else 16
AGAINST_A_POPULATION = (
    ("femur-smir50", None),
    ("femur-vsd", None),
    ("tibia-imperial", None),
    ("leg-imperial", "femur-smir50"),
    ("femur-vsd", "femur-smir50"),
    ("femur-smir50", "leg-imperial"),
)
PAIRED = ("femur-vsd", "leg-imperial")


def people(data):
    """One bone of each."""
    everyone = {data.person(index): index for index in range(len(data))}.values()
    return [index for number, index in enumerate(everyone) if (number % 3 == 0) == DEVELOPMENT][:MOST_PEOPLE]


def model_for(data, index, trained_on):
    return bones(trained_on).model if trained_on else data.model_without(index)


@cache
def with_other_sides(name):
    data, cases = bones(name), []
    for index in people(data):
        record = data.names[index][: 4 if name == "femur-vsd" else 3]
        for twin in [other for other in range(len(data)) if other != index and data.names[other].startswith(record)]:
            scan, model = data.scan(twin), data.model_without(index)
            other = psm.OtherSide(scan.transformed(psm.Rigid.random(np.random.default_rng(twin)) @ psm.Rigid.mirror()))
            mirrored = scan.transformed(fit_rigid(data.shapes[twin], data.shapes[index]))
            cases.append((index, model, other, mirrored))
    return cases


class Trial:
    """A plan of a bone in any pose, of either side, and every third one from voxels of 1 × 1 × 2 mm."""

    def __init__(self, data, index, model, seed, other=None, **amounts):
        rng, scan = np.random.default_rng([seed, index]), data.scan(index)
        self.axis, self.amounts = longest_axis(scan), {name: draw(rng) for name, draw in amounts.items()}
        self.case = amounts and healed(
            scan,
            self.axis,
            rng.uniform(0.25, 0.75),
            callus=rng.choice([0, 2, 4]),
            reach=rng.uniform(10, 40),
            rng=rng,
            **self.amounts,
        )
        surface = self.case.surface if amounts else scan
        if rng.integers(3) == 0:
            surface = psm.surface_of(Slab(surface, self.axis, 0, 1).label_map((1, 1, 2)))
        self.pose = psm.Rigid.random(rng) @ (psm.Rigid.mirror() if not other and rng.integers(2) else psm.Rigid())
        if other:
            other.for_model(model)
        start, self.plan, self.values = time.process_time(), None, {"found": [], "against": None}
        try:
            self.plan = psm.plan_surface(model, surface.transformed(self.pose), *filter(None, [other]))
            self.values = self.plan.deformity.values if self.plan.deformity else self.values
        except psm.InputError as error:
            print(f"{data.names[index]}: {error}", file=sys.stderr)
        self.seconds = time.process_time() - start

    def error(self, part):
        return abs(self._amount(part)["value"] - self._truth(part))

    def holds(self, part):
        return self._amount(part)["low"] <= self._truth(part) <= self._amount(part)["high"]

    def _amount(self, part):
        return self.values[{"bend": "bend_deg", "twist": "twist_deg"}.get(part, f"{part}_mm")]

    def _truth(self, part):
        if part == "level":
            middle = self.pose(self.case.point - self.amounts.get("shortening", 0) / 2 * self.axis)
            return self.values["level_mm"]["value"] + (middle - self.values["point"]) @ self.values["axis"]
        if part != "twist":
            return self.amounts[part]
        # The size, or its negative if the correction turns the wrong way. Either part may be the one that moves.
        turn = psm.Rigid.from_matrix(self.values["correction"]).rotation_vector @ self.values["cut_normal"]
        return -np.sign(turn) * self.amounts["twist"]

    @property
    def plane_error(self):
        turn = self.pose.rotate(psm.Rigid.from_matrix(self.case.moved).rotation_vector)
        return np.degrees(np.arccos(abs(turn @ self.values["plane_normal"]) / np.linalg.norm(turn)))

    def error_of_mirroring(self, mirrored, part):
        """As planners do by hand: the mirrored other side is laid on the first and on the last fifth, each from its
        true place, and the two poses give the amounts.
        """
        bone, moved, poses = self.case.surface, psm.Rigid.from_matrix(self.case.moved), []
        for (low, high), start in (((0, 0.2), psm.Rigid()), ((0.8, 1), moved)):
            end = Slab(bone, self.axis, low, high).opened()
            points = end.scattered_points(1000)
            poses.append(rigidly_onto(mirrored, points, start))
        motion = poses[1] @ poses[0].inverse
        found = {
            "bend": np.degrees(np.arccos(motion.rotate(self.axis) @ self.axis)),
            "twist": np.degrees(motion.rotation_vector @ self.axis),
            "shortening": (self.case.point - motion(self.case.point)) @ self.axis,
        }
        return abs(found[part] - self.amounts[part])


def counted(chosen):
    chosen = list(chosen)
    return f"{sum(chosen)} of {len(chosen)}"


def errors(values, limit):
    return f"{np.mean(values):.1f} ({sum(value <= limit for value in values)} within {limit})"


def cells(trials, part, limit):
    found = [trial for trial in trials if part in trial.values["found"]]
    return [
        counted(trial in found for trial in trials),
        errors([trial.error(part) for trial in found], limit),
        counted(trial.holds(part) for trial in found),
        errors([trial.error("level") for trial in found], 15),
        counted(trial.holds("level") for trial in found),
        sum(len(trial.values["found"]) > 1 for trial in found),
        sum(bool(trial.plan.region.any()) for trial in found),
        f"{np.mean([trial.seconds for trial in trials]):.1f}",
    ]


HEADER = ["found", "error", "in its interval", "level, mm", "in its interval", "more found", "bumps besides", "s"]


def groups(seed, **amounts):
    for name, trained_on in AGAINST_A_POPULATION:
        data = bones(name)
        trials = [Trial(data, index, model_for(data, index, trained_on), seed, **amounts) for index in people(data)]
        yield name, trained_on or "its other people", trials


def paired(name, seed, **amounts):
    return [
        Trial(bones(name), index, model, seed, other, **amounts) for index, model, other, _ in with_other_sides(name)
    ]


def healthy():
    rows = []
    for name, against, trials in [*groups(1), *((name, "the other side", paired(name, 1)) for name in PAIRED)]:
        found = [part for trial in trials for part in trial.values["found"]]
        planned = [trial for trial in trials if trial.plan]
        rows.append([name, against, counted(bool(t.values["found"]) for t in planned), ", ".join(found)])
        rows[-1].append(f"{np.mean([trial.seconds for trial in trials]):.1f}")
    print_table(["bones", "against", "called deformed", "for", "s"], rows)


def bend(rng):
    return rng.uniform(10, 25)


def bends():
    rows, all_ = [], []
    for name, against, trials in groups(2, bend=bend):
        planes = [trial.plane_error for trial in trials if "bend" in trial.values["found"]]
        rows.append([name, against, *cells(trials, "bend", 2), f"{np.mean(planes):.0f}"])
        all_ += trials
    print_table(["bones", "against", *HEADER, "plane, °"], [*rows, ["all", "", *cells(all_, "bend", 2), ""]])


def sides():
    rows, pairs = [], [case for name in PAIRED for case in with_other_sides(name)]
    for seed, (part, limit, draw) in enumerate(
        (("bend", 2, bend), ("twist", 5, lambda rng: rng.choice([-20, 20])), ("shortening", 5, lambda _: 20)), 3
    ):
        trials = [trial for name in PAIRED for trial in paired(name, seed, **{part: draw})]
        mirroring = [trial.error_of_mirroring(case[3], part) for trial, case in zip(trials, pairs, strict=True)]
        used = counted(trial.values["against"] == "other side" for trial in trials)
        rows.append([part, *cells(trials, part, limit), errors(mirroring, limit), used])
    print_table(["with the other side", *HEADER, "error of mirroring", "other side used"], rows)


def strangers():
    """Straightening must not make another bone fit."""
    rows = []
    for name, trained_on in (("tibia-imperial", "femur-smir50"), ("femur-vsd", "tibia-imperial")):
        trials = [Trial(bones(name), index, bones(trained_on).model, 6) for index in people(bones(name))[:5]]
        rows.append([name, trained_on, counted(trial.plan is None for trial in trials)])
        rows[-1].append(sum(bool(trial.values["found"]) for trial in trials))
    print_table(["bones", "model", "refused", "called deformed"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (healthy, bends, sides, strangers)}
    for chosen in [word for word in sys.argv[1:] if word != "--development"] or PARTS:
        PARTS[chosen]()
