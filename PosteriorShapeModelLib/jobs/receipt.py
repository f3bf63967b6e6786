"""The hidden file that says which case the results in a folder are of."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import __version__
from ..files.atomic import write_text
from ..files.digests import UNREADABLE, digest_of_file

RECEIPT = ".done.json"


def case_key(digests: Iterable[str], settings: object) -> str:
    """From the inputs' digests. It changes with anything that could change the result."""
    return hashlib.sha256(json.dumps([__version__, list(digests), settings], default=str).encode()).hexdigest()


@dataclass(frozen=True)
class Receipt:
    """The case's key, the digest of each file as it was written, and the case's row in the table of a batch."""

    key: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    row: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path) -> Receipt:
        """A damaged one counts as none."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads((folder / RECEIPT).read_bytes())
            files = {Path(name).name: digest for name, digest in dict(stored["files"]).items()}
            return cls(stored["key"], files, dict(stored["row"]))
        return cls()

    def write(self, folder: Path) -> None:
        write_text(folder / RECEIPT, json.dumps(asdict(self)))

    def is_unchanged(self, path: Path) -> bool:
        return digest_of_file(path) == self.files.get(path.name) != UNREADABLE
