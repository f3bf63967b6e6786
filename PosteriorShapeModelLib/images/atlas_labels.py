"""Checking the label maps of an atlas before any long work, and taking their surfaces."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError, NothingThere, Problems, blaming
from ..geometry.sampling import cropped
from ..geometry.surface import Surface
from ..geometry.volume import Volume, bounding_box, surface_of
from ..progress import Progress

MOST_LABELS = 12
_LARGEST_ISLANDS = 0.05  # of the volume


@dataclass(frozen=True, eq=False)
class Outlines:
    """The surface of each whole structure, and the label values that all have."""

    surfaces: dict[str, Surface]
    values: tuple[int, ...]

    def of(self, name: str) -> Surface:
        """A copy, whose search tree and normals go with it: on a CT's fine mesh they take several times its memory."""
        return self.surfaces[name].displaced(np.zeros(3))


def outlines_of(labels: Mapping[str, Volume], sources: Mapping[str, str], fewest: int, progress: Progress) -> Outlines:
    """Empty label maps are left out, unless most are so or fewer than `fewest` would remain."""
    surfaces, values, absent, problems = {}, {}, {}, Problems()
    for name, source in sources.items():
        with problems.gathering():
            try:
                label = labels[name]
                with blaming(source):
                    values[name] = _values_in(label)
                    surfaces[name] = surface_of(label)
            except NothingThere as error:
                absent[name] = error
        progress("Checking labels", len(surfaces) + len(absent), len(sources))
    problems.messages += map(str, absent.values()) if len(surfaces) < max(fewest, len(absent)) else ()
    problems.refuse()
    usual = Counter(values.values()).most_common(1)[0][0]
    for name, own in values.items():
        # One structure may be numbered differently from file to file, as Slicer's segments are.
        if own != usual and max(len(own), len(usual)) > 1:
            raise InputError(f"{sources[name]}: it has the labels {_listed(own)}, where most have {_listed(usual)}.")
    return Outlines(surfaces, usual)


def _values_in(label: Volume) -> tuple[int, ...]:
    if label.voxels.ndim != 3:
        raise InputError("a label map must have one number in each voxel.")
    voxels = cropped(label, bounding_box(label.voxels != 0)).voxels
    values = np.unique(voxels[voxels != 0]).astype(np.float64)
    if not (np.isfinite(values).all() and (values == values.round()).all() and values.min() > 0):
        raise InputError("this is an image of intensities, not a label map.")
    whole, choice = tuple(map(int, values)), "choose one structure with `segment` (--segment)"
    if len(whole) > MOST_LABELS:
        raise InputError(f"it has {len(whole)} labels, and the limit is {MOST_LABELS}; {choice}.")
    sizes = np.bincount(ndimage.label(voxels, np.ones((3, 3, 3)))[0][voxels != 0])
    if sizes.max() < (1 - _LARGEST_ISLANDS) * sizes.sum():
        raise InputError(
            f"the labelled voxels ({_listed(whole)}) form separate pieces, and an atlas is of one; {choice}."
        )
    return whole


def _listed(values: tuple[int, ...]) -> str:
    return ", ".join(map(str, values))
