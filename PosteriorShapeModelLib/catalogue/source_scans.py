"""A recipe's scans as surfaces: in LPS, and with left bones mirrored to the right."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..correspondence.corresponded import OnDemand
from ..errors import InputError, blaming
from ..files.frames import signs_to_lps
from ..files.names import suffix_of
from ..files.surfaces import read_surface
from ..geometry.cleaning import clean
from ..geometry.connectivity import island_numbers
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .recipe import Recipe, SourceFile


def structures_of(recipe: Recipe, paths: Mapping[SourceFile, Path]) -> dict[str, Mapping[str, Surface]]:
    """For each structure its scans by name, read when they are asked for."""
    scans = recipe.named_scans

    def read(structure: str, name: str) -> Surface:
        file, rule = scans[name]
        with blaming(file.name), ExitStack() as stack:
            surface = _part_of(_under_own_suffix(paths[file], file, stack), rule.parts.get(structure), recipe.frame)
        return surface.transformed(Rigid.mirror()) if rule.side == "left" else surface

    return {name: OnDemand(list(scans), partial(read, name)) for name in recipe.scans[0].parts or [recipe.name]}


def _under_own_suffix(path: Path, file: SourceFile, stack: ExitStack) -> Path:
    """The suffix chooses the reader, and a file that was found by its content may have another."""
    if suffix_of(path) == suffix_of(file.name):
        return path
    return Path(shutil.copyfile(path, Path(stack.enter_context(TemporaryDirectory(prefix="psm-")), file.name)))


def _part_of(path: Path, part: str | int | None, frame: str) -> Surface:
    if suffix_of(path) == ".mat":
        return _matlab_entry(path, str(part), frame)
    if not isinstance(part, int):
        return read_surface(path, segment=part, frame=frame)
    whole = clean(read_surface(path, frame=frame))
    pieces = island_numbers(whole)
    ranked = np.argsort(-np.bincount(pieces, whole.vertex_areas))
    if not 0 < part <= len(ranked):
        raise InputError(f"there is no piece {part}; the mesh has {len(ranked)}.")
    return whole.subset(pieces == ranked[part - 1])


def _matlab_entry(path: Path, name: str, frame: str) -> Surface:
    """From any array of structs with a `name` and a `mesh` of `vertices` and `faces`."""
    from scipy.io import loadmat

    arrays = (array for array in loadmat(path, simplify_cells=True).values() if isinstance(array, list))
    for entry in (entry for array in arrays for entry in array if isinstance(entry, dict)):
        if entry.get("name") == name and isinstance(mesh := entry.get("mesh"), dict):
            return Surface(mesh["vertices"] * signs_to_lps(frame), mesh["faces"].astype(np.int64) - 1)
    raise InputError(f"no entry named '{name}' holds a mesh.")
