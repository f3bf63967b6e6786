import json

import numpy as np
import pytest

import PosteriorShapeModelLib as psm

_MARKED = [{"position": [0, 0, k], "description": text} for k, text in enumerate(["Weight = 0.5", "on cartilage"])]
SAVED = {
    "points.csv": "x;y;z;Weight\n1;2;3;0,5\n4;5;6;\n",
    "numpy.txt": "# x y z weight\n1 2 3 0.5\n4 5 6 1\n",
    "first.csv": "weights,x,y,z\n0.5,1,2,3\n1,4,5,6\n",
    "prose.csv": 'x,y,z,description\n1,2,3,"weight=0.5, on cartilage"\n4,5,6,\n',
    "points.mrk.json": json.dumps({"markups": [{"type": "Fiducial", "controlPoints": _MARKED}]}),
    "points.fcsv": "# Markups fiducial file version = 4.11\n"
    "1,1,2,3,0,0,0,1,1,1,0,a,weight=0.5,\n2,4,5,6,0,0,0,1,1,1,0,b,,\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_weights_are_read(tmp_path, name):
    (tmp_path / name).write_text(SAVED[name])
    assert psm.read_points(tmp_path / name).weights.tolist() == [0.5, 1.0]


def test_a_weight_that_is_no_number_is_refused(tmp_path):
    (tmp_path / "points.fcsv").write_text(SAVED["points.fcsv"].replace("0.5", "half"))
    with pytest.raises(psm.InputError, match="points.fcsv: the weight"):
        psm.read_points(tmp_path / "points.fcsv")


def test_repeated_picks_give_the_variance_of_one(tmp_path, rng):
    picks = np.column_stack([rng.normal(0, 2, (2000, 2)), np.zeros(2000)])
    (tmp_path / "picks.csv").write_text("once,9,9,9\n" + "".join(f"tip,{x},{y},{z}\n" for x, y, z in picks))
    assert psm.read_points(tmp_path / "picks.csv").repeat_variances() == {"tip": pytest.approx(4, rel=0.15)}
