"""Volumes of simulated defects of real femora, and what is found on healthy ones.

python Testing/Benchmarks/defects.py [volumes] [healthy]
"""

import sys
from collections import defaultdict

import numpy as np
from common import bones, print_table

import PosteriorShapeModelLib as psm
from fragments import slab_of
from support.fragments import Slab

RADIUS_MM, VOXEL_MM = 16, 1.25


def defects_of(whole, rng):
    """Each title with the patient's surface, a mark or None, and the true volumes to add and to remove."""
    grid = whole.label_map((VOXEL_MM,) * 3, margin=16)
    bone, scan = grid.voxels > 0, whole.surface
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape, np.float32), 0, -1))
    ball = np.linalg.norm(points - scan.positions_at(scan.random_places(1, rng)), axis=-1) < RADIUS_MM
    gap, third = (Slab(scan, whole.axis, *shares).depth(points) > 0 for shares in ((0.45, 0.57), (2 / 3, 1)))

    def surface(mask):
        return psm.surface_of(grid.with_voxels(mask))

    def volume(mask):
        return mask.sum() * VOXEL_MM**3

    yield "a crater, found", surface(bone & ~ball), None, volume(bone & ball), 0
    yield "a tumour, found", surface(bone | ball), None, 0, volume(ball & ~bone)
    yield "cement, marked", surface(bone), surface(bone & ball), volume(bone & ball), 0
    yield "12 % of the shaft", surface(bone & ~gap), None, volume(bone & gap), 0
    yield "the upper third", surface(bone & ~third), None, volume(bone & third), 0


def volumes():
    """Every third bone of femur-smir50; the settings were chosen with another third in view."""
    data, results = bones("femur-smir50"), defaultdict(list)
    for index in range(1, len(data), 3):
        model = data.model_without(index)
        for title, bone, mark, to_add, to_remove in defects_of(
            slab_of(data, index, model, 0, 1), np.random.default_rng(index)
        ):
            difference = psm.complete_surface(model, bone, exclude=mark, in_place=True).difference
            amount, true = (difference.to_add, to_add) if to_add else (difference.to_remove, to_remove)
            error, solid = abs(amount.volume_mm3 - true), difference.solids()[0 if to_add else 1]
            is_closed = bool(solid) and (solid.edge_uses == 2).all()
            results[title].append((true / 1000, 100 * error / true, error <= amount.volume_interval_mm3, is_closed))
    rows = []
    for title, own in results.items():
        true, errors, held, closed = np.transpose(own)
        counts = (f"{each.sum():.0f} of {len(own)}" for each in (held, closed))
        rows.append([title, f"{true.mean():.0f}", f"{np.median(errors):.1f} ({errors.max():.0f})", *counts])
    print_table(["defect", "true volume, cm³", "median error, % (worst)", "inside its interval", "closed solid"], rows)


def healthy():
    """Whole bones, by a model of another population: any amount is a false alarm."""
    rows = []
    for name, trained_on in (("femur-vsd", "femur-smir50"), ("femur-smir50", "leg-imperial")):
        data, model = bones(name), bones(trained_on).model
        found = [psm.complete_surface(model, data.scan(index)).difference for index in range(1, len(data), 2)]
        amounts = np.array([[own.to_add.volume_mm3, own.to_remove.volume_mm3] for own in found]) / 1000
        rows.append([name, trained_on, len(found), *(f"{(own > 0).sum()} ({own.max():.1f})" for own in amounts.T)])
    print_table(["bones", "model", "cases", "something to add (most, cm³)", "to remove"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (volumes, healthy)}
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
