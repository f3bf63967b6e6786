"""Points in delimited text: Slicer's .fcsv, and tables with or without a header."""

import re
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .delimited import Row, Sheet, is_missing, is_number
from .frames import signs_to_lps
from .point_list import PointList, weight_in

MILLIMETRES_IN = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 1e-3, "µm": 1e-3, "μm": 1e-3}

_NAME_TITLES = ("label", "name", "landmark", "landmarkname", "pointname", "id", "point", "lm")
_FILLER_WORDS = {"pos", "position", "coord", "coordinate", "in", "lps", "ras", *MILLIMETRES_IN}
_CASE_TITLES = ("subject", "patient", "case", "specimen", "scan", "side")
_FCSV_LABEL, _FCSV_DESCRIPTION, _FCSV_STATUS = 11, 12, 14


@dataclass(frozen=True)
class _Layout:
    axes: tuple[int, ...]
    name: int | None = None
    frame: str | None = None
    millimetres: tuple[float, ...] = (1.0, 1.0, 1.0)
    placed: int | None = None
    weight: int | None = None
    description: int | None = None


def points_of_sheet(sheet: Sheet, unmarked: str) -> PointList:
    comments = [row for row in sheet.rows if _is_comment(row)]
    rows = [row for row in sheet.rows if not _is_comment(row)]
    notes = "\n".join(" ".join(row.cells) for row in comments)
    stated = re.search(r"CoordinateSystem *[=:] *(\w+)", notes, re.IGNORECASE)
    frame = {"0": "RAS", "1": "LPS"}.get(stated[1], stated[1]) if stated else None
    if "Markups fiducial file version" in notes:
        layout, rows = (
            _Layout((1, 2, 3), _FCSV_LABEL, description=_FCSV_DESCRIPTION),
            [row for row in rows if row[_FCSV_STATUS] in ("", "2")],
        )
        if short := [row for row in rows if len(row.cells) < _FCSV_LABEL and len(rows[0].cells) >= _FCSV_LABEL]:
            raise InputError(f"line {short[0].line} is cut short.")
    elif re.search(r"Fiducial List file|columns = label", notes):  # Slicer 3 knew only RAS
        layout, frame = _Layout((1, 2, 3), 0), "RAS"
    else:
        layout, rows, titles = _layout_and_rows(sheet, rows)
        frames = set(re.findall(r"\b(?:RAS|LPS)\b", f"{notes} {titles}"))
        if not (frame or layout.frame) and len(frames) > 1:
            raise InputError('the notes mention RAS and LPS; add a line such as "# CoordinateSystem = RAS".')
        frame = frame or next(iter(frames), None)
    rows = [row for row in rows if _is_placed(row, layout)]
    points = np.reshape([[sheet.number(row, column) for column in layout.axes] for row in rows], (-1, 3))
    names = ["" if layout.name is None else row[layout.name] for row in rows]
    points = points * layout.millimetres * signs_to_lps(layout.frame or frame or unmarked)
    return PointList(names, points, weights=[_weight(sheet, row, layout) for row in rows])


def _weight(sheet: Sheet, row: Row, layout: _Layout) -> float:
    if layout.weight is not None and row[layout.weight]:
        return sheet.number(row, layout.weight)
    return 1.0 if layout.description is None else weight_in(row[layout.description])


def _is_comment(row: Row) -> bool:
    """ "#1" may be a point's name, and "#" a column's title."""
    return row[0].startswith("#") and not (re.fullmatch(r"#\d+", row[0]) or _layout_of_header(row) and row[0] == "#")


def _is_placed(row: Row, layout: _Layout) -> bool:
    if layout.placed is not None and row[layout.placed].casefold() in ("0", "false", "no"):
        return False
    return not all(is_missing(row[column]) and row[column].casefold() != "nan" for column in layout.axes)


def _layout_and_rows(sheet: Sheet, rows: list[Row]) -> tuple[_Layout, list[Row], str]:
    """The layout, the rows of points, and the text above them."""
    if sheet.delimiter == " ":
        rows = [_with_words_joined(row) for row in rows]
    start = next((index for index, row in enumerate(rows) if _numbers_in(row) >= 3), None)
    if start is None:
        raise InputError("no line holds the three coordinates of a point.")
    above = " ".join(cell for row in rows[:start] for cell in row.cells)
    for index in reversed(range(start)):
        if layout := _layout_of_header(header := rows[index]):
            body = [row for row in rows[index + 1 :] if row.cells != header.cells]
            _check_against_header(header, body)
            return layout, body, above
    # A first point with a mistyped number must not pass for a title.
    while start and _numbers_in(rows[start - 1]) == 2 and len(rows[start - 1].cells) <= len(rows[start].cells):
        start -= 1
    return _layout_without_header(rows[start:]), rows[start:], above


def _numbers_in(row: Row) -> int:
    return sum(is_number(cell) or cell.casefold().lstrip("-") in ("nan", "inf") for cell in row.cells)


def _with_words_joined(row: Row) -> Row:
    """Where spaces divide the cells, the words before three numbers are one name."""
    words, last = row.cells[:-3], row.cells[-3:]
    if len(words) > 1 and all(map(is_number, last)) and not any(map(is_number, words)):
        return Row(row.line, (" ".join(words), *last))
    return row


def _words_of(title: str) -> list[str]:
    return re.findall(r"[^\W_]+", title.casefold())


def _layout_of_header(header: Row) -> _Layout | None:
    words = [_words_of(cell) for cell in header.cells]
    titles = ["".join(word for word in title if word not in _FILLER_WORDS) for title in words]
    for letters, frame in (("xyz", None), ("ras", "RAS"), ("lps", "LPS")):
        if all(letter in titles for letter in letters):
            if any(titles.count(letter) > 1 for letter in letters):
                raise InputError(f"line {header.line} names a coordinate twice; keep one point on each line.")
            axes = tuple(titles.index(letter) for letter in letters)
            unnamed = [column for column in range(min(axes)) if column not in axes]
            name = next((titles.index(title) for title in _NAME_TITLES if title in titles), None)
            return _Layout(
                axes,
                name if name is not None or not unnamed else unnamed[-1 if len(unnamed) < 3 else 0],
                frame or next((word.upper() for word in words[axes[0]] if word in ("ras", "lps")), None),
                tuple(next((MILLIMETRES_IN[w] for w in words[axis] if w in MILLIMETRES_IN), 1.0) for axis in axes),
                *(titles.index(title) if title in titles else None for title in ("defined", "weight", "description")),
            )
    return None


def _check_against_header(header: Row, rows: list[Row]) -> None:
    for row in rows:
        if len(row.cells) > len(header.cells):
            raise InputError(
                f"line {row.line} has more cells than the header; is a comma in a name or number unquoted?"
            )
    for column, title in enumerate(header.cells):
        kind = "".join(_words_of(title)).removesuffix("id")
        if kind in _CASE_TITLES and len({row[column] for row in rows} - {""}) > 1:
            raise InputError(f'the column "{title}" has several values; keep the points of one bone in a file.')


def _layout_without_header(rows: list[Row]) -> _Layout:
    width = max(len(row.cells) for row in rows)
    used = [column for column in range(width) if any(row[column] for row in rows)]
    full = [row for row in rows if len(row.cells) > 1]
    numeric = [column for column in used if sum(is_number(row[column]) for row in full) * 2 >= len(full)]
    if len(used) == 3:
        return _Layout(tuple(used))
    if len(used) == 4:
        numbered = all(row[used[0]].isdecimal() for row in full) and len({row[used[0]] for row in full}) == len(full)
        if used[0] not in numeric or (numbered and used[3] in numeric):
            return _Layout(tuple(used[1:]), used[0])
        if used[3] not in numeric:
            return _Layout(tuple(used[:3]), used[3])
    widest = max(rows, key=lambda row: len(row.cells))
    raise InputError(f'line {widest.line} has {width} cells; add a header such as "name,x,y,z" to say which is which.')
