"""RAS and LPS on disk."""

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats


def signs_to_lps(frame: str) -> Floats:
    """What to multiply x, y and z by to bring them from `frame` to LPS, or back."""
    if frame.upper() not in ("LPS", "RAS"):
        raise InputError(f'the coordinate system must be LPS or RAS, not "{frame}".')
    return np.array([-1.0, -1.0, 1.0]) if frame.upper() == "RAS" else np.ones(3)
