"""Real picks, measurements, patient variables and neighbouring structures, leaving out one person at a time.

python Testing/Benchmarks/patients.py [picks] [height] [neighbours]
"""

import sys
from collections import defaultdict

import numpy as np
from common import DATA, SCORE_HEADER, Score, bones, kept, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.jobs.scan_files import ScanFiles, find_scans

SIX = ("(MFH)", "(SGT)", "(LT)", "(PMC)", "(PLC)", "(ICN)")
DISTANCES = (("(SFH)", "(DMC)"), ("(LEC)", "(MEC)"), ("(AFH)", "(PFH)"))
ANGLES = (("(SFH)", "(LT)", "(ICN)"), ("(SGT)", "(MFH)", "(PLC)", "(PMC)"))


def picks():
    data, scores, inside, aside = bones("femur-vsd"), defaultdict(Score), defaultdict(list), defaultdict(list)
    for index in (index for index in range(len(data)) if data.picks(index)):
        model, truth, median = data.model_without(index), data.scan(index), data.landmarks(index)
        named = {
            short: next(name for name in median if short in name) for short in {*SIX, *sum(DISTANCES + ANGLES, ())}
        }
        repeats = {name: [point for own, point in data.picks(index) if own == name] for name in median}
        for trial in range(0, 20, 4):  # the first trial of each of the five raters
            for title, names in (("6 landmarks", [named[short] for short in SIX]), ("22 landmarks", list(median))):
                posterior = model.condition(psm.Landmarks({name: repeats[name][trial] for name in names}))
                scores[title].add(posterior, truth)
                aside[title].append(posterior.fit.residuals["landmarks"].stray.mean())
                for request in DISTANCES + ANGLES:
                    points = [median[named[short]] for short in request]
                    measure = psm.measure_distance if len(request) == 2 else psm.measure_angle
                    measured = measure(posterior, *(named[short] for short in request))
                    inside[title].append(measured.low <= true_value(points) <= measured.high)
    rows = [
        [title, *score.cells, f"{np.mean(aside[title]):.1%}", f"{np.mean(inside[title]):.2f}"]
        for title, score in scores.items()
    ]
    print_table(["single picks", *SCORE_HEADER, "picks set aside", "measurements covered"], rows)


def true_value(points):
    if len(points) == 2:
        return np.linalg.norm(points[1] - points[0])
    first, second = (
        (points[0] - points[1], points[2] - points[1])
        if len(points) == 3
        else (points[1] - points[0], points[3] - points[2])
    )
    return np.degrees(np.arccos(first @ second / np.linalg.norm(first) / np.linalg.norm(second)))


def height():
    data, table = bones("femur-vsd"), psm.read_table(DATA / "femur-vsd" / "subjects.csv")
    heights = [table.row_for(name)["height_cm"] for name in data.names]
    scores, moves, estimates, linked = defaultdict(Score), [], [], []
    for index in (index for index in range(len(data)) if heights[index]):
        others, rng = data.others(index), np.random.default_rng(index)
        lots = {data.person(other): rng.normal(50, 10) for other in range(len(data))}
        columns = {
            "height": [heights[other] for other in others],
            "lot": [lots[data.person(other)] for other in others],
        }
        model = psm.with_variables(data.model_without(index), columns, people=[data.person(other) for other in others])
        linked.append([variable.informative for variable in model.variables.variables])
        own, truth = data.template.with_vertices(data.shapes[index]), data.scan(index)
        notch = next(point for name, point in model.landmarks.items() if "(ICN)" in name)
        away = np.linalg.norm(model.mean.vertices - notch, axis=1)
        distal = away < away.max() / 3
        surface = truth.closest(own.vertices[distal][spread_subset(own.vertices[distal], 250)]).points
        given = {
            "nothing more": {},
            "height": {"height": heights[index]},
            "a random number": {"lot": lots[data.person(index)]},
        }
        results = {}
        for title, values in given.items():
            alone = model.condition(psm.Variables(values))
            scores["nothing", title].add(alone, truth.transformed(fit_rigid(own.vertices, alone.mean.vertices)))
            start = fit_rigid(model.mean.vertices[distal], own.vertices[distal])
            results[title] = model.condition(psm.SurfacePoints(surface), psm.Variables(values), pose=start)
            scores["distal third", title].add(results[title], truth, ~distal)
        plain, lot = results["nothing more"], results["a random number"]
        moves.append(
            [np.abs(lot.mean.vertices - plain.mean.vertices).max(), lot.normal_sd.mean() / plain.normal_sd.mean()]
        )
        estimate = model.estimate("height", own)
        estimates.append(
            [abs(estimate.value - heights[index]), estimate.interval[0] < heights[index] < estimate.interval[1]]
        )
    print_table(["surface given", "and", *SCORE_HEADER], sorted([*key, *score.cells] for key, score in scores.items()))
    print("Of {} models, {} found height informative and {} the random column.".format(len(moves), *np.sum(linked, 0)))
    print(
        "The random column moved the shape by {:.2f} mm on average; the intervals were {:.3f} times as wide.".format(
            *np.mean(moves, axis=0)
        )
    )
    print(
        "Height from the shape: off by {:.1f} cm on average; {:.2f} of the intervals held it.\n".format(
            *np.mean(estimates, axis=0)
        )
    )


def neighbours():
    paths, labels = find_scans(DATA / "hippocampus-msd" / "labels"), {"head": 1, "body": 2}
    scans = {name: ScanFiles(paths, label) for name, label in labels.items()}
    training, tested = list(paths)[:40], list(paths)[40:]
    surfaces = {part: {name: own[name] for name in training} for part, own in scans.items()}
    model = kept(
        "hippocampus-msd/two-structures", lambda: psm.model_from(psm.find_joint_correspondence(surfaces, vertices=3000))
    )
    scores, refused, body = defaultdict(Score), 0, model.regions["body"]
    for index, name in enumerate(tested):
        pose = psm.Rigid.random(np.random.default_rng(index))
        head, truth = (scans[part][name].transformed(pose) for part in labels)
        try:
            posterior = psm.complete_from_structure(model, "head", head, mirror=False)
        except psm.InputError:
            refused += 1
            continue
        scores["the posterior"].add(posterior, truth, body)
        placed = fit_rigid(model.mean.vertices[model.regions["head"]], posterior.mean.vertices[model.regions["head"]])
        scores["the mean, laid on the head"].add(model.transformed(placed), truth, body)
    print(f"The hippocampus's body from its head: {len(tested) - refused} cases, {refused} refused.\n")
    print_table(["predicted by", *SCORE_HEADER], [[title, *score.cells] for title, score in scores.items()])


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("picks", "height", "neighbours"):
        {"picks": picks, "height": height, "neighbours": neighbours}[chosen]()
