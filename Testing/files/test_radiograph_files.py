import json

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.files.radiographs import geometry_in
from support.femur_views import femur_views, write_view
from support.simulated_radiographs import write_dicom
from support.small_models import femur_example

(AP, AP_LINE, AP_IMAGE, AP_CLICKS, AP_BALL), (SIDE, SIDE_LINE, *_) = femur_views()
PLAIN = {"pixel_mm": 0.2, "source_distance_mm": 1100, "view": "AP", "outline": [[[1, 2], [3, 4]]]}


@pytest.mark.parametrize("name", ["ap.png", "ap.TIF", "IM0001"])
def test_every_format_gives_the_same_pixels(name, tmp_path):
    (tmp_path / "images").mkdir()
    if "." in name:
        sitk.WriteImage(sitk.GetImageFromArray(AP_IMAGE), tmp_path / "images" / name)
    else:
        write_dicom(tmp_path / "images" / name, AP_IMAGE, AP)
    view = psm.read_radiograph(write_view(tmp_path / "ap.json", **PLAIN, image=f"images\\{name}"))
    np.testing.assert_allclose(view.image.values, AP_IMAGE * (65535 / 4095), atol=1)
    assert (view.pixel_mm, view.source_distance_mm, view.snap) == (0.2, 1100, False)


def test_a_dicom_header_gives_the_geometry(tmp_path):
    write_dicom(tmp_path / "side.dcm", AP_IMAGE, SIDE)
    ball = {"centre": [50, 60], "diameter_px": 40, "diameter_mm": 25}
    view = psm.read_radiograph(write_view(tmp_path / "side.json", image="side.dcm", ball=ball, outline=None))
    assert (view.pixel_mm, view.source_distance_mm, view.view, view.snap) == (0.7, 1000, "lateral", True)
    assert view.depth.mm == pytest.approx(1000 * 25 / (40 * 0.7))


def test_only_a_measured_magnification_is_taken_from_a_header():
    tags = {"0018|1164": "0.15\\0.15", "0028|0030": "0.125\\0.125", "0018|1114": "1.2", "0018|1110": "0"}
    assert geometry_in(tags | {"0028|0a02": "GEOMETRY"}) == {"pixel_mm": 0.15}
    assert geometry_in(tags | {"0028|0a02": "FIDUCIAL"})["magnification"] == pytest.approx(1.2)
    assert geometry_in({"0018|5101": "LL"}) == {"view": "lateral"} and not geometry_in({"0018|5101": "LLD"})
    for wrong, cause in (({"0018|1164": "0.15\\0.2"}, "not square"), ({"0008|0060": "CT"}, "no radiograph")):
        with pytest.raises(psm.InputError, match=cause):
            geometry_in(wrong)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"source_distance_mm": None}, "needs a projection"),
        ({"source_distance_mm": 1.1}, "from 50 to 20000"),
        ({"pixel_mm": 143}, "pixel_mm must be"),
        ({"pixel_mm": True}, "pixel_mm must be"),
        ({"view": "skyline"}, "must be one of"),
        ({"outlines": []}, "write 'outline'"),
        ({"outline": [[[1, 2, 3]]]}, "polyline 1"),
        ({"outline": [[[1, 2], [3, float("nan")]]]}, "polyline 1"),
        ({"outline": [[[0, 0]] * 200_001]}, "the limit is 200,000"),
        ({"landmarks": [[1, 2]]}, "must map names"),
        ({"projection": np.eye(4)}, "three rows of four"),
        ({"projection": np.eye(4)[[0, 1, 3]]}, "no point source"),
        ({"ball": 25}, "diameter_px"),
        ({"known_length": {"from": [1, 1], "to": [1, 1], "mm": 9}}, "two pixels apart"),
        ({"known_length": {"from": [1, 1], "to": [1, 150], "mm": 2.5}}, "times as large"),
        ({"image": "gone.png"}, "gone.png: there is no such file"),
        ({"image": "cut.png"}, "cut.png: the image is cut short"),
        ({"flipped": "yes"}, "flipped must be"),
        ({"markups": []}, "points in space"),
        ({"image": "clear.png"}, "clear.png: .* without transparency"),
        ({"snap": True}, "needs an image"),
    ],
)
def test_mistakes_are_named(change, cause, tmp_path):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    Image.new("LA", (9, 9)).save(tmp_path / "clear.png")
    with pytest.raises(psm.InputError, match=f"view.json: .*{cause}"):
        psm.read_radiograph(write_view(tmp_path / "view.json", **PLAIN | change))


def test_the_command_takes_an_image_and_an_outline(tmp_path):
    model, patient = femur_example()
    model.save(tmp_path / "femur.h5")
    sitk.WriteImage(sitk.GetImageFromArray(AP_IMAGE), tmp_path / "ap.png")
    first = write_view(tmp_path / "ap.json", projection=AP.projection, image="ap.png", landmarks=AP_CLICKS)
    second = write_view(tmp_path / "side.json", projection=SIDE.projection, outline=SIDE_LINE)
    arguments = [
        "--radiograph",
        first,
        "--radiograph",
        second,
        "--distance",
        *list(AP_CLICKS)[::3],
        "-o",
        tmp_path / "out",
    ]
    assert not main(
        ["complete", *map(str, [tmp_path / "femur.h5", *arguments]), "--only", "mean.vtp,summary.json,report.html"]
    )
    assert patient.surface.closest(psm.read_surface(tmp_path / "out" / "mean.vtp").vertices).distances.mean() < 0.6
    summary = json.loads((tmp_path / "out" / "summary.json").read_bytes())
    assert summary["radiographs"][0]["edge_share"] > 0.8 and summary["radiographs"][1]["edge_share"] is None
    np.testing.assert_allclose(summary["radiographs"][1]["projection"], SIDE.projection, rtol=1e-6, atol=1e-6)
    true = np.linalg.norm(np.subtract(*(patient.landmarks[name] for name in list(AP_CLICKS)[::3])))
    assert summary["measurements"][-1]["low"] < true < summary["measurements"][-1]["high"]
    assert (tmp_path / "out" / "report.html").read_text(encoding="utf-8").count("red outline follows") == 4
