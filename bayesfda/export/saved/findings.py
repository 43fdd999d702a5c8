"""The answers that need the training data: asked before saving, as a tree of the schema, and back."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from bayesfda.assessment.held_out import CannotRefitError, HeldOut, held_out, widening
from bayesfda.assessment.in_sample import fitted_density, fitted_error
from bayesfda.assessment.outliers import calibration_set
from bayesfda.assessment.screen import CalibrationSet, JudgedCurves
from bayesfda.assessment.units import Units, units_of
from bayesfda.chunks import TooLargeError
from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.values import from_json, to_json
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.classes import function_of, has_several_functions
from bayesfda.fitting.new_data import own_noise_share
from bayesfda.fitting.record import Findings, Fit
from bayesfda.inference.exact.classes.probabilities import ClassScores
from bayesfda.inference.posterior import Scores
from bayesfda.results.candidates import Candidates, confirmed_by_curve
from bayesfda.results.frequentist import survey_errors
from bayesfda.results.scan import Scan
from bayesfda.results.smoothing import criteria_of_rows

type SavedFindings = Findings[HeldOut, CalibrationSet, Candidates]


def findings_of(fit: Fit, groups: Any) -> SavedFindings:
    """The same questions for every fit, and its scores under `groups`. A loaded model has its answers already."""
    groupings = _groupings(fit, groups)
    grouped = [result for units in groupings for result in _whole_and_folded(fit, units)]
    findings = _standard_findings(fit) if fit.training else fit.findings
    named = {units.noun: units.codes for units in groupings if isinstance(groups, str | Mapping)}
    distinct = {result.units.key: result for result in (*findings.held_out, *grouped)}
    return replace(findings, held_out=tuple(distinct.values()), groupings=findings.groupings | named)


def _groupings(fit: Fit, groups: Any) -> list[Units]:
    if not isinstance(groups, Mapping):
        return [] if groups is None else [units_of(fit, groups)]
    if not all(isinstance(name, str) for name in groups):
        raise TypeError("A dict of groups maps a name to each grouping, as in {'site': 'site', 'day': labels}.")
    return [replace(units_of(fit, each), noun=name) for name, each in groups.items()]


def _standard_findings(fit: Fit) -> SavedFindings:
    tables = {}
    penalties = fit.solution.form.without_levels.penalties  # an eliminated group's table would take too long
    for penalty in () if isinstance(fit.family, Categorical) or fit.solution.ensemble else penalties:
        with suppress(TooLargeError):  # the LOO criterion cannot load a very large Dask array
            tables[penalty.name] = criteria_of_rows(fit, penalty.name)
    places = range(len(fit.family.classes)) if isinstance(fit.family, Categorical) else ()
    findings: SavedFindings = Findings(
        fitted_density=fitted_density(fit),
        fitted_error=fitted_error(fit),
        own_noise_share=own_noise_share(fit),
        screens={curve.name: calibration_set(fit, index) for index, curve in enumerate(fit.design.curves)},
        criteria=tables,
        confirmed={} if has_several_functions(fit) else confirmed_by_curve(fit),
        confirmed_by_class={place: confirmed_by_curve(function_of(fit, place)) for place in places},
        survey_errors=survey_errors(fit),
    )
    with suppress(CannotRefitError, TooLargeError):  # a model too small to cross-validate still predicts
        findings = replace(findings, widening=widening(fit))
    with suppress(CannotRefitError, TooLargeError):
        findings = replace(findings, held_out=tuple(_whole_and_folded(fit, units_of(fit))))
    return findings


def _whole_and_folded(fit: Fit, units: Units) -> list[HeldOut]:
    """The folds serve a comparison with a model that needs them."""
    results = [held_out(fit, units)]
    if fit.solution.ensemble:  # it is in folds already, or has too many rows to refit unasked
        return results
    with suppress(CannotRefitError, TooLargeError):  # a fold may leave too few rows
        results.append(held_out(fit, units.in_folds(fit.observed.outcome)))
    return results


def write_findings(findings: SavedFindings) -> Tree:
    by_class = [(None, findings.confirmed), *findings.confirmed_by_class.items()]
    return {
        "fitted_density": findings.fitted_density,
        "fitted_error": findings.fitted_error,
        "own_noise_share": findings.own_noise_share,
        "widening": findings.widening,
        "held_out": [_write_held_out(result) for result in findings.held_out],
        "groupings": [{"name": name, "unit": codes} for name, codes in findings.groupings.items()],
        "screens": [_write_screen(term, screen) for term, screen in findings.screens.items()],
        "criteria": [_write_criteria(term, table) for term, table in findings.criteria.items()],
        "confirmed": [_write_confirmed(term, place, each) for place, own in by_class for term, each in own.items()],
        "survey_errors": [{"term": to_json(term), "se": se} for term, se in findings.survey_errors.items()],
    }


def read_findings(tree: Tree) -> SavedFindings:
    by_class: dict[Any, dict[str, Candidates]] = {}
    for each in tree["confirmed"]:
        by_class.setdefault(each["class"], {})[from_json(each["term"])] = _read_confirmed(each)
    return Findings(
        fitted_density=tree["fitted_density"],
        fitted_error=tree["fitted_error"],
        own_noise_share=tree["own_noise_share"],
        widening=tree["widening"],
        held_out=tuple(_read_held_out(result) for result in tree["held_out"]),
        groupings={grouping["name"]: grouping["unit"] for grouping in tree["groupings"]},
        screens={from_json(screen["term"]): _read_screen(screen) for screen in tree["screens"]},
        criteria={from_json(table["term"]): _read_criteria(table) for table in tree["criteria"]},
        confirmed=by_class.pop(None, {}),
        confirmed_by_class=by_class,
        survey_errors={from_json(each["term"]): each["se"] for each in tree["survey_errors"]},
    )


def _write_held_out(result: HeldOut) -> Tree:
    return {
        "unit": result.units.codes,
        "unit_name": to_json(result.units.noun),
        "folded": result.units.folded,
        "mean": result.scores.mean,
        "log_density": result.scores.log_density,
        "pit": result.scores.pit,
        "probability": result.scores.probabilities if isinstance(result.scores, ClassScores) else None,
        "n_refits": result.n_refits,
        "widening": result.widening,
    }


def _read_held_out(tree: Tree) -> HeldOut:
    scores = {name: tree[name] for name in ("mean", "log_density", "pit")}
    probabilities = tree["probability"]
    return HeldOut(
        scores=Scores(**scores) if probabilities is None else ClassScores(**scores, probabilities=probabilities),
        units=Units(codes=tree["unit"], noun=from_json(tree["unit_name"]), folded=tree["folded"]),
        n_refits=tree["n_refits"],
        widening=tree["widening"],
    )


def _write_screen(term: str, screen: CalibrationSet) -> Tree:
    tree = {
        "term": to_json(term),
        "mean": screen.mean,
        "scale": screen.scale,
        "components": screen.components,
        "score_sd": screen.score_sds,
        "leverage_limit": screen.leverage_limit,
        "residual_limit": screen.residual_limit,
    }
    if judged := screen.judged:
        tree |= {
            "coordinates": judged.coordinates,
            "leverage": judged.leverage,
            "spectral_residual": judged.spectral_residual,
        }
    return tree


def _read_screen(tree: Tree) -> CalibrationSet:
    judged = None
    if tree["coordinates"] is not None:
        judged = JudgedCurves(tree["coordinates"], tree["leverage"], tree["spectral_residual"])
    return CalibrationSet(
        mean=tree["mean"],
        scale=tree["scale"],
        components=tree["components"],
        score_sds=tree["score_sd"],
        leverage_limit=tree["leverage_limit"],
        residual_limit=tree["residual_limit"],
        judged=judged,
    )


def _write_confirmed(term: str, place: int | None, candidates: Candidates) -> Tree:
    return {"term": to_json(term), "class": place, "omega": candidates.omega, **vars(candidates.windows)}


def _read_confirmed(tree: Tree) -> Candidates:
    return Candidates(Scan(*(tree[field.name] for field in fields(Scan))), tree["omega"])


def _write_criteria(term: str, table: pd.DataFrame) -> Tree:
    return {"term": to_json(term), "names": list(table), "lambda": table.index.to_numpy(), "values": table.to_numpy()}


def _read_criteria(tree: Tree) -> pd.DataFrame:
    return pd.DataFrame(tree["values"], pd.Index(tree["lambda"], name="lambda"), tree["names"])
