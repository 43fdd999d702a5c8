"""λ: its value and interval, the variance components behind it, and every criterion against it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import normalized
from bayesfda.fitting.record import Fit
from bayesfda.inference.exact import search
from bayesfda.inference.exact.criteria import CRITERIA, Criterion, LambdaChoice
from bayesfda.inference.exact.path import solved_along
from bayesfda.inference.form.projection import Projection
from bayesfda.results import lazy_xarray as xr

QUANTILES = np.array([0.5, 0.025, 0.975])
REML_DROP = 1.920729  # half the 95% point of χ²₁
COLUMNS: dict[str, Criterion] = {
    "edf": lambda conditional, choice: choice.form.n_rows - conditional.residual_dof,
    **{name.upper(): criterion for name, criterion in CRITERIA.items()},
}
NEED_ROWS = ("LOO",)


def lambdas(fit: Fit) -> float | pd.Series:
    """Of the terms that were asked for, so that the data cannot turn a number into a Series."""
    values = {
        term.name: prior.shaping_lambda for term, prior in zip(fit.design.terms, fit.solution.priors, strict=True)
    }
    medians = np.exp(fit.posterior.log_lambda_quantiles(np.array([0.5]))[0])
    for index, penalty in enumerate(fit.solution.form.penalties):
        if not penalty.is_automatic:
            values[penalty.name] = np.nan if _mixes_rungs(fit, index) else medians[index]
    found = {name: float(value) for name, value in values.items() if value is not None}
    return pd.Series(found, name="lambda") if len(found) > 1 else next(iter(found.values()), np.nan)


def _mixes_rungs(fit: Fit, index: int) -> bool:
    return len(fit.solution.form.penalties[index].blocks) > 1 and fit.settings.smoothing.is_integrated


class Interval(NamedTuple):
    estimate: float = np.nan
    lower: float = np.nan
    upper: float = np.nan


class Component(NamedTuple):
    sd: Interval = Interval()
    strength: Interval = Interval()


def variance_components(fit: Fit) -> pd.DataFrame:
    """σ/√λ for each penalty, with 95% intervals: of the posterior, or of the REML profile for a chosen λ."""
    sigma, log_lambdas = fit.posterior.scale_draws()
    strengths = np.exp(fit.posterior.log_lambda_quantiles(QUANTILES))
    names = []
    components = []
    for index, penalty in enumerate(fit.solution.form.penalties):
        names.append(penalty.name)
        strength = Interval(*strengths[:, index])
        if _mixes_rungs(fit, index):
            components.append(Component())
        elif strength.lower < strength.upper:
            sds = (1.0 if sigma is None else sigma) * np.exp(-log_lambdas[:, index] / 2)
            components.append(Component(Interval(*np.quantile(sds, QUANTILES)), strength))
        else:
            components.append(_at_one_lambda(fit, index, strength.estimate))
    if sigma is not None:
        names.append("residual")
        bounds = np.quantile(sigma, QUANTILES[1:]) * np.sqrt(fit.solution.unit_noise)
        components.append(Component(sd=Interval(fit.noise_sd, *bounds)))
    columns = ["sd", "sd_lower", "sd_upper", "lambda", "lambda_lower", "lambda_upper"]
    return pd.DataFrame([[*each.sd, *each.strength] for each in components], pd.Index(names, name="term"), columns)


def _at_one_lambda(fit: Fit, index: int, value: float) -> Component:
    strength = Interval(value)
    if not fit.settings.smoothing.is_given:
        strength = Interval(value, *search.profile_interval(fit.solution.form, fit.plug_in, index, REML_DROP))
    scale = fit.posterior.noise_sd if fit.family.has_sigma else 1.0
    with np.errstate(divide="ignore"):
        return Component(Interval(*scale / np.sqrt([strength.estimate, strength.upper, strength.lower])), strength)


def limit_notices(fit: Fit) -> list[str]:
    """Say where a criterion ran to the end of its search."""
    smoothing = fit.settings.smoothing
    notices: list[str] = []
    if not smoothing.criterion:
        return notices
    point = fit.plug_in
    for index, penalty in enumerate(fit.solution.form.penalties):
        canonical = search.canonical_at(fit.solution.form, point, index)
        candidates = search.search_range(canonical)
        chosen = point.log_lambdas[0, index]
        start = f"{smoothing.criterion.upper()} ended at the {{}} limit of λ for {penalty.name!r}: "
        if chosen >= candidates[-1] - 2:
            notices.append(start.format("upper") + "the penalized part is shrunk to zero.")
        elif chosen <= candidates[0] + search.STEP:
            saturated = len(candidates) < len(canonical.lattice(search.STEP))
            reason = "it was stopped short of saturation, where the curves interpolate y. Prefer smoothing='bayes'."
            notices.append(start.format("lower") + (reason if saturated else "the penalty has no effect."))
    return notices


def criteria(fit: Fit, term: str | None) -> pd.DataFrame:
    index = _penalty_index(fit, term)
    return fit.remembered(f"criteria {index}", lambda: _criteria(fit, index)).copy()


def criteria_of_rows(fit: Fit, term: str) -> pd.DataFrame:
    """The columns that need the training rows. A saved model works out the others from its form."""
    index = _penalty_index(fit, term)
    return _columns(fit, index, _steps(fit, index), NEED_ROWS)


def _criteria(fit: Fit, index: int) -> pd.DataFrame:
    penalty = fit.solution.form.penalties[index]
    table = fit.findings.criteria.get(penalty.name)
    if table is None:
        table = _columns(fit, index, _steps(fit, index), list(COLUMNS))
    elif "posterior" in table:  # format 1 holds all of it
        return table
    else:
        table = table.join(_columns(fit, index, table.index, [name for name in COLUMNS if name not in table]))
    log_lambda = np.log(table.index.to_numpy())
    log_prior = penalty.blocks[fit.reml_point.rungs[0, index]].canonical.log_prior(log_lambda)
    posterior = normalized(log_prior - table["REML"].to_numpy() / 2) / (log_lambda[1] - log_lambda[0])
    return table[list(COLUMNS)].assign(posterior=posterior).dropna(axis=1, how="all")  # an eliminated group has no MISE


def _steps(fit: Fit, index: int) -> pd.Index:
    form = fit.solution.form
    log_lambda = search.canonical_at(form, fit.reml_point, index).lattice(0.1 if len(form.penalties) == 1 else 0.25)
    return pd.Index(np.exp(log_lambda), name="lambda")


def _columns(fit: Fit, index: int, steps: pd.Index, names: Sequence[str]) -> pd.DataFrame:
    """Along one penalty's λ, with the others at the REML point."""
    form = fit.solution.form
    sample = fit.solution.working(fit.data("criteria()").sample) if set(names) & set(NEED_ROWS) else None
    choice = LambdaChoice(form, fit.design, sample, fit.reml_point, index)
    parts = search.along(fit.reml_point, index, np.log(steps.to_numpy()))
    blocks = [[COLUMNS[name](each, choice) for name in names] for each in solved_along(form, parts, index)]
    return pd.DataFrame(np.concatenate(blocks, axis=1).T, steps, names)


def shrinkage(fit: Fit, term: str | None) -> xr.Dataset:
    curve = fit.curve(term)
    form = fit.solution.form
    index = _penalty_index(fit, curve.name)
    point = fit.plug_in
    canonical = form.blocks(point.rungs[0])[index].canonical
    log_lambda = np.linspace(2 * np.log(canonical.singular[-1]) - 6, 2 * np.log(canonical.singular[0]) + 6, 80)
    omega = Projection(form, fit.design.omega_rows(curve))
    scores = omega.along(point.rungs[0].tolist()).scores
    means = np.vstack([conditional.means for _, conditional in search.along(point, index, log_lambda).solved(form)])
    variables = {
        "singular_value": ("direction", canonical.singular.copy()),
        "factor": ("direction", 1 - canonical.shrinkage(point.log_lambdas[:, index])[0]),
        "path": (("lambda", "t"), omega.flat @ form.flat_outcome + means @ scores.T),
    }
    coords = {
        "direction": np.arange(1, len(canonical.singular) + 1),
        "lambda": np.exp(log_lambda),
        "t": curve.basis.grid.points,
    }
    return xr.Dataset(variables, coords, {"lambda": float(np.exp(point.log_lambdas[0, index]))})


def _penalty_index(fit: Fit, term: str | None) -> int:
    names = [penalty.name for penalty in fit.solution.form.penalties]
    if term in names:
        return names.index(term)
    curve = fit.curve(term)
    if curve.name not in names:
        raise ValueError(f"{curve.model!r} has no penalty in its regression, so there is no path over λ.")
    return names.index(curve.name)
