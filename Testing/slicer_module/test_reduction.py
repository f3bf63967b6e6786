"""Reducing a fracture in the panel and the console."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelSlicer.nodes.reading import SurfaceSource, motion_of
from PosteriorShapeModelSlicer.nodes.writing import put_motion
from support.application.nodes import model_node, shown_in_3d, vertices_of
from support.fractures import broken_femur, miss_of
from support.small_models import femur_example


def test_pieces_slide_into_place_and_follow_one_that_is_fixed(app, logic, user, tmp_path):
    logic.models.use(femur_example()[0])
    fracture, reduction = broken_femur(3), logic.reduction
    nodes = [model_node(surface, name) for surface, name in zip(fracture.pieces, "ABC", strict=True)]
    before = vertices_of(nodes[1]).copy()
    user.task("Reduce a fracture")
    for node in nodes:
        user.field("Add pieces").setCurrentNode(node)
    assert user.tables == [[["A"], ["B"], ["C"]]]
    with pytest.raises(psm.InputError, match="no reduction yet"):
        reduction.fix("B")
    reduction.reduce()
    assert shown_in_3d(app) == ["A (reduced)", "B (reduced)", "C (reduced)"]
    assert [row[:2] for row in user.tables[1]] == [["A", "stays"], ["B", "its faces"], ["C", "its faces"]]
    assert "angulated by" in user.text

    def miss(number, true):
        shown = SurfaceSource(reduction.node_of(number)).surface()
        return np.linalg.norm(shown.vertices - true(fracture.pieces[number].vertices), axis=1).mean()

    assert miss(1, fracture.transforms[1]) < 2
    user.field("Reduced").value = 0
    assert miss(1, psm.Rigid()) < 1e-3
    np.testing.assert_array_equal(vertices_of(nodes[1]), before)
    assert nodes[1].GetParentTransformNode() is None

    # C is the middle piece, or lies beyond it. Whichever is fixed, the end piece goes with the middle one.
    middle, end = sorted(
        (1, 2),
        key=lambda n: np.linalg.norm(fracture.transforms[n](fracture.pieces[n].centroid) - fracture.pieces[0].centroid),
    )
    user.choose("Piece", "ABC"[middle])
    user.click("Move by hand")
    handle = reduction.transform_of(middle)
    assert handle.GetDisplayNode().GetEditorVisibility()
    apart = fracture.transforms[end](fracture.pieces[end].centroid) - fracture.pieces[0].centroid
    shift = psm.Rigid(translation=8 * apart / np.linalg.norm(apart))
    put_motion(handle, wanted := shift @ motion_of(handle))
    assert f"Moved by hand: {'ABC'[middle]}" in " ".join(logic.notes)
    reduction.fix(middle)
    np.testing.assert_allclose(motion_of(handle).matrix, wanted.matrix, atol=1e-6)
    assert (
        miss_of(fracture.pieces[end], reduction.current.pieces[end].transform, shift @ fracture.transforms[end])[0] < 3
    )

    assert app.scene.WriteToMRB(str(tmp_path / "scene.mrb")) and app.scene.ReadFromMRB(
        str(tmp_path / "scene.mrb"), True
    )
    assert list(reduction.fixed) == ["ABC"[middle]] and "Moved by hand" not in " ".join(logic.notes)
    reduction.fraction = 0
    assert miss(end, psm.Rigid()) < 1e-3
    logic.fragment.clear()
    assert not reduction.pieces and app.scene.GetFirstNodeByName("B (reduced)") is None
