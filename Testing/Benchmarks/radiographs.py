"""Bones from simulated radiographs, with the person left out. Every other one is mirrored, to be a left bone.

python Testing/Benchmarks/radiographs.py [--settings] [ROW]...

Settings were chosen on the even femora of femur-smir50, and on the first six people of the other sets of long bones
(--settings). Without that option, the others are reported.
The row `measurements` needs the installed model (`psm models get femur`).
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from common import DATA, SCORE_HEADER, Score, bones, both_ways, kept, print_table
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.rigid import fit_rigid, motion_along
from support.simulated_radiographs import Setup, cortex_of, parts_of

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

    def images(self, off_deg=0):
        """For each view, its geometry and its image, with another person's hip bone and shank beside the femur."""

        def simulate():
            rng, up = np.random.default_rng([self.index, off_deg, 1]), self.upright[2]
            upright = self.truth.transformed(psm.Rigid(self.upright)).transformed(self.side)
            back = psm.Rigid(self.upright).inverse @ self.side
            hip, shank = (bone.transformed(back) for bone in neighbours_of(upright))
            bones = [(self.truth, cortex_of(self.truth, up)), (hip, np.full(len(hip.vertices), 1.5))]
            bones.append((shank, cortex_of(shank, up, 3.0)))
            return [(setup, setup.image(bones, rng)) for setup, _ in self.shots(off_deg)]

        return kept(f"radiographs/{self.name}-{self.index}-{off_deg}-images", simulate)


def head_of(femur):
    """The centre and radius of an upright femur's head, where the most normals meet."""
    top = np.flatnonzero(femur.vertices[:, 2] > femur.vertices[:, 2].max() - 55)
    guesses = femur.vertices[top] - 23 * femur.normals[top]
    best = guesses[cKDTree(guesses).query_ball_point(guesses, 4, return_length=True).argmax()]
    points = femur.vertices[top[np.linalg.norm(guesses - best, axis=1) < 6]]
    centre = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(axis=1))[0][:3]
    return centre, np.linalg.norm(points - centre, axis=1).mean()


def knee_of(femur):
    """The middle of an upright femur's lowest part, and its width."""
    low = femur.vertices[femur.vertices[:, 2] < femur.vertices[:, 2].min() + 30]
    return np.append((low.min(axis=0) + low.max(axis=0))[:2] / 2, low[:, 2].min()), np.ptp(low[:, 0])


@cache
def donors():
    hip = [psm.read_surface(DATA / f"{own}-vsd/meshes/z019_R.ply", frame="RAS") for own in ("hip", "femur")]
    knee = [psm.read_surface(DATA / "leg-imperial" / own) for own in ("tibia-fibula/C02RTF.ply", "femur/C02RFE.ply")]
    return [(hip[0], head_of(hip[1]), head_of), (knee[0], knee_of(knee[1]), knee_of)]


def neighbours_of(femur):
    """Moved and scaled so that they meet an upright right femur as they met their own."""
    for bone, (their_place, their_size), joint_of in donors():
        place, size = joint_of(femur)
        yield bone.with_vertices((bone.vertices - their_place) * size / their_size + place)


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
    """A row of the table. A result in no patient's frame is judged after a rigid fit."""

    def __init__(self):
        self.score, self.rigid, self.seconds, self.said = Score(), Score(), [], Counter()
        self.wrong = self.silently_wrong = self.refused = 0

    def run(self, patient, fit, where=None, rigid=False):
        model, start = patient.model, time.process_time()
        try:
            posterior = fit(model)
        except psm.InputError:
            self.refused += 1
            return None
        posterior.normal_sd  # noqa: B018
        self.seconds.append(time.process_time() - start)
        truth, mean, is_placed = patient.truth, posterior.mean, "patient" in posterior.poses
        if rigid or not is_placed:
            back = fit_rigid(patient.side(patient.data.shapes[patient.index]), mean.vertices)
            laid = truth.transformed(back @ laid_on(truth, mean.transformed(back.inverse)).inverse)
            self.rigid.add(posterior, laid, where)
        self.score.cases.append(both_ways(posterior, truth, where) if is_placed else self.rigid.cases[-1])
        codes = {finding.code for finding in posterior.fit.findings if finding.severity != "info"}
        is_wrong = Score(self.score.cases[-1:]).coverage() < 0.6 or posterior.mirrored != patient.is_left
        self.wrong, self.silently_wrong = self.wrong + is_wrong, self.silently_wrong + (is_wrong and not codes)
        self.said.update(codes)
        return posterior

    @property
    def cells(self):
        if not self.seconds:
            return [self.refused, *[""] * 5, self.refused, 0, 0, "", ""]
        rigid, counts = (
            f"{self.rigid.error:.2f}" if self.rigid.cases else "",
            [self.refused, self.wrong, self.silently_wrong],
        )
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


def modes_alone(patient, tally):
    """The usual way: the same matching, with the training modes and nothing beyond them."""
    views = [setup.radiograph(outline) for setup, outline in patient.shots()]
    tally.run(patient, lambda model: replace(model, residual=None).condition(*views, mirror=patient.is_left))


def top(patient, tally):
    up, truth, views = patient.upright[2], patient.truth, []
    lowest = (truth.vertices @ up).max() - 150
    rim = truth.vertices[np.abs(truth.vertices @ up - lowest) < 2]
    for setup, outline in patient.shots():
        limit = setup.pixels(rim)[:, 1].mean()
        views.append(setup.radiograph(parts_of(outline, lambda line, v=limit: line[:, 1] < v)))
    tally.run(patient, lambda model: model.condition(*views), lambda at: at @ up > lowest)


def wrong_bone(patient, tally):
    """In each view a sixth of the outline is drawn 6 to 15 mm outside the bone."""
    views = []
    for setup, (line, *others) in patient.shots():
        line, count = np.roll(line, patient.rng.integers(len(line)), axis=0), len(line) // 6
        level = line[np.abs(line[:, 1] - line[count // 2, 1]) < 20 * setup.pixels_per_mm]
        away = line[count // 2] - level.mean(axis=0)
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


def with_a_ball(patient, tally, count, calibrated, level_sd_mm=10.0):
    """`level_sd_mm` is by how much the ball misses the bone's level; None gives no ball."""
    views = []
    for setup, outline in patient.shots(0 if calibrated else 10)[:count]:
        ball = None if level_sd_mm is None else setup.ball(patient.truth, patient.rng, level_sd_mm)
        views.append(setup.radiograph(outline, calibrated, known_length=ball))
    tally.run(patient, lambda model: model.condition(*views, mirror=patient.is_left), rigid=True)


def clicked(
    patient, tally, calibrated=True, names=("L0", "L2", "L3", "L4"), spoil=lambda image, clicks, rng: (image, clicks)
):
    """The fovea, the greater trochanter and the back of each condyle, each clicked to 3 mm."""
    marks, views = {name: patient.landmarks[name] for name in names}, []
    for setup, image in patient.images(0 if calibrated else 10):
        image, clicks = spoil(image, setup.clicks(marks, patient.rng), patient.rng)
        ball = None if calibrated else setup.ball(patient.truth, patient.rng)
        views.append(setup.radiograph((), calibrated, image=image, landmarks=clicks, known_length=ball))
    mirror = None if calibrated and views[0].image else patient.is_left
    return tally.run(patient, lambda model: model.condition(*views, mirror=mirror))


def poor(image, clicks, rng):
    """Twice the blur, and noise of 2.5 % of the range, which is three to four times as much."""
    return gaussian_filter(image.astype(np.float32), 2.0) + 100 * rng.standard_normal(image.shape, np.float32), clicks


def one_slipped(image, clicks, rng):
    name, turn = rng.choice(list(clicks)), rng.uniform(0, 2 * np.pi)
    moved = clicks[name] + 70 * np.array([np.cos(turn), np.sin(turn)])
    return image, clicks | {name: moved}


def swapped(image, clicks, rng):
    return image, clicks | {"L3": clicks["L4"], "L4": clicks["L3"]}


def upside_down(image, clicks, rng):
    return image[::-1], clicks


SMIR = "femur-smir50"
ROWS = {
    "two": ("femur, two projections", two_views, SMIR),
    "modes": ("the same with the training modes alone", modes_alone, SMIR),
    "vsd": ("femur-vsd, by the model of femur-smir50", two_views, "femur-vsd", SMIR),
    "imperial": ("leg-imperial, by the model of femur-smir50", two_views, "leg-imperial", SMIR),
    "tibia": ("tibia, two projections", two_views, "tibia-imperial"),
    "hip": ("hip bone, two projections", two_views, "hip-vsd"),
    "top": ("the top 15 cm, on that part", top, SMIR),
    "parts": ("each view shows another two thirds", different_parts, SMIR),
    "strays": ("a sixth of each outline beside the bone", wrong_bone, SMIR),
    "angles": ("two views, each off by 10°, and a ball", partial(with_a_ball, count=2, calibrated=False), SMIR),
    "level": (
        "the same with the ball at the bone's level",
        partial(with_a_ball, count=2, calibrated=False, level_sd_mm=0),
        SMIR,
    ),
    "no-ball": ("the same without a ball", partial(with_a_ball, count=2, calibrated=False, level_sd_mm=None), SMIR),
    "one": ("one projection and a ball", partial(with_a_ball, count=1, calibrated=True), SMIR),
    "one-level": (
        "the same with the ball at the bone's level",
        partial(with_a_ball, count=1, calibrated=True, level_sd_mm=0),
        SMIR,
    ),
    "one-alone": ("the same without a ball", partial(with_a_ball, count=1, calibrated=True, level_sd_mm=None), SMIR),
    "one-plain": ("one view, off by 10°, and a ball", partial(with_a_ball, count=1, calibrated=False), SMIR),
    "images": ("two images with projections, four clicks each", clicked, SMIR),
    "clicks": (
        "the clicks without the images",
        partial(clicked, spoil=lambda image, clicks, rng: (None, clicks)),
        SMIR,
    ),
    "three": ("three clicks each", partial(clicked, names=("L0", "L2", "L5")), SMIR),
    "images-plain": ("each image off by 10°, and a ball", partial(clicked, calibrated=False), SMIR),
    "poor": ("poor images", partial(clicked, spoil=poor), SMIR),
    "slipped": ("a click in each is 24 mm off", partial(clicked, spoil=one_slipped), SMIR),
    "swapped": ("the condyles' names swapped", partial(clicked, spoil=swapped), SMIR),
    "flipped": ("the images upside down", partial(clicked, spoil=upside_down), SMIR),
}


def patients(name, trained_on="", settings=False, most=None):
    """One bone of each person."""
    data = bones(name)
    chosen = list({data.person(index): index for index in range(len(data))}.values())
    if name == SMIR:
        chosen = chosen[not settings :: 2]
    elif name != "hip-vsd":
        chosen = chosen[:6] if settings else chosen[6:]
    return [Patient(name, index, trained_on) for index in chosen[:most]]


def drags(chosen):
    """A point moves by 1.5 mm; the time includes the uncertainty of every vertex."""
    seconds = {"a point of a curve": [], "a point that corrects the snapping": []}
    for patient in chosen:
        for title, run in zip(seconds, (two_views, clicked), strict=True):
            before = run(patient, Tally())
            first, second = (replace(view, edges=None) for view in before.evidence)
            lines = [line.copy() for line in first.outline] or [before.overlays[0].used[[20]]]
            lines[0][len(lines[0]) // 3] += 1.5 / before.overlays[0].mm_per_pixel / 2**0.5
            start = time.process_time()
            before.with_evidence(replace(first, outline=lines), second).normal_sd  # noqa: B018
            seconds[title].append(1000 * (time.process_time() - start))
    print_table(
        ["dragged", "median, ms", "most, ms"], [[t, f"{np.median(s):.0f}", f"{max(s):.0f}"] for t, s in seconds.items()]
    )


def measurements(most):
    """By the catalogue's femur, against the same measurement of the whole scan."""
    from measuring import FEMUR, IMPERIAL, TRAINED, VSD, scan, values, whole

    names, tested = ["anteversion", "neck-shaft angle", "head radius", "length"], IMPERIAL[:15]
    others, about = ~np.isin([own[:3] for own in TRAINED], [own[:3] for own in tested]), FEMUR.description
    own = psm.train_model(FEMUR.training_shapes[others], FEMUR.mean.triangles, landmarks=about.landmarks)
    own, rows = own.with_description(regions=about.regions, measurements=about.measurements), []
    for title, model, people in (("its own population", own, tested), ("femur-vsd", FEMUR, VSD)):
        found = []
        for number, person in enumerate(people[:most]):
            rng, bone = np.random.default_rng(number), scan(person)
            setups = [Setup.aimed_at(bone.vertices, view, rng) for view in VIEWS]
            result = model.condition(*(setup.radiograph(setup.outline(bone, rng)) for setup in setups))
            measured, truths = psm.measure_anatomy(result), values(whole(person), names)
            found.append(
                [
                    np.array([(each := measured[name]).value, each.low, each.high]) - true
                    for name, true in zip(names, truths, strict=True)
                ]
            )
        for name, (off, low, high) in zip(names, np.transpose(found, (1, 2, 0)), strict=True):
            held = f"{(low * high <= 0).sum()} of {len(off)}"
            rows.append(
                [
                    title,
                    name,
                    f"{np.abs(off).mean():.1f}",
                    f"{off.mean():+.1f}",
                    f"{np.abs(off).max():.1f}",
                    held,
                    f"{np.median(high - low) / 2:.1f}",
                ]
            )
    print_table(["people", "measurement", "mean error", "bias", "worst", "interval holds it", "half width"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", default=[*ROWS, "drags", "measurements"])
    parser.add_argument("--settings", action="store_true")
    parser.add_argument("--most", type=int, help="people in a row")
    arguments, rows = parser.parse_args(), []
    for title, run, *data in filter(None, map(ROWS.get, arguments.rows)):
        tally = Tally()
        for patient in patients(*data, settings=arguments.settings, most=arguments.most):
            run(patient, tally)
        rows.append([title, *tally.cells])
    print_table(HEADER, rows)
    if "drags" in arguments.rows:
        drags(patients(SMIR, settings=arguments.settings, most=arguments.most or 10))
    if "measurements" in arguments.rows:
        measurements(arguments.most)
