"""Where the real data lie. They may not be redistributed, so they are outside the repository."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("PSM_DATA", ROOT.parent / "shared" / "data"))
