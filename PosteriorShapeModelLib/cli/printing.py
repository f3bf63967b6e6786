"""What a command says when it has finished."""

from ..jobs.outcome import Outcome


def print_outcome(outcome: Outcome, folder: str) -> None:
    sd = outcome.posterior.normal_sd
    for note in outcome.posterior.fit.notes:
        print(f"Note: {note}")
    print(f"The 95 % interval is {1.96 * sd.mean():.2f} mm each way on average, and {1.96 * sd.max():.2f} mm at most.")
    print(f"Results are in {folder}")
