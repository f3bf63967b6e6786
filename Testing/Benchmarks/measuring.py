"""The catalogue's femur as a landmarker and a measuring tool: docs/figures/measuring.md.

    python Testing/Benchmarks/measuring.py [raters] [synthetic] [invariance] [trochlea] [factors] [own] [other]
                                           [torsion]

It needs the installed model (`psm models get femur`). Only the people of the real data folder are tested on.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
from common import DATA, kept, print_table
from scipy.optimize import least_squares

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.arrays import norm_rows, unit_rows
from PosteriorShapeModelLib.geometry.cutting import clipped
from PosteriorShapeModelLib.geometry.remeshing import remesh
from PosteriorShapeModelLib.measuring.definitions import evaluator, regions_used
from PosteriorShapeModelLib.measuring.elements import Point, Quantity
from PosteriorShapeModelLib.measuring.laying import completed_shape, shape_of
from PosteriorShapeModelLib.measuring.measurements import predicted_landmarks
from PosteriorShapeModelLib.measuring.shapes import MeasuredShape, Parts
from PosteriorShapeModelLib.thresholds import SDS_95
from PosteriorShapeModelLib.training import synthetic_template as made

FEMUR = psm.load_model("femur")
DEFINITIONS = FEMUR.description.measurements
SHOWN = [name for name, own in DEFINITIONS.items() if "unit" in own]
TROCHLEA = ["sulcus angle", "trochlear depth", "lateral trochlear inclination"]
VSD = [path.stem for path in sorted((DATA / "femur-vsd/landmarks").glob("*.csv")) if "z024" not in path.stem]
IMPERIAL = [f"C{number:02}RFE" for number in range(1, 26)]
TRAINED = [each["name"].split()[0] for each in FEMUR.description.records["build"]["scans"]]
SIX = ["superior head", "greater trochanter", "lesser trochanter", "lateral epicondyle", "medial epicondyle"]
SIX += ["intercondylar notch"]
BY_PICKS = {
    "head centre": "centre(superior head, anterior head, lateral head, posterior head, medial head, inferior head)",
    "neck centre": "amid the isthmus",
    "back of lateral condyle": "posterior lateral condyle",
    "back of medial condyle": "posterior medial condyle",
}


def scan(name):
    if name in IMPERIAL:
        return psm.read_surface(DATA / f"leg-imperial/femur/{name}.ply")
    return psm.read_surface(next(DATA.glob(f"femur-*/meshes/{name}.*")), frame="RAS" if name in VSD else "LPS")


@cache
def picks(name):
    """Twenty picks of each landmark, under the model's names."""
    listed = psm.read_points(DATA / f"femur-vsd/landmarks/{name}.csv", frame="RAS")
    own = [title.split(" (")[0].lower().replace("femoral ", "") for title in listed.names]
    own = np.array([title.replace("superior greater", "greater").replace("posterior inter", "inter") for title in own])
    return {landmark: listed.points[own == landmark] for landmark in FEMUR.landmarks}


def medians(name):
    return np.array([np.median(points, axis=0) for points in picks(name).values()])


def fitted(surface, model=FEMUR):
    return completed_shape(psm.complete_surface(model, surface))


def whole(name):
    shape = kept(f"measuring/{FEMUR.mean.size:.6f}/{name}", lambda: fitted(scan(name)))
    return replace(shape, about=FEMUR.description)


def elements(shape, changed=None, landmarks=None):
    parts = shape.parts(regions_used(DEFINITIONS, shape.about))
    if landmarks is not None:
        parts = Parts(
            {name: Point(at[None]) for name, at in zip(FEMUR.landmarks, landmarks, strict=True)}, parts.regions
        )
    return evaluator({**DEFINITIONS, **{name: {"formula": text} for name, text in (changed or {}).items()}}, parts)


def values(shape, names=SHOWN, **options):
    element = elements(shape, **options)
    return np.array([element(name).values[0] for name in names])


@cache
def registered(name):
    """The model's mesh, as the predicted landmarks have it."""
    shape, everywhere = whole(name), psm.Places.at_vertices(np.arange(len(FEMUR.mean.vertices)))
    marks = {str(number): Landmark(everywhere[number]) for number in range(len(everywhere))}
    return shape.surface.with_vertices(
        list(replace(shape, about=replace(shape.about, landmarks=marks)).registered_landmarks.values())
    )


def description_without(person):
    """Each landmark at the geometric median of the other people's picks on the mean, as the recipe has it of all."""
    others = [name for name in VSD if name != person]
    carried = np.array([FEMUR.mean.positions_at(registered(name).closest(medians(name)).places) for name in others])
    centres = carried.mean(axis=0)
    for _ in range(50):
        weights = 1 / norm_rows(carried - centres)[..., None].clip(0.05)
        centres = (weights * carried).sum(axis=0) / weights.sum(axis=0)
    places, before = FEMUR.mean.closest(centres).places, FEMUR.description.landmarks
    landmarks = {name: Landmark(places[index], before[name].scatter_mm) for index, name in enumerate(before)}
    return replace(FEMUR.description, landmarks=landmarks)


def raters():
    angles, misses, singles, differences = (
        ["anteversion", "neck-shaft angle", "mechanical-anatomical angle"],
        [],
        [],
        [],
    )
    for name in VSD:
        shape, truth = replace(whole(name), about=description_without(name)), medians(name)
        misses.append(norm_rows(np.array(list(predicted_landmarks(shape, elements(shape)).values())) - truth))
        singles.append(norm_rows(np.array(list(picks(name).values())) - truth[:, None]).mean(axis=1))
        differences.append(values(shape, angles) - values(shape, angles, changed=BY_PICKS, landmarks=truth))
    rows = zip(
        [*FEMUR.landmarks, "all"],
        *(np.append(np.mean(each, 0), np.mean(each)) for each in (misses, singles)),
        strict=True,
    )
    print_table(["landmark", "automatic, mm", "one pick, mm"], [[n, f"{a:.2f}", f"{b:.2f}"] for n, a, b in rows])
    print_differences(angles, differences, 2.0)


def print_differences(names, differences, limit):
    rows = [
        [name, f"{each.mean():+.2f}", f"{abs(each).mean():.2f}", f"{abs(each).max():.2f}"]
        + [f"{(abs(each) < limit).sum()} of {len(each)}"]
        for name, each in zip(names, np.transpose(differences), strict=True)
    ]
    print_table(["angle", "mean", "mean size", "largest", f"within {limit}°"], rows)


def known_angles(bone):
    """The same definitions on the parts that the bone was made of, with no model and no formula."""
    bend, fine = bone.anatomy.bend, made.meshed_on_grid(2.0)
    exact, neck = fine.with_vertices(bend(fine.vertices)), unit_rows(made.HEAD - made.NECK_BASE)
    cap = (norm_rows(fine.vertices - made.HEAD) < made.HEAD_RADIUS_MM + 1) & ((fine.vertices - made.HEAD) @ neck > -6)
    head, isthmus = bend(np.array([made.HEAD, made.NECK_BASE]))
    *head, radius = least_squares(lambda s: norm_rows(exact.vertices[cap] - s[:3]) - s[3], [*head, 20]).x
    # The neck flares into the shaft, so its section's centre is off the line that it was built about.
    for _ in range(6):
        down = unit_rows(isthmus - head)
        part = clipped(exact, radius - (exact.vertices - head) @ down)
        ends = part.vertices[part.edges[part.edge_uses == 1]]
        ends = ends[norm_rows(ends[:, 0] - head - radius * down) < 1.1 * radius]
        isthmus = np.average(ends.mean(axis=1), axis=0, weights=norm_rows(ends[:, 0] - ends[:, 1]))

    def shaft(low, high):
        levels = np.linspace(low, high, 30)
        centres = bend(np.column_stack([made._SHAFT(levels)[:, :2], levels]))
        direction = np.linalg.svd(centres - centres.mean(axis=0))[2][0]
        return direction * np.sign(direction[2])

    knee, side = exact.vertices[fine.vertices[:, 2] < 25], fine.vertices[fine.vertices[:, 2] < 25, 0]
    lateral, medial = (part[part[:, 1].argmax()] for part in (knee[side < 0], knee[side > 0]))
    up = unit_rows(head - bone.landmarks["intercondylar notch"])
    inwards = unit_rows(medial - lateral - (medial - lateral) @ up * up)
    along, whole_shaft = unit_rows(head - isthmus), shaft(60, 315)
    return np.degrees(
        [
            np.arctan2(along @ np.cross(inwards, up), along @ inwards),
            np.arccos(-along @ shaft(225, 315)),
            np.arctan2(-whole_shaft @ inwards, whole_shaft @ up),
        ]
    )


def synthetic():
    made.meshed_on_grid = cache(made.meshed_on_grid)
    rng, angles = np.random.default_rng(14), ["anteversion", "neck-shaft angle", "mechanical-anatomical angle"]
    bones = psm.synthetic_femora(8, rng)
    print_differences(
        angles, [values(fitted(b.as_scan(rng, edge_mm=2.5).surface), angles) - known_angles(b) for b in bones], 1.0
    )


def remeshed(surface):
    """With the new vertices on the old surface: evening them out would also smooth the bone."""
    mesh = remesh(surface, 20_000)
    return mesh.with_vertices(surface.closest(mesh.vertices).points)


def invariance():
    rng, element = np.random.default_rng(14), elements(shape_of(FEMUR))
    angles = [name for name in SHOWN if isinstance(element(name), Quantity) and element(name).unit == "°"]
    changes = {
        "moved": lambda surface: surface.transformed(psm.Rigid.random(rng)),
        "mirrored": lambda surface: surface.transformed(psm.Rigid.mirror()),
        "remeshed": remeshed,
    }
    for title, change in changes.items():
        print(title)
        print_differences(
            angles, [values(fitted(change(scan(n))), angles) - values(whole(n), angles) for n in VSD[::4]], 0.5
        )


def trochlea():
    mean = psm.read_surface(DATA / "knee-instability/mean_mesh_0.vtk")
    sets = {
        "mean of knee-instability": [fitted(mean)],
        "femur-vsd (CT)": map(whole, VSD),
        "leg-imperial (MRI)": [
            MeasuredShape(FEMUR.instance(FEMUR.scores[TRAINED.index(n)]), FEMUR.description) for n in IMPERIAL
        ],
    }
    rows = []
    for title, shapes in sets.items():
        found = np.array([values(shape, TROCHLEA) for shape in shapes])
        rows.append([title, len(found), *(f"{each.mean():.1f} ± {each.std():.1f}" for each in found.T)])
    print_table(["bones", "n", *TROCHLEA], rows)


def from_less(model, name, six):
    """The measurements by task."""
    surface, truth = scan(name), whole(name)
    knee, head = truth.landmarks["intercondylar notch"], truth.landmarks["superior head"]
    height = (surface.vertices - knee) @ (head - knee) / np.sum((head - knee) ** 2)
    results = {"6 landmarks": psm.measure_anatomy(model.condition(psm.Landmarks(six)))}
    for task, levels in {"distal third": 1 / 3 - height, "proximal third": height - 2 / 3}.items():
        results[task] = psm.measure_anatomy(psm.complete_surface(model, clipped(surface, levels)))
    return results


def simulated_picks(name, rng):
    """The automatic landmarks, off by the raters' scatter."""
    shape, marks = whole(name), FEMUR.description.landmarks
    off = [shape.landmarks[each] + rng.normal(0, marks[each].scatter_mm, 3) for each in SIX]
    return dict(zip(SIX, shape.onto_patient(off), strict=True))


def factors():
    """By how much the intervals are too narrow on a third population: the recipe's `if_predicted`."""
    plain = {name: {key: own[key] for key in own if key != "if_predicted"} for name, own in DEFINITIONS.items()}
    model, rng, lacking = FEMUR.with_description(measurements=plain), np.random.default_rng(14), {}
    for name in [path.stem for path in sorted(DATA.glob("femur-smir50/meshes/*"))][:10]:
        for task, result in from_less(model, name, simulated_picks(name, rng)).items():
            for found, value in zip(map(result.__getitem__, SHOWN), values(whole(name)), strict=True):
                sd = (found.high - found.low) / (2 * SDS_95)
                lacking.setdefault(found.name, {}).setdefault(task, []).append((found.value - value) / sd)
    rows = [
        [name, *(f"{np.mean(np.square(each)) ** 0.5:.1f}" for each in tasks.values())]
        for name, tasks in lacking.items()
    ]
    print_table(["RMS error over SD", *lacking["length"]], rows)


def intervals(cases):
    """Each case is a model, a scan's name, and six single picks on it."""
    held, widths = {}, {}
    for model, name, six in cases:
        results = from_less(model, name, six)
        for measurement, value in zip(SHOWN, values(whole(name)), strict=True):
            for task, result in results.items():
                found = result[measurement]
                held.setdefault(measurement, {}).setdefault(task, []).append(found.low <= value <= found.high)
                widths.setdefault((measurement, task), []).append((found.high - found.low) / 2)
    rows = [
        [name, *(f"{sum(each)} (± {np.median(widths[name, task]):.1f})" for task, each in tasks.items())]
        for name, tasks in held.items()
    ]
    rows.append(["all", *(f"{np.mean([held[name][task] for name in held]):.1%}" for task in results)])
    print_table([f"held, of {len(held['length']['6 landmarks'])} (half width)", *results], rows)


def own():
    """Ten people, on a model of the others."""
    about, tested, rng = FEMUR.description, IMPERIAL[:10], np.random.default_rng(14)
    others = ~np.isin([name[:3] for name in TRAINED], [name[:3] for name in tested])
    model = psm.train_model(FEMUR.training_shapes[others], FEMUR.mean.triangles, landmarks=about.landmarks)
    model = model.with_description(regions=about.regions, measurements=about.measurements)
    intervals((model, name, simulated_picks(name, rng)) for name in tested)


def other():
    rng = np.random.default_rng(14)
    intervals((FEMUR, name, {each: rng.choice(picks(name)[each]) for each in SIX}) for name in VSD)


def torsion():
    """Of twelve shanks, on a model of the other people. It needs `psm models get tibia`."""
    tibia, files = psm.load_model("tibia"), sorted(DATA.glob("leg-imperial/tibia-fibula/*.ply"))[::2]
    about, found = tibia.description, {}
    others = ~np.isin([each["name"][:3] for each in about.records["build"]["scans"]], [path.name[:3] for path in files])
    model = psm.train_model(tibia.training_shapes[others], tibia.mean.triangles, landmarks=about.landmarks)
    model = model.with_description(regions=about.regions, measurements=about.measurements)
    for surface in map(psm.read_surface, files):
        height = (surface.vertices[:, 2] - surface.vertices[:, 2].min()) / np.ptp(surface.vertices[:, 2])
        parts = {"whole": surface, "distal third": clipped(surface, 1 / 3 - height)}
        for task, part in (parts | {"proximal third": clipped(surface, height - 2 / 3)}).items():
            result = psm.measure_anatomy(psm.complete_surface(model, part, in_place=True))
            found.setdefault(task, []).append(result["torsion"])
    truths, rows = [each.value for each in found.pop("whole")], []
    for task, own in found.items():
        held = sum(each.low <= truth <= each.high for each, truth in zip(own, truths, strict=True))
        misses, width = np.subtract([each.value for each in own], truths), np.median([e.high - e.low for e in own])
        rows.append([task, f"{held} of {len(own)} (± {width / 2:.1f})", f"{np.sqrt(np.mean(misses**2)):.1f}"])
    print_table(["torsion from", "held (half width)", "RMS error"], rows)


if __name__ == "__main__":
    sections = {each.__name__: each for each in (raters, synthetic, invariance, trochlea, factors, own, other, torsion)}
    for title in sys.argv[1:] or sections:
        print(f"## {title}\n")
        sections[title]()
