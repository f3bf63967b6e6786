"""Posterior shape models: the whole shape from a part of it, and how far to trust it.

Lengths are millimetres and coordinates are LPS. The public names are listed in `api`; they load
on first use, so that `psm --help` and Slicer's start-up do not wait for numpy, scipy and VTK.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = import_module(".api", __name__)
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return ["__version__", *__getattr__("__all__")]
