"""`psm build`: from scan files to a model file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..correspondence.checking import check_correspondence
from ..correspondence.corresponded import Correspondence
from ..correspondence.finding import find_correspondence
from ..correspondence.resuming import Arrays
from ..correspondence.structures import find_joint_correspondence, whole_scans
from ..errors import InputError, NothingThere, Problems
from ..evidence.landmarks import Landmarks
from ..files.atomic import check_outputs, replacing, write_text
from ..files.images import is_image
from ..files.names import FilePath, stem_of, suffix_of
from ..files.particles import PARTICLE_SUFFIXES
from ..files.points import POINT_SUFFIXES, read_points
from ..files.segmentations import SegmentChoice
from ..files.surfaces import SURFACE_SUFFIXES, read_surface
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..progress import Progress, silent
from ..training.build import check_side, model_from
from .complete import read_landmarks
from .point_files import PointFile, find_landmark_files, notes_on_pairing
from .scan_files import ScanFiles, find_scans
from .variables_table import ScanVariables


@dataclass(frozen=True, eq=False)
class Built:
    """`report` is the page that shows the scans that were left out, if there are any."""

    model: Prior
    correspondence: Correspondence
    notes: tuple[str, ...]
    report: Path | None


def build_files(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    landmarks: FilePath | None = None,
    reference: FilePath | None = None,
    in_correspondence: bool = False,
    vertices: int | None = None,
    variables: FilePath | None = None,
    structures: Mapping[str, SegmentChoice] | None = None,
    side: str | None = None,
    remove_size: bool = False,
    groupwise: bool = False,
    segment: SegmentChoice = None,
    progress: Progress = silent,
) -> Built:
    """`scans` are files, folders or patterns, and `landmarks` is a folder or a file of several specimens.

    Fits are kept beside `output`. `structures` maps names to segments, for a model of several structures.
    """
    check_side(side)
    if in_correspondence and (reference or vertices or groupwise or structures):
        raise InputError("scans in correspondence keep their mesh, so the options of registration cannot apply.")
    if structures and (reference or segment):
        raise InputError("with structures, each names its own segment, and no reference can be given.")
    paths = find_scans(scans)
    if structures and (meshes := [path for path in paths.values() if not is_image(path)]):
        raise InputError(f"{meshes[0]}: structures are read from segmentations, and this is a mesh.")
    point_files = find_landmark_files(landmarks, paths) if landmarks and paths else {}
    check_outputs([output], [*paths.values(), *point_files.values(), reference, variables])
    check_writable(Path(output))
    table = ScanVariables.read(variables, paths) if variables and paths else None
    sources = {name: os.fspath(path) for name, path in paths.items()}
    files = ScanFiles(paths, "all" if structures else segment)
    given: dict[str, Any] = {
        "landmarks": landmarks_of_scans(point_files, files),
        "sources": {**sources, "": os.fspath(reference or "")},
        "progress": progress,
    }
    registration: dict[str, Any] = {
        "vertices": vertices,
        "groupwise": groupwise,
        "cache": FolderCache(Path(f"{output}.cache")),
    }
    surfaces: Mapping[str, Surface] = files
    if in_correspondence:
        found = check_correspondence(surfaces, **given)
    elif structures:
        parts = {name: ScanFiles(paths, choice) for name, choice in structures.items()}
        found, surfaces = find_joint_correspondence(parts, **given, **registration), whole_scans(parts)
    else:
        start = read_surface(reference, segment=segment) if reference else None
        found = find_correspondence(surfaces, reference=start, **given, **registration)
    model = model_from(found, side=side, remove_size=remove_size, progress=progress)
    model = _for_single_picks(model, point_files.values()).with_description(name=stem_of(output))
    model = table.linked_to(model) if table else model
    model.save(output)
    notes = [*files.notes.values(), *notes_on_pairing(point_files, paths), *found.notes]
    notes += table.notes(model) if table else ()
    return Built(model, found, tuple(notes), _report_left_out(found, surfaces, Path(f"{output}.left-out.html")))


def landmarks_of_scans(point_files: Mapping[str, PointFile], scans: Mapping[str, object]) -> dict[str, Landmarks]:
    """If a file is refused, the scans are read too, so that all the files to mend are named at once."""
    landmarks, problems = {}, Problems()
    for name, file in point_files.items():
        with problems.gathering():
            landmarks[name] = read_landmarks(file.path, specimen=file.specimen)
    for name in scans if problems.messages else ():
        with problems.gathering(), suppress(NothingThere):
            scans[name]
    problems.refuse()
    return landmarks


def _for_single_picks(model: Prior, point_files: Iterable[PointFile]) -> Prior:
    """The median of repeated picks scatters less than the one click that a patient's landmark will be."""
    repeats = [read_points(file.path, specimen=file.specimen).repeat_variances() for file in point_files]
    landmarks = {}
    for name, landmark in model.description.landmarks.items():
        extra = np.mean([variances.get(name, 0.0) for variances in repeats])
        landmarks[name] = replace(landmark, scatter_mm=float(np.sqrt(landmark.scatter_mm**2 + extra)))
    return model.with_description(landmarks=landmarks)


def check_writable(output: Path) -> None:
    if output.is_dir() or suffix_of(output) in (*SURFACE_SUFFIXES, *POINT_SUFFIXES, *PARTICLE_SUFFIXES, ".h5.json"):
        raise InputError(f"{output}: the output is a model file, with a name such as femur.h5.")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{output}: nothing can be written in {folder}.")


def _report_left_out(found: Correspondence, surfaces: Mapping[str, Surface], path: Path) -> Path | None:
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
