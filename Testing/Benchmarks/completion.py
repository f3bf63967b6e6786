"""Error and coverage of completion from landmarks and points, leave-one-out, beside the classic posterior.

python Testing/Benchmarks/completion.py [femur-smir50] [hippocampus-msd] [vertebra-verse] [few-scans]
"""

import sys
from collections import defaultdict

import numpy as np
from common import SCORE_HEADER, Score, bones, print_table

import PosteriorShapeModelLib as psm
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


if __name__ == "__main__":
    for chosen in sys.argv[1:] or [*POINT_SD_MM, "few-scans"]:
        few_scans() if chosen == "few-scans" else leave_one_out(chosen)
