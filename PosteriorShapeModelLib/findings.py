"""What a user should know before trusting a result, as data. docs/findings.md lists the codes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["info", "warning", "failure"]


@dataclass(frozen=True)
class Finding:
    """Scripts go by `code` and `severity`. `text` is worded from the `values`, and may change between releases."""

    code: str
    severity: Severity
    text: str
    values: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class FindingKind:
    """Declared beside the test that raises it. Call it with the JSON values that `wording` names."""

    code: str
    severity: Severity
    wording: str

    def __call__(self, **values: Any) -> Finding:
        spelt = {name: ", ".join(map(str, own)) if isinstance(own, list) else own for name, own in values.items()}
        return Finding(self.code, self.severity, self.wording.format(**spelt), values)

    def among(self, findings: Iterable[Finding]) -> Finding | None:
        return next((finding for finding in findings if finding.code == self.code), None)
