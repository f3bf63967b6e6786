"""From the user's event to the updated node, on a model of real femora with 20,000 vertices.

The real panel code runs on the tests' stand-in for the application. Drawing the views is not included.
"""

import time

import numpy as np
from common import bones, kept, print_table
from vtkmodules.vtkFiltersModeling import vtkLinearSubdivisionFilter

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.polydata import from_polydata, to_polydata
from support.application.host import application
from support.application.nodes import point_list
from support.application.user import User

REPEATS = 60


def subdivided(surface):
    finer = vtkLinearSubdivisionFilter()
    finer.SetInputData(to_polydata(surface))
    finer.Update()
    return from_polydata(finer.GetOutput())


def fine_model(femora):
    """Of all bones but the first, with each triangle cut in four."""
    shapes = [subdivided(femora.template.with_vertices(shape)) for shape in femora.shapes[1:]]
    landmarks = {name: Landmark(shapes[0].closest(point).places) for name, point in femora.landmarks(1).items()}
    return psm.train_model([shape.vertices for shape in shapes], shapes[0].triangles, landmarks=landmarks)


def measured(app, label, target, event):
    """Processor time, so that other work on the machine does not count."""
    times = []
    for step in range(REPEATS + 1):
        start = time.process_time()
        event(np.sin(step / 5) + 1.01)
        updated = time.process_time()
        app.settle()
        times.append((updated - start, time.process_time() - updated))
    node, panel = 1000 * np.array(times[1:]).T
    return label, f"{np.median(node):.1f}", f"{np.quantile(node, 0.95):.1f}", target, f"{np.median(panel):.1f}"


def main():
    femora = bones("femur-smir50")
    model = kept("femur-smir50/fine-model", lambda: fine_model(femora))
    app = application()
    logic, user = app.open_module().logic, User(app)
    logic.models.use(model)
    logic.complete(landmarks := point_list(femora.landmarks(0)))
    origin = np.array(landmarks.GetNthControlPointPosition(0))

    def drag(amount):
        landmarks.SetNthControlPointPosition(0, *(origin + amount))

    rows = [measured(app, "drag one of 6 landmarks", "30", drag)]
    user.unfold("What can still vary")
    sliders = user.panel.sections["modes"].sliders
    rows.append(measured(app, "move slider 1", "5", sliders[0].setValue))
    rows.append(measured(app, "move slider 10", "5", sliders[9].setValue))
    logic.modes.arrows = True
    rows.append(measured(app, "move a slider, with arrows", "", sliders[0].setValue))
    logic.modes.arrows = False
    rows.append(measured(app, "drag a landmark while a slider is moved", "", drag))
    user.click("Reset")
    logic.result.envelope = True
    rows.append(measured(app, "drag a landmark, with the envelope", "", drag))
    logic.result.envelope = False
    scan = femora.scan(0)
    logic.evidence.points = point_list(scan.positions_at(scan.random_places(50, np.random.default_rng(0))))
    rows.append(measured(app, "drag a landmark, with 50 surface points", "", drag))
    print(f"{len(model.mean.vertices):,} vertices, {model.rank} modes\n")
    print_table(
        ("event", "median (ms)", "95th percentile (ms)", "target (ms)", "panel's refresh afterwards (ms)"), rows
    )


if __name__ == "__main__":
    main()
