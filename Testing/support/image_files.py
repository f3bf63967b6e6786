"""NIfTI and DICOM files with grids that ITK would not write by itself."""

import gzip
import struct

import numpy as np
import SimpleITK as sitk


def write_nifti(path, voxels, index_to_lps, *, codes=(1, 1), order="<", extension=b"", unit=2):
    """Bytes as the NIfTI-1 standard lays them out. The qform has the origin and the spacing, and no turn."""
    ras, header = np.diag([-1, -1, 1]) @ index_to_lps[:3], bytearray(352)
    extension += bytes(-(len(extension) + 8) % 16 if extension else 0)
    fields = {
        0: ("i", 348),
        40: ("8h", 3, *voxels.shape, 1, 1, 1, 1),
        70: ("2h", 2, 8),
        76: ("4f", 1, *np.linalg.norm(ras[:, :3], axis=0)),
        108: ("f", 352 + (len(extension) + 8) * bool(extension)),
        123: ("b", unit),
        252: ("2h", *codes),
        268: ("15f", *ras[:, 3], *ras.ravel()),
        344: ("4sb", b"n+1\0", bool(extension)),
    }
    for offset, (form, *values) in fields.items():
        struct.pack_into(order + form, header, offset, *values)
    header += struct.pack(f"{order}2i", len(extension) + 8, 0) + extension if extension else b""
    content = bytes(header) + voxels.astype(np.uint8).tobytes("F")
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def write_dicom_series(folder, voxels, index_to_lps, *, series="1.2.3", suffix=".dcm", modality="CT"):
    """The files' names are in no order of position."""
    folder.mkdir(parents=True, exist_ok=True)
    spacing, count = np.linalg.norm(index_to_lps[:3, :2], axis=0), voxels.shape[2]
    writer, paths = sitk.ImageFileWriter(), []
    writer.SetImageIO("GDCMImageIO")
    writer.KeepOriginalImageUIDOn()
    for index, number in enumerate(np.random.default_rng(0).permutation(count)):
        image = sitk.GetImageFromArray(voxels[:, :, index].T.astype(np.int16))
        image.SetSpacing(spacing.tolist())
        tags = {
            "0008|0060": modality,
            "0020|000e": series,
            "0020|0032": "\\".join(f"{value:.4f}" for value in index_to_lps[:3] @ (0, 0, index, 1)),
            "0020|0037": "\\".join(f"{value:.7f}" for value in (index_to_lps[:3, :2] / spacing).T.ravel()),
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        paths.append(folder / f"IM{series[-1]}{number:03}{suffix}")
        writer.SetFileName(str(paths[-1]))
        writer.Execute(image)
    return paths
