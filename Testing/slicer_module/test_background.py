"""Steps, the kept worker process, and fits that are too slow for the main thread."""

import os
from functools import partial

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelSlicer.job import Job, command, done
from PosteriorShapeModelSlicer.nodes.voxel_copy import VoxelCopy
from support.application.nodes import point_list, vertices_of, volume_node


def asking(function, *arguments):
    return (yield partial(function, *arguments))


def test_the_worker_is_kept_until_it_dies():
    first = Job("", asking(os.getpid)).wait()
    assert first == Job("", asking(os.getpid)).wait() != done(asking(os.getpid))
    with pytest.raises(RuntimeError, match="stopped"):
        Job("", asking(os._exit, 1)).wait()
    assert Job("", asking(os.getpid)).wait() != first


def test_errors_come_back_as_they_were_raised(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(psm.InputError, match=r"^cut\.h5: "):
        Job("", asking(psm.load_model, "cut.h5")).wait()
    with pytest.raises(psm.InputError, match="--nonsense"):
        Job("", command("evaluate", "cut.h5", "--nonsense", "-o", "out")).wait()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        Job("", asking(divmod, 1, 0)).wait()


def test_a_pose_search_runs_behind_the_panel_and_scripts_wait_for_it(logic, user, bones):
    points = point_list(bones[1].surface.vertices[::12])
    user.select("Surface points", points)
    assert logic.background and "No result yet" in user.text
    user.click("Cancel")
    assert "was cancelled" in user.text

    for shift in (0.5, 1.0):
        points.SetNthControlPointPosition(0, *np.add(points.GetNthControlPointPosition(0), shift))
    assert logic.background
    posterior = logic.posterior
    assert not logic.background and bones[1].surface.closest(posterior.mean.vertices).distances.mean() < 2
    np.testing.assert_allclose(posterior.evidence[0].points[0], bones[1].surface.vertices[0] + (-1.5, -1.5, 1.5))
    np.testing.assert_allclose(vertices_of(logic.result.node), posterior.mean.vertices, atol=1e-3)


def test_closing_the_scene_ends_the_work(app, logic, user, bones):
    user.select("Surface points", point_list(bones[1].surface.vertices[::12]))
    user.click("Load example", wait=False)
    app.scene.Clear(0)
    assert not user.panel.is_busy and logic.model is None


def test_an_image_is_written_once_until_it_changes(app, rng):
    volume = psm.Volume(rng.integers(0, 999, (5, 6, 7), dtype=np.int16), np.diag([1.0, 2, 3, 1]))
    node, copy = volume_node(volume), VoxelCopy()
    file = done(copy.writing(node))
    np.testing.assert_array_equal(file.volume(volume.index_to_lps).voxels, volume.voxels)
    assert done(copy.writing(node)) is file
    node.GetImageData().SetScalarComponentFromFloat(1, 2, 3, 0, -5)
    assert (later := done(copy.writing(node))).volume(volume.index_to_lps).voxels[1, 2, 3] == -5
    copy.discard()
    assert not file.path.exists() and not later.path.exists()
