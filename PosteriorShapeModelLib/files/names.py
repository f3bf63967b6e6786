"""File names, whose suffixes may have two parts."""

import unicodedata
from os import PathLike
from os.path import isdir
from pathlib import Path

FilePath = str | PathLike[str]

_DOUBLE_SUFFIXES = (".nii.gz", ".seg.nrrd", ".seg.nhdr", ".mrk.json", ".h5.json")


def suffix_of(path: FilePath) -> str:
    """The suffix in lower case, such as ".stl" or ".nii.gz"."""
    name = Path(path).name.lower()
    return next((suffix for suffix in _DOUBLE_SUFFIXES if name.endswith(suffix)), Path(name).suffix)


def stem_of(path: FilePath) -> str:
    """A file's name without its suffix, or a folder's name. Accents are composed, because macOS stores them apart."""
    name = Path(path).name
    return unicodedata.normalize("NFC", name if isdir(path) else name[: len(name) - len(suffix_of(path))])


def visible_in(folder: FilePath) -> list[Path]:
    """Hidden files, such as those that macOS adds, are passed over."""
    return sorted(Path(folder).glob("[!.]*"))
