"""The model that users name."""

from dataclasses import dataclass

from bayesfda.inputs.grid import Grid
from bayesfda.models.averaged import Averaged
from bayesfda.models.base import Basis, Model, Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.options import Option


@dataclass(frozen=True)
class FlexiblePrior(Prior):
    """The default's prior, as the linear start from which an ensemble is built."""


class Flexible(Model):
    """y = α + Σ weight_m · f_m(X) + ε: linear and Gaussian-process members, on raw and scatter-corrected curves.

    Every member has a closed-form posterior. The weights come from their evidence and their leave-one-out errors, so
    there is nothing to tune. In place of ω, `coefficient()` gives the prediction's average slope along the curve.
    """

    def basis(self, grid: Grid) -> Basis:
        return Averaged().basis(grid)

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        if not smoothing.is_integrated:
            raise ValueError(
                f"{Option.SMOOTHING}{smoothing!r} does not apply to Flexible(), whose members each find their own λ."
            )
        return FlexiblePrior(**vars(Averaged().prior(basis, data, smoothing)))
