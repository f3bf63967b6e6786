"""Completing with the other side, beside the plain mirror and the model alone.

python Testing/Benchmarks/other_side.py [femora] [without_pairs] [hips] [damaged] [strangers]

Defects are simulated. Every third person served to develop the method, and is left out.
"""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from common import SCORE_HEADER, Score, bones, both_ways, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.mirror_image import rigidly_onto
from PosteriorShapeModelLib.gaussian.side_difference import SideDifference
from PosteriorShapeModelLib.geometry.arrays import unit_rows
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.training.sides import with_side_difference
from support.fragments import Slab, long_axis

KEPT = {"top fifth": (0, 4 / 5), "bottom fifth": (1 / 5, 1), "top third": (0, 2 / 3), "bottom third": (1 / 3, 1)}
FEMORA = ("femur-vsd", "leg-imperial")
MIRROR = psm.Rigid.mirror()


@dataclass(frozen=True)
class Plain:
    """A surface without intervals, to be scored as a result is."""

    mean: psm.Surface

    @property
    def normal_sd(self):
        return np.ones(len(self.mean.vertices))


def pairs_of(data, among=None):
    """Positions in `among`, of one bone as it was scanned and one that was mirrored."""
    sides = defaultdict(dict)
    for row, index in enumerate(range(len(data)) if among is None else among):
        sides[data.person(index)][data.names[index] in data.mirrored] = row
    return [(own[False], own[True]) for own in sides.values() if len(own) == 2]


def model_with_pairs(data, index):
    """Without this person, in its side difference too."""
    model, pairs = data.model_without(index), pairs_of(data, data.others(index))
    record = kept(f"{data.name}/sides-without-{index}", lambda: SideDifference.of(with_side_difference(model, pairs)))
    return model.with_description(records={**model.description.records, **record.record})


@dataclass(frozen=True, eq=False)
class Patient:
    """One side is damaged. Both lie on the model's side here, and are put in any pose for a fit."""

    data: object
    index: int
    partner: int

    @cached_property
    def truth(self):
        return self.data.scan(self.index)

    def slab(self, shares, index=None):
        """Cut obliquely, by up to 20°."""
        index, template = self.index if index is None else index, self.data.template
        scan, rng = self.data.scan(index), np.random.default_rng([index, round(100 * sum(shares))])
        axis = long_axis(scan, self.data.shapes[index][_top_of(template)])
        tilted = unit_rows(axis + np.cross(axis, rng.uniform(-0.25, 0.25, 3)))
        ends = scan.vertices[[(scan.vertices @ axis).argmin(), (scan.vertices @ axis).argmax()]]
        slab, (low, high) = Slab(scan, tilted, 0, 1), (ends[0] + np.outer(shares, ends[1] - ends[0])) @ tilted
        slab.low, slab.high = low if shares[0] > 0 else -np.inf, high if shares[1] < 1 else np.inf
        return slab

    def other_side(self, surface=None):
        pose = psm.Rigid.random(np.random.default_rng(self.partner)) @ MIRROR
        return psm.OtherSide((surface or self.data.scan(self.partner)).transformed(pose))

    def mirror(self, given):
        """From the best start: the two whole bones laid on each other."""
        other, start = self.data.scan(self.partner), fit_rigid(*self.data.shapes[[self.partner, self.index]])
        points = given.scattered_points(3000)
        return other.transformed(rigidly_onto(other, points, start))


@cache
def _top_of(template):
    """A vertex at the narrower end: a femur's proximal one, and a hip bone's lower one."""
    along = (template.vertices - template.centroid) @ long_axis(template, template.vertices[0])
    first, last = (template.vertex_areas[sign * along > (sign * along).max() - 30].sum() for sign in (1, -1))
    return along.argmin() if first > last else along.argmax()


def patients(name, developing=False):
    data = bones(name)
    pairs = enumerate(pairs_of(data))
    return [Patient(data, *pair[:: (-1) ** number]) for number, pair in pairs if (number % 3 == 0) == developing]


class Row:
    def __init__(self):
        self.ours, self.alone, self.mirror, self.seconds, self.unused = Score(), Score(), Score(), [], 0

    def add(self, model, given, truth, is_missing, mirror, other_side, rng):
        pose = psm.Rigid.random(rng)
        given, truth = given.transformed(pose), truth.transformed(pose)

        def where(points):
            return is_missing(pose.inverse(points))

        began = time.process_time()  # a new `other_side` is laid on the model within this time
        posterior = psm.complete_surface(model, given, other_side).posterior
        self.ours.add(posterior, truth, where)
        self.seconds.append(time.process_time() - began)
        self.unused += not posterior.shape.model.is_narrowed
        self.alone.add(psm.complete_surface(model, given).posterior, truth, where)
        self.mirror.cases.append(both_ways(Plain(mirror.transformed(pose)), truth, where))

    @property
    def cells(self):
        others = f"{self.mirror.error:.2f}", f"{self.alone.error:.2f} ({self.alone.coverage():.2f})"
        return [len(self.seconds), self.unused, *others, *self.ours.cells, f"{np.max(self.seconds):.1f}"]


def print_rows(rows):
    header = ["missing", "cases", "other side not used", "mirror", "model alone (coverage)", *SCORE_HEADER, "most s"]
    print_table(header, [[title, *row.cells] for title, row in rows.items()])


def cut_bones(name, model_of, titles=tuple(KEPT), other_of=Patient.other_side, developing=False):
    rows = defaultdict(Row)
    for patient in patients(name, developing):
        model, other, rng = model_of(patient), other_of(patient), np.random.default_rng(patient.index)
        for title in titles:
            slab = patient.slab(KEPT[title])
            given = slab.opened()
            rows[f"{name}, {title}"].add(
                model, given, patient.truth, lambda at, s=slab: s.depth(at) < 0, patient.mirror(given), other, rng
            )
    print_rows(rows)


def own_model(patient):
    return model_with_pairs(patient.data, patient.index)


def femora():
    for name in FEMORA:
        cut_bones(name, own_model)


def without_pairs(developing=False):
    for name in FEMORA:
        cut_bones(name, lambda patient: bones("femur-smir50").model, developing=developing)


def hips():
    """With the usual difference of sides. The model's top is the ischium here."""
    cut_bones("hip-vsd", lambda patient: patient.data.model_without(patient.index), ["top third", "bottom third"])


def damaged():
    """The other side is only its upper half, or lacks the same end. The mirror still has all of it."""
    for shares in ((0.5, 1), (0, 0.5)):
        print("Of the other side:", shares)
        cut_bones(
            "femur-vsd", own_model, ["top third"], lambda p, s=shares: p.other_side(p.slab(s, p.partner).opened())
        )


def strangers(developing=False):
    """Beside each patient, the other side of the most alike other person, and the patient's own bone unmirrored."""
    rows = []
    for name in FEMORA:
        counts, everyone = Counter(), patients(name, developing)
        for patient in everyone:
            data, model, given = patient.data, own_model(patient), patient.slab(KEPT["top third"]).opened()
            own = data.shapes[patient.index]
            alike = min(
                data.others(patient.index),
                key=lambda index: np.std(fit_rigid(data.shapes[index], own)(data.shapes[index]) - own),
            )
            choices = {
                "most alike": alike,
                "any": np.random.default_rng(patient.index).choice(data.others(patient.index)),
            }
            for title, index in choices.items():
                posterior = psm.complete_surface(model, given, replace(patient, partner=index).other_side()).posterior
                counts[title] += not posterior.shape.model.is_narrowed
            try:
                psm.complete_surface(model, given, psm.OtherSide(data.scan(patient.partner)))
            except psm.InputError:
                counts["same side"] += 1
        rows.append([name, len(everyone), counts["any"], counts["most alike"], counts["same side"]])
    print_table(["set", "cases", "a stranger noticed", "the most alike one noticed", "the same side refused"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (femora, without_pairs, hips, damaged, strangers)}
    for part in sys.argv[1:] or parts:
        parts[part]()
