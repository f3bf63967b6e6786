"""`psm complete`, `psm info` and `psm batch`, from files to files."""

import csv
import errno
import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.jobs.output_folder import sole_writer
from support.data import ROOT
from support.small_models import femur_example, noisy_points

WITHOUT_SCENE = ["--only", "mean.vtp,posterior.h5,summary.json,report.html"]


@pytest.fixture
def folder(tmp_path, monkeypatch, rng):
    model, patient = femur_example()
    monkeypatch.chdir(tmp_path)
    model.save("femur.h5")
    psm.write_points("gaël 1.mrk.json", patient.landmarks)
    psm.write_points("points.csv", {f"p{k}": p for k, p in enumerate(noisy_points(patient.surface, 30, rng))})
    return tmp_path


def complete(*options):
    return main(["complete", "femur.h5", "-o", "out", *options])


def test_the_output_folder(folder, capsys):
    asked = ["--distance", "fovea", "medial condyle", "--sphere", "head", "--target", "head", "--tolerance", "0.5"]
    only = [] if find_spec("slicer") else WITHOUT_SCENE
    assert complete("--landmarks", "gaël 1.mrk.json", "--points", "points.csv", *asked, *only) == 0
    model, patient = femur_example()
    expected = model.condition(
        psm.Landmarks(patient.landmarks), psm.SurfacePoints(psm.read_points("points.csv").points)
    )
    reader = vtkXMLPolyDataReader()
    reader.SetFileName("out/mean.vtp")
    reader.Update()
    np.testing.assert_allclose(
        vtk_to_numpy(reader.GetOutput().GetPoints().GetData()), expected.mean.vertices, atol=0.01
    )
    np.testing.assert_allclose(
        vtk_to_numpy(reader.GetOutput().GetPointData().GetArray("NormalSD")), expected.normal_sd, rtol=0.01
    )
    np.testing.assert_allclose(psm.load_model("out/posterior.h5").normal_sd, expected.normal_sd, rtol=0.01)
    summary = json.loads((folder / "out/summary.json").read_text(encoding="utf-8"))
    assert summary["inputs"]["landmarks"] == "gaël 1.mrk.json" and summary["mirrored"] is False
    assert summary["sigma_mm"]["points"] == pytest.approx(0.5, abs=0.25)
    assert summary["measurements"][0]["value"] == pytest.approx(
        psm.measure_distance(expected, "fovea", "medial condyle").value, abs=0.01
    )
    assert summary["next_point"]["advice"] in capsys.readouterr().out
    report = (folder / "out/report.html").read_text(encoding="utf-8")
    assert report.count("data:image/png") == 4 and "synthetic" in report and "head radius" in report
    assert only or (folder / "out/scene.mrb").stat().st_size > 10_000


def test_a_posterior_file_is_a_model(folder):
    assert complete("--landmarks", "gaël 1.mrk.json", "--only", "posterior.h5") == 0
    assert main(["complete", "out/posterior.h5", "--points", "points.csv", "--only", "posterior.h5", "-o", "more"]) == 0
    assert (
        psm.load_model("more/posterior.h5").normal_sd.mean() < 0.7 * psm.load_model("out/posterior.h5").normal_sd.mean()
    )
    assert [path.name for path in (folder / "more").glob("[!.]*")] == ["posterior.h5"]


def test_names_stay_text_in_the_report(folder):
    model, patient = femur_example()
    name = "<script>$x_$"
    model.with_landmark(name, model.landmarks["fovea"]).with_description(name=name).save("femur.h5")
    psm.write_points("odd.mrk.json", {**patient.landmarks, name: patient.landmarks["fovea"]})
    assert complete("--landmarks", "odd.mrk.json", "--only", "report.html") == 0
    report = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "<script>" not in report and "&lt;script&gt;$x_$" in report


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "empty"),
        ("fovea,0,0,0\nlesser trochanter,0,0,70", "2 landmarks cannot fix the pose"),
        ("fovea,0,0,0\nlesser trochanter,0,0,70\nmedial condyle,0,0,400", "collinear"),
        ("fovea,0,0,0\nlesser trochanter,0.03,0,0.06\nmedial condyle,0,0.02,0.4", "metres"),
        ("fovea,0,0,0\nelbow,30,0,60\nmedial condyle,0,20,400", "cannot fix the pose.*no such landmark: elbow"),
        ("fovea,0,0,0\nlesser trochanter,nan,0,60\nmedial condyle,0,20,400", "line 2|NaN|nan"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(folder, capsys, rows, cause):

    (folder / "bad.csv").write_text(rows)
    assert complete("--landmarks", "bad.csv") == 2
    assert re.fullmatch(f"psm: bad.csv: [^\n]*({cause})[^\n]*\n", capsys.readouterr().err)
    assert not (folder / "out").exists()


def test_output_never_overwrites_an_input(folder, capsys):
    assert complete("--landmarks", "gaël 1.mrk.json", "--only", "posterior.h5") == 0
    before = (folder / "out/posterior.h5").read_bytes()
    assert main(["complete", "out/posterior.h5", "--points", "points.csv", "-o", "out"]) == 2
    assert "is an input" in capsys.readouterr().err and (folder / "out/posterior.h5").read_bytes() == before


def test_a_full_disk_leaves_the_earlier_folder_whole(folder, capsys, monkeypatch):
    assert complete("--landmarks", "gaël 1.mrk.json", "--only", "mean.vtp,summary.json") == 0
    before = {path.name: path.read_bytes() for path in (folder / "out").iterdir()}

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("PosteriorShapeModelLib.jobs.outcome.write_text", no_room)
    assert complete("--landmarks", "gaël 1.mrk.json", "--points", "points.csv", "--only", "mean.vtp,summary.json") == 2
    assert "summary.json: No space left" in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in (folder / "out").iterdir()} == before


def test_info(folder, capsys):
    assert main(["info", "femur.h5", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["modes"], summary["training_shapes"], summary["synthetic"]) == (23, 24, True)
    assert main(["info", "femur.h5"]) == 0
    assert "by leaving out each of 24 training shapes" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    script = "import sys; from PosteriorShapeModelLib.cli.main import *; build_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "False"


def test_a_batch_reports_bad_cases_and_skips_finished_ones(folder, capsys, rng):
    marks = femur_example()[1].landmarks

    def write_case(name, scale):
        motion = psm.Rigid.random(rng)
        psm.write_points(f"cases/{name}.csv", {n: motion(scale * p) for n, p in marks.items()})

    def run():
        options = ["--landmarks", "cases", "--distance", "fovea", "medial condyle", "--only", "mean.vtp", "-o", "all"]
        status = main(["batch", "femur.h5", *options])
        with open("all/cases.csv", encoding="utf-8-sig", newline="") as file:
            return status, {row["case"]: row for row in csv.DictReader(file)}, capsys.readouterr().out

    for name, scale in (("=a", 1.0), ("b", 0.001), ("c", 1.05)):
        write_case(name, scale)
    status, rows, _ = run()
    assert status == 1 and list(rows) == ["'=a", "b", "c"] and "metres" in rows["b"]["error"]
    lengths = [float(rows[name]["distance fovea – medial condyle, mm"]) for name in ("'=a", "c")]
    assert lengths[1] / lengths[0] == pytest.approx(1.05, abs=0.003)

    write_case("b", 1.0)
    (folder / "all/c/mean.vtp").unlink()
    status, again, said = run()
    assert status == 0 and "3 of 3 cases are done, 1 of them earlier" in said
    assert again["'=a"] == rows["'=a"] and (folder / "all/c/mean.vtp").exists()

    write_case("c", 0.001)
    assert run()[0] == 1 and not (folder / "all/c/mean.vtp").exists()


def test_a_batch_reruns_in_its_input_folder_and_keeps_what_is_current(folder, capsys):
    psm.write_points("cases/a.csv", femur_example()[1].landmarks)
    for only, earlier in (("mean.vtp", 0), ("summary.json", 0), ("mean.vtp,summary.json", 1)):
        assert main(["batch", "femur.h5", "--landmarks", "cases", "--only", only, "-o", "cases"]) == 0
        assert f"1 of 1 cases are done, {earlier} of them earlier" in capsys.readouterr().out
        assert (folder / "cases/a/mean.vtp").exists()


def test_another_patients_graft_does_not_stay_beside_a_new_result(folder, capsys):
    (folder / "out").mkdir()
    (folder / "out/missing.stl").write_text("solid")
    assert complete("--landmarks", "gaël 1.mrk.json") == 2
    assert "missing.stl: this is from another job" in capsys.readouterr().err


def test_only_leaves_no_earlier_patients_files_beside_new_ones(folder, capsys):
    assert complete("--landmarks", "gaël 1.mrk.json", "--only", "mean.vtp", "--only", "summary.json") == 0
    assert complete("--landmarks", "gaël 1.mrk.json", "--only", "mean.vtp") == 0
    for other in (["--points", "points.csv"], ["--landmark-sd", "3"]):
        assert complete("--landmarks", "gaël 1.mrk.json", *other, "--only", "mean.vtp") == 2
        assert "summary.json: this is from another job" in capsys.readouterr().err


def test_a_batch_is_refused_at_once_if_its_table_cannot_be_its_own(folder, capsys):
    psm.write_points("cases/a.csv", femur_example()[1].landmarks)
    with sole_writer(folder / "all"):
        assert main(["batch", "femur.h5", "--landmarks", "cases", "-o", "all"]) == 2
    assert "another run is writing" in capsys.readouterr().err
    psm.write_points("cases/Cases.csv.mrk.json", femur_example()[1].landmarks)
    assert main(["batch", "femur.h5", "--landmarks", "cases", "-o", "all"]) == 2
    assert "Cases.csv.mrk.json: its results would take the place of the table" in capsys.readouterr().err
    assert not (folder / "all").exists()


def test_one_core_or_two_give_the_same_bytes(folder, rng):
    np.savetxt("many.csv", noisy_points(femur_example()[1].surface, 400, rng), delimiter=",")
    command = [sys.executable, "-m", "PosteriorShapeModelLib", "complete", folder / "femur.h5", "--only", "mean.vtp"]
    command += ["--landmarks", folder / "gaël 1.mrk.json", "--points", folder / "many.csv"]
    for threads in "12":
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": threads}
        subprocess.run([*command, "-o", folder / threads], cwd=ROOT, env=environment, check=True)
    assert (folder / "1/mean.vtp").read_bytes() == (folder / "2/mean.vtp").read_bytes()
