"""The same data under the default prior, for a fit that confines ω to a few components or to a given λ's scale."""

from dataclasses import replace

from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import solve
from bayesfda.models.averaged import AveragedOnBasis
from bayesfda.models.smoothing import Smoothing
from bayesfda.terms.curve import LearnedCurve


def confined_curves(fit: Fit) -> list[LearnedCurve]:
    return [curve for curve in fit.design.curves if is_confined(fit, curve)]


def is_confined(fit: Fit, curve: LearnedCurve) -> bool:
    """Whether its prior settles something about ω that the data get no chance to dispute."""
    prior = fit.prior_of(curve)
    return prior.n_components is not None or (fit.settings.smoothing.is_given and bool(prior.rungs))


def unconfined(fit: Fit) -> Fit:
    """θ and the features stay as they are. The user's priors and λ were meant for the other model, and are dropped."""
    return fit.remembered("unconfined", lambda: _unconfined(fit))


def _unconfined(fit: Fit) -> Fit:
    freed = {curve.name: replace(curve, model=AveragedOnBasis.of(curve.model)) for curve in confined_curves(fit)}
    design = replace(fit.design, terms=tuple(freed.get(term.name, term) for term in fit.design.terms))
    engine = "laplace" if fit.settings.engine == "laplace" else "auto"
    settings = replace(fit.settings, smoothing=Smoothing(), priors=None, engine=engine)
    solution = solve(design, fit.data("regions()").sample, settings, refit=True)
    solution = replace(solution, shift=fit.solution.shift)
    return replace(fit, design=design, settings=settings, solution=solution, memory={})
