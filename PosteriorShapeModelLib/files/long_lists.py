"""Lists of very many points: counted before they are parsed, and read by numpy where their rows are regular."""

import io
import re
import warnings

import numpy as np

from ..errors import InputError
from .delimited import is_total, parse_sheet
from .point_list import PointList
from .point_sheets import laid_out, points_in
from .r_tables import specimens_of_sheet

_FIRST_LINES = re.compile(r"(?:[^\n]*\n){300}")
_THREE_NUMBERS = re.compile(r"\d\D+\d+\D+\d")
_SHORTEST_POINT = len("1 2 3\n")
_MARKS_OF_CARE = "\"'#=`"  # quoted cells, comments and a spreadsheet's formulas


def check_count(text: str, most: int) -> None:
    """Refuse a text with more than `most` points, in the time that it takes to look at it."""
    if len(text) < _SHORTEST_POINT * most:
        return
    is_json = re.match(r"\s*(\{|\[\s*\{)", text)
    count = (text.count('"position"') or text.count('"coordinates"')) if is_json else _lines_of_points(text)
    if count > most:
        raise InputError(f"the file lists {count:,} points, and the limit is {most:,}.")


def _lines_of_points(text: str) -> int:
    """Those that are long enough to hold a point, less the titles at the top."""
    end = "\n" if "\n" in text[:100_000] else "\r"
    titles = sum(
        len(line) + 1 >= _SHORTEST_POINT and not _THREE_NUMBERS.search(line[:200])
        for line in text[:100_000].split(end, 300)[:-1]
    )
    ends = np.flatnonzero(np.frombuffer(text.encode(), np.uint8) == ord(end))
    lengths = np.diff(ends, prepend=-1)
    return int((lengths >= _SHORTEST_POINT).sum()) + (not text.endswith(end)) - titles


def regular_points(text: str, frame: str) -> PointList | None:
    """The first lines are read with care and tell the layout. None if any later line needs that care too."""
    if not (head := _FIRST_LINES.match(text)) or any(text.find(mark, head.end()) >= 0 for mark in _MARKS_OF_CARE):
        return None
    try:
        if specimens_of_sheet(sheet := parse_sheet(head[0])) is not None:
            return None
        layout, rows = laid_out(sheet, frame)
        first = points_in(sheet, layout, rows)
    except InputError:
        return None
    if not (rows and layout.is_plain and len(sheet.decimal_marks) <= 1):
        return None
    rest = text[head.end() :].encode()
    if "," in sheet.decimal_marks:
        if sheet.delimiter == "," or b"." in rest:
            return None
        rest = rest.replace(b",", b".")
    kinds = [(str(column), object if column == layout.name else float) for column in range(len(rows[-1].cells))]
    delimiter = None if sheet.delimiter == " " else sheet.delimiter
    try:
        with warnings.catch_warnings(action="ignore"):  # of no lines at all
            table = np.loadtxt(io.BytesIO(rest), kinds, None, delimiter, ndmin=1, encoding="utf-8")
        points = np.column_stack([table[str(axis)] for axis in layout.axes])
        names = [""] * len(table) if layout.name is None else table[str(layout.name)].tolist()
        weights = np.ones(len(table)) if layout.weight is None else table[str(layout.weight)]
    except ValueError:
        return None
    if not (np.isfinite(points).all() and np.isfinite(weights).all()):
        return None
    if layout.name is not None and any(
        is_total(name.strip()) or "," in sheet.decimal_marks and "." in name for name in names
    ):
        return None
    return PointList.join(first, layout.listed(names, points, weights))
