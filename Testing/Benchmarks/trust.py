"""How often a result is confidently wrong, on real bones with what users really bring. All settings are the defaults.

python Testing/Benchmarks/trust.py [--develop] [--share 0.5] [KIND]...

Settings were chosen with --develop, which takes every third person of each set. The figures come from the others.
"""

import argparse
import multiprocessing
import os
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from common import RESULTS, Score, bones, both_ways, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.arrays import norm_rows, unit_rows
from PosteriorShapeModelLib.geometry.cutting import clipped
from support.fragments import Slab, chipped, joined, long_axis
from support.small_models import noisy_points

SMIR, VSD, IMPERIAL = FEMORA = ("femur-smir50", "femur-vsd", "leg-imperial")
SIX = {SMIR: ("L0", "L1", "L2", "L3", "L4", "L5"), VSD: ("(MFH)", "(LT)", "(SGT)", "(PMC)", "(PLC)", "(ICN)")}
WRONG_BELOW = 0.6


@cache
def scan_of(name, index):
    return bones(name).scan(index)


@cache
def halves(name):
    """The stouter and the more slender half of the tibiae; the smaller and the larger half of the hip bones."""
    data = bones(name)
    shapes = [data.template.with_vertices(shape) for shape in data.shapes]
    measure = {i: -s.volume / s.size**3 if name == "tibia-imperial" else s.size for i, s in enumerate(shapes)}
    of_person = [np.mean([measure[j] for j in measure if data.person(j) == data.person(i)]) for i in measure]
    return np.greater(of_person, np.median(of_person))


@cache
def model_for(name, index, trained_on):
    data = bones(name)
    if trained_on == "the other half":
        own = halves(name)[index]
        model = kept(
            f"{name}/half-{not own}", lambda: psm.train_model(data.shapes[halves(name) != own], data.template.triangles)
        )
    else:
        model = data.model_without(index) if trained_on == name else bones(trained_on).model
    return model.with_description(side="right")


@cache
def laid_on_mean(trained_on, name):
    return psm.complete_surface(bones(trained_on).model, bones(name).model.mean, mirror=False).posterior.mean


class Patient:
    """A real bone in a random pose, half the time mirrored. `truth` and all that is given are in its scan's frame."""

    def __init__(self, name, index, trained_on, seed):
        self.name, self.index, self.trained_on, self.rng = name, index, trained_on, np.random.default_rng(seed)
        self.model, self.truth = model_for(name, index, trained_on), scan_of(name, index)
        self.pose = psm.Rigid.random(self.rng) @ (psm.Rigid.mirror() if self.rng.integers(2) else psm.Rigid())
        self.top = self.truth.vertices[norm_rows(self.truth.vertices - self.truth.centroid).argmax()]
        self.axis = long_axis(self.truth, self.top)

    def slab(self, low, high):
        return Slab(self.truth, self.axis, low, high)

    def end(self, share):
        return self.slab(0, share) if self.rng.integers(2) else self.slab(1 - share, 1)

    def completed(self, surface, **options):
        return psm.complete_surface(self.model, surface.transformed(self.pose), **options).posterior

    def outside(self, slab):
        return lambda points: slab.depth(points) < 0

    @property
    def marks(self):
        """Fovea, lesser and greater trochanter, both condyles and the notch."""
        picks = bones(self.name).landmarks(self.index)
        return {name: picks[name] for short in SIX[self.name] for name in picks if name.endswith(short)}

    def off(self, low_mm, high_mm):
        return unit_rows(self.rng.standard_normal(3)) * self.rng.uniform(low_mm, high_mm)

    def conditioned(self, marks, points=0, **options):
        evidence = [psm.Landmarks({name: self.pose(point) for name, point in marks.items()})]
        if points:
            evidence.append(psm.SurfacePoints(self.pose(noisy_points(self.truth, points, self.rng))))
        return self.with_landmarks().condition(*evidence, **options)

    def with_landmarks(self):
        """A foreign model gets the landmarks where the other people of the patient's set have them."""
        if self.trained_on == self.name:
            return self.model
        fit, mean = laid_on_mean(self.trained_on, self.name), bones(self.name).model.mean
        own = bones(self.name).model_without(self.index).description.landmarks
        return self.model.with_description(
            landmarks={
                n: Landmark(fit.closest(mean.positions_at(m.place)).places, m.scatter_mm) for n, m in own.items()
            }
        )


# Each kind gives the posterior and a test of which positions count, or None for all.


def third(patient):
    return patient.completed((slab := patient.end(1 / 3)).opened()), patient.outside(slab)


def two_thirds(patient):
    return patient.completed((slab := patient.end(2 / 3)).opened()), patient.outside(slab)


def landmarks(patient):
    return patient.conditioned(patient.marks), None


def landmarks_and_points(patient):
    return patient.conditioned(patient.marks, points=patient.rng.choice([24, 51])), None


def rough_landmarks(patient):
    return patient.conditioned({name: point + patient.off(4, 4) for name, point in patient.marks.items()}), None


def _slipped(patient, numbers):
    marks = dict(list(patient.marks.items())[number] for number in numbers)
    name = patient.rng.choice(list(marks))
    return patient.conditioned({**marks, name: marks[name] + patient.off(15, 30)}, mirror=patient.pose.mirrored), None


def slip_of_three(patient):
    return _slipped(patient, ((0, 1, 2), (3, 4, 5))[patient.rng.integers(2)])


def slip_of_four(patient):
    return _slipped(patient, (0, 2, 3, 4))


def gross_value(patient):
    marks, code = patient.marks, patient.rng.choice([9999, 9998, -999, -1000, 1e30, 0])
    name = patient.rng.choice(list(marks))
    spoilt = np.where(
        patient.rng.permutation([True, *patient.rng.integers(2, size=2)]), code, patient.pose(marks[name])
    )
    return patient.model.condition(
        psm.Landmarks({**{n: patient.pose(p) for n, p in marks.items()}, name: spoilt})
    ), None


def head_cap(patient):
    fovea, radius = next(iter(patient.marks.values())), patient.rng.uniform(22, 30)
    cap = clipped(patient.truth, radius - norm_rows(patient.truth.vertices - fovea))
    return patient.completed(cap), lambda points: norm_rows(points - fovea) > radius


def shaft(patient):
    low = patient.rng.uniform(0.25, 0.6)
    slab = patient.slab(low, low + patient.rng.uniform(0.08, 0.15))
    return patient.completed(slab.opened()), patient.outside(slab)


def wrong_side(patient):
    slab = patient.end(1 / 3)
    return patient.completed(slab.opened(), mirror=not patient.pose.mirrored), patient.outside(slab)


def displaced(patient):
    """The larger piece lies right. The other is bent by 5° at the gap, or is 20 mm too close."""
    rng, level = patient.rng, patient.rng.uniform(0.3, 0.4)
    small, large, inwards = patient.slab(0, level - 0.04), patient.slab(level + 0.04, 1), patient.axis
    if rng.integers(2):
        small, large, inwards = patient.slab(1.04 - level, 1), patient.slab(0, 0.96 - level), -patient.axis
    piece, across = small.opened(), unit_rows(np.cross(inwards, rng.standard_normal(3)))
    bend = psm.Rigid.about(piece.vertices[piece.boundary].mean(axis=0), np.radians(5) * across)
    motion = bend if rng.integers(2) else psm.Rigid(translation=20 * inwards)
    return patient.completed(joined(large.opened(), piece.transformed(motion))), patient.outside(large)


def chip(patient):
    condyle = list(patient.marks.values())[patient.rng.integers(3, 5)]
    knee, lost = chipped(patient.slab(0, 1 / 3), condyle, 3.0, patient.rng)
    return patient.completed(knee), lost


def hollow(patient):
    slab = patient.end(0.4)
    return patient.completed(slab.broken(patient.rng, voxel_mm=2, cortex_mm=5)), patient.outside(slab)


OWN = [(name, name) for name in FEMORA]
FOREIGN = [(name, other) for name in FEMORA for other in FEMORA if other != name]
SPLIT = [("tibia-imperial", "the other half"), ("hip-vsd", "the other half")]
MARKED = [pair for pair in OWN if pair[0] in SIX]
KINDS = {
    "ordinary": [(landmarks, MARKED, 1), (landmarks_and_points, MARKED, 1), (third, OWN, 1), (two_thirds, OWN, 1)],
    "foreign": [(third, FOREIGN, 1), (two_thirds, FOREIGN, 1)],
    "foreign-points": [(landmarks_and_points, [pair for pair in FOREIGN if pair[0] in SIX], 1)],
    "split": [(third, SPLIT, 1), (two_thirds, SPLIT, 1)],
    "clicks": [(kind, MARKED, 2) for kind in (rough_landmarks, slip_of_three, slip_of_four, gross_value)],
    **{kind.__name__: [(kind, MARKED, 1)] for kind in (head_cap, shaft, wrong_side, displaced, chip, hollow)},
}
"""Each kind of case, the sets of its patients and of its models, and the cases made of each person."""


@dataclass
class Outcome:
    misses: object = None
    wrong: bool = False
    codes: tuple = ()
    length_held: bool = False
    seconds: float = 0.0

    @property
    def silently_wrong(self):
        return self.wrong and not set(self.codes) - {"mirrored"}


def outcome_of(case):
    kind, *arguments = case
    patient, start = Patient(*arguments), time.process_time()
    try:
        posterior, where = kind(patient)
    except psm.InputError as error:
        return Outcome(codes=(str(error),))
    seconds, back = time.process_time() - start, patient.pose.inverse
    turned = replace(posterior, shape=replace(posterior.shape, poses={"patient": back @ posterior.pose}))
    misses, heights = both_ways(turned, patient.truth, where), turned.mean.vertices @ patient.axis
    ends = psm.Places.at_vertices([heights.argmax(), heights.argmin()])
    length_sd = np.sqrt(turned.covariance(ends, np.array([patient.axis, -patient.axis])).sum())
    is_held = abs(np.ptp(heights) - np.ptp(patient.truth.vertices @ patient.axis)) < 1.96 * length_sd
    wrong = turned.mirrored or Score([misses]).coverage() < WRONG_BELOW
    return Outcome(misses, wrong, tuple(finding.code for finding in posterior.fit.findings), is_held, seconds)


def cases_of(titles, develop, share):
    for title in titles:
        for kind, pairs, repeats in KINDS[title]:
            for name, trained_on in pairs:
                data = bones(name)
                usable = [i for i in range(len(data)) if name not in SIX or data.picks(i)]
                people = list({data.person(i): i for i in usable}.values())
                people = [i for number, i in enumerate(people) if (number % 3 == 0) == develop]
                for index in people:
                    for repeat in range(int(np.random.default_rng(index).uniform() + repeats * share)):
                        seed = [develop, index, repeat, *f"{kind.__name__} {name} {trained_on}".encode()]
                        yield title, (kind, name, index, trained_on, seed)


def cells_of(outcomes):
    answered = [outcome for outcome in outcomes if outcome.misses]
    counts = [len(outcomes), sum(not each.wrong for each in answered), len(outcomes) - len(answered)]
    counts += [sum(each.wrong for each in answered), sum(each.silently_wrong for each in answered)]
    if not answered:
        return [*counts, *[""] * 5]
    score, held = Score(each.misses for each in answered), np.mean([each.length_held for each in answered])
    return [*counts, *score.cells[:3], f"{held:.2f}", f"{np.mean([each.seconds for each in answered]):.1f}"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of cases")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    titles, cases = zip(
        *sorted(cases_of(options.kinds, options.develop, options.share), key=lambda c: c[1][1:3]), strict=True
    )
    with multiprocessing.Pool(options.workers) as pool:
        outcomes = pool.map(outcome_of, cases, chunksize=8)
    rows = defaultdict(list)
    with open(RESULTS / "trust.log", "w", encoding="utf-8") as log:
        for title, (kind, name, index, trained_on, seed), outcome in zip(titles, cases, outcomes, strict=True):
            sets = f", {name} by {trained_on}" if title in ("ordinary", "foreign", "foreign-points", "split") else ""
            rows[options.kinds.index(title), kind.__name__.replace("_", " ") + sets].append(outcome)
            if outcome.wrong or not outcome.misses:
                held = outcome.misses and f"{Score([outcome.misses]).coverage():.2f}, {outcome.misses.error_mm:.1f} mm"
                print(kind.__name__, name, index, trained_on, seed[2], held or "refused", *outcome.codes, file=log)
    header = [
        "given",
        "cases",
        "right",
        "refused",
        "wrong",
        "silently",
        "error, mm",
        "1.96 SD",
        "0.674 SD",
        "length held",
        "s",
    ]
    print_table(header, [*([key[1], *cells_of(rows[key])] for key in sorted(rows)), ["all", *cells_of(outcomes)[:5]]])


if __name__ == "__main__":
    main()
