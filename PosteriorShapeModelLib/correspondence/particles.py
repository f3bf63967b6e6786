"""Surfaces from corresponding particles, which have no triangles of their own."""

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from ..geometry.surface import Surface

MOST_PARTICLES = 8192
_FEWEST_PARTICLES = 8
_FARTHEST_FROM_TEMPLATE = 0.01  # on average, of the size
_CLEARLY_NEARER = 0.5


def check_particle_count(count: int) -> None:
    if not _FEWEST_PARTICLES <= count <= MOST_PARTICLES:
        raise InputError(f"there are {count:,} particles, and {_FEWEST_PARTICLES} to {MOST_PARTICLES:,} are needed.")


def particles_on(template: Surface, candidates: Floats) -> int:
    """Which of several sets of particles are the template's own: those that lie on its surface."""
    some = candidates[:, :: max(1, candidates.shape[1] // 500)]
    gaps = template.closest(some).distances.reshape(len(some), -1).mean(axis=1)
    best = int(gaps.argmin())
    if gaps[best] > _FARTHEST_FROM_TEMPLATE * template.size or (
        len(gaps) > 2 and gaps[best] > _CLEARLY_NEARER * np.median(gaps)
    ):
        raise InputError(
            f"no set of particles lies on this template (the nearest is {gaps[best]:.3g} mm away on average); "
            "use one subject's mesh with the local particles, or give the template's own (--template-particles)."
        )
    return best


def warped_templates(template: Surface, own: Floats, particles: Floats) -> Floats:
    """n×N×3: the template, bent by the thin-plate spline that takes its `own` particles to each of n sets."""
    from scipy.interpolate import RBFInterpolator

    distinct = np.unique(own, axis=0, return_index=True)[1]
    targets = particles[:, distinct].transpose(1, 0, 2)
    try:
        spline = RBFInterpolator(own[distinct], targets, kernel="linear", degree=1)  # r is the thin plate of 3D
    except (np.linalg.LinAlgError, ValueError) as error:
        raise InputError("the template's particles lie in one plane, so they cannot bend it.") from error
    return spline(template.vertices).transpose(1, 0, 2)
