"""A whole model as a tree of the schema, and back."""

from dataclasses import replace
from importlib.metadata import version
from numbers import Integral
from typing import Any, NamedTuple

from bayesfda.arrays import Array
from bayesfda.export.saved.discriminant import with_classes, write_with_classes
from bayesfda.export.saved.ensemble import with_ensemble, write_with_ensemble
from bayesfda.export.saved.findings import findings_of, read_findings, write_findings
from bayesfda.export.saved.posterior import read_solution
from bayesfda.export.saved.schema import FORMAT, FORMAT_VERSION, Tree
from bayesfda.export.saved.terms import read_prior, read_term, write_term
from bayesfda.export.saved.update import with_update, write_update
from bayesfda.export.saved.values import from_json, options_from_json, options_to_json, priors_as_text, to_json
from bayesfda.fitting.dispersion import Dispersion
from bayesfda.fitting.record import Fit, Observed
from bayesfda.fitting.shifted import Shift
from bayesfda.fitting.solving import Settings
from bayesfda.fitting.weighting import AUTO
from bayesfda.inputs.replicates import Replicates
from bayesfda.models.smoothing import Smoothing
from bayesfda.terms.design import Design


class SavedModel(NamedTuple):
    """A fit, and what it takes to build its estimator."""

    kind: str
    options: dict[str, Any]
    n_columns: int
    column_names: Array | None
    fit: Fit


def write_model(model: SavedModel, groups: Any) -> Tree:
    fit = model.fit
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "bayesfda_version": version("bayesfda"),
        "estimator": {
            "kind": model.kind,
            "options": _write_options(model.options, fit.settings.seed),
            "n_columns": model.n_columns,
            "column_names": to_json(model.column_names),
        },
        "settings": _write_settings(fit.settings, fit.design),
        "rows": _write_rows(fit.observed, fit.dispersion),
        "terms": [write_term(term, fit.prior_of(term)) for term in fit.design.terms],
        **(write_with_ensemble(fit) if fit.solution.ensemble else write_with_classes(fit.solution)),
        "shift": (shift := fit.solution.shift) and {"mean": shift.mean, "spread": shift.spread},
        "update": fit.update and write_update(fit.update),
        "findings": write_findings(findings_of(fit, groups)),  # last, so that a refusal comes before any refit
    }


def _write_options(options: dict[str, Any], seed: int) -> dict[str, Any]:
    as_data: dict[str, Any] = {"priors": priors_as_text(options["priors"])}
    if not isinstance(options["random_state"], Integral | None):
        as_data["random_state"] = seed  # what the generator gave
    return options_to_json(options | as_data)


def read_model(tree: Tree) -> SavedModel:
    estimator = tree["estimator"]
    return SavedModel(
        kind=estimator["kind"],
        options=options_from_json(estimator["options"]),
        n_columns=estimator["n_columns"],
        column_names=from_json(estimator["column_names"]),
        fit=with_update(_read_fit(tree), tree["update"]),
    )


def _read_fit(tree: Tree) -> Fit:
    settings = _read_settings(tree["settings"])
    claimed = tuple(from_json(tree["settings"]["claimed_columns"]))
    terms = [read_term(term, claimed) for term in tree["terms"]]
    design = Design.of(terms, claimed, tree["settings"]["unused_columns"])
    priors = {from_json(term["name"]): read_prior(term["prior"]) for term in tree["terms"]}
    solution = read_solution(tree, design, [priors[term.name] for term in design.terms], settings.family)
    solution = replace(solution, shift=tree["shift"] and Shift(**tree["shift"]))
    solution = with_ensemble(solution, design, tree["ensemble"])
    rows = tree["rows"]
    return Fit(
        design=design,
        settings=settings,
        solution=with_classes(solution, tree["discriminant"]),
        observed=_read_rows(rows),
        training=None,
        dispersion=_read_dispersion(rows, settings),
        findings=read_findings(tree["findings"]),
    )


def _read_dispersion(rows: Tree, settings: Settings) -> Dispersion | None:
    if rows["dispersion"] is None:
        return None
    return Dispersion(rows["dispersion"], rows["dispersion_limit"], settings.family.takes_trials)


def _write_settings(settings: Settings, design: Design) -> Tree:
    return {
        "family": to_json(settings.family),
        "criterion": settings.smoothing.criterion,
        "given_lambda": settings.smoothing.strength,
        "priors": priors_as_text(settings.priors),
        "engine": settings.engine,
        "draws": settings.draws,
        "seed": settings.seed,
        "weighting": settings.weighting,
        "claimed_columns": to_json(list(design.claimed)),
        "unused_columns": list(design.unused),
    }


def _read_settings(tree: Tree) -> Settings:
    return Settings(
        family=from_json(tree["family"]),
        smoothing=Smoothing(criterion=tree["criterion"], strength=tree["given_lambda"]),
        priors=tree["priors"],
        engine=tree["engine"],
        draws=tree["draws"],
        seed=tree["seed"],
        weighting=tree["weighting"] or AUTO,
    )


def _write_rows(observed: Observed, dispersion: Dispersion | None) -> Tree:
    tree = {
        "labels": to_json(observed.given_index),
        "position": observed.kept,
        "outcome": observed.outcome,
        "outcome_name": observed.name,
        "n_missing": observed.n_missing,
        "weighted": observed.weighted,
        "exposed": observed.exposed,
        "frequency": observed.frequencies,
        "unit": observed.units,
        "unit_term": to_json(observed.group),
        "unit_name": to_json(observed.noun),
    }
    if replicates := observed.replicates:
        tree |= {
            "sample": replicates.codes,
            "sample_sources": list(replicates.sources),
            "sample_columns": to_json(list(replicates.absorbed_groups)),
        }
    if dispersion:
        tree |= {"dispersion": dispersion.ratio, "dispersion_limit": dispersion.limit}
    return tree


def _read_rows(tree: Tree) -> Observed:
    labels = from_json(tree["labels"])
    kept = tree["position"]
    replicates = None
    if tree["sample"] is not None:
        replicates = Replicates(
            codes=tree["sample"],
            sources=tuple(tree["sample_sources"]),
            absorbed_groups=tuple(from_json(tree["sample_columns"])),
        )
    return Observed(
        outcome=tree["outcome"],
        name=tree["outcome_name"],
        index=labels if len(kept) == len(labels) else labels[kept],
        given_index=labels,
        kept=kept,
        n_missing=tree["n_missing"],
        units=tree["unit"],
        group=from_json(tree["unit_term"]),
        weighted=tree["weighted"],
        exposed=tree["exposed"],
        noun=from_json(tree["unit_name"]),
        replicates=replicates,
        frequencies=tree["frequency"],
    )
