"""PySide6 as PythonQt shows Qt to Python, only stricter: what PythonQt would print or ignore raises here.

A property hides its getter, signals connect by signature, a handler gets as many arguments as it
declares, and a widget takes no attribute of ours.
"""

import inspect
from enum import Enum
from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets
from shiboken6 import Shiboken


class Wrapper:
    __slots__ = ("_raw",)

    def __init__(self, raw):
        object.__setattr__(self, "_raw", raw)

    def __eq__(self, other):
        return self._raw == unwrapped(other)

    def __hash__(self):
        return hash(self._raw)

    def __repr__(self):
        return f"<wrapped {type(self._raw).__name__}>"

    def __getattr__(self, name):
        raw = self._raw
        if isinstance(raw, QtCore.QObject):
            if name == "connect":
                return lambda signature, handler: _connect(raw, signature, handler)
            if name == "className":
                return lambda: type(raw).__name__
            if name == "fontMetrics":
                raise AttributeError("PythonQt cannot return a QFontMetrics; make one of the widget's font")
            if _is_own_property(raw, name):
                return wrapped(getattr(raw, name))
            if (found := _qt_property(raw, name)) is not None:
                return wrapped(found.read(raw))
        member = None if name.startswith("_") or name.isupper() else getattr(raw, name, None)
        if member is None:
            raise AttributeError(f"{type(raw).__name__} has no member '{name}' in Slicer, or the stand-in lacks it")
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f"connect to '{name}' by its signature, which picks the overload")
        return _callable(member) if callable(member) else member

    def __setattr__(self, name, value):
        raw, value = self._raw, unwrapped(value)
        if _is_own_property(raw, name):
            setattr(raw, name, value)
            return
        found = _qt_property(raw, name) if isinstance(raw, QtCore.QObject) else None
        if found is None or not found.isWritable():
            raise AttributeError(f"{type(raw).__name__} has no writable property '{name}'")
        expected = {"QString": str, "bool": bool, "int": int, "double": (int, float)}.get(found.typeName(), object)
        if not isinstance(value, expected) or not found.write(raw, value):
            raise TypeError(f"{type(raw).__name__}.{name} is a {found.typeName()}, and {value!r} is not")


class WrappedClass:
    """`statics` take the place of static methods, such as those that open a dialog."""

    def __init__(self, raw, **statics):
        self._raw = raw
        vars(self).update(statics)

    def __call__(self, *arguments):
        return Wrapper(self._raw(*map(unwrapped, arguments)))

    def __getattr__(self, name):
        member = getattr(self._raw, name)
        if isinstance(member, type):
            raise AttributeError(f"name a value of {name} straight on its class, as every PythonQt allows")
        return _callable(member) if callable(member) and not isinstance(member, Enum) else member


def wrapped(value):
    if isinstance(value, list):
        return tuple(map(wrapped, value))
    return Wrapper(value) if isinstance(value, Shiboken.Object) else value


def unwrapped(value):
    if isinstance(value, list | tuple):
        return [unwrapped(item) for item in value]
    return value._raw if isinstance(value, Wrapper | WrappedClass) else value


def _callable(function):
    return lambda *arguments: wrapped(function(*map(unwrapped, arguments)))  # PythonQt takes no keywords


def _is_own_property(raw, name):
    return not name.startswith("_") and isinstance(inspect.getattr_static(type(raw), name, None), property)


def _qt_property(raw, name):
    index = raw.metaObject().indexOfProperty(name)
    return raw.metaObject().property(index) if index >= 0 else None


def _connect(raw, signature, handler):
    parameters = inspect.signature(handler).parameters.values()
    count = None if any(each.kind is each.VAR_POSITIONAL for each in parameters) else len(parameters)

    def deliver(*arguments):
        handler(*map(wrapped, arguments[:count]))

    if signature in getattr(raw, "SIGNALS", ()):
        raw._handlers.append((signature, deliver))
    elif raw.metaObject().indexOfSignal(signature) >= 0:
        QtCore.QObject.connect(raw, QtCore.SIGNAL(signature), deliver)
    else:
        raise AttributeError(f"{type(raw).__name__} has no signal {signature}")
    return True


def qt_module(**replaced):
    """What `import qt` gives."""

    def find(name):
        for source in (QtWidgets, QtGui, QtCore):
            if name.startswith("Q") and hasattr(source, name):
                return WrappedClass(getattr(source, name))
        raise AttributeError(f"module 'qt' has no attribute '{name}'")

    module = ModuleType("qt")
    vars(module).update(replaced, __getattr__=find)
    return module
