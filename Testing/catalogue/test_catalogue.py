"""The catalogue, on a loopback server. Our own recipes are only read: no test downloads them."""

import io
import json
import socket
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.catalogue.obtaining import address_of, downloaded_into, found_in
from PosteriorShapeModelLib.catalogue.recipe import Recipe, ScanRule, SourceFile, recipe_for
from PosteriorShapeModelLib.catalogue.source_scans import structures_of
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.geometry.connectivity import joined
from PosteriorShapeModelLib.measuring.formulas import names_in, parse
from PosteriorShapeModelLib.progress import silent
from support.small_catalogue import serving, source, write_recipe
from support.small_models import lopsided_egg


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch, own_catalogue):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PSM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        write_recipe(server.address)
        yield server


def download():
    return [path.read_bytes() for path in downloaded_into(Path("got"), recipe_for("small"), silent).values()]


def test_from_the_download_to_a_report_by_the_models_name(server, capsys):
    assert main(["info", "small"]) == 2 and "psm models" in capsys.readouterr().err
    assert main(["models", "get", "small", "-o", "copy.h5"]) == 0
    assert "five synthetic people" in capsys.readouterr().out
    model, bone = psm.load_model("small"), source()[1]
    assert model.calibrated and model.description.side == "right" and len(model.scores) == 5
    assert not set(model.regions["shaft"]) & set(model.regions["knee"])
    assert [path.name for path in Path("home/models").iterdir()] == ["small.h5"]
    assert psm.load_model("copy.h5").description.credit == model.description.credit

    Path("small").mkdir()  # a folder does not hide the name
    psm.write_points("marks.csv", bone.landmarks)
    assert (
        main(["complete", "small", "--landmarks", "marks.csv", "-o", "out", "--only", "summary.json,report.html"]) == 0
    )
    length, radius = json.loads(Path("out/summary.json").read_bytes())["measurements"]
    true_length = np.linalg.norm(bone.landmarks["fovea"] - bone.landmarks["intercondylar notch"])
    assert length["value"] == pytest.approx(true_length, abs=2) and 18 < radius["value"] < 28
    assert length["training_range"][0] - 2 < true_length < length["training_range"][1] + 2
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert "Made by &lt;the tests&gt;" in report and "End to end." in report

    assert main(["models", "get", "small"]) == main(["models"]) == 0
    assert len(server.requests) == 5 and "Small femur, installed" in capsys.readouterr().out


@pytest.mark.parametrize("resumes", [True, False])
def test_an_interrupted_download_goes_on(server, resumes):
    server.resumes, server.breaks_at = resumes, 100_000
    with pytest.raises(psm.InputError, match="broke off"):
        download()
    server.breaks_at = None
    assert download() == list(source()[0].values())
    assert 0 < int(server.requests[1][1]["Range"][6:-1]) <= 100_000
    assert download() and len(server.requests) == 6


def test_only_the_request_is_sent(server, monkeypatch):
    Path("netrc").write_text("default login someone password made-up")
    monkeypatch.setenv("NETRC", "netrc")
    download()
    assert {name for _, headers in server.requests for name in headers} <= {
        *("Host", "User-Agent", "Accept", "Accept-Encoding", "Connection")
    }


@pytest.mark.parametrize("fault, words", [("changed", "checksum"), ("longer", "checksum"), ("gone", "404")])
def test_a_bad_file_gives_one_sentence_and_no_model(server, capsys, fault, words):
    content = server.files["scans/bone 2R.stl"]
    server.files["scans/bone 2R.stl"] = {"changed": content[::-1], "longer": content * 2, "gone": None}[fault]
    assert main(["models", "get", "small"]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert words in message and "bone%202R.stl" in message and not recipe_for("small").installed
    server.files["scans/bone 2R.stl"] = content
    assert download() == list(source()[0].values())


def test_no_connection_and_a_mirror(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        write_recipe(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(psm.InputError, match="no connection.*--from"):
            download()
        monkeypatch.setenv("PSM_MIRROR", server.address)
        assert download() == list(source()[0].values())


def test_a_non_commercial_licence_needs_a_yes(server, monkeypatch, capsys):
    write_recipe(server.address, commercial=False)
    server.files.clear()

    def get(typed, *options):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed or ""))
        monkeypatch.setattr("sys.stdin.isatty", lambda: typed is not None)
        assert main(["models", "get", "small", *options]) == 2
        return capsys.readouterr().err

    assert all("--accept-licence" in get(typed) for typed in (None, "", "n\n")) and not server.requests
    assert "404" in get("Yes\n") and "404" in get(None, "--accept-licence")


def test_a_folder_of_any_layout_takes_the_place_of_the_download(server):
    recipe, files = recipe_for("small"), source()[0]
    for number, (name, content) in enumerate(files.items()):
        path = Path("stick", *"abcd"[:number], "renamed" if number == 1 else Path(name).name)
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    found = found_in("stick", recipe, silent)
    assert [len(scan.triangles) for scan in structures_of(recipe, found)["small"].values()] == [2996] * 5
    path.write_bytes(content[::-1])
    with pytest.raises(psm.InputError, match="bone 5L.stl: the checksum is wrong"):
        psm.get_model("small", source="stick")
    path.unlink()
    with pytest.raises(psm.InputError, match="1 of the 5 files.*bone 5L.stl"):
        psm.get_model("small", source="stick")
    assert not server.requests


@pytest.mark.parametrize("name, parts", [("a.mat", ("Big", "Small")), ("a.stl", (1, 2))])
def test_structures_of_one_file_come_in_lps_and_as_right_bones(name, parts):
    big = lopsided_egg()
    small = big.with_vertices(big.vertices * 0.6 + (90, 10, 0))
    meshes = [
        {"name": n, "mesh": {"vertices": s.vertices, "faces": s.triangles + 1.0}}
        for n, s in zip(("Small", "Big"), (small, big), strict=True)
    ]
    savemat("a.mat", {"B": meshes})
    psm.write_surface("a.stl", joined([small, big]))
    file, rule = SourceFile(name, 0, ""), ScanRule("*", "left", dict(zip(("big", "small"), parts, strict=True)))
    recipe = Recipe(**{**vars(recipe_for("small")), "files": [file], "scans": [rule], "frame": "RAS"})
    found = structures_of(recipe, {file: Path(name)})["small"]["a left"]
    signs = (1, -1, 1) if name == "a.mat" else (-1, 1, 1)  # our STL files state their frame
    assert found.centroid == pytest.approx(small.centroid * signs, abs=1e-3) and found.volume > 0


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("title =", "titel =", "titel"),
        ('"left"', '"L"', "side"),
        ("1R right", "9R", "marked scan"),
        ("600", "6 00", "line 8"),
    ],
)
def test_a_faulty_recipe_is_named(server, old, new, words):
    path = write_recipe(server.address)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(psm.InputError, match=f"small.toml: .*{words}"):
        recipe_for("small")


@pytest.mark.parametrize("name, scans", [("femur", 70), ("tibia", 34), ("hip", 38), ("pelvis", 19), ("talus", 27)])
def test_our_recipes_are_pinned_and_name_all_that_they_use(name, scans):
    recipe = psm.known_recipes()[name]
    assert len(recipe.named_scans) == scans and recipe.commercial_use == ("NC" not in recipe.licence)
    assert all(len(file.sha256) == 64 and len(address_of(file, recipe).split("/")[5]) == 40 for file in recipe.files)
    formulas = [own if isinstance(own, str) else own["formula"] for own in recipe.measurements.values()]
    known = [*recipe.landmarks, *recipe.regions, *recipe.measurements]
    assert len(set(known)) == len(known) and {used for text in formulas for used in names_in(parse(text))} <= set(known)
