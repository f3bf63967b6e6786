"""A whole model as JSON values and arrays: the content of our group in a model file, and of a scene.

Stored models must open in every later release. Any change of meaning here takes a new
`FORMAT_VERSION`, a step in `migrations.py` and a new fixture; docs/model-file.md lists the fields.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .. import __version__
from ..errors import InputError
from ..evidence import (  # noqa: F401 (they register)
    corresponding_part,
    fitted_other_side,
    landmarks,
    patient_variables,
    radiograph,
    surface_points,
)
from ..evidence.landmarks import places_of_record, record_of_places
from ..evidence.protocols import Evidence, Residuals
from ..findings import Finding
from ..fitting.fit import Fit
from ..fitting.problem import Settings
from ..gaussian.current_shape import CurrentShape
from ..gaussian.description import Description, Landmark
from ..gaussian.linear import Observations, Probes, Update
from ..gaussian.residual import ResidualProcess, Sites
from ..gaussian.variables import Variable, VariableModel
from ..gaussian.widening import Widened
from ..geometry.arrays import Floats
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..model.shape_model import Posterior, Prior, ShapeModel
from .migrations import from_format_1

FORMAT_VERSION = 2
_ARRAY = "@array"
_PLAIN_FIELDS = "name side synthetic calibration uncropped_area_mm2 of_one_patient"
_RESIDUAL_FIELDS = "lengths_mm amplitudes_mm white_sd_mm coefficient_sd scale_sd scale_centre"
_JSON_FIELDS = ("records", "measurements", "credit")


@dataclass(frozen=True, eq=False)
class ModelState:
    """`record` is JSON text in which {"@array": name} stands for each of the `arrays`."""

    record: str
    arrays: dict[str, Floats]


PRIOR_BASIS = "prior/basis"


def state_of(model: ShapeModel) -> ModelState:
    tree: dict[str, Any] = {"format_version": FORMAT_VERSION, "written_by": __version__}
    if isinstance(model, Posterior):
        tree |= {"prior": _of_prior(model.prior), "posterior": _of_posterior(model)}
    else:
        assert isinstance(model, Prior)
        tree["prior"] = _of_prior(model)
    arrays: dict[str, Floats] = {}

    def plain(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return {_ARRAY: name}
        if isinstance(value, dict):
            return {key: plain(item, f"{name}/{key}".lstrip("/")) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, f"{name}/{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    return ModelState(json.dumps(plain(tree, "")), arrays)


def model_of_state(record: str, array_named: Callable[[str], Floats]) -> ShapeModel:
    try:
        version = json.loads(record)["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"the model is in format {version}, and PosteriorShapeModel {__version__} reads up to "
                f"format {FORMAT_VERSION}; update PosteriorShapeModel."
            )
        tree = json.loads(record, object_hook=lambda item: array_named(item[_ARRAY]) if _ARRAY in item else item)
        tree = from_format_1(tree) if version == 1 else tree
        prior = _prior(tree["prior"])
        return _posterior(prior, tree["posterior"]) if "posterior" in tree else prior
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"the model is damaged ({type(error).__name__}: {error}).") from error


def _fields(value: object, names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names.split()}


def _of_places(places: Places) -> dict[str, Any]:
    return _fields(places, "corners weights")


def _of_prior(prior: Prior) -> dict[str, Any]:
    about, variables = prior.description, prior.variables
    return {
        **_fields(prior.mean, "vertices triangles"),
        **_fields(prior, "basis noise_sd scores"),
        **_fields(about, _PLAIN_FIELDS),
        "residual": prior.residual and _fields(prior.residual, _RESIDUAL_FIELDS),
        "landmarks": record_of_places({name: landmark.place for name, landmark in about.landmarks.items()}),
        "landmark_scatter_mm": [landmark.scatter_mm for landmark in about.landmarks.values()],
        # Users' names are values, never keys: a key becomes part of a path in the file.
        "regions": list(about.regions.items()),
        "arrays": list(about.arrays.items()),
        **{name: json.dumps(dict(getattr(about, name))) for name in _JSON_FIELDS},
        "variables": variables
        and {
            "variables": [_fields(variable, "name levels informative") for variable in variables.variables],
            **_fields(variables, "means loadings unexplained"),
        },
    }


def _prior(tree: dict[str, Any]) -> Prior:
    places = places_of_record(tree["landmarks"])
    marks = dict(zip(places, map(Landmark, places.values(), tree["landmark_scatter_mm"]), strict=True))
    description = Description(
        **{key: tree[key] for key in _PLAIN_FIELDS.split()},
        landmarks=marks,
        regions=dict(tree["regions"]),
        **{name: json.loads(tree.get(name, "{}")) for name in _JSON_FIELDS},
        arrays=dict(tree["arrays"]),
    )
    variables = None
    if stored := tree["variables"]:
        listed = tuple(Variable(v["name"], tuple(v["levels"]), v["informative"]) for v in stored["variables"])
        variables = VariableModel(listed, stored["means"], stored["loadings"], stored["unexplained"])
    return Prior(
        Surface(tree["vertices"], tree["triangles"]),
        tree["basis"],
        noise_sd=tree["noise_sd"],
        residual=tree["residual"] and ResidualProcess(**tree["residual"]),
        scores=tree["scores"],
        variables=variables,
        description=description,
    )


def _evidence(tree: dict[str, Any]) -> Evidence:
    if (kind := tree.pop("kind")) not in Evidence.kinds:
        raise InputError(
            f"the posterior holds evidence of the kind '{kind}', which this release does not know; update."
        )
    return Evidence.kinds[kind].from_record(tree)


def _of_posterior(posterior: Posterior) -> dict[str, Any]:
    observations, settings, fit = posterior.update.observations, posterior.settings, posterior.fit
    model = posterior.shape.model
    residuals = "kind names points distances_mm surprise used stray sd_mm sd_estimated"
    return {
        "poses": [(frame, pose.matrix) for frame, pose in posterior.poses.items()],
        "centre": model.mean.vertices if posterior.centre or model.is_narrowed else None,
        "narrowed": _fields(model.residual, _RESIDUAL_FIELDS) if model.is_narrowed else None,
        **_fields(posterior, "departures window"),
        "widened": _fields(posterior.widened, "inflation row_errors extra_sd source"),
        "sites": _fields(observations.probes.sites, "positions amplitudes lengths scale_sd"),
        "probes": _fields(observations.probes, "directions loadings motions"),
        **_fields(observations, "values variances"),
        "evidence": [{"kind": item.kind, **item.to_record()} for item in posterior.evidence],
        "settings": {"pose": settings.pose and settings.pose.matrix, **_fields(settings, "fixed_pose mirror robust")},
        "residuals": [{**_fields(own, residuals), "places": _of_places(own.places)} for own in fit.residuals.values()],
        "findings": [asdict(finding) for finding in fit.findings],
        "fit": _fields(fit, "log_evidence side_log_odds classic ambiguous calibrated record"),
    }


def _posterior(prior: Prior, tree: dict[str, Any]) -> Posterior:
    probes = Probes(Sites(**tree["sites"]), **tree["probes"])
    residuals = {
        own["kind"]: Residuals(**{**own, "names": tuple(own["names"]), "places": Places(**own["places"])})
        for own in tree["residuals"]
    }
    start = tree["settings"].pop("pose")
    centre = None if tree["centre"] is None else prior.mean.with_vertices(tree["centre"])
    model = prior.around(centre, tree["departures"], tree.get("narrowed") and ResidualProcess(**tree["narrowed"]))
    shape = CurrentShape(
        model,
        {frame: Rigid.from_matrix(matrix) for frame, matrix in tree["poses"]},
        Update(Observations(probes, tree["values"], tree["variances"]), model.coefficient_sd),
    )
    return Posterior(
        prior,
        shape,
        tuple(map(_evidence, tree["evidence"])),
        Settings(None if start is None else Rigid.from_matrix(start), **tree["settings"]),
        Fit(residuals, tuple(Finding(**own) for own in tree["findings"]), **tree["fit"]),
        widened=Widened(**tree["widened"]),
        window=tree["window"],
    )
