"""Two fracture faces laid on each other: the gaps between them, and the steps in the surface across their seam."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.arrays import Floats, dot_rows, norm_rows, unit_rows
from ..geometry.faces import tangents
from ..geometry.rigid import Rigid, motion_along
from ..geometry.thinning import spread_subset
from .faces import FractureFaces
from .pieces import Samples

FEWEST_PAIRS = 20
_LEAST_AGREEMENT = 0.5
_AROUND = 36  # the samples of each rim that a step is measured by
_MOST_STEPS = 100
_MOST_PAIRS = 2000
_FEWEST_STEPS = 4
_SHARED_ERRORS = 3.0  # on the SD of a step, since neighbouring samples lie on the same voxels
_SAMPLES_OF_ONE_ERROR = 6.0
DAMPING = np.diag(np.repeat([0.3, 30.0], 3))  # for each mm² and radian²

# In spacings of the samples.
_REACH = 3.4
_SIDEWAYS = 2.0
_FACING = 1.0
_BESIDE = 4.0
_CLEAR = 2.2
_FACING_OF_RIMS = 6.0
_FARTHEST_RIM = 11.0
_LEAST_GAP_SD = 0.2
TOLERANCES = (1.0, 0.8, 0.6, 0.5, 0.4, 0.3, 0.3, 0.3, 0.3)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Pairs of samples that face each other: the place between them, and how far apart they lie along `normals`.

    disagreements: half the difference between the normals of the two faces.
    """

    points: Floats
    normals: Floats
    disagreements: Floats
    mm: Floats

    @classmethod
    def between(cls, fixed: FractureFaces, moved: Samples) -> Gaps:
        """Along the mean of two normals, a surface that curves evenly from one sample to the other shows no gap."""
        near, found = fixed.zone.alike(moved.flipped, _FACING * fixed.spacing, _REACH * fixed.spacing)
        ours, theirs = moved[near].flipped, fixed.zone[found]
        offsets, normals = ours.points - theirs.points, unit_rows(ours.normals + theirs.normals)
        gaps = dot_rows(offsets, normals)
        kept = dot_rows(ours.normals, theirs.normals) > _LEAST_AGREEMENT
        kept &= dot_rows(offsets, offsets) - gaps**2 < (_SIDEWAYS * fixed.spacing) ** 2
        between, apart = ours.points - offsets / 2, (ours.normals - theirs.normals) / 2
        return cls(between[kept], normals[kept], apart[kept], gaps[kept])

    def __len__(self) -> int:
        return len(self.mm)

    @property
    def agreement(self) -> Floats:
        """The cosine between the two normals. Segmenting rounds the edges of faces, and there it is low."""
        return 1 - 2 * dot_rows(self.disagreements, self.disagreements)


@dataclass(frozen=True, eq=False)
class Steps:
    """How far the moving rim stands above the fixed one, at places along a seam.

    At each place one quadric, with a step in it, is fitted to both rims. The step is then the height of a point of the
    moving piece, among `levers`, above a plane of the fixed one.
    roughness: how far a smooth part of the rims lies from its quadric, which tells of the voxels.
    """

    levers: Floats
    normals: Floats
    levels: Floats
    sds: Floats
    roughness: float

    @classmethod
    def along(cls, seam: Floats, fixed: FractureFaces, moving: FractureFaces, motion: Rigid) -> Steps | None:
        spacing, tree = fixed.spacing, cKDTree(seam)

        def clear(rim: Samples) -> Samples:
            """A face that runs nearly along the surface passed for rim, until the other piece came to lie on it."""
            distances = tree.query(rim.points, distance_upper_bound=_FARTHEST_RIM * spacing)[0]
            return rim[np.isfinite(distances) & (distances > _CLEAR * spacing)]

        their_rim, our_rim = clear(fixed.rim), clear(moving.rim.moved(motion))
        distances, found = tree.query(their_rim.points, distance_upper_bound=_BESIDE * spacing)
        if min(len(near := np.flatnonzero(np.isfinite(distances))), len(our_rim)) < _AROUND:
            return None
        chosen = spread_subset(their_rim.points[near], _MOST_STEPS, _BESIDE * spacing)
        beside, places = their_rim[near[chosen]], seam[found[near[chosen]]]
        rise = dot_rows(beside.points - places, beside.normals)[:, None]
        places = Samples(places + rise * beside.normals, beside.normals)
        search = (_FACING_OF_RIMS * spacing, _FARTHEST_RIM * spacing, _AROUND)
        near, theirs = their_rim.alike(places, *search)
        near, ours = our_rim.alike(places[near], *search)
        here, there = our_rim[ours], their_rim[theirs[near]]
        facings = [unit_rows(each.normals.sum(axis=1)) for each in (here, there)]
        kept = dot_rows(*facings) > _LEAST_AGREEMENT
        if kept.sum() < _FEWEST_STEPS:
            return None
        points, normals = np.hstack([there.points, here.points])[kept], unit_rows(facings[0] + facings[1])[kept]
        offsets = (points - points.mean(axis=1, keepdims=True)) @ np.stack([*tangents(normals), normals], axis=-1)
        u, v = offsets[..., :2].transpose(2, 0, 1) / spacing
        design = np.stack(np.broadcast_arrays(np.repeat([0.0, 1.0], _AROUND), 1.0, u, v, u * u, u * v, v * v), axis=-1)
        solver = np.linalg.solve(design.mT @ design + 1e-6 * np.eye(7), design.mT)
        misses = (offsets[..., 2:] - design @ (solver @ offsets[..., 2:]))[..., 0].std(axis=1)
        # The step's weights add up to −1 on the fixed rim, and to 1 on the moving one.
        weighted = (solver[:, 0, :, None] * points).reshape(-1, 2, _AROUND, 3).sum(axis=2)
        roughness = float(np.quantile(misses, 0.3))
        sds = _SHARED_ERRORS * np.hypot(misses, max(roughness, 0.05 * spacing)) * norm_rows(solver[:, 0])
        return cls(motion.inverse(weighted[:, 1]), normals, -dot_rows(weighted[:, 0], normals), sds, roughness)

    def mm(self, motion: Rigid) -> Floats:
        return dot_rows(motion(self.levers), self.normals) - self.levels


@dataclass(frozen=True, eq=False)
class Contact:
    """The moving faces after the `motion`, in the frame of the fixed ones.

    share: of the moving samples that were tried.
    """

    motion: Rigid
    gaps: Gaps
    steps: Steps | None
    share: float
    spacing: float

    @classmethod
    def settled(
        cls, fixed: FractureFaces, moving: FractureFaces, motion: Rigid, tolerances: tuple[float, ...] = TOLERANCES
    ) -> Contact | None:
        """After a step towards the closest fit for each tolerance. None if the faces do not meet."""
        near = moving.zone[fixed.zone.nearest(motion(moving.zone.points), 2 * _REACH * fixed.spacing)[0]]
        steps, share = None, 1.0
        for number, tolerance in enumerate((*tolerances, 0.0)):
            if number in (0, 2):  # only those that touch, or nearly, are worth following
                tried = fixed.zone.alike(near.moved(motion).flipped, _FACING * fixed.spacing, 4.5 * fixed.spacing)[0]
                every = len(tried) // _MOST_PAIRS + 1
                some, share = near[tried[::every]], 1 / every
            if len(some) < FEWEST_PAIRS or len(gaps := Gaps.between(fixed, some.moved(motion))) < FEWEST_PAIRS:
                return None
            if number in (min(1, len(tolerances) - 1), 4) or not tolerances:
                steps = Steps.along(gaps.points, fixed, moving, motion)
            contact = cls(motion, gaps, steps, share, fixed.spacing)
            if tolerance:
                information, pull = contact.normal_equations(tolerance)
                step = np.linalg.solve(information + DAMPING, pull)
                motion = Rigid.about(contact.pivot, step[3:], step[:3]) @ motion
        return contact

    @property
    def pivot(self) -> Floats:
        return self.gaps.points.mean(axis=0)

    def normal_equations(self, tolerance: float, without_noise: bool = False) -> tuple[Floats, Floats]:
        """Of three shifts and three turns about the pivot.

        without_noise: only as far as the two faces agree. Voxels give even a flat face a relief, which holds nothing.
        """
        gaps, steps, pivot = self.gaps, self.steps, self.pivot
        heights = np.zeros(1) if steps is None else steps.mm(self.motion)
        # Labels that touch where they lie have one boundary between them, however far the surface steps across it.
        sd = max(_LEAST_GAP_SD * self.spacing, float(np.median(np.abs(gaps.mm))), np.median(np.abs(heights)) / 2)
        weights = gaps.agreement**2 / (1 + (gaps.mm / max(tolerance * self.spacing, sd)) ** 2)
        weights /= self.share * _SAMPLES_OF_ONE_ERROR * sd**2
        rows, noise = (motion_along(gaps.points - pivot, each) for each in (gaps.normals, gaps.disagreements))
        information = (rows.T * weights) @ rows - without_noise * (noise.T * weights) @ noise
        pull = -(rows.T * weights) @ gaps.mm
        if steps:
            rows = motion_along(self.motion(steps.levers) - pivot, steps.normals)
            usual = np.maximum(steps.sds, np.median(np.abs(heights)))
            weighted = rows.T / (steps.sds * (1 + (heights / (1.5 * usual)) ** 2)) ** 2
            information, pull = information + weighted @ rows, pull - weighted @ heights
        return information, pull
