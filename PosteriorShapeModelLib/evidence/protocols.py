"""What the engine asks of a kind of evidence."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np

from ..errors import InputError
from ..findings import Finding
from ..gaussian.current_shape import PATIENT, CurrentShape
from ..gaussian.linear import Observations, Update
from ..gaussian.population import Population
from ..gaussian.tie import Tie
from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.places import Places


class Evidence(ABC):
    """An immutable value, and a dataclass. Defining a subclass with a `kind` is all that registers it.

    kind: its key in `fit.residuals` and in model files.
    lies_on_surface: whether it tells of the surface as it is now, disease included.
    source: the file or node that it came from, for messages.
    awaits_edges: whether it has an image in which the fit is still to find the outline.
    frame: the name of the frame that it was observed in, or None if it has no position. Each frame has its own pose.
    """

    kinds: ClassVar[dict[str, type[Evidence]]] = {}
    kind: ClassVar[str]
    lies_on_surface: ClassVar[bool] = True
    source: str = ""
    awaits_edges = False
    frame: str | None = PATIENT

    def __init_subclass__(cls) -> None:
        Evidence.kinds[cls.kind] = cls

    @classmethod
    def among(cls, evidence: Iterable[Evidence]) -> list[Self]:
        return [cast(Self, item) for item in evidence if item.kind == cls.kind]

    @classmethod
    @abstractmethod
    def bind(cls, items: Sequence[Self], model: Population) -> Term | list[Term] | None:
        """All the items of this kind in one frame, checked against the model. None if they say nothing."""

    def for_model(self, prior: Population) -> Evidence:
        """What stands for it in a fit and in the result, if it needs a fit of its own first."""
        return self

    def renumbered(self, window: Integers) -> Self:
        """For the whole model, of which it knew only the vertices in `window`."""
        return self

    def to_record(self) -> dict[str, Any]:
        """JSON values and arrays. Users' names must be values, never keys."""
        return {field.name: getattr(self, field.name) for field in fields(cast(Any, self))}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**record)

    def _fill(self, **values: object) -> None:
        if not (isinstance(frame := values.get("frame", PATIENT), str) and frame):
            raise InputError(f"a frame must have a name, not {frame!r}.")
        vars(self).update(values)


def checked_sd(sd: float | None) -> float | None:
    if sd is not None and not (isinstance(sd, int | float | np.number) and 0 < sd < math.inf):
        raise InputError(f"an SD must be a positive number of millimetres, not {sd}.")
    return None if sd is None else float(sd)


@dataclass(frozen=True, eq=False)
class Anchors:
    """Points whose places on the model are known."""

    points: Floats
    places: Places

    @classmethod
    def join(cls, parts: Sequence[Anchors]) -> Anchors:
        points = np.concatenate([np.zeros((0, 3)), *(part.points for part in parts)])
        return cls(points, Places.join([part.places for part in parts]))

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True, eq=False)
class Residuals:
    """One entry for each point of a kind of evidence, in the order given.

    kind: such as "landmarks", "points" or "part", followed by the frame in brackets if that is not the patient's.
    names: the landmarks' names; empty for the other kinds.
    places: where each point was matched on the model.
    distances_mm: from each point to its place on the posterior mean.
    surprise: how far each used point lies from where the others put it, in standard deviations.
    used: False for points that were thinned out, have no weight or match nothing.
    stray: True for points that do not fit, and were set aside.
    sd_mm: the noise that was used, be it stated or estimated.
    """

    kind: str
    names: tuple[str, ...]
    points: Floats
    places: Places
    distances_mm: Floats
    surprise: Floats
    used: Mask
    stray: Mask
    sd_mm: float
    sd_estimated: bool

    @property
    def is_of_rays(self) -> bool:
        """Such points have no depth of their own, so they are shown on their radiograph and not in space."""
        return self.kind.startswith("radiograph")


class Term(ABC):
    """Evidence during one fit. The solver works on a `copy`, so arrays are replaced and never written to.

    slides: whether it must be matched to a shape, and so needs a start from elsewhere.
    is_dense: whether it stands for a whole stretch of surface.
    is_projected: whether its points are rays, with no depth of their own.
    """

    slides = False
    is_dense = False
    is_projected = False

    def __init__(self, items: Sequence[Evidence], model: Population) -> None:
        self.model, self.frame, kind = model, items[0].frame, items[0].kind
        self.key = kind if self.frame in (PATIENT, None) else f"{kind} ({self.frame})"
        self.source = ", ".join(dict.fromkeys(item.source for item in items if item.source))

    @abstractmethod
    def observe(self, shape: CurrentShape, slack_mm: float) -> tuple[Observations, Floats]:
        """The rows without pose columns, and where each row's place now lies in the model's frame.

        `slack_mm` is how far off a match may still be.
        """

    def screened(self, robust: bool) -> Self:
        """Checked as a whole and, if `robust`, without the values that no patient can have, such as 9999."""
        return self

    def copy(self) -> Self:
        return copy(self)

    def on(self, model: Population) -> Self:
        own = self.copy()
        own.model = model
        return own

    def anchors(self) -> Anchors:
        return Anchors.join([])

    def begin(self, shape: CurrentShape, before: Residuals | None, most_strays: int | None) -> float:
        """Match for the first time, recalling an earlier fit. Returns the slack in mm that the first steps need.

        most_strays: how many anchors the others can spare; None if no point may be set aside.
        """
        return 0.0

    def reweigh(self, update: Update, rows: slice, damping: float) -> float:
        """Adapt the noise to how its `rows` fitted, and return the largest relative change."""
        return 0.0

    def follow(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> float:
        """Match again, but for matches that would move less than this. Returns how far the shape has moved there."""
        return 0.0

    def ties(self, shape: CurrentShape, terms: Sequence[Term]) -> Iterator[Tie]:
        """What it knows of its frame's pose, alone or beside the other `terms`, near the present poses."""
        return iter(())

    def residuals(self, shape: CurrentShape) -> Residuals | None:
        return None

    def findings(self, residuals: Residuals | None) -> Iterator[Finding]:
        return iter(())

    def possible_slips(self, update: Update, rows: slice) -> tuple[Floats, Finding | None] | None:
        """Errors that its rows may have beside the noise, each a column of one SD; and what to say of them."""
        return None

    @property
    def suspect(self) -> str:
        """A sentence to add when other evidence is refused, if this may be the cause."""
        return ""
