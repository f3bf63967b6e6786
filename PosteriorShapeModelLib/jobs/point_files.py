"""Finding point files in a folder, or specimens in a file, and pairing them with scans by name."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError, Problems, blaming
from ..evidence.pairing import listed
from ..files.dicom import is_dicom_file
from ..files.names import FilePath, stem_of, suffix_of, visible_in
from ..files.other_formats import OTHER_FORMATS, refuse_other_format
from ..files.points import POINT_SUFFIXES, read_specimens
from ..files.surfaces import SURFACE_SUFFIXES

_OF_ONE_SPECIMEN = (".mrk.json", ".json", ".fcsv", ".pts", ".pp", ".ckpt", ".landmarkascii")
_MOST_BYTES_TRIED = 20e6
_NEVER_POINTS = {*SURFACE_SUFFIXES, *OTHER_FORMATS, ".mtl", ".raw", ".zraw", ".h5", ".html", ".md", ".log", ".bak"}


@dataclass(frozen=True)
class PointFile:
    """A file, or one `specimen` of those that it holds. `name` is what it pairs by."""

    name: str
    path: Path
    specimen: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return f"{self.path} ({self.specimen})" if self.specimen else str(self.path)


def point_files_in(place: FilePath, *, specimens: bool = True) -> list[PointFile]:
    """Those of a folder, or the one file. A file of an unusual suffix counts if it can be read."""
    found: list[PointFile] = []
    is_folder = os.path.isdir(place)
    for path in filter(Path.is_file, visible_in(place)) if is_folder else [Path(place)]:
        suffix, held = suffix_of(path), []
        if not is_folder:
            held = list(read_specimens(path))
        elif suffix in POINT_SUFFIXES:
            held = _specimens_of(path) if specimens and suffix not in _OF_ONE_SPECIMEN else []
        elif not (_may_hold_points(path) and (held := _specimens_of(path))):
            continue
        if len(held) > 1 and specimens:
            found += [PointFile(stem_of(n) if suffix_of(n) in SURFACE_SUFFIXES else n, path, n) for n in held]
        else:
            found.append(PointFile(stem_of(path), path))
    return found


def _may_hold_points(path: Path) -> bool:
    suffix = suffix_of(path)
    is_unknown = suffix not in _NEVER_POINTS and "~" not in suffix
    return (is_unknown or suffix == ".am") and path.stat().st_size < _MOST_BYTES_TRIED and not is_dicom_file(path)


def _specimens_of(path: Path) -> list[str]:
    with suppress(InputError, OSError):  # reading it for its scan will say why
        return list(read_specimens(path))
    return []


def refuse_other_formats_in(folder: FilePath) -> None:
    """Where nothing was found, a known format that is not read is the likely cause."""
    for path in visible_in(folder):
        with blaming(path):
            refuse_other_format(path)


def paired_by_name(files: Sequence[PointFile], names: Collection[str]) -> dict[str, PointFile]:
    """The file of each name that has one. Failing an equal name, one may go on where the other ends, as s1_lm does.

    Letter case and the signs between words are overlooked. A file goes to the longest name that it begins with.
    """
    by_words: dict[tuple[str, ...], list[str]] = {}
    by_start: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        by_words.setdefault(words := _words(name), []).append(name)
        for count in range(1, len(words)):
            by_start.setdefault(words[:count], []).append(name)
    offers: dict[str, dict[int, list[PointFile]]] = {}
    for file in files:
        words = _words(file.name)
        longest = next((own for count in range(len(words), 0, -1) if (own := by_words.get(words[:count]))), [])
        exact = [name for name in by_words.get(words, ()) if name == file.name]
        for rank, owners in enumerate((exact, by_words.get(words, []), by_start.get(words, []), longest)):
            if len(owners) == 1:
                offers.setdefault(owners[0], {}).setdefault(rank, []).append(file)
            if owners:
                break
    best, problems = {name: offers[name][min(offers[name])] for name in names if name in offers}, Problems()
    for name, (first, *others) in best.items():
        if others:
            problems.add(f"{first}: {others[0]} also pairs with {name}; keep just one.")
    problems.refuse()
    return {name: own[0] for name, own in best.items()}


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))


def find_landmark_files(place: FilePath, names: Collection[str]) -> dict[str, PointFile]:
    """The points of each scan that has some. `place` is a folder, or a file of several specimens."""
    if not os.path.exists(place):
        raise InputError(f"{place}: landmarks are given as a folder or a file of several specimens, and there is none.")
    files = point_files_in(place)
    for folder in dict.fromkeys(name.rpartition("/")[0] for name in names):  # one for each patient, as with the scans
        if folder and Path(place, folder).is_dir():
            files += [replace(file, name=f"{folder}/{file.name}") for file in point_files_in(Path(place, folder))]
    if not (paired := paired_by_name(files, names)):
        if not files:
            refuse_other_formats_in(place)
        there = f" There are: {listed([file.name for file in files], 5)}." if files else ""
        example = f"{next(iter(names))}.mrk.json"
        raise InputError(
            f"{place}: no point file or specimen here is named after a scan, as {example} would be.{there}"
        )
    return paired


def notes_on_pairing(paired: Mapping[str, PointFile], names: Collection[str]) -> list[str]:
    loosely = [f"{file.name} to {name}" for name, file in paired.items() if file.name != name]
    unmarked = [name for name in names if name not in paired] if paired else []
    notes = [f"Landmark files went to the scans of a like name: {listed(loosely, 5)}."] * bool(loosely)
    return notes + [f"There is no landmark file for {', '.join(unmarked)}."] * bool(unmarked)
