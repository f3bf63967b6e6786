"""Giving the same landmark the same name in all the scans."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ..errors import InputError, Problems
from ..evidence.landmarks import MOST_LANDMARKS, Landmarks
from ..evidence.pairing import UNNAMED, listed, numberings, numbers_in, pair_by_number
from ..geometry.arrays import Floats

_MOST_TRIED_AS_STANDARD = 5
_MOST_WITH_OWN_LANDMARKS = 3


def with_shared_names(picks: Mapping[str, Landmarks]) -> tuple[dict[str, Landmarks], list[str]]:
    """And notes on what was done. A scan whose names no other has pairs by number, or goes without landmarks."""
    picks = _in_one_letter_case(picks)
    uses, fewest = _uses(picks), min(len(picks), 2)
    alone = [scan for scan, marks in picks.items() if all(uses[name] < fewest for name in _telling(marks.positions))]
    named = [
        {name: position for name, position in marks.positions.items() if uses[name] >= fewest}
        for scan, marks in picks.items()
        if scan not in alone
    ]
    if not named and len(worded := [scan for scan in alone if not numbers_in(picks[scan].positions)]) == 1:
        named = [dict(picks[worded[0]].positions)]  # it alone says what the others' numbers stand for
        alone.remove(worded[0])
    if not alone:
        return _without_own_names(picks)
    standards = [max(named, key=len)] if named else _standards([picks[scan] for scan in alone])
    renamings: dict[str, dict[str, str]] = {}
    failures: dict[str, str] = {}
    for standard in standards:  # the scan that is tried as the standard may be the one that is wrong
        renamings, failures = _paired({scan: picks[scan] for scan in alone}, standard)
        if not failures or 2 * len(failures) < len(picks):
            break
    else:
        problems = Problems()
        for failure in failures.values():
            problems.add(failure)
        problems.refuse()
    renamed = {scan: marks.renamed(renamings[scan]) if scan in renamings else marks for scan, marks in picks.items()}
    shared, notes = _without_own_names({scan: marks for scan, marks in renamed.items() if scan not in failures})
    if renamings:
        notes.append(
            f"Landmarks were paired by their numbers or order, which their shape bears out, in {listed(renamings, 5)}."
        )
    if extra := [scan for scan, names in renamings.items() if len(names) < len(picks[scan].positions)]:
        notes.append(f"Further points, such as semi-landmarks, were not used in {listed(extra, 5)}.")
    return shared, notes + [f"A scan went without its landmarks: {failure}" for failure in failures.values()]


def _telling(names: Collection[str]) -> list[str]:
    """Without the numbered semi-landmarks that follow numbered landmarks: all scans may call those alike."""
    leading = numbers_in(names)
    return [name for name in names if len(leading) < 3 or name in leading or not name[-1].isdigit()]


def _uses(picks: Mapping[str, Landmarks]) -> Counter[str]:
    return Counter(name for marks in picks.values() for name in marks.positions if not name.startswith(UNNAMED))


def _in_one_letter_case(picks: Mapping[str, Landmarks]) -> Mapping[str, Landmarks]:
    """The usual spelling of each name, unless a scan tells landmarks apart by their letter case."""
    if any(len({name.casefold() for name in marks.positions}) < len(marks.positions) for marks in picks.values()):
        return picks
    usual = {name.casefold(): name for name, _ in reversed(_uses(picks).most_common())}
    return {
        scan: marks.renamed({name: usual.get(name.casefold(), name) for name in marks.positions})
        for scan, marks in picks.items()
    }


def _standards(sets: Sequence[Landmarks]) -> list[dict[str, Floats]]:
    """Lists to pair all others with, whose landmarks are named 1, 2 and so on. They have the usual length."""
    counts = [len(numbers_in(marks.positions)) + len(marks.missing) for marks in sets]
    usual = max(set(counts), key=lambda count: (counts.count(count), -count))
    fullest = sorted((m for m, count in zip(sets, counts, strict=True) if count == usual), key=lambda m: len(m.missing))
    standards = []
    for marks in fullest[:_MOST_TRIED_AS_STANDARD]:
        places = next(numberings(marks.positions, marks.missing), ({}, 0))[0]
        standards.append({str(place): marks.positions[name] for name, place in places.items()})
    return standards


def _paired(
    picks: Mapping[str, Landmarks], standard: Mapping[str, Floats]
) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    renamings, failures = {}, {}
    for scan, marks in picks.items():
        try:
            if not (standard and numbers_in(marks.positions)):
                raise InputError(
                    f"no other scan has a landmark of these names ({listed(marks.positions)}), "
                    "and landmarks pair by name or by number."
                )
            renamings[scan] = pair_by_number(marks.positions, marks.missing, standard, "the other scans")
        except InputError as error:
            failures[scan] = f"{marks.source or scan}: {error}"
    return renamings, failures


def _without_own_names(picks: Mapping[str, Landmarks]) -> tuple[dict[str, Landmarks], list[str]]:
    """Among several scans, a name that just one has is a slip or a semi-landmark. So is a point without a name."""
    uses = _uses(picks)
    fewest = 2 if len(picks) > _MOST_WITH_OWN_LANDMARKS else 1
    shared = [name for name, count in uses.items() if count >= fewest]
    kept, notes = set(shared[:MOST_LANDMARKS]), []
    for scan, marks in picks.items():
        if own := [f"'{name}'" for name in marks.positions if uses[name] < fewest]:
            notes.append(f"The model lacks {listed(own, 5)}, because only {scan} has such a landmark.")
    if len(shared) > MOST_LANDMARKS:
        notes.append(f"The model has the first {MOST_LANDMARKS:,} of the {len(shared):,} landmarks.")
    only = {
        scan: marks.renamed({name: name for name in marks.positions if name in kept}) for scan, marks in picks.items()
    }
    return {scan: marks for scan, marks in only.items() if marks.positions}, notes
