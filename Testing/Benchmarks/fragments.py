"""Completing raw cut surfaces in random poses, with no landmarks, leave-one-out.

python Testing/Benchmarks/fragments.py [thirds] [peers] [hard] [left] [vertebrae] [real]
"""

import sys
import time
from collections import defaultdict

import numpy as np
from common import DATA, RESULTS, SCORE_HEADER, Score, bones, kept, print_table
from fragment_peers import gias3_fit, rustcpd_fit

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.completion import complete_surface
from PosteriorShapeModelLib.fragments.repair import missing_piece, repaired_surface
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.geometry.volume import surface_of
from PosteriorShapeModelLib.report.pictures import Tile, picture
from PosteriorShapeModelLib.report.rendering import GIVEN, PREDICTED, Layer
from PosteriorShapeModelLib.report.views import standard_views
from support.fragments import Slab, long_axis

THIRDS = {"distal third": (0, 1 / 3), "proximal third": (2 / 3, 1)}
RIGHT_POSE = 0.1  # of the model's size: the mean distance of the given vertices from their true places


def slab_of(data, index, model, low, high):
    """Cut along the scan's own long axis, with 1 at the head."""
    head = next(mark for name, mark in model.description.landmarks.items() if name == "L0" or "MFH" in name)
    scan = data.scan(index)
    return Slab(scan, long_axis(scan, head.place.interpolate(data.shapes[index])[0]), low, high)


class Tally:
    def __init__(self):
        self.score, self.seconds, self.right, self.doubted, self.confidently_wrong, self.refused = (
            Score(),
            [],
            0,
            0,
            0,
            0,
        )

    def run(self, model, slab, fragment, shape, pose):
        posed, start = fragment.transformed(pose), time.process_time()
        try:
            completion = complete_surface(model, posed)
        except psm.InputError:
            self.refused += 1
            return None
        posterior, _ = completion.posterior, completion.posterior.normal_sd
        self.seconds.append(time.process_time() - start)
        vertices = pose.inverse(posterior.mean.vertices)
        self.score.add(posterior, slab.surface.transformed(pose), lambda at: slab.depth(pose.inverse(at)) < 0)
        right = posterior.mirrored == pose.mirrored and is_in_place(vertices, shape, slab, model)
        self.right += right
        self.doubted += completion.ambiguous
        self.confidently_wrong += not (right or completion.ambiguous)
        return completion

    @property
    def cells(self):
        counts = (len(self.seconds) + self.refused, self.right, self.doubted, self.confidently_wrong, self.refused)
        return [*counts, *self.score.cells, f"{np.mean(self.seconds):.1f}"]


def is_in_place(vertices, shape, slab, model):
    return np.linalg.norm(vertices - shape, axis=1)[slab.depth(shape) > 0].mean() < RIGHT_POSE * model.mean.size


def print_tallies(tallies):
    header = ["given", "cases", "right pose", "said to be in doubt", "wrong, not said", "refused", *SCORE_HEADER, "s"]
    print_table(header, [[title, *tally.cells] for title, tally in tallies.items()])


def thirds():
    data, tallies = bones("femur-smir50"), defaultdict(Tally)
    for index in range(len(data)):
        model, rng = data.model_without(index), np.random.default_rng(index)
        for title, shares in THIRDS.items():
            slab = slab_of(data, index, model, *shares)
            tallies[title].run(model, slab, slab.opened(), data.shapes[index], psm.Rigid.random(rng))
            labelled = surface_of(slab.label_map())
            tallies[f"{title}, label map"].run(model, slab, labelled, data.shapes[index], psm.Rigid.random(rng))
    print_tallies(tallies)


def peers(step=2, searching_step=8):
    """They are told the side. "True pose" starts from the mean laid on the fragment by its true correspondence."""
    data, rows = bones("femur-smir50"), []
    for title, shares in THIRDS.items():
        ours, results = Tally(), defaultdict(list)
        for index in range(0, len(data), step):
            model, rng, shape = data.model_without(index), np.random.default_rng(index), data.shapes[index]
            slab, pose = slab_of(data, index, model, *shares), psm.Rigid.random(rng)
            ours.run(model, slab, fragment := slab.opened(), shape, pose)
            points = fragment.positions_at(fragment.random_places(4000, rng))
            points, given = points[spread_subset(points, 800)], slab.depth(shape) > 0
            true_pose = fit_rigid(shape[given], model.mean.vertices[given])
            runs = {"rustcpd, true pose": (rustcpd_fit, true_pose, {"search": False})}
            runs["gias3, true pose"] = (gias3_fit, true_pose, {})
            if index % searching_step == 0:
                runs["rustcpd, own search"] = (rustcpd_fit, pose, {"search": True})
            for name, (fit, start, options) in runs.items():
                began = time.process_time()
                vertices, variances = fit(model, start(points), **options)
                seconds, vertices = time.process_time() - began, start.inverse(vertices)
                missing = slab.depth(vertices) < 0
                errors = slab.surface.closest(vertices[missing], 3).distances
                own = None if variances is None else variances[missing]
                results[name].append((errors, own, seconds, is_in_place(vertices, shape, slab, model)))
        widths = 1.96 * ours.score.mean_sd
        cells = [ours.right, *ours.score.cells[:2], f"{widths:.1f}", f"{np.mean(ours.seconds):.1f}"]
        rows.append([title, "ours, own search", len(ours.seconds), *cells])
        rows += [[title, name, len(cases), *_peer_cells(cases)] for name, cases in results.items()]
        few = ours.score.errors[:: searching_step // step]
        rows.append([title, "ours, on the bones of rustcpd's search", len(few), "", f"{np.mean(few):.2f}", "", "", ""])
    header = [
        "given",
        "tool",
        "cases",
        "right pose",
        "error, mm",
        "inside the 95 % interval",
        "its mean half-width, mm",
    ]
    print_table([*header, "s"], rows)


def _peer_cells(cases):
    """rustcpd's conformal radius for each bone is learnt on the other test bones."""
    from rustcpd.calibration import ConformalCalibrator

    errors, variances, seconds, right = zip(*cases, strict=True)
    interval = ["", ""]
    if variances[0] is not None:
        radii = []
        for number, own in enumerate(variances):
            others = (np.concatenate(part[:number] + part[number + 1 :]) for part in (errors, variances))
            radii.append(ConformalCalibrator.fit(*others, alpha=0.05).interval_radius(own))
        radii = np.concatenate(radii)
        interval = [f"{np.mean(np.concatenate(errors) <= radii):.3f}", f"{radii.mean():.1f}"]
    return [sum(right), f"{np.mean([each.mean() for each in errors]):.2f}", *interval, f"{np.mean(seconds):.1f}"]


def hard(step=4):
    data, tallies = bones("femur-smir50"), defaultdict(Tally)
    for index in range(1, len(data), step):
        model, rng = data.model_without(index), np.random.default_rng(index)
        for title, shares, made in (
            ("distal third, hollow and broken", (0, 1 / 3), lambda slab, rng: slab.broken(rng, cortex_mm=4)),
            ("top 8 %, broken", (0.92, 1), Slab.broken),
            ("10 % of the shaft", (0.45, 0.55), lambda slab, rng: slab.opened()),
        ):
            slab = slab_of(data, index, model, *shares)
            tallies[title].run(model, slab, made(slab, rng), data.shapes[index], psm.Rigid.random(rng))
    print_tallies(tallies)


def whole_model():
    data = bones("femur-smir50")
    return kept("femur-smir50/whole", lambda: psm.train_model(data.shapes, data.template.triangles))


def left():
    """Left bones of another collection, against the model of all forty right ones; see also left-fragments.png."""
    data, model, tallies, panels = bones("femur-vsd"), whole_model(), defaultdict(Tally), []
    for number, name in enumerate(data.mirrored):
        scan, rng = data.scan(data.names.index(name)), np.random.default_rng(number)
        shape = complete_surface(model, scan, mirror=False).posterior.mean  # the whole bone tells what is where
        title, shares = list(THIRDS.items())[number % 2]
        head = shape.vertices[np.linalg.norm(model.mean.vertices - _fovea(), axis=1).argmin()]
        slab = Slab(scan, long_axis(scan, head), *shares)
        pose = psm.Rigid.random(rng) @ psm.Rigid.mirror()
        if completion := tallies[f"left {title}"].run(model, slab, slab.opened(), shape.vertices, pose):
            back = completion.posterior.pose.inverse
            layers = [
                Layer(scan.transformed(back @ pose), GIVEN),
                Layer(completion.posterior.mean.transformed(back), PREDICTED),
            ]
            panels.append(Tile(layers, standard_views(model.mean)[0], name))
    (RESULTS / "left-fragments.png").write_bytes(picture(panels, width=2400, row_height=700))
    print_tallies(tallies)


def _fovea():
    """In the frame of the whole model, which is that of the first bone."""
    return bones("femur-smir50").landmarks(0)["L0"]


def vertebrae():
    data, tallies = bones("vertebra-verse"), defaultdict(Tally)
    for index in range(len(data)):
        model, rng, scan = data.model_without(index), np.random.default_rng(100 + index), data.scan(index)
        for title, made in (
            ("half, cut by a random plane", lambda slab, rng: slab.opened()),
            ("half, broken", lambda slab, rng: slab.broken(rng, voxel_mm=1, roughness_mm=2)),
        ):
            slab = Slab(scan, psm.Rigid.random(rng).rotation[0], 0, 0.55)
            tallies[title].run(model, slab, made(slab, rng), data.shapes[index], psm.Rigid.random(rng))
    print_tallies(tallies)


def real():
    """There is no truth for these: look at benchmark-results/real-fragments.png."""
    model, rows, panels = whole_model(), [], []
    for number, path in enumerate(sorted((DATA / "femur-smir50" / "partial").glob("*.stl"))):
        pose = psm.Rigid.random(np.random.default_rng(number))
        completion = complete_surface(model, psm.read_surface(path).transformed(pose))
        posterior, name = completion.posterior, path.name.split(".")[-3]
        piece = missing_piece(completion, repaired_surface(completion))
        misses = np.abs(completion.heights.mm[~completion.predicted]).mean()
        interval = 1.96 * posterior.normal_sd[completion.predicted].mean()
        figures = (f"{completion.given_share:.0%}", f"{misses:.2f}", f"{interval:.1f}", f"{piece.volume / 1000:.0f}")
        rows.append([name, *figures, " ".join(posterior.fit.notes) or "none"])
        back = posterior.pose.inverse
        layers = [Layer(completion.given.transformed(back), GIVEN), Layer(piece.transformed(back), PREDICTED)]
        panels.append(Tile(layers, standard_views(model.mean)[0], name))
    (RESULTS / "real-fragments.png").write_bytes(picture(panels, width=1500, row_height=750))
    print_table(["bone", "given", "fit, mm", "mean 95 % interval of the rest, mm", "missing, cm³", "notes"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (thirds, peers, hard, left, vertebrae, real)}
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
