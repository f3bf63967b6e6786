"""The landmark files of geometric morphometrics, a small reader for each. None of them states a frame."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from .delimited import is_missing
from .point_sheets import MILLIMETRES_IN

_MILLIMETRES_IN = {**MILLIMETRES_IN, "nm": 1e-6, "in": 25.4, "": 1.0}
_FLAT = "the landmarks have two dimensions, and three are needed."


@dataclass(frozen=True, eq=False)
class Specimen:
    """`points` (n×3, in units of `millimetres`) has NaN where one is missing. Without names, `labels` is empty."""

    name: str
    points: Floats
    labels: Sequence[str] = ()
    millimetres: float = 1.0


def _number(word: str) -> float:
    """These programs write the decimal mark of the computer's language, and no thousands separators."""
    try:
        value = np.nan if is_missing(word) else float(word.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = np.inf
    if np.isinf(value):
        raise InputError(f'"{word[:40]}" is not a number.')
    return value


def _words(line: str) -> list[str]:
    return re.findall(r"[^\s;]+", line.replace(", ", " ") if len(line.split()) > 1 else line.replace(",", " "))


def _points(lines: Sequence[Sequence[str]], claimed: int) -> Floats:
    if lines and all(len(words) == 2 for words in lines):
        raise InputError(_FLAT)
    if odd := [words for words in lines if len(words) != 3]:
        raise InputError(f'"{" ".join(odd[0])[:60]}" is not the three coordinates of a point.')
    if len(lines) != claimed:
        raise InputError(f"the file is cut short or damaged: it claims {claimed:,} points and holds {len(lines):,}.")
    return np.reshape([[_number(word) for word in words] for words in lines], (-1, 3))


def _count(pattern: str, text: str, what: str) -> int:
    if not (found := re.search(pattern + r"(\d{1,9})\b", text, re.IGNORECASE | re.MULTILINE)):
        raise InputError(f"the file does not give the number of its {what}.")
    return int(found[1])


def _scale_of(unit: str) -> float:
    if unit not in _MILLIMETRES_IN:
        raise InputError(f'the unit "{unit}" is not one of {", ".join(filter(None, _MILLIMETRES_IN))}.')
    return _MILLIMETRES_IN[unit]


def _sections(text: str) -> dict[str, list[str]]:
    """The lines under each [title]."""
    parts = re.split(r"^\[([^\]\n]+)\].*", text, flags=re.MULTILINE)
    return {
        title.lower(): list(filter(None, body.split("\n")))
        for title, body in zip(parts[1::2], parts[2::2], strict=True)
    }


def _tps(text: str) -> list[Specimen]:
    """The points of curves follow the fixed landmarks. tpsDig marks a missing one with -1."""
    specimens = []
    for record in re.split(r"^(?=LM3? *=)", text, flags=re.IGNORECASE | re.MULTILINE)[1:]:
        lines = [line for line in record.split("\n") if line]
        pairs = [(key.strip().upper(), value.strip()) for key, sign, value in (n.partition("=") for n in lines) if sign]
        claimed = sum(_count("^", value, "points") for key, value in pairs if key in ("LM", "LM3", "POINTS"))
        points, stated = _points([_words(line) for line in lines if "=" not in line], claimed), dict(pairs)
        points[(points == -1).all(axis=1)] = np.nan
        if not (scale := _number(stated.get("SCALE") or "1")) > 0:
            raise InputError(f'the scale "{stated["SCALE"]}" is not a positive number.')
        # tpsDig numbers its IDs, and the file that was digitised then tells more.
        name, image = stated.get("ID", ""), re.sub(r".*[/\\]|\.\w+$", "", stated.get("IMAGE", ""))
        specimens.append(Specimen(image if image and (name.isdecimal() or not name) else name, points, (), scale))
    return specimens


def _nts(text: str) -> list[Specimen]:
    """A row for each specimen, or three columns and a row for each landmark. Landmark Editor's .dta is the first."""
    header, *lines = [line for line in text.split("\n") if line and not line.startswith(("'", '"'))]
    stated = re.fullmatch(f"{_NTS_MATRIX}{_NTS_DIMENSIONS}?", header, re.IGNORECASE)
    assert stated
    rows, columns = int(stated["rows"]), int(stated["columns"])
    if columns % 3 or stated["dimensions"] not in ("3", None):
        raise InputError(_FLAT)
    if columns > 3 and not stated["dimensions"]:
        raise InputError("the NTS header does not say how many dimensions the landmarks have; add DIM=3 to it.")
    words, place = " ".join(lines).split(), stated["labels"].upper()
    labels: list[str] = []
    if place == "L":  # a line to each label lets it have spaces
        used = sum(len(line.split()) for line in lines[:rows])
        by_line = len(words) - used == (rows + bool(stated["titles"])) * columns
        labels, words = (lines[:rows], words[used:]) if by_line else (words[:rows], words[rows:])
    words = words[columns:] if stated["titles"] else words
    if place in ("B", "E"):
        each_label = slice(0 if place == "B" else columns, None, columns + 1)
        labels = words[each_label]
        del words[each_label]
    points = _points([words[start : start + 3] for start in range(0, len(words), 3)], rows * columns // 3)
    if stated["missing"]:
        points[points == _number(stated["missing"])] = np.nan
    if columns == 3:
        return [Specimen("", points, labels if rows > 1 else ())]
    return list(map(Specimen, labels or [""] * rows, points.reshape(rows, -1, 3)))


def _morphologika(text: str) -> list[Specimen]:
    sections = _sections(re.sub(r"^['\"].*", "", text, flags=re.MULTILINE))
    count, each, dimensions = (
        _count("^", "".join(sections.get(title, ())[:1]), title) for title in ("individuals", "landmarks", "dimensions")
    )
    if dimensions != 3:
        raise InputError(_FLAT)
    points = _points([_words(line) for line in sections.get("rawpoints", ())], count * each)
    names = sections.get("names") or [""] * (count if each else 0)
    if len(names) != count:
        raise InputError(f"the file has {len(names)} names for {count} individuals.")
    return list(map(Specimen, names, points.reshape(count, each, 3)))


def _landmark_editor(text: str) -> list[Specimen]:
    """Its .pts, which Checkpoint writes too: a name such as S000 or C000-003 before each point."""
    _, count, *lines = [line.split() for line in text.split("\n") if line]
    points = _points([words[-3:] if len(words) > 3 else ["".join(words)] for words in lines], int(count[0]))
    return [Specimen("", points, [" ".join(words[:-3]) for words in lines])]


def _meshlab(text: str) -> list[Specimen]:
    try:
        listed = [point.attrib for point in ElementTree.fromstring(text).iter("point")]
    except ElementTree.ParseError as error:
        raise InputError(f"the file is cut short or is not valid XML ({error}).") from error
    points = _points([[point[axis] for axis in "xyz" if axis in point] for point in listed], len(listed))
    points[[point.get("active") == "0" for point in listed]] = np.nan
    return [Specimen("", points, [point.get("name", "") for point in listed])]


def _checkpoint(text: str) -> list[Specimen]:
    """A line is: number, kind, N or M for missing, flags, position, normal and the name in quotes."""
    section = "\n".join(_sections(text)["landmarks"])
    count, lines = (
        _count("^NumberOfPoints: *", section, "points"),
        dict(re.findall(r"^(\d+):(.*)", section, re.MULTILINE)),
    )
    if count > len(text) or (count and str(count - 1) not in lines):  # lines before the last may have been deleted
        raise InputError(f"the file is cut short or damaged: it claims {count:,} points and holds {len(lines):,}.")
    listed = [lines.get(str(number), "0 M") for number in range(count)]
    points = _points([["NA"] * 3 if words[1:2] == ["M"] else words[3:6] for words in map(str.split, listed)], count)
    unit = "".join(re.findall(r"^Units: *(\S*)", section, re.MULTILINE)[:1])
    return [Specimen("", points, ["".join(re.findall('"(.*)"', line)) for line in listed], _scale_of(unit))]


def _amira(text: str) -> list[Specimen]:
    blocks = re.findall(r"^Markers *\{ *(?:float|double) *\[3\] *Coordinates\d* *\} *=? *(@\d+)", text, re.MULTILINE)
    if len(blocks) != 1:
        raise InputError(f"this Amira file holds {len(blocks)} sets of landmarks; save just one as .landmarkAscii.")
    block = "".join(re.findall(rf"^{blocks[0]}\n([^@]*)", text, re.MULTILINE))
    lines = [line.split() for line in block.split("\n") if line and not line.startswith("#")]
    unit = "".join(re.findall(r'\bCoordinates +"([^"]*)"', text)[:1])
    return [Specimen("", _points(lines, _count("^(?:define +|n)Markers +", text, "markers")), (), _scale_of(unit))]


_NTS_MATRIX = (
    r"1[ \t]+(?P<rows>[1-9]\d{0,8})(?P<labels>[LBE]?)[ \t]+(?P<columns>[1-9]\d{0,8})(?P<titles>L?)"
    r"[ \t]+(?:0(?:[ \t]+-?[\d.]+)?|1[ \t]+(?P<missing>-?[\d.]+|NA|\?))"
)
_NTS_DIMENSIONS = r"(?:[ \t]+DIM *= *(?P<dimensions>\d))"
_NTS_START = rf"\A(?:['\"].*\n|\n)*{_NTS_MATRIX}"
_READERS: dict[str, Callable[[str], list[Specimen]]] = {
    r"^LM3? *= *\d": _tps,
    rf"{_NTS_START}{_NTS_DIMENSIONS}$": _nts,
    r"^\[rawpoints\]|^\[individuals\]": _morphologika,
    r"\A\n*Version 1\.0\n+\d{1,9}$": _landmark_editor,
    r"^<(?:!DOCTYPE )?PickedPoints": _meshlab,
    r"^\[Landmarks\]\n+NumberOfPoints": _checkpoint,
    r"\A# *(?:AmiraMesh|Avizo|HyperMesh)\b": _amira,
}


def specimens_in(text: str, suffix: str) -> list[Specimen] | None:
    """None if the text is in none of these formats. A bare NTS header looks like a table, so it needs its suffix."""
    start = _plain_lines(text[:100_000])
    readers = {**_READERS, f"{_NTS_START}$": _nts} if suffix in (".nts", ".dta") else _READERS
    for signature, reader in readers.items():
        if re.search(signature, start, re.IGNORECASE | re.MULTILINE):
            return reader(_plain_lines(text))
    return None


def _plain_lines(text: str) -> str:
    return "\n".join(line.strip() for line in text.rstrip("\x1a").splitlines()) + "\n"
