"""psm evaluate, export and import, as they are typed."""

import json

import numpy as np
import pytest

from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.files.models import load_model
from PosteriorShapeModelLib.files.points import read_points, write_points
from PosteriorShapeModelLib.files.surfaces import read_surface, write_surface
from PosteriorShapeModelLib.files.tables import read_table
from PosteriorShapeModelLib.geometry.rigid import Rigid, fit_rigid
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.training.synthetic import synthetic_femora
from PosteriorShapeModelLib.training.training import train_model

NAMES = ["=cmd()", "<b>é</b>", "a/b", "d", "e"]


def psm(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def bones():
    return synthetic_femora(5, np.random.default_rng(3), vertices=500)


@pytest.fixture(scope="module")
def model_file(bones, tmp_path_factory):
    model = train_model([bone.surface.vertices for bone in bones], bones[0].surface.triangles, calibrate=False)
    for name, point in bones[0].landmarks.items():
        model = model.with_landmark(name, point)
    path = tmp_path_factory.mktemp("model") / "modèle 1.h5"
    model.with_description(records={"build": {"scans": [{"name": name} for name in NAMES]}}).save(path)
    return path


def aligned_gap(shape, truth):
    return np.linalg.norm(fit_rigid(shape, truth)(shape) - truth, axis=1).mean()


def test_evaluate_writes_a_page_and_its_numbers(model_file, tmp_path, capsys):
    assert psm("evaluate", model_file, "--landmarks", "fovea,medial condyle,lesser trochanter", "-o", tmp_path) == 0
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    page, (completion,) = (tmp_path / "report.html").read_text(encoding="utf-8"), summary["completions"]
    assert f"Given 3 landmarks: error {completion['error_mm']:.2f} mm" in capsys.readouterr().out
    assert summary["names"] == NAMES
    assert page.count("data:image/png") == 7
    assert "not calibrated" in page
    assert "<b>" not in page
    assert f"generalisation_mm,0,{summary['generalisation']['values'][0]}" in (tmp_path / "curves.csv").read_text(
        "utf-8"
    )


def test_export_gives_meshes_that_the_modes_and_scores_rebuild(model_file, bones, tmp_path):
    assert psm("export", model_file, "--format", "ply", "-o", tmp_path) == 0
    mean, shape = (read_surface(tmp_path / f"{name}.ply").vertices for name in ("mean", "shape-a_b"))
    modes = [(read_surface(tmp_path / f"mode-{number}-plus.ply").vertices - mean) / 3 for number in range(1, 5)]
    scores = read_table(tmp_path / "scores.csv")
    assert list(scores.ids) == NAMES
    *coefficients, size = scores.row_for("a/b").values()
    np.testing.assert_allclose(mean + np.tensordot(coefficients, modes, 1), shape, atol=1e-3)
    assert size == pytest.approx(np.sqrt(len(shape) * bones[2].surface.vertices.var(axis=0).sum()))
    assert aligned_gap(shape, bones[2].surface.vertices) < 1e-3
    assert len(read_points(tmp_path / "mean.mrk.json")) == 6


@pytest.mark.parametrize("name", ["mean.vtp", "mean.mrk.json"])
def test_an_imported_model_does_not_replace_a_file_of_another_kind(model_file, name, tmp_path, capsys):
    assert psm("export", model_file, "--parts", "mean,scalismo", "-o", tmp_path) == 0
    assert psm("import", tmp_path / "model.h5.json", "-o", tmp_path / name) == 2
    assert "a name such as femur.h5" in capsys.readouterr().err


def test_a_model_goes_to_scalismo_and_comes_back_from_ras(model_file, tmp_path):
    assert psm("export", model_file, "--parts", "scalismo", "-o", tmp_path) == 0
    options = ["--landmarks", tmp_path / "landmarks.json", "--frame", "ras", "--side", "right"]
    assert psm("import", tmp_path / "model.h5.json", *options, "-o", tmp_path / "back.h5") == 0
    model, back = load_model(model_file), load_model(tmp_path / "back.h5")
    np.testing.assert_allclose(back.training_shapes, model.training_shapes * (-1, -1, 1), atol=1e-3)
    np.testing.assert_allclose(back.landmarks["fovea"], model.landmarks["fovea"] * (-1, -1, 1), atol=1e-3)
    assert (back.description.side, back.calibrated) == ("right", False)


@pytest.fixture
def particles(bones, rng, tmp_path):
    """Each subject's particles in its own pose, and the mesh and landmarks of the second."""
    chosen, poses = spread_subset(bones[0].surface.vertices, 256), [Rigid.random(rng) for _ in bones]
    paths = [tmp_path / f"s{number}_local.particles" for number in range(len(bones))]
    for path, bone, pose in zip(paths, bones, poses, strict=True):
        np.savetxt(path, pose(bone.surface.vertices[chosen]))
    write_surface(tmp_path / "s1.ply", bones[1].surface.transformed(poses[1]))
    write_points(tmp_path / "s1.mrk.json", {"fovea": poses[1](bones[1].landmarks["fovea"])})
    return paths


def test_particles_and_a_template_give_the_subjects_surfaces(particles, bones, tmp_path):
    options = ["--template", tmp_path / "s1.ply", "--landmarks", tmp_path / "s1.mrk.json"]
    assert psm("import", *particles, *options, "-o", tmp_path / "m.h5") == 0
    model = load_model(tmp_path / "m.h5")
    for shape, bone in zip(model.training_shapes, bones, strict=True):
        assert aligned_gap(shape, bone.surface.vertices) < 0.25
    assert model.description.records["build"]["scans"][4]["name"] == "s4"
    assert (list(model.landmarks), model.calibrated) == (["fovea"], False)


def test_mistakes_get_one_message_and_no_output(particles, model_file, tmp_path, capsys):
    template, output = ["--template", tmp_path / "s1.ply"], ["-o", tmp_path / "out"]
    np.savetxt(tmp_path / "short.particles", np.loadtxt(particles[0])[:-1])
    mistakes = {
        "--template": ["import", *particles, *output],
        "s1.ply: no set of particles lies": ["import", *particles[2:], *template, *output],
        "short.particles: it has 255": ["import", *particles, tmp_path / "short.particles", *template, *output],
        "overwritten": ["import", *particles, *template, "-o", particles[0]],
        "already": ["import", model_file, *output],
        "no part 'mode'": ["export", model_file, "--parts", "mode", *output],
        "no region 'neck'": ["evaluate", model_file, "--region", "neck", *output],
    }
    for cause, words in mistakes.items():
        assert psm(*words) == 2
        assert cause in capsys.readouterr().err
        assert not (tmp_path / "out").exists()
