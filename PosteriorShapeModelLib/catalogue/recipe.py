"""A recipe: where a bone's scans are, on what terms, and what is named and measured on it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import InputError, blaming
from ..files.digests import digest_of_file
from ..files.installed import CATALOGUE_NAME, home, installed_path
from ..files.reading import read_toml


@dataclass(frozen=True)
class SourceFile:
    """`path` follows the recipe's address."""

    path: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    def is_at(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.size and digest_of_file(path) == self.sha256


@dataclass(frozen=True)
class ScanRule:
    """The files that match a pattern hold one scan each, of this side.

    parts: for each structure, the name of a MATLAB file's entry, or the rank by area of a mesh's piece.
    """

    files: str
    side: str | None = None
    parts: Mapping[str, str | int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/catalogue.md describes the fields."""

    name: str
    title: str
    people: str
    licence: str
    commercial_use: bool
    credit: str
    address: str
    files: Sequence[SourceFile]
    scans: Sequence[ScanRule]
    frame: str = "LPS"
    vertices: int | None = None
    marked_scan: str
    scatter_mm: float = 0.0
    landmarks: Mapping[str, Sequence[float]] = field(default_factory=dict)
    regions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    measurements: Mapping[str, Any] = field(default_factory=dict)

    @property
    def megabytes(self) -> float:
        return sum(file.size for file in self.files) / 1e6

    @property
    def installed(self) -> bool:
        return installed_path(self.name).is_file()

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()

    @property
    def terms(self) -> dict[str, str]:
        """What a user should know before the download."""
        return {
            "Model": self.title,
            "Describes": self.people,
            "Download": f"{self.megabytes:.0f} MB from {self.address}",
            "Licence": self.licence + ("" if self.commercial_use else "; for non-commercial use only"),
            "Credit": self.credit,
        }

    @property
    def named_scans(self) -> dict[str, tuple[SourceFile, ScanRule]]:
        """A scan is named by its file's stem and its side, as in "z001 left"."""
        return {
            f"{PurePosixPath(file.path).stem} {rule.side or ''}".strip(): (file, rule)
            for file in self.files
            for rule in self.scans
            if fnmatchcase(file.name, rule.files)
        }


def known_recipes() -> dict[str, Recipe]:
    """By name: our recipes, and the user's own."""
    return {name: read_recipe(path) for name, path in _recipe_files().items()}


def recipe_for(name: str) -> Recipe:
    known = _recipe_files()
    if name.lower() not in known:
        raise InputError(f"the catalogue has no model '{name}'; its models are: {', '.join(known)}.")
    return read_recipe(known[name.lower()])


def _recipe_files() -> dict[str, Path]:
    folders = Path(__file__).with_name("recipes"), home() / "recipes"
    return {path.stem.lower(): path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def read_recipe(path: Path) -> Recipe:
    with blaming(path):
        if not CATALOGUE_NAME.fullmatch(path.stem):
            raise InputError("a recipe's name may hold only letters, digits and hyphens.")
        fields = read_toml(path)
        try:
            files = [SourceFile(name, int(size), sha.lower()) for name, (size, sha) in fields.pop("files").items()]
            rules = [ScanRule(**rule) for rule in fields.pop("scans")]
            recipe = Recipe(name=path.stem.lower(), files=files, scans=rules, **fields)
            scans = recipe.named_scans
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"a field of the recipe is missing, unknown or of the wrong form ({error}).") from error
        if len({file.name.casefold() for file in files}) < len(files):
            raise InputError("two of the files have the same name.")
        if {rule.side for rule in rules} - {"left", "right"} not in (set(), {None}):
            raise InputError('the side of scans is "left" or "right".')
        if len({tuple(rule.parts) for rule in rules}) != 1:
            raise InputError("all scans need parts of the same names.")
        if recipe.marked_scan not in scans:
            raise InputError(f"the marked scan '{recipe.marked_scan}' is not among the scans: {', '.join(scans)}.")
        return recipe
