"""Bytes in a text node: the one carrier that every way of saving a scene keeps exactly."""

from __future__ import annotations

import base64
import binascii
import zlib
from dataclasses import dataclass

from PosteriorShapeModelLib.errors import InputError

from .frame import Node, modifying

_CHECKSUM = "PosteriorShapeModel.Checksum"
# The tree of Slicer's Data module shows a text node's whole text as its tooltip, which stalls it for seconds.
_NOT_IN_THE_TREE = "SubjectHierarchy.ExcludeFromPotentialNodesList"
_LINE = 1024


@dataclass(frozen=True)
class Encoded:
    """Bytes as the node holds them, so that the worker process can do the encoding and the decoding."""

    checksum: str | None
    text: str
    name: str = ""

    @classmethod
    def of(cls, content: bytes) -> Encoded:
        letters = base64.b64encode(content).decode()
        return cls(
            str(zlib.crc32(content)), "\n".join(letters[at : at + _LINE] for at in range(0, len(letters), _LINE))
        )

    @classmethod
    def held_by(cls, node: Node) -> Encoded:
        return cls(checksum_of(node), node.GetText(), node.GetName())

    def decoded(self) -> bytes:
        try:
            content = base64.b64decode(self.text.encode())
        except binascii.Error:
            content = b""
        if str(zlib.crc32(content)) != self.checksum:
            raise InputError(f"{self.name}: its text was changed or not saved with the scene.")
        return content

    def put_into(self, node: Node) -> None:
        tree = node.GetScene().GetSubjectHierarchyNode()
        if item := tree.GetItemByDataNode(node):  # the application lists a node as soon as it is added
            tree.RemoveItem(item, False)
        with modifying(node):
            node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
            node.SetAttribute(_NOT_IN_THE_TREE, "1")
            node.SetAttribute(_CHECKSUM, self.checksum)
            node.SetText(self.text)


def put_bytes(text: Node, content: bytes) -> None:
    Encoded.of(content).put_into(text)


def checksum_of(text: Node) -> str | None:
    """Tells without reading them whether the bytes have changed."""
    return text.GetAttribute(_CHECKSUM)


def bytes_of(text: Node) -> bytes:
    return Encoded.held_by(text).decoded()
