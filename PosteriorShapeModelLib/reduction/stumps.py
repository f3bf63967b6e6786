"""How two stumps of a shaft are turned against each other, by the patient's own ridges, which run on across a gap.

The shape model sees these ridges only as blurred as its mean has them. Here the radius is a Gaussian process, quick
around the shaft and slow along it, and the twist is the one under which both stumps together are likeliest.
"""

from __future__ import annotations

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import cho_factor, cho_solve

from ..geometry.arrays import Floats
from ..geometry.faces import tangents
from ..geometry.thinning import spread_subset
from ..thresholds import Stumps

_WAVES = np.arange(10)  # around the shaft
_TRIED = np.radians(np.arange(-30, 30.1, 3))
_TWISTS = np.radians(np.arange(-30, 30.1, 0.25))
_POINTS = 170  # of each stump
_SECTORS = 12
_CENTRINGS = 3


def twist_between(fixed: Floats, moving: Floats, axis: Floats, extent: float) -> tuple[float, float] | None:
    """The turn about the axis that the moving points lack, and its scale. None unless both are rings of one shaft."""
    if min(len(fixed), len(moving)) < 4 * _SECTORS:
        return None
    stumps = [points[spread_subset(points, _POINTS)] / extent for points in (fixed, moving)]
    plane, count = np.array([1, 1j]) @ np.vstack(tangents(axis[None])), len(stumps[0])
    outlines = [_centred(points @ plane, points @ axis / Stumps.reach) for points in stumps]
    sectors = (np.unique(np.floor(np.angle(own) / (2 * np.pi) * _SECTORS)) for own in outlines)
    if min(map(len, sectors)) < Stumps.least_ring * _SECTORS:
        return None
    radii, along = np.abs(np.concatenate(outlines)), np.vstack(stumps) @ axis
    turns, radii, along = np.concatenate(outlines) / radii.clip(1e-9), radii - radii.mean(), along - along.mean()

    apart = np.sqrt(3) * np.abs(along[:, None] - along) / Stumps.length
    sds = Stumps.ridges * np.where(_WAVES < 2, 2, (2 / np.maximum(_WAVES, 2)) ** Stumps.falling)
    waves = sds[:, None] * turns ** _WAVES[:, None]
    by_wave = (1 + apart) * np.exp(-apart) * waves[:, :, None] * waves[:, None].conj()
    # What is left of a shift or a bend between the stumps must not pass for a twist.
    leaning = np.column_stack([turns, turns * along / Stumps.reach])
    loose = Stumps.offset * np.column_stack([np.ones(len(along)) / 2, leaning.real, leaning.imag])
    loose[:count] = 0
    covariance = by_wave.real.sum(axis=0) + loose @ loose.T + Stumps.noise**2 * np.eye(len(along))
    misfits, odds = [], []
    for between in np.tensordot(np.exp(1j * np.outer(_TRIED, _WAVES)), by_wave[:, count:, :count], 1).real:
        covariance[count:, :count] = between
        factor = cho_factor(covariance, lower=True)
        misfits.append(radii @ cho_solve(factor, radii) / len(radii))
        odds.append(-len(radii) / 2 * np.log(misfits[-1]) - np.log(factor[0].diagonal()).sum())
    if min(misfits) > Stumps.most_misfit:
        return None
    mean, sd = _moments(CubicSpline(_TRIED, odds)(_TWISTS))
    return mean, Stumps.widening * sd


def twist_by_both(scale_of_the_shape: float, ridges: tuple[float, float]) -> tuple[float, float]:
    """The mean and the SD, if the shape says that there is none. Each is far out now and then, as Student's t."""
    misses = np.array([_TWISTS / scale_of_the_shape, (_TWISTS - ridges[0]) / ridges[1]])
    return _moments(-(Stumps.belief + 1) / 2 * np.log1p(misses**2 / Stumps.belief).sum(axis=0))


def _moments(log_odds: Floats) -> tuple[float, float]:
    chances = np.exp(log_odds - log_odds.max())
    mean = np.average(_TWISTS, weights=chances)
    variance = np.average((_TWISTS - mean) ** 2, weights=chances) + (_TWISTS[1] - _TWISTS[0]) ** 2 / 12
    return float(mean), float(np.sqrt(variance))


def _centred(across: Floats, along: Floats) -> Floats:
    """On the stump's own axis. Seen from a millimetre beside that, a ridge lies some degrees farther round."""
    across, along = across - across.mean(), along - along.mean()
    for _ in range(_CENTRINGS):
        turn = across / np.abs(across).clip(1e-9)
        waves = np.column_stack([turn, turn * along, turn**2, turn**3])
        design = np.column_stack([waves.real, waves.imag, np.ones(len(along)), along])
        weights = np.linalg.lstsq(design, np.abs(across), rcond=1e-3)[0]
        across = across - (weights[0] + 1j * weights[4]) - (weights[1] + 1j * weights[5]) * along
    return across
