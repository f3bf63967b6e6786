"""`psm import`: another tool's model, or ShapeWorks particles, as one of our model files."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..correspondence.particles import check_particle_count, particles_on, warped_templates
from ..errors import InputError, blaming
from ..evidence.pairing import UNNAMED
from ..files.atomic import check_outputs
from ..files.hdf5 import open_tree
from ..files.models import OUR_GROUP
from ..files.names import FilePath, stem_of, suffix_of
from ..files.particles import PARTICLE_SUFFIXES, read_particles
from ..files.points import read_points
from ..files.statismo import landmarks_near, read_statismo
from ..files.surfaces import read_surface
from ..geometry.arrays import Floats
from ..model.shape_model import Prior
from ..training.training import train_model
from .build import check_writable

_LEAST_SPREAD_OF_SIZES = 0.003


def import_files(
    sources: Sequence[FilePath],
    output: FilePath,
    *,
    frame: str = "LPS",
    template: FilePath | None = None,
    template_particles: FilePath | None = None,
    landmarks: FilePath | None = None,
    side: str | None = None,
) -> Prior:
    """One model file, or particle files with a `template` mesh. The result is saved, and is not calibrated.

    `frame` is that of the model, or of the particles and template, and of the `landmarks` that
    lie on its reference or template, unless their file says otherwise.
    """
    check_outputs([output], [*sources, template, template_particles, landmarks])
    check_writable(Path(output))
    named = {}
    if landmarks is not None:
        with blaming(landmarks):
            positions = read_points(landmarks, frame=frame).as_landmarks().positions
        named = {name.removeprefix(UNNAMED): position for name, position in positions.items()}
    if template is not None:
        model = read_shapeworks(sources, template, template_particles=template_particles, frame=frame, landmarks=named)
        model = model.with_description(name=stem_of(output))
    elif len(sources) != 1 or template_particles or suffix_of(sources[0]) in PARTICLE_SUFFIXES:
        raise InputError("give one model file, or particle files and a mesh to bend to them (--template).")
    else:
        with blaming(sources[0]), open_tree(sources[0]) as file:
            if OUR_GROUP in file:
                raise InputError("this is a PosteriorShapeModel file already; importing would lose its calibration.")
        model = read_statismo(sources[0], frame=frame, landmarks=named)
    model = model.with_description(side=side)
    model.save(output)
    return model


def read_shapeworks(
    paths: Sequence[FilePath],
    template: FilePath,
    *,
    template_particles: FilePath | None = None,
    frame: str = "LPS",
    landmarks: dict[str, Floats] | None = None,
) -> Prior:
    """The model of a template mesh bent to each subject's particles; `landmarks` lie on the template, in LPS.

    It is not calibrated: the particles were optimised together, and the surface between them is the template's.
    """
    names = [re.sub(r"[_.](local|world)$", "", stem_of(path)) for path in paths]
    if len(paths) < 2:
        raise InputError("a model needs the particle files of at least two subjects.")
    if {"local", "world"} <= {stem_of(path)[-5:] for path in paths}:
        raise InputError(
            "the particle files are both local and world ones; give one kind, preferably *_local.particles."
        )
    every = [*paths, *filter(None, [template_particles])]
    sets = [read_particles(path, frame=frame) for path in every]
    for path, points in zip(every, sets, strict=True):
        with blaming(path):
            check_particle_count(len(points))
            if len(points) != len(sets[0]):
                raise InputError(f"it has {len(points)} particles and {paths[0]} has {len(sets[0])}.")
    particles, mesh = np.array(sets[: len(paths)]), read_surface(template, frame=frame)
    with blaming(template):
        candidates = particles if template_particles is None else sets[-1][None]
        marks = landmarks_near([mesh], landmarks or {})
        shapes = warped_templates(mesh, candidates[particles_on(mesh, candidates)], particles)
    triangles = mesh.triangles[:, ::-1] if mesh.volume < 0 and not mesh.boundary.any() else mesh.triangles
    sizes = np.sqrt(particles.var(axis=1).sum(axis=1))
    records = {
        "build": {"scans": [{"name": name} for name in names]},
        "import": {"frame": frame.upper(), "sizes_equal": bool(sizes.std() < _LEAST_SPREAD_OF_SIZES * sizes.mean())},
    }
    return train_model(shapes, triangles, landmarks=marks, calibrate=False).with_description(records=records)
