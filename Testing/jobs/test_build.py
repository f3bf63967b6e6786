import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.files.images import write_volume
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.jobs.build import build_files
from PosteriorShapeModelLib.jobs.scan_files import find_scans
from support.data import ROOT
from support.raw_scans import femora, torus
from support.small_models import femur_example


@pytest.fixture
def folder(tmp_path):
    for number, scan in enumerate(femora()[1][:3]):
        psm.write_surface(tmp_path / "scans" / f"f{number}.ply", scan.surface)
        psm.write_points(tmp_path / "scans" / f"f{number}.mrk.json", dict(scan.landmarks))
    return tmp_path


def run(*words):
    return main([str(word) for word in words])


def test_a_build_reports_a_stranger_and_resumes_past_a_damaged_cache(folder, capsys):
    psm.write_surface(folder / "scans" / "ring.stl", torus(radius=70, tube=20))
    command = "build", folder / "scans" / "*", "--landmarks", folder / "scans", "--vertices", 600, "-o", folder / "m.h5"
    assert run(*command) == 0
    first = psm.load_model(folder / "m.h5")
    assert first.calibrated and first.rank == 2 and set(first.landmarks) == set(femora()[1][0].landmarks)
    assert "Left out ring" in capsys.readouterr().out
    assert "data:image/png" in (folder / "m.h5.left-out.html").read_text("utf-8")

    damaged = next((folder / "m.h5.cache").glob("fit-*"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert run(*command) == 0
    assert "Registering" in capsys.readouterr().err.splitlines()  # with more than one scan, their number follows
    assert np.array_equal(psm.load_model(folder / "m.h5").mean.vertices, first.mean.vertices)


def spoil(folder, fault):
    scan, mesh, marks = femora()[1][1], folder / "scans" / "f1.ply", folder / "scans" / "f1.mrk.json"
    if fault in ("empty", "truncated"):
        mesh.write_bytes(mesh.read_bytes()[: 5000 * (fault == "truncated")])
    elif fault in ("metres", "centimetres"):
        marks.unlink()
        psm.write_surface(mesh, scan.surface.with_vertices(scan.surface.vertices / (1000 if fault == "metres" else 10)))
    elif fault == "names":
        for number, other in enumerate(femora()[1][:2]):
            renamed = {f"{number} {name}": point for name, point in other.landmarks.items()}
            psm.write_points(folder / "scans" / f"f{number}.mrk.json", renamed)
    elif fault == "one off":
        psm.write_points(marks, {**scan.landmarks, "fovea": scan.landmarks["fovea"] + 300})
    else:
        factor = {"RAS": (-1, -1, 1), "landmarks in metres": 0.001}[fault]
        psm.write_points(marks, {name: point * factor for name, point in scan.landmarks.items()})


@pytest.mark.parametrize(
    "fault, file, cause",
    [
        ("empty", "f1.ply", "empty"),
        ("truncated", "f1.ply", ""),
        ("metres", "f1.ply", "in metres"),
        ("centimetres", "f1.ply", "times the size"),
        ("names", "f1.mrk.json", "pair by name"),
        ("one off", "f1.mrk.json", "'fovea' lies"),
        ("RAS", "f1.mrk.json", "LPS and RAS"),
        ("landmarks in metres", "f1.mrk.json", "in metres"),
    ],
)
def test_bad_input_is_refused_before_registration(folder, capsys, fault, file, cause):
    spoil(folder, fault)
    assert run("build", folder / "scans", "--landmarks", folder / "scans", "-o", folder / "m.h5") == 2
    progress, message = capsys.readouterr().err.split("psm: ")
    assert f"{file}: " in message and cause in message
    assert all(line.startswith("Checking") for line in progress.splitlines())
    assert [path.name for path in folder.iterdir()] == ["scans"]


def test_an_output_cannot_replace_an_input(folder):
    with pytest.raises(psm.InputError, match="input"):
        build_files(folder / "scans", folder / "scans" / "f0.ply")


def test_what_a_shell_finds_beside_the_scans_is_passed_over(folder):
    (folder / "scans" / "m.h5.cache").mkdir()
    (folder / "scans" / "m.h5").touch()
    assert list(find_scans(sorted((folder / "scans").iterdir()))) == ["f0", "f1", "f2"]


def test_one_folder_for_each_patient_gives_distinct_names(tmp_path):
    for patient in "ab":
        psm.write_surface(tmp_path / patient / "femur.stl", torus(8, 4))
    assert list(find_scans(tmp_path / "*" / "femur.stl")) == ["a/femur", "b/femur"]
    assert list(find_scans([tmp_path / "a", tmp_path / "b"])) == ["a/femur", "b/femur"]


def test_scans_in_correspondence_keep_their_vertices_and_take_variables(tmp_path, rng):
    bones = psm.synthetic_femora(12, rng, vertices=500)
    for number, bone in enumerate(bones):
        psm.write_surface(tmp_path / "scans" / f"{number:02}.vtp", bone.surface.transformed(psm.Rigid.random(rng)))
    (tmp_path / "t.csv").write_text("id,height\n" + "".join(f"{n:02},{b.height_cm}\n" for n, b in enumerate(bones)))
    model = build_files(
        tmp_path / "scans", tmp_path / "m.h5", in_correspondence=True, variables=tmp_path / "t.csv"
    ).model
    assert np.allclose(
        model.variances,
        psm.train_model([b.surface.vertices for b in bones], model.mean.triangles, calibrate=False).variances,
        rtol=1e-3,
    )
    tall, short = (model.condition(psm.Variables(height=cm)).mean.size for cm in (185, 155))
    assert tall > 1.05 * short


def test_a_table_of_no_use_is_refused_before_any_scan_is_read(tmp_path):
    (tmp_path / "scans").mkdir()
    for number in range(8):
        (tmp_path / "scans" / f"{number}.stl").write_text("not a mesh")
    (tmp_path / "t.csv").write_text("id,group,age\n" + "".join(f"{n},treated,{n if n < 3 else ''}\n" for n in range(8)))
    with pytest.raises(psm.InputError, match="'group' is the same for everyone; 'age' is known for 3"):
        build_files(tmp_path / "scans", tmp_path / "m.h5", variables=tmp_path / "t.csv")


def test_structures_become_regions_that_lie_on_their_own_labels(tmp_path, rng):
    x, y, z = np.mgrid[-20:20, -14:14, -12:12]
    for number in range(3):
        a, b = rng.uniform(0.9, 1.1, 2)
        first = ((x + 9) / (9 * a)) ** 2 + ((y - 0.04 * (x + 9) ** 2) / 7) ** 2 + (z / 5) ** 2 < 1
        second = ((x - 9) / 6) ** 2 + ((y - 4) / (5 * b)) ** 2 + ((z - 3) / 7) ** 2 < 1
        labels = Volume((first + 2 * second).astype(np.uint8), psm.Rigid.random(rng).matrix)
        write_volume(tmp_path / "scans" / f"{number}.nrrd", labels)
    built = build_files(tmp_path / "scans", tmp_path / "m.h5", structures={"a": 1, "b": 2}, vertices=600)
    model, found = psm.load_model(tmp_path / "m.h5"), built.correspondence
    assert len(model.mean.vertices) == 600 and not found.mirrored
    for name, shape in zip(found.names, found.shapes, strict=True):
        for region, label in (("a", 1), ("b", 2)):
            truth = psm.read_surface(tmp_path / "scans" / f"{name}.nrrd", segment=label)
            assert truth.closest(shape[model.regions[region]]).distances.mean() < 0.02


def test_a_script_without_a_main_guard_runs_once(folder):
    (folder / "script.py").write_text(
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); print('started')\n"
        "from PosteriorShapeModelLib import read_surface\n"
        "from PosteriorShapeModelLib.training.build import build_model\n"
        "print(build_model([read_surface(f'scans/f{n}.ply') for n in (0, 1)], vertices=300).rank)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["started", "1"]


def test_a_model_without_training_shapes_is_calibrated_on_raw_scans(folder, capsys):
    bare = replace(femur_example()[0], residual=None, scores=None, variables=None).with_description(calibration=None)
    bare.save(folder / "bare.h5")
    assert run("calibrate", folder / "bare.h5", "-o", folder / "m.h5") == 2
    assert "does not hold its training shapes" in capsys.readouterr().err
    assert run("calibrate", folder / "bare.h5", folder / "scans", "-o", folder / "m.h5") == 0
    model, scan = psm.load_model(folder / "m.h5"), femora()[1][5]
    points = scan.surface.vertices[:: len(scan.surface.vertices) // 60]
    posterior = model.condition(psm.Landmarks(dict(scan.landmarks)), psm.SurfacePoints(points, 0.2))
    assert model.calibrated
    assert np.mean(scan.surface.closest(posterior.mean.vertices).distances < 1.96 * posterior.normal_sd) > 0.85


def test_a_statismo_model_is_calibrated_on_its_own_scores(data, tmp_path):
    assert run("calibrate", data / "models" / "statismo-mandibles.h5", "-o", tmp_path / "m.h5") == 0
    assert "leaving out each of 15" in psm.load_model(tmp_path / "m.h5").description.calibration
