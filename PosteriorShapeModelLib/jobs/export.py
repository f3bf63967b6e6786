"""`psm export`: a model as meshes and tables for other programs."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError, blaming
from ..files.models import load_model
from ..files.names import FilePath
from ..files.points import write_points
from ..files.statismo import write_scalismo_json
from ..files.surfaces import write_surface
from ..files.tables import write_table
from ..geometry.arrays import Floats
from ..model.shape_model import Prior, ShapeModel
from ..training.training_record import centroid_sizes, training_names
from .output_folder import OutputFolder, Writer

PARTS = ("mean", "modes", "shapes", "scores", "scalismo")
_DEVIATIONS = 3
_MOST_NUMBERS_IN_JSON = 50_000_000


def export_file(
    path: FilePath, folder: FilePath, parts: Sequence[str] | None = None, *, mesh_format: str = "vtp", modes: int = 5
) -> list[str]:
    """Write the named `PARTS`, by default all that the model has but "scalismo". Returns the files' names."""
    if unknown := [part for part in parts or () if part not in PARTS]:
        raise InputError(f"there is no part '{unknown[0]}' to export; the parts are: {', '.join(PARTS)}.")
    if modes < 0:
        raise InputError(f"cannot export {modes} modes.")
    model = load_model(path)
    offered = _writers(model, f".{mesh_format}", min(modes, model.rank))
    with blaming(path):
        if lacking := [part for part in parts or () if part not in offered]:
            raise InputError(f"the model does not hold its training shapes, so it has no {lacking[0]} to export.")
        if "scalismo" in (parts or ()) and model.basis.size > _MOST_NUMBERS_IN_JSON:
            raise InputError("the model is too large for JSON; scalismo reads its .h5 file as it is.")
    chosen = parts or [part for part in offered if part != "scalismo"]
    writers = {name: writer for part in chosen for name, writer in offered[part].items()}
    OutputFolder.checked(folder, list(writers), None, [path]).write(writers)
    return list(writers)


def _writers(model: ShapeModel, suffix: str, modes: int) -> dict[str, dict[str, Writer]]:
    def write_instance(coefficients: Floats, file: Path) -> None:
        write_surface(file, model.instance(coefficients))

    def write_mode_vectors(file: Path) -> None:
        vectors = {f"Mode{index + 1}": model.basis[:, index].reshape(-1, 3) for index in range(modes)}
        write_surface(file, model.mean, vectors)

    def write_variances(file: Path) -> None:
        shares = model.variances / model.variances.sum()
        rows = zip(range(1, model.rank + 1), model.variances.tolist(), shares.tolist(), strict=True)
        write_table(file, ["mode", "variance_mm2", "share"], rows)

    writers: dict[str, dict[str, Writer]] = {
        "mean": {f"mean{suffix}": partial(write_surface, surface=model.mean)},
        "modes": {"modes.vtp": write_mode_vectors, "variances.csv": write_variances},
        "scalismo": {"model.h5.json": partial(write_scalismo_json, model=model)},
    }
    if model.landmarks:
        writers["mean"]["mean.mrk.json"] = partial(write_points, points=model.landmarks)
        writers["scalismo"]["landmarks.json"] = partial(write_points, points=model.landmarks)
    for index in range(modes):
        for word, sign in (("minus", -1), ("plus", 1)):
            extreme = np.append(np.zeros(index), sign * _DEVIATIONS)
            writers["modes"][f"mode-{index + 1}-{word}{suffix}"] = partial(write_instance, extreme)
    if isinstance(model, Prior) and model.scores is not None:
        names = training_names(model)
        stems = [re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name)[:100] for name in names]
        if len({stem.casefold() for stem in stems}) < len(stems):
            stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
        writers["shapes"] = {
            f"shape-{stem}{suffix}": partial(write_instance, row) for stem, row in zip(stems, model.scores, strict=True)
        }
        header = ["name", *(f"mode_{index + 1}" for index in range(model.rank)), "centroid_size_mm"]
        numbers = np.column_stack([model.scores, centroid_sizes(model)]).tolist()
        rows = [[name, *row] for name, row in zip(names, numbers, strict=True)]
        writers["scores"] = {"scores.csv": partial(write_table, header=header, rows=rows)}
    return writers
