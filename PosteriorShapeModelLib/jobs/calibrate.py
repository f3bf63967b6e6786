"""`psm calibrate`: from a model file, and perhaps a few scans, to a calibrated model file."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, blaming
from ..files.atomic import check_outputs
from ..files.models import load_model
from ..files.names import FilePath
from ..files.segmentations import SegmentChoice
from ..model.shape_model import Prior
from ..progress import Progress, silent
from ..training.recalibration import calibrate_on_scans, calibrate_on_scores
from .build import check_writable
from .scan_files import ScanFiles, find_scans


def calibrate_files(
    model: FilePath,
    output: FilePath,
    scans: FilePath | Sequence[FilePath] = (),
    *,
    segment: SegmentChoice = None,
    progress: Progress = silent,
) -> Prior:
    """`scans` are files, folders or patterns. Without any, the model's own training shapes serve."""
    paths = find_scans(scans)
    check_outputs([output], [model, *paths.values()])
    check_writable(Path(output))
    loaded = load_model(model)
    if not isinstance(loaded, Prior):
        raise InputError(f"{model}: this is a posterior; calibrate the model that it came from.")
    if scans:
        sources = {name: os.fspath(path) for name, path in paths.items()}
        calibrated = calibrate_on_scans(loaded, ScanFiles(paths, segment), sources=sources, progress=progress)
    else:
        with blaming(model):
            calibrated = calibrate_on_scores(loaded, progress=progress)
    calibrated.save(output)
    return calibrated
