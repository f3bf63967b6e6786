"""`psm plan` and `psm complete --surface`, from files to files."""

import json
from pathlib import Path

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.files.images import write_volume
from support.fragments import UP, Slab, ring_on, trochlea_centre, unseen_femur, with_bump
from support.small_models import femur_example

FILLED = with_bump(unseen_femur(), trochlea_centre(), 16, 5)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    femur_example()[0].save("femur.h5")
    write_volume("knee.nrrd", Slab(FILLED, UP, 0, 0.25).label_map((1.5, 1.5, 2)))


def arrays_of(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(path)
    reader.Update()
    data = reader.GetOutput().GetPointData()
    return {data.GetArrayName(n): vtk_to_numpy(data.GetArray(n)) for n in range(data.GetNumberOfArrays())}


def test_a_plan_from_a_label_map_and_a_curve(capsys):
    psm.write_points("curve.mrk.json", {f"c{n}": p for n, p in enumerate(ring_on(FILLED, trochlea_centre(), 21, 5))})
    options = ["--region", "curve.mrk.json", "--image", "knee.nrrd", "--crop", "distal", "-o", "out"]
    only = ["--only", "mean.vtp,summary.json,report.html,planned.stl"]
    assert main(["plan", "femur.h5", "--surface", "knee.nrrd", *options, *only]) == 0
    summary, arrays = json.loads(Path("out/summary.json").read_text("utf-8")), arrays_of("out/mean.vtp")
    assert summary["p_value"] < 0.05 and not summary["mirrored"]
    assert summary["region_area_mm2"] == pytest.approx(np.pi * 21**2, rel=0.3)
    assert summary["to_remove"]["depth_mm"] == pytest.approx(5, abs=1.5)
    assert 0 <= summary["to_remove"]["depth_mm"] - arrays["Distance"].max() < 1.2  # the peak lies between vertices
    assert arrays["Predicted"][arrays["Distance"].argmax()] and arrays["ZScore"].max() > 3
    page = Path("out/report.html").read_text("utf-8")
    assert all(words in page for words in ("Is it abnormal?", "± 9 SD", "not a medical device"))
    assert "Remove up to" in capsys.readouterr().out
    assert psm.read_surface("out/planned.stl").closest(trochlea_centre()).distances[0] < 1.5


def test_a_completion_with_its_repaired_surface_and_missing_piece():
    only = ["--only", "mean.vtp,summary.json,report.html,repaired.stl,missing.stl"]
    assert main(["complete", "femur.h5", "--surface", "knee.nrrd", "-o", "out", *only]) == 0
    repaired, missing, given = (psm.read_surface(path) for path in ("out/repaired.stl", "out/missing.stl", "knee.nrrd"))
    assert missing.volume + given.volume == pytest.approx(repaired.volume, rel=0.02)
    assert set(arrays_of("out/mean.vtp")) == {"NormalSD", "Distance", "ZScore", "Predicted"}
    assert 0.2 < json.loads(Path("out/summary.json").read_text("utf-8"))["surface"]["given_share"] < 0.45
    assert "Missing piece" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--region", "elbow"], "no region 'elbow'; its regions are: "),
        (["--region", "absent.mrk.json"], "absent.mrk.json"),
        (["--region", "two.csv"], "two.csv: a closed curve needs at least three"),
        (["--region-segment", "lesion"], "needs the segmentation"),
        (["--crop", "knee"], "femur.h5: the model has no region 'knee'"),
        (["--image", "head.nrrd"], "head.nrrd: the surface lies outside this image"),
    ],
)
def test_bad_input_gets_one_sentence_and_no_folder(options, cause, capsys):
    psm.write_points("two.csv", {"a": (0, 0, 0), "b": (9, 0, 0)})
    write_volume("head.nrrd", Slab(FILLED, UP, 0.8, 1).label_map((4, 4, 4)))
    assert main(["plan", "femur.h5", "--surface", "knee.nrrd", *options, "-o", "out"]) == 2
    assert cause in capsys.readouterr().err and not Path("out").exists()
