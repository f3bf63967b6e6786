"""What a command says when it has finished."""

from ..jobs.outcome import Outcome
from ..thresholds import SDS_95


def print_outcome(outcome: Outcome, folder: str) -> None:
    sd, summary = outcome.posterior.normal_sd, outcome.summary
    for note in outcome.posterior.fit.notes:
        print(f"Note: {note}")
    print(
        f"The 95 % interval is {SDS_95 * sd.mean():.2f} mm each way on average, and {SDS_95 * sd.max():.2f} mm at most."
    )
    for own in summary.get("measurements", ()):
        print(f"{own['name']}: {own['value']:.1f} {own['unit']} ({own['low']:.1f} to {own['high']:.1f})")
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
