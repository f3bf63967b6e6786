"""Finding the scans that a command names, and the landmark file of each."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..files.names import FilePath, stem_of, suffix_of
from ..files.points import POINT_SUFFIXES
from ..files.segmentations import SegmentChoice
from ..files.surfaces import SURFACE_SUFFIXES, read_surface
from ..geometry.surface import Surface

# What a shell's `scans/*` brings along: landmarks, parts of other files, and an earlier build's output.
_BESIDE_SCANS = (*POINT_SUFFIXES, ".mtl", ".raw", ".zraw", ".h5", ".cache", ".html")


@dataclass(frozen=True, eq=False)
class ScanFiles(Mapping[str, Surface]):
    """Surfaces by name, each read when it is asked for."""

    paths: Mapping[str, Path]
    segment: SegmentChoice = None

    def __getitem__(self, name: str) -> Surface:
        return read_surface(self.paths[name], segment=self.segment)

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def find_scans(arguments: FilePath | Sequence[FilePath]) -> dict[str, Path]:
    """Files, folders and patterns (which Windows leaves unexpanded) as paths by stem.

    Where stems repeat, as in one folder for each patient, the names include the folders.
    """
    paths: dict[str, Path] = {}
    for argument in [arguments] if isinstance(arguments, str | os.PathLike) else arguments:
        if os.path.isdir(argument) and suffix_of(argument) not in _BESIDE_SCANS:
            found = files_in(Path(argument), SURFACE_SUFFIXES)
        elif os.path.exists(argument) or not any(sign in os.fspath(argument) for sign in "*?["):
            found = [Path(argument)]
        else:
            found = [Path(match) for match in sorted(glob.glob(os.fspath(argument), recursive=True))]
            found = [path for path in found if suffix_of(path) in SURFACE_SUFFIXES]
        if not found:
            raise InputError(f"{argument}: there is no surface here (one of {', '.join(SURFACE_SUFFIXES)}).")
        paths.update({os.path.abspath(path): path for path in found})
    paths = {full: path for full, path in paths.items() if suffix_of(path) not in _BESIDE_SCANS or not path.exists()}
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


def find_landmark_files(folder: FilePath, names: Collection[str]) -> dict[str, Path]:
    """The point file of each scan that has one."""
    if not os.path.isdir(folder):
        raise InputError(
            f"{folder}: landmarks are given as a folder with one file for each scan, and this is no folder."
        )
    paired: dict[str, Path] = {}
    for name in names:
        stem = Path(name).name
        matches = [path for path in files_in(Path(folder, name).parent, POINT_SUFFIXES) if stem_of(path) == stem]
        if len(matches) > 1:
            raise InputError(f"{matches[0]}: {matches[1].name} also pairs with the scan {name}; keep just one.")
        if matches:
            paired[name] = matches[0]
    if not paired:
        raise InputError(
            f"{folder}: no point file here is named after a scan, as {next(iter(names))}.mrk.json would be."
        )
    return paired


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Hidden files, such as those that macOS adds, are passed over."""
    return sorted(path for path in folder.glob("[!.]*") if suffix_of(path) in suffixes)
