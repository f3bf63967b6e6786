"""From a recipe's files to its model."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..correspondence.finding import find_correspondence
from ..correspondence.resuming import Cache
from ..correspondence.structures import find_joint_correspondence
from ..errors import InputError
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..progress import Progress, silent
from ..training.build import model_from
from .recipe import Recipe, SourceFile
from .source_scans import structures_of


def unnamed_model(
    recipe: Recipe, paths: Mapping[SourceFile, Path], cache: Cache | None = None, progress: Progress = silent
) -> tuple[Prior, Surface]:
    """The calibrated model, turned as the marked scan is and centred on the origin, and its mesh on that scan."""
    structures = structures_of(recipe, paths)
    options: dict[str, Any] = {"vertices": recipe.vertices} if recipe.vertices else {}
    if len(structures) > 1:
        found = find_joint_correspondence(structures, cache=cache, progress=progress, **options)
    else:
        found = find_correspondence(*structures.values(), cache=cache, progress=progress, **options)
    if recipe.marked_scan not in found.names:
        raise InputError(f"the marked scan was left out: {found.left_out[recipe.marked_scan].reason}.")
    found = found.on_other_side() if recipe.marked_scan in found.mirrored else found
    marked = found.template.with_vertices(found.shapes[found.names.index(recipe.marked_scan)])
    model = model_from(found, progress=progress)
    model = model.transformed(fit_rigid(model.mean.vertices, marked.vertices - marked.centroid))
    credit = {"population": recipe.people, "licence": recipe.terms["Licence"], "credit": recipe.credit}
    side = "right" if recipe.scans[0].side else None
    records = {**model.description.records, "recipe": recipe.digest}
    return model.with_description(name=recipe.name, side=side, credit=credit, records=records), marked
