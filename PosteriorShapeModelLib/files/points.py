"""Landmarks and digitised points: Slicer's markups, scalismo's JSON, tables, and the formats of morphometrics."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, blaming
from ..evidence.surface_points import MOST_POINTS
from ..geometry.arrays import Floats
from .atomic import write_text
from .delimited import clean_name, parse_sheet
from .frames import signs_to_lps
from .landmark_formats import Specimen, specimens_in
from .long_lists import check_count, regular_points
from .names import FilePath, suffix_of
from .other_formats import refuse_other_format
from .point_list import PointList, is_missing_code, weight_in
from .point_sheets import MILLIMETRES_IN, points_of_sheet
from .r_tables import specimens_of_sheet
from .reading import parse_json, read_text
from .tables import write_table

POINT_SUFFIXES = (
    *(".mrk.json", ".json", ".fcsv", ".csv", ".tsv", ".txt"),
    *(".tps", ".nts", ".dta", ".pts", ".pp", ".ckpt", ".landmarkascii"),
)
_MOST_LISTED = 20
_MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def read_points(
    path: FilePath, *, frame: str = "LPS", specimen: str | None = None, most: int = MOST_POINTS
) -> PointList:
    """The placed points of a file, in LPS millimetres. The content decides the format.

    `frame` is that of a file that does not say. `specimen` chooses, by its name, in a file that holds several.
    A file with more than `most` points is refused before it is parsed.
    """
    with blaming(path):
        parse, most = (_specimens_of_text, most) if specimen is None else (_parsed_once, MOST_POINTS)
        specimens = parse(_text_of(path), suffix_of(path), frame, most)
        if len(specimens) > 1 and specimen not in specimens:
            listed = ", ".join(list(specimens)[:_MOST_LISTED]) + ", …" * (len(specimens) > _MOST_LISTED)
            raise InputError(
                f"it holds {len(specimens)} specimens; choose with `specimen` (--specimen) among {listed}."
            )
        if specimen is not None and specimen not in specimens:
            raise InputError(f'it has no specimen "{specimen}".')
        points = next(iter(specimens.values()), None) if specimen is None else specimens[specimen]
        if not points:
            raise InputError("the file holds no placed point.")
        return points


def read_specimens(path: FilePath, *, frame: str = "LPS") -> dict[str, PointList]:
    """Each specimen of a file by its name, which is empty in most formats. Several without names are numbered."""
    with blaming(path):
        return _specimens_of_text(_text_of(path), suffix_of(path), frame, MOST_POINTS)


def _text_of(path: FilePath) -> str:
    if suffix_of(path) != ".am":  # Amira's landmarks may have the suffix of its images
        refuse_other_format(path)
    return read_text(path)


def _specimens_of_text(text: str, suffix: str, frame: str, most: int) -> dict[str, PointList]:
    check_count(text, most)
    if (found := specimens_in(text, suffix)) is None:
        if suffix.endswith(".json") or re.match(r"\s*[{\[]", text):
            return {"": points_of_json(parse_json(text), frame)}
        if (regular := regular_points(text, frame)) is not None:
            return {"": regular}
        if (found := specimens_of_sheet(sheet := parse_sheet(text))) is None:
            return {"": points_of_sheet(sheet, frame)}
    names = [clean_name(each.name) or str(number) * (len(found) > 1) for number, each in enumerate(found, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'several specimens are named "{repeated[0]}"; give each its own name.')
    return {name: _placed_points(each, frame) for name, each in zip(names, found, strict=True)}


_parsed_once = lru_cache(maxsize=1)(_specimens_of_text)  # a cohort asks one file for each of its specimens in turn


def _placed_points(specimen: Specimen, frame: str) -> PointList:
    placed = ~np.isnan(specimen.points).any(axis=1) & ~is_missing_code(specimen.points)
    names = list(compress(specimen.labels or repeat(""), placed))
    return PointList(
        names, specimen.points[placed] * specimen.millimetres * signs_to_lps(frame), placed=placed.tolist()
    )


def points_of_json(document: Any, frame: str) -> PointList:
    signs = signs_to_lps(frame)
    try:
        if isinstance(document, dict):
            return _points_of_markups(document["markups"])
        return PointList(
            [str(landmark["id"]) for landmark in document],
            [_position(landmark["coordinates"], landmark["id"]) * signs for landmark in document],
            [_covariance(landmark, signs) for landmark in document],
        )
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        lack = f" (it lacks {error})" if isinstance(error, KeyError) else ""
        raise InputError(f"the JSON is neither Slicer markups nor scalismo landmarks{lack}.") from error


def _points_of_markups(markups: list[dict[str, Any]]) -> PointList:
    names, points, weights, placed = [], [], [], []
    for markup in markups:
        if markup.get("type") in ("ROI", "Plane"):
            raise InputError(f"this markup is of the type {markup['type']}, not a list of points.")
        unit = markup.get("coordinateUnits") or "mm"
        unit = unit[0] if isinstance(unit, list) else unit  # a coded entry starts with its value
        if unit not in MILLIMETRES_IN:
            raise InputError(f'the unit "{unit}" is not one of {", ".join(MILLIMETRES_IN)}.')
        scale = MILLIMETRES_IN[unit] * signs_to_lps(markup.get("coordinateSystem", "LPS"))
        for point in markup.get("controlPoints") or []:
            status = point.get("positionStatus", "defined")
            if status not in ("defined", "undefined", "preview", "missing"):
                raise InputError(f'the point "{point.get("label")}" has the unknown positionStatus "{status}".')
            placed.append(status == "defined" and ("position" in point or "positionStatus" in point))
            if placed[-1]:
                names.append(str(point.get("label") or ""))
                points.append(_position(point.get("position"), names[-1] or len(names)) * scale)
                weights.append(weight_in(str(point.get("description") or "")))
    return PointList(names, points, weights=weights, placed=placed)


def _finite(values: Any, shape: tuple[int, ...], complaint: str) -> Floats:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(complaint) from error
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(complaint)
    return array


def _position(values: Any, name: object) -> Floats:
    return _finite(values, (3,), f'the point "{name}" needs three coordinates, none NaN or infinite.')


def _covariance(landmark: dict[str, Any], signs: Floats) -> Floats | None:
    if not (stated := landmark.get("uncertainty")):
        return None
    complaint = f'the uncertainty of "{landmark["id"]}" needs three deviations and three axes.'
    axes = _finite(stated["stddevs"], (3,), complaint)[:, None] * _finite(stated["pcvectors"], (3, 3), complaint)
    return (axes * signs).T @ (axes * signs)


def write_points(path: FilePath, points: PointList | Mapping[str, ArrayLike]) -> None:
    """Slicer markups (.mrk.json), scalismo landmarks (.json, which alone keeps covariances), or a table."""
    if isinstance(points, Mapping):
        points = PointList(list(points), [np.asarray(point) for point in points.values()])
    suffix, pairs = suffix_of(path), list(zip(points.names, points.points.tolist(), strict=True))
    document: Any
    if suffix in (".csv", ".tsv"):
        return write_table(path, ["label", "l", "p", "s"], [[name, *point] for name, point in pairs])
    if suffix == ".mrk.json":
        listed = [{"label": name, "position": point, "positionStatus": "defined"} for name, point in pairs]
        markup = {
            "type": "Fiducial",
            "coordinateSystem": "LPS",
            "coordinateUnits": "mm",
            "controlPoints": listed,
        }
        document = {"@schema": _MARKUPS_SCHEMA, "markups": [markup]}
    elif suffix == ".json":
        document = [{"id": name, "coordinates": point} for name, point in pairs]
        for landmark, covariance in zip(document, points.covariances, strict=True):
            if covariance is not None:
                variances, axes = np.linalg.eigh(covariance)
                landmark["uncertainty"] = {
                    "stddevs": np.sqrt(variances.clip(0)).tolist(),
                    "pcvectors": axes.T.tolist(),
                }
    else:
        raise InputError(f"{path}: points are written as .mrk.json, .json, .csv or .tsv.")
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")
