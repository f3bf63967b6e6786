"""A conditional Gaussian with what it was given, and how well that fitted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..evidence.patient_variables import given_variables
from ..evidence.protocols import Evidence, Residuals
from ..findings import Finding
from ..gaussian.conditional import Conditional
from ..gaussian.description import Description
from .problem import Settings


@dataclass(frozen=True, eq=False)
class Fit:
    """residuals: by kind of evidence.

    log_evidence: how likely the evidence is under the model; compare it between poses or sides.
    side_log_odds: for the side that was taken against the other; None if they were not compared.
        15 also stands for any odds beyond doubt.
    ambiguous: the evidence fits in another pose, or on the other side, too.
    calibrated: False if this fit's uncertainty does not hold, although the model's may.
    record: JSON values that the job which made the fit wants to keep.
    """

    residuals: Mapping[str, Residuals]
    findings: tuple[Finding, ...]
    log_evidence: float
    side_log_odds: float | None = None
    classic: bool = False
    ambiguous: bool = False
    calibrated: bool = True
    record: Mapping[str, Any] = field(default_factory=dict)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that the user should read before trusting the result."""
        return tuple(finding.text for finding in self.findings)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Conditional):
    evidence: tuple[Evidence, ...]
    settings: Settings
    fit: Fit

    @cached_property
    def description(self) -> Description:
        description = super().description
        return description if self.fit.calibrated else replace(description, calibration=None)

    @property
    def given_variables(self) -> Mapping[str, float | str]:
        return given_variables(self.evidence)
