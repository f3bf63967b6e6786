"""Bones from simulated radiographs, with the person left out. Every other one is mirrored, to be a left bone.

python Testing/Benchmarks/radiographs.py [--settings] [ROW]...

Settings were chosen on the even femora of femur-smir50 (--settings); without it the odd ones are reported.
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from common import SCORE_HEADER, Score, bones, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.rigid import motion_along
from support.simulated_radiographs import Setup, parts_of

VIEWS = ("AP", "lateral")


@dataclass
class Patient:
    name: str
    index: int
    trained_on: str = ""

    def __post_init__(self):
        self.data, self.rng = bones(self.name), np.random.default_rng(self.index)
        self.is_left = bool(self.index // 2 % 2)
        self.side = psm.Rigid.mirror() if self.is_left else psm.Rigid()

    @cached_property
    def model(self):
        return bones(self.trained_on).model if self.trained_on else self.data.model_without(self.index)

    @cached_property
    def truth(self):
        return self.data.scan(self.index).transformed(self.side)

    @cached_property
    def landmarks(self):
        return {name: self.side(at) for name, at in self.data.landmarks(self.index).items()}

    @cached_property
    def upright(self):
        """The femora of femur-smir50 lie anyhow, and stay so; the views are turned to suit them."""
        if self.name != "femur-smir50":
            return np.eye(3)
        marks = self.landmarks
        up = marks["L2"] - marks["L5"]
        back = np.cross(up, (marks["L3"] - marks["L4"]) * (-1 if self.is_left else 1))
        axes = np.array([np.cross(back, up), back, up])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)

    def shots(self, off_deg=0):
        """For each view, its geometry and its outline."""

        def simulate():
            rng = np.random.default_rng([self.index, off_deg])
            setups = [Setup.aimed_at(self.truth.vertices, view, rng, self.upright, off_deg) for view in VIEWS]
            return [(setup, setup.outline(self.truth, rng)) for setup in setups]

        return kept(f"radiographs/{self.name}-{self.index}-{off_deg}", simulate)


def laid_on(truth, surface):
    """The rigid motion that lays the surface best on the truth."""
    motion, points = psm.Rigid(), surface.vertices[::12]
    for _ in range(12):
        found, centre = truth.closest(moved := motion(points), 2), motion(surface.centroid)
        normals = truth.normals_at(found.places)
        misses = ((found.points - moved) * normals).sum(axis=1)
        step = np.linalg.lstsq(motion_along(moved - centre, normals), misses, rcond=None)[0]
        motion = psm.Rigid.about(centre, step[3:], step[:3]) @ motion
        if np.abs(step * [1, 1, 1, 100, 100, 100]).max() < 0.03:
            break
    return motion


class Tally:
    def __init__(self):
        self.score, self.rigid, self.seconds, self.said = Score(), [], [], Counter()
        self.wrong = self.silently_wrong = self.refused = 0

    def run(self, patient, fit, where=None, rigid=False):
        model, start = patient.model, time.process_time()
        try:
            posterior = fit(model)
        except psm.InputError as error:
            self.refused += 1
            print(patient.index, error)
            return None
        posterior.normal_sd  # noqa: B018
        self.seconds.append(time.process_time() - start)
        truth, mean, is_placed = patient.truth, posterior.mean, "patient" in posterior.poses
        if rigid or not is_placed:
            shape = patient.side(patient.data.shapes[patient.index])
            back = psm.geometry.rigid.fit_rigid(shape, mean.vertices)
            laid = truth.transformed(laid_on(truth, mean.transformed(back.inverse)).inverse).transformed(back)
            self.rigid.append(Score())
            self.rigid[-1].add(posterior, laid, where)
        if is_placed:
            self.score.add(posterior, truth, where)
        else:
            self.score.cases += self.rigid[-1].cases
        codes = {finding.code for finding in posterior.fit.findings if finding.severity != "info"}
        is_wrong = Score(self.score.cases[-1:]).coverage() < 0.6 or posterior.mirrored != patient.is_left
        self.wrong, self.silently_wrong = self.wrong + is_wrong, self.silently_wrong + (is_wrong and not codes)
        self.said.update(codes)
        if VERBOSE:
            one = Score(self.score.cases[-1:])
            print(
                patient.index,
                *one.cells[:3],
                f"{self.seconds[-1]:.2f}s",
                is_wrong,
                codes,
                posterior.fit.side_log_odds,
                [(round(r.sd_mm, 2), int(r.stray.sum()), len(r.stray)) for r in posterior.fit.residuals.values()],
                round(posterior.widened.inflation, 2),
            )
        return posterior

    @property
    def cells(self):
        rigid = f"{np.mean([own.error for own in self.rigid]):.2f}" if self.rigid else ""
        counts = [self.refused, self.wrong, self.silently_wrong]
        times = f"{np.median(self.seconds):.2f}, {max(self.seconds):.2f}"
        said = ", ".join(f"{code} {count}" for code, count in self.said.items())
        return [len(self.seconds) + self.refused, *self.score.cells, rigid, *counts, times, said]


HEADER = [
    "given",
    "cases",
    *SCORE_HEADER,
    "after a rigid fit, mm",
    "refused",
    "wrong",
    "silently",
    "s: median, most",
    "warnings",
]


def two_views(patient, tally):
    views = [setup.radiograph(outline) for setup, outline in patient.shots()]
    return tally.run(patient, lambda model: model.condition(*views))


def top(patient, tally):
    up, truth = patient.upright[2], patient.truth
    lowest = (truth.vertices @ up).max() - 150
    rim = truth.vertices[np.abs(truth.vertices @ up - lowest) < 2]
    views = []
    for setup, outline in patient.shots():
        limit = setup.pixels(rim)[:, 1].mean()
        views.append(setup.radiograph(parts_of(outline, lambda line, v=limit: line[:, 1] < v)))
    tally.run(patient, lambda model: model.condition(*views), lambda at: at @ up > lowest)


def unknown_angles(patient, tally, ball=True):
    views = [
        setup.radiograph(outline, False, known_length=setup.ball(patient.truth, patient.rng) if ball else None)
        for setup, outline in patient.shots(10)
    ]
    tally.run(patient, lambda model: model.condition(*views, mirror=patient.is_left))


def one_view(patient, tally, ball=True, calibrated=True):
    setup, outline = patient.shots()[0]
    view = setup.radiograph(outline, calibrated, known_length=setup.ball(patient.truth, patient.rng) if ball else None)
    tally.run(patient, lambda model: model.condition(view, mirror=patient.is_left), rigid=True)


def one_view_alone(patient, tally):
    one_view(patient, tally, ball=False)


def one_uncalibrated(patient, tally):
    one_view(patient, tally, calibrated=False)


def no_ball(patient, tally):
    unknown_angles(patient, tally, ball=False)


def wrong_bone(patient, tally):
    """In each view a sixth of the outline is drawn 6 to 15 mm outside the bone."""
    views = []
    for setup, (line, *others) in patient.shots():
        line, count = np.roll(line, patient.rng.integers(len(line)), axis=0), len(line) // 6
        away = line[count // 2] - line[np.abs(line[:, 1] - line[count // 2, 1]) < 20 * setup.pixels_per_mm].mean(axis=0)
        offsets = np.linspace(*patient.rng.permutation([6, 15]), count)[:, None] * setup.pixels_per_mm
        views.append(setup.radiograph([line[:count] + offsets * away / np.linalg.norm(away), line[count:], *others]))
    tally.run(patient, lambda model: model.condition(*views))


def different_parts(patient, tally):
    """The upper two thirds from the front, and the lower two thirds from the side."""
    views = []
    for sign, (setup, outline) in zip((1, -1), patient.shots(), strict=True):
        limit = np.quantile(sign * np.vstack(outline)[:, 1], 2 / 3)
        views.append(setup.radiograph(parts_of(outline, lambda line, s=sign, v=limit: s * line[:, 1] < v)))
    tally.run(patient, lambda model: model.condition(*views))


ROWS = {
    "two": ("femur, two calibrated views", two_views, "femur-smir50"),
    "vsd": ("femur-vsd, by the model of femur-smir50", two_views, "femur-vsd", "femur-smir50"),
    "imperial": ("leg-imperial, by the model of femur-smir50", two_views, "leg-imperial", "femur-smir50"),
    "top": ("the top 15 cm, on that part", top, "femur-smir50"),
    "parts": ("each view shows another two thirds", different_parts, "femur-smir50"),
    "strays": ("a sixth of each outline on another bone", wrong_bone, "femur-smir50"),
    "angles": ("angles off by 10°, and a ball", unknown_angles, "femur-smir50"),
    "no-ball": ("the same without a ball", no_ball, "femur-smir50"),
    "one": ("one calibrated view and a ball", one_view, "femur-smir50"),
    "one-alone": ("one calibrated view without a ball", one_view_alone, "femur-smir50"),
    "one-plain": ("one view with no projection, and a ball", one_uncalibrated, "femur-smir50"),
    "tibia": ("tibia, two calibrated views", two_views, "tibia-imperial"),
    "hip": ("hip bone, two calibrated views", two_views, "hip-vsd"),
}


def patients(name, trained_on="", settings=False, most=None):
    """One bone of each person."""
    data = bones(name)
    chosen = (
        range(not settings, len(data), 2)
        if name == "femur-smir50"
        else {data.person(i): i for i in range(len(data))}.values()
    )
    return [Patient(name, index, trained_on) for index in list(chosen)[:most]]


VERBOSE = False
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--settings", action="store_true")
    parser.add_argument("--most", type=int)
    parser.add_argument("--verbose", action="store_true")
    arguments, rows = parser.parse_args(), []
    VERBOSE = arguments.verbose
    for title, run, *data in map(ROWS.get, arguments.rows):
        tally = Tally()
        for patient in patients(*data, settings=arguments.settings, most=arguments.most):
            run(patient, tally)
        rows.append([title, *tally.cells])
    print_table(HEADER, rows)
