"""A kind of evidence that the library has never heard of needs no line outside its own file."""

from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.evidence.point_term import PointTerm
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.findings import FindingKind
from support.small_models import femur_example

ONE_VIEW = FindingKind("one-view", "info", "{count} planes were seen from one side.")


@dataclass(frozen=True, eq=False)
class Callipers(Evidence):
    """Planes that touch the bone: each through a point, with its outward normal."""

    kind = "callipers"

    points: np.ndarray
    normals: np.ndarray

    @classmethod
    def bind(cls, items, model):
        (item,) = items
        return CallipersTerm(item, model)


class CallipersTerm(PointTerm):
    rows_each = 1
    slides = True

    def __init__(self, item, model):
        count, self.normals = len(item.points), item.normals
        super().__init__([item], model, item.points, np.arange(count), 0.2, np.zeros(count))

    def axes(self, pose):
        return (self.normals @ pose.rotation)[:, None], np.full((len(self.points), 1), 0.2**2)

    def match(self, shape, stay_within_mm=0.0):
        farthest = (shape.vertices @ (self.normals @ shape.poses[self.frame].rotation).T).argmax(axis=0)
        self.places, self.estimates = psm.Places.at_vertices(farthest), shape.vertices[farthest]

    def findings(self, residuals):
        yield ONE_VIEW(count=len(self.points))


def test_it_conditions_saves_and_reopens(rng, tmp_path):
    model, patient = femur_example()
    pose = psm.Rigid.random(rng)
    truth, marks = patient.surface.transformed(pose), {name: pose(point) for name, point in patient.landmarks.items()}
    normals = rng.standard_normal((30, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    callipers = Callipers(truth.vertices[(truth.vertices @ normals.T).argmax(axis=0)], normals)
    rough = model.condition(psm.Landmarks(marks, sd=4.0), mirror=False)
    posterior = rough.condition(callipers)

    def miss(shape):
        return np.abs((shape.mean.vertices @ normals.T).max(axis=0) - (callipers.points * normals).sum(axis=1)).mean()

    assert miss(posterior) < 0.3 < 1 < miss(rough)
    assert posterior.fit.residuals["callipers"].used.all()
    posterior.save(tmp_path / "posterior.h5")
    reopened = psm.load_model(tmp_path / "posterior.h5")
    assert_allclose(reopened.evidence[1].normals, normals)
    assert_allclose(reopened.normal_sd, posterior.normal_sd, rtol=1e-4)
    assert [(own.code, own.severity, own.values) for own in reopened.fit.findings] == [
        ("one-view", "info", {"count": 30})
    ]
    assert miss(reopened.condition(psm.SurfacePoints(truth.vertices[:3], 0.5))) < 0.3
