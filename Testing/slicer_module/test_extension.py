"""The extension as CMake lays it out, and as Slicer would start it: in a process that knows no checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest
import slicer

from support.application.nodes import point_list
from support.data import ROOT

# -S keeps an editable install of the checkout off the path.
_START = """
import os, sys
from pathlib import Path
from urllib.parse import unquote, urlparse
module_file, *paths = sys.argv[1:]
sys.path += paths
import slicer
from support.application.host import application
before = set(sys.modules)
app = application(Path(module_file))
new = set(sys.modules) - before
heavy = [name for name in new if name.startswith(("scipy", "h5py", "matplotlib", "SimpleITK"))]
heavy += [name for name in new if name.startswith("PosteriorShapeModelLib.") and not name.endswith(".errors")]
assert not heavy, heavy
import PosteriorShapeModelSlicer.panel.panel
app.module.PosteriorShapeModelLogic()
assert "scipy" not in sys.modules, "opening the module waits for scipy; import it where it is used"

sys.modules["h5py"] = sys.modules["matplotlib"] = None  # Slicer has neither
import PosteriorShapeModelLib.training.example as examples
whole = examples.example
examples.example = lambda *_, **__: whole(12, vertices=500)
assert not app.open_module().panel.faults
if (Path(module_file).parent / "PosteriorShapeModelLib").is_dir():
    test = app.module.PosteriorShapeModelTest()
    for check in (test.test_logic, test.test_pages, test.test_naming):
        test.setUp()
        check()
assert Path(unquote(urlparse(app.properties.helpText.split('"')[1]).path).lstrip("/" * (os.name == "nt"))).is_file()
assert not app.errors, app.errors
print(examples.__file__, sys.modules["PosteriorShapeModelSlicer"].__file__, sep="\\n")
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, stand_in = tmp_path_factory.mktemp("build"), ROOT / "Testing" / "support" / "slicer_build"
    cmake = shutil.which("cmake", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
    # The project has nothing to compile, so it should not need a compiler here either.
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(Outer NONE)\nmacro(project)\nendmacro()\n"
        f'add_subdirectory("{ROOT.as_posix()}" extension)\n'
    )
    subprocess.run([cmake, "-S", folder, "-B", folder / "out", f"-DSlicer_DIR={stand_in}"], check=True)
    return folder / "out"


def files_in(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    }


def test_every_file_is_installed_and_only_the_module_lies_on_top(built):
    library = {"PosteriorShapeModelLib" / path for path in files_in(ROOT / "PosteriorShapeModelLib")}
    module = files_in(ROOT / "PosteriorShapeModel") - {Path("CMakeLists.txt")}
    installed = files_in(built / "qt-scripted-modules")
    manual = {"docs" / path for path in files_in(ROOT / "docs")}
    assert installed == library | module | manual
    assert [path.name for path in installed if len(path.parts) == 1] == ["PosteriorShapeModel.py"]
    assert Path("Resources/Icons/PosteriorShapeModel.png") in installed


def test_the_description_follows_the_catalogue_entry(built):
    declared = dict(line.split("=", 1) for line in (built / "declared.txt").read_text("utf-8").splitlines())
    entry = json.loads((ROOT / "Resources" / "PosteriorShapeModel.json").read_text("utf-8"))
    assert all(declared.values()) and declared["UNITTEST"] == "PosteriorShapeModel.py"
    for picture in ("ICONURL", "SCREENSHOTURLS"):
        prefix = f"{entry['scm_url'].removesuffix('.git')}/raw/{entry['scm_revision']}/"
        assert (ROOT / declared[picture].removeprefix(prefix)).is_file()


@pytest.mark.parametrize("installed", [True, False])
def test_it_starts_light_and_passes_its_self_test_without_extra_packages(built, tmp_path, installed):
    folder = built / "qt-scripted-modules" if installed else ROOT / "PosteriorShapeModel"
    packages = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    command = [sys.executable, "-S", "-E", "-B", "-c", _START, folder / "PosteriorShapeModel.py", ROOT / "Testing"]
    done = subprocess.run([*command, *packages], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(Path(line).is_relative_to(folder if installed else ROOT) for line in done.stdout.splitlines())


def dialog_side():
    messages = slicer.vtkMRMLMessageCollection()
    return SimpleNamespace(userMessages=lambda: messages)


def test_models_go_through_slicers_own_dialogs(app, logic, bones, tmp_path):
    writer = app.module.PosteriorShapeModelFileWriter(dialog_side())
    node, path = logic.models.node, str(tmp_path / "femur.h5")
    assert 0 < writer.canWriteObjectConfidence(node) < 0.5
    assert writer.canWriteObjectConfidence(point_list([])) == 0
    assert writer.write({"nodeID": node.GetID(), "fileName": path})
    app.scene.Clear(0)

    reader = app.module.PosteriorShapeModelFileReader(dialog_side())
    assert reader.canLoadFileConfidence(path) > 0.6
    assert reader.load({"fileName": path})
    assert reader.parent.loadedNodes == [logic.models.node.GetID()] and logic.model.rank == bones[0].rank


def test_an_itk_transform_is_left_to_slicer(app, tmp_path):
    import SimpleITK

    SimpleITK.WriteTransform(SimpleITK.AffineTransform(3), path := str(tmp_path / "transform.h5"))
    reader = app.module.PosteriorShapeModelFileReader(dialog_side())
    assert reader.canLoadFileConfidence(path) < 0.5
    assert not reader.load({"fileName": path})
    assert "transform.h5" in reader.parent.userMessages().GetAllMessagesAsString()


def test_other_tools_models_are_recognised(app, data):
    reader = app.module.PosteriorShapeModelFileReader(dialog_side())
    for name in ("scalismo-femur-gp50.h5", "statismo-mandibles.h5"):
        assert reader.canLoadFileConfidence(str(data / "models" / name)) > 0.6
