"""What a command says when it has finished."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..jobs.outcome import Outcome
from ..jobs.summaries import volumes_in_words
from ..measuring.questions import Answers
from ..thresholds import SDS_95
from .figures import length


def print_measurements(summary: Mapping[str, Any]) -> None:
    for own in summary.get("measurements", ()):
        now, *after = (
            f"{length(each['value'], 1)} {own['unit']} ({length(each['low'], 1)} to {length(each['high'], 1)})"
            for each in filter(None, (own, own.get("after")))
        )
        print(f"{own['name']}: {now}" + "".join(f" before, {each} after" for each in after if each != now))
    if names := summary.get("unmeasurable"):
        print(f"Note: {Answers(unmeasurable=names).warning}")


def print_outcome(outcome: Outcome, folder: str) -> None:
    sd, summary = outcome.posterior.normal_sd, outcome.summary
    for note in outcome.posterior.fit.notes:
        print(f"Note: {note}")
    typical, most = length(SDS_95 * float(np.median(sd))), length(SDS_95 * sd.max())
    side = outcome.posterior.description.side
    print(f"95 % interval: typically ± {typical} mm, at most ± {most} mm." + f" Side: {side}." * bool(side))
    for sentence in volumes_in_words(summary):
        print(sentence)
    print_measurements(summary)
    for own in summary.get("estimates", ()):
        if own["interval"]:
            print("{}, estimated: {:.4g} ({:.4g} to {:.4g})".format(own["name"], own["value"], *own["interval"]))
        else:
            print(f"{own['name']}, estimated: {own['value']} ({own['probabilities'][own['value']]:.0%})")
    if "next_point" in summary:
        print(summary["next_point"]["advice"])
    if "next_point" in summary and not summary["next_point"]["tolerance_reached"]:
        print("The best next point is ({:.1f}, {:.1f}, {:.1f}) in LPS.".format(*summary["next_point"]["position"]))
    print(f"Results are in {folder}")
