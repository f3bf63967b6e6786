"""Progress on standard error."""

import sys


def show_progress(stage: str, done: int, total: int) -> None:
    """One rewritten line on a terminal; elsewhere a line a step, as `stage: done/total`."""
    if sys.stderr.isatty():
        print(f"\r{stage}: {done}/{total}".ljust(60), end="\n" if done >= total else "", file=sys.stderr)
    else:
        print(f"{stage}: {done}/{total}", file=sys.stderr)
    sys.stderr.flush()
