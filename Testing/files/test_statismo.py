import json

import h5py
import numpy as np
import pytest

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.evidence.corresponding_part import CorrespondingPart
from PosteriorShapeModelLib.files.meshes import encode_legacy_vtk
from PosteriorShapeModelLib.files.points import read_points
from PosteriorShapeModelLib.files.statismo import read_statismo, write_scalismo_json, write_statismo
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.training.pca import pca

OCTAHEDRON = Surface(
    np.vstack([np.eye(3), -np.eye(3)]) * 20,
    [[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]],
)


@pytest.fixture
def shapes(rng):
    return OCTAHEDRON.vertices + rng.normal(size=(5, 6, 3))


@pytest.fixture
def path(shapes, tmp_path):
    with h5py.File(tmp_path / "model.h5", "w") as file:
        write_statismo(file, pca(shapes, OCTAHEDRON.triangles))
    return tmp_path / "model.h5"


def check_model_of(shapes, model):
    covariance = np.cov(shapes.reshape(len(shapes), -1).T, bias=True)
    np.testing.assert_allclose(model.basis @ model.basis.T, covariance, atol=1e-4)
    np.testing.assert_allclose(model.training_shapes, shapes, atol=1e-4)
    np.testing.assert_array_equal(model.mean.triangles, OCTAHEDRON.triangles)
    assert not model.calibrated


def change(path, entries):
    with h5py.File(path, "r+") as file:
        for name, value in entries.items():
            file.pop(name, None)
            if value is not None:
                file[name] = value


def test_the_types_are_those_that_both_tools_insist_on(path):
    with h5py.File(path) as file:
        stored = {name: (file[name].dtype.str, file[name].shape) for name in
                  ("version/minorVersion", "model/mean", "model/pcaBasis", "model/pcaVariance", "model/noiseVariance",
                   "representer/points", "representer/cells", "modelinfo/scores")}  # fmt: skip
        assert list(stored.values()) == [
            ("<i4", ()), ("<f4", (18,)), ("<f4", (18, 4)), ("<f4", (4,)), ("<f4", ()), ("<f4", (3, 6)),
            ("<i4", (3, 8)), ("<f4", (4, 5)),
        ]  # fmt: skip
        basis = file["model/pcaBasis"][()]
        np.testing.assert_allclose(basis.T @ basis, np.eye(4), atol=1e-5)
        assert file["representer"].attrs["datasetType"] == b"POLYGON_MESH"


def test_hdf5_and_json_read_back_whatever_the_suffix(shapes, path, tmp_path):
    model = read_statismo(path.rename(tmp_path / "modèle.json"))
    check_model_of(shapes, model)
    write_scalismo_json(path, model)
    check_model_of(shapes, read_statismo(path))
    datasets = {entry["alias"][0]: entry for entry in json.loads(path.read_text("utf-8"))["datasets"].values()}
    assert datasets["/representer/cells"]["value"] == OCTAHEDRON.triangles.T.tolist()
    assert datasets["/version/minorVersion"]["shape"] == {"class": "H5S_SCALAR"}


def test_ras_models_are_turned_to_lps(shapes, path):
    check_model_of(shapes * (-1, -1, 1), read_statismo(path, frame="RAS"))


@pytest.mark.parametrize("legacy", [False, True])
def test_format_08_stores_a_scaled_basis(shapes, path, legacy):
    change(path, {"version": None, "model/pcaBasis": read_statismo(path).basis})
    if legacy:
        reference = np.frombuffer(encode_legacy_vtk(OCTAHEDRON), np.int8)
        change(path, {"representer": None, "representer/reference": reference})
    check_model_of(shapes, read_statismo(path))


def test_a_basis_that_is_not_orthogonal_keeps_its_covariance(path, rng):
    basis, variances = rng.normal(size=(18, 4)), np.array([1.0, 5, 0, 2])
    change(path, {"model/pcaBasis": basis, "model/pcaVariance": variances})
    model = read_statismo(path)
    np.testing.assert_allclose(model.basis @ model.basis.T, basis * variances @ basis.T, atol=1e-4)
    np.testing.assert_allclose(model.coefficients(model.instance([1, -2, 3])), [1, -2, 3], atol=1e-4)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"model/mean": np.zeros(15)}, "do not fit"),
        ({"model/mean": np.full(18, np.nan)}, "NaN"),
        ({"model/pcaVariance": -np.ones(4)}, "negative"),
        ({"model/pcaBasis": None}, "no numbers at model/pcaBasis"),
        ({"model": None}, "no statismo or scalismo mesh model"),
        ({"version/minorVersion": 12}, "format 0.12"),
        ({"representer/cells": np.full((3, 2), 9)}, "not among"),
    ],
)
def test_broken_models_are_refused_with_the_cause(path, entries, cause):
    change(path, entries)
    with pytest.raises(InputError, match=f"model.h5: .*{cause}"):
        read_statismo(path)


@pytest.mark.parametrize("shape", [(3_000_000, 100_000), (300_000, 1000)])
def test_an_absurd_size_is_refused_before_reading(path, shape):
    change(path, {"model/pcaBasis": None})
    with h5py.File(path, "r+") as file:
        file.create_dataset("model/pcaBasis", shape, "f4", chunks=True)
    with pytest.raises(InputError, match="claims"):
        read_statismo(path)


def test_files_cut_short_and_other_files_are_refused(path):
    for content, cause in ((path.read_bytes()[:3000], "cut short"), (b"solid", "neither"), (b'{"a": 1}', "layout")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_statismo(path)


@pytest.mark.parametrize(
    ("name", "home"),
    [("statismo-mandibles.h5", "/"), ("scalismo-femur-gp50.h5", "/"), ("scalismo-nested-groups.h5", "/shape/")],
)
def test_real_models_keep_their_covariance_and_can_be_conditioned(data, name, home):
    model = read_statismo(data / "models" / name)
    with h5py.File(data / "models" / name) as file:
        factor = file[f"{home}model/pcaBasis"][:60] * np.sqrt(file[f"{home}model/pcaVariance"][()])
    expected = factor @ factor.T
    np.testing.assert_allclose(model.basis[:60] @ model.basis[:60].T, expected, atol=1e-4 * expected.max())
    truth, some = (
        model.instance([1, -1]).vertices,
        np.arange(0, len(model.mean.vertices), len(model.mean.vertices) // 20),
    )
    posterior = model.condition(CorrespondingPart(some, truth[some], sd=0.01), fixed_pose=True)
    assert np.abs(posterior.mean.vertices - truth).mean() < 0.5 * np.abs(model.mean.vertices - truth).mean()


def test_the_real_json_and_the_models_that_are_not_surfaces(data):
    assert read_statismo(data / "models/scalismo-one-triangle.h5.json").rank == 9
    for name, cause in (("scalismo-tetrahedral.h5", "tetrahedra"), ("scalismo-hand-2d-lines.h5", "lines")):
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_statismo(data / "models" / name)


def test_landmarks_are_placed_from_the_reference_and_refused_off_it(data):
    path = data / "models/scalismo-femur-gp50.h5"
    named = read_points(data / "models/scalismo-femur-gp50/femur_reference.json").by_name()
    placed = read_statismo(path, landmarks=named).landmarks
    np.testing.assert_allclose([placed[name] for name in named], list(named.values()), atol=2)
    with pytest.raises(InputError, match="RAS"):
        read_statismo(path, landmarks=named, frame="RAS")
