"""Makes the pictures of the pages on fragments and planning, from synthetic bones. The views need OSMesa."""

import io

import numpy as np
from panel_pictures import IMAGES, User, application, views
from PIL import Image

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.repair import missing_piece, repaired_surface
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.report.figures import Scale
from PosteriorShapeModelLib.report.pictures import Tile, picture
from PosteriorShapeModelLib.report.rendering import ACCENT, GIVEN, PREDICTED, Layer
from PosteriorShapeModelLib.report.views import View
from support.fragments import UP, Slab, trochlea_centre, unseen_femur, with_bump


def save(image, name):
    image.convert("RGB").save(IMAGES / name, optimize=True)


def completion_picture(model, bone):
    fragment = Slab(bone, UP, 0, 0.6).broken(np.random.default_rng(0), cortex_mm=5)
    completion, view = psm.complete_surface(model, fragment), View.facing((0, -1, 0.35))
    repaired, sd = repaired_surface(completion), completion.posterior.normal_sd
    given = [Layer(completion.given, GIVEN), Layer(completion.scan.part(~completion.on_bone), ACCENT)]
    scale = Scale.of(sd, "Standard deviation (mm)")
    shown = {
        "Given": given,
        "Uncertainty": [Layer(completion.posterior.mean, scale.colours(sd))],
        "Repaired": [Layer(repaired)],
        "Missing piece": [Layer(missing_piece(completion, repaired), PREDICTED)],
    }
    panels = [Tile(layers, view, title, around=repaired.vertices) for title, layers in shown.items()]
    save(Image.open(io.BytesIO(picture(panels, scale=scale, width=800, row_height=440))), "fragment.png")


def panel_picture(model, bone):
    app = application()
    from support.application.nodes import model_node

    three_d, plane = views.three_d_view(app, (420, 400)), views.slice_view(app, "Axial", 70, (420, 400))
    three_d.node.SetBackgroundColor(0.13, 0.15, 0.2)
    three_d.node.SetBackgroundColor2(0.13, 0.15, 0.2)
    logic, user = app.open_module().logic, User(app)
    logic.models.use(model)
    logic.planning.crop_model("distal")
    knee = model_node(closed(Slab(with_bump(bone, trochlea_centre(), 18, 4), UP, 0, 0.25).opened()), "Synthetic knee")
    knee.CreateDefaultDisplayNodes()
    knee.GetDisplayNode().SetVisibility3D(False)
    knee.GetDisplayNode().SetVisibility2D(True)
    knee.GetDisplayNode().SetColor(1, 0.8, 0.2)
    user.unfold("Model", "Evidence", closed=True)
    user.unfold("Surface: complete or plan", "Healthy shape of a region")
    user.select("Patient's surface", knee)
    user.choose("Region", "The model's 'trochlea'")
    user.click("Plan")
    user.click("Five modes at ± 3 and ± 9 SD in the slices")
    logic.result.centre_views()
    logic.planning.jump_to_finding()
    user.screenshot(path := IMAGES / "planning-panel.png")
    with Image.open(path) as panel:
        whole = Image.new("RGB", (panel.width + 426, 806), "white")
        whole.paste(panel)
        for row, view in enumerate((three_d, plane)):
            whole.paste(Image.fromarray(view.image()), (panel.width + 6, 406 * row))
    save(whole.point(lambda level: level | 3), "planning-panel.png")


if __name__ == "__main__":
    example = psm.example(24, vertices=4000)[0], unseen_femur(2.5)
    completion_picture(*example)
    panel_picture(*example)
