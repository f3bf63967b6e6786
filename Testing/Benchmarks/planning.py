"""Planning on real femora with simulated lesions, leave-one-out, from raw surfaces in random poses.

python Testing/Benchmarks/planning.py [trochlea] [search] [populations] [knees]
"""

import sys
import time
from collections import defaultdict

import numpy as np
from common import DATA, RESULTS, SCORE_HEADER, Score, bones, print_table

import PosteriorShapeModelLib as psm
from fragments import slab_of
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.jobs.plan import PlanCase, plan_files
from PosteriorShapeModelLib.planning.healthy import plan_surface
from support.fragments import UP, Slab, with_bump

KNEE_MM, PATCH_MM = 100, 22
FILLING_MM, FILLING_RADIUS_MM = 3, 18
LESION_MM, LESION_RADIUS_MM = 5, 15


def with_trochlea(model):
    """With a patch around the middle of the groove, which is found from the landmarks; and that middle's place."""
    fovea, medial, lateral, notch = (model.landmarks[name] for name in ("L0", "L3", "L4", "L5"))
    axes = np.linalg.qr(np.column_stack([fovea - notch, lateral - medial, notch - (medial + lateral) / 2]))
    up, _, forwards = (axes.Q * np.sign(axes.R.diagonal())).T
    found = model.mean.closest(notch + 32 * forwards + 14 * up)
    patch = np.linalg.norm(model.mean.vertices - found.points, axis=1) < PATCH_MM
    patch &= model.mean.normals @ model.mean.normals_at(found.places)[0] > -0.2  # not the notch behind it
    return model.with_region("trochlea", patch), found.places


def trochlea():
    data, score, results = bones("femur-smir50"), Score(), []
    for index in range(len(data)):
        model, middle = with_trochlea(data.model_without(index))
        whole, pose = slab_of(data, index, model, 0, 1), psm.Rigid.random(np.random.default_rng(index))
        scan, share = whole.surface, KNEE_MM / np.ptp(whole.surface.vertices @ whole.axis)
        diseased = with_bump(scan, middle.interpolate(data.shapes[index])[0], FILLING_RADIUS_MM, FILLING_MM)
        knees = [closed(Slab(bone, whole.axis, 0, share).opened()).transformed(pose) for bone in (scan, diseased)]
        start = time.process_time()
        healthy, filled = (plan_surface(model, knee, region="trochlea") for knee in knees)
        seconds = (time.process_time() - start) / 2
        score.add(healthy.posterior, scan.transformed(pose), healthy.region)
        moved = healthy.posterior.mean.closest(filled.posterior.mean.vertices[filled.region]).distances.mean()
        removed, volume = filled.to_remove, diseased.volume - scan.volume
        net = removed.volume_mm3 - filled.to_add.volume_mm3
        inside = abs(removed.depth_mm - FILLING_MM) < removed.depth_interval_mm
        held = abs(removed.volume_mm3 - volume) < removed.volume_interval_mm3
        results.append((healthy.p_value, filled.p_value, removed.depth_mm, inside, held, moved, volume, net, seconds))
    healthy_p, filled_p, depths, inside, held, moved, volumes, nets, seconds = np.array(results).T
    print_table(["healthy trochlea, hidden", *SCORE_HEADER], [[f"{len(data)} bones", *score.cells]])
    rows = {
        "healthy, called abnormal": f"{(healthy_p < 0.05).sum()} of {len(data)}",
        "filled, called abnormal": f"{(filled_p < 0.05).sum()} of {len(data)}",
        "AUC of the p-value": f"{(filled_p[:, None] < healthy_p).mean():.3f}",
        "greatest depth, mean": f"{depths.mean():.2f} mm",
        "its mean absolute error": f"{np.abs(depths - FILLING_MM).mean():.2f} mm",
        "true depth inside the interval": f"{inside.sum():.0f} of {len(data)}",
        "net volume, true and found": f"{volumes.mean():.0f} and {nets.mean():.0f} ± {(nets - volumes).std():.0f} mm³",
        "true volume inside the interval": f"{held.sum():.0f} of {len(data)}",
        "the filling moves the prediction by": f"{moved.mean():.3f} mm, at most {moved.max():.3f}",
        "time": f"{seconds.mean():.1f} s",
    }
    print_table(["measure", "result"], rows.items())


def search():
    """A lesion is found if the bone is called abnormal and the region holds the lesion's centre."""
    data, results = bones("femur-smir50"), []
    for index in range(len(data)):
        model, rng = data.model_without(index), np.random.default_rng(index)
        scan = data.scan(index).transformed(psm.Rigid.random(rng))
        centre, sign = scan.positions_at(scan.random_places(1, rng))[0], (1, -1)[index % 2]
        healthy, start = plan_surface(model, scan), time.process_time()
        plan = plan_surface(model, with_bump(scan, centre, LESION_RADIUS_MM, sign * LESION_MM))
        seconds = time.process_time() - start
        found = plan.region[plan.posterior.mean.closest(centre).places.nearest_vertices[0]]
        results.append((healthy.abnormal, found, sign, (plan.to_remove if sign > 0 else plan.to_add).depth_mm, seconds))
    false, found, signs, depths, seconds = np.array(results).T
    rows = {
        "healthy, called abnormal": f"{false.sum():.0f} of {len(data)}",
        "bumps found": f"{found[signs > 0].sum():.0f} of {(signs > 0).sum()}",
        "dents found": f"{found[signs < 0].sum():.0f} of {(signs < 0).sum()}",
        "greatest depth of those found": f"{depths[found > 0].mean():.2f} ± {depths[found > 0].std():.2f} mm",
        "time": f"{seconds.mean():.1f} s",
    }
    print_table(["measure", "result"], rows.items())


def populations():
    """Whole bones of other sets. The people are those who took no part in choosing the settings."""
    rows = []
    for name, trained_on in (
        ("femur-vsd", "femur-smir50"),
        ("leg-imperial", "femur-smir50"),
        ("femur-smir50", "femur-vsd"),
    ):
        data, model, results = bones(name), bones(trained_on).model, defaultdict(list)
        people = [
            own for number, own in enumerate({data.person(i): i for i in range(len(data))}.values()) if number % 3
        ]
        sides = [i for i in range(len(data)) if data.person(i) in map(data.person, people)]
        for number, index in enumerate(sides if name == "femur-vsd" else people[:14]):
            rng, scan, sign = np.random.default_rng([1, index]), data.scan(index), (1, -1)[number % 2]
            given = {"healthy": scan}
            if name == "femur-vsd" and index in people:
                given["offset by 0.7 mm"] = scan.displaced(0.7 * rng.choice([-1, 1]) * scan.normals)
                given["voxels of 2 × 2 × 4 mm"] = psm.surface_of(Slab(scan, UP, 0, 1).label_map((2, 2, 4)))
            for title, surface in given.items():
                results[f"{title}: called abnormal"].append(plan_surface(model, surface).abnormal)
            centre = scan.positions_at(scan.random_places(1, rng))[0]
            plan = plan_surface(model, with_bump(scan, centre, LESION_RADIUS_MM, sign * LESION_MM))
            results["lesion: found"].append(plan.region[plan.posterior.mean.closest(centre).places.nearest_vertices[0]])
        rows += [[name, trained_on, title, f"{sum(own)} of {len(own)}"] for title, own in results.items()]
    print_table(["bones", "model", "measure", "result"], rows)


def knees():
    """There is no truth for these: read the reports in benchmark-results/knees."""
    rows, folder = [], RESULTS / "knees"
    with_trochlea(bones("femur-smir50").model_without(0))[0].save(folder / "model.h5")
    for path in sorted((DATA / "knee-mri" / "distal-femur").glob("*.vtk")):
        case = PlanCase(surface=path, region="trochlea")
        plan = plan_files(folder / "model.h5", case, folder / path.stem, only=["report.html"])
        amounts = [f"{a.depth_mm:.1f} mm, {a.volume_mm3 / 1000:.2f} cm³" for a in (plan.to_remove, plan.to_add)]
        rows.append([path.stem, f"{plan.p_value:.2g}", *amounts, " ".join(plan.posterior.fit.notes) or "none"])
    print_table(["knee", "p", "above the prediction", "below it", "notes"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (trochlea, search, populations, knees)}
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
