import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files import points as points_module
from PosteriorShapeModelLib.files.delimited import parse_sheet
from PosteriorShapeModelLib.files.long_lists import regular_points
from PosteriorShapeModelLib.files.point_sheets import points_of_sheet
from PosteriorShapeModelLib.files.points import read_points
from PosteriorShapeModelLib.files.surfaces import read_surface

POINTS = np.random.default_rng(0).normal(0, 90, (330, 3)).round(2)
LAYOUTS = {  # the header, a row, and the factors that give LPS millimetres
    "spaces": ("", "{x}  {y} {z}\n", 1),
    "Excel": ("x,y,z\r\n", "{x},{y},{z}\r\n", 1),
    "pandas": (",x,y,z\n", "{n},{x},{y},{z}\n", 1),
    "names and weights": ("name\tz\ty\tx\tweight\n", "pé {n}\t{z}\t{y}\t{x}\t2\n", 1),
    "RAS in cm, with normals": ("# units: cm\nr,a,s,nx,ny,nz\n", "{x},{y},{z},0,0,1\n", (-10, -10, 10)),
    "decimal commas": ("x;y;z\n", "{x};{y};{z}\n", 1),
}
ODD_LINES = ["", "# note", "Total,1,2,3", " mean,1,2,3", "9999,9999,9999", "7,9999,9999,9999", "nan,nan,nan", "1,2"]
ODD_LINES += [
    "x,y,z",
    "1,2,3,4,5",
    '"a",1,2,3',
    "1;2;3.5",
    "1.234;2;3",
    "1 2 inf",
    "1_0 2 3",
    "a,b\t1\t2\t3\t-",
    "1 2 3\r4",
]


def lines_of(layout):
    header, row, _ = LAYOUTS[layout]
    lines = [header, *(row.format(n=n, x=x, y=y, z=z) for n, (x, y, z) in enumerate(POINTS))]
    return [line.replace(".", ",") for line in lines] if layout == "decimal commas" else lines


@pytest.mark.parametrize("layout", LAYOUTS)
def test_regular_rows_are_read_at_once(layout):
    assert np.array_equal(regular_points("".join(lines_of(layout)), "LPS").points, POINTS * LAYOUTS[layout][2])


@pytest.mark.parametrize("layout", LAYOUTS)
@given(odd=st.sampled_from(ODD_LINES), place=st.sampled_from([5, 310, 331]))
def test_an_odd_line_is_read_as_the_careful_reader_does_or_left_to_it(layout, odd, place):
    lines = lines_of(layout)
    text = "".join([*lines[:place], f"{odd}\n", *lines[place:]])
    if (quick := regular_points(text, "RAS")) is not None:
        careful = points_of_sheet(parse_sheet(text), "RAS")
        assert (quick.names, quick.placed) == (careful.names, careful.placed)
        assert np.array_equal(quick.points, careful.points) and np.array_equal(quick.weights, careful.weights)


@pytest.mark.parametrize(
    "text",
    [
        "Patient 7\nname,x,y,z\n" + "".join(f"p{n},{n},2,3\n\n" for n in range(50)),
        "\r".join(f"{n} 2 3" for n in range(50)),
        json.dumps({"markups": [{"controlPoints": [{"position": [n, 2, 3]} for n in range(50)]}]}, indent=1),
        json.dumps([{"id": f"p{n}", "coordinates": [n, 2, 3]} for n in range(50)]),
        "LM3=50\n" + "1 2 3\n" * 50,
    ],
    ids=["table", "old Mac", "markups", "scalismo", "TPS"],
)
def test_one_point_too_many_is_refused_before_any_is_parsed(text, tmp_path, monkeypatch):
    (path := tmp_path / "points.txt").write_bytes(text.encode())
    assert len(read_points(path, most=50)) == 50
    monkeypatch.delattr(points_module, "specimens_in")
    with pytest.raises(InputError, match=r"points\.txt: the file lists 50 points, and the limit is 49"):
        read_points(path, most=49)


@pytest.mark.parametrize(
    ("suffix", "header", "line"),
    [
        ("obj", "", "v 1 2 x\n"),
        ("off", "OFF\n30 0 0\n", "1 2 x\n"),
        ("ply", "ply\nformat ascii 1.0\nelement vertex 30\nproperty float x\nend_header\n", "x\n"),
    ],
)
def test_a_text_mesh_is_counted_before_its_numbers_are_read(suffix, header, line, tmp_path, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.files.mesh_checks.MOST_VERTICES", 29)
    (path := tmp_path / f"mesh.{suffix}").write_text(header + line * 30)
    with pytest.raises(InputError, match="30 vertices, and the limit is 29"):
        read_surface(path)
