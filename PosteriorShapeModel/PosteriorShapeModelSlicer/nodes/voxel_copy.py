"""An image's voxels in a file that the worker process maps into its memory. It is written once for each image."""

from __future__ import annotations

import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from PosteriorShapeModelLib.errors import InputError

from ..calculations import VoxelFile
from ..i18n import tr as _
from ..job import Steps
from .frame import Node
from .reading import volume_of

_BYTES_AT_ONCE = 16_000_000


class VoxelCopy:
    def __init__(self) -> None:
        self._kept: tuple[tuple[object, ...], TemporaryDirectory[str], VoxelFile] | None = None

    def writing(self, node: Node) -> Steps[VoxelFile]:
        stamp = _stamp(node)
        if self._kept and self._kept[0] == stamp and self._kept[2].path.exists():
            return self._kept[2]
        self.discard()
        folder = TemporaryDirectory(prefix="psm-image-", ignore_cleanup_errors=True)
        voxels = volume_of(node, copy=False).voxels.swapaxes(0, 2)
        copy = VoxelFile(Path(folder.name, "voxels.raw"), voxels.dtype.str, voxels.shape)
        step = _BYTES_AT_ONCE // voxels[0].nbytes + 1
        try:
            with open(copy.path, "wb") as file:
                for first in range(0, len(voxels), step):
                    yield None
                    if _stamp(node) != stamp:
                        raise InputError(_("{name}: it was changed meanwhile; try again.").format(name=node.GetName()))
                    file.write(voxels[first : first + step].data)
        except BaseException:
            folder.cleanup()
            raise
        self._kept = stamp, folder, copy
        return copy

    def discard(self) -> None:
        if self._kept:
            self._kept[1].cleanup()
        self._kept = None


def _stamp(node: Node) -> tuple[object, ...]:
    """With a sample of the voxels, for scripts that change them without telling the node."""
    voxels = volume_of(node, copy=False).voxels
    some = voxels[tuple(slice(None, None, count // 24 + 1) for count in voxels.shape)]
    return node.GetImageData().GetMTime(), voxels.shape, zlib.crc32(np.ascontiguousarray(some).data)
