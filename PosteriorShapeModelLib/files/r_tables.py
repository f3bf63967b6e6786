"""Tables as R and MorphoJ write them. They are known by their headers."""

import re
from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from .delimited import Row, Sheet, is_missing
from .landmark_formats import Specimen

_COUNTED = re.compile(r"(V|X|RawCoord|ProcCoord)(\d+)", re.IGNORECASE)
_AXIS_LAST, _AXIS_FIRST = re.compile(r"(.+?)[._ ]([xyz])", re.IGNORECASE), re.compile(r"([xyz])_?(\d+)", re.IGNORECASE)
_ID_TITLE = re.compile(r"id(\.string|entifier)?|specimen|subject|name|sample", re.IGNORECASE)


def specimens_of_sheet(sheet: Sheet) -> list[Specimen] | None:
    """A matrix with a row for each landmark, or a row for each specimen; None for any other table."""
    if len(sheet.rows) < 2:
        return None
    header, *rows = sheet.rows
    # write.table leaves the column of row names without a title.
    unnamed_first = all(len(row.cells) == len(header.cells) + 1 for row in rows)
    titles = [""] * unnamed_first + list(header.cells)
    columns, labels = _columns_by_axis(titles) or _counted_columns(titles) or ([], [])
    if not columns and unnamed_first and [title.lower() for title in header.cells] == ["x", "y", "z"]:
        columns = [1, 2, 3]
    if not columns:
        return None
    for row in rows:  # a row may end early with landmarks that are missing, but not within one
        if len(row.cells) > len(titles) or sum(column < len(row.cells) for column in columns) % 3:
            raise InputError(f"line {row.line} has {len(row.cells)} cells, and the header has {len(titles)}.")
    others = [column for column in range(len(titles)) if column not in columns]
    key = next((column for column in others if _ID_TITLE.fullmatch(titles[column])), 0 if 0 in others else None)
    names = ["" if key is None else row[key] for row in rows]
    points = np.array([[_number(sheet, row, column) for column in columns] for row in rows])
    if len(columns) == 3:
        return [Specimen("", points, names)]
    return [Specimen(name, own.reshape(-1, 3), labels) for name, own in zip(names, points, strict=True)]


def _number(sheet: Sheet, row: Row, column: int) -> float:
    return np.nan if is_missing(row[column]) else sheet.number(row, column)


def _counted_columns(titles: Sequence[str]) -> tuple[list[int], list[str]] | None:
    """V1, V2, V3, and so on."""
    counted = {column: found for column, title in enumerate(titles) if (found := _COUNTED.fullmatch(title))}
    if len(counted) < 3 or sorted(int(found[2]) for found in counted.values()) != list(range(1, len(counted) + 1)):
        return None
    if any(title.lower() == "y1" for title in titles):  # X1 is then the x of a point
        return None
    if any(found[1].lower() == "proccoord" for found in counted.values()):
        raise InputError("these are Procrustes coordinates, which have lost their size; export the raw coordinates.")
    if len(counted) % 3 or (len(counted) > 3 and not any(map(_ID_TITLE.fullmatch, titles))):
        raise InputError(
            f"the header has {len(counted)} numbered columns; write one specimen's three columns, "
            'or a row for each specimen under "id,x1,y1,z1,x2,…".'
        )
    return sorted(counted, key=lambda column: int(counted[column][2])), []


def _columns_by_axis(titles: Sequence[str]) -> tuple[list[int], list[str]] | None:
    """x1, y1, z1, x2, …, or fovea.X, fovea.Y, fovea.Z, …, for three landmarks or more."""
    parts = {column: found.group(1, 2) for column, title in enumerate(titles) if (found := _AXIS_LAST.fullmatch(title))}
    parts = parts or {c: found.group(2, 1) for c, title in enumerate(titles) if (found := _AXIS_FIRST.fullmatch(title))}
    labels = list(dict.fromkeys(label for label, _ in parts.values()))
    if all(map(str.isdecimal, labels)):
        labels.sort(key=int)
    where = {(label, axis.lower()): column for column, (label, axis) in parts.items()}
    if len(labels) < 3 or not len(parts) == len(where) == 3 * len(labels):
        return None
    return [where[label, axis] for label in labels for axis in "xyz"], labels
