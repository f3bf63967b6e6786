"""Keeping the template and each scan's fit, so that a later build does only what is new."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np

from .. import __version__
from ..geometry.places import Places
from ..geometry.surface import Surface
from .scan_fit import ScanFit
from .scans import Scan, digest_of
from .template import Template

Arrays = dict[str, np.ndarray]

_LAYOUT = "2"  # of what is kept; entries of another layout are not found


class Cache(Protocol):
    """Arrays under short keys. A plain `dict` serves within one process."""

    def get(self, key: str, /) -> Arrays | None: ...

    def __setitem__(self, key: str, value: Arrays, /) -> None: ...


def template_key(vertices: int | None, reference: Scan | None) -> str:
    return "template-" + digest_of(__version__, _LAYOUT, str(vertices), reference.digest if reference else "")


def store_template(cache: Cache, key: str, template: Template, has_sides: bool, made_of: Collection[Scan]) -> None:
    places = Places.join(list(template.landmarks.values()))
    cache[key] = {
        "vertices": template.surface.vertices,
        "triangles": template.surface.triangles,
        "basis": template.basis,
        "probes": template.probes,
        "intricate": np.array(template.intricate),
        "names": np.array(list(template.landmarks), dtype=str),
        "corners": places.corners,
        "weights": places.weights,
        "has_sides": np.array(has_sides),
        "made_of": np.array([_content(scan) for scan in made_of]),
    }


def stored_template(cache: Cache, key: str, scans: Collection[Scan]) -> tuple[Template, bool] | None:
    """None unless every scan that it was made of is still there, unchanged."""
    stored = cache.get(key)
    if stored is None or not set(stored["made_of"]) <= {_content(scan) for scan in scans}:
        return None
    places = Places(stored["corners"], stored["weights"])
    landmarks = {str(name): places[index] for index, name in enumerate(stored["names"])}
    surface = Surface(stored["vertices"], stored["triangles"])
    template = Template(surface, stored["basis"], stored["probes"], bool(stored["intricate"]), landmarks)
    return template, bool(stored["has_sides"])


def fit_key(template: Template, scan: Scan) -> str:
    return "fit-" + digest_of(__version__, _LAYOUT, template.surface.vertices, *template.landmarks, _content(scan))


def fit_to_arrays(fit: ScanFit) -> Arrays:
    return {name: np.asarray(value) for name, value in asdict(fit).items()}


def fit_from_arrays(arrays: Mapping[str, np.ndarray]) -> ScanFit:
    fields: dict[str, Any] = {name: value if value.ndim else value.item() for name, value in arrays.items()}
    return ScanFit(**fields)


def _content(scan: Scan) -> str:
    return digest_of(scan.digest, *scan.landmarks, *scan.landmarks.values())
