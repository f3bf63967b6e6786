"""How a posterior was asked for, and how well its evidence fitted."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..geometry.arrays import Floats, Mask
from ..geometry.places import Places
from ..geometry.rigid import Rigid


@dataclass(frozen=True, eq=False)
class Settings:
    """The options of `ShapeModel.condition`."""

    pose: Rigid | None = None
    fixed_pose: bool = False
    mirror: bool | None = None
    robust: bool = True

    def __post_init__(self) -> None:
        if self.mirror not in (None, True, False):
            raise InputError(f"mirror must be True (not the model's side), False or None, not {self.mirror!r}.")
        if not isinstance(self.pose, Rigid | None):
            raise InputError("pose must be a Rigid; Rigid.from_matrix makes one of a 4×4 matrix.")


@dataclass(frozen=True, eq=False)
class Residuals:
    """One entry for each point of a kind of evidence, in the order given.

    kind: "landmarks", "points" or "part".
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


@dataclass(frozen=True, eq=False)
class Fit:
    """residuals: by kind of evidence.

    notes: sentences that the user should read before trusting the result.
    log_evidence: how likely the evidence is under the model; compare it between poses or sides.
    side_log_odds: for the side that was taken against the other; None if they were not compared.
        15 also stands for any odds beyond doubt.
    """

    residuals: dict[str, Residuals]
    notes: tuple[str, ...]
    log_evidence: float
    side_log_odds: float | None = None
    classic: bool = False
