"""The first steps of every reader."""

import codecs
import json
import tomllib
from pathlib import Path
from typing import Any

from ..errors import InputError
from .names import FilePath

MOST_DEFLATE_GAIN = 1032  # no compressed byte stands for more bytes than this


def checked_size(path: FilePath, most_bytes: float = float("inf")) -> int:
    """The size of a file that exists and holds something."""
    file = Path(path)
    if not file.is_file():
        raise InputError("this is a folder, not a file." if file.is_dir() else "there is no such file.")
    size = file.stat().st_size
    if not size:
        raise InputError("the file is empty.")
    if size > most_bytes:
        raise InputError(f"the file has {size / 1e6:,.0f} MB, and the limit is {most_bytes / 1e6:,.0f} MB.")
    return size


def read_mesh_bytes(path: FilePath) -> bytes:
    """Without the byte-order mark that Windows editors put in front of a text format."""
    return Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)


def read_text(path: FilePath, most_bytes: float = 200e6) -> str:
    checked_size(path, most_bytes)
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError('the file is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in a spreadsheet).')
    return text


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"the file is cut short or is not valid JSON ({error.msg}, line {error.lineno}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError("the JSON is nested too deeply or holds an absurd number.") from error


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, 1e6))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the file is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise InputError("the TOML is nested too deeply.") from error
