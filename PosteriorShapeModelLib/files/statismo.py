"""Models in the layout of statismo and scalismo."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.description import Description, Landmark
from ..gaussian.distribution import runs_of
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..model.shape_model import Prior, ShapeModel
from .atomic import write_text
from .checksums import add_checksums, check_checksums
from .frames import signs_to_lps
from .hdf5 import file_in_memory, json_of_tree, numbers_at, open_tree, text_of
from .names import FilePath, stem_of
from .reading import parse_json

MOST_MODES = 10_000
_NO_BUILD_TIME = "not recorded"  # so that equal models give equal files
_LARGEST_MM = 1e12  # a flipped exponent gives far more, and single precision cannot hold its square
_FARTHEST_LANDMARK = 0.05  # of the size
_OTHER_KINDS = {
    "IMAGE": "images or deformation fields",
    "LINE_MESH": "lines",
    "POINT_SET": "points without triangles",
    "VOLUME_MESH": "tetrahedra",
}


def read_statismo(path: FilePath, *, frame: str = "LPS", landmarks: Mapping[str, Floats] | None = None) -> Prior:
    """A triangle-mesh model of statismo or scalismo, as HDF5 or JSON. It does not count as calibrated.

    frame: "LPS" or "RAS"; the files do not say which they are in.
    landmarks: named points in LPS, on the file's reference or on its mean.
    """
    with blaming(path), open_tree(path) as file:
        check_checksums(file)
        group, signs = _model_group(file), signs_to_lps(frame)
        model = prior_in(group, frame=frame)
        if not model.rank:
            raise InputError("the model has no mode with any variance.")
        named = {}
        if "metadata/landmarks/json" in file:  # as in the Basel face models
            from .points import points_of_json

            stored = points_of_json(parse_json(text_of(file["metadata/landmarks/json"][()])), frame)
            named = dict(zip(stored.names, stored.points, strict=True))
        marks = {}
        if named or landmarks:
            reference = model.mean.with_vertices(_reference(group).vertices * signs)
            marks = _landmarks_on([reference], named) | landmarks_near([reference, model.mean], landmarks or {})
        imported = {"file": stem_of(path), "frame": frame.upper()}
        return model.with_description(name=stem_of(path), landmarks=marks, records={"import": imported})


def _landmarks_on(surfaces: list[Surface], named: Mapping[str, Floats]) -> dict[str, Landmark]:
    """On whichever of the corresponding surfaces the points lie closest to."""
    if not named:
        return {}
    found = min((surface.closest(list(named.values())) for surface in surfaces), key=lambda f: f.distances.sum())
    return {name: Landmark(found.places[index]) for index, name in enumerate(named)}


def landmarks_near(surfaces: list[Surface], named: Mapping[str, Floats]) -> dict[str, Landmark]:
    """As `_landmarks_on`, refusing points that lie off all the surfaces."""
    marks = _landmarks_on(surfaces, named)
    for name, mark in marks.items():
        gap = min(float(np.linalg.norm(surface.positions_at(mark.place) - named[name])) for surface in surfaces)
        if gap > _FARTHEST_LANDMARK * surfaces[0].size:
            raise InputError(
                f'the landmark "{name}" lies {gap:.3g} mm off the model\'s surface; '
                "is it from another bone, or is one of the two in RAS and the other in LPS?"
            )
    return marks


def _model_group(file: Any) -> Any:
    """The root, or the one mesh model that a catalogue lists."""
    if "model" in file:
        return file
    entries = [entry for entry in file.get("catalog", {}).values() if "modelType" in entry and "modelPath" in entry]
    paths = [text_of(e["modelPath"][()]) for e in entries if text_of(e["modelType"][()]) == "POLYGON_MESH_MODEL"]
    paths = [path for path in paths or ["shape"] if f"{path}/model" in file]
    if len(paths) > 1:
        raise InputError(f"the file holds several mesh models ({', '.join(paths)}); save the one you want alone.")
    if not paths:
        raise InputError("the file holds no statismo or scalismo mesh model.")
    return file[paths[0]]


def _reference(group: Any) -> Surface:
    if "representer" not in group:
        raise InputError("the model has no representer, so it has no triangles.")
    name, kind = (text_of(group["representer"].attrs.get(key)) for key in ("name", "datasetType"))
    kind = "IMAGE" if "Image" in name else kind
    if kind in _OTHER_KINDS:
        raise InputError(f"this is a model of {_OTHER_KINDS[kind]} ({kind}), and a triangle mesh is needed.")
    if "representer/reference" in group:  # legacy representers hold a whole VTK file
        from .meshes import decode_legacy_vtk

        stored = group["representer/reference"]
        return decode_legacy_vtk(numbers_at(group, stored.name).astype(np.uint8).tobytes())[0]
    points, cells = numbers_at(group, "representer/points"), numbers_at(group, "representer/cells")
    if points.shape[:-1] != (3,):
        raise InputError("the model's points are not three-dimensional.")
    if cells.shape[:-1] != (3,):
        cell = {(2,): "lines", (4,): "tetrahedra or quadrilaterals"}.get(cells.shape[:-1], "not triangles")
        raise InputError(f"the model's cells are {cell}, and a triangle mesh is needed.")
    return Surface(points.T, np.ascontiguousarray(cells.T))


def _stores_unscaled_basis(group: Any) -> bool:
    home = group if "version" in group else group.file
    if "version" not in home:
        return False
    major, minor = (int(_one_number(home, f"version/{part}Version")) for part in ("major", "minor"))
    if (major, minor) not in ((0, 8), (0, 81), (0, 9)) and major != 1:
        raise InputError(f"the file is in statismo's format {major}.{minor}, and only 0.8 and 0.9 are known.")
    return (major, minor) not in ((0, 8), (0, 81))


def _one_number(group: Any, path: str) -> float:
    values = numbers_at(group, path)
    if values.size != 1 or values.min() < 0:
        raise InputError(f"{path} must be one number, zero or more.")
    return float(values.item())


def prior_in(group: Any, *, frame: str = "LPS") -> Prior:
    """The Gaussian in an open group. Modes that are orthogonal and falling are kept as they are."""
    reference, unscaled, signs = _reference(group), _stores_unscaled_basis(group), signs_to_lps(frame)
    if not len(reference.triangles):
        raise InputError("the model has no triangles.")
    positions, variances = numbers_at(group, "model/mean"), numbers_at(group, "model/pcaVariance").ravel()
    if len(variances) > MOST_MODES:
        raise InputError(f"the model has {len(variances):,} modes, and the limit is {MOST_MODES:,}.")
    basis = numbers_at(group, "model/pcaBasis").astype(np.float32, copy=False)
    if positions.size != reference.vertices.size or basis.shape != (positions.size, len(variances)):
        raise InputError(
            f"the model's parts do not fit: {len(reference.vertices)} points, a mean of {positions.size} numbers, "
            f"a basis of shape {basis.shape} and {len(variances)} variances."
        )
    if variances.min(initial=0) < -1e-5 * variances.max(initial=0):
        raise InputError("the model has a negative variance.")
    if unscaled:
        with np.errstate(over="ignore"):
            basis *= np.sqrt(variances.clip(0))
    noise_sd = _one_number(group, "model/noiseVariance") ** 0.5 if "model/noiseVariance" in group else 0.0
    if max(-basis.min(initial=0), basis.max(initial=0), np.abs(positions).max(), noise_sd) > _LARGEST_MM:
        raise InputError("the model is damaged: it holds absurdly large numbers.")
    if signs.min() < 0:
        basis *= np.tile(signs, len(reference.vertices))[:, None]
    mean = reference.with_vertices(positions.reshape(-1, 3) * signs)
    if mean.volume < 0 and not mean.boundary.any():
        mean = Surface(mean.vertices, mean.triangles[:, ::-1])
    scores = numbers_at(group, "modelinfo/scores").T if "modelinfo/scores" in group else np.zeros(0)
    kept = scores.astype(np.float64) if scores.shape[1:] == variances.shape and len(scores) > 1 else None
    make = Prior if _is_principal(basis, variances) else Prior.from_factor
    return make(mean, basis, noise_sd=noise_sd, scores=kept, description=Description())


def _is_principal(basis: Floats, variances: Floats) -> bool:
    """Whether basisᵀ·basis is diag(variances), judged by one random vector in place of the whole product."""
    if (variances <= 0).any() or (np.diff(variances) > 1e-5 * variances[1:]).any():
        return False
    probe, sds = np.random.default_rng(0).standard_normal(len(variances)), np.sqrt(variances)
    return bool(np.allclose((basis @ (probe / sds).astype(basis.dtype)) @ basis / sds, probe, rtol=0, atol=2e-3))


def write_statismo(group: Any, model: ShapeModel) -> None:
    """Fill an open HDF5 file with format 0.9, in the exact types that both statismo and scalismo read.

    The layout has no place for the residual process, so other tools see the modes and `noise_sd` alone.
    """
    vertices = model.mean.vertices.astype(np.float32)
    variances = np.maximum(model.variances, np.finfo(np.float32).tiny)
    group["version/majorVersion"], group["version/minorVersion"] = np.int32(0), np.int32(9)
    group["model/mean"] = vertices.ravel()
    group["model/pcaVariance"] = variances.astype(np.float32)
    group["model/noiseVariance"] = np.float32(model.noise_sd**2)
    stored = group.create_dataset("model/pcaBasis", model.basis.shape, np.float32)
    for run in runs_of(*model.basis.shape):
        stored[run] = (model.basis[run] / np.sqrt(variances)).astype(np.float32)
    group["representer/points"] = vertices.T
    group["representer/cells"] = model.mean.triangles.T.astype(np.int32)
    attributes = {"name": "vtkStandardMeshRepresenter", "version": "1.0", "datasetType": "POLYGON_MESH"}
    group["representer"].attrs.update({name: _c_string(text) for name, text in attributes.items()})
    scores = model.scores if isinstance(model, Prior) else None
    group["modelinfo/scores"] = np.zeros((1, 1), np.float32) if scores is None else scores.T.astype(np.float32)
    group["modelinfo/build-time"] = _c_string(_NO_BUILD_TIME)


def was_written_by_us(file: Any) -> bool:
    return "modelinfo/build-time" in file and text_of(file["modelinfo/build-time"][()]) == _NO_BUILD_TIME


def _c_string(text: str) -> Floats:
    return np.array(text, dtype=f"S{len(text) + 1}")


def write_scalismo_json(path: FilePath, model: ShapeModel) -> None:
    """The form that scalismo 0.92 and later write. It reads a file as JSON if the name ends in .json."""
    with file_in_memory() as file:
        write_statismo(file, model)
        add_checksums(file)
        write_text(path, json_of_tree(file))
