"""`psm models get`: from a recipe to an installed model."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from ..catalogue.anatomy import with_anatomy
from ..catalogue.building import unnamed_model
from ..catalogue.obtaining import downloaded_into, found_in
from ..catalogue.recipe import Recipe, recipe_for
from ..errors import InputError, blaming
from ..files.atomic import write_bytes
from ..files.installed import installed_path
from ..files.locking import Busy, locked
from ..files.models import load_model
from ..files.names import FilePath
from ..model.shape_model import ShapeModel
from ..progress import Progress, silent
from .build import FolderCache, check_writable


def get_model(
    name: str,
    *,
    source: FilePath | None = None,
    accept_licence: bool = False,
    output: FilePath | None = None,
    progress: Progress = silent,
) -> ShapeModel:
    """Download and build a model of the catalogue, unless it is installed. A cancelled call resumes.

    source: a folder with the source's own files, in place of the download.
    output: where to put a copy.
    """
    recipe = recipe_for(name)
    path = installed_path(recipe.name)
    if output is not None:
        check_writable(Path(output))
    if not is_up_to_date(recipe):
        if not (recipe.commercial_use or accept_licence):
            raise InputError(
                f"the data of '{recipe.name}' are for non-commercial use only ({recipe.licence}); "
                "accept that with --accept-licence."
            )
        check_writable(path)
        try:
            with locked(path.with_suffix(".lock"), wait=False):
                _install(recipe, source, path, progress)
        except Busy as error:
            raise InputError(f"'{recipe.name}' is being installed by another run; wait for that.") from error
    if output is not None:
        write_bytes(output, path.read_bytes())
    return load_model(path)


def is_up_to_date(recipe: Recipe) -> bool:
    """Whether the installed model opens, and was built from the recipe as it now stands."""
    with suppress(InputError):
        return bool(load_model(installed_path(recipe.name)).description.records.get("recipe") == recipe.digest)
    return False


def _install(recipe: Recipe, source: FilePath | None, path: Path, progress: Progress) -> None:
    work = path.with_suffix(".unfinished")
    files = downloaded_into(work, recipe, progress) if source is None else found_in(source, recipe, progress)
    with blaming(f"the recipe '{recipe.name}'"):
        model, marked = unnamed_model(recipe, files, FolderCache(work), progress)
        progress("Measuring the training bones", 0, 1)
        model = with_anatomy(model, marked, recipe)
        progress("Measuring the training bones", 1, 1)
    model.save(path)
    shutil.rmtree(work, ignore_errors=True)
