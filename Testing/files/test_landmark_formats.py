"""The landmark files of geometric morphometrics. Each sample follows the layout of the program's own files."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.points import read_specimens

POINTS = np.array([[1.5, -2.25, 300.5], [4, 5.125, -6], [-7.5, 8, 9.75]])
LINES = "1.5 -2.25 300.5\n{}\n4 5.125 -6\n-7.5 8 9.75\n"
WITH_GAP = LINES.format("9999 9999 9999")
NAMES, NUMBERS, NONE = ("tip", "left ear", "base"), ("1", "3", "4"), ("", "", "")
AMIRA = """# Avizo 3D ASCII 2.0

define Markers 4
Parameters {
    Units {
        Coordinates "%s"
    }
    NumSets 1,
    ContentType "LandmarkSet"
}
Markers { float[3] Coordinates } @1

# Data section follows
@1
%s
"""
CHECKPOINT = """Version 6
Stratovan Checkpoint (TM)

[Surface Information]
NumberOfSurfaces: 1
0: -10 "" 200

[Landmarks]
NumberOfPoints: 4
Units: um
0: 0 N 0x48 1500 -2250 300500 0 0 1 "tip" 0 1
1: 0 M 0x48 12 13 14 0 0 1 "lost" 0 2
2: 0 N 0x48 4000 5125 -6000 0 0 1 "left ear" 0 3
3: 0 N 0x8 -7500 8000 9750 0 0 1 "base" 0 4

[SinglePoints]
NumberOfSinglePoints: 4
0: 0 0 1

[Image Stack]
Units: mm
"""
MESHLAB = """<!DOCTYPE PickedPoints>
<PickedPoints>
 <point name="tip" x="1.5" active="1" y="-2.25" z="300.5"/>
 <point name="lost" x="0" active="0" y="0" z="0"/>
 <point z="-6" y="5.125" x="4" name="left ear"/>
 <point name="base" x="-7.5" active="1" y="8" z="9.75"/>
</PickedPoints>
"""
MORPHOLOGIKA = (
    "[Individuals]\n1\n[landmarks]\n4\n[dimensions]\n3\n[names]\nskull 1\n[wireframe]\n1 2\n[rawpoints]\n'#1\n"
)
FLAT = ",".join(LINES.format("NA NA NA").split())
SAMPLES = {
    "plain.tps": (f"LM3=4\n{LINES.format('-1 -1 -1')}IMAGE=a.ply\nID=0\nCOMMENT=1 2 3\n", NONE),
    "commas.TPS": (f"lm3=4\n{LINES.format('NA NA NA').replace('.', ',')}\nid=a\n", NONE),
    "curve.tps": ("LM3=2\n3 -4.5 601\n9999 9999 9999\nCURVES=1\nPOINTS=2\n8 10.25 -12\n-15 16 19.5\nSCALE=0.5\n", NONE),
    "one.nts": (f'"a comment\n1 4 3 1 -5 DIM=3\n{LINES.format("-5 -5 -5")}', NONE),
    "bare.nts": (f"1 4L 3 1 999\ntip\nlost\nleft ear\nbase\n{LINES.format('999 999 999')}", NAMES),
    "row.nts": (f"1 1B 12L 0 dim=3\n{' '.join('xyz' * 4)}\nskull {FLAT.replace(',', ' ')}\n", NONE),
    "editor.dta": (f"'Landmark Editor\n1 1L 12 1 9999 Dim=3\n\nskull 1\n\n{WITH_GAP}", NONE),
    "editor.pts": (
        "Version 1.0\n4\n" + "".join(f"S00{n}   {line}\n" for n, line in enumerate(WITH_GAP.splitlines())),
        ("S000", "S002", "S003"),
    ),
    "morphologika.txt": (MORPHOLOGIKA + WITH_GAP, NONE),
    "picked.pp": (MESHLAB, NAMES),
    "head.ckpt": (CHECKPOINT, NAMES),
    "line deleted.ckpt": (CHECKPOINT.replace('1: 0 M 0x48 12 13 14 0 0 1 "lost" 0 2\n', ""), NAMES),
    "set.landmarkAscii": (AMIRA % ("mm", WITH_GAP), NONE),
    "set.am": (AMIRA % ("cm", ".15 -.225 30.05\nnan nan nan\n.4 .5125 -.6\n-.75 .8 .975"), NONE),
    "write.csv": (
        '"","V1","V2","V3"\n"tip",1.5,-2.25,300.5\n"x",NA,NA,NA\n"left ear",4,5.125,-6\n"base",-7.5,8,9.75',
        NAMES,
    ),
    "write.csv2.csv": ('"V1";"V2";"V3"\n' + LINES.format("NA NA NA").replace(" ", ";").replace(".", ","), NONE),
    "write.table.txt": (
        '"X" "Y" "Z"\n' + "".join(f'"{n}" {line}\n' for n, line in enumerate(LINES.format("NA NA NA").splitlines(), 1)),
        NUMBERS,
    ),
    "wide.csv": ("id," + ",".join(f"{axis}{n}" for n in "1234" for axis in "xyz") + f"\na,{FLAT}\n", NUMBERS),
    "array.csv": ('"",' + ",".join(f'"{n}.{axis}"' for n in "1234" for axis in "XYZ") + f'\n"a",{FLAT}\n', NUMBERS),
    "morphoj.txt": (("Id,Sex," + ",".join(f"RawCoord{n + 1}" for n in range(12)) + f"\na,F,{FLAT}\n"), NONE),
    "reordered.csv": ("v3,v1,v2\n300.5,1.5,-2.25\nNA,NA,NA\n-6,4,5.125\n9.75,-7.5,8\n", NONE),
    "by axis.csv": (
        ",".join(f"{axis}{n}" for axis in "xyz" for n in "1234") + "\n1.5,,4,-7.5,-2.25,,5.125,8,300.5,,-6,9.75\n",
        NUMBERS,
    ),
    "numpy.txt": (LINES.format("nan nan nan"), NONE),
    "table.csv": (LINES.format("-9999 -9999 -9999").replace(" ", ","), NONE),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_gives_the_points_and_keeps_the_place_of_a_missing_one(name, tmp_path):
    text, names = SAMPLES[name]
    for spelling in (text, "\ufeff" + text.replace("\n", " \r\n")):
        (tmp_path / name).write_bytes(spelling.encode())
        points = psm.read_points(tmp_path / name, frame="RAS")
        np.testing.assert_allclose(points.points, POINTS * (-1, -1, 1))
        assert (points.names, points.placed) == (names, (True, False, True, True))


TWO = [LINES.format("0 0 0"), LINES.format("1 1 1")]
COHORTS = {
    "all.tps": f"LM3=4\n{TWO[0]}ID=a\n\nLM3=4\n{TWO[1]}IMAGE=C:\\scans\\b.ply\nID=1\n",
    "all.nts": f"1 2L 12 0 DIM=3\na b\n{TWO[0]}{TWO[1]}",
    "all.txt": "[individuals]\n2\n[landmarks]\n4\n[dimensions]\n3\n[names]\na\nb\n"
    f"[rawpoints]\n'#1\n{TWO[0]}\n'#2\n{TWO[1]}",
    "all.tsv": "\n".join(
        map(
            "\t".join,
            (["id.string", *(f"X{n + 1}" for n in range(12))], ["a", *TWO[0].split()], ["b", *TWO[1].split()]),
        )
    ),
}


@pytest.mark.parametrize("name", COHORTS)
def test_a_file_of_several_specimens_gives_each_by_name_and_never_one_unasked(name, tmp_path):
    (path := tmp_path / name).write_text(COHORTS[name])
    assert {key: each.points[1, 0] for key, each in read_specimens(path).items()} == {"a": 0, "b": 1}
    assert psm.read_points(path, specimen="b").points[1, 0] == 1
    for specimen in (None, "c"):
        with pytest.raises(psm.InputError, match=f"{name}: it holds 2 specimens.* a, b"):
            psm.read_points(path, specimen=specimen)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tps", "LM=2\n1 2\n3 4\n", "two dimensions"),
        ("a.tps", f"LM3=5\n{WITH_GAP}", "claims 5 points and holds 4"),
        ("a.tps", "LM3=1\n1 2 3o\n", '"3o" is not a number'),
        ("a.tps", COHORTS["all.tps"].replace("b.ply", "a.ply"), 'several specimens are named "a"'),
        ("a.nts", "1 1 6 0 DIM=2\n1 2 3 4 5 6\n", "two dimensions"),
        ("a.nts", "1 1 6 0\n1 2 3 4 5 6\n", "DIM=3"),
        ("a.nts", f"1 999999999 3 0 DIM=3\n{WITH_GAP}", "cut short"),
        ("a.txt", MORPHOLOGIKA + WITH_GAP[:-12], "cut short"),
        ("a.pts", "Version 1.0\n2\nS000 1 2 3\n", "cut short"),
        ("a.pp", MESHLAB[:-30], "cut short"),
        ("a.ckpt", CHECKPOINT[: CHECKPOINT.index("3: 0 N")], "cut short"),
        ("a.am", AMIRA.replace("} @1", "} @1\nMarkers { float[3] Coordinates2 } @2") % ("mm", WITH_GAP), "2 sets"),
        ("a.csv", '"","V1","V2","V3","V4","V5","V6"\n"1",1,2,3,4,5,6\n', "6 numbered columns"),
        ("a.txt", "Id\tProcCoord1\tProcCoord2\tProcCoord3\na\t1\t2\t3\n", "Procrustes"),
        ("a.csv", SAMPLES["wide.csv"][0][:-6], "line 2 has 12 cells"),
        ("a.rds", "?", "R's own data.*write.csv"),
    ],
)
def test_what_cannot_be_read_surely_is_refused_with_the_cause(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(psm.InputError, match=f"{name}: .*{cause}"):
        psm.read_points(tmp_path / name)
