"""Jobs behind a launcher, as in the application."""

import os
import sys
import tempfile
import time

import pytest

from PosteriorShapeModelLib.files.surfaces import write_surface
from PosteriorShapeModelSlicer.worker import Worker

# As PythonSlicer of Slicer 5.10 on Windows: Python is its child, and it reads the code page's bytes as UTF-8.
_LAUNCHER = """
import subprocess, sys
arguments = [each.encode("cp1252", "replace").decode("utf-8", "replace") for each in sys.argv[1:]]
sys.exit(subprocess.call([sys.executable, *arguments]))
"""


@pytest.fixture
def scans(bones, tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the launcher's stand-in is a script")
    launcher = tmp_path / "PythonSlicer"
    launcher.write_text(f"#!{sys.executable}{_LAUNCHER}")
    launcher.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    Worker.dismiss()
    folder = tmp_path / "fémurs 骨"
    for number, vertices in enumerate(bones[0].training_shapes[:3]):
        write_surface(folder / f"{number}.vtp", bones[0].mean.with_vertices(vertices))
    yield folder
    Worker.dismiss()


def test_names_reach_the_command_whole(logic, scans):
    job = logic.building.from_folder(scans, output=scans.parent / "modèle.h5", options=["--in-correspondence"])
    assert job.wait().description.name == "modèle"


def test_cancelling_leaves_no_copies_of_the_scans(logic, scans, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    job = logic.building.from_folder(scans.rename(tmp_path / "scans"))
    while not job.progress[2]:
        assert not job.poll()
        time.sleep(0.02)
    job.cancel()
    assert list(temporary.iterdir()) == []
