"""How closely the surface of a label map follows the bone that the label map was made from."""

import time

import numpy as np
from common import DATA
from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter

from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.polydata import from_polydata, to_polydata
from PosteriorShapeModelLib.geometry.volume import rasterise, stepped_surface_of, surface_of
from support.grids import grid_around

SPACINGS = [(1, 1, 1), (1, 1, 3), (0.7, 0.7, 3)]
SETS = {
    "femora": sorted((DATA / "femur-smir50/meshes").glob("*.ply"))[:3],
    "vertebrae": sorted((DATA / "vertebra-verse/raw").glob("*.ply"))[1:4],
}


def windowed_sinc(mask):
    """With the pass band and iterations of Slicer's default smoothing factor, 0.5."""
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(to_polydata(stepped_surface_of(mask)))
    smoother.SetPassBand(0.01)
    smoother.SetNumberOfIterations(40)
    smoother.NormalizeCoordinatesOn()
    smoother.Update()
    return from_polydata(smoother.GetOutput())


def measures(method, bone, mask):
    start = time.process_time()
    surface = method(mask)
    seconds = time.process_time() - start
    distances = bone.signed_distances(surface.scattered_points(5000))
    sizes = np.abs(distances)
    return sizes.mean(), np.quantile(sizes, 0.99), distances.mean(), 100 * (surface.volume / bone.volume - 1), seconds


def main():
    methods = {"ours": surface_of, "windowed sinc": windowed_sinc, "marching cubes": stepped_surface_of}
    print("| Bones | Voxel (mm) | Method | Mean distance (mm) | 99th percentile | Bias | Volume (%) | CPU (s) |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for name, paths in SETS.items():
        bones = [read_surface(path) for path in paths]
        for spacing in SPACINGS:
            cases = [(bone, rasterise(bone, grid_around(bone, spacing))) for bone in bones]
            for title, method in methods.items():
                means = np.mean([measures(method, *case) for case in cases], axis=0)
                figures = "{:.3f} | {:.2f} | {:+.3f} | {:+.1f} | {:.2f}".format(*means)
                print(f"| {name} | {' × '.join(map(str, spacing))} | {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
