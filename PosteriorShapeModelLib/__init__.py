"""Posterior shape models: the whole shape from a part of it, and how far to trust it.

Lengths are millimetres and coordinates are LPS. The public names are listed in `api`; each loads
on first use, so that scripts, `psm --help` and Slicer's start-up wait only for what they need.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:

    @cache
    def _homes() -> dict[str, str]:
        """Each public name's module, read off the imports in api.py without running them."""
        import ast
        from importlib.resources import files

        statements = ast.parse(files(__name__).joinpath("api.py").read_bytes()).body
        return {
            name.name: line.module for line in statements if isinstance(line, ast.ImportFrom) for name in line.names
        }

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(_homes())
        if name not in _homes():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_homes()[name]}", __name__), name)

    def __dir__() -> list[str]:
        return ["__version__", *_homes()]
