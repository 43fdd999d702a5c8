"""The model, its priors, the engine and the estimates, as text or HTML."""

import textwrap
from collections.abc import Iterator
from html import escape
from typing import Self

import numpy as np
import pandas as pd

from bayesfda.fitted import Fit
from bayesfda.messages import counted, listing
from bayesfda.results import effects, smoothing

SHOWN_RUNGS = 6
WIDTH = 100


class Summary(str):
    """Text that shows as itself in a terminal, and as tables in a notebook."""

    _html: str

    @classmethod
    def of(cls, facts: list[tuple[str, str]], tables: dict[str, pd.DataFrame]) -> Self:
        number, indent = "{:.4g}".format, max(len(label) for label, _ in facts) + 2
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
    tables = {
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
    facts = [*_model(fit), *_priors(fit), *_estimates(fit), *(("Note", note) for note in notes(fit))]
    return Summary.of(facts, {title: table.rename_axis(None) for title, table in tables.items() if not table.empty})


def notes(fit: Fit) -> list[str]:
    found = [
        note if len(fit.design.curves) == 1 else f"{term.name}: {note}"
        for term, prior in zip(fit.design.terms, fit.solution.priors, strict=True)
        for note in prior.notes
    ]
    if any(prior.used_outcome for prior in fit.solution.priors) and not fit.family.discrete:
        found.append(
            "The components were chosen with y, so prediction intervals are scaled to refitted held-out errors."
        )
    if fit.observed.weighted:
        found.append("Weights are precisions. σ is for weight 1; a new row is predicted with a typical row's noise.")
    return found + smoothing.limit_notices(fit)


def _model(fit: Fit) -> Iterator[tuple[str, str]]:
    observed, layout = fit.observed, fit.layout
    size = len(observed.outcome)
    exceptions = {
        "left out with no outcome": observed.n_missing,
        "left out with zero weight": len(observed.given_index) - size - observed.n_missing,
        "merged as copies of other rows": size - fit.solution.form.n_rows,
    }
    remarks = [f"{count:,} {what}" for what, count in exceptions.items() if count]
    yield "Outcome", "; ".join([f"{observed.name} ({fit.family.name}), {counted(size, 'row')}", *remarks])
    for reader, term in zip(layout.curves, fit.design.curves, strict=True):
        grid = reader.grid
        stretches = (grid.points[grid.segments == segment] for segment in range(grid.segments.max() + 1))
        extent = listing(f"{points.min():g} to {points.max():g}" for points in stretches).replace("'", "")
        steps = (["missing points imputed"] if reader.imputes else []) + list(reader.step_names)
        described = f"{term.model!r} on {counted(len(grid), 'point')}, t = {extent} ({layout.quadrature} weights)"
        yield f"Curve {term.name}" if len(layout.curves) > 1 else "Curve", "; ".join([described, *steps])
    if layout.unused:
        yield "Unused columns", listing(layout.unused, 20)


def _priors(fit: Fit) -> Iterator[tuple[str, str]]:
    for term, prior in zip(fit.design.terms, fit.solution.priors, strict=True):
        yield f"Prior on {term.name}", prior.description
    yield "Prior on effects", "flat"
    yield "Prior on σ", "p(σ²) ∝ 1/σ²"
    if fit.solution.form.penalties:
        chosen = fit.settings.smoothing
        if chosen == "bayes":
            yield "Prior on λ", "uniform on the effective degrees of freedom, and integrated out (smoothing='bayes')"
        else:
            yield "Choice of λ", f"by {chosen.upper()}" if isinstance(chosen, str) else "given"


def _estimates(fit: Fit) -> Iterator[tuple[str, str]]:
    parts = fit.solution.gaussian.parts
    sampled = f", importance-sampled over λ (effective size {parts.effective_size:.0f})"
    yield (
        "Engine",
        f"exact: a mixture of {counted(len(parts), 'part')}{sampled if np.isfinite(parts.effective_size) else ''}",
    )
    strength = smoothing.lambdas(fit)
    figures = {"edf": fit.posterior.edf, "σ": fit.noise_sd, "λ": strength if isinstance(strength, float) else np.nan}
    yield "Estimates", ", ".join(f"{name} = {value:.4g}" for name, value in figures.items() if not np.isnan(value))
