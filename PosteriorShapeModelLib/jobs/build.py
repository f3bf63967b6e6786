"""`psm build`: from scan files to a model file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..building.build import check_side, model_from
from ..building.claimed import check_correspondence
from ..building.corresponded import Correspondence
from ..building.correspondence import DEFAULT_VERTICES, find_correspondence
from ..building.resuming import Arrays
from ..errors import InputError
from ..files.atomic import check_outputs, replacing, write_text
from ..files.names import FilePath, stem_of, suffix_of
from ..files.segmentations import SegmentChoice
from ..files.surfaces import SURFACE_SUFFIXES, read_surface
from ..model.prior import Prior
from ..progress import Progress, silent
from .complete import read_landmarks
from .scan_files import ScanFiles, find_landmark_files, find_scans


@dataclass(frozen=True, eq=False)
class Built:
    """`report` is the page that shows the scans that were left out, if there are any."""

    model: Prior
    correspondence: Correspondence
    report: Path | None


def build_files(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    landmarks: FilePath | None = None,
    reference: FilePath | None = None,
    in_correspondence: bool = False,
    vertices: int | None = None,
    side: str | None = None,
    remove_size: bool = False,
    groupwise: bool = False,
    segment: SegmentChoice = None,
    progress: Progress = silent,
) -> Built:
    """`scans` are files, folders or patterns, and `landmarks` is a folder. Fits are kept beside `output`."""
    check_side(side)
    if in_correspondence and (reference or vertices or groupwise):
        raise InputError(
            "scans in correspondence keep their mesh, so a reference, a vertex count or a groupwise step cannot apply."
        )
    surfaces = ScanFiles(find_scans(scans), segment)
    point_files = find_landmark_files(landmarks, surfaces.paths) if landmarks and surfaces else {}
    check_outputs([output], [*surfaces.paths.values(), *point_files.values(), reference])
    _check_writable(Path(output))
    picks = {name: read_landmarks(path) for name, path in point_files.items()}
    sources = {name: os.fspath(path) for name, path in surfaces.paths.items()}
    if in_correspondence:
        found = check_correspondence(surfaces, landmarks=picks, sources=sources, progress=progress)
    else:
        found = find_correspondence(
            surfaces,
            landmarks=picks,
            reference=read_surface(reference, segment=segment) if reference else None,
            vertices=DEFAULT_VERTICES if vertices is None else vertices,
            groupwise=groupwise,
            cache=FolderCache(Path(f"{output}.cache")),
            sources={**sources, "": os.fspath(reference or "")},
            progress=progress,
        )
    model = model_from(found, side=side, remove_size=remove_size, progress=progress)
    model = model.with_description(name=stem_of(output))
    model.save(output)
    return Built(model, found, _report_left_out(found, surfaces, Path(f"{output}.left-out.html")))


def _check_writable(output: Path) -> None:
    if output.is_dir() or suffix_of(output) in SURFACE_SUFFIXES:
        raise InputError(f"{output}: the output is a model file, with a name such as femur.h5.")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{output}: nothing can be written in {folder}.")


def _report_left_out(found: Correspondence, surfaces: ScanFiles, path: Path) -> Path | None:
    if not found.left_out:
        path.unlink(missing_ok=True)  # an earlier build's page would now be untrue
        return None
    from ..report.left_out import left_out_page

    write_text(path, left_out_page(found.left_out, surfaces))
    return path


@dataclass(frozen=True)
class FolderCache:
    """One .npz file for each key. A damaged file counts as absent, and is computed again."""

    folder: Path

    def get(self, key: str) -> Arrays | None:
        try:
            with open(self.folder / f"{key}.npz", "rb") as file:
                return dict(np.load(file))
        except (OSError, ValueError, EOFError, BadZipFile):
            return None

    def __setitem__(self, key: str, value: Arrays) -> None:
        with replacing(self.folder / f"{key}.npz") as temporary:
            np.savez(temporary, **value)  # type: ignore[arg-type]
