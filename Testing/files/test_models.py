"""Our own model files, and the bytes that a scene keeps."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.models import pack_model, unpack_model
from PosteriorShapeModelLib.files.statismo import read_statismo
from support.small_models import femur_example, noisy_points

FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD_NAME = "tête/α $1 <b>"


@pytest.fixture(scope="module")
def models():
    model, patient = femur_example()
    rng = np.random.default_rng(0)
    heights = (170 + 6 * model.scores[:, 0] + rng.normal(0, 2, len(model.scores))).tolist()
    model = psm.with_variables(model, {"height": heights}).with_region(ODD_NAME, model.regions["head"])
    motion = psm.Rigid.random(rng) @ psm.Rigid.mirror()
    marks = psm.Landmarks(
        {n: motion(p) for n, p in patient.landmarks.items()}, covariances={"fovea": np.diag([1, 2, 3])}
    )
    points = psm.SurfacePoints(motion(noisy_points(patient.surface, 20, rng)), weights=rng.uniform(0.5, 2, 20))
    posterior = model.condition(marks, points, psm.Variables(height=175))
    return {
        "prior": model,
        "bare": replace(model.truncate(0), scores=None, residual=None),
        "posterior": posterior,
        "part": posterior.marginal("distal"),
        "classic": model.condition(marks, classic=True),
    }


def through_a_file(model, folder):
    model.save(folder / "modèle 1.h5")
    return psm.load_model(folder / "modèle 1.h5")


@pytest.mark.parametrize("kind", ["prior", "bare", "posterior", "part", "classic"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_model_reopens_whole(models, kind, packed, tmp_path):
    model = models[kind]
    opened = unpack_model(pack_model(model)) if packed else through_a_file(model, tmp_path)
    assert type(opened) is type(model)
    assert_allclose(opened.mean.vertices, model.mean.vertices, atol=1e-9)
    assert np.array_equal(opened.mean.triangles, model.mean.triangles)
    assert_allclose(opened.normal_sd, model.normal_sd, rtol=1e-5)
    first, second = (each.sample(np.random.default_rng(1)) for each in (opened, model))
    assert_allclose(first.vertices, second.vertices, atol=1e-3)
    for name in ("name", "side", "synthetic", "calibration", "records"):
        assert getattr(opened.description, name) == getattr(model.description, name)
    assert list(opened.landmarks) == list(model.landmarks) and list(opened.regions) == list(model.regions)
    assert opened.variables is None or opened.estimate("height").value == pytest.approx(model.estimate("height").value)


def test_a_reopened_posterior_takes_more_evidence_as_the_original_does(models, tmp_path):
    posterior = models["posterior"]
    more = psm.SurfacePoints(posterior.mean.vertices[::300] + 0.4, sd=0.5)
    assert_allclose(
        through_a_file(posterior, tmp_path).condition(more).mean.vertices, posterior.condition(more).mean.vertices
    )


def test_other_tools_see_the_posterior_not_its_prior(models, tmp_path):
    posterior = models["posterior"]
    posterior.save(tmp_path / "posterior.h5")
    plain = read_statismo(tmp_path / "posterior.h5")
    assert_allclose(plain.mean.vertices, posterior.mean.vertices, atol=1e-3)
    assert_allclose(plain.variances, posterior.variances, rtol=1e-3)


def rewrite_record(path, change):
    with h5py.File(path, "r+") as file:
        record = json.loads(file["PosteriorShapeModel/record"][()].tobytes())
        change(record)
        del file["PosteriorShapeModel/record"]
        file["PosteriorShapeModel/record"] = np.frombuffer(json.dumps(record).encode(), np.uint8)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: rewrite_record(path, lambda record: record.update(format_version=3)), "format 3.*update"),
        (lambda path: rewrite_record(path, lambda record: record["prior"].pop("residual")), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "cut short"),
        (lambda path: path.write_bytes(b""), "empty"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name(models, tmp_path, spoil, cause):
    models["prior"].save(path := tmp_path / "femur.h5")
    spoil(path)
    with pytest.raises(psm.InputError, match=f"femur.h5: .*{cause}"):
        psm.load_model(path)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def test_files_of_every_released_format_open_as_they_were(folder):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    for name in ("model", "posterior"):
        model, wanted = psm.load_model(folder / f"{name}.h5"), expected[name]
        assert_allclose(model.mean.vertices[::25], wanted["vertices"], atol=1e-3)
        assert_allclose(model.normal_sd[::25], wanted["normal_sd"], rtol=1e-3)
        assert_allclose(list(model.landmarks.values()), list(wanted["landmarks"].values()), atol=1e-3)
        assert list(model.regions) == wanted["regions"] and model.calibrated
        assert model.estimate("height").value == pytest.approx(wanted["height"], abs=1e-2)


@pytest.mark.parametrize(
    "name",
    ["statismo-mandibles.h5", "scalismo-femur-gp50.h5", "scalismo-nested-groups.h5", "scalismo-one-triangle.h5.json"],
)
def test_other_tools_models_can_be_conditioned(data, name, rng, tmp_path):
    model = psm.load_model(data / "models" / name)
    shape, known = (
        model.instance(rng.normal(0, 0.5, model.rank)),
        np.unique(np.linspace(0, len(model.mean.vertices) - 1, 40, dtype=int)),
    )
    evidence = psm.CorrespondingPart(known, shape.vertices[known], sd=model.mean.size / 1000)
    posterior = through_a_file(model.condition(evidence, fixed_pose=True), tmp_path)
    misses = [np.linalg.norm(each.mean.vertices - shape.vertices) for each in (posterior, model)]
    assert misses[0] < 0.5 * misses[1]
    assert "not calibrated" in posterior.fit.notes[0]


@pytest.mark.parametrize("name", ["widened", "segmentation"])
def test_what_format_1_kept_in_the_prior_moves_to_the_posterior(name):
    folder = FIXTURES / "format-1"
    posterior = psm.load_model(folder / f"{name}.h5")
    wanted = json.loads((folder / "expected-migrations.json").read_text(encoding="utf-8"))[name]
    assert_allclose(posterior.mean.vertices[::50], wanted["vertices"], atol=1e-3)
    assert_allclose(posterior.normal_sd[::50], wanted["normal_sd"], rtol=1e-3)
    assert list(posterior.fit.notes) == wanted["notes"]
    again = posterior.condition(psm.SurfacePoints(posterior.evidence[-1].points[:1], 0.5))
    if name == "widened":  # from a ring of the shaft of this instance
        model = psm.load_model(folder / "model.h5")
        assert_allclose(posterior.prior.normal_sd, model.normal_sd, rtol=1e-4)
        assert (
            np.mean(model.instance([0.5, -0.5, 0.3]).closest(again.mean.vertices).distances < 2 * again.normal_sd) > 0.9
        )
    else:
        assert again.normal_sd.mean() == pytest.approx(posterior.normal_sd.mean(), rel=0.2)
        with pytest.raises(psm.InputError, match="segmentation from an earlier release"):
            psm.plan_surface(posterior, posterior.mean)
