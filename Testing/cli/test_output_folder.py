"""The folder of a job's results: one case, whole, under the rules of Windows too."""

import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.atomic import write_text
from PosteriorShapeModelLib.jobs.output_folder import OutputFolder
from support.data import ROOT

NAMES = ("mean.vtp", "residuals.csv")


def writers(text):
    return dict.fromkeys(NAMES, lambda path: path.write_text(text))


def write(folder, text, only=None):
    OutputFolder.checked(folder, NAMES, only, [], text).write(writers(text))


def results(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.name != ".done.json"}


def test_a_file_that_is_open_elsewhere_leaves_all_earlier_results(tmp_path, monkeypatch):
    write(tmp_path, "earlier")
    held, replace = tmp_path / "residuals.csv", os.replace

    def as_on_windows(source, target):
        if held in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "in use", os.fspath(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(PermissionError) as raised:
        write(tmp_path, "later")
    assert raised.value.filename == str(held)
    assert results(tmp_path) == dict.fromkeys(NAMES, "earlier")


def test_results_are_not_staged_in_a_private_folder(tmp_path, monkeypatch):
    """Windows makes a folder of mode 0o700 private, and files that are moved out of it stay so."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path, mode))
    write(tmp_path / "out", "result")
    assert set(modes) == {0o777}


def test_only_adds_to_the_same_case_and_never_to_another(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "first", ["mean.vtp"])
    write(tmp_path, "first", ["residuals.csv"])
    with pytest.raises(InputError, match="residuals.csv: this is from another job, other input"):
        OutputFolder.checked(tmp_path, NAMES, ["mean.vtp"], [], "second")
    assert results(tmp_path) == {**dict.fromkeys(NAMES, "first"), "notes.txt": "mine"}
    write(tmp_path, "second")
    assert results(tmp_path) == {**dict.fromkeys(NAMES, "second"), "notes.txt": "mine"}
    (tmp_path / ".done.json").unlink()
    with pytest.raises(InputError, match="residuals.csv"):
        write(tmp_path, "second", ["mean.vtp"])


def test_a_case_is_known_by_the_content_of_its_input(tmp_path):
    (given := tmp_path / "patient.csv").write_text("first")
    OutputFolder.checked(tmp_path, NAMES, None, [given]).write(writers("first"))
    OutputFolder.checked(tmp_path, NAMES, ["mean.vtp"], [given.rename(tmp_path / "renamed.csv")])
    given.write_text("other")
    with pytest.raises(InputError, match="residuals.csv"):
        OutputFolder.checked(tmp_path, NAMES, ["mean.vtp"], [given])


def test_a_run_that_another_has_overtaken_does_not_mix_with_it(tmp_path):
    slow = OutputFolder.checked(tmp_path, NAMES, ["mean.vtp"], [], "slow")
    write(tmp_path, "quick")
    with pytest.raises(InputError, match="residuals.csv"):
        slow.write(writers("slow"))
    assert results(tmp_path) == dict.fromkeys(NAMES, "quick")


def test_runs_at_once_leave_one_case(tmp_path, monkeypatch):
    replace, pauses = os.replace, iter([0.001, 0.008, 0.003, 0.0, 0.005] * 1000)
    monkeypatch.setattr(os, "replace", lambda *paths: time.sleep(next(pauses)) or replace(*paths))
    with ThreadPoolExecutor(4) as pool:
        for trial in range(8):
            list(pool.map(write, [tmp_path / str(trial)] * 4, "abcd"))
            assert results(tmp_path / str(trial)) in [dict.fromkeys(NAMES, text) for text in "abcd"]


KILLED = """
import os, sys
from PosteriorShapeModelLib.files.atomic import replacing
from PosteriorShapeModelLib.jobs.output_folder import OutputFolder
with replacing(sys.argv[1] + "/model.h5") as temporary:
    temporary.write_text("half")
    OutputFolder.checked(sys.argv[1], ["mean.vtp"], None, []).write({"mean.vtp": lambda path: os._exit(9)})
"""


def test_a_rerun_clears_what_a_killed_run_left(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path], cwd=ROOT).returncode == 9
    assert len(list(tmp_path.glob(".partial-*"))) == 4
    write(tmp_path, "later")
    write_text(tmp_path / "model.h5", "later")
    assert results(tmp_path) == dict.fromkeys([*NAMES, "model.h5"], "later")
