"""`--variables`: the rows of a table, paired with the training scans."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..comparing.comparison import population_of
from ..errors import InputError, blaming
from ..files.names import FilePath
from ..files.tables import Table, read_table
from ..model.shape_model import Prior, ShapeModel
from ..training.training_record import training_names
from ..training.variables import FEWEST_PEOPLE, Cell, check_columns, with_values, with_variables


@dataclass(frozen=True, eq=False)
class ScanVariables:
    """By scan, its row of the table; None if it has none."""

    path: FilePath
    titles: tuple[str, ...]
    rows: dict[str, dict[str, Cell] | None]

    @classmethod
    def read(cls, path: FilePath, scans: Iterable[str], *, all_used: bool = True) -> ScanVariables:
        """Quick, so that a table that does not fit is refused before the long work.

        Unless `all_used`, an implausible number is left for whoever uses its column to refuse.
        """
        table = read_table(path)
        with blaming(path):
            rows = {scan: _row(table, scan) for scan in scans}
            if (found := sum(row is not None for row in rows.values())) < FEWEST_PEOPLE:
                raise InputError(
                    f"{found} scans have a row here, and {FEWEST_PEOPLE} are needed; rows pair with scans by name "
                    f"(the first id is '{table.ids[0]}', the first scan '{next(iter(rows))}')."
                )
            if all_used:
                check_columns({title: [row[title] for row in rows.values() if row] for title in table.columns})
        return cls(path, tuple(table.columns), rows)

    def linked_to(self, model: Prior) -> Prior:
        columns, ids = self.columns_for([scan["name"] for scan in model.description.records["build"]["scans"]])
        with blaming(self.path):
            return with_variables(model, columns, people=ids)

    def columns_for(self, scans: list[str]) -> tuple[dict[str, list[Cell]], list[Cell]]:
        """With the id of each scan's row, since scans that share one are one person's."""
        rows = [self.rows[scan] or {} for scan in scans]
        return {title: [row.get(title) for row in rows] for title in self.titles}, [row.get(_ID) for row in rows]

    def notes(self, model: Prior) -> list[str]:
        """What the user should know of the linked model's variables."""
        left_out = model.description.records["variables"]["left_out"]
        notes = [f"The column '{title}' is not used: it {reason}." for title, reason in left_out.items()]
        if unlinked := [v.name for v in (model.variables.variables if model.variables else ()) if not v.informative]:
            notes.append(f"These scans show no link between shape and {', '.join(unlinked)}.")
        if missing := [scan for scan, row in self.rows.items() if row is None]:
            notes.append(f"{self.path} has no row for {', '.join(missing)}.")
        return notes


def with_table(model: ShapeModel, path: FilePath) -> ShapeModel:
    """The model with the table's values for its training shapes, for comparing."""
    names = training_names(prior := population_of(model))
    columns, ids = ScanVariables.read(path, names, all_used=False).columns_for(names)
    return model.with_description(records=with_values(prior, columns, rows=ids).description.records)


_ID = ""  # no column has an empty title
_AROUND_A_SIDE = re.compile(r"(?:(?:l|r|left|right)[ _.-]+)?(.*\d)(?:[lr]\D*|[ _.-]\D*)?", re.I)  # L_07, C07RFE


def _row(table: Table, scan: str) -> dict[str, Cell] | None:
    """With one folder for each patient, the folder may be what the table names."""
    with_ids = Table(table.ids, {**table.columns, _ID: table.ids})
    names = [scan, *reversed(PurePosixPath(scan).parts)]
    names += [found[1] for name in names if (found := _AROUND_A_SIDE.fullmatch(name))]
    return next(filter(None, map(with_ids.row_for, names)), None)
