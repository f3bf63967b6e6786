import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.correspondence.corresponded import Correspondence
from PosteriorShapeModelLib.jobs.compare import COMPARISON_FILES
from PosteriorShapeModelLib.jobs.variables_table import ScanVariables
from PosteriorShapeModelLib.training.training_record import centroid_sizes
from support.cohorts import EGG, eggs, model_of, named
from support.data import ROOT

NAMES = [f"C{person:02}{side}FE" for person in range(10) for side in "LR"]


@pytest.fixture
def study(tmp_path):
    """The group "<b>$" is a fifth larger."""
    shapes = eggs(20, np.random.default_rng(0)) * np.repeat([1, 1.2] * 5, 2)[:, None, None]
    named(model_of(shapes), NAMES).save(tmp_path / "model.h5")
    rows = [f"C{k:02};{('<b>$', '=a')[1 - k % 2]};{30 + k * k},5;Mrs Private {k}" for k in range(9)]
    (tmp_path / "table.csv").write_text("\n".join(["id;Group;age;remark", *rows]))
    return tmp_path


def compare(folder, *options, model="model.h5"):
    return main(["compare", str(folder / model), *map(str, options), "--permutations=199", "-o", str(folder / "out")])


def test_the_files_tell_one_story(study, capsys):
    only = () if find_spec("slicer") else ("--only", ",".join(name for name in COMPARISON_FILES if name != "scene.mrb"))
    assert compare(study, "--by", "group", "--adjust", "age", "--variables", study / "table.csv", *only) == 0
    out = study / "out"
    summary, page = json.loads((out / "summary.json").read_text("utf-8")), (out / "report.html").read_text("utf-8")
    assert (summary["people"], summary["groups"]) == (9, {"<b>$": 4, "=a": 5})
    assert summary["p"] < 0.05
    assert summary["findings"][0]["values"]["scans"] == ["C09LFE", "C09RFE"]
    assert summary["sentences"][1] in capsys.readouterr().out
    assert "<b>" not in page
    assert page.count("data:image/png") == 4
    assert f",{summary['r_squared']}," in (out / "tests.csv").read_text("utf-8")
    first, second, mean = (psm.read_surface(out / f"{name}.vtp") for name in ("first", "second", "map"))
    assert first.size / second.size == pytest.approx(1.2, abs=0.04)
    listed = np.genfromtxt(out / "map.csv", delimiter=",", names=True, encoding="utf-8-sig")
    np.testing.assert_allclose(
        listed["Difference"], ((second.vertices - first.vertices) * mean.normals).sum(1), 0, 1e-3
    )
    scans = (out / "scans.csv").read_text("utf-8").splitlines()
    assert scans[2].startswith("C00RFE,1,right,1,")
    assert scans[2].endswith(",'=a,30.5")
    assert only or (out / "scene.mrb").stat().st_size


def test_a_model_keeps_its_values_but_no_free_text(study):
    model = psm.load_model(study / "model.h5")
    ScanVariables.read(study / "table.csv", NAMES).linked_to(model).save(study / "linked.h5")
    assert "Private" not in str(psm.load_model(study / "linked.h5").description.records)
    summaries = []
    for name, more in (("linked.h5", []), ("model.h5", ["--variables", study / "table.csv"])):
        assert compare(study, "--by=Group", "--only=summary.json", *more, model=name) == 0
        summaries.append(json.loads((study / "out" / "summary.json").read_text("utf-8"))["tests"])
    assert summaries[0] == summaries[1]


def test_a_model_without_values_asks_for_the_table(study, capsys):
    assert compare(study, "--by=sex", model=ROOT / "Testing" / "fixtures" / "format-1" / "model.h5") == 2
    assert "give their table (--variables)" in capsys.readouterr().err
    assert not (study / "out").exists()


def test_the_scans_sizes_outlast_the_removal_of_size():
    shapes = eggs(8, np.random.default_rng(0)) * np.linspace(1, 2, 8)[:, None, None]
    model = psm.model_from(Correspondence(names=tuple("abcdefgh"), shapes=shapes, template=EGG), remove_size=True)
    np.testing.assert_allclose(centroid_sizes(model), np.sqrt(len(EGG.vertices) * shapes.var(axis=1).sum(axis=1)))
    earlier = replace(model.description, records={"build": {"size_removed": True}})
    with pytest.raises(psm.InputError, match="build it again"):
        psm.compare(replace(model, description=earlier), "size")


def test_a_row_for_each_scan_may_name_the_subject_first(study):
    rows = [f"s{k // 4},{name},{'ab'[k // 4 % 2]}" for k, name in enumerate(NAMES[:8])]
    rows += [f"t{k // 2},{name},{'ab'[k // 2 % 2]}" for k, name in enumerate(NAMES[8:])]
    (study / "long.csv").write_text("\n".join(["subject,scan,group", *rows]))
    result = psm.compare_file(
        study / "model.h5", study / "out", "group", variables=study / "long.csv", only=["tests.csv"]
    )
    assert result.people == 8
