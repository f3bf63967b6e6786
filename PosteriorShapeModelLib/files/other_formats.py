"""Formats that people have and that we do not read: their names, and the way to convert them."""

from ..errors import InputError
from .names import FilePath, suffix_of

_MESHLAB = "open it in MeshLab or Blender and export it as .ply"
_SLICER = "open it in 3D Slicer and save it as .nrrd"
_AMIRA = "export it from Amira or Avizo: a surface as .ply, a label field as .nii, landmarks as .landmarkAscii"
_TABLE = "save the points as CSV with the columns name, x, y and z"
_FORMATS = {
    ".surf": ("an Amira surface", _AMIRA),
    ".am .hx": ("an Amira file", _AMIRA),
    ".tif .tiff .bmp .png .jpg .jpeg": (
        "a picture or a stack of them, with no reliable voxel size",
        "import it with SlicerMorph's ImageStacks in 3D Slicer and save it as .nrrd",
    ),
    ".vol .vgi .vgl .pcr": ("a VGStudio or Phoenix volume", "export it as DICOM, or with SlicerMorph as .nrrd"),
    ".hdr .img": ("an Analyze image", _SLICER),
    ".mgz .mgh": ("a FreeSurfer volume", _SLICER),
    ".mnc": ("a MINC volume", _SLICER),
    ".vti": ("a VTK image", _SLICER),
    ".gii": ("a GIFTI surface", "convert it to .vtk with FreeSurfer's mris_convert"),
    ".vtu .vtm": ("a VTK grid or collection", "open it in ParaView, extract its surface and save that as .vtp"),
    ".msh .mesh .inp .cdb": ("a finite-element mesh", "open it in Gmsh or its own program and export it as .stl"),
    ".step .stp .iges .igs": ("a CAD model", "open it in FreeCAD and export it as .stl"),
    ".gltf": ("a glTF scene in text", "open it in Blender and export it as .glb or .ply"),
    ".fbx": ("an FBX scene", _MESHLAB),
    ".dae": ("a COLLADA scene", _MESHLAB),
    ".3ds": ("a 3D Studio scene", _MESHLAB),
    ".3mf": ("a 3MF print file", _MESHLAB),
    ".wrl .x3d": ("a VRML or X3D scene", _MESHLAB),
    ".blend": ("a Blender project", "export the mesh from Blender as .ply"),
    ".mcs .mxp": ("a Mimics or 3-matic project", "export the part from there as .stl"),
    ".mrb .mrml": ("a 3D Slicer scene", "open it there and save the node that you need as a file of its own"),
    ".zip .7z .tar .tgz .rar": ("an archive", "unpack it"),
    ".xlsx .xls .ods": ("a spreadsheet", 'save the spreadsheet as "CSV UTF-8" first'),
    ".land": ("a Landmark Editor project", "export its points from there as .pts or .dta"),
    ".morphoj": ("a MorphoJ project", "export the data set from there with its raw coordinates"),
    ".rds .rda .rdata": ("R's own data", "write the points with write.csv or geomorph's writeland.tps"),
    ".mat": ("MATLAB's own data", _TABLE),
    ".npy .npz": ("NumPy's own data", _TABLE),
    ".mps": ("an MITK point set", _TABLE),
    ".tag": ("an MNI tag file", _TABLE),
}
OTHER_FORMATS = {suffix: told for suffixes, told in _FORMATS.items() for suffix in suffixes.split()}


def refuse_other_format(path: FilePath) -> None:
    if told := OTHER_FORMATS.get(suffix_of(path)):
        raise InputError("this is {}, which is not read; {}.".format(*told))
