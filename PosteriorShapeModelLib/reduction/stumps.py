"""How two stumps of a shaft are turned against each other, by the patient's own ridges, which run on across a gap.

The shape model sees these ridges only as blurred as its mean has them. Here the radius is a Fourier series around the
shaft, whose terms change smoothly along it, and the twist is the one under which a single series fits both stumps.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial.legendre import legvander

from ..geometry.arrays import Floats
from ..geometry.faces import tangents
from ..thresholds import Stumps

_WAVES = 9  # around the shaft
_TWISTS = np.radians(np.arange(-30, 30.1, 1.5))
_SECTORS = 12
_CENTRINGS = 3


def twist_between(fixed: Floats, moving: Floats, axis: Floats, extent: float) -> tuple[float, float] | None:
    """The turn about the axis that the moving points lack, and its SD. None unless both are rings of one shaft."""
    points, is_moving = np.vstack([fixed, moving]) / extent, np.repeat([False, True], [len(fixed), len(moving)])
    if min(len(fixed), len(moving)) < 4 * _SECTORS:
        return None
    first, second = tangents(axis[None])
    along, across = (points @ axis - np.mean(points @ axis)) / Stumps.length, points @ (first[0] + 1j * second[0])
    across = np.concatenate([_centred(across[own], along[own]) for own in (~is_moving, is_moving)])
    if np.abs(across).max() > Stumps.length:
        return None
    radii, angles = np.abs(across), np.angle(across)
    sectors = (angles / (2 * np.pi) * _SECTORS % _SECTORS).astype(int)
    if any(len(np.unique(sectors[own])) < Stumps.least_ring * _SECTORS for own in (is_moving, ~is_moving)):
        return None

    waves = np.arange(_WAVES + 1)
    sds = np.outer(Stumps.ridges * np.where(waves < 2, 4, 2 / np.maximum(waves, 1)), Stumps.by_degree)
    terms = np.exp(1j * np.outer(angles, waves))[..., None] * legvander(along, sds.shape[1] - 1)[:, None] * sds
    # What is left of a shift or a bend between the stumps must not pass for a twist.
    leaning = np.column_stack([wave(angles) * factor for wave in (np.cos, np.sin) for factor in (1, along)])
    leaning *= is_moving[:, None] * Stumps.offset
    values, fits = (radii - radii.mean()) / Stumps.noise, []
    for twist in _TWISTS:
        turned = (terms * np.exp(1j * twist * np.outer(is_moving, waves))[..., None]).reshape(len(values), -1)
        design = np.hstack([turned.real, turned.imag, leaning]) / Stumps.noise
        pull = design.T @ values
        fits.append(pull @ np.linalg.solve(design.T @ design + np.eye(len(pull)), pull) / 2)
    if values @ values - 2 * max(fits) > Stumps.most_misfit * len(values):
        return None
    chances = np.exp(np.array(fits) - max(fits))
    mean = np.average(_TWISTS, weights=chances)
    variance = np.average((_TWISTS - mean) ** 2, weights=chances)
    return float(mean), float(np.hypot(np.sqrt(variance), Stumps.drift))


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
