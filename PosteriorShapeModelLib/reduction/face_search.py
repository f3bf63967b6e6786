"""In which ways one piece's fracture faces may lie on another's, with no hint.

Each start lays a place on the edge of one face on a place on the edge of the other, with the outside carrying on.
All take a few steps of matching at once, first near that place. This only proposes: `seams.py` judges.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from ..geometry.arrays import Floats, Integers, dot_rows, norm_rows
from ..geometry.rigid import Rigid
from .faces import FractureFaces

_SEEDS = (260, 40)  # on the fixed faces and on the moving ones
_NEARBY = 16
_ROUNDS = ((700, 70, (2.5, 1.8)), (80, 200, (1.5, 1.0, 0.8, 0.6)))  # poses, points, and tolerances in spacings
_PROPOSALS = 5
_SAME_POSE = 3.5  # spacings
_MOST_TURN = 0.3


def propose_matches(fixed: FractureFaces, moving: FractureFaces) -> list[Rigid]:
    """Distinct motions of the moving faces, the best first."""
    (there, their_axes), (here, our_axes) = fixed.seeds(3, _SEEDS[0], 1), moving.seeds(7, _SEEDS[1], -1)
    spread = moving.spread(3)
    if not (len(there) and len(here) and len(spread) > 3):
        return []
    theirs, ours = (each.ravel() for each in np.indices((len(there), len(here))))
    turns = (their_axes[theirs] @ our_axes[ours].mT).astype(np.float32)
    shifts = (there[theirs] - (turns @ here[ours, :, None])[..., 0]).astype(np.float32)
    sparser = spread[: max(len(spread) // 2, _NEARBY)]
    nearby = sparser[cKDTree(moving.samples.points[sparser]).query(here, min(_NEARBY, len(sparser)))[1]]
    turns, shifts, gains = _refined(fixed, moving, nearby[ours], turns, shifts, (3.0, 2.0))
    for poses, points, tolerances in _ROUNDS:
        best = np.argsort(-gains, kind="stable")[:poses]
        turns, shifts, gains = _refined(fixed, moving, spread[None, :points], turns[best], shifts[best], tolerances)
    images, open_ = moving.samples.points[spread[:8]] @ turns.mT + shifts[:, None], np.ones(len(gains), dtype=bool)
    proposals: list[Rigid] = []
    while open_.any() and len(proposals) < _PROPOSALS:
        index = int(np.where(open_, gains, -np.inf).argmax())
        open_ &= norm_rows(images - images[index]).mean(axis=1) > _SAME_POSE * fixed.spacing
        proposals.append(Rigid(Rotation.from_matrix(turns[index]).as_matrix(), shifts[index].astype(float)))
    return proposals


def _refined(
    fixed: FractureFaces,
    moving: FractureFaces,
    chosen: Integers,
    turns: Floats,
    shifts: Floats,
    tolerances: tuple[float, ...],
) -> tuple[Floats, Floats, Floats]:
    """The poses after a step for each tolerance, and how many of the `chosen` samples then touch."""
    ours, theirs = (
        [each.astype(np.float32) for each in (faces.samples.points, faces.samples.normals, faces.outwards)]
        for faces in (moving, fixed)
    )
    ours, spacing = [each[chosen] for each in ours], fixed.spacing
    for step, tolerance in enumerate((*tolerances, tolerances[-1])):
        points, normals, outwards = (each @ turns.mT for each in ours)
        points += shifts[:, None]
        found = fixed.about_nearest(points)
        targets, facing, their_outwards = (each.take(found, axis=0) for each in theirs)
        offsets = points - targets
        heights, distances = dot_rows(offsets, facing), norm_rows(offsets)
        misses = (np.maximum(np.abs(heights), distances - 1.3 * spacing) / (tolerance * spacing)) ** 2
        misses += (2 * (1 + dot_rows(normals, facing)) + 3 * (1 - dot_rows(outwards, their_outwards))) / tolerance
        if step == len(tolerances):
            break
        weights = (1 + misses) ** -2
        pivots = (weights[:, None] @ points) / weights.sum(axis=1)[:, None, None]
        # A point past the edge of a face is drawn back to it, since a thin face holds nothing across its width.
        beyond = offsets - heights[..., None] * facing
        sideways = norm_rows(beyond)
        directions = np.concatenate([facing, beyond / (sideways[..., None] + 1e-6)], axis=1)
        values = np.hstack([heights, np.maximum(sideways - 0.7 * spacing, 0)])
        rows = np.concatenate([directions, np.cross(np.tile(points - pivots, (1, 2, 1)), directions)], axis=-1)
        weighted = (rows * np.hstack([weights, weights * (sideways > spacing) / 2])[..., None]).mT
        stiffness = np.diag(np.repeat([0.05, 20 * spacing**2], 3)).astype(np.float32)
        steps = -np.linalg.solve(weighted @ rows + stiffness, weighted @ values[..., None])[..., 0]
        steps[:, 3:] *= _MOST_TURN / np.maximum(norm_rows(steps[:, 3:]), _MOST_TURN)[:, None]
        turned = Rotation.from_rotvec(steps[:, 3:]).as_matrix().astype(np.float32)
        turns = turned @ turns
        shifts = (turned @ (shifts - pivots[:, 0])[..., None])[..., 0] + pivots[:, 0] + steps[:, :3]
    return turns, shifts, (1 / (1 + misses)).sum(axis=1)
