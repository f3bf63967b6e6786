"""The rigid motion within a displacement. Where no frame says where the patient is, only the rest is uncertain."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..geometry.arrays import Floats, norm_rows
from ..geometry.places import Places
from ..geometry.rigid import motion_along, motion_basis
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from .linear import Factors, Probes

_KNOTS = 80
_CANDIDATES = 1000
_NEAR = 0.15  # of the root of the area: the far side of a shaft is near its outline
_WEIGHT_ALONG_THE_SURFACE = 0.02  # as when two surfaces are laid on each other; it only keeps a shaft from sliding


class NetMotion:
    """The motion that fits a displacement best on the part of the surface that was observed."""

    def __init__(
        self,
        mean: Surface,
        sites: Floats,
        observed: Floats,
        respond: Callable[[Places, Floats], tuple[Probes, Factors]],
    ) -> None:
        """`sites` are the vertices, in the frame of the `observed` places. `respond` is the Gaussian's."""
        some = np.arange(len(sites))[:: len(sites) // _CANDIDATES + 1]
        gaps = norm_rows(sites[some, None] - observed[:: len(observed) // _KNOTS + 1]).min(axis=1)
        seen = some[gaps <= max(_NEAR * np.sqrt(mean.area), np.quantile(gaps, 0.1))]
        self._mean, self._knots = mean, seen[spread_subset(sites[seen], _KNOTS)]
        normals, motions = mean.normals[self._knots], motion_basis(mean.vertices[self._knots] - mean.centroid)
        weights = normals[:, :, None] * normals[:, None] + _WEIGHT_ALONG_THE_SURFACE * np.eye(3)
        weighted = (weights @ motions.reshape(-1, 3, 6)).reshape(-1, 6)
        self._fit = np.linalg.pinv(weighted.T @ motions) @ weighted.T
        axes = np.tile(np.eye(3), (len(self._knots), 1))
        self._probes, factors = respond(Places.at_vertices(np.repeat(self._knots, 3)), axes)
        self._blocks = [self._fit @ block for _, block in factors]
        variances, turn = np.linalg.eigh(self._fit @ self._probes.kernel(self._probes) @ self._fit.T)
        self._root = turn * np.sqrt(variances.clip(0))
        self._whitener = self._fit.T @ np.linalg.pinv(self._root).T

    def taken_from(self, probes: Probes, factors: Factors, positions: Floats, directions: Floats) -> Factors:
        """The residual's kernel stays with the probes, so two further blocks take its share out."""
        levers = motion_along(positions - self._mean.centroid, directions).astype(probes.loadings.dtype)
        pairs = zip(factors, self._blocks, strict=True)
        rest = [(weight, block - levers @ net.astype(levers.dtype)) for (weight, block), net in pairs]
        shared = probes.kernel(self._probes) @ self._whitener
        return [*rest, (-1.0, shared), (1.0, levers @ self._root - shared)]

    def removed(self, fields: Floats) -> Floats:
        """From N×3×k displacements."""
        net = self._fit @ fields[self._knots].reshape(3 * len(self._knots), -1)
        moves = motion_basis(self._mean.vertices - self._mean.centroid) @ net
        return fields - moves.reshape(fields.shape).astype(fields.dtype)
