"""What people would run in place of each job: a peer, or the plain method in numpy, VTK or SimpleITK.

None gives an interval that holds, a finding or a report, and those that fit are told the pose and the side.
"""

import numpy as np
import SimpleITK as sitk
from fragment_peers import rustcpd_fit
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader

import PosteriorShapeModelLib as psm
from correspondence import by_rustcpd
from PosteriorShapeModelLib.files.images import to_itk
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.geometry.sampling import grid_around
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.geometry.volume import stepped_surface_of


def textbook(mean, basis, sds, rows, offsets, noise_variance):
    """Albrecht et al., with the basis at unit length: the posterior's mean, basis and variance at each vertex."""
    inverse = np.linalg.inv(rows.T @ rows + noise_variance * np.eye(len(sds)))
    variances, turn = np.linalg.eigh(sds[:, None] * noise_variance * inverse * sds)
    centre = mean + basis @ (sds * (inverse @ rows.T @ offsets)).astype(basis.dtype)
    new_basis = basis @ (turn * np.sqrt(variances.clip(0))).astype(basis.dtype)
    return centre, new_basis, np.einsum("pr,pr->p", new_basis, new_basis).reshape(-1, 3).sum(axis=1)


def textbook_for(model, landmarks, dtype=np.float64):
    """Gives the call to time, with the unit basis at hand."""
    places = psm.Places.join([model.description.landmarks[name].place for name in landmarks.positions])
    sds, own = np.sqrt(model.variances), model.mean.positions_at(places)
    basis, rows = (model.basis / sds).astype(dtype), places.interpolate(model.vertex_basis).reshape(own.size, -1)

    def posterior():
        offsets = fit_rigid(landmarks.points, own)(landmarks.points) - own
        return textbook(model.mean.vertices.ravel(), basis, sds, rows, offsets.ravel(), 4.0)

    return posterior


def rustcpd_completion(model, points, pose):
    some = points[:: len(points) // 4000 + 1]
    return rustcpd_fit(model, pose.inverse(some[spread_subset(some, 800)]), search=False)


def rustcpd_registration(template, scans):
    for scan in scans:
        by_rustcpd(template.transformed(psm.Rigid(translation=scan.centroid - template.centroid)), scan)


def icp(parts, whole):
    """Of each part onto the whole's vertices, by 50 steps with 2,000 points."""
    tree = cKDTree(whole.vertices)
    for part in parts:
        points = part.vertices[:: len(part.vertices) // 2000 + 1]
        for _ in range(50):
            points = fit_rigid(points, whole.vertices[tree.query(points)[1]])(points)


def canny(paths):
    for path in paths:
        sitk.CannyEdgeDetection(sitk.ReadImage(path, sitk.sitkFloat32)[:, :, 0], 5, 15, [4, 4])


def voxel_difference(whole, part):
    grid = grid_around(whole.vertices, 1.0, 3)
    return stepped_surface_of(grid.with_voxels(psm.rasterise(whole, grid).voxels > psm.rasterise(part, grid).voxels))


def smoothed_contour(path):
    """With the smoothing of Slicer's closed surfaces."""
    label, image = sitk.ReadImage(path), vtkImageData()
    image.SetDimensions(label.GetSize())
    image.GetPointData().SetScalars(numpy_to_vtk(sitk.GetArrayViewFromImage(label).ravel()))
    contour, smoother = vtkFlyingEdges3D(), vtkWindowedSincPolyDataFilter()
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    contour.ComputeNormalsOff()
    smoother.SetInputConnection(contour.GetOutputPort())
    smoother.SetPassBand(0.01)
    smoother.SetNumberOfIterations(40)
    smoother.Update()


def vtk_reading(path):
    reader = vtkSTLReader() if path.suffix == ".stl" else vtkOBJReader()
    reader.SetFileName(str(path))
    reader.Update()


def demons(moving, images):
    """SimpleITK's, on the grid of the moving image, with the centres laid together and the histograms matched."""
    moving = sitk.Cast(to_itk(moving), sitk.sitkFloat32)
    for image in images:
        image = sitk.Cast(to_itk(image), sitk.sitkFloat32)
        centred = sitk.CenteredTransformInitializer(moving, image, sitk.Euler3DTransform(), 1)
        registration = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        registration.SetNumberOfIterations(100)
        registration.Execute(sitk.HistogramMatching(sitk.Resample(image, moving, centred), moving), moving)


def leave_one_out_pca(shapes):
    """The error at the vertices, with all modes."""
    rows, errors = shapes.reshape(len(shapes), -1), []
    for index, row in enumerate(rows):
        others = np.delete(rows, index, axis=0)
        axes, offset = np.linalg.svd(others - others.mean(axis=0), full_matrices=False)[2], row - others.mean(axis=0)
        errors.append(np.linalg.norm(offset - axes @ offset @ axes))
    return errors


def permuted_t_tests(model, groups, permutations):
    """The largest t along the normals, for each permutation."""
    heights = np.einsum("snd,nd->sn", model.training_shapes - model.mean.vertices, model.mean.normals)
    labels = np.random.default_rng(0).permuted(np.tile(groups - groups.mean(), (permutations, 1)), axis=1)
    heights = (heights - heights.mean(axis=0)) / heights.std(axis=0)
    return [np.abs(some @ heights).max(axis=1) for some in np.array_split(labels, permutations // 100)]
