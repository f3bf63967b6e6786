"""Rows and numbers out of text, as people type it and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..errors import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DELIMITERS = "\t;|,"  # commas last, since they may be decimal marks
_ROWS_SAMPLED = 200
_MISSING = {
    "",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "null",
    "-",
    "--",
    "–",
    "—",
    "?",
    ".",
    "unknown",
    "missing",
}
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’ ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_NO_DATA = re.compile(r"```\w*|(grand )?total:?|sum:?|mean:?|average:?", re.IGNORECASE)
_FAILED_FORMULA = re.compile(r"#([A-Z]+(/0)?[!?]|N/A|NV)|Err:\d+")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """The cells of a line, without the empty ones at its end."""

    line: int
    cells: tuple[str, ...]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    """Rows that hold something other than totals, comments among them, and the character that divided their cells."""

    rows: list[Row]
    delimiter: str

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some number in the sheet can only be using as its decimal mark."""
        cells = (cell for row in self.rows for cell in row.cells)
        plain = (cell for cell in cells if _DECIMAL.fullmatch(cell) and not _EITHER.fullmatch(cell))
        return {mark for cell in plain for mark in ".," if mark in cell}

    def number(self, row: Row, column: int) -> float:
        cell = row[column]
        if _EITHER.fullmatch(cell):
            mark = cell[-4]
            usual = "," if self.delimiter == ";" else "."
            if mark in self.decimal_marks or (not self.decimal_marks and mark in (usual, ".")):
                return float(cell.replace(",", "."))
            raise InputError(
                f'line {row.line}: "{cell}" may be {cell.replace(",", ".")} or {cell.replace(mark, "")}; '
                "write the numbers with one decimal mark and no thousands separators."
            )
        if grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped[1], "")
        if not _DECIMAL.fullmatch(cell) or abs(value := float(cell.replace(",", "."))) == float("inf"):
            raise InputError(f'line {row.line}: "{cell[:40]}" is not a number.')
        return value


def is_number(cell: str) -> bool:
    return bool(_DECIMAL.fullmatch(cell) or _GROUPED.fullmatch(cell))


def is_failed_formula(cell: str) -> bool:
    """What a spreadsheet saves in the place of a result, such as "#DIV/0!"."""
    return bool(_FAILED_FORMULA.fullmatch(cell))


def is_total(cell: str) -> bool:
    """Whether a row that begins so sums up the others, or only fences them."""
    return bool(_NO_DATA.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def clean_name(text: str) -> str:
    """Composed accents and plain single spaces, so that names that look alike are equal."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def parse_sheet(text: str) -> Sheet:
    # Line ends that passed through two systems leave carriage returns inside rows.
    text = text.replace("\r", "" if "\n" in text.rstrip() else "\n").rstrip("\x1a")
    if stated := re.match(r'"?sep=(.)"?\n', text):  # Excel's own hint
        return Sheet(_split(text[stated.end() - 1 :], stated[1]), stated[1])
    lines = [line for line in text.split("\n", _ROWS_SAMPLED)[:_ROWS_SAMPLED] if not line.startswith("# ")]
    agreement = {delimiter: _rows_of_one_width(lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(agreement, key=agreement.__getitem__)
    numeric_lines = sum(sum(is_number(word) for word in line.split()) >= 2 for line in lines)
    # In "1,5 2,5 3,5" the commas are as regular as the spaces, but lie within the numbers.
    is_tie = delimiter == "," and numeric_lines == agreement[delimiter]
    only_decimal_commas = is_tie and not any(re.search(r"(?<!\d),|,(?!\d)", line) for line in lines)
    if not agreement[delimiter] or numeric_lines > agreement[delimiter] or only_decimal_commas:
        return Sheet(_split(re.sub(r"[^\S\n]+", " ", text), " "), " ")
    return Sheet(_split(text, delimiter), delimiter)


def _rows_of_one_width(lines: Iterable[str], delimiter: str) -> int:
    widths = Counter(re.sub(r'"[^"]*"', "", line).count(delimiter) for line in lines)
    return max((count for width, count in widths.items() if width), default=0)


def _split(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for raw in reader:
            if any(cell.count("\n") > 0 and cell.count(delimiter) > 2 for cell in raw):
                raise InputError(f"a quotation mark before line {reader.line_num} is not closed.")
            cells = [_clean_cell(cell) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not is_total(cells[0]):
                rows.append(Row(reader.line_num, tuple(cells)))
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} cannot be read as a row of cells; is this a table?") from error
    return rows


def _clean_cell(cell: str) -> str:
    cell = cell.strip() if cell.isascii() and " " not in cell and "\n" not in cell else clean_name(cell)
    if cell.startswith("'") and (cell[1:].startswith(FORMULA_STARTS) or is_number(cell[1:])):
        cell = cell[1:]  # a spreadsheet's mark for "this is text"
    if cell.startswith('="') and cell.endswith('"'):
        cell = cell[2:-1]
    if cell.startswith(("−", "–")) and is_number(cell[1:]):
        cell = "-" + cell[1:]
    return cell
