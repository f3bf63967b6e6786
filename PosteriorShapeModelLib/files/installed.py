"""Where the catalogue's models are kept, so that a name can stand for a model file."""

import os
import re
from pathlib import Path

from .names import FilePath

CATALOGUE_NAME = re.compile(r"[a-z0-9][a-z0-9-]*", re.IGNORECASE)


def home() -> Path:
    """Slicer and the command share it, so a model is built once for both."""
    return Path(os.environ.get("PSM_HOME") or "~/.PosteriorShapeModel").expanduser()


def installed_path(name: str) -> Path:
    return home() / "models" / f"{name.lower()}.h5"


def model_file(model: FilePath) -> FilePath:
    """The installed model of this name, unless there is a file that has it."""
    text = os.fspath(model)
    if CATALOGUE_NAME.fullmatch(text) and not os.path.isfile(text) and installed_path(text).is_file():
        return installed_path(text)
    return model
