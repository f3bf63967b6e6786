"""The one conditioning routine: linear observations of a Gaussian, with its pose.

The training modes, the scaling and the pose are solved as coefficients and the residual as a Gaussian process.
Only the combinations of modes that the observations can see take part, so the cost is that of
the coefficient form or of the Gaussian process form, whichever is less.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, dot_rows
from .residual import Sites

_COLUMNS_AT_ONCE = 64

Factors = list[tuple[float, Floats]]
"""Weights, and blocks with a row for each probe: covariance = kernel + Σ weight·block·blockᵀ."""


@dataclass(frozen=True, eq=False)
class Probes:
    """n numbers that depend linearly on the shape, in the model's frame.

    Each is the displacement at one of `sites` along one of `directions` (n×3). `loadings` (n×rank)
    is its response to the modes and `motions` to the poses: six columns for each that is free.
    A patient variable has loadings, and a site that only the scaling moves.
    """

    sites: Sites
    directions: Floats
    loadings: Floats
    motions: Floats

    @classmethod
    def join(cls, parts: Sequence[Probes]) -> Probes:
        sites = Sites.join([part.sites for part in parts])
        names = ("directions", "loadings", "motions")
        return cls(sites, *(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @cached_property
    def growth(self) -> Floats:
        """The response to one standard deviation of scaling."""
        return self.sites.scale_sd * dot_rows(self.sites.positions, self.directions)

    def kernel(self, other: Probes, between_sites: Floats | None = None) -> Floats:
        """The residual's covariance with the other probes, scaling aside, as precise as our loadings."""
        dtype = self.loadings.dtype
        result = self.directions.astype(dtype) @ other.directions.astype(dtype).T
        result *= self.sites.kernel(other.sites, dtype) if between_sites is None else between_sites
        return result

    def own_kernel(self) -> Floats:
        return self.kernel(self, self.sites.own_kernel(self.loadings.dtype))


@dataclass(frozen=True, eq=False)
class Observations:
    """What the probes read (`values`, relative to the mean), with independent noise `variances`."""

    probes: Probes
    values: Floats
    variances: Floats

    @classmethod
    def join(cls, parts: Sequence[Observations]) -> Observations:
        values, variances = zip(*((part.values, part.variances) for part in parts), strict=True)
        return cls(Probes.join([part.probes for part in parts]), np.concatenate(values), np.concatenate(variances))


class Update:
    """The posterior of the coefficients, the pose and the residual, given linear observations.

    `growth` is the scaling as a share.
    The pose columns are scaled by the caller so that their wide prior is standard normal too.
    """

    def __init__(self, observations: Observations, coefficient_sd: float) -> None:
        self.observations, self._coefficient_sd = observations, coefficient_sd
        probes = observations.probes
        count, rank = probes.loadings.shape
        self.has_residual = bool(len(probes.sites.lengths))
        self.span: Floats | None = np.linalg.qr(probes.loadings.T)[0] if count < rank else None
        seen = probes.loadings if self.span is None else probes.loadings @ self.span
        if self.has_residual:
            self._whitener = _inverse_root(probes.own_kernel() + np.diag(observations.variances))
        else:
            self._whitener = observations.variances**-0.5
        self._design = self._whiten(np.column_stack([coefficient_sd * seen, probes.growth, probes.motions]))
        # QR keeps the precision that forming designᵀ·design would lose beside the wide pose prior.
        upper = np.linalg.qr(np.vstack([self._design, np.eye(self._design.shape[1])]), mode="r")
        self._root = np.linalg.inv(upper)
        self._leverage = self._design @ self._root
        values = self._whiten(observations.values[:, None])[:, 0]
        solved = self._root @ (self._leverage.T @ values)
        misfit = values - self._design @ solved
        of_modes = coefficient_sd * solved[: seen.shape[1]]
        self.coefficients = of_modes if self.span is None else self.span @ of_modes
        self._seen_count = seen.shape[1]
        self.growth = float(solved[seen.shape[1]]) * probes.sites.scale_sd
        self.motion = solved[seen.shape[1] + 1 :]
        self._squared_deviations = float(solved @ solved - self.motion @ self.motion)
        self.weights = self._whiten(misfit[:, None], transposed=True)[:, 0]
        self.chi_square = float(misfit @ misfit + solved @ solved)
        scales = np.diag(self._whitener) if self.has_residual else self._whitener
        half_log_determinant = np.log(np.abs(np.diag(upper))).sum() - np.log(scales).sum()
        self.log_evidence = float(-(self.chi_square + count * np.log(2 * np.pi)) / 2 - half_log_determinant)

    @property
    def is_unusual(self) -> bool:
        """Whether the coefficients are larger than those of all but one in a thousand of the prior's shapes."""
        freedom = max(float((self._leverage**2).sum()) - len(self.motion), 1.0)
        return self._squared_deviations > rare_chi_square(freedom)

    def _whiten(self, columns: Floats, transposed: bool = False) -> Floats:
        if not self.has_residual:
            return self._whitener[:, None] * columns
        return (self._whitener.T if transposed else self._whitener) @ columns

    @cached_property
    def _gain(self) -> Floats:
        return self._whiten(self._leverage, transposed=True)

    def precision_blocks(self, first: int, count: int, size: int) -> Floats:
        """count×size×size diagonal blocks of the observations' inverse covariance, from row `first`.

        With `weights` they give each block's leave-one-out residual without solving again.
        """
        rows = slice(first, first + count * size)
        gain = self._gain[rows].reshape(count, size, -1)
        if self.has_residual:
            columns = self._whitener[:, rows].T.reshape(count, size, -1)
            own = np.einsum("nak,nbk->nab", columns, columns)
        else:
            own = self._whitener[rows].reshape(count, size, 1) ** 2 * np.eye(size)
        return own - np.einsum("nak,nbk->nab", gain, gain)

    def information_on(self, errors: Floats, rows: slice) -> Floats:
        """k×k: what the observations tell of k errors, each a column over these rows."""
        whitened = self._whiten(np.pad(errors, ((rows.start, len(self.weights) - rows.stop), (0, 0))))
        explained = self._leverage.T @ whitened
        return whitened.T @ whitened - explained.T @ explained

    def residual_displacement(self, between_sites: Floats, weights: Floats | None = None) -> Floats:
        """The residual's mean (n×3), from the kernel between n sites and the observed ones."""
        pulls = self.observations.probes.directions * (self.weights if weights is None else weights)[:, None]
        return between_sites @ pulls.astype(between_sites.dtype)

    def residual_weights_for(self, values: Floats) -> Floats:
        """`weights` had these values been observed with the coefficients and the pose known."""
        return self._whiten(self._whiten(values[:, None]), transposed=True)[:, 0]

    def factors(self, probes: Probes, between_sites: Floats | None = None) -> Factors:
        """The last block is the response to the unknowns that were solved for."""
        dtype, seen, factors = probes.loadings.dtype, probes.loadings, []
        if self.span is not None:
            seen = seen @ self.span.astype(dtype)
            factors += [(self._coefficient_sd**2, probes.loadings), (-(self._coefficient_sd**2), seen)]
        of_modes, of_others = self._coefficient_sd * self._root[: self._seen_count], self._root[self._seen_count :]
        spread = seen @ of_modes.astype(dtype)
        spread += np.vstack([probes.growth, probes.motions.T], dtype=dtype).T @ of_others.astype(dtype)
        if self.has_residual:
            kernel = probes.kernel(self.observations.probes, between_sites)
            whitened, upper = np.empty_like(kernel), self._whitener.T.astype(dtype)
            for stop in range(_COLUMNS_AT_ONCE, len(upper) + _COLUMNS_AT_ONCE, _COLUMNS_AT_ONCE):  # past the zeros
                band = slice(stop - _COLUMNS_AT_ONCE, stop)
                np.matmul(kernel[:, :stop], upper[:stop, band], out=whitened[:, band])
            spread -= whitened @ self._leverage.astype(dtype)
            factors.append((-1.0, whitened))
        return [*factors, (1.0, spread)]

    def response(self, factors: Factors, errors: Floats) -> Floats:
        """How the means of the probes that gave these `factors` follow each column of errors in the values."""
        whitened, spread = self._whiten(errors), factors[-1][1]
        moved = spread @ (self._leverage.T @ whitened).astype(spread.dtype)
        return moved + factors[-2][1] @ whitened.astype(spread.dtype) if self.has_residual else moved

    def root_response(self, errors: Floats) -> Floats:
        """The same for the unknowns, as weights of the columns of `coefficient_root` and `growth_root`."""
        return np.pad(self._leverage.T @ self._whiten(errors), ((0, self.unseen.shape[1]), (0, 0)))

    @cached_property
    def unseen(self) -> Floats:
        """An orthonormal basis (rank×k) of the combinations of modes that nothing observed."""
        if self.span is None:
            return np.zeros((len(self.coefficients), 0))
        return np.linalg.qr(self.span, mode="complete")[0][:, self.span.shape[1] :]

    @cached_property
    def coefficient_root(self) -> Floats:
        """Its product with its transpose is the coefficients' covariance; columns as in `basis_rows`."""
        seen = self._root[: self._seen_count]
        return self._coefficient_sd * np.hstack([seen if self.span is None else self.span @ seen, self.unseen])

    @property
    def growth_root(self) -> Floats:
        """The row that `growth` would have under `coefficient_root`."""
        row = self.observations.probes.sites.scale_sd * self._root[self._seen_count]
        return np.append(row, np.zeros(self.unseen.shape[1]))

    @property
    def motion_root(self) -> Floats:
        """The rows that `motion` would have under `coefficient_root`."""
        return np.pad(self._root[self._seen_count + 1 :], ((0, 0), (0, self.unseen.shape[1])))

    def basis_rows(self, probes: Probes, between_sites: Floats | None = None) -> Floats:
        """The probes' response to independent unit normals that make up the coefficients and the pose."""
        unseen = probes.loadings @ (self._coefficient_sd * self.unseen).astype(probes.loadings.dtype)
        return np.hstack([self.factors(probes, between_sites)[-1][1], unseen])


def rare_chi_square(freedom: float) -> float:
    """What chance exceeds once in a thousand (Wilson and Hilferty's approximation)."""
    return float(freedom * (1 - 2 / (9 * freedom) + 3.09 * np.sqrt(2 / (9 * freedom))) ** 3)


def variances_from(probes: Probes, factors: Factors) -> Floats:
    total = probes.sites.variances * dot_rows(probes.directions, probes.directions)
    for weight, block in factors:
        total += weight * np.vecdot(block, block)
    return np.maximum(total, 0)  # rounding can take a pinned place just below zero


def covariance_from(first: Probes, first_factors: Factors, second: Probes, second_factors: Factors) -> Floats:
    pairs = zip(first_factors, second_factors, strict=True)
    return first.kernel(second) + sum(weight * (ours @ theirs.T) for (weight, ours), (_, theirs) in pairs)


def inverse_of(covariance: Floats) -> Floats:
    """In a third of the time that solving for every column takes."""
    from scipy.linalg import cholesky, lapack

    half = lapack.dpotri(cholesky(covariance.T, lower=True, check_finite=False), lower=True, overwrite_c=True)[0]
    half.flat[:: len(half) + 1] /= 2
    return np.add(half, half.T, order="C")


def _inverse_root(covariance: Floats) -> Floats:
    """The inverse of the lower Cholesky factor."""
    try:
        return _invert_lower(np.linalg.cholesky(covariance))
    except np.linalg.LinAlgError as error:
        raise InputError("the stated noise is too small for points this close; give a larger SD.") from error


def _invert_lower(lower: Floats) -> Floats:
    """By halves: as fast as LAPACK's routine, which numpy lacks and scipy is slow to import for."""
    if len(lower) <= 48:
        return np.linalg.inv(lower)
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    inverse[:half, :half], inverse[half:, half:] = (
        _invert_lower(lower[:half, :half]),
        _invert_lower(lower[half:, half:]),
    )
    inverse[half:, :half] = -inverse[half:, half:] @ lower[half:, :half] @ inverse[:half, :half]
    return inverse
