"""The last stage for an intricate template, whose closest point on a scan is often on the wrong wall.

Every vertex may move, held by springs to its neighbours and to the far side of its wall. The springs
act on the displacements, so whatever finds no partner keeps its form and is carried along.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.cleaning import holes_filled
from ..geometry.connectivity import averaging, sum_by
from ..geometry.surface import Surface
from .matching import Samples, extent, near_rim, sample_evenly

# Lengths are over the extent. For each step: how far a pull spreads, and the most points paired each way.
_SPREADS = (0.03, 0.02, 0.012, 0.007, 0.004, 0.003, 0.002)
_MOST_PAIRS = (8000, 8000, 12_000, 20_000, 40_000, 40_000, 40_000)
_TURN = 0.008
_REACH = 0.015  # a pair that far apart has half the weight
_THICKEST_WALL = 0.015
_PINHOLE_RIM = 0.05

_FEWEST_SAMPLES, _SAMPLES_A_VERTEX, _MOST_SAMPLES = 3000, 12, 60_000
_GRIP = 0.2  # the weight of a pair's offset along the surface; across it, one
_ACROSS_WALL = 0.2  # a spring's stiffness; along an edge, about 0.6
_SOLVER_STEPS = 30
_MOST_UNFOLDINGS = 30


def settle(smooth: Surface, scan: Surface) -> tuple[Floats, Mask]:
    """The vertices moved onto the scan, and which of them are neither over a hole nor past a cut."""
    unit, count = extent(scan), len(smooth.vertices)
    drawn = max(min(_SAMPLES_A_VERTEX * count, _MOST_SAMPLES), _FEWEST_SAMPLES)
    samples = sample_evenly(holes_filled(scan, longest_rim=_PINHOLE_RIM), drawn, _TURN * unit)
    tension, on_rim = _tension(smooth, unit), near_rim(smooth, smooth.vertices, unit / np.sqrt(count))
    rng, current = np.random.default_rng(0), smooth
    for spread, pairs in zip(_SPREADS, _MOST_PAIRS, strict=True):
        ours = rng.permutation(count)[:pairs]
        own = Samples(current.vertices[ours], current.normals[ours], on_rim[ours], samples.turn_mm)
        here, targets, springs = _springs(own, samples, rng.permutation(drawn)[: len(ours)], _REACH * unit)
        here = ours[here]
        stiffness = sum_by(here, springs.reshape(-1, 9), count).reshape(-1, 3, 3)
        pulls = sum_by(here, np.einsum("nij,nj->ni", springs, targets - smooth.vertices[here]), count)
        current = smooth.displaced(_balance(stiffness, spread**2 * tension, pulls, current.vertices - smooth.vertices))
    current = _unfolded(smooth, current)
    return current.vertices, samples.partners(current.vertices, current.normals)[1]


def _springs(own: Samples, scan: Samples, theirs: Integers, reach_mm: float) -> tuple[Integers, Floats, Floats]:
    """For the pairs of both ways: the own point, the scan's position, and a 3×3 stiffness."""
    forward, forward_valid = scan.partners(own.points, own.normals)
    backward, backward_valid = own.partners(scan.points[theirs], scan.normals[theirs])
    here, there = np.concatenate([np.arange(len(forward)), backward]), np.concatenate([forward, theirs])
    normals = unit_rows(own.normals[here] + scan.normals[there])
    facing = np.clip(2 * dot_rows(own.normals[here], scan.normals[there]), 0, 1)
    weights = np.concatenate([forward_valid, backward_valid]) * facing / len(here)
    weights /= 1 + (norm_rows(scan.points[there] - own.points[here]) / reach_mm) ** 2
    springs = normals[:, :, None] * normals[:, None] + _GRIP * np.eye(3)
    return here, scan.points[there], springs * weights[:, None, None]


def _tension(mesh: Surface, unit: float) -> sparse.csr_array:
    """The N×N Laplacian of the springs."""
    count = len(mesh.vertices)
    own = Samples(mesh.vertices, mesh.normals, np.zeros(count, dtype=bool), _THICKEST_WALL * unit)
    across = own.partners(mesh.vertices, -mesh.normals)[0]
    thin = np.flatnonzero(norm_rows(mesh.vertices[across] - mesh.vertices) < _THICKEST_WALL * unit)
    lengths = norm_rows(np.subtract(*mesh.vertices[mesh.edges.T]))
    along = np.median(lengths) / np.clip(lengths, np.median(lengths) / 4, 2 * np.median(lengths)) / np.sqrt(3)
    ends = np.vstack([mesh.edges, np.column_stack([thin, across[thin]])])
    links = sparse.csr_array((np.append(along, np.full(len(thin), _ACROSS_WALL)), tuple(ends.T)), (count, count))
    links = links + links.T
    # The last term holds a piece that nothing pulls.
    return (sparse.diags_array(links.sum(axis=1) + 1e-4) - links).tocsr()


def _balance(stiffness: Floats, tension: sparse.csr_array, pulls: Floats, start: Floats) -> Floats:
    """The N×3 displacements at which the pairs' springs balance the mesh's."""
    count = len(stiffness)
    springs = sparse.bsr_array((stiffness, np.arange(count), np.arange(count + 1)))
    system = LinearOperator(springs.shape, lambda x: springs @ x + (tension @ x.reshape(-1, 3)).ravel(), dtype=float)
    scaling = sparse.diags_array(1 / (springs.diagonal() + np.repeat(tension.diagonal(), 3)))
    return cg(system, pulls.ravel(), start.ravel(), rtol=1e-3, maxiter=_SOLVER_STEPS, M=scaling)[0].reshape(-1, 3)


def _unfolded(smooth: Surface, moved: Surface) -> Surface:
    """Evens out the displacements where a triangle has turned over. Evening out positions would wear rims away."""
    average, moves = averaging(smooth), moved.vertices - smooth.vertices
    for _ in range(_MOST_UNFOLDINGS):
        loose = np.unique(smooth.triangles[dot_rows(smooth.area_vectors, moved.area_vectors) < 0])
        if not len(loose):
            break
        moves[loose] = average[loose] @ moves
        moved = smooth.displaced(moves)
    return moved
