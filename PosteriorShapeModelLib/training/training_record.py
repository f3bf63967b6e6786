"""What a model remembers of the scans that it was built from."""

from typing import Any

from ..model.shape_model import Prior


def scan_records(model: Prior) -> list[dict[str, Any]]:
    """One for each row of the scores; empty ones if the model was not built here."""
    count = 0 if model.scores is None else len(model.scores)
    scans = model.description.records.get("build", {}).get("scans", [])
    return list(scans) if len(scans) == count else [{} for _ in range(count)]


def training_names(model: Prior) -> list[str]:
    """Distinct names for the training shapes: their files' stems, or else their numbers."""
    names = [str(scan.get("name") or number) for number, scan in enumerate(scan_records(model), 1)]
    distinct = len({name.casefold() for name in names}) == len(names)
    return names if distinct else [f"{number}-{name}" for number, name in enumerate(names, 1)]
