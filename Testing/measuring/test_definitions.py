"""Measurements as data on a model."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.measuring.definitions import evaluator, without_measurement
from PosteriorShapeModelLib.measuring.elements import Patch, Point
from PosteriorShapeModelLib.measuring.formulas import Call, parse
from PosteriorShapeModelLib.measuring.laying import shape_of
from PosteriorShapeModelLib.measuring.measurements import measure_shapes
from PosteriorShapeModelLib.measuring.shapes import MeasuredShape, Parts
from support.fragments import UP, Slab, ring_on, trochlea_centre, unseen_femur, with_bump
from support.small_models import femur_example, lopsided_egg

DEFINED = {
    "head centre": {"formula": "centre(head)", "meaning": "Of the sphere."},
    "up": "line(intercondylar notch, head centre)",
    "medially": "across(line(lateral condyle, medial condyle), up)",
    "forwards": "normal(up, medially, line(medial condyle, intercondylar notch))",
    "top": {"formula": "extreme(head, up)", "landmark": "fovea"},
    "head radius": "radius(head)",
    "version": "turn(line(greater trochanter, head centre), medially, forwards)",
    "boss": "distance(medial condyle, extreme(cut(trochlea, plane(middle(trochlea), up)), forwards), forwards)",
    "prow": "distance(lateral condyle, extreme(trochlea, forwards), forwards)",
    "width": "distance(lateral condyle, medial condyle)",
}


@cache
def measuring_femur():
    return psm.with_measurements(femur_example()[0], DEFINED)


def with_boss():
    """The unseen femur with 6 mm more bone on the highest ridge of its trochlea."""
    trochlea = unseen_femur().vertices[np.linalg.norm(unseen_femur().vertices - trochlea_centre(), axis=1) < 16]
    return with_bump(unseen_femur(), trochlea[trochlea[:, 1].argmin()], 12, 6)


def rise_of_boss():
    knee = unseen_femur().vertices[:, 2] < 40
    return unseen_femur().vertices[knee, 1].min() - with_boss().vertices[knee, 1].min()


def tube():
    """Of radius 10 about z, with a slanted top, and a ridge of height 3 along +x."""
    turn, level = np.meshgrid(np.arange(90) * np.pi / 45, np.linspace(0, 1, 60))
    radius = 10 + 3 * np.exp(-(np.minimum(turn, 2 * np.pi - turn) ** 2) / 0.05) * np.ones_like(level)
    points = np.stack([radius * np.cos(turn), radius * np.sin(turn), level * (60 + 4 * np.sin(turn))], axis=-1)
    a = np.arange(59 * 90)
    b = a - a % 90 + (a + 1) % 90
    return psm.Surface(points.reshape(-1, 3), np.vstack([np.c_[a, b, a + 90], np.c_[b, b + 90, a + 90]]))


POINTS = {"o": (0, 0, 0), "x": (4, 0, 0), "y": (0, 4, 0), "z": (0, 0, 4), "p": (3, 3, -3 * 2**0.5), "h": (0, 0, 20)}
KNOWN = {
    "distance(p, line(o, x))": 27**0.5,
    "distance(p, plane(o, x, y, line(o, z)))": -3 * 2**0.5,
    "distance(x, p, line(o, x))": -1,
    "distance(o, weighted(x, 3, o, -1))": 6,
    "distance(x, foot(moved(p, line(o, x), times(0.5, distance(o, y))), line(o, x)))": 1,
    "radius(o, x, y, z)": 12**0.5,
    "distance(centre(o, x, y, z), middle(x, y))": 2,
    "angle(x, o, p)": 60,
    "angle(x, o, p, line(o, z))": 300,
    "angle(line(o, p), plane(o, line(o, z)))": -45,
    "angle(plane(o, line(o, p)), reversed(plane(o, line(o, x))))": 120,
    "turn(line(o, p), line(o, y), line(x, o))": -45,
    "angle(normal(line(o, x), line(o, y), line(o, p)), across(line(o, p), line(o, x)))": np.degrees(
        np.arctan(0.5**0.5)
    ),
    "angle(axis(tube, line(o, p)), line(z, o))": 0,
    "distance(h, extreme(cut(tube, plane(h, line(o, z))), line(o, x)))": 13,
    "distance(h, extreme(beyond(cut(tube, plane(h, line(o, z))), plane(o, line(x, o))), line(o, y)), line(o, y))": 10,
}


@given(st.integers(0, 1000), st.booleans())
def test_operations_give_the_known_values_in_any_pose_and_on_either_side(seed, mirrored):
    motion = psm.Rigid.random(np.random.default_rng(seed)) @ (psm.Rigid.mirror() if mirrored else psm.Rigid())
    surface = tube().transformed(motion)
    parts = Parts(
        {name: Point(motion(np.array([at], dtype=float))) for name, at in POINTS.items()},
        {"tube": Patch(surface.vertices[None], surface.vertex_areas[None], surface.triangles)},
    )
    element = evaluator({text: {"formula": text} for text in KNOWN}, parts)
    for text, value in KNOWN.items():
        assert element(text).values[0] == pytest.approx(value, abs=0.05 if "tube" in text else 1e-6), text


def test_the_crest_of_a_slanted_tube_lies_in_its_top_plane():
    surface = tube()
    patch = Patch(surface.vertices[None], surface.vertex_areas[None], surface.triangles)
    parts = Parts({name: Point(np.array([at], dtype=float)) for name, at in POINTS.items()}, {"tube": patch})
    slant = {"formula": "turn(plane(crest(tube, line(o, z)), line(o, z)), line(o, z), line(y, o))"}
    assert evaluator({"slant": slant}, parts)("slant").values[0] == pytest.approx(np.degrees(np.arctan(0.4)), abs=1)


def test_names_need_no_quotes_unless_they_hold_signs():
    assert parse(' Distance( a b , "L (1, 2)","3") ') == Call("distance", ("a b", "L (1, 2)", "3"))


@given(st.lists(st.sampled_from([*'()," 1', "angle", "radius", "line", "head", "fovea", "cut("]), max_size=9))
def test_no_formula_gives_anything_but_a_value_or_a_message(words):
    model = psm.Prior.from_factor(lopsided_egg(), np.ones((180, 1))).with_landmark("fovea", (0, 0, 50))
    try:
        defined = psm.with_measurements(model.with_region("head", np.arange(30)), {"a": "".join(words)})
    except psm.InputError as error:
        assert str(error).startswith("'a': ")
    else:
        assert not psm.measure_anatomy(defined).unmeasurable


@pytest.mark.parametrize(
    "definition, words",
    [
        ("distance(fovea, nose)", "nothing named 'nose'"),
        ("distance(fovea, head)", r"distance\(point, region\) is not possible; give distance\(point, point\)"),
        ("span(fovea)", "no operation 'span'"),
        ("distance(fovea, head centre", "closing bracket"),
        ("times(2, new)", "by way of itself"),
        ("angle(fovea, fovea, head centre)", "no value on the mean"),
        ("middle(cut(head, plane(medial condyle, up)))", "no value on the mean"),
        ({"formula": "radius(head)", "meening": ""}, "no field 'meening'"),
        ({"formula": "radius(head)", "landmark": "fovea"}, "only a point"),
    ],
)
def test_a_faulty_definition_is_named(definition, words):
    with pytest.raises(psm.InputError, match=f"'new': .*{words}"):
        psm.with_measurements(measuring_femur(), {"new": definition})


def test_intervals_on_regions_are_those_of_whole_sampled_shapes(rng):
    posterior = measuring_femur().condition(psm.Landmarks(femur_example()[1].landmarks, sd=1.0))
    marks = {name: type(mark)(mark.place) for name, mark in posterior.description.landmarks.items()}
    posterior, names = posterior.with_description(landmarks=marks), ("head radius", "version", "boss")
    shapes = (MeasuredShape(posterior.sample(rng), posterior.description) for _ in range(150))
    elements = [evaluator(posterior.description.measurements, shape.parts(["head", "trochlea"])) for shape in shapes]
    measured = psm.measure_anatomy(posterior)
    for name in names:
        sd = np.std([element(name).values[0] for element in elements])
        assert measured[name].high - measured[name].low == pytest.approx(3.92 * sd, rel=0.2), name


def test_an_allowance_widens_the_interval():
    model = psm.with_measurements(measuring_femur(), {"rough": {"formula": "radius(head)", "allowance": 10}})
    rough = psm.measure_anatomy(model)["rough"]
    assert rough.high - rough.low == pytest.approx(39.2, rel=0.1)


def test_the_widening_of_a_prediction_lapses_where_the_surface_is_given():
    model = psm.with_measurements(measuring_femur(), {"wide": {"formula": "radius(head)", "if_predicted": {"head": 3}}})
    given = MeasuredShape(model.mean, model.description, np.zeros(len(shape_of(model).fine.vertices)))
    for found, factor in zip(measure_shapes(model, [shape_of(model), given]), (3, 1), strict=True):
        wide, plain = found["wide"], found["head radius"]
        assert wide.high - wide.low == pytest.approx(factor * (plain.high - plain.low))


def test_a_crop_keeps_only_what_it_holds_whole():
    model = measuring_femur()
    assert [each.name for each in psm.measure_anatomy(model.marginal("distal")).measurements] == ["width"]
    halved = np.setdiff1d(np.arange(1500), model.regions["head"][::2])
    assert "head radius" not in model.marginal(halved).description.measurements
    with pytest.raises(psm.InputError, match="part of 'medially'"):
        without_measurement(model, "up")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    measuring_femur().save("femur.h5")


def run(*arguments):
    assert main([*arguments, "-o", "out", "--only", "summary.json,predicted-landmarks.mrk.json"]) == 0
    summary = json.loads(Path("out/summary.json").read_bytes())
    return summary, {own["name"]: own for own in summary["measurements"]}


def test_a_given_surface_is_what_gets_measured_and_marked(folder):
    """A left bone, with a bump that the model cannot follow."""
    plain, bumped = unseen_femur(), with_boss()
    psm.write_surface("left.stl", bumped.transformed(psm.Rigid.mirror()))
    summary, measured = run("complete", "femur.h5", "--surface", "left.stl")
    reference = psm.measure_anatomy(psm.complete_surface(measuring_femur(), plain))
    assert measured["prow"]["value"] - reference["prow"].value == pytest.approx(rise_of_boss(), abs=0.6)
    assert rise_of_boss() > 3 and measured["prow"]["given_share"] > 0.9
    assert measured["version"]["value"] == pytest.approx(reference["version"].value, abs=1.5)
    marks = psm.read_points("out/predicted-landmarks.mrk.json").by_name()
    assert list(marks) == list(reference.landmarks) and list(summary["constructed_points"]) == ["head centre"]
    right = psm.Rigid.mirror()(np.array(list(marks.values())))
    assert bumped.closest(right).distances.max() < 0.01
    assert right[0, 2] > plain.vertices[:, 2].max() - 0.5  # the formula, not the place


def test_a_plan_gives_each_before_and_after(folder):
    knee = Slab(with_boss(), UP, 0, 0.3)
    psm.write_volume("knee.nrrd", knee.label_map((1.5, 1.5, 2)))
    measured = run("plan", "femur.h5", "--surface", "knee.nrrd", "--region", "trochlea")[1]
    prow, radius = measured["prow"], measured["head radius"]
    assert prow["value"] - prow["after"]["value"] == pytest.approx(rise_of_boss(), abs=1.0)
    assert radius["value"] == radius["after"]["value"]
    assert "given_share" not in radius


def test_names_from_a_scan_land_where_they_do_on_the_mean(folder, capsys):
    motion = psm.Rigid.random(np.random.default_rng(1)) @ psm.Rigid.mirror()
    bone, model = unseen_femur(), measuring_femur()
    psm.write_surface("scan.stl", bone.transformed(motion))
    psm.write_points("marks.csv", {"groove": motion(bone.closest(trochlea_centre()).points[0])})
    psm.write_points("ring.csv", {f"c{n}": p for n, p in enumerate(motion(ring_on(bone, trochlea_centre(), 21, 8)))})
    Path("own.toml").write_text(
        '"reach" = "distance(groove, fovea)"\n[slip]\nformula = "distance(groove, middle(patch))"'
    )
    options = ["--landmarks", "marks.csv", "--region", "patch=ring.csv", "--measurements", "own.toml"]
    assert main(["name", "femur.h5", *options, "-o", "named.h5"]) == 2 and "give --on" in capsys.readouterr().err
    assert main(["name", "femur.h5", *options, "--on", "scan.stl", "-o", "named.h5"]) == 0
    named = psm.load_model("named.h5")
    assert np.isin(named.regions["patch"], model.regions["trochlea"]).mean() > 0.8
    measured = psm.measure_anatomy(named)
    assert measured["slip"].value < 6 and 380 < measured["reach"].value < 460 and measured["width"].training_range

    psm.write_points("marks.csv", {"fovea": model.mean.vertices[7]})
    moved = psm.name_files("named.h5", "moved.h5", landmarks="marks.csv")
    assert moved.landmarks["fovea"] == pytest.approx(model.mean.vertices[7], abs=1e-3)
    assert psm.measure_anatomy(moved)["reach"].training_range != measured["reach"].training_range
