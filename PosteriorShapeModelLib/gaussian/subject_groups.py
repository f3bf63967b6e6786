"""Training shapes that come from one person, and so must be left out together."""

import numpy as np

from ..geometry.arrays import Floats, Integers
from ..geometry.surface import Surface

_USUAL_FAMILY = 4
_GAP = 0.8
_GAP_OF_A_SERIES = 0.12


def related_groups(shapes: Floats, mean: Surface) -> Integers:
    """A group number for each of n×N×3 aligned shapes.

    The two sides of a person, or two scans of one bone, predict each other far better than they
    would a new patient. They show as shapes that are each other's nearest, with a gap to the rest.
    Grouping strangers by chance costs little: it leaves out one shape more.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import pdist, squareform

    count = len(shapes)
    if count < 6:
        return np.arange(count)
    sampled = slice(None, None, max(1, shapes.shape[1] // 2000))
    across = np.einsum("snd,nd->sn", shapes[:, sampled] - mean.vertices[sampled], mean.normals[sampled])
    u, spread, _ = np.linalg.svd(across, full_matrices=False)
    # Size and the other large modes would decide alone; kinship shows in the detail too.
    distances = squareform(pdist(u * np.minimum(spread, spread[min(count // 4, len(spread) - 1)])))
    np.fill_diagonal(distances, np.inf)
    close = distances <= _GAP * np.sort(distances, axis=1)[:, [min(_USUAL_FAMILY - 1, count // 3)]]
    # A larger family, such as a series in time, shows in the plain distances, by a far wider gap.
    plain = squareform(pdist(u * spread))
    close |= plain <= _GAP_OF_A_SERIES * np.median(plain, axis=1, keepdims=True)
    groups = connected_components(close & close.T, directed=False)[1]
    return groups if groups.max() > 0 else np.arange(count)
