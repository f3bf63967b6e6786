"""Speed beside plain numpy, and growth with size. Run it on an idle machine: these are wall-clock times.

python Testing/Benchmarks/speed.py [large] [live] [commands] [growth]
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import ROOT, bones, print_table
from vtkmodules.vtkFiltersModeling import vtkLinearSubdivisionFilter

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.polydata import from_polydata, to_polydata
from PosteriorShapeModelLib.geometry.remeshing import remesh
from support.small_models import noisy_points


def milliseconds(work, repeats=9):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def subdivided(surface, times):
    divide = vtkLinearSubdivisionFilter()
    divide.SetInputData(to_polydata(surface))
    divide.SetNumberOfSubdivisions(times)
    divide.Update()
    return from_polydata(divide.GetOutput())


def femur_model(vertices=None, modes=None):
    """The model of 39 real femora on a finer mesh. Modes beyond its own are small random waves."""
    model = bones("femur-smir50").model_without(0)
    if vertices is None:
        return model
    times = round(np.log(vertices / 5000) / np.log(4))
    coarse = model.mean if 5000 * 4**times == vertices else remesh(model.mean, vertices // 4**times + 2)
    mean = subdivided(coarse, times)
    places = model.mean.closest(mean.vertices).places
    factor = places.interpolate(model.vertex_basis).astype(np.float32)
    if modes:
        rng, extra = np.random.default_rng(0), modes - model.rank
        waves = np.sin(mean.vertices @ rng.normal(0, 0.05, (3, extra)) + rng.uniform(0, 7, extra)).astype(np.float32)
        factor = np.concatenate([factor, 0.05 * waves[:, None] * rng.standard_normal((3, extra), np.float32)], axis=2)
    finer = psm.Prior.from_factor(mean, factor.reshape(mean.vertices.size, -1), noise_sd=model.noise_sd)
    residual = replace(model.residual, amplitudes_mm=places.interpolate(model.residual.amplitudes_mm))
    marks = {name: Landmark(mean.closest(position).places, 1.0) for name, position in model.landmarks.items()}
    return replace(finer, residual=residual).with_description(landmarks=marks, calibration="as the coarse model")


def textbook(mean, basis, sds, rows, offsets, noise_variance):
    """Albrecht et al., with the basis at unit length: the posterior's mean, basis and variance at each vertex."""
    inverse = np.linalg.inv(rows.T @ rows + noise_variance * np.eye(len(sds)))
    variances, turn = np.linalg.eigh(sds[:, None] * noise_variance * inverse * sds)
    centre = mean + basis @ (sds * (inverse @ rows.T @ offsets)).astype(basis.dtype)
    new_basis = basis @ (turn * np.sqrt(variances.clip(0))).astype(basis.dtype)
    return centre, new_basis, np.einsum("pr,pr->p", new_basis, new_basis).reshape(-1, 3).sum(axis=1)


def large():
    model, marks = femur_model(100_000, 200), bones("femur-smir50").landmarks(0)
    evidence, sds = psm.Landmarks(marks), np.sqrt(model.variances)
    ours = milliseconds(lambda: model.condition(evidence).normal_sd)
    memory = peak_megabytes(lambda: model.condition(evidence).normal_sd)
    places = psm.Places.join([model.description.landmarks[name].place for name in marks])
    given = places.interpolate(model.vertex_basis).reshape(18, -1)
    rows = []
    for dtype in (np.float64, np.float32):
        arguments = model.mean.vertices.ravel(), (model.basis / sds).astype(dtype), sds, given, np.ones(18), 4.0
        theirs = milliseconds(lambda arguments=arguments: textbook(*arguments), 5)
        rows.append(
            [
                "posterior with its variance",
                f"{ours:.0f}",
                f"textbook, {dtype.__name__}",
                f"{theirs:.0f}",
                f"{theirs / ours:.1f}",
            ]
        )
    posterior, coefficients = model.condition(evidence), np.ones(model.rank, np.float32)
    product = milliseconds(lambda: model.basis @ coefficients, 21)
    first = milliseconds(lambda: posterior.instance([1.0]), 1)
    for title, step in (("slider step, all modes", coefficients), ("slider step, ten modes", coefficients[:10])):
        ours = milliseconds(lambda step=step: posterior.instance(step), 21)
        rows.append([title, f"{ours:.1f}", "one float32 product", f"{product:.1f}", f"{product / ours:.2f}"])
    print(f"{model}: the basis has {model.basis.nbytes / 1e6:.0f} MB, and the posterior took {memory:.0f} MB more.")
    print(f"Its modes, built at the first slider step, took {first:.0f} ms.\n")
    print_table(["work", "ours, ms", "baseline", "baseline, ms", "baseline / ours"], rows)


def live():
    data, model, rng = bones("femur-smir50"), femur_model(20_000), np.random.default_rng(0)
    three = psm.Landmarks({name: data.landmarks(0)[name] for name in ("L0", "L2", "L5")})
    points = noisy_points(data.scan(0), 120, rng)
    before = psm.Digitising.start(model.condition(three, mirror=False), 0.5).with_points(points[:99])
    after, further = before.with_points(points[99]).posterior, iter([*points[99:]] * 3)
    _ = after.normal_sd
    works = {
        "the hundredth point: fit": lambda: before.with_points(next(further)),
        "with the mean": lambda: before.with_points(next(further)).posterior.mean,
        "with the mean and the SD of every vertex": lambda: before.with_points(next(further)).posterior.normal_sd,
        "the next suggestion, with a forecast of 50 points": lambda: psm.suggest_next_point(after),
    }
    print_table(
        [f"{len(model.mean.vertices)} vertices", "ms"],
        [[title, f"{milliseconds(work, 21):.0f}"] for title, work in works.items()],
    )


def commands():
    with tempfile.TemporaryDirectory() as folder:
        femur_model().save(model := Path(folder, "femur.h5"))
        complete = ["complete", model, "--landmarks", bones("femur-smir50").landmark_files["00"], "-o", folder]
        runs = {
            "python, importing numpy, h5py and VTK's writer": ["-c", "import numpy, h5py, vtkmodules.vtkIOXML"],
            "psm --help": ["-m", "PosteriorShapeModelLib", "--help"],
            "psm complete --only mean.vtp": ["-m", "PosteriorShapeModelLib", *complete, "--only", "mean.vtp"],
            "psm complete": ["-m", "PosteriorShapeModelLib", *complete],
            "psm demo": ["-m", "PosteriorShapeModelLib", "demo", "-o", Path(folder, "demo")],
        }
        rows = []
        for title, words in runs.items():

            def run(words=words):
                subprocess.run([sys.executable, *words], cwd=ROOT, check=True, capture_output=True)

            rows.append([title, f"{milliseconds(run, 1 if 'demo' in title else 5) / 1000:.2f}"])
    print_table(["whole process", "s"], rows)


def growth():
    data, model, rng = bones("femur-smir50"), femur_model(), np.random.default_rng(0)
    marks, scan, works = psm.Landmarks(data.landmarks(0)), data.scan(0), {}
    for count in (500, 5000, 50_000):
        points = psm.SurfacePoints(noisy_points(scan, count, rng))
        works[f"{count:,} points"] = lambda points=points: model.condition(marks, points).normal_sd
    for count in (40, 400):
        shapes = np.array([model.sample(rng).vertices for _ in range(count)])
        works[f"training on {count} shapes"] = lambda shapes=shapes: psm.train_model(shapes, model.mean.triangles)
    half = scan.subset(np.linalg.norm(scan.vertices - data.landmarks(0)["L5"], axis=1) < 200)
    for surface in (subdivided(half, 1), subdivided(half, 3)):
        works[f"a fragment of {len(surface.vertices):,} vertices"] = lambda surface=surface: (
            psm.complete_surface(model, psm.Surface(surface.vertices, surface.triangles)).predicted
        )
    rows = [
        [title, f"{milliseconds(work, 1) / 1000:.1f}", f"{peak_megabytes(work):.0f}"] for title, work in works.items()
    ]
    print_table(["input", "s", "arrays at the peak, MB"], rows)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("large", "live", "commands", "growth"):
        {"large": large, "live": live, "commands": commands, "growth": growth}[chosen]()
