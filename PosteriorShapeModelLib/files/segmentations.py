"""One structure out of a Slicer segmentation or a label map."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, NothingThere, blaming
from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.volume import Volume, bounding_box
from .frames import signs_to_lps
from .images import from_itk, read_itk
from .names import FilePath, suffix_of
from .nifti import NIFTI_SUFFIXES, NiftiHeader

SegmentChoice = str | int | Sequence[str | int] | None

_MOST_LABELS = 1000
_MOST_CHOICES_LISTED = 120  # TotalSegmentator has 117
_MOST_PARTS_OF_ONE_BODY = 3
_CUT_AREAS = (0.3, 1.3)  # over the smaller part's volume to the power 2/3
_ROUGHEST_CUT = 0.06  # distance from a plane, over the root of the area
_DEEPEST_WAIST = 1.9  # the cross-section near the cut, over the cut's area


@dataclass(frozen=True)
class _Segment:
    name: str
    layer: int
    value: int | None  # None in the earliest layout, where each segment fills a layer
    identifier: str = ""


def read_mask(path: FilePath, *, segment: SegmentChoice = None) -> Volume:
    """True in the chosen structure, on the file's grid.

    `segment` is a segment's name or a label's number; several, as a list or as "1+2"; or "all".
    It may be left out if the file holds one structure.
    """
    with blaming(path):
        file = _Segmentation.read(path)
        segments = file.present if segment is None else _chosen(file.segments, segment)
        if segment is None and len(segments) > 1 and (file.has_names or not _one_body(file.volume, segments)):
            raise InputError(
                f"it holds {len(segments)} structures; choose with `segment` (--segment) "
                f'among {_listed(segments)}, join some with "+", or take "all".'
            )
        return file.mask_of(segments, "the segmentation" if segment is None else _listed(segments))


def read_masks(
    path: FilePath, choices: Sequence[str | int] = (), *, without: SegmentChoice = None
) -> list[tuple[str, Callable[[], Volume]]]:
    """For each choice, or else for every structure but those `without`: its name, and what makes its mask."""
    with blaming(path):
        file = _Segmentation.read(path)
        left_out = [] if without is None else _chosen(file.segments, without)
        groups = [_chosen(file.segments, choice) for choice in choices]
        groups = groups or [[each] for each in file.present if each not in left_out]
        if not groups:
            raise NothingThere("the segmentation is empty.")
        if twice := [each for each in file.segments if sum(group.count(each) for group in groups) > 1]:
            raise InputError(f"{_listed(twice)} is chosen twice.")

    def mask_of(group: list[_Segment]) -> Volume:
        with blaming(path):
            return file.mask_of(group, _listed(group))

    return [("+".join(each.name for each in group), partial(mask_of, group)) for group in groups]


@dataclass(frozen=True, eq=False)
class _Segmentation:
    """may_be_empty: a Slicer segmentation lists segments that hold no voxel.

    image: owns the memory that the volume is a view of.
    """

    volume: Volume
    segments: list[_Segment]
    has_names: bool
    may_be_empty: bool
    image: Any

    @classmethod
    def read(cls, path: FilePath) -> _Segmentation:
        image = read_itk(path)
        volume, named = _placed(image), _named_segments(image)
        names = NiftiHeader.read(path).label_names if suffix_of(path) in NIFTI_SUFFIXES else {}
        file = cls(volume, named or _labels(volume, names), bool(named or names), bool(named), image)
        if any(not 0 <= each.layer < file._layers.shape[3] for each in file.segments):
            raise InputError("a segment lies in a layer that the file does not have.")
        return file

    @property
    def _layers(self) -> NDArray[Any]:
        return self.volume.voxels.reshape(*self.volume.shape, -1)

    def _voxels_of(self, each: _Segment) -> Mask:
        layer = self._layers[..., each.layer]
        return layer != 0 if each.value is None else layer == each.value

    @property
    def present(self) -> list[_Segment]:
        return [each for each in self.segments if not self.may_be_empty or self._voxels_of(each).any()]

    def mask_of(self, segments: list[_Segment], called: str) -> Volume:
        mask = self._voxels_of(segments[0]) if segments else np.zeros(0, dtype=bool)
        for each in segments[1:]:
            mask |= self._voxels_of(each)
        if not mask.any():
            raise NothingThere(f"{called} is empty.")
        return self.volume.with_voxels(mask)


def _placed(image: Any) -> Volume:
    """The earliest segmentations are in RAS, and their origin is that of the image that they were cut from."""
    volume = from_itk(image, view=True)
    if not image.HasMetaDataKey("Segmentation_Extent"):
        return volume
    extent = re.findall(r"-?\d+", image.GetMetaData("Segmentation_Extent"))
    if len(extent) != 6:
        raise InputError("the segmentation's extent is not six whole numbers.")
    matrix = volume.index_to_lps.copy()
    matrix[:3, 3] = volume.to_lps(np.array(extent[::2], dtype=float))
    return Volume(volume.voxels, np.diag([*signs_to_lps("RAS"), 1]) @ matrix)


def _named_segments(image: Any) -> list[_Segment]:
    def field(number: int, key: str) -> str:
        name = f"Segment{number}_{key}"
        return image.GetMetaData(name) if image.HasMetaDataKey(name) else ""

    try:
        return [
            _Segment(
                field(number, "Name") or field(number, "ID"),
                int(field(number, "Layer") or number),
                int(field(number, "LabelValue")) if field(number, "LabelValue") else None,
                field(number, "ID"),
            )
            for number in takewhile(lambda number: field(number, "ID"), count())
        ]
    except ValueError as error:
        raise InputError("a segment's layer or label value is not a whole number.") from error


def _labels(volume: Volume, names: Mapping[int, str]) -> list[_Segment]:
    slices = volume.voxels.T.reshape(-1, volume.shape[0] * volume.shape[1])
    # Only where a run of one value starts: sorting every voxel would take as long as reading them.
    values = np.unique(np.concatenate([np.unique(np.append(own[0], own[1:][own[1:] != own[:-1]])) for own in slices]))
    values = values[values != 0]
    whole = np.isfinite(values).all() and (values == values.round()).all() and (values > 0).all()
    if volume.voxels.ndim > 3 or len(values) > _MOST_LABELS or not whole:
        raise InputError("this is an image of intensities, not a label map; segment it first.")
    return [_Segment(names.get(v) or str(v), 0, v, str(v) if names.get(v) else "") for v in map(int, values)]


def _chosen(segments: list[_Segment], choice: str | int | Sequence[str | int]) -> list[_Segment]:
    if isinstance(choice, Sequence) and not isinstance(choice, str):
        return [each for part in choice for each in _chosen(segments, part)]
    wanted = str(choice).strip()
    matches = (
        [each for each in segments if each.name == wanted]
        or [each for each in segments if each.name.casefold() == wanted.casefold()]
        or [each for each in segments if wanted in (each.identifier, str(each.value))]
    )
    if len(matches) > 1:
        identifiers = ", ".join(f'"{each.identifier}"' for each in matches)
        raise InputError(f'{len(matches)} segments match "{wanted}"; choose by ID among {identifiers}.')
    if matches:
        return matches
    if wanted == "all":
        return segments
    if len(parts := wanted.replace(",", "+").split("+")) > 1:
        return _chosen(segments, parts)
    raise NothingThere(f'it has no segment "{wanted}"; it holds {_listed(segments) or "none"}.')


def _listed(segments: list[_Segment]) -> str:
    names = [f'"{each.name}"' if each.identifier else each.name for each in segments]
    more = len(names) - _MOST_CHOICES_LISTED
    return ", ".join(names[:_MOST_CHOICES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _one_body(volume: Volume, labels: list[_Segment]) -> bool:
    """Whether the labels are one body divided by flat cuts, as the head and body of a hippocampus are.

    Neighbouring structures are apart, have a waist between them, meet in a curved face (a joint,
    cartilage), or lie on each other as a plate (a disc).
    """
    if len(labels) > _MOST_PARTS_OF_ONE_BODY:
        return False
    voxels = volume.voxels[bounding_box(volume.voxels != 0)]
    parts = [voxels == label.value for label in labels]
    cuts = sum(_meet_in_a_cut(first, second, volume.spacing) for first, second in combinations(parts, 2))
    return cuts >= len(parts) - 1


def _meet_in_a_cut(first: Mask, second: Mask, spacing: Floats) -> bool:
    faces: list[Integers] = []
    area_vector = np.zeros(3)
    for axis in range(3):
        before, after = ((slice(None),) * axis + (side,) for side in (slice(-1), slice(1, None)))
        forwards, backwards = first[before] & second[after], second[before] & first[after]
        faces.append(np.argwhere(forwards | backwards) + 0.5 * np.eye(3)[axis])
        area_vector[axis] = (int(forwards.sum()) - int(backwards.sum())) * spacing.prod() / spacing[axis]
    area = float(np.linalg.norm(area_vector))
    if not _CUT_AREAS[0] < area / (min(first.sum(), second.sum()) * spacing.prod()) ** (2 / 3) < _CUT_AREAS[1]:
        return False
    across, reach = spacing * area_vector / area, 0.3 * np.sqrt(area)
    heights = np.concatenate(faces) @ across
    near = np.abs(np.argwhere(first | second) @ across - heights.mean()) < reach
    section = near.sum() * spacing.prod() / (2 * reach)
    return bool(heights.std() < _ROUGHEST_CUT * np.sqrt(area) and section < _DEEPEST_WAIST * area)
