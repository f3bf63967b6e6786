import csv

import pytest

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.tables import Table, read_table, write_table

CLEAN = "id,sex,height\n007,M,180.5\nzoé,F,\n12,M,171\n"


def read(text, tmp_path):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "# " + CLEAN,
        "\ufeffCohort 2020;;\r\n;;\r\nid;sex;height\r\n007;M;180,5\r\nzoé;F;n/a\r\n12; m ;171\r\nMean;;175,75\r\n",
        "sex\tSubject ID\theight\nM\t007\t180.5\nF\tzoe\u0301\tNA\nM\t12\t171\n",
        '# exported\n"id","sex","height"\n"007","M","180,5"\n\n"zoé","F",""\n"12","M","171"',
    ],
)
def test_every_spelling_gives_the_clean_result(text, tmp_path):
    assert read(text, tmp_path) == Table(("007", "zoé", "12"), {"sex": ("M", "F", "M"), "height": (180.5, None, 171)})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "13,F,17o\n", 'column "height": line 5: "17o"'),
        ("id,height\na,180 cm\nb,171 cm\n", '"180 cm" is not a number'),
        ("id,age\na,45 yrs\nb,50 yrs\n", '"45 yrs" is not a number'),
        (CLEAN + "13,#REF!,170\n", 'column "sex": line 5: "#REF!"'),
        (CLEAN + "12,F,160\n", 'id "12" appears 2 times'),
        (CLEAN + "13,F,160,5\n", "line 5 has more cells"),
        ("a,M,180\nb,F,170\n", "needs a header"),
        ("id,height\n", "a row for each subject"),
    ],
)
def test_what_cannot_be_read_surely_is_refused_with_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"table.csv: .*{cause}"):
        read(text, tmp_path)


def test_scans_find_their_rows():
    table = Table(("7", "z001", "z001_R", "scans/Left 3.nii.gz", "P_1"), {"row": (0.0, 1.0, 2.0, 3.0, 4.0)})
    stems = ("007", "Z001_L", "z001_R", "left 3", "P_1_left")
    assert [table.row_for(stem)["row"] for stem in stems] == [0, 1, 2, 3, 4]
    assert [table.row_for(stem) for stem in ("z0011", "70", "P_12", "7_2", "7.5")] == [None] * 5


def test_text_is_never_written_as_a_formula(tmp_path):
    write_table(tmp_path / "a.csv", ["name", "=value"], [["=1+1", -2.5], ["@é", float("nan")], ["-a", None]])
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as stream:
        assert list(csv.reader(stream)) == [["name", "'=value"], ["'=1+1", "-2.5"], ["'@é", ""], ["'-a", ""]]
    assert read_table(tmp_path / "a.csv") == Table(("=1+1", "@é", "-a"), {"=value": (-2.5, None, None)})


def test_the_real_subject_table(data):
    table = read_table(data / "femur-vsd/subjects.csv")
    assert len(table.ids) == 20
    assert table.columns["height_cm"].count(None) == 4
    assert table.row_for("z013_L")["weight_kg"] == 56.3
