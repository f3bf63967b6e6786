"""`psm name`: landmarks, regions and measurements from files, stored on a model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..correspondence.landmark_transfer import carry_landmarks, check_on_surface
from ..errors import InputError, blaming
from ..files.atomic import check_outputs
from ..files.installed import model_file
from ..files.models import load_model
from ..files.names import FilePath
from ..files.reading import read_toml
from ..files.surfaces import read_surface
from ..fragments.comparison import Heights
from ..fragments.completion import complete_surface
from ..measuring.definitions import with_measurements
from ..model.shape_model import Posterior, ShapeModel
from ..planning.regions import carried_over
from ..progress import Progress, silent
from .build import check_writable
from .complete import read_landmarks
from .marks import read_mark


def name_files(
    model: FilePath,
    output: FilePath,
    *,
    landmarks: FilePath | None = None,
    regions: Mapping[str, FilePath] | None = None,
    measurements: FilePath | None = None,
    on: FilePath | None = None,
    segment: str | None = None,
    progress: Progress = silent,
) -> ShapeModel:
    """Landmarks and regions are marked on the model's mean, or else `on` a scan of any pose and side."""
    regions = regions or {}
    if not (landmarks or regions or measurements):
        raise InputError("there is nothing to name; give landmarks, a region or measurements.")
    if (on and not (landmarks or regions)) or (segment and not on):
        raise InputError("--on gives the scan that landmarks or regions are marked on, and --segment chooses from it.")
    check_outputs([output], [model_file(model), landmarks, measurements, on, *regions.values()])
    check_writable(Path(output))
    named, picks = load_model(model), read_landmarks(landmarks) if landmarks else None
    marked_out = {name: read_mark(path, None, "a file of one segment") for name, path in regions.items()}
    definitions = read_measurements(measurements) if measurements else {}

    surface = read_surface(on, segment=segment) if on else named.mean
    if picks:
        check_on_surface(picks, surface, os.fspath(on or "the model's mean (for a scan, give --on)"))
    shape, heights = named, Heights(np.zeros(len(named.mean.vertices)), np.ones(len(named.mean.vertices), dtype=bool))
    if on:
        if isinstance(named, Posterior):
            raise InputError(f"{model}: this is one patient's posterior; name on its mean, or on the model itself.")
        completion = complete_surface(named, surface, source=os.fspath(on), progress=progress)
        if completion.ambiguous:
            raise InputError(f"{on}: the surface fits the model in several ways; mark a scan with more of the bone.")
        shape, heights = completion.posterior, completion.heights
    if picks:
        laid = shape.mean.vertices + heights.mm[:, None] * shape.mean.normals
        carried = carry_landmarks(named.mean, {"": laid}, {"": picks.positions}).landmarks
        named = named.with_description(landmarks={**named.description.landmarks, **carried})
    for name, region in marked_out.items():
        with blaming(regions[name]):
            named = named.with_region(name, carried_over(region, shape, heights))
    with blaming(measurements or model):
        named = with_measurements(named, definitions)
    named.save(output)
    return named


def read_measurements(path: FilePath) -> dict[str, str | Mapping[str, object]]:
    """At the top of the file, or under [measurements] as in a recipe."""
    with blaming(path):
        document = read_toml(path)
        definitions = document.get("measurements", document)
        if not (isinstance(definitions, dict) and definitions):
            raise InputError('the file defines no measurement; write lines such as width = "distance(A, B)".')
        return definitions
