"""Digitising a femur with a pointer, leave-one-out: the published experiment, guided points and stray points.

python Testing/Benchmarks/digitising.py [published] [exact] [guided] [strays]
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import RESULTS, SCORE_HEADER, Score, bones, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.report.figures import new_plots, png_of
from support.small_models import noisy_points

SD_MM = 0.5
TOUCH_WITHIN_MM = 3.0
COUNTS = (3, 9, 15, 27, 39, 54)
DATA_WEIGHTS = (0.1, 0.3, 0.5, 0.8)


class Case:
    """One test bone in a random pose, with three landmarks that the pointer has touched."""

    def __init__(self, index, training=None, proximal=False):
        data, self.rng = bones("femur-smir50"), np.random.default_rng(index)
        pose, marks = psm.Rigid.random(self.rng), data.landmarks(index)
        self.model, self.truth = data.model_without(index, training), data.scan(index).transformed(pose)
        self.exposed = np.ones(len(self.truth.vertices), dtype=bool)
        if proximal:
            top = top_quarter(data.template, data.model_without(0).description.landmarks["L0"].place)
            part = self.model.marginal(top)
            shapes, landmarks = part.training_shapes, part.description.landmarks
            self.model = kept(
                f"femur-smir50/proximal-{index}-{training}",
                lambda: psm.train_model(shapes, part.mean.triangles, landmarks=landmarks),
            )
            own = data.template.with_vertices(pose(data.shapes[index]))
            self.exposed = top[own.closest(self.truth.vertices, 1).places.corners].all(axis=1)
        names = ("L0", "L1", "L2") if proximal else ("L0", "L2", "L5")
        self.marks = {name: pose(marks[name]) + self.rng.normal(0, SD_MM, 3) for name in names}
        self.start = self.model.condition(psm.Landmarks(self.marks, SD_MM), mirror=False)

    def random_points(self, count):
        return noisy_points(self.truth, count, self.rng, SD_MM, self.exposed)

    def given(self, points):
        return self.start.condition(psm.SurfacePoints(points, SD_MM)) if len(points) else self.start

    def touch_near(self, place):
        """A place of the true bone, drawn evenly from those within reach of the one suggested."""
        aim = self.truth.closest(place).places
        normal, slip = self.truth.normals_at(aim)[0], self.rng.standard_normal(3)
        slip -= normal * (slip @ normal)
        slip *= TOUCH_WITHIN_MM * np.sqrt(self.rng.uniform()) / np.linalg.norm(slip)
        return self.truth.closest(self.truth.positions_at(aim) + slip).points + self.rng.normal(0, SD_MM, 3)


def top_quarter(template, head):
    offsets = template.vertices - template.centroid
    heights = offsets @ np.linalg.svd(offsets, full_matrices=False)[2][0]
    heights *= np.sign(head.interpolate(heights))
    return heights > heights.max() - np.ptp(heights) / 4


def published_method(model, marks, points, weight):
    """Reyes Aguirre et al.: weight·Σ|point − closest place|² + (1 − weight)·|α|², with the pose fitted in turn."""
    named = psm.Places.join([model.description.landmarks[name].place for name in marks])
    shape, targets, places = model.mean, np.array(list(marks.values())), named
    for step in range(16):
        pose = fit_rigid(shape.positions_at(places), targets)
        if step >= 3 and len(points):
            targets = np.vstack([*marks.values(), points])
            places = psm.Places.join([named, shape.closest(pose.inverse(points), 2).places])
        rows = places.interpolate(model.vertex_basis).reshape(-1, model.rank)
        offsets = (pose.inverse(targets) - model.mean.positions_at(places)).ravel()
        shape = model.instance(
            np.linalg.solve(rows.T @ rows + (1 - weight) / weight * np.eye(model.rank), rows.T @ offsets)
        )
    return pose(shape.vertices)


def published():
    ours, theirs = defaultdict(Score), defaultdict(lambda: defaultdict(list))
    for training in (30, 14):
        for index in range(40):
            case = Case(index, training, proximal=True)
            points = case.random_points(max(COUNTS))
            for count in COUNTS:
                ours[training, count].add(case.given(points[: count - 3]), case.truth)
                for weight in DATA_WEIGHTS:
                    fitted = published_method(
                        replace(case.model, residual=None), case.marks, points[: count - 3], weight
                    )
                    theirs[training, count][weight].append(case.truth.closest(fitted, 3).distances.mean())
    best = {key: min(map(np.mean, by_weight.values())) for key, by_weight in theirs.items()}
    rows = [[*key, *ours[key].cells, f"{error:.2f}"] for key, error in best.items() if key[1] in (3, 27, 54)]
    print_table(["training bones", "points", *SCORE_HEADER, "published method, mm"], rows)
    figure, (plot,) = new_plots(width=760, height=380)
    for training, colour in ((30, "#2563a8"), (14, "#f08c00")):
        plot.plot(
            COUNTS,
            [ours[training, count].error for count in COUNTS],
            "o-",
            color=colour,
            label=f"ours, {training} bones",
        )
        plot.plot(
            COUNTS,
            [best[training, count] for count in COUNTS],
            "s--",
            color=colour,
            label=f"published method, {training} bones",
        )
    plot.set(xlabel="Points, the three landmarks included", ylabel="Mean error (mm)", ylim=(0, None))
    plot.legend(frameon=False, fontsize=8.5)
    (RESULTS / "digitising-error.png").write_bytes(png_of(figure))


def exact_landmarks():
    """What the scatter of real landmarks costs: the same test with each at its very place on the model."""
    score = Score()
    for index in range(40):
        case, data = Case(index, 30, proximal=True), bones("femur-smir50")
        places = {name: data.model_without(index, 30).description.landmarks[name].place for name in case.marks}
        marks = {
            name: at.interpolate(data.shapes[index])[0] + case.rng.normal(0, SD_MM, 3) for name, at in places.items()
        }
        score.add(case.model.condition(psm.Landmarks(marks, SD_MM), mirror=False), data.scan(index))
    print(f"With three landmarks at their corresponding places, the error is {score.error:.2f} mm.\n")


def guided():
    for proximal in (True, False):
        random, by_count, forecast = Score(), defaultdict(Score), []
        for index in range(40):
            case = Case(index, 30 if proximal else None, proximal)
            for _ in range(3):
                random.add(case.given(case.random_points(51)), case.truth)
            digitising = psm.Digitising.start(case.start, SD_MM)
            for count in range(1, 41):
                suggestion = psm.suggest_next_point(digitising.posterior, sd=SD_MM, ahead=35 if count == 1 else 1)
                forecast += [suggestion.expected_errors_mm[-1]] * (count == 1)
                digitising = digitising.with_points(case.touch_near(suggestion.position))
                if count in (25, 30, 35, 40):
                    by_count[count].add(digitising.posterior, case.truth)
        print(
            f"{'Proximal' if proximal else 'Whole'} femur; the forecast for 35 points was {np.mean(forecast):.2f} mm.\n"
        )
        rows = [["51 random", *random.cells], *([f"{count} guided", *score.cells] for count, score in by_count.items())]
        print_table(["points after the landmarks", *SCORE_HEADER], rows)


def strays():
    rows = []
    for proximal in (True, False):
        clean, spoilt, marked = Score(), Score(), []
        for index in range(40):
            case = Case(index, 30 if proximal else None, proximal)
            for _ in range(2):
                points = case.random_points(50)
                outwards = case.truth.normals_at(case.truth.closest(points[:5]).places) * case.rng.uniform(
                    5, 20, (5, 1)
                )
                posterior = case.given(np.vstack([points[:5] + outwards, points[5:]]))
                clean.add(case.given(points), case.truth)
                spoilt.add(posterior, case.truth)
                marked.append(posterior.fit.residuals["points"].stray)
        found, wrongly = np.mean(marked, axis=0)[:5].mean(), np.mean(marked, axis=0)[5:].mean()
        rise = f"{spoilt.error / clean.error - 1:.1%}"
        rows.append(
            [
                "proximal" if proximal else "whole",
                f"{clean.error:.2f}",
                *spoilt.cells,
                rise,
                f"{found:.0%}",
                f"{wrongly:.1%}",
            ]
        )
    print_table(["femur", "clean, mm", *SCORE_HEADER, "rise", "strays marked", "others marked"], rows)


RUNS = {"published": published, "exact": exact_landmarks, "guided": guided, "strays": strays}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or RUNS:
        RUNS[chosen]()
