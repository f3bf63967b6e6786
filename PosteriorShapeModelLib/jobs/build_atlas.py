"""`psm build-atlas`: from folders of images and label maps to an atlas file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files.atomic import check_outputs
from ..files.images import IMAGE_SUFFIXES, read_volume
from ..files.models import save_model
from ..files.names import FilePath, stem_of
from ..files.segmentations import SegmentChoice, read_mask
from ..geometry.volume import Volume
from ..images.atlas import Atlas
from ..images.atlas_building import build_atlas
from ..progress import Progress, silent
from .build import check_writable, landmarks_of_scans
from .point_files import find_landmark_files
from .scan_files import scans_in

# What Slicer, nnU-Net and common data sets append to a subject's name.
_ENDING = re.compile(r"[-_. ](0000|ct|image|img|labels?|labelmap|mask|seg|segmentation|gt)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class _VolumeFiles(Mapping[str, Volume]):
    """Each is read when it is asked for, so that only one is in memory."""

    paths: Mapping[str, Path]
    read: Callable[[Path], Volume]

    def __getitem__(self, name: str) -> Volume:
        return self.read(self.paths[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def build_atlas_files(
    images: FilePath,
    labels: FilePath,
    output: FilePath,
    *,
    landmarks: FilePath | None = None,
    segment: SegmentChoice = None,
    side: str | None = None,
    progress: Progress = silent,
) -> Atlas:
    """The folders' files pair by name. `segment` chooses among the labels as in `read_mask`; by default, all."""
    image_files, label_files = _volumes_in(images), _volumes_in(labels)
    if os.path.samefile(images, labels):
        raise InputError(f"{labels}: the images and the label maps must be in two folders.")
    for own, others, folder in ((image_files, label_files, labels), (label_files, image_files, images)):
        if lonely := [path for name, path in own.items() if name not in others]:
            raise InputError(f"{lonely[0]}: no file in {folder} has its name, and images pair with labels by name.")
    label_files = {stem_of(image_files[name]): path for name, path in label_files.items()}
    image_files = {stem_of(path): path for path in image_files.values()}
    point_files = find_landmark_files(landmarks, image_files) if landmarks else {}
    check_outputs([output], [*image_files.values(), *label_files.values(), *point_files.values()])
    check_writable(Path(output))
    atlas = build_atlas(
        _VolumeFiles(image_files, read_volume),
        _VolumeFiles(label_files, partial(_read_labels, segment=segment)),
        landmarks=landmarks_of_scans(point_files, {}),
        side=side,
        sources={name: os.fspath(path) for name, path in label_files.items()},
        progress=progress,
    )
    atlas = Atlas(atlas.model.with_description(name=stem_of(output)))
    save_model(atlas.model, output)
    return atlas


def _volumes_in(folder: FilePath) -> dict[str, Path]:
    """By the subject's name."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: this is no folder.")
    found: dict[str, Path] = {}
    for path in scans_in(folder, IMAGE_SUFFIXES):
        if (first := found.setdefault(_ENDING.sub("", stem_of(path)), path)) != path:
            raise InputError(f"{path}: {first.name} seems to be of the same subject; keep just one in the folder.")
    if not found:
        raise InputError(f"{folder}: there is no image here (one of {', '.join(IMAGE_SUFFIXES)}).")
    return found


def _read_labels(path: Path, segment: SegmentChoice) -> Volume:
    volume = read_volume(path)
    if segment is None and volume.voxels.ndim == 3:
        return volume
    mask = read_mask(path, segment=segment)
    # Overlapping segments lie in layers, whose values do not tell them apart.
    return mask.with_voxels(mask.voxels.view(np.uint8) if volume.voxels.ndim > 3 else volume.voxels * mask.voxels)
