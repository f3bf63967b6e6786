import io
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.report import html
from PosteriorShapeModelLib.report.figures import Scale
from PosteriorShapeModelLib.report.pictures import Tile, picture
from PosteriorShapeModelLib.report.rendering import Layer, arrows, balls, render
from PosteriorShapeModelLib.report.slices import PLANES, Outline, plane_section, slice_picture
from PosteriorShapeModelLib.report.views import View, standard_views
from support.data import ROOT

FRONT = View.facing((0, -1, 0))
WINDOW = np.array([[-10.0, -10], [10, 10]])
AWKWARD = r"<script>alert(1)</script> $\frac{ $ 左 & \"é\""


def square(y, half=5):
    return Surface([[-half, y, -half], [half, y, -half], [half, y, half], [-half, y, half]], [[0, 1, 2], [0, 2, 3]])


def test_a_square_covers_exactly_its_pixels():
    covered = (render([Layer(square(0), "#000000")], FRONT, WINDOW, 2) < 0.5).all(axis=2)
    assert covered[10:30, 10:30].all()
    assert covered.sum() == 400


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_layer_hides_the_farther_and_a_clear_one_only_tints(order):
    def centre(*layers):
        return render(layers[::order], FRONT, WINDOW, 2)[20, 20]

    assert centre(Layer(square(0), "#ff0000"), balls([0, -4, 0], 2, "#0000ff")).argmax() == 2
    assert centre(Layer(square(0), "#ff0000"), balls([0, 4, 0], 2, "#0000ff")).argmax() == 0
    red, green, blue = centre(Layer(square(0), "#ff0000"), Layer(square(-1), "#0000ff", 0.5))
    assert red == pytest.approx(blue) and red > green + 0.3


def test_seen_from_the_front_left_is_on_the_right_and_superior_is_up():
    rows, columns = np.nonzero(render([arrows([0, 0, 0], [8, 0, 8], 0.3, "#000000")], FRONT, WINDOW, 2)[..., 0] < 0.7)
    assert (rows.min(), columns.max()) == pytest.approx((4, 35), abs=2)
    assert (rows.max(), columns.min()) == pytest.approx((20, 20), abs=2)


def test_standard_views_stand_a_shape_upright_in_any_pose(rng):
    pose = Rigid.random(rng)
    ball = balls([0, 0, 0], 1).surface
    for view in standard_views(ball.with_vertices(pose(ball.vertices * (9, 1, 3))))[::2]:
        np.testing.assert_allclose(np.abs(view.axes @ pose.rotation), np.eye(3)[[2, 0, 1]], atol=0.02)
        assert np.linalg.det(view.axes) == pytest.approx(1)


def test_a_scale_ignores_outliers_and_missing_values():
    scale = Scale.of([*np.linspace(-1, 1, 500), 50, np.nan], "mm", signed=True)
    assert (scale.low, scale.high) == pytest.approx((-1, 1), abs=0.02)
    cold, warm = scale.colours([-1, 1])
    assert (cold.argmax(), warm.argmax()) == (2, 0)


def test_any_text_can_title_a_picture():
    panel = Tile([Layer(square(0))], FRONT, AWKWARD, {AWKWARD[20:]: (0, 0, 0)})
    image = imread(io.BytesIO(picture([panel], scale=Scale(0, 1, AWKWARD), width=500)))
    assert image.shape[1] == 500
    assert image[:26].min() < 0.5


def test_a_section_follows_the_surface():
    segments = plane_section(square(2), np.array([1.0, 0, 0]), PLANES["Axial"])
    assert np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).sum() == pytest.approx(10)
    np.testing.assert_allclose([segments.min(axis=(0, 1)), segments.max(axis=(0, 1))], [[-6, -2], [4, -2]])


def test_outlines_lie_over_their_part_of_an_oblique_image(rng):
    grid, centre = Volume(np.zeros((40, 40, 40)), Rigid.random(rng).matrix), np.array([24.0, 17, 22])
    image = grid.with_voxels(
        100.0 + 50 * (np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) - centre, axis=-1) < 5)
    )
    middle = grid.to_lps(centre) + (6, 4, 0)
    outline = Outline(balls(grid.to_lps(centre), 5).surface, "#ff0000")
    png = slice_picture(image, [outline], middle, 14, planes={"": PLANES["Axial"]}, width=400)
    red, green = imread(io.BytesIO(png))[60:-60, 30:-30, :2].transpose(2, 0, 1)
    on_outline, bright = np.argwhere(red > green + 0.5), np.argwhere(green > 0.9)
    np.testing.assert_allclose(np.median(on_outline, axis=0), np.median(bright, axis=0), atol=6)


def test_users_text_stays_text_in_a_page():
    class Reader(HTMLParser):
        tags, text = set(), ""

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag, *dict(attributes)}

        def handle_data(self, data):
            self.text += data

    blocks = [AWKWARD, html.warnings([AWKWARD]), html.facts({AWKWARD: AWKWARD}), html.figure(b"", AWKWARD)]
    reader = Reader()
    reader.feed(html.page(AWKWARD, html.section(AWKWARD, *blocks, html.table([AWKWARD], [[AWKWARD], [1.234]]))))
    assert not any("script" in tag or "é" in tag for tag in reader.tags)
    assert reader.text.count(AWKWARD) == 10
    assert "1.23\n" in reader.text


def test_reading_and_drawing_import_nothing_that_they_do_not_need():
    script = (
        "import sys; from PosteriorShapeModelLib.files import surfaces, points, tables\n"
        "assert not {'scipy', 'SimpleITK', 'h5py', 'matplotlib'} & set(sys.modules)\n"
        "from PosteriorShapeModelLib.report import pictures, rendering\n"
        "pictures.all_round([rendering.balls([0, 0, 0], 1)])\n"
        "assert not [name for name in sys.modules if 'pyplot' in name or 'OpenGL' in name]"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
