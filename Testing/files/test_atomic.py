import os
import subprocess
import sys

import pytest

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.atomic import check_outputs, replacing, write_text
from PosteriorShapeModelLib.files.names import stem_of
from support.data import ROOT

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    target = tmp_path / "fémur gauche.nii.gz"
    write_text(target, "earlier")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        assert temporary.name.endswith(".nii.gz")
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == ["earlier"]


@posix_only
def test_new_files_get_ordinary_permissions_and_old_ones_keep_theirs(tmp_path):
    (tmp_path / "plain").touch()
    write_text(tmp_path / "new", "a")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode
    (tmp_path / "new").chmod(0o640)
    write_text(tmp_path / "new", "b")
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o640


@posix_only
def test_an_input_is_known_under_another_name(tmp_path):
    (tmp_path / "scan.stl").write_text("a")
    (tmp_path / "link.stl").symlink_to(tmp_path / "scan.stl")
    check_outputs([tmp_path / "other.stl"], [tmp_path / "scan.stl", None])
    with pytest.raises(InputError, match="link.stl.*overwritten"):
        check_outputs([tmp_path / "link.stl"], [tmp_path / "scan.stl"])


FULL_DISK = """
import resource, sys, numpy as np
from PosteriorShapeModelLib.files.images import write_volume
from PosteriorShapeModelLib.files.surfaces import write_surface
from PosteriorShapeModelLib.geometry.volume import Volume, surface_of
volume = Volume(np.random.default_rng(0).integers(0, 200, (16, 16, 16), dtype=np.uint8), np.eye(4))
surface = surface_of(volume.with_voxels(volume.voxels > 190))
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for name in sys.argv[1:]:
    try:
        write_surface(name, surface) if "mesh" in name else write_volume(name, volume)
    except OSError as error:
        print(error.filename)
"""


@posix_only
def test_a_full_disk_is_noticed_in_every_format(tmp_path):
    names = [f"mesh.{end}" for end in ("stl", "ply", "vtk", "vtp", "obj")]
    names += [f"image.{end}" for end in ("nrrd", "nii", "nii.gz", "mha")]
    for name in names:
        (tmp_path / name).write_text("earlier")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-B", "-c", FULL_DISK, *names]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split() == names
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == ["earlier"] * len(names)


def test_stems_lose_double_suffixes_and_keep_other_dots():
    assert [stem_of(name) for name in ("a/p.1.NII.GZ", "p.1.seg.nrrd", "p.1.mrk.json", "p.1.stl")] == ["p.1"] * 4
    assert stem_of("fe\u0301mur.ply") == "fémur"
