"""The files that speed.py times the jobs on, in two sizes. They are kept in benchmark-results/speed/."""

import shutil
from dataclasses import replace

import numpy as np
from common import DATA, RESULTS, bones
from vtkmodules.vtkFiltersModeling import vtkLinearSubdivisionFilter

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.tables import write_table
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.geometry.polydata import from_polydata, to_polydata
from PosteriorShapeModelLib.geometry.remeshing import remesh, split_to
from PosteriorShapeModelLib.geometry.sampling import centres_of, corners_of, grid_around, values_at
from PosteriorShapeModelLib.training.training_record import training_names
from support.femur_views import write_view
from support.fractures import fractured
from support.fragments import Slab, long_axis, with_bump
from support.malunions import healed
from support.simulated_radiographs import Setup, cortex_of, write_dicom
from support.small_models import noisy_points

FOLDER = RESULTS / "speed"
SIZES = ("small", "large")
HIPPOCAMPI = DATA / "hippocampus-msd"


def subdivided(surface, times=1):
    divide = vtkLinearSubdivisionFilter()
    divide.SetInputData(to_polydata(surface))
    divide.SetNumberOfSubdivisions(times)
    divide.Update()
    return from_polydata(divide.GetOutput())


def femur_model(vertices=None, modes=None):
    """The model of 40 real femora on a finer mesh. Modes beyond its own are small random waves."""
    model = bones("femur-smir50").model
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
    else:
        finer = psm.pca(np.array(list(map(places.interpolate, model.training_shapes))), mean.triangles, np.float32)
    residual = replace(model.residual, amplitudes_mm=places.interpolate(model.residual.amplitudes_mm))
    marks = {name: Landmark(mean.closest(position).places, 1.0) for name, position in model.landmarks.items()}
    return replace(finer, residual=residual, noise_sd=model.noise_sd).with_description(
        landmarks=marks, calibration="as the coarse model"
    )


def _of_a_patient(folder, is_large, rng):
    """Both femora of a person from another set than the model's. All damage is simulated."""
    legs = bones("leg-imperial")
    own, other = next(
        (first, second)
        for first in reversed(range(len(legs)))
        for second in range(len(legs))
        if legs.person(first) == legs.person(second) and legs.names[second] in legs.mirrored
        if legs.names[first] not in legs.mirrored
    )
    bone, opposite = (legs.scans[legs.names[index]] for index in (own, other))
    fit = psm.complete_surface(femur_model(), bone).posterior
    marks, axis = fit.landmarks, long_axis(bone, fit.landmarks["L0"])
    np.save(folder / "pose.npy", fit.pose.matrix)
    psm.write_points(folder / "landmarks.csv", {name: rng.normal(point, 1) for name, point in marks.items()})
    np.savetxt(folder / "points.csv", noisy_points(bone, 500_000 if is_large else 500, rng), "%.3f", ",")
    for number in range(30 if is_large else 3):
        psm.write_points(folder / f"cases/{number}.csv", {name: rng.normal(point, 1) for name, point in marks.items()})
    for view in ("AP", "lateral"):
        setup = Setup.aimed_at(bone.vertices, view, rng, pixel_mm=0.2 if is_large else 0.7)
        write_dicom(folder / f"{view}.dcm", setup.image([(bone, cortex_of(bone, axis))], rng), setup)
        clicks = setup.clicks(marks, rng)
        write_view(folder / f"{view}.json", projection=setup.projection, image=f"{view}.dcm", landmarks=clicks)
    broken = fractured(bone, 5 if is_large else 2, rng, spacing=(0.8, 0.8, 1.0) if is_large else (1.5, 1.5, 1.5))
    np.save(folder / "motions.npy", [motion.matrix for motion in broken.motions])
    for number, piece in enumerate(broken.pieces):
        psm.write_surface(folder / f"pieces/{number}.ply", piece)
    bone, opposite = (split_to(each, 80_000) if is_large else remesh(each, 15_000) for each in (bone, opposite))
    surfaces = {
        "whole": bone,
        "other": opposite,
        "third": closed(Slab(bone, axis, 0, 1 / 3).opened()),
        "lesion": with_bump(bone, marks["L3"], 20, 10),  # high enough to be found, so that all the work is timed
        "crooked": healed(bone, axis, 0.5, bend=15, twist=15, shortening=10, rng=rng).surface,
    }
    for name, surface in surfaces.items():
        psm.write_surface(folder / f"{name}.ply", surface)
    for suffix in ("stl", "obj"):
        psm.write_surface(folder / f"whole.{suffix}", bone)


def _of_cohorts(folder, is_large, rng):
    femora = bones("femur-smir50")
    for name in femora.names[-8 if is_large else -4 :]:
        psm.write_surface(folder / f"scans/{name}.ply", femora.scans[name])
    for name in bones("femur-vsd").names[-4 if is_large else -3 :]:
        psm.write_surface(folder / f"unseen/{name}.ply", bones("femur-vsd").scans[name])
    cohort = femora.model if is_large else femora.model_without(39, 12)
    cohort.save(folder / "cohort.h5")
    groups = [[name, "ab"[rng.integers(2)]] for name in training_names(cohort)]
    write_table(folder / "groups.csv", ["id", "group"], groups)


def _of_images(folder, is_large):
    names = sorted(path.name for path in (HIPPOCAMPI / "images").glob("*.nii.gz"))
    for kind in ("images", "labels"):
        (folder / kind).mkdir()
        for name in names[: 16 if is_large else 8 : 2]:
            shutil.copy(HIPPOCAMPI / kind / name, folder / kind)
    image = psm.read_volume(HIPPOCAMPI / "images" / names[-1])
    if is_large:
        grid = grid_around(corners_of(image), 0.25, 0)
        image = grid.with_voxels(values_at(image, centres_of(grid)).reshape(grid.shape))
    psm.write_volume(folder / "image.nrrd", image)
    if not (FOLDER / "atlas.h5").exists():
        psm.build_atlas_files(folder / "images", folder / "labels", FOLDER / "atlas.h5")
    if is_large:
        shutil.copy(max((DATA / "skull-skullfix" / "complete").glob("*.nrrd")), folder / "label.nrrd")
    else:
        bone = psm.read_surface(folder / "whole.ply")
        psm.write_volume(folder / "label.nrrd", psm.rasterise(bone, grid_around(bone.vertices, 1.0, 5)))


def prepared(size):
    folder, is_large, rng = FOLDER / size, size == "large", np.random.default_rng(1)
    if not (folder / "femur.h5").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        _of_a_patient(folder, is_large, rng)
        _of_cohorts(folder, is_large, rng)
        _of_images(folder, is_large)
        femur_model(20_000 if is_large else None).save(folder / "femur.h5")
    return folder
