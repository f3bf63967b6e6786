"""Folders of scans and landmarks as people have them."""

import csv
from pathlib import Path

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.files.images import write_volume
from PosteriorShapeModelLib.jobs.build import build_files
from PosteriorShapeModelLib.jobs.point_files import PointFile, find_landmark_files, paired_by_name
from PosteriorShapeModelLib.jobs.scan_files import find_scans
from support.raw_scans import femora
from support.small_models import femur_example


def tps(specimens):
    records = (
        f"LM3={len(points)}\n" + "".join(f"{x} {y} {z}\n" for x, y, z in points) + f"ID={name}\n"
        for name, points in specimens.items()
    )
    return "".join(records)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("s1 s1_old s10_lm", {"s1": "s1", "s10": "s10_lm"}),
        ("S1-landmarks s1_L_lm s100", {"s1": "S1-landmarks", "s1_L": "s1_L_lm"}),
        ("s1_ s2 s3", {"s1": "s1_", "s2_femur": "s2"}),
    ],
)
def test_a_file_goes_to_the_scan_whose_name_it_shares_or_begins_with(files, expected):
    scans = ["s1", "s10", "s1_L", "s2_femur", "s3_L", "s3_R"]
    paired = paired_by_name([PointFile(name, Path(name)) for name in files.split()], scans)
    assert {scan: file.name for scan, file in paired.items()} == expected


def test_two_files_for_one_scan_are_refused():
    with pytest.raises(psm.InputError, match="s1_a: s1_b also pairs with s1"):
        paired_by_name([PointFile(name, Path(name)) for name in ("s1_a", "s1_b")], ["s1"])


def test_whatever_is_read_alone_is_found_in_a_folder(tmp_path):
    for name in ("a.tps", "b.landmarkAscii", "c.xyz", "d", "e/femur.dat"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1 2 3\n")
    (tmp_path / "c.info").write_text("no points")
    (tmp_path / "more.tps").write_text(tps({"f.ply": np.eye(3), "g": np.eye(3)}))
    found = find_landmark_files(tmp_path, [*"abcd", "e/femur", "f", "g/femur", "h"])
    assert [file.specimen or file.path.name for file in found.values()] == [
        *("a.tps", "b.landmarkAscii", "c.xyz", "d", "femur.dat", "f.ply", "g")
    ]
    (tmp_path / "e" / "a.surf").write_text("?")
    with pytest.raises(psm.InputError, match="a.surf: this is an Amira surface"):
        find_scans(tmp_path / "e")


def test_small_specimens_are_built_past_an_empty_mask_and_a_lost_vertex_with_one_tps_file(tmp_path):
    scans, scale = femora()[1][:3], 1.5 / 450
    for number, scan in enumerate(scans):
        surface, lost = scan.surface.with_vertices(scan.surface.vertices * scale), np.zeros_like(scan.surface.vertices)
        lost[7] = np.nan if number == 1 else 0
        psm.write_surface(tmp_path / "scans" / f"s{number}.ply", surface.displaced(lost))
    write_volume(tmp_path / "scans" / "s3.nii.gz", psm.Volume(np.zeros((4, 4, 4), np.uint8), np.eye(4)))
    marks = {f"s{number}": np.array(list(scan.landmarks.values())) * scale for number, scan in enumerate(scans)}
    (tmp_path / "all.tps").write_text(tps(marks))
    built = build_files(tmp_path / "scans", tmp_path / "m.h5", landmarks=tmp_path / "all.tps", vertices=600)
    found = built.correspondence
    assert found.names == ("s0", "s1", "s2") and found.left_out["s3"].reason == "the segmentation is empty"
    assert found.distances.max() < 2 * scale and list(built.model.landmarks) == list("123456")
    assert max(max(own.values()) for own in found.landmark_distances.values()) < 15 * scale
    assert all(any(words in note for note in built.notes) for words in ("s1.ply: 1 of its", "by their numbers"))
    posterior = built.model.condition(psm.read_landmarks(tmp_path / "all.tps", specimen="s0"))
    assert psm.read_surface(tmp_path / "scans/s0.ply").closest(posterior.mean.vertices).distances.mean() < 3 * scale


@pytest.mark.parametrize("options", [{}, {"in_correspondence": True}, {"landmarks": "scans"}])
def test_all_that_stops_a_build_is_listed_at_once(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        psm.write_surface(f"scans/s{number}.ply", femur_example()[0].instance([number]))
    Path("scans/s0.ply").write_text("")
    Path("scans/s3.ply").write_text("ply")
    Path("scans/s1.tps").write_text("LM3=2\n1 2 3\n")
    with pytest.raises(psm.InputError) as raised:
        build_files("scans", "m.h5", **options)
    named = sorted(Path(line.strip().partition(": ")[0]).name for line in str(raised.value).splitlines()[1:])
    assert named == ["s0.ply", *["s1.tps"] * ("landmarks" in options), "s3.ply"]


def test_a_batch_takes_its_cases_from_one_file_and_pairs_points_of_a_like_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, patient = femur_example()
    model.save("femur.h5")
    points = np.array([patient.landmarks[name] for name in model.landmarks])
    Path("all.tps").write_text(tps({"../a": points + 500, "b": points}))
    psm.write_points("sweeps/b_sweep.csv", dict(zip("abcdefghijklmno", patient.surface.vertices[::100], strict=False)))
    assert (
        main(["batch", "femur.h5", "--landmarks", "all.tps", "--points", "sweeps", "--only", "mean.vtp", "-o", "o"])
        == 0
    )
    with open("o/cases.csv", encoding="utf-8-sig") as file:
        rows = {row["case"]: row for row in csv.DictReader(file)}
    assert (
        list(rows) == ["_._a", "b"] and "those of b_sweep" in rows["b"]["notes"] and "by number" in rows["b"]["notes"]
    )
    assert (
        main(["complete", "femur.h5", "--landmarks", "all.tps", "--specimen", "../a", "--only", "mean.vtp", "-o", "a"])
        == 0
    )
    for folder, shift in (("o/_._a", 500), ("a", 500), ("o/b", 0)):
        assert np.abs(psm.read_surface(f"{folder}/mean.vtp").centroid - patient.surface.centroid - shift).max() < 5
