"""Error and coverage of completion from landmarks and points, leave-one-out, beside the classic posterior.

python Testing/Benchmarks/completion.py [femur-smir50] [hippocampus-msd] [vertebra-verse] [few-scans] [template]
"""

import sys
from collections import defaultdict
from functools import partial
from itertools import chain

import numpy as np
from common import SCORE_HEADER, Score, bones, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.correspondence.finding import find_correspondence
from PosteriorShapeModelLib.correspondence.landmark_transfer import carry_landmarks
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from support.small_models import noisy_points

THREE = {"femur-smir50": ("L0", "L2", "L5"), "vertebra-verse": ("A", "E", "J")}
POINT_SD_MM = {"femur-smir50": 0.5, "vertebra-verse": 0.5, "hippocampus-msd": 0.2}
SIMULATED_LANDMARK_SD_MM = 0.5


def posed_case(data, index, rng, training=None):
    """A model that has not seen the bone, the bone in a random pose, and its landmarks."""
    model, pose, marks = data.model_without(index, training), psm.Rigid.random(rng), data.landmarks(index)
    truth = data.scan(index)
    if not marks:  # simulated: six spread places, each picked on the true surface with some slip
        vertices = {f"S{k}": vertex for k, vertex in enumerate(spread_subset(data.template.vertices, 6))}
        slips = {name: rng.normal(0, SIMULATED_LANDMARK_SD_MM, 3) for name in vertices}
        marks = {name: truth.closest(data.shapes[index, v] + slips[name]).points[0] for name, v in vertices.items()}
        named = {name: Landmark(psm.Places.at_vertices([v]), SIMULATED_LANDMARK_SD_MM) for name, v in vertices.items()}
        model = model.with_description(landmarks=named)
    return model, truth.transformed(pose), {name: pose(point) for name, point in marks.items()}


def tasks(name, truth, marks, rng):
    three = psm.Landmarks({key: marks[key] for key in THREE.get(name, list(marks)[:3])})
    yield f"{len(marks)} landmarks", [psm.Landmarks(marks)]
    for count in (24, 51):
        points = noisy_points(truth, count, rng, POINT_SD_MM[name])
        yield f"3 landmarks + {count} points", [three, psm.SurfacePoints(points, POINT_SD_MM[name])]


def leave_one_out(name):
    data, scores, mirrored = bones(name), defaultdict(Score), 0
    for index in range(len(data)):
        rng = np.random.default_rng(index)
        model, truth, marks = posed_case(data, index, rng)
        for title, evidence in tasks(name, truth, marks, rng):
            posterior = model.condition(*evidence)
            mirrored += posterior.mirrored
            scores[title, "default"].add(posterior, truth)
            if name == "femur-smir50":
                scores[title, "classic"].add(model.condition(*evidence, classic=True, mirror=False), truth)
    print(f"{name}: {len(data)} test bones; the side was left open, and {mirrored} results came out mirrored.\n")
    print_table(["given", "posterior", *SCORE_HEADER], [[*key, *score.cells] for key, score in scores.items()])


def few_scans(name="femur-smir50"):
    data, scores = bones(name), defaultdict(Score)
    for count in (2, 3, 5, 10):
        for index in range(0, len(data), 2):
            rng = np.random.default_rng(index)
            model, truth, marks = posed_case(data, index, rng, count)
            for title, evidence in list(tasks(name, truth, marks, rng))[:2]:
                scores[count, title].add(model.condition(*evidence, mirror=False), truth)
    print_table(["training bones", "given", *SCORE_HEADER], [[*key, *score.cells] for key, score in scores.items()])


def on_template_of(data, makers, training):
    """The training bones in correspondence, on a template that is the mean of the `makers` alone."""
    cache = {}  # a later call keeps the template of the first
    for chosen in (makers, [*makers, *training]):
        scans = {data.names[index]: data.scan(index) for index in chosen}
        found = find_correspondence(scans, cache=cache, workers=1)
    return found.template, [found.shapes[found.names.index(data.names[index])] for index in training]


def inside_the_template(name="femur-smir50"):
    """Two templates of ten bones each. Both tens are tested on both, with the same training bones and evidence."""
    data, scores = bones(name), defaultdict(Score)
    tens, training = (range(0, 40, 4), range(2, 40, 4)), range(1, 40, 2)
    for makers in tens:
        template, shapes = kept(f"{name}/template-of-{makers[0]}", partial(on_template_of, data, makers, training))
        for count in (20, 3):
            fits = {data.names[index]: shape for index, shape in zip(training[:count], shapes, strict=False)}
            picks = {data.names[index]: data.landmarks(index) for index in training[:count]}
            named = carry_landmarks(template, fits, picks).landmarks
            model = psm.train_model(shapes[:count], template.triangles, landmarks=named)
            for index in chain(*tens):
                truth, where = data.scan(index), "inside" if index in makers else "outside"
                for title, evidence in tasks(name, truth, data.landmarks(index), np.random.default_rng(index)):
                    scores[count, title, where, index].add(model.condition(*evidence, mirror=False), truth)
    rows = []
    for case in dict.fromkeys(key[:2] for key in scores):
        inside, outside = (
            Score(scores[*case, where, index].cases[0] for index in chain(*tens)) for where in ("inside", "outside")
        )
        gains = np.subtract(outside.errors, inside.errors)
        gain = f"{gains.mean():+.3f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.3f}"
        rows.append([*case, *inside.cells[:2], *outside.cells[:2], gain])
    header = ["training bones", "given", "inside: error", "coverage", "outside: error", "coverage", "difference ± SE"]
    print_table(header, rows)


if __name__ == "__main__":
    sections = {name: partial(leave_one_out, name) for name in POINT_SD_MM}
    sections |= {"few-scans": few_scans, "template": inside_the_template}
    for chosen in sys.argv[1:] or sections:
        sections[chosen]()
