"""A whole model as JSON values and arrays: the content of our group in a model file, and of a scene.

Stored models must open in every later release. Any change of meaning here takes a new
`FORMAT_VERSION`, a migration in `model_of_state` and a new fixture; docs/model-file.md lists the fields.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import __version__
from ..errors import InputError
from ..gaussian.description import Description, Landmark
from ..gaussian.linear import Observations, Probes, Update
from ..gaussian.residual import ResidualProcess, Sites
from ..gaussian.variables import Variable, VariableModel
from ..geometry.arrays import Floats
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..model.evidence import CorrespondingPart, Evidence, Landmarks, SurfacePoints, Variables
from ..model.fit import Fit, Residuals, Settings
from ..model.posterior import Posterior
from ..model.prior import Prior
from ..model.shape_model import ShapeModel

FORMAT_VERSION = 1
_ARRAY = "@array"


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


def _of_named_places(named: dict[str, Places]) -> dict[str, Any]:
    return {"names": list(named), **_of_places(Places.join(list(named.values())))}


def _named_places(tree: dict[str, Any]) -> dict[str, Places]:
    places = Places(tree["corners"], tree["weights"])
    return {name: places[index] for index, name in enumerate(tree["names"])}


def _of_prior(prior: Prior) -> dict[str, Any]:
    about, variables = prior.description, prior.variables
    return {
        **_fields(prior.mean, "vertices triangles"),
        **_fields(prior, "basis noise_sd scores"),
        **_fields(about, "name side synthetic calibration"),
        "residual": prior.residual
        and _fields(prior.residual, "lengths_mm amplitudes_mm white_sd_mm coefficient_sd scale_sd scale_centre"),
        "landmarks": _of_named_places({name: landmark.place for name, landmark in about.landmarks.items()}),
        "landmark_scatter_mm": [landmark.scatter_mm for landmark in about.landmarks.values()],
        # Users' names are values, never keys: a key becomes part of a path in the file.
        "regions": list(about.regions.items()),
        "arrays": list(about.arrays.items()),
        "records": json.dumps(dict(about.records)),
        "variables": variables
        and {
            "variables": [_fields(variable, "name levels informative") for variable in variables.variables],
            **_fields(variables, "means loadings unexplained"),
        },
    }


def _prior(tree: dict[str, Any]) -> Prior:
    places = _named_places(tree["landmarks"])
    landmarks = dict(zip(places, map(Landmark, places.values(), tree["landmark_scatter_mm"]), strict=True))
    description = Description(
        **{key: tree[key] for key in ("name", "side", "synthetic", "calibration")},
        landmarks=landmarks,
        regions=dict(tree["regions"]),
        records=json.loads(tree["records"]),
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


def _of_evidence(item: Evidence) -> dict[str, Any]:
    if isinstance(item, Variables):
        return {"kind": "variables", "values": list(item.values.items())}
    if isinstance(item, SurfacePoints):
        return {"kind": "points", **_fields(item, "points sd weights normals region source")}
    if isinstance(item, CorrespondingPart):
        return {"kind": "part", **_fields(item, "vertices points sd source")}
    return {
        "kind": "landmarks",
        **_fields(item, "sd source"),
        "positions": [(name, position.tolist()) for name, position in item.positions.items()],
        "covariances": [(name, covariance.tolist()) for name, covariance in item.covariances.items()],
        "places": _of_named_places(dict(item.places)),
    }


def _evidence(tree: dict[str, Any]) -> Evidence:
    kind = tree.pop("kind")
    if kind == "variables":
        return Variables(dict(tree["values"]))
    if kind == "landmarks":
        covariances, places = dict(tree["covariances"]), _named_places(tree["places"])
        return Landmarks(
            dict(tree["positions"]), tree["sd"], covariances=covariances, places=places, source=tree["source"]
        )
    return SurfacePoints(**tree) if kind == "points" else CorrespondingPart(**tree)


def _of_posterior(posterior: Posterior) -> dict[str, Any]:
    observations, settings, fit = posterior.update.observations, posterior.settings, posterior.fit
    residuals = "kind names points distances_mm surprise used stray sd_mm sd_estimated"
    return {
        "pose": posterior.pose.matrix,
        "window": posterior.window,
        "sites": _fields(observations.probes.sites, "positions amplitudes lengths scale_sd"),
        "probes": _fields(observations.probes, "directions loadings motions"),
        **_fields(observations, "values variances"),
        "evidence": [_of_evidence(item) for item in posterior.evidence],
        "settings": {"pose": settings.pose and settings.pose.matrix, **_fields(settings, "fixed_pose mirror robust")},
        "residuals": [{**_fields(own, residuals), "places": _of_places(own.places)} for own in fit.residuals.values()],
        "notes": fit.notes,
        "fit": _fields(fit, "log_evidence side_log_odds classic"),
    }


def _posterior(prior: Prior, tree: dict[str, Any]) -> Posterior:
    probes = Probes(Sites(**tree["sites"]), **tree["probes"])
    residuals = {
        own["kind"]: Residuals(**{**own, "names": tuple(own["names"]), "places": Places(**own["places"])})
        for own in tree["residuals"]
    }
    start = tree["settings"].pop("pose")
    return Posterior(
        prior,
        Update(Observations(probes, tree["values"], tree["variances"]), prior.coefficient_sd),
        Rigid.from_matrix(tree["pose"]),
        tuple(map(_evidence, tree["evidence"])),
        Settings(None if start is None else Rigid.from_matrix(start), **tree["settings"]),
        Fit(residuals, tuple(tree["notes"]), **tree["fit"]),
        tree["window"],
    )
