"""`psm batch`: many patients on all cores, into one table."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from ..correspondence.workers import Workers
from ..digitising.next_point import expected_error
from ..errors import InputError, blaming
from ..files.atomic import check_outputs
from ..files.digests import digest_of_file, digest_of_input
from ..files.installed import model_file
from ..files.locking import Busy
from ..files.models import load_model
from ..files.names import FilePath, stem_of, suffix_of
from ..files.points import POINT_SUFFIXES
from ..files.surfaces import SURFACE_SUFFIXES
from ..files.tables import read_table, write_table
from ..model.shape_model import ShapeModel
from ..progress import Progress, silent
from .complete import Case, complete_into, mirror_for
from .output_folder import OutputFolder, check_folder, sole_writer
from .point_files import PointFile, paired_by_name, point_files_in, refuse_other_formats_in
from .receipt import RECEIPT, Receipt, case_key
from .scan_files import scans_in

TABLE = "cases.csv"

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
    other_sides: FilePath | None = None,
    exclude: FilePath | None = None,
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
    cases, notes = _cases(like, no_cases, surface=surfaces, landmarks=landmarks, points=points, other_side=other_sides)
    if exclude is not None:
        cases = _with_exclusions(cases, exclude)
    if variables is not None:
        cases = _with_variables(cases, variables, loaded)
    check_folder(Path(output), max((case.outputs for case in cases.values()), key=len), only)
    check_outputs([table], [model, variables, *(path for case in cases.values() for path in case.files.values())])
    if table.is_dir():
        raise InputError(f"{table}: this is a folder, and the table of the cases has this name.")
    asked = {"landmarks": landmarks, "points": points, "surface": surfaces, "variables": variables}
    asked |= {"other_side": other_sides, "exclude": exclude}
    try:
        with sole_writer(Path(output), wait=False):
            rows, skipped = _rows(model, cases, Path(output), only, progress)
            rows |= {name: {**rows[name], "notes": note + rows[name].get("notes", "")} for name, note in notes.items()}
            listed = [{"case": name, "lacks": _lacking(case, asked), **rows[name]} for name, case in cases.items()]
            header = list(dict.fromkeys(["case", "error", *(title for row in listed for title in row)]))
            write_table(table, header, [[row.get(title) for title in header] for row in listed])
    except Busy as error:
        raise InputError(f"{output}: another run is writing into this folder; wait, or choose another.") from error
    return Batch(listed, skipped, table)


def _lacking(case: Case, asked: dict[str, FilePath | None]) -> str:
    words = {"other_side": "other side", "exclude": "mark to exclude"}
    return ", ".join(words.get(kind, kind) for kind, place in asked.items() if place and not getattr(case, kind))


def _rows(
    model: FilePath, cases: dict[str, Case], output: Path, only: Sequence[str] | None, progress: Progress
) -> tuple[dict[str, Row], int]:
    """Each case's row, and how many were there from an earlier run."""
    of_model, digest = digest_of_file(model_file(model)), cache(digest_of_input)
    keys = {n: case_key([of_model, *map(digest, c.files.values())], c.settings) for n, c in cases.items()}
    rows = {n: row for n in cases if (row := _earlier_row(output / n, keys[n], only or cases[n].outputs))}
    waiting = [name for name in cases if name not in rows]
    if waiting:
        with Workers() as pool:
            jobs = (partial(_one, os.fspath(model), cases[n], output / n, only, keys[n]) for n in waiting)
            for done, (name, row) in enumerate(zip(waiting, pool.each(jobs), strict=True), 1):
                rows[name] = row
                progress("Completing", done, len(waiting))
    return rows, len(cases) - len(waiting)


def _is_our_table(path: Path) -> bool:
    """An earlier run into the folder of its input left it among the cases."""
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        return re.match(r"case\Werror\Wlacks\b", file.read(100)) is not None
    return False


def _cases(
    like: Case, no_cases: Sequence[FilePath], **places: FilePath | None
) -> tuple[dict[str, Case], dict[str, str]]:
    """And a note for each whose files pair by a like name.

    Stems pair in any letter case, as they would share one output folder on Windows and macOS.
    """
    found: dict[str, dict[str, PointFile]] = {}
    spellings: dict[str, str] = {}
    notes: dict[str, str] = {}
    passed_over = {os.path.realpath(path) for path in no_cases}
    for kind, place in places.items():
        files = [file for file in _files(place, kind) if os.path.realpath(file) not in passed_over] if place else []
        owners = {file: name for name, file in paired_by_name(files, list(found)).items()}
        for file in files:
            name = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", file.name) if file.specimen else file.name
            name = owners.get(file) or spellings.setdefault(name.casefold(), name)
            if name.casefold() == TABLE:
                raise InputError(f"{file}: its results would take the place of the table, {TABLE}; rename it.")
            if (other := found.setdefault(name, {}).setdefault(kind, file)) != file:
                raise InputError(f"{file}: {other} is of the same case; keep just one.")
            if file in owners and name.casefold() != file.name.casefold():
                notes[name] = f"{notes.get(name, '')}Its {kind} are those of {file.name}. "
    if not found:
        raise InputError("there are no cases; give a folder of landmarks, points or surfaces.")

    def case_of(files: dict[str, PointFile]) -> Case:
        paths: dict[str, Any] = {kind: file.path for kind, file in files.items()}
        case = replace(like, **paths, specimen=files["landmarks"].specimen if "landmarks" in files else None)
        return replace(case, other_side_segment=None) if places["other_side"] and not case.other_side else case

    return {name: case_of(found[name]) for name in sorted(found)}, notes


def _files(place: FilePath, kind: str) -> list[PointFile]:
    """Landmarks may also be the specimens of one file."""
    files, is_surface = [], kind in ("surface", "other_side")
    if is_surface:
        files = [PointFile(stem_of(path), path) for path in scans_in(place)]
    elif os.path.isdir(place) or (kind == "landmarks" and os.path.exists(place)):
        files = point_files_in(place, specimens=kind == "landmarks")
    if not files:
        refuse_other_formats_in(place)
        suffixes = SURFACE_SUFFIXES if is_surface else POINT_SUFFIXES
        raise InputError(f"{place}: this is no folder with files ending in {', '.join(suffixes)}.")
    return files


def _with_exclusions(cases: dict[str, Case], folder: FilePath) -> dict[str, Case]:
    """Segments and curves may be mixed. A file that is of no case would go unused, so it is refused."""
    if not os.path.isdir(folder):
        raise InputError(
            f"{folder}: this is no folder; give one with a file for each patient who has something marked."
        )
    paths = [path for path in sorted(Path(folder).iterdir()) if suffix_of(path) in (*SURFACE_SUFFIXES, *POINT_SUFFIXES)]
    names, marked = {name.casefold(): name for name in cases}, dict(cases)
    for path in (path for path in paths if not path.name.startswith(".")):
        if (name := names.get(stem_of(path).casefold())) is None:
            raise InputError(f"{path}: there is no patient of this name.")
        if marked[name].exclude:
            raise InputError(f"{path}: {marked[name].exclude} is of the same case; keep just one.")
        marked[name] = replace(cases[name], exclude=path)
    return {name: case if case.exclude else replace(case, exclude_segment=None) for name, case in marked.items()}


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


def _earlier_row(folder: Path, key: str, wanted: Sequence[str]) -> Row:
    receipt = Receipt.of(folder)
    is_current = receipt.key == key and all(receipt.is_unchanged(folder / name) for name in wanted)
    return dict(receipt.row) if is_current else {}


def _remove_outdated(folder: Path, key: str, inputs: Sequence[str]) -> None:
    """Results of other input must not outlive a run that fails, but files that the user changed stay."""
    if Receipt.of(folder).key in ("", key):
        return
    with sole_writer(folder):
        receipt = Receipt.of(folder)
        outdated = [folder / name for name in receipt.files if receipt.is_unchanged(folder / name)]
        check_outputs(outdated, inputs)
        for path in (*outdated, folder / RECEIPT):
            path.unlink()


_model_in_worker = lru_cache(maxsize=1)(load_model)


def _one(model: str, case: Case, folder: Path, only: Sequence[str] | None, key: str) -> Row:
    try:
        inputs = [model, *case.files.values()]
        _remove_outdated(folder, key, inputs)
        output = OutputFolder.checked(folder, [*dict.fromkeys([*case.outputs, *(only or ())])], only, inputs, key=key)
        outcome = complete_into(output, _model_in_worker(model), case, model)
        row = _row(outcome.whole_summary) | {
            "expected error, mm": expected_error(outcome.posterior, case.questions.target)
        }
        output.remember(row)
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
    for title, key in (("missing, mm³", "missing_volume_mm3"), ("excess, mm³", "excess_volume_mm3")):
        if own := summary.get(key):
            row |= {title: own["value"], f"{title}, from": own["low"], f"{title}, to": own["high"]}
    for own in summary.get("measurements", ()):
        title = f"{own['name']}, {own['unit']}"
        row |= {title: own["value"], f"{title}, from": own["low"], f"{title}, to": own["high"]}
    row |= {f"{own['name']}, estimated": own["value"] for own in summary.get("estimates", ())}
    if "next_point" in summary:
        row["next point"] = summary["next_point"]["advice"]
    return row | {"notes": " ".join(summary["notes"])}
