"""What every interface says of a comparison. It imports no scipy, since the panel needs it when it opens."""

import numpy as np

SIZE, SIDE, ASYMMETRY = "centroid size", "side", "asymmetry"
LEVEL = 0.05


def p_text(p: float) -> str:
    """With enough digits to tell on which side of the level it lies."""
    return np.format_float_positional(p, 3 if abs(p - LEVEL) < 0.005 else 2, fractional=False, trim="-")
