from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.jobs.variables_table import ScanVariables


@cache
def population():
    bones = psm.synthetic_femora(70, np.random.default_rng(3), vertices=600)
    return (
        psm.train_model([bone.surface.vertices for bone in bones[:30]], bones[0].surface.triangles),
        bones[:30],
        bones[30:],
    )


def linked(**more):
    model, training, _ = population()
    return psm.with_variables(
        model, {"Height": [b.height_cm for b in training], "sex": [b.sex for b in training], **more}
    )


def test_height_tells_the_size_of_unseen_bones():
    model, unseen = linked(), population()[2]
    told = [model.condition(psm.Variables(height=bone.height_cm)).mean.size - bone.surface.size for bone in unseen]
    assert np.std(told) < 0.65 * np.std([bone.surface.size for bone in unseen])


def test_conditioning_on_variables_is_dense_conditioning():
    model = linked()
    variables, scaling = model.variables, model.residual.scale_sd * (model.mean.vertices - model.residual.scale_centre)
    factor = np.column_stack([model.coefficient_sd * model.basis, scaling.ravel()])
    centred = np.column_stack([factor[:, :-1], (scaling - scaling.mean(axis=0)).ravel()])
    rows = variables.loadings @ np.linalg.pinv(model.basis.astype(float)) @ centred
    moves = factor @ rows.T @ np.linalg.solve(rows @ rows.T + variables.unexplained, (185, 1) - variables.means)
    posterior = model.condition(psm.Variables(height=185)).condition(psm.Variables(SEX="m"))
    assert_allclose(posterior.mean.vertices, model.mean.vertices + moves.reshape(-1, 3), atol=1e-3)


def test_estimates_from_a_shape_cover_the_truth():
    model, unseen = linked(), population()[2]
    estimates = [
        model.estimate("height", bone.surface.transformed(psm.Rigid.about(0 * np.ones(3), np.ones(3))))
        for bone in unseen
    ]
    inside = [e.interval[0] < bone.height_cm < e.interval[1] for e, bone in zip(estimates, unseen, strict=True)]
    assert np.mean(inside) >= 0.85 and estimates[0].sd < 0.7 * model.estimate("height").sd
    assert np.mean([model.estimate("sex", bone.surface).value == bone.sex for bone in unseen]) > 0.7


def test_estimates_from_a_posterior_approach_those_from_the_whole_shape():
    model, bone = linked(), population()[2][0]
    whole = model.estimate("height", bone.surface)
    partial = model.condition(psm.CorrespondingPart(range(0, 600, 10), bone.surface.vertices[:600:10], 0.5)).estimate(
        "height"
    )
    assert partial.value == pytest.approx(whole.value, abs=1.5)
    assert whole.sd <= partial.sd < 1.25 * whole.sd


def test_random_columns_change_nothing(rng):
    model = linked(**{f"lot {k}": rng.normal(50, 10, 30).tolist() for k in range(40)})
    chance = [variable.name for variable in model.variables.variables[2:] if variable.informative]
    assert len(chance) <= 2
    name = next(v.name for v in model.variables.variables if not v.informative)
    plain, posterior = (
        model.condition(psm.Variables(height=180)),
        model.condition(psm.Variables({name: 75}, height=180)),
    )
    assert_allclose(posterior.mean.vertices, plain.mean.vertices, atol=1e-4)
    assert_allclose(posterior.normal_sd, plain.normal_sd, rtol=1e-3)
    assert f"no link to {name}" in posterior.fit.notes[-1]


def test_both_sides_of_a_person_do_not_explain_each_others_number(rng):
    _, training, _ = population()
    shapes = [bone.surface.vertices + rng.normal(0, 0.2, bone.surface.vertices.shape) for bone in training[:15] * 2]
    model = psm.train_model(shapes, training[0].surface.triangles, calibrate=False)
    columns = {f"lot {k}": rng.normal(size=15).tolist() * 2 for k in range(20)}
    assert sum(v.informative for v in psm.with_variables(model, columns).variables.variables) <= 1


@pytest.mark.parametrize("slip", [1.72, 0, 999])
def test_a_mistyped_training_value_is_refused(slip):
    with pytest.raises(psm.InputError, match=f"'tall' has the value {slip}"):
        linked(tall=[slip, *(bone.height_cm for bone in population()[1][1:])])


def test_either_side_gives_the_same_estimate():
    model, surface = linked(), population()[2][0].surface
    left = surface.transformed(psm.Rigid.mirror())
    assert model.estimate("height", left).value == pytest.approx(model.estimate("height", surface).value, abs=0.01)


def test_empty_cells_are_allowed_and_useless_columns_are_named():
    model, training, _ = population()
    columns = {
        "height": [None if k % 4 == 0 else bone.height_cm for k, bone in enumerate(training)],
        "remark": [f"scan {k}" for k in range(30)],
        "site": ["Basel"] * 30,
        "age": [40.0] * 3 + [None] * 27,
    }
    model = psm.with_variables(model, columns)
    assert [(v.name, v.informative) for v in model.variables.variables] == [("height", True)]
    assert list(model.description.records["variables"]["left_out"]) == ["remark", "site", "age"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"height": 1.8}, "same unit"),
        ({"height": "tall"}, "a number"),
        ({"sex": "x"}, "one of F, M"),
        ({"age": 3}, "no variable"),
    ],
)
def test_bad_values_are_refused(values, cause):
    with pytest.raises(psm.InputError, match=cause):
        linked().condition(psm.Variables(values))


def test_a_table_pairs_with_scans_by_name(tmp_path):
    model, training, _ = population()
    names = [f"p{k:02}_L" for k in range(30)]
    model = model.with_description(records={"build": {"scans": [{"name": name} for name in names]}})
    rows = [
        f"P{k:02};{str(bone.height_cm).replace('.', ',')};{bone.sex};{k + 1}.03.2020" for k, bone in enumerate(training)
    ]
    (path := tmp_path / "people.csv").write_text("Our study\n\nID;Height;sex;scanned\n" + "\n".join(reversed(rows)))
    assert_allclose(ScanVariables.read(path, names).linked_to(model).variables.loadings, linked().variables.loadings)
    with pytest.raises(psm.InputError, match="people.csv: 0 scans have a row"):
        ScanVariables.read(path, ["femur1", "femur2"])
