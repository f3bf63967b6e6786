"""Finding the scans that a command names."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..files.dicom import is_dicom, is_slice
from ..files.names import FilePath, stem_of, suffix_of, visible_in
from ..files.points import POINT_SUFFIXES
from ..files.segmentations import SegmentChoice
from ..files.surfaces import SURFACE_SUFFIXES, read_surface_and_note
from ..geometry.surface import Surface
from .point_files import refuse_other_formats_in

# What a shell's `scans/*` brings along: landmarks, parts of other files, and an earlier build's output.
_BESIDE_SCANS = (*POINT_SUFFIXES, ".mtl", ".raw", ".zraw", ".h5", ".cache", ".html")


@dataclass(frozen=True, eq=False)
class ScanFiles(Mapping[str, Surface]):
    """Surfaces by name, each read when it is asked for. `notes` then say what had to be mended in them."""

    paths: Mapping[str, Path]
    segment: SegmentChoice = None
    notes: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Surface:
        surface, note = read_surface_and_note(self.paths[name], segment=self.segment)
        self.notes.update({name: note} if note else {})
        return surface

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def find_scans(arguments: FilePath | Sequence[FilePath]) -> dict[str, Path]:
    """Files, folders and patterns (which Windows leaves unexpanded) as paths by stem.

    Where stems repeat, as in one folder for each patient, the names include the folders.
    """
    given: list[Path] = []
    for argument in [arguments] if isinstance(arguments, str | os.PathLike) else arguments:
        if os.path.isdir(argument) and suffix_of(argument) not in _BESIDE_SCANS:
            found = scans_in(argument)
        elif os.path.exists(argument) or not any(sign in os.fspath(argument) for sign in "*?["):
            found = [Path(argument)]
        else:
            found = list(filter(_is_scan, map(Path, sorted(glob.glob(os.fspath(argument), recursive=True)))))
        if not found:
            refuse_other_formats_in(argument)
            raise InputError(f"{argument}: there is no surface here (one of {', '.join(SURFACE_SUFFIXES)}).")
        given += [path for path in found if suffix_of(path) not in _BESIDE_SCANS or not path.exists()]
    paths = {os.path.abspath(path): path for path in _with_slices_joined(given)}
    names = [stem_of(path) for path in paths]
    if len(set(names)) < len(names):
        root = os.path.commonpath(list(paths))
        names = [(Path(full).parent.relative_to(root) / stem_of(full)).as_posix() for full in paths]
    uses = Counter(names)
    for name, path in zip(names, paths.values(), strict=True):
        if uses[name] > 1:
            raise InputError(
                f"{path}: another scan in this folder has the same name but for its suffix; give just one."
            )
    return dict(zip(names, paths.values(), strict=True))


def scans_in(folder: FilePath, suffixes: Collection[str] = SURFACE_SUFFIXES) -> list[Path]:
    """The files of these suffixes, and the DICOM series: its subfolders, or else the folder itself."""
    paths = [path for path in visible_in(folder) if _is_scan(path, suffixes)]
    return [path for path in paths if not is_slice(path)] or [Path(os.path.abspath(folder))] * bool(paths)


def _is_scan(path: Path, suffixes: Collection[str] = SURFACE_SUFFIXES) -> bool:
    return (suffix_of(path) in suffixes and not path.is_dir()) or is_dicom(path)


def _with_slices_joined(paths: Collection[Path]) -> list[Path]:
    """A pattern brings all the slices of a DICOM series, for which their folder then stands."""
    slices = set(filter(is_slice, paths))
    counts = Counter(path.parent for path in slices)
    return [path.parent if path in slices and counts[path.parent] > 1 else path for path in paths]
