"""Set up .venv in this checkout, then run the tests, make practice cases or run a `psm` command. Needs only Python.

python run.py demo
python run.py practice [FOLDER]
python run.py test [pytest's options]
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(extras: str) -> None:
    """Install, unless that was done for this pyproject.toml."""
    stamp, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; the first time takes a few minutes.", flush=True)
    if not any(ENVIRONMENT.glob("installed*")) and subprocess.call([sys.executable, "-m", "venv", ENVIRONMENT]):
        sys.exit("The environment could not be made; Python's messages are above.")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT):
        sys.exit("The installation failed; pip's messages are above.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this is what an older Python gets to see)
        sys.exit("PosteriorShapeModel needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        set_up("[test]")
        return subprocess.call([PYTHON, "-m", "pytest", "-q", "-n", "auto", *arguments[1:]], cwd=ROOT)
    set_up("")
    if arguments[:1] == ["practice"]:
        return subprocess.call([PYTHON, ROOT / "Testing" / "practice_cases.py", *arguments[1:]])
    return subprocess.call([PYTHON, "-m", "PosteriorShapeModelLib", *(arguments or ["--help"])])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
