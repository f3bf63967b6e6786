"""Whether a change to the engine changes its answers: synthetic cases over all routes, before and after.

python Testing/Benchmarks/recorded_cases.py record FILE     # before the change
python Testing/Benchmarks/recorded_cases.py compare FILE    # after it
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
from common import print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.geometry.sampling import cropped
from support.fragments import UP, Slab, ball, joined, trochlea_centre, unseen_femur, with_bump
from support.phantoms import phantom, phantom_atlas
from support.small_models import femur_example, lopsided_egg, noisy_points


def of_points(model, patient, rng):
    marks, truth, flip = patient.landmarks, patient.surface, psm.Rigid.mirror()
    six = psm.Landmarks(marks)
    three = psm.Landmarks({name: marks[name] for name in ("fovea", "greater trochanter", "intercondylar notch")})
    few, many, rough = (noisy_points(truth, count, rng, sd) for count, sd in ((24, 0.5), (80, 0.3), (150, 2.0)))
    tall = psm.with_variables(model, {"height": (170 + 6 * model.scores[:, 0]).tolist()})
    swapped = {**marks, "fovea": marks["greater trochanter"], "greater trochanter": marks["fovea"]}
    part = psm.CorrespondingPart(model.regions["distal"], truth.vertices[model.regions["distal"]])
    yield "6 landmarks", lambda: model.condition(six)
    yield "3 landmarks", lambda: model.condition(three)
    yield "left landmarks", lambda: model.condition(psm.Landmarks({n: flip(p) for n, p in marks.items()}))
    yield "wrong side stated", lambda: model.condition(six, mirror=True)
    yield "a slipped landmark", lambda: model.condition(psm.Landmarks({**marks, "fovea": marks["fovea"] + 30}))
    yield "swapped landmarks", lambda: model.condition(psm.Landmarks(swapped))
    yield "a child", lambda: model.condition(psm.Landmarks({n: 0.65 * p for n, p in marks.items()}))
    yield "landmarks and points", lambda: model.condition(three, psm.SurfacePoints(few, 0.5))
    yield "in two steps", lambda: model.condition(six, psm.SurfacePoints(few)).condition(psm.SurfacePoints(many))
    yield "stray points", lambda: model.condition(six, psm.SurfacePoints(np.vstack([many, few[:4] + 12]), 0.3))
    yield "noise understated", lambda: model.condition(six, psm.SurfacePoints(rough, 0.1))
    yield "another frame", lambda: model.condition(six, psm.SurfacePoints(few + 300))
    yield "corresponding part", lambda: model.condition(part)
    yield "height alone", lambda: tall.condition(psm.Variables(height=180))
    yield "height and landmarks", lambda: tall.condition(three, psm.Variables(height=180), mirror=False)
    yield "classic", lambda: model.condition(six, psm.SurfacePoints(few, 0.5), classic=True)
    yield "bare points", lambda: psm.complete_points(model, psm.SurfacePoints(many))
    yield "too few bare points", lambda: psm.complete_points(model, psm.SurfacePoints(many[:8]))


def of_surfaces(model, patient, rng):
    bone, egg = unseen_femur(), lopsided_egg(500)
    distal, shaft = Slab(bone, UP, 0, 0.4), Slab(bone, UP, 0.48, 0.53).opened()
    two = psm.Landmarks({name: patient.landmarks[name] for name in ("fovea", "lateral condyle")})
    island = ball(12).transformed(psm.Rigid(translation=np.array([0, 90, 60.0])))
    for title, surface, *more in (
        ("distal part", distal.opened()),
        ("left proximal third", Slab(bone, UP, 0.67, 1).opened().transformed(psm.Rigid.mirror())),
        ("hollow and broken", distal.broken(rng, cortex_mm=5)),
        ("with an island", joined(distal.opened(), island)),
        ("ring of shaft", shaft),
        ("ring and two landmarks", shaft, two),
        ("another object", egg.with_vertices(2 * egg.vertices)),
    ):
        yield title, lambda surface=surface, more=more: psm.complete_surface(model, surface, *more).posterior
    knee = closed(Slab(with_bump(bone, trochlea_centre(), 18, 4), UP, 0, 0.3).opened())
    yield "a structure", lambda: psm.complete_from_structure(model, "distal", Slab(bone, UP, 0, 0.2).opened())
    yield "plan of a region", lambda: psm.plan_surface(model, knee, region="trochlea").posterior
    yield "plan by search", lambda: psm.plan_surface(model, knee).posterior


def of_images(rng):
    atlas, case = phantom_atlas(), phantom(10)
    image, click = case.image, psm.SurfacePoints(case.surface.vertices[:1] + 1.2 * case.surface.normals[:1])
    for title, volume, clicks, options in (
        ("image", image, [], {}),
        ("image and landmarks", image, [psm.Landmarks(case.landmarks)], {}),
        ("image and a click", image, [click], {}),
        ("mutual information", image, [], {"method": "information"}),
        ("part of an image", cropped(image, np.s_[0:, 0:24, 0:]), [], {"mirror": False}),
        ("left image", image.with_voxels(image.voxels[::-1]), [], {}),
        ("noise", image.with_voxels(rng.normal(size=image.shape)), [], {}),
    ):
        yield title, lambda v=volume, c=clicks, o=options: psm.segment(atlas, v, *c, **o).posterior


def answers():
    rng, found = np.random.default_rng(0), {}
    for title, run in (*of_points(*femur_example(), rng), *of_surfaces(*femur_example(), rng), *of_images(rng)):
        start = time.process_time()
        try:
            posterior = run()
            mean = posterior.mean
            found[title] = (mean.vertices, mean.triangles), posterior.normal_sd, " ".join(posterior.fit.notes)
        except psm.InputError as error:
            found[title] = None, None, f"Refused: {error}"
        found[title] += (time.process_time() - start,)
    return found


def compare(before, after):
    rows = []
    for title, (mean, sd, said, seconds) in after.items():
        was_mean, was_sd, was_said, was_seconds = before[title]
        cells = ["", ""]
        if mean and was_mean:
            moved = psm.Surface(*was_mean).closest(mean[0]).distances / was_sd
            cells = [f"{moved.mean():.3f}", f"{np.mean(sd / was_sd):.3f}"]
        rows.append(
            [title, *cells, f"{was_seconds:.2f}, {seconds:.2f}", "same" if said == was_said else f"{was_said} → {said}"]
        )
    print_table(["case", "mean moved, in SDs", "ratio of SDs", "s before, after", "notes or refusal"], rows)


if __name__ == "__main__":
    action, path = sys.argv[1], Path(sys.argv[2])
    path.write_bytes(pickle.dumps(answers())) if action == "record" else compare(
        pickle.loads(path.read_bytes()), answers()
    )
