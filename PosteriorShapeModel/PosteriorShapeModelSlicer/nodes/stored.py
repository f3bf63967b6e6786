"""Bytes in a text node: the one carrier that every way of saving a scene keeps exactly."""

import base64
import binascii
import zlib

from PosteriorShapeModelLib.errors import InputError

from .frame import Node
from .writing import modifying

_CHECKSUM = "PosteriorShapeModel.Checksum"
# The tree of Slicer's Data module shows a text node's whole text as its tooltip, which stalls it for seconds.
_NOT_IN_THE_TREE = "SubjectHierarchy.ExcludeFromPotentialNodesList"


def put_bytes(text: Node, content: bytes) -> None:
    with modifying(text):
        text.SetForceCreateStorageNode(text.CreateStorageNodeAlways)
        text.SetAttribute(_NOT_IN_THE_TREE, "1")
        text.SetAttribute(_CHECKSUM, str(zlib.crc32(content)))
        text.SetText(base64.encodebytes(content).decode())


def checksum_of(text: Node) -> str | None:
    """Tells without reading them whether the bytes have changed."""
    return text.GetAttribute(_CHECKSUM)


def bytes_of(text: Node) -> bytes:
    try:
        content = base64.b64decode(text.GetText().encode())
    except binascii.Error:
        content = b""
    if str(zlib.crc32(content)) != checksum_of(text):
        raise InputError(f"{text.GetName()}: its text was changed or not saved with the scene.")
    return content
