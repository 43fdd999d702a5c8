"""Models that confine ω to a few principal or partial-least-squares components (Reiss and Ogden, 2007)."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid
from bayesfda.models.base import Basis, Model, Prior, check_count
from bayesfda.models.directions import Extractor, Smoother, partial_least_squares, principal
from bayesfda.models.selection import choose_count, choose_count_and_shaping
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.splines import spline_basis
from bayesfda.models.term_data import TermData
from bayesfda.options import Option


class _Components(Model):
    """β = Vζ for A directions V, with a flat prior on ζ."""

    _extract: Extractor
    _kind: str

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        count = self._given_count() or choose_count(self._extract, data)
        return self._flat_on(self._directions(data, count))

    def _given_count(self) -> int | None:
        return None if self.n_components is None else check_count("n_components", self.n_components, least=1)

    def _directions(self, data: TermData, count: int, smoother: Smoother | None = None) -> Array:
        extract = self._extract
        directions = smoother.extract(extract, data.residuals, count) if smoother else extract(data.residuals, count)
        # PLS may stop early because it has reached least squares, which further components would not change.
        if directions.shape[1] < count and count > (rank := principal(data.residuals, count).shape[1]):
            raise ValueError(f"n_components={count} is too many for {self!r}: the centred curves have rank {rank}.")
        return directions

    def _flat_on(self, directions: Array) -> Prior:
        count = directions.shape[1]
        return self._confined(Prior(f"flat on {count} {self._kind} components", directions), count)

    def _confined(self, prior: Prior, count: int) -> Prior:
        chosen = self.n_components is None
        notes = [f"n_components = {count} was chosen by cross-validation."] if chosen else []
        notes.append(
            f"The bands are conditional on the {count} components: they leave out what ω does outside them. "
            "Regions allow for it, and are given only where the default prior confirms them."
        )
        used_outcome = chosen or self._extract is partial_least_squares
        return replace(prior, notes=tuple(notes), n_components=count, used_outcome=used_outcome)


class PCR(_Components):
    """Principal component regression, min ‖y − α − XVζ‖², with V the top right singular vectors of X.

    Args:
        n_components: The number of columns of V. By default it is chosen by cross-validation.
    """

    _extract = staticmethod(principal)
    _kind = "principal"


class PLS(_Components):
    """Partial least squares, min ‖y − α − XRζ‖², with R the PLS weights.

    The weights use y, so prediction intervals are scaled to the errors of refitted leave-one-out predictions.

    Args:
        n_components: The number of columns of R. By default it is chosen by cross-validation.
    """

    _extract = staticmethod(partial_least_squares)
    _kind = "PLS"


class _SplineComponents(_Components):
    """ω = BVζ, with V taken from XB."""

    def __init__(
        self,
        n_components: int | None = None,
        n_basis: int = 40,
        smooth: str | None = "regression",
        order: int = 2,
        penalty: Any = "derivative",
        periodic: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_basis = n_basis
        self.smooth = smooth
        self.order = order
        self.penalty = penalty
        self.periodic = periodic

    def basis(self, grid: Grid) -> Basis:
        if self.smooth not in (None, "components", "regression"):
            raise ValueError(f"smooth must be None, 'components' or 'regression', not {self.smooth!r}.")
        if self.smooth is None and self.order != 2:
            raise ValueError("order does not apply with smooth=None, which has no penalty.")
        return spline_basis(grid, self.n_basis, self.order, self.penalty, self.periodic)

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        assert basis.roughness is not None
        if self.smooth is None:
            return super().prior(basis, data, smoothing)
        if self.smooth == "components":
            return self._shaped(basis.roughness, data, smoothing)
        count = self._given_count() or choose_count(self._extract, data, basis.roughness, smoothing)
        directions = np.eye(count) if count == basis.size else self._directions(data, count)
        count = directions.shape[1]
        description = f"precision λVᵀPᵀPV/σ² on {count} {self._kind} components of {basis.size} B-splines"
        return self._confined(Prior.penalized(description, basis.roughness, within=directions), count)

    def _shaped(self, roughness: Array, data: TermData, smoothing: Smoothing) -> Prior:
        if smoothing.criterion in ("reml", "mise"):
            raise ValueError(
                f"{Option.SMOOTHING}{smoothing!r} does not apply to {self!r}, whose λ shapes the components and is no "
                "variance ratio. Leave it out to cross-validate λ, or give 'gcv' or a number."
            )
        extract = self._extract
        count, smoother = choose_count_and_shaping(
            extract, data, Smoother.of(roughness), self._given_count(), smoothing
        )
        prior = self._flat_on(self._directions(data, count, smoother))
        chosen = not smoothing.is_given
        how = (
            "was given"
            if not chosen
            else f"was chosen by {'GCV' if smoothing.criterion == 'gcv' else 'cross-validation'}"
        )
        notes = (f"λ shapes the components, so it is not integrated out: it {how}.", *prior.notes)
        return replace(prior, notes=notes, shaping_lambda=smoother.strength, used_outcome=prior.used_outcome or chosen)


class FPCR(_SplineComponents):
    """Functional principal component regression: ω = BVζ, with V the principal directions of XB.

    Args:
        n_components: The number of columns of V. By default it is chosen by cross-validation.
        n_basis: The number of cubic B-splines in B.
        smooth: `"regression"` (FPCR_R) adds λζᵀVᵀPᵀPVζ to the fit. `"components"` (FPCR_C) has each v maximize
            ‖XBv‖² / vᵀ(I + λPᵀP)v, and then uses least squares. `None` has no penalty.
        order: As in `PSpline`.
        penalty: As in `PSpline`.
        periodic: As in `PSpline`.
    """

    _extract = staticmethod(principal)
    _kind = "principal"


class FPLS(_SplineComponents):
    """Functional partial least squares: ω = BRζ, with R the PLS weights of XB.

    Args:
        n_components: The number of columns of R. By default it is chosen by cross-validation.
        n_basis: The number of cubic B-splines in B.
        smooth: `"regression"` (FPLS_R) adds λζᵀRᵀPᵀPRζ to the fit. `"components"` (FPLS_C) takes each weight
            ∝ (I + λPᵀP)⁻¹Eᵀf on the deflated E and f, and then uses least squares. `None` has no penalty.
        order: As in `PSpline`.
        penalty: As in `PSpline`.
        periodic: As in `PSpline`.
    """

    _extract = staticmethod(partial_least_squares)
    _kind = "PLS"
