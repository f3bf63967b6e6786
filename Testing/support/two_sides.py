"""A synthetic person with two femora, which differ a little."""

from dataclasses import replace
from functools import cache

import numpy as np

import PosteriorShapeModelLib as psm


@cache
def two_femora(seed=5):
    """The right bone in its own frame, with its landmarks; and a scan of the left one, in any pose."""
    rng = np.random.default_rng(seed)
    right = psm.synthetic_femora(1, rng)[0]
    own = right.anatomy
    left = replace(own, length_mm=own.length_mm + 1.5, anteversion_degrees=own.anteversion_degrees + 1.5)
    scan = replace(right, anatomy=left).as_scan(rng).surface.transformed(psm.Rigid.mirror())
    return right.as_scan(rng, pose=psm.Rigid()), scan
