"""Damaged model files, and two runs at once into one folder. Needs no data, and a system that can fork.

python Testing/Benchmarks/damage.py [files] [folders]
"""

import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import common
import h5py
import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.files.models import pack_model, unpack_model

BLOCK = 4096
TRIALS = 150
VERDICTS = ("refused", "unchanged", "changed by under 0.01 mm", "changed", "not finite")


def zero_a_block(content, rng, _):
    start = BLOCK * rng.integers(len(content) // BLOCK + 1)
    content[start : start + BLOCK] = 0


def flip_a_bit(content, rng, _):
    content[rng.integers(len(content))] ^= 1 << rng.integers(8)


def flip_a_bit_of_the_structure(content, rng, structure):
    content[rng.choice(structure)] ^= 1 << rng.integers(8)


def structure_of(path):
    """The offsets of the bytes that are neither in a dataset nor zero."""
    other = np.fromfile(path, np.uint8) != 0

    def leave_out(_, node):
        if isinstance(node, h5py.Dataset) and node.nbytes:
            other[node.id.get_offset() :][: node.nbytes] = False

    with h5py.File(path) as file:
        file.visititems(leave_out)
    return np.flatnonzero(other)


def answers(model):
    marks = model.mean.vertices[:: len(model.mean.vertices) // 8]
    known = psm.CorrespondingPart(np.arange(len(marks)) * (len(model.mean.vertices) // 8), marks + 1, sd=1.0)
    fitted = model if isinstance(model, psm.Posterior) else model.condition(known, fixed_pose=True)
    return np.r_[fitted.mean.vertices.ravel(), fitted.normal_sd, np.ravel(list(fitted.landmarks.values()))]


def verdict(load, expected):
    """From a process of its own, so that a crash or a hang of HDF5 is counted."""
    if not (child := os.fork()):
        signal.alarm(20)
        status = len(VERDICTS)
        try:
            change = np.abs(answers(load()) - expected).max()
            status = 4 if not np.isfinite(change) else 1 + int(change > 0) + int(change > 0.01)
        except psm.InputError:
            status = 0
        except Exception as error:
            print(repr(error), file=sys.stderr)
        os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return VERDICTS[status] if 0 <= status < len(VERDICTS) else "crashed"


def files(folder):
    old = common.ROOT / "Testing/fixtures/format-1"
    for name in ("model", "posterior"):
        psm.load_model(old / f"{name}.h5").save(folder / f"{name}.h5")
    (folder / "in a scene").write_bytes(pack_model(psm.load_model(old / "posterior.h5")))
    spoilt, rng = folder / "spoilt.h5", np.random.default_rng(1)
    for path in (
        *(home / name for home in (folder, old) for name in ("model.h5", "posterior.h5")),
        folder / "in a scene",
    ):
        load = psm.load_model if path.suffix else lambda file: unpack_model(file.read_bytes())
        expected, structure = answers(load(path)), structure_of(path) if path.suffix else None
        for spoil in (zero_a_block, flip_a_bit, flip_a_bit_of_the_structure)[: 3 if path.suffix else 2]:
            counts = Counter()
            for _ in range(TRIALS):
                spoil(content := np.fromfile(path, np.uint8), rng, structure)
                content.tofile(spoilt)
                counts[verdict(lambda load=load: load(spoilt), expected)] += 1
            print("format 1" * (path.parent == old) or "current", path.name, spoil.__name__, dict(counts), flush=True)


def folders(folder):
    """Two patients 500 mm apart. In half of the trials each run asks for other files."""
    model = psm.load_model(path := common.ROOT / "Testing/fixtures/format-1/model.h5")
    for shift in (0, 500):
        psm.write_points(folder / f"{shift}.csv", {name: at + shift for name, at in model.landmarks.items()})
    every, counts = "mean.vtp,posterior.h5,summary.json", Counter()
    for trial in range(-1, 100):  # the first is in this process, so that the others have imported everything
        output, asked = (
            folder / f"out{trial}",
            (every, every) if trial % 2 else ("mean.vtp,summary.json", "posterior.h5"),
        )
        children = []
        for shift, only in zip((0, 500), asked, strict=True):
            command = ["complete", path, "--landmarks", folder / f"{shift}.csv", "--only", only, "-o", output]
            if trial < 0:
                main(list(map(str, command)))
            elif child := os.fork():
                children.append(child)
            else:
                sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
                os._exit(main(list(map(str, command))))
        statuses = sorted(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children)
        readers = {
            "mean.vtp": lambda file: psm.read_surface(file).centroid[0],
            "posterior.h5": lambda file: psm.load_model(file).mean.centroid[0],
            "summary.json": lambda file: json.loads(file.read_text("utf-8"))["pose"][0][3],
        }
        patients = {read(output / name) > 250 for name, read in readers.items() if (output / name).exists()}
        counts[f"statuses {statuses}, {len(patients)} patient(s) in the folder"] += trial >= 0
    print(+counts)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("files", "folders"):
        with TemporaryDirectory() as temporary:
            {"files": files, "folders": folders}[part](Path(temporary))
