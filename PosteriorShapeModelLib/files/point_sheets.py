"""Points in delimited text: Slicer's .fcsv, and tables with or without a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, Mask
from .delimited import Row, Sheet, is_failed_formula, is_missing, is_number
from .frames import signs_to_lps
from .point_list import PointList, is_missing_code, weight_in

MILLIMETRES_IN = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 1e-3, "µm": 1e-3, "μm": 1e-3}

_UNITS = {
    **MILLIMETRES_IN,
    **{
        f"{prefix}{word}": size
        for prefix, size in (("micro", 1e-3), ("milli", 1.0), ("centi", 10.0), ("", 1000.0))
        for word in ("metre", "metres", "meter", "meters")
    },
    **dict.fromkeys(("in", "inch", "inches"), 25.4),
}
_GRID_UNITS = {"px", "pixel", "pixels", "vox", "voxel", "voxels", "index"}
_NAME_TITLES = ("label", "name", "landmark", "landmarkname", "pointname", "id", "point", "lm")
_FILLER_WORDS = {"pos", "position", "coord", "coordinate", "lps", "ras", *_UNITS}
_NOTE_TITLES = ("unit", "units", "frame", "space", "coordinatesystem")
_CASE_TITLES = ("subject", "patient", "case", "specimen", "scan", "side")
_FCSV_LABEL, _FCSV_DESCRIPTION, _FCSV_STATUS = 11, 12, 14
_FCSV_NOT_PLACED = ("0", "1", "3")


@dataclass(frozen=True)
class Layout:
    axes: tuple[int, ...]
    name: int | None = None
    frame: str | None = None
    millimetres: tuple[float | None, ...] = (None, None, None)
    placed: int | None = None
    weight: int | None = None
    description: int | None = None
    status: int | None = None
    has_notes: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether a row means nothing but its coordinates, name and weight."""
        return not self.has_notes and self.placed is None and self.description is None and self.status is None

    def listed(self, names: Sequence[str], points: Floats, weights: Floats, placed: Mask | None = None) -> PointList:
        """In LPS millimetres, without those that are coded as missing. `placed` tells the rows that gave them."""
        real = ~is_missing_code(points)
        placed = np.ones(len(points), dtype=bool) if placed is None else placed.copy()
        placed[placed.copy()] = real
        scale = signs_to_lps(self.frame or "LPS") * [size or 1.0 for size in self.millimetres]
        return PointList(list(compress(names, real)), points[real] * scale, None, weights[real], placed.tolist())


def points_of_sheet(sheet: Sheet, unmarked: str) -> PointList:
    return points_in(sheet, *laid_out(sheet, unmarked))


def laid_out(sheet: Sheet, unmarked: str) -> tuple[Layout, list[Row]]:
    """What the columns mean, and the rows that list points."""
    comments = [row for row in sheet.rows if _is_comment(row)]
    rows = [row for row in sheet.rows if not _is_comment(row)]
    notes = "\n".join(" ".join(row.cells) for row in comments)
    stated = re.search(r"CoordinateSystem *[=:] *(\w+)", notes, re.IGNORECASE)
    frame = {"0": "RAS", "1": "LPS"}.get(stated[1], stated[1]) if stated else None
    if "Markups fiducial file version" in notes:
        layout = Layout((1, 2, 3), _FCSV_LABEL, description=_FCSV_DESCRIPTION, status=_FCSV_STATUS)
        if short := [row for row in rows if len(row.cells) < _FCSV_LABEL and len(rows[0].cells) >= _FCSV_LABEL]:
            raise InputError(f"line {short[0].line} is cut short.")
    elif re.search(r"Fiducial List file|columns = label", notes):  # Slicer 3 knew only RAS
        layout, frame = Layout((1, 2, 3), 0), "RAS"
    else:
        layout, rows, titles = _layout_and_rows(sheet, rows, comments)
        notes = f"{notes}\n{titles}"
        layout = _with_noted_unit(layout, notes)
        frames = set(re.findall(r"\b(?:RAS|LPS)\b", notes.upper()))
        if not (frame or layout.frame) and len(frames) > 1:
            raise InputError('the notes mention RAS and LPS; add a line such as "# CoordinateSystem = RAS".')
        frame = frame or next(iter(frames), None)
    return replace(layout, frame=layout.frame or frame or unmarked), rows


def points_in(sheet: Sheet, layout: Layout, rows: list[Row]) -> PointList:
    placed = np.array([_is_placed(row, layout) for row in rows], dtype=bool)
    rows = list(compress(rows, placed))
    points = np.reshape([[sheet.number(row, axis) for axis in layout.axes] for row in rows], (-1, 3))
    names = ["" if layout.name is None else row[layout.name] for row in rows]
    missing = is_missing_code(points)
    weights = np.array(
        [1.0 if lacks else _weight(sheet, row, layout) for row, lacks in zip(rows, missing, strict=True)]
    )
    return layout.listed(names, points, weights, placed)


def _with_noted_unit(layout: Layout, notes: str) -> Layout:
    """A note such as "units: cm" holds for the columns that name no unit of their own."""
    noted = {_unit_in(_words_of(text)) for text in re.findall(r"\bunits?\b[ =:]*((?:in )?\w+)", notes, re.IGNORECASE)}
    if len(sizes := noted - {None}) > 1:
        raise InputError("the file names several units; give all the points in one.")
    size = next(iter(sizes), None)
    return replace(layout, millimetres=tuple(own or size for own in layout.millimetres))


def _unit_in(words: list[str]) -> float | None:
    """In millimetres. The word "in" is inches only at the end, unlike in "x in mm"."""
    if _GRID_UNITS.intersection(words):
        raise InputError("the points are given in voxels; save them in millimetres.")
    return next((_UNITS[word] for word in words if word in _UNITS and (word != "in" or word == words[-1])), None)


def _weight(sheet: Sheet, row: Row, layout: Layout) -> float:
    if layout.weight is not None and row[layout.weight]:
        return sheet.number(row, layout.weight)
    return 1.0 if layout.description is None else weight_in(row[layout.description])


def _is_comment(row: Row) -> bool:
    """ "#1" may be a point's name, and "#REF!" a coordinate gone wrong."""
    return row[0].startswith("#") and not (re.fullmatch(r"#\d+", row[0]) or is_failed_formula(row[0]))


def _is_placed(row: Row, layout: Layout) -> bool:
    if layout.placed is not None and row[layout.placed].casefold() in ("0", "false", "no"):
        return False
    if layout.status is not None and row[layout.status] in _FCSV_NOT_PLACED:
        return False
    return not all(is_missing(row[column]) for column in layout.axes)


def _layout_and_rows(sheet: Sheet, rows: list[Row], comments: list[Row]) -> tuple[Layout, list[Row], str]:
    """The layout, the rows of points, and the text above them or in columns such as "unit"."""
    if sheet.delimiter == " ":
        rows = [_with_words_joined(row) for row in rows]
    start = next((index for index, row in enumerate(rows) if _numbers_in(row) >= 3), None)
    if start is None:
        raise InputError("no line holds the three coordinates of a point.")
    above = "\n".join(" ".join(row.cells) for row in rows[:start])
    width = max(len(row.cells) for row in rows[start:])
    commented = [_as_header(row, sheet.delimiter, width) for row in comments if row.line < rows[start].line]
    for header in [*reversed(rows[:start]), *filter(None, reversed(commented))]:
        if layout := _layout_of_header(header):
            body = [row for row in rows if row.line > header.line and row.cells != header.cells]
            _check_against_header(header, body)
            return layout, body, "\n".join([above, *_noted_in_columns(header, body)])
    # A first point with a mistyped number must not pass for a title.
    while start and _numbers_in(rows[start - 1]) == 2 and len(rows[start - 1].cells) <= len(rows[start].cells):
        start -= 1
    if start and len(rows[start - 1].cells) == width and (sheet.delimiter != " " or "x" in _words_of(above)):
        raise InputError(
            f"line {rows[start - 1].line} is neither a point nor a header that names the columns x, y and z "
            "(or r, a and s)."
        )
    rows = rows[start:]
    # pandas gives unnamed columns their numbers as titles.
    if rows[0].cells in (("0", "1", "2"), ("", "0", "1", "2")) and any("." in row[1] for row in rows):
        rows = rows[1:]
    return _layout_without_header(rows), rows, above


def _as_header(comment: Row, delimiter: str, width: int) -> Row | None:
    """NumPy writes its header as a comment, and "#" may be a column's title. Prose is told apart by its width."""
    cells = (comment[0].lstrip("# "), *comment.cells[1:])
    if delimiter == " " and not cells[0] and len(cells) > width:
        cells = cells[1:]
    return Row(comment.line, cells) if len(cells) == width or (len(cells) > width and delimiter != " ") else None


def _is_of_notes(title: str) -> bool:
    return "".join(_words_of(title)) in _NOTE_TITLES


def _is_of_cases(title: str) -> bool:
    return "".join(_words_of(title)).removesuffix("id") in _CASE_TITLES


def _noted_in_columns(header: Row, rows: list[Row]) -> set[str]:
    columns = [column for column, title in enumerate(header.cells) if _is_of_notes(title)]
    return {f"{header[column]}: {row[column]}" for column in columns for row in rows}


def _numbers_in(row: Row) -> int:
    return sum(is_number(cell) or cell.casefold().lstrip("-") in ("nan", "inf", "na") for cell in row.cells)


def _with_words_joined(row: Row) -> Row:
    """Where spaces divide the cells, the words before three numbers are one name."""
    words, last = row.cells[:-3], row.cells[-3:]
    if len(words) > 1 and all(map(is_number, last)) and not any(map(is_number, words)):
        return Row(row.line, (" ".join(words), *last))
    return row


def _words_of(title: str) -> list[str]:
    return re.findall(r"[^\W_]+", title.casefold())


def _layout_of_header(header: Row) -> Layout | None:
    words = [_words_of(cell) for cell in header.cells]
    titles = ["".join(word for word in title if word not in _FILLER_WORDS) for title in words]
    loosely = ["".join(word for word in title if word in ("x", "y", "z")) for title in words]  # as in "world_x"
    readings = ((titles, "xyz", None), (titles, "ras", "RAS"), (titles, "lps", "LPS"), (loosely, "xyz", None))
    for named, letters, frame in readings:
        if all(letter in named for letter in letters):
            if any(named.count(letter) > 1 for letter in letters):
                raise InputError(f"line {header.line} names a coordinate twice; keep one point on each line.")
            axes = tuple(named.index(letter) for letter in letters)
            placed, weight, description = (
                next((column for column, title in enumerate(titles) if title in wanted), None)
                for wanted in (("defined",), ("weight", "weights"), ("description", "desc"))
            )
            unnamed = [column for column in range(min(axes)) if column not in (placed, weight)]
            name = next((titles.index(title) for title in _NAME_TITLES if title in titles), None)
            return Layout(
                axes,
                name if name is not None or not unnamed else unnamed[-1 if len(unnamed) < 3 else 0],
                frame or next((word.upper() for word in words[axes[0]] if word in ("ras", "lps")), None),
                tuple(_unit_in(words[axis]) for axis in axes),
                placed,
                weight,
                description,
                has_notes=any(_is_of_notes(title) or _is_of_cases(title) for title in header.cells),
            )
    return None


def _check_against_header(header: Row, rows: list[Row]) -> None:
    for row in rows:
        if len(row.cells) > len(header.cells):
            raise InputError(
                f"line {row.line} has more cells than the header; is a comma in a name or number unquoted?"
            )
    for column, title in enumerate(header.cells):
        if _is_of_cases(title) and len({row[column] for row in rows} - {""}) > 1:
            raise InputError(f'the column "{title}" has several values; keep the points of one bone in a file.')


def _layout_without_header(rows: list[Row]) -> Layout:
    width = max(len(row.cells) for row in rows)
    used = [column for column in range(width) if any(row[column] for row in rows)]
    full = [row for row in rows if len(row.cells) > 1]
    numeric = [column for column in used if sum(is_number(row[column]) for row in full) * 2 >= len(full)]
    if len(used) == 3:
        return Layout(tuple(used))
    if len(used) == 4:
        # Whole numbers in no order may as well be x, with a weight in the last column.
        firsts = [row[used[0]] for row in full]
        numbered = all(map(str.isdecimal, firsts)) and all(float(a) < float(b) for a, b in pairwise(firsts))
        if used[0] not in numeric or (numbered and used[3] in numeric):
            return Layout(tuple(used[1:]), used[0])
        if used[3] not in numeric:
            return Layout(tuple(used[:3]), used[3])
    widest = max(rows, key=lambda row: len(row.cells))
    raise InputError(f'line {widest.line} has {width} cells; add a header such as "name,x,y,z" to say which is which.')
