"""The model, its priors, the engine and the estimates, as text or HTML."""

import textwrap
from collections.abc import Iterator
from html import escape
from typing import Self

import numpy as np
import pandas as pd

from bayesfda.assessment.outliers import outlying_rows
from bayesfda.fitting.record import Fit
from bayesfda.fitting.weighting import SURVEY
from bayesfda.inference.chains.importance import ImportanceCheck
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.hierarchy.laws import LARGEST_EFFECT
from bayesfda.inference.posterior import CHAINS
from bayesfda.inputs.replicates import Replicates, column_source
from bayesfda.messages import counted, listing
from bayesfda.results import effects, smoothing
from bayesfda.results.candidates import unconfirmed_notice
from bayesfda.results.prior import hierarchy_of
from bayesfda.results.regions import regions_by_term
from bayesfda.terms.base import LearnedTerm
from bayesfda.terms.design import Design

SHOWN_RUNGS = 6
WIDTH = 100


class Summary(str):
    """Text that shows as itself in a terminal, and as tables in a notebook."""

    _html: str

    @classmethod
    def of(cls, facts: list[tuple[str, str]], tables: dict[str, pd.DataFrame]) -> Self:
        number = "{:.4g}".format
        indent = max(len(label) for label, _ in facts) + 2
        lines = [
            textwrap.fill(text, WIDTH, initial_indent=label.ljust(indent), subsequent_indent=" " * indent)
            for label, text in facts
        ]
        lines += [f"\n{title}\n{table.to_string(float_format=number, na_rep='')}" for title, table in tables.items()]
        summary = cls("\n".join(lines))
        cells = "".join(
            f'<tr><th>{escape(label)}</th><td style="text-align: left">{escape(text)}</td></tr>'
            for label, text in facts
        )
        summary._html = f'<table class="facts">{cells}</table>' + "".join(
            f"<h4>{escape(title)}</h4>{table.to_html(float_format=number, na_rep='', border=0)}"
            for title, table in tables.items()
        )
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarize(fit: Fit) -> Summary:
    found = regions_by_term(fit)
    tables = {
        "Regions, all of whose signs are right with probability 95%": region_table(found),
        "Effects, with 95% intervals": effects.fixed_effects(fit),
        "Variance components, with 95% intervals": smoothing.variance_components(fit)
        .dropna(how="all")
        .dropna(axis=1, how="all"),
    }
    for index, penalty in enumerate(fit.solution.form.penalties):
        if len(penalty.blocks) > 1:
            rungs = pd.DataFrame(
                {
                    "prior": [rung.weight for rung in penalty.prior.rungs],
                    "posterior": fit.posterior.rung_weights(index),
                },
                index=pd.Index([rung.name for rung in penalty.prior.rungs], name="rung"),
            )
            shown = rungs.query("posterior >= 0.001").nlargest(SHOWN_RUNGS, "posterior")
            tables[f"Most probable rungs of {penalty.name!r}"] = shown
    facts = [*model_facts(fit), *_priors(fit), *_estimates(fit)]
    if fit.design.curves and found.empty:
        facts.append(("Regions", "none: no stretch of ω has a sure sign"))
    facts += [("Note", note) for note in notes(fit)]
    return Summary.of(facts, {title: table.rename_axis(None) for title, table in tables.items() if not table.empty})


def region_table(regions: pd.DataFrame) -> pd.DataFrame:
    """Positions are written out, since four digits would not do for a wavelength."""
    labels = [f"{region.term}: {region.start:g} to {region.stop:g}" for region in regions.itertuples()]
    return regions.drop(columns=["term", "start", "stop"]).set_axis(labels)


def notes(fit: Fit) -> list[str]:
    found = [
        note if len(fit.design.curves) == 1 else f"{term.name}: {note}"
        for term, prior in zip(fit.design.terms, fit.solution.priors, strict=True)
        for note in prior.notes
    ]
    if notice := unconfirmed_notice(fit):
        found.append(notice)
    if fit.solution.used_outcome and fit.family.has_sigma:
        found.append(
            "The components were chosen with y, so prediction intervals are scaled to refitted held-out errors."
        )
    if fit.family.scale_mixture and len(low := (weights := effects.row_weights(fit))[weights < effects.OUTLYING]):
        whose = "outcome of row" if len(low) == 1 else "outcomes of rows"
        found.append(f"The fit all but ignores the {whose} {listing(low.sort_values().index, 20)}: see row_weights_.")
    outlying = outlying_rows(fit).unique()
    if len(outlying) == 1:
        found.append(f"The curve of row {listing(outlying)} is unlike the others: see outliers(). It is fitted.")
    elif len(outlying):
        found.append(
            f"The curves of rows {listing(outlying, 20)} are unlike the others: see outliers(). They are fitted."
        )
    if fit.settings.weighting == SURVEY:
        worth = counted(fit.solution.form.n_rows, "equally weighted row")
        found.append(f"Weights are a survey's, and worth {worth}. Intervals have the design-based (sandwich) spread.")
    elif fit.observed.weighted and fit.family.frequency_weights:
        found.append("Weights are frequencies: a row of weight 2 counts twice.")
    elif fit.observed.weighted:
        found.append("Weights are precisions. σ is for weight 1; a new row is predicted with a typical row's noise.")
    return found + smoothing.limit_notices(fit)


def model_facts(fit: Fit) -> Iterator[tuple[str, str]]:
    observed = fit.observed
    design = fit.design
    size = len(observed.outcome)
    n_samples = observed.replicates.n_samples if observed.replicates else size
    n_merged = 0 if fit.settings.weighting == SURVEY or fit.update else n_samples - fit.solution.form.n_rows
    exceptions = {
        "left out with no outcome": observed.n_missing,
        "left out with zero weight": len(observed.given_index) - size - observed.n_missing,
        "merged as copies of other rows": n_merged,
    }
    remarks = [f"{count:,} {what}" for what, count in exceptions.items() if count]
    if coding := fit.family.outcome_remark():
        remarks.insert(0, coding)
    if fit.family.censored:
        remarks.insert(0, counted(int(np.sum(observed.outcome > 0)), "event"))
    yield "Outcome", "; ".join([f"{observed.name} ({fit.family.name}), {counted(size, 'row')}", *remarks])
    if observed.replicates:
        yield "Replicates", _replicates(observed.replicates)
    for term in design.terms:
        if line := term.summary():
            yield _label(design, term), line
    sources = observed.replicates.sources if observed.replicates else ()
    if unused := [name for name in design.unused if name != observed.name and column_source(name) not in sources]:
        yield "Unused columns", listing(unused, 6)


def _label(design: Design, term: LearnedTerm) -> str:
    if term.name not in [curve.name for curve in design.curves]:
        return f"Term {term.name}"
    return f"Curve {term.name}" if len(design.curves) > 1 else "Curve"


def _replicates(replicates: Replicates) -> str:
    scans = np.bincount(replicates.codes)
    repeated = scans[scans > 1]
    each = f"{repeated.min()}" + (f" to {repeated.max()}" if np.ptp(repeated) else "")
    which = "each" if len(repeated) == len(scans) else f"{len(repeated):,} of them"
    sources = " and ".join(replicates.sources)
    text = (
        f"{counted(len(scans), 'sample')}, {which} scanned {each} times, as found by {sources}. "
        "A sample counts once, and is held out whole."
    )
    for name in replicates.absorbed_groups:
        text += f" Group({name!r}) has one outcome a level, so its effect is part of the noise."
    return text


def _priors(fit: Fit) -> Iterator[tuple[str, str]]:
    hierarchy = hierarchy_of(fit)
    chosen = fit.settings.smoothing
    for term, prior in zip(fit.design.terms, fit.solution.priors, strict=True):
        if not prior.description:
            continue
        yield (
            f"Prior on {term.name}",
            prior.description + (", with σ = 1" if not fit.family.has_sigma and prior.rungs else ""),
        )
    bound = f"N(0, {LARGEST_EFFECT}²) on the RMS of each direction of the linear predictor, the terms' own included"
    for effect in hierarchy.effects:
        yield f"Prior on {effect.name}", effect.density.description
    yield f"Prior on {'other ' * bool(hierarchy.effects)}effects", bound if hierarchy.bounded else "flat"
    sharing: dict[str, list[str]] = {}  # a baseline hazard or a set of cutpoints has many parameters with one prior
    for name, density in hierarchy.parameters.items():
        meaning = ", on the linear predictor of the average training row" if name == "intercept" and density.own else ""
        sharing.setdefault(density.description + meaning, []).append(_symbol(fit, name))
    for description, symbols in sharing.items():
        if len(symbols) == 1:
            yield f"Prior on {symbols[0]}", description
        else:
            yield "Prior on each of", f"{', '.join(symbols)}: {description}"
    for group, density in hierarchy.log_sds.items():
        yield f"Prior on SD of {group}", density.description
    penalties = hierarchy.form.penalties
    first_rungs = {each.name: by_rung[0] for each, by_rung in zip(penalties, hierarchy.log_lambdas, strict=True)}
    free = {name: each for name, each in first_rungs.items() if not each.fixed and name not in hierarchy.log_sds}
    for description in dict.fromkeys(density.description for density in free.values()):
        names = [name for name, density in free.items() if density.description == description]
        owners = "" if len(names) == len(penalties) else f"for {listing(names)}, "
        yield "Prior on λ", f"{owners}{description}, and integrated out{" (smoothing='bayes')" * chosen.is_integrated}"
    if any(density.fixed for density in first_rungs.values()):
        approximate = "" if fit.family.conjugate else ", on the Gaussian approximation"
        yield "Choice of λ", f"by {chosen.criterion.upper()}{approximate}" if chosen.criterion else "given"


def _symbol(fit: Fit, name: str) -> str:
    symbols = {"sigma": "σ"} | {parameter.name: parameter.symbol for parameter in fit.family.parameters}
    return symbols.get(name) or name


def _estimates(fit: Fit) -> Iterator[tuple[str, str]]:
    posterior = fit.solution.posterior
    parts = fit.solution.gaussian.parts
    shape = {}
    if isinstance(posterior, Sampled):
        check = posterior.convergence
        draws = counted(fit.settings.draws, "draw")
        verdict = "passed" if check.passed else "FAILED"
        if isinstance(check, ImportanceCheck):
            yield "Engine", f"laplace: {draws} from {posterior.method}"
            yield "Approximation", f"{verdict} by importance sampling: {check}; judged before thinning"
        else:
            engine = "pymc" if posterior.statistics else "gibbs"  # only NUTS has statistics of its own
            yield "Engine", f"{engine}: {draws} in {CHAINS} chains, from {posterior.method}"
            yield "Convergence", f"{verdict} on {check.watched}: {check}; judged before thinning"
        if fit.dispersion:
            yield "Dispersion", fit.dispersion.warning if fit.dispersion.excessive else f"passed: {fit.dispersion}"
        for name in (parameter.name for parameter in fit.family.parameters):
            shape[_symbol(fit, name)] = float(np.median(posterior.chains.parameters[name]))
    else:
        sampled = f", importance-sampled over λ (effective size {parts.effective_size:.0f})"
        yield (
            "Engine",
            f"exact: a mixture of {counted(len(parts), 'part')}{sampled if np.isfinite(parts.effective_size) else ''}",
        )
    strength = smoothing.lambdas(fit)
    figures = {
        "edf": fit.posterior.edf,
        "σ": fit.noise_sd,
        "λ": strength if isinstance(strength, float) else np.nan,
    } | shape
    yield "Estimates", ", ".join(f"{name} = {value:.4g}" for name, value in figures.items() if not np.isnan(value))
