"""Tables of patient variables in, tables of results out."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError, blaming
from .atomic import write_text
from .delimited import FORMULA_STARTS, Row, Sheet, clean_name, is_failed_formula, is_missing, is_number, parse_sheet
from .names import FilePath, stem_of, suffix_of
from .other_formats import refuse_other_format
from .reading import read_text

Cell = float | str | None

_ID_TITLE = re.compile(r"(subject|patient|case|scan|specimen|file)?[ _-]?(id|name)?", re.IGNORECASE)
_QUANTITY = re.compile(r"[<>~]? ?[+-]?[\d.,' ]*\d ?(mm|cm|m|in|kg|lbs?|y|yrs?|years?|%|°)?", re.IGNORECASE)
_SCAN_FILE = re.compile(r".+\.(stl|ply|vtk|vtp|obj|off|glb|dcm|nrrd|nii|nii\.gz|mha|mhd)", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """One row for each id. A column holds numbers or categories, with None where a cell is empty."""

    ids: tuple[str, ...]
    columns: Mapping[str, tuple[Cell, ...]]

    def row_for(self, stem: str) -> dict[str, Cell] | None:
        """The row of a scan's file stem, or None.

        Failing an equal id, case, a file suffix and the leading zeros that spreadsheets drop are
        overlooked, and then final words such as "_L", so that both sides find their subject.
        """
        found = [index for index, name in enumerate(self.ids) if name == stem]
        keys, wanted = [_loose(name) for name in self.ids], clean_name(stem)
        while wanted and not found:
            found = [index for index, key in enumerate(keys) if key == _loose(wanted)]
            wanted = shorter[1] if (shorter := re.fullmatch(r"(.*?)[ _.-]+[^\W\d_]+", wanted)) else ""
        if len(found) > 1:
            raise InputError(f'the rows {" and ".join(self.ids[index] for index in found)} both fit "{stem}".')
        return {title: values[found[0]] for title, values in self.columns.items()} if found else None


def _loose(name: str) -> str:
    return (stem_of(name.replace("\\", "/")) if _SCAN_FILE.fullmatch(name) else name).casefold().lstrip("0") or "0"


def read_table(path: FilePath) -> Table:
    """A CSV, TSV or text table with a header. The ids are in a column named so, or else in the first."""
    with blaming(path):
        refuse_other_format(path)
        sheet = parse_sheet(read_text(path))
        header, rows = _header_and_rows(sheet)
        titles = {column: title for column, title in enumerate(header.cells) if title}
        _refuse_repeats(titles.values(), "column")
        # With a row for each scan, "subject" repeats and "scan" is the id.
        keys = [column for column, title in titles.items() if _ID_TITLE.fullmatch(title)]
        key = max(keys, key=lambda column: len({row[column] for row in rows}), default=None)
        if key is None:
            key = next(column for column in range(len(header.cells)) if any(row[column] for row in rows))
        for row in rows:
            if len(row.cells) > len(header.cells):
                raise InputError(f"line {row.line} has more cells than the header; is a decimal comma unquoted?")
            if not row[key]:
                raise InputError(f'line {row.line} has no id in the column "{header[key]}".')
        _refuse_repeats((row[key] for row in rows), "id")
        columns = {title: _column(sheet, rows, column, title) for column, title in titles.items() if column != key}
        return Table(tuple(row[key] for row in rows), columns)


def _header_and_rows(sheet: Sheet) -> tuple[Row, list[Row]]:
    """Titles, notes and comments around the table are left out."""
    rows = [row for row in map(_header_uncommented, sheet.rows) if not row[0].startswith("# ")]
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = sorted(filled)[len(filled) // 2] if rows else 0
    start = next((index for index, count in enumerate(filled) if count >= max(usual - 1, 2, usual * 0.7)), len(rows))
    if start >= len(rows) - 1:
        raise InputError("a table needs a header and a row for each subject, with an id and a variable.")
    header = rows[start]
    if sum(map(is_number, header.cells)) > sum(map(is_number, rows[start + 1].cells)) / 2:
        raise InputError(f"line {header.line} holds numbers; the table needs a header that names its columns.")
    return header, [row for row in rows[start + 1 :] if row.cells != header.cells]


def _header_uncommented(row: Row) -> Row:
    """NumPy writes its header as a comment."""
    is_header = row[0].startswith("# ") and _ID_TITLE.fullmatch(row[0][2:])
    return Row(row.line, (row[0][2:], *row.cells[1:])) if is_header else row


def _refuse_repeats(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f'the {what} "{name}" appears {count} times.')


def _column(sheet: Sheet, rows: list[Row], column: int, title: str) -> tuple[Cell, ...]:
    given = [row[column] for row in rows if not is_missing(row[column])]
    for row in rows:
        if is_failed_formula(row[column]) and not is_missing(row[column]):
            raise InputError(f'column "{title}": line {row.line}: "{row[column]}" is a formula that failed.')
    if sum(bool(re.fullmatch(r"\d{1,2}\.\d{1,2}\.(\d\d){1,2}", cell)) for cell in given) > len(given) / 2:
        return tuple(None if is_missing(row[column]) else row[column] for row in rows)  # dates
    # "172 cm" is a number gone wrong, and must not turn the heights into categories.
    numeric = sum(bool(_QUANTITY.fullmatch(cell)) or is_number(cell) for cell in given)
    if numeric > len(given) / 2:
        with blaming(f'column "{title}"'):
            return tuple(None if is_missing(row[column]) else sheet.number(row, column) for row in rows)
    spellings = {cell.casefold(): cell for cell, _ in reversed(Counter(given).most_common())}
    return tuple(spellings.get(row[column].casefold()) for row in rows)


def write_table(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV (or TSV, by the suffix) that a spreadsheet opens with its accents and runs nothing from.

    None and NaN become empty cells.
    """
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if suffix_of(path) == ".tsv" else ",")
    writer.writerows([_inert(cell) for cell in row] for row in (header, *rows))
    write_text(path, "\ufeff" + text.getvalue())


def _inert(cell: object) -> object:
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
    return None if cell != cell else cell
