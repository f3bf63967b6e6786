import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.point_list import PointList
from PosteriorShapeModelLib.files.points import read_points, write_points

NAMES = ("fovéa", "lesser trochanter")
POINTS = np.array([[1.5, -2.25, 1300.5], [4, 5.125, -6]])
ROWS = "fovéa,1.5,-2.25,1300.5\nlesser trochanter,4,5.125,-6\n"
IN_RAS = "fovéa,-1.5,2.25,1300.5\nlesser trochanter,-4,-5.125,-6\n"
FCSV = "# Markups fiducial file version = 5.6\n# CoordinateSystem = 0\n# columns = id,x,y,z\n"
SPELLINGS = {
    "no header": ROWS,
    "Excel": "\ufeffName,X,Y,Z\r\n" + ROWS.replace("\n", "\r\n") + ",,,\r\n",
    "old Mac": ROWS.replace("\n", "\r"),
    "decimal commas": "sep=;\nname;x;y;z\n" + ROWS.replace(",", ";").replace(".", ","),
    "decimal commas, no header": ROWS.replace(",", ";").replace(".", ","),
    "tabs": ROWS.replace(",", "\t"),
    "aligned with spaces": "name  x y z\n" + ROWS.replace(",", "   "),
    "title and total": "Patient 7, left knee\n\nlabel,x,y,z\n" + ROWS + "Total,5.5,2.875,1294.5\n",
    "typeset": ROWS.replace("-", "−").replace("é", "e\u0301").replace("r t", "r\u00a0t").replace("1300", "1'300"),
    "other order": "z,note,Landmark,y,x\n1300.5,,fovéa,-2.25,1.5\n-6,hard,lesser trochanter,5.125,4\n",
    "pandas": ",x,y,z\n" + ROWS,
    "name last": "1.5,-2.25,1300.5,fovéa\n4,5.125,-6,lesser trochanter\n",
    "centimetres": "name,x [cm],y [cm],z [cm]\nfovéa,.15,-.225,130.05\nlesser trochanter,.4,.5125,-6e-1\n",
    "decimal commas and spaces": "name x y z\n" + ROWS.replace(",", " ").replace(".", ","),
    "longer titles": "name,z_world,y_world,x_world\nfovéa,1300.5,-2.25,1.5\nlesser trochanter,-6,5.125,4\n",
    "unit spelt out": "name,x (centimetres),y in mm,z\n" + ROWS.replace("1.5", ".15").replace(",4", ",.4"),
    "unit in a note": "# Units: cm\nfovéa,.15,-.225,130.05\nlesser trochanter,.4,.5125,-.6\n",
    "frame in a column": "name,x,y,z,frame\n" + IN_RAS.replace("\n", ",ras\n"),
    "header as a comment": "# label,r,a,s\n" + IN_RAS,
    "a column called #": "#,name,x,y,z\n1," + ROWS.replace("\nl", "\n2,l"),
    "prose about the columns": "# each line has a name and x y z\n" + ROWS.replace(",", " "),
    "fcsv with commas unquoted": FCSV + "1,-1.5,2.25,1300.5,0,0,0,1,1,1,0,fovéa,deep, small,node\n"
    "2,-4,-5.125,-6,0,0,0,1,1,1,0,lesser trochanter,,\n",
    "not placed": "name,x,y,z\nnotch,,,\n" + ROWS,
    "RAS columns": "label,r,a,s,defined\nnotch,0,0,0,0\n" + IN_RAS.replace("\n", ",1\n"),
    "RAS comment": "# CoordinateSystem = RAS\n" + IN_RAS,
    "fcsv": FCSV + "1,-1.5,2.25,1300.5,0,0,0,1,1,1,0,fovéa,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,notch,,,0,0\n"
    '3,-4,-5.125,-6,0,0,0,1,1,1,0,lesser trochanter,"a, b",\r,2,0\n',
}


def read(text, tmp_path, name="points é.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_points(tmp_path / name, **options)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(spelling, tmp_path):
    points = read(SPELLINGS[spelling], tmp_path)
    assert points.names == NAMES
    np.testing.assert_allclose(points.points, POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("name,x,y,z\n", "no line holds"),
        ("a,1,2,nan\nb,1,2,3\n", 'line 1: "nan"'),
        ("a,1,2,3o\nb,1,2,3\n", 'line 1: "3o"'),
        ("a,1,2,3\nb,1,2", "line 2"),
        ("name,x,y,z\na,1,5,2,5,3,5\n", "more cells"),
        ('a,"1,234",2.5,3\n', "1.234 or 1234"),
        ("#DIV/0!,2,3\n4,5,6\n", 'line 1: "#DIV/0!"'),
        ("a,1mm,2mm,3mm\nb,1,2,3\n", "line 1 is neither"),
        ("id,x,y\n1,2,3\n", "line 1 is neither"),
        ("name,x_px,y_px,z_px\na,1,2,3\n", "voxels"),
        ("x,y,z,unit\n1,2,3,mm\n1,2,3,cm\n", "several units"),
        ("41,2,3,0.5\n10,5,6,1\n", "add a header"),
        ('{"markups": [{"controlPoints": [{"label": "a", "positionStatus": "defined"}]}]}', '"a" needs three'),
        ("1.5,2,3,4\n2.5,2,3,4\n", "add a header"),
        ("subject,name,x,y,z\n1,a,1,2,3\n2,a,1,2,4\n", "one bone"),
        ('"a,1,2,3\nb,1,2,3\n', "quotation mark|no line"),
        (ROWS.encode("cp1252"), "UTF-8"),
        (ROWS.encode("utf-16"), "UTF-8"),
        (FCSV.replace("= 0", "= 2") + "1,1,2,3,0,0,0,1,1,1,0,a,,\n", "LPS or RAS"),
        ('[{"id": "a", "coordinates": [1, 2', "cut short"),
        ('[{"id": "a", "coordinates": [1, 2, NaN]}]', '"a" needs three'),
        ('{"points": []}', "neither"),
    ],
)
def test_what_cannot_be_read_surely_is_refused_with_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"points é.csv: .*({cause})"):
        read(text, tmp_path)


@pytest.mark.parametrize("text", ["0,1,2\n1.5,2.5,3\n", ",0,1,2\n0,1.5,2.5,3\n"])
def test_the_column_numbers_of_pandas_are_no_point(text, tmp_path):
    assert read(text, tmp_path).points.tolist() == [[1.5, 2.5, 3]]


def test_markups_give_only_placed_points_in_lps_millimetres(tmp_path):
    listed = [{"label": status, "position": [1000, 2000, 3000], "positionStatus": status} for status in
              ("defined", "undefined", "preview", "missing")]  # fmt: skip
    markup = {"type": "Fiducial", "coordinateSystem": "RAS", "coordinateUnits": "um", "controlPoints": listed}
    points = read(json.dumps({"markups": [markup]}), tmp_path, "a.mrk.json")
    assert points.names == ("defined",)
    np.testing.assert_allclose(points.points, [[-1, -2, 3]])


def test_scalismo_uncertainty_has_one_axis_in_each_row(tmp_path):
    uncertainty = {"stddevs": [1, 2, 3], "pcvectors": [[0.6, 0, 0.8], [0, 1, 0], [-0.8, 0, 0.6]]}
    text = json.dumps([{"id": "a", "coordinates": [1, 2, 3], "uncertainty": uncertainty}])
    for frame, axis in (("LPS", np.array([-0.8, 0, 0.6])), ("RAS", np.array([0.8, 0, 0.6]))):
        points = read(text, tmp_path, "a.json", frame=frame)
        np.testing.assert_allclose(points.covariances_by_name()["a"] @ axis, 9 * axis)
    write_points(tmp_path / "b.json", points)
    np.testing.assert_allclose(read_points(tmp_path / "b.json").covariances[0], points.covariances[0], atol=1e-12)


@given(
    st.dictionaries(
        st.text("aé左=+-@,;\"'1.", min_size=1, max_size=6).map(lambda text: text + "q"),
        st.tuples(*[st.floats(-2000, 2000).map(lambda value: round(value, 3))] * 3),
        min_size=1,
        max_size=5,
    ).filter(lambda named: not any(name.startswith("'") for name in named)),
    st.sampled_from(["mrk.json", "json", "csv", "tsv"]),
)
def test_written_points_read_back(tmp_path_factory, named, suffix):
    path = tmp_path_factory.mktemp("points") / f"a.{suffix}"
    write_points(path, named)
    assert {name: tuple(point) for name, point in read_points(path).by_name().items()} == named


def test_repeated_picks_give_their_median_but_two_places_cannot_share_a_name():
    picks = PointList(["a", "a", "a", "b"], [[0, 0, 0], [1, 0, 0], [30, 0, 0], [0, 400, 0]])
    np.testing.assert_array_equal(picks.by_name()["a"], [1, 0, 0])
    with pytest.raises(InputError, match='named "a"'):
        PointList(["a", "a", "b"], [[0, 0, 0], [100, 0, 0], [0, 400, 0]]).by_name()
    with pytest.raises(InputError, match="point 2 has no name"):
        PointList(["a", ""], np.eye(3)[:2]).by_name()


def test_the_raters_tables_are_usable(data):
    for path in sorted((data / "femur-vsd/landmarks").glob("*.csv")):
        picks = read_points(path)
        assert (len(picks), len(picks.by_name())) == (440, 22)
