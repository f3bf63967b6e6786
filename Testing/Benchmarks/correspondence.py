"""One reference fitted to femora 02 to 06, by us and by gias3, trimesh and rustcpd.

pip install gias3.registration trimesh rtree rustcpd
python Testing/Benchmarks/correspondence.py

Run it with OPENBLAS_NUM_THREADS=1. The peers start from the reference aligned on the six landmarks.
Ours gets the scan in its own pose and no landmark, and its time includes cleaning and finding the pose.
"""

import time

import numpy as np
from common import DATA, print_table

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.correspondence.posing import place
from PosteriorShapeModelLib.correspondence.registration import FINE, deform, folded, project, samples_of
from PosteriorShapeModelLib.correspondence.template import make_template
from PosteriorShapeModelLib.geometry.cleaning import clean
from PosteriorShapeModelLib.geometry.remeshing import remesh
from PosteriorShapeModelLib.geometry.rigid import fit_rigid

FOLDER = DATA / "femur-smir50"


def ours(template, scan):
    scan = clean(scan)
    samples = samples_of(scan)
    smooth = deform(template, place(template, scan, samples, {})[0], samples, FINE)[0]
    return project(template.surface.with_vertices(smooth), scan)[0]


def by_rustcpd(start, scan):
    """The best of nine settings on femora 10 and 11."""
    import rustcpd

    shared = {"normalize": True, "k": 10, "tolerance": 1e-6, "parallel": False}
    affine = rustcpd.register_affine(scan.vertices[::3], start.vertices, **shared).points
    return rustcpd.register_deformable(
        scan.vertices[::3], affine, alpha=2.0, beta=0.2, low_rank_method="pivoted_cholesky", **shared
    ).points


def by_gias3(start, scan):
    from gias3.registration import RBF

    return RBF.rbfRegNPass(start.vertices.copy(), scan.vertices.copy())[0]


def by_trimesh(start, scan):
    import trimesh

    meshes = (trimesh.Trimesh(s.vertices.copy(), s.triangles.copy(), process=False) for s in (start, scan))
    return trimesh.registration.nricp_amberg(*meshes)


def landmarks_in(path):
    named = psm.read_points(path).by_name()
    return np.array([named[name] for name in sorted(named)])


def measure(method, reference, names):
    """`method` takes the aligned reference and the scan."""
    own = landmarks_in(FOLDER / "reference" / "femur.json")
    places, rows = reference.closest(own).places, []
    for name in names:
        scan = psm.read_surface(FOLDER / "meshes" / f"{name}.ply")
        marks = landmarks_in(FOLDER / "landmarks" / f"{name}.json")
        began = time.process_time()
        fit = reference.with_vertices(method(reference.transformed(fit_rigid(own, marks)), scan))
        seconds = time.process_time() - began
        both_ways = np.mean([a.closest(b.vertices).distances.mean() for a, b in ((fit, scan), (scan, fit))])
        misses = np.linalg.norm(fit.positions_at(places) - marks, axis=1)
        rows.append((seconds, both_ways, misses.mean(), folded(fit).sum()))
    (seconds, surface, landmarks, folds), worst = np.mean(rows, axis=0), np.max(rows, axis=0)[2]
    return [f"{seconds:.2f}", f"{surface:.3f}", f"{landmarks:.2f} ({worst:.2f})", f"{folds:.1f}"]


def remeshed_reference():
    return remesh(clean(psm.read_surface(FOLDER / "reference" / "femur.stl")), 5000)


if __name__ == "__main__":
    reference = remeshed_reference()
    template = make_template(reference)
    methods = {
        "PosteriorShapeModel": lambda _, scan: ours(template, scan),
        "rustcpd, affine then deformable": by_rustcpd,
        "gias3, rbfRegNPass": by_gias3,
        "trimesh, nricp_amberg": by_trimesh,
    }
    names = [f"{number:02}" for number in range(2, 7)]
    print_table(
        ["method", "CPU s", "surface, both ways, mm", "landmarks, mm (worst femur)", "folded triangles"],
        [[title, *measure(method, reference, names)] for title, method in methods.items()],
    )
