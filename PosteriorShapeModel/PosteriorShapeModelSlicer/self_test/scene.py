"""The main job, checked on the scene of whichever Slicer runs it. It needs no extra package."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import TestCase

import numpy as np
from vtkmodules.vtkCommonTransforms import vtkTransform

from ..logic import Logic
from ..nodes.display import legend_of
from ..nodes.reading import SurfaceSource, points_of


def check_logic(test: TestCase, logic: Logic) -> None:
    """Expects an empty scene."""
    scene = logic.scene

    def drawn() -> np.ndarray:
        return SurfaceSource(logic.result.node).surface().vertices

    logic.models.load_example()
    posterior, node, landmarks = logic.need_posterior(), logic.result.node, logic.evidence.landmarks
    np.testing.assert_allclose(drawn(), posterior.mean.vertices, atol=1e-6)
    misses = np.abs(logic.result.distances())
    test.assertLess(misses.mean(), 0.02 * posterior.mean.size, "the result is far from the true bone")
    test.assertGreater(np.mean(misses < 1.96 * posterior.normal_sd), 0.75, "the uncertainty is too narrow")
    test.assertIn("mm", legend_of(node).GetTitleText())

    name, before = landmarks.GetNthControlPointLabel(0), points_of(landmarks).points[0]
    landmarks.SetNthControlPointPosition(0, *(np.add(landmarks.GetNthControlPointPosition(0), (3, 0, 0))))
    np.testing.assert_allclose(points_of(landmarks).points[0] - before, (-3, 0, 0), atol=1e-6)
    followed = logic.need_posterior().landmarks[name] - posterior.landmarks[name]
    test.assertLess(followed[0], -0.3, "the shape did not follow the landmark")

    unmoved, motion, parent = drawn(), vtkTransform(), scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    landmarks.SetAndObserveTransformNodeID(parent.GetID())
    motion.Translate(0, 0, 40)
    parent.SetMatrixTransformToParent(motion.GetMatrix())
    np.testing.assert_allclose(drawn(), unmoved + (0, 0, 40), atol=0.01)

    logic.modes.move([2.0])
    np.testing.assert_allclose(drawn(), logic.need_posterior().mode(0, 2.0).vertices, atol=1e-3)
    test.assertIs(logic.result.node, node)
    test.assertEqual(logic.export.segmentation().GetSegmentation().GetNumberOfSegments(), 1)

    saved = drawn()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        bundle = str(Path(folder, "self-test.mrb"))
        test.assertTrue(scene.WriteToMRB(bundle))
        scene.Clear(0)
        test.assertIsNone(logic.model)
        test.assertTrue(scene.ReadFromMRB(bundle, True))
    test.assertIsNotNone(logic.posterior, logic.problem)
    np.testing.assert_allclose(drawn(), saved, atol=0.01)
    logic.modes.reset()
