"""ShapeWorks particle files."""

from ..correspondence.particles import MOST_PARTICLES
from ..errors import InputError, blaming
from ..geometry.arrays import Floats
from .meshes import decode_legacy_vtk, in_lps
from .names import FilePath, suffix_of
from .points import read_points
from .reading import checked_size, read_mesh_bytes

PARTICLE_SUFFIXES = (".particles", ".lpts", ".wpts", ".vtk")


def read_particles(path: FilePath, *, frame: str = "LPS") -> Floats:
    """n×3, from lines of "x y z" or from the points of a .vtk file. Row i corresponds across subjects."""
    if suffix_of(path) != ".vtk":
        return read_points(path, frame=frame, most=MOST_PARTICLES).points
    with blaming(path):
        checked_size(path, 200e6)
        points = in_lps(decode_legacy_vtk(read_mesh_bytes(path)), frame).vertices
        if not len(points):
            raise InputError("the file holds no points.")
        return points
