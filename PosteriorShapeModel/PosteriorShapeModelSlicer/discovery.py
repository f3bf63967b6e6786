"""Finding the parts and sections, so that a new capability needs no line in an existing file."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

_Base = TypeVar("_Base")


def modules_in(package: str) -> list[str]:
    return [module.name for module in iter_modules(import_module(package).__path__)]


def subclass_in(module_name: str, base: type[_Base]) -> type[_Base]:
    """The one subclass of `base` that the module defines."""
    members = vars(import_module(module_name)).values()
    (found,) = (m for m in members if isinstance(m, type) and issubclass(m, base) and m.__module__ == module_name)
    return found
