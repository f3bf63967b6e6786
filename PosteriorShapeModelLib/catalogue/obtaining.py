"""Getting a recipe's files, from the network or from a folder. Each is checked against its checksum."""

from __future__ import annotations

import os
from collections.abc import Callable
from math import ceil
from pathlib import Path
from urllib.parse import quote, urlsplit

from ..errors import InputError
from ..files.names import FilePath, suffix_of
from ..progress import Progress
from .recipe import Recipe, SourceFile

_PATIENCE_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_OFFLINE = "or copy the source's files to this computer and give their folder (--from)"


def found_in(folder: FilePath, recipe: Recipe, progress: Progress) -> dict[SourceFile, Path]:
    """By content, so that neither the layout nor the names matter."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: this is no folder; give the folder that holds the source's files, unpacked.")
    sizes = {path: path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()}
    found = {}
    for done, file in enumerate(recipe.files, 1):
        alike = sorted((path for path in sizes if sizes[path] == file.size), key=lambda path: path.name != file.name)
        if match := next(filter(file.is_at, alike), None):
            found[file] = match
        elif namesake := next((path for path in sizes if path.name == file.name), None):
            raise InputError(f"{namesake}: the checksum is wrong, so the file is damaged or is not the source's own.")
        progress("Checking files", done, len(recipe.files))
    if lacking := [file for file in recipe.files if file not in found]:
        raise InputError(
            f"{folder}: {len(lacking)} of the {len(recipe.files)} files of '{recipe.name}' are not here, "
            f"such as {lacking[0].name}, which is at {address_of(lacking[0], recipe)}"
        )
    return found


def downloaded_into(folder: Path, recipe: Recipe, progress: Progress) -> dict[SourceFile, Path]:
    """What an earlier call left in the folder is not downloaded again, down to part of a file."""
    folder.mkdir(parents=True, exist_ok=True)
    total, finished, reported = ceil(recipe.megabytes), 0, -1

    def report(own_bytes: int) -> None:
        nonlocal reported
        if (megabytes := ceil((finished + own_bytes) / 1e6)) != reported:
            progress("Downloading, in MB", reported := megabytes, total)

    paths = {file: folder / f"{file.sha256[:16]}{suffix_of(file.name)}" for file in recipe.files}
    for file, path in paths.items():
        report(0)
        if not file.is_at(path):
            _download(address_of(file, recipe), file, path, report)
        finished += file.size
    report(0)
    return paths


def address_of(file: SourceFile, recipe: Recipe) -> str:
    """PSM_MIRROR takes the place of the recipe's scheme and host."""
    address = f"{recipe.address.rstrip('/')}/{quote(file.path)}"
    mirror = os.environ.get("PSM_MIRROR")
    return mirror.rstrip("/") + urlsplit(address).path if mirror else address


def _download(address: str, file: SourceFile, path: Path, report: Callable[[int], None]) -> None:
    import requests

    have = path.stat().st_size if path.is_file() and path.stat().st_size < file.size else 0
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}
    try:
        with requests.Session() as session:
            # Proxies and certificates come from the environment, but no password from .netrc may go along.
            settings = session.merge_environment_settings(address, {}, True, None, None)
            session.trust_env = False
            with session.get(address, headers=headers, timeout=_PATIENCE_SECONDS, **settings) as answer:
                if not answer.ok:
                    raise InputError(
                        f"{address}: the server answered {answer.status_code} ({answer.reason}); try later, {_OFFLINE}."
                    )
                resumed = answer.status_code == requests.codes.partial_content
                with open(path, "ab" if resumed else "wb") as stream:
                    for chunk in answer.iter_content(_CHUNK_BYTES):
                        stream.write(chunk)
                        if stream.tell() > file.size:
                            break
                        report(stream.tell())
    except requests.exceptions.SSLError as error:
        raise InputError(
            f"{address}: the server's certificate is unknown; name your network's in REQUESTS_CA_BUNDLE, {_OFFLINE}."
        ) from error
    except requests.RequestException as error:
        raise InputError(
            f"{address}: there is no connection, or it broke off; try again, which resumes the download, {_OFFLINE}."
        ) from error
    if not file.is_at(path):
        path.unlink()
        raise InputError(f"{address}: the checksum is wrong, so what arrived is not the source's file; {_OFFLINE[3:]}.")
