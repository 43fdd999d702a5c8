"""A discriminant's fit: each class's function as a fit of its own, and the probabilities of new rows."""

from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.families import Gaussian
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Findings, Fit
from bayesfda.inference.exact.classes.discriminant import Discriminant, with_copies
from bayesfda.inference.laplace.approximation import WorkingFit
from bayesfda.inference.posterior import Rows


def has_several_functions(fit: Fit) -> bool:
    """Of two classes, the first's function mirrors the second's, so there is one."""
    return isinstance(fit.family, Categorical) and len(fit.family.classes) > 2


def function_of(fit: Fit, place: int) -> Fit:
    """The Gaussian regression of one class's indicator, to which every question about ω can be put."""
    return fit.remembered(f"class {place}", lambda: _function_of(fit, place))


def _function_of(fit: Fit, place: int) -> Fit:
    assert isinstance(fit.posterior, Discriminant)
    assert isinstance(fit.family, Categorical)
    function = fit.posterior.functions[place]
    indicator = (fit.observed.outcome == place).astype(float)
    name = str(fit.family.classes[place])
    training = fit.training and replace(
        fit.training, sample=replace(with_copies(fit.training.sample), outcome=indicator)
    )
    return Fit(
        design=fit.design,
        settings=replace(fit.settings, family=Gaussian()),
        solution=replace(fit.solution, least_squares=WorkingFit(function), posterior=function),
        observed=replace(fit.observed, outcome=indicator, name=name, frequencies=None),
        training=training,
        findings=Findings(
            own_noise_share=1.0,
            screens=fit.findings.screens,
            confirmed=fit.findings.confirmed_by_class.get(place, {}),
        ),
    )


def probabilities(new: NewData) -> Array:
    """Of each row and class."""
    posterior = new.fit.posterior
    assert isinstance(posterior, Discriminant)
    blocks = row_blocks(len(new), new.fit.design.size)
    return np.vstack([posterior.predictive(_rows(new, posterior, block)).probabilities for block in blocks])


def _rows(new: NewData, posterior: Discriminant, block: slice) -> Rows:
    """Imputed points blur the scores by Σ variance_c/π_c, over the classes' functions."""
    rows = new.rows(block)
    if not rows.input_variance.any():
        return rows
    by_class = [replace(new, fit=function_of(new.fit, place)) for place in range(len(posterior.functions))]
    variances = np.column_stack([each.rows(block).input_variance for each in by_class])
    return replace(rows, input_variance=variances @ (1 / posterior.densities.shares))
