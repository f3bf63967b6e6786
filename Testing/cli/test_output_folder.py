"""The folder of a job's results, under the rules of Windows."""

import errno
import os
from pathlib import Path

import pytest

from PosteriorShapeModelLib.jobs.output_folder import OutputFolder

NAMES = ("mean.vtp", "residuals.csv")


def write(folder, text):
    OutputFolder.checked(folder, NAMES, None, []).write(dict.fromkeys(NAMES, lambda path: path.write_text(text)))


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
    assert {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()} == dict.fromkeys(NAMES, "earlier")


def test_results_are_not_staged_in_a_private_folder(tmp_path, monkeypatch):
    """Windows makes a folder of mode 0o700 private, and files that are moved out of it stay so."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path, mode))
    write(tmp_path / "out", "result")
    assert set(modes) == {0o777}
