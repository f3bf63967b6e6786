"""`psm batch`: many patients on all cores, into one table."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..correspondence.workers import Workers
from ..digitising.next_point import expected_error
from ..errors import InputError, blaming
from ..files.atomic import check_outputs, write_text
from ..files.models import load_model
from ..files.names import FilePath, stem_of, suffix_of
from ..files.points import POINT_SUFFIXES
from ..files.surfaces import SURFACE_SUFFIXES
from ..files.tables import read_table, write_table
from ..model.shape_model import ShapeModel
from ..progress import Progress, silent
from .complete import Case, complete_into, mirror_for
from .output_folder import OutputFolder

TABLE = "cases.csv"
_RECEIPT = ".done.json"
_NO_DIGEST = "unreadable"

Row = dict[str, Any]


@dataclass(frozen=True)
class Batch:
    """`rows` has one entry for each case, as in the table; `skipped` counts those done by an earlier run."""

    rows: list[Row]
    skipped: int
    table: Path

    @property
    def failures(self) -> dict[str, str]:
        return {row["case"]: row["error"] for row in self.rows if row.get("error")}


def complete_folders(
    model: FilePath,
    output: FilePath,
    *,
    landmarks: FilePath | None = None,
    points: FilePath | None = None,
    surfaces: FilePath | None = None,
    variables: FilePath | None = None,
    like: Case | None = None,
    only: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Batch:
    """Files of one stem in the folders are one case, and `like` holds the settings of all of them."""
    loaded, like = load_model(model), like or Case()
    mirror_for(loaded, like.side)
    like.questions.put_to(loaded)
    table = Path(output, TABLE)
    no_cases = [path for path in (variables, table if _is_our_table(table) else None) if path]
    cases = _cases(like, no_cases, landmarks=landmarks, points=points, surface=surfaces)
    if variables is not None:
        cases = _with_variables(cases, variables, loaded)
    OutputFolder.checked(output, max((case.outputs for case in cases.values()), key=len), only, [])
    check_outputs([table], [model, variables, *(path for case in cases.values() for path in case.files.values())])
    of_model = _digest(model)
    keys = {name: _key(of_model, case) for name, case in cases.items()}
    rows = {n: row for n in cases if (row := _earlier_row(Path(output, n), keys[n], only or cases[n].outputs))}
    waiting = [name for name in cases if name not in rows]
    if waiting:
        with Workers() as pool:
            jobs = (partial(_one, os.fspath(model), cases[n], Path(output, n), only, keys[n]) for n in waiting)
            for done, (name, row) in enumerate(zip(waiting, pool.each(jobs), strict=True), 1):
                rows[name] = row
                progress("Completing", done, len(waiting))
    asked = {"landmarks": landmarks, "points": points, "surface": surfaces, "variables": variables}
    listed = [
        {"case": name, "lacks": ", ".join(k for k in asked if asked[k] and not getattr(case, k)), **rows[name]}
        for name, case in cases.items()
    ]
    header = list(dict.fromkeys(["case", "error", *(title for row in listed for title in row)]))
    write_table(table, header, [[row.get(title) for title in header] for row in listed])
    return Batch(listed, len(cases) - len(waiting), table)


def _is_our_table(path: Path) -> bool:
    """An earlier run into the folder of its input left it among the cases."""
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        return re.match(r"case\Werror\Wlacks\b", file.read(100)) is not None
    return False


def _cases(like: Case, no_cases: Sequence[FilePath], **folders: FilePath | None) -> dict[str, Case]:
    """Stems pair in any letter case, as they would share one output folder on Windows and macOS."""
    found: dict[str, dict[str, Any]] = {}
    spellings: dict[str, str] = {}
    passed_over = {os.path.realpath(path) for path in no_cases}
    for kind, folder in folders.items():
        for path in _files(folder, SURFACE_SUFFIXES if kind == "surface" else POINT_SUFFIXES) if folder else ():
            if os.path.realpath(path) in passed_over:
                continue
            name = spellings.setdefault(stem_of(path).casefold(), stem_of(path))
            if (other := found.setdefault(name, {}).setdefault(kind, path)) != path:
                raise InputError(f"{path}: {other.name} is of the same case; keep just one.")
    if not found:
        raise InputError("there are no cases; give a folder of landmarks, points or surfaces.")
    return {name: replace(like, **found[name]) for name in sorted(found)}


def _files(folder: FilePath, suffixes: Collection[str]) -> list[Path]:
    paths = sorted(path for path in Path(folder).glob("[!.]*") if suffix_of(path) in suffixes)
    if not paths:
        raise InputError(f"{folder}: this is no folder with files ending in {', '.join(suffixes)}.")
    return paths


def _with_variables(cases: dict[str, Case], path: FilePath, model: ShapeModel) -> dict[str, Case]:
    """Columns that are not variables of the model, such as remarks, are passed over."""
    table = read_table(path)
    with blaming(path):
        known = [variable.name for variable in model.need_variables().variables]
        titles = [title for title in table.columns if title.casefold() in map(str.casefold, known)]
        rows = {name: table.row_for(name) or {} for name in cases}
        if not titles or not any(rows.values()):
            raise InputError(f"the table needs a row named after a case, and a column among: {', '.join(known)}.")
    given = {name: {t: value for t in titles if (value := row.get(t)) is not None} for name, row in rows.items()}
    return {name: replace(case, variables=given[name]) for name, case in cases.items()}


def _digest(path: FilePath) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return _NO_DIGEST  # of an input, the case itself will say why


def _key(of_model: str, case: Case) -> str:
    """Changes with anything that could change the result."""
    files = {kind: _digest(path) for kind, path in case.files.items()}
    return hashlib.sha256(json.dumps([__version__, of_model, files, case.settings]).encode()).hexdigest()


def _receipt_in(folder: Path) -> tuple[str, dict[str, str], Row]:
    """The key, the digest of each file asked for, and the row. A damaged receipt counts as none."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        receipt = json.loads((folder / _RECEIPT).read_bytes())
        return receipt["key"], dict(receipt["files"]), dict(receipt["row"])
    return "", {}, {}


def _earlier_row(folder: Path, key: str, wanted: Sequence[str]) -> Row | None:
    earlier_key, written, row = _receipt_in(folder)
    return row if earlier_key == key and all(_digest(folder / name) == written.get(name) for name in wanted) else None


def _keep_current_results(folder: Path, key: str, inputs: Sequence[str]) -> dict[str, str]:
    """Their digests. Results of other input must not outlive a run that fails, but files that the user changed stay."""
    earlier_key, written, _ = _receipt_in(folder)
    if earlier_key in ("", key):
        return written
    outdated = [path for name, was in written.items() if _digest(path := folder / Path(name).name) == was != _NO_DIGEST]
    check_outputs(outdated, inputs)
    for path in (*outdated, folder / _RECEIPT):
        path.unlink()
    return {}


_model_in_worker = lru_cache(maxsize=1)(load_model)


def _one(model: str, case: Case, folder: Path, only: Sequence[str] | None, key: str) -> Row:
    try:
        inputs = [model, *case.files.values()]
        kept = _keep_current_results(folder, key, inputs)
        output = OutputFolder.checked(folder, only or case.outputs, only, inputs)
        outcome = complete_into(output, _model_in_worker(model), case, model)
        row = _row(outcome.whole_summary) | {
            "expected error, mm": expected_error(outcome.posterior, case.questions.target)
        }
        files = kept | {name: _digest(folder / name) for name in output.names}
        write_text(folder / _RECEIPT, json.dumps({"key": key, "files": files, "row": row}))
    except (InputError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:  # a fault of ours in one case must not cost the others
        return {"error": f"unexpected {type(error).__name__}: {error}"}
    return row


def _row(summary: dict[str, Any]) -> Row:
    row = {name: summary[name] for name in ("side", "mirrored", "calibrated")}
    row["largest SD, mm"] = summary["normal_sd_mm"]["largest"]
    for kind, own in summary["residuals"].items():
        row |= {f"{kind} RMS, mm": own["rms_mm"], f"{kind} set aside": own["stray"]}
    for own in summary.get("measurements", ()):
        title = f"{own['name']}, {own['unit']}"
        row |= {title: own["value"], f"{title}, from": own["low"], f"{title}, to": own["high"]}
    row |= {f"{own['name']}, estimated": own["value"] for own in summary.get("estimates", ())}
    if "next_point" in summary:
        row["next point"] = summary["next_point"]["advice"]
    return row | {"notes": " ".join(summary["notes"])}
