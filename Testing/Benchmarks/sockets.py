"""Worn hip sockets of hip-vsd, simulated, with nothing marked and the person left out.

python Testing/Benchmarks/sockets.py [worn] [healthy] [--tuning]

The figures are of all but the first five people, which --tuning runs; see docs/figures/defects.md.
"""

import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np
from common import DATA, bones, kept, print_table
from scipy.spatial import cKDTree

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.native import SOCKET_NOT_NATIVE
from PosteriorShapeModelLib.geometry.connectivity import topology
from PosteriorShapeModelLib.geometry.fields import grid_around, inside_of
from PosteriorShapeModelLib.thresholds import SDS_50, SDS_95
from PosteriorShapeModelLib.training.scoring import Misses, coverage
from PosteriorShapeModelLib.training.sides import with_side_difference
from support.fragments import UP, Slab

TUNED_ON = 10  # hips
DEPTHS_MM = (8, 12, 18, 25)
VOXEL_MM = 1.0
DIRECTIONS = {"upwards": (0.0, 0.0, 1.0), "inwards": (-1.0, 0.0, 0.0)}


def sphere_through(points):
    solved = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(axis=1))[0]
    return solved[:3], np.sqrt(solved[3] + solved[:3] @ solved[:3])


def on_a_sphere(points, within_mm):
    for _ in range(3):
        centre, radius = sphere_through(points)
        points = points[np.abs(np.linalg.norm(points - centre, axis=1) - radius) < within_mm]
    return points, centre, radius


@dataclass(frozen=True, eq=False)
class Hip:
    """As a right one, whose inward direction is −x, since the files are in RAS."""

    index: int

    @cached_property
    def scan(self):
        return bones("hip-vsd").scan(self.index)

    @cached_property
    def lunate(self):
        """The points of the socket that the same person's femoral head bears on."""
        data = bones("hip-vsd")
        path = DATA / "femur-vsd" / "meshes" / f"{data.names[self.index]}.ply"
        if path.exists():
            femur = psm.read_surface(path).transformed(data._side(self.index))
            top = femur.vertices[femur.vertices[:, 2] > femur.vertices[:, 2].max() - 70]
            centre = on_a_sphere(top[self.scan.closest(top).distances < 5], 1.5)[1]
        else:  # the other hip's socket shows where to look
            centre = sphere_through(data.shapes[self.index][Hip(self.index ^ 1).lunate_vertices])[0]
        offsets = centre - self.scan.vertices
        distances = np.linalg.norm(offsets, axis=1)
        facing = (distances < 36) & ((offsets * self.scan.normals).sum(axis=1) > 0.95 * distances)
        bearing = facing & (distances < np.quantile(distances[facing], 0.25) + 1.5)  # the fossa lies deeper
        return on_a_sphere(self.scan.vertices[bearing], 1.0)[0]

    @cached_property
    def lunate_vertices(self):
        return cKDTree(self.lunate).query(bones("hip-vsd").shapes[self.index])[0] < 1.5

    def worn(self, direction, depth_mm):
        """The bone less the path of a ball of the socket's size, through a label map; and the volume lost."""

        def wear():
            grid, (centre, radius) = Slab(self.scan, UP, 0, 1).label_map((VOXEL_MM,) * 3), sphere_through(self.lunate)
            inside, along = np.argwhere(grid.voxels), np.array(DIRECTIONS[direction])
            offsets = grid.to_lps(inside) - centre
            lost = np.linalg.norm(offsets - np.outer((offsets @ along).clip(0, depth_mm), along), axis=1) < radius
            voxels = grid.voxels.copy()
            voxels[tuple(inside[lost].T)] = 0
            return psm.surface_of(grid.with_voxels(voxels)), float(lost.sum() * VOXEL_MM**3)

        return kept(f"worn-sockets/{self.index}-{direction}-{depth_mm}", wear)


@cache
def model_without(person):
    """With the differences of the other people's sides."""
    data = bones("hip-vsd")
    others = data.others(2 * person)
    pairs = [(row, row + 1) for row in range(0, len(others), 2)]
    return with_side_difference(data.model_without(2 * person), pairs)


def other_side(index):
    return psm.OtherSide(Hip(index ^ 1).scan.transformed(psm.Rigid.mirror()))


def hips():
    return range(TUNED_ON) if "--tuning" in sys.argv else range(TUNED_ON, len(bones("hip-vsd")))


def misses_on_lost_surface(result, normal_sd, hip, worn):
    """Both ways, between the parts of the result and of the intact bone that lie over a millimetre off the worn one."""
    points = hip.scan.scattered_points(20_000)
    points = points[worn.closest(points, 2).distances > 1]
    near = np.flatnonzero(cKDTree(points).query(result.vertices)[0] < 6)
    return Misses.of(result, normal_sd, near[worn.signed_distances(result.vertices[near]) > 1], hip.scan, points)


def centre_miss(result, hip):
    """Between the spheres through the true lunate surface and through the result's closest points to it."""
    return np.linalg.norm(sphere_through(result.closest(hip.lunate).points)[0] - sphere_through(hip.lunate)[0])


def worn():
    """Each hip is worn once upwards and once inwards, by depths that take turns."""
    cases = defaultdict(lambda: defaultdict(list))
    for index, (turn, direction) in product(hips(), enumerate(DIRECTIONS)):
        hip, model, depth_mm = Hip(index), model_without(index // 2), DEPTHS_MM[(index + 1 + 2 * turn) % len(DEPTHS_MM)]
        bone, volume = hip.worn(direction, depth_mm)
        for title, evidence in (("with the other side", [other_side(index)]), ("the model alone", [])):
            start, own = time.process_time(), cases[title]
            completion = psm.complete_surface(model, bone, *evidence)
            fitted, amount, piece = time.process_time(), completion.difference.to_add, completion.solids()[0]
            own["seconds"].append((fitted - start, time.process_time() - start))
            posterior, healthy = completion.posterior, completion.difference.healthy
            sds = posterior.mean.closest(healthy.vertices, 1).places.interpolate(posterior.normal_sd)
            own["misses"].append(misses_on_lost_surface(healthy, sds, hip, bone))
            own["centre"].append(centre_miss(healthy, hip))
            own["found"].append(bool(piece) and piece.volume > volume / 3)
            own["volume"].append(amount.volume_mm3 / volume - 1)
            own["volume held"].append(abs(amount.volume_mm3 - volume) <= amount.volume_interval_mm3)
            own["interval"].append(amount.volume_interval_mm3 / volume)
            if piece:
                own["pieces"].append(topology(piece)[0])
                own["closed"].append(bool((piece.edge_uses == 2).all()))
                own["entering"].append(depth_inside(bone, piece))
            if evidence and (mirror := completion.difference.plain_mirror):
                peer = cases["the plain mirror"]
                peer["misses"].append(misses_on_lost_surface(mirror, np.zeros(len(mirror.vertices)), hip, bone))
                peer["centre"].append(centre_miss(mirror, hip))
            figures = (own["misses"][-1].error_mm, own["centre"][-1], own["volume"][-1], own["interval"][-1])
            codes = [finding.code for finding in posterior.fit.findings]
            print(index, direction, depth_mm, title, np.round(figures, 2), codes, file=sys.stderr)
    print_worn(cases)


def depth_inside(bone, solid):
    """The deepest of 3,000 points of the solid. Voxels tell the side, since a normal may not at a knife edge."""
    points = solid.scattered_points(3000)
    depths, grid = -bone.signed_distances(points), grid_around(points, 0.3, 1.0, 3e7)
    if depths.max() > 0.2:
        at = tuple(np.round(grid.to_index(points)).astype(int).T)
        depths[(depths > 0.2) & ~inside_of(bone, grid)[at]] = 0
    return depths.max()


def print_worn(cases):
    def spread(values, digits=2):
        return f"{np.mean(values):.{digits}f} ({np.max(values):.{digits}f})" if len(values) else ""

    def count(values):
        return f"{sum(values)} of {len(values)}" if values else ""

    measures = {
        "error on the lost surface, mm (worst)": lambda own: spread([each.error_mm for each in own["misses"]]),
        "within 1.96 and 0.674 SD": lambda own: ", ".join(
            f"{coverage(own['misses'], sds):.2f}" for sds in (SDS_95, SDS_50) if own["found"]
        ),
        "centre, mm (worst)": lambda own: spread(own["centre"]),
        "defects found": lambda own: count(own["found"]),
        "volume error, % (worst)": lambda own: spread(100 * np.abs(own["volume"]), 1),
        "volume inside its interval": lambda own: count(own["volume held"]),
        "that interval, % each way (widest)": lambda own: spread(100 * np.array(own["interval"]), 0),
        "solid closed": lambda own: count(own["closed"]),
        "solid in one piece": lambda own: count([pieces == 1 for pieces in own["pieces"]]),
        "solid enters the bone by, mm (worst)": lambda own: spread(own["entering"]),
        "CPU s of the fit (worst)": lambda own: spread([fit for fit, _ in own["seconds"]], 1),
        "CPU s with amounts and solid (worst)": lambda own: spread([whole for _, whole in own["seconds"]], 1),
    }
    print_table(["", *cases], [[title, *map(measured, cases.values())] for title, measured in measures.items()])


def healthy():
    """Nothing should be missing from these."""
    rows = []
    for title, has_other_side in (("with the other side", True), ("the model alone", False)):
        results = []
        for index in hips():
            evidence = [other_side(index)] * has_other_side
            completion = psm.complete_surface(model_without(index // 2), Hip(index).scan, *evidence)
            amounts = completion.difference.to_add, completion.difference.to_remove
            is_worn = bool(SOCKET_NOT_NATIVE.among(completion.posterior.fit.findings))
            results.append((is_worn, *(amount.volume_mm3 / 1000 for amount in amounts)))
        is_worn, *volumes = np.transpose(results)
        cells = [f"{(own > 0).sum()} ({own.max():.1f})" for own in volumes]
        rows.append([title, len(results), int(is_worn.sum()), *cells])
    print_table(["", "hips", "socket called worn", "something to add (most, cm³)", "to remove"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (worn, healthy)}
    for chosen in [word for word in sys.argv[1:] if word != "--tuning"] or PARTS:
        PARTS[chosen]()
