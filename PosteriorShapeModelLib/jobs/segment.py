"""`psm segment`: from an atlas, an image and any clicks to the output folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..files.images import read_volume, write_volume
from ..files.models import load_atlas, load_model
from ..files.names import FilePath, stem_of
from ..files.transforms import write_transform
from ..images.image_fit import check_image
from ..images.segmentation import Segmentation
from ..images.segmenting import METHODS, segment
from ..model.shape_model import Posterior
from ..progress import Progress, silent
from .complete import Case, mirror_for
from .outcome import Outcome
from .output_folder import USUAL_FILES, OutputFolder, Writer

LABEL_FILE, TRANSFORM_FILE, POSTERIOR_FILE = "label.nrrd", "transform.h5", "posterior.h5"
FILES = (LABEL_FILE, TRANSFORM_FILE, *USUAL_FILES)


def segment_files(
    atlas: FilePath,
    image: FilePath,
    folder: FilePath,
    clicks: Case | None = None,
    *,
    method: str = METHODS[0],
    threshold: float | None = None,
    resume: FilePath | None = None,
    only: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """`clicks` names the point files, their precision and the side. `resume` is an earlier output folder."""
    clicks = clicks or Case()
    settings: dict[str, Any] = {"method": method, "threshold": threshold, "side": clicks.side}
    settings |= {"specimen": clicks.specimen, "landmark_sd": clicks.landmark_sd, "point_sd": clicks.point_sd}
    output = OutputFolder.checked(folder, FILES, only, [atlas, image, *clicks.files.values()], settings)
    model, evidence, earlier = load_atlas(atlas), clicks.evidence(), _earlier(resume) if resume else None
    volume = read_volume(image)
    with blaming(image):
        check_image(volume)
    mirror = mirror_for(model.model, clicks.side)
    result = segment(
        model, volume, *evidence, method=method, mirror=mirror, threshold=threshold, resume=earlier, progress=progress
    )
    asked = {
        "inputs": {"model": os.fspath(atlas), "image": os.fspath(image), **clicks.files},
        "settings": settings,
    }
    progress("Writing", 0, 1)
    output.write(SegmentationOutput(result, stem_of(image), asked).writers)
    progress("Writing", 1, 1)
    return result


def _earlier(folder: FilePath) -> Posterior:
    path = Path(folder, POSTERIOR_FILE)
    if not path.is_file() or not isinstance(earlier := load_model(path), Posterior):
        raise InputError(f"{folder}: there is no {POSTERIOR_FILE} of an earlier segmentation here to resume from.")
    return earlier


def label_volumes(result: Segmentation) -> dict[int, float]:
    """In mm³, by label value."""
    label = result.label
    voxel_mm3 = abs(float(np.linalg.det(label.index_to_lps)))
    return {value: voxel_mm3 * int(np.count_nonzero(label.voxels == value)) for value in result.atlas.label_values}


@dataclass(frozen=True, eq=False)
class SegmentationOutput:
    result: Segmentation
    name: str
    asked: dict[str, Any]

    @property
    def writers(self) -> dict[str, Writer]:
        result, volumes = self.result, label_volumes(self.result)

        def sections() -> list[str]:
            from ..report.segmentation import segmentation_sections

            return segmentation_sections(result, volumes)

        told = {key: result.record[key] for key in ("failed", "resumed", "agreement", "doubt_mm", "visible")}
        summary = {**self.asked, **told, "volumes_mm3": volumes}
        title = f"{'FAILED segmentation' if result.failed else 'Segmentation'} of {self.name}"
        in_scene = {"segmenting.segmentation": result.label}
        return {
            **Outcome(title, result.posterior, summary=summary, sections=sections, scene_settings=in_scene).writers,
            LABEL_FILE: lambda path: write_volume(path, result.label),
            TRANSFORM_FILE: lambda path: write_transform(path, result.deformation),
        }
