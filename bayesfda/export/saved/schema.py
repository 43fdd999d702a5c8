"""Every name in a file of format 2.

In memory a group is a dict, and whatever a file lacks is None. So a name can be added within the format, if its reader
knows what None means. To add one: declare it here, write and read it, and list it in docs/saving.md.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any

type Tree = dict[str, Any]
type Group = dict[str, Field]
type Field = Attribute | Variable | Group | Each | Stack | Named

FORMAT = "bayesfda model"
FORMAT_VERSION = 2


class Attribute(Enum):
    TEXT = "text"
    NUMBER = "number"
    FLAG = "flag"  # 0 or 1
    JSON = "JSON"


class Variable:
    def __init__(self, *dimensions: str) -> None:
        self.dimensions = dimensions


@dataclass(frozen=True)
class Each:
    """A list, as groups called 0, 1, …."""

    member: Field


@dataclass(frozen=True)
class Stack:
    """A long list of small records, as one group: scalars as JSON lists, and arrays flattened end to end."""

    scalars: tuple[str, ...]
    arrays: tuple[str, ...]


@dataclass(frozen=True)
class Named:
    """A dict of vectors along one dimension, as a group whose variables have the keys for names."""

    dimension: str


TEXT = Attribute.TEXT
NUMBER = Attribute.NUMBER
FLAG = Attribute.FLAG
JSON = Attribute.JSON

ESTIMATOR: Group = {
    "kind": TEXT,
    "options": JSON,
    "n_columns": NUMBER,
    "column_names": JSON,
}
SETTINGS: Group = {
    "family": JSON,
    "criterion": TEXT,
    "given_lambda": NUMBER,
    "priors": JSON,
    "engine": TEXT,
    "draws": NUMBER,
    "seed": JSON,
    "weighting": TEXT,
    "claimed_columns": JSON,
    "unused_columns": JSON,
}
ROWS: Group = {
    "labels": JSON,
    "position": Variable("row"),
    "outcome": Variable("row"),
    "outcome_name": JSON,
    "n_missing": NUMBER,
    "weighted": FLAG,
    "exposed": FLAG,
    "frequency": Variable("row"),
    "unit": Variable("row"),
    "unit_term": JSON,
    "unit_name": JSON,
    "sample": Variable("row"),
    "sample_sources": JSON,
    "sample_columns": JSON,
    "dispersion": NUMBER,
    "dispersion_limit": NUMBER,
}

COLUMNS: Group = {
    "position": Variable("column"),
    "t": Variable("column"),
    "label_t": Variable("column"),
    "has_t": FLAG,
    "table_width": NUMBER,
    "prefix": JSON,
    "by_prefix": FLAG,
    "names": JSON,
    "labels": JSON,
    "t_name": JSON,
    "t_unit": JSON,
    "ranges": Variable("range", "end"),
    "irregular": FLAG,
    "imputes": FLAG,
    "absent": FLAG,
}
IMPUTATION: Group = {
    "order": Variable("point"),
    "t": Variable("point"),
    "mean": Variable("point"),
    "factors": Variable("factor", "point"),
    "scale": Variable("point"),
    "noise": Variable("point"),
    "rate": NUMBER,
    "reach": NUMBER,
    "noisy": FLAG,
    "widening": Variable("gap"),
}
STEP: Group = {
    "kind": TEXT,
    "description": TEXT,
    "reference": Variable("point"),
    "window": NUMBER,
    "degree": NUMBER,
    "derivative": NUMBER,
    "order": Variable("point"),
    "breaks": Variable("break"),
    "options": JSON,
    "t": Variable("point"),
    "segment": Variable("point"),
    "weight": Variable("point"),
    "shapes": Variable("point", "shape"),
    "new_t": Variable("new_point"),
    "new_segment": Variable("new_point"),
}
CURVE: Group = {
    "model": JSON,
    "quadrature": TEXT,
    "row_centred": FLAG,
    "t": Variable("point"),
    "segment": Variable("point"),
    "weight": Variable("point"),
    "cell": Variable("point"),
    "width": Variable("point"),
    "basis": Variable("point", "shape"),
    "roughness": Variable("contrast", "shape"),
    "columns": COLUMNS,
    "imputation": IMPUTATION,
    "steps": Each(STEP),
}
SPARSE_MATRIX: Group = {
    "layout": TEXT,
    "shape": JSON,
    "values": Variable("entry"),
    "indices": Variable("entry"),
    "starts": Variable("start"),
}
PRIOR: Group = {
    "kind": TEXT,
    "description": TEXT,
    "notes": JSON,
    "flat": Variable("beta", "flat_direction"),
    "dictionary": Variable("beta", "atom"),
    "n_components": NUMBER,
    "shaping_lambda": NUMBER,
    "used_outcome": FLAG,
    "rank": NUMBER,
    "n_bumps": NUMBER,
    "chances": Variable("candidate"),
    "sparse_dictionary": SPARSE_MATRIX,
    "rungs": Stack(("name", "weight"), ("atoms", "scales")),
}
LEVEL: Group = {
    "curve": JSON,
    "column": JSON,
    "levels": JSON,
    "place": NUMBER,
    "average": Variable("beta"),
}
SMOOTH: Group = {
    "column": JSON,
    "knots": Variable("knot"),
    "heights": Variable("knot", "beta"),
    "periodic": FLAG,
    "dated": FLAG,
}
TERM: Group = {
    "kind": TEXT,
    "name": JSON,
    "levels": JSON,
    "eliminated": FLAG,
    "slope": {"column": JSON, "covariate": JSON, "centre": NUMBER},
    "curve": CURVE,
    "by": LEVEL,
    "smooth": SMOOTH,
    "prior": PRIOR,
}

PENALTY: Group = {
    "term": JSON,
    "overlap": Variable("flat_direction", "atom"),
    "rungs": Stack(
        ("unexplained", "dof", "known_scale", "rank", "scatter_share"),
        ("left", "singular", "right", "projected", "scatter", "observed_share"),
    ),
}
FORM: Group = {
    "flat": Variable("leading_coefficient", "flat_direction"),
    "flat_outcome": Variable("flat_direction"),
    "outcome": Variable("contrast"),
    "n_observations": NUMBER,
    "known_scale": FLAG,
    "penalties": Each(PENALTY),
}
PARTS: Group = {
    "rung": Variable("part", "penalty"),
    "log_lambda": Variable("part", "penalty"),
    "weight": Variable("part"),
    "effective_size": NUMBER,
}
REWEIGHTING: Group = {
    "outcome": Variable("distinct_row"),
    "factor": Variable("distinct_row"),
    "place": Variable("row"),
}
LEVELS: Group = {
    "within": Variable("within_row", "column"),
    "totals": Variable("axis", "level", "column"),
    "triangles": Variable("axis", "effect", "level"),
    "differences": Variable("difference", "leading_coefficient"),
    "quick": FLAG,
    "log_lambda": Variable("draw", "effect"),
    "relative_noise": Variable("draw"),
}
GAUSSIAN: Group = {
    "mean": Variable("coefficient"),
    "noise_sd": NUMBER,
    "edf": NUMBER,
    "average_row": Variable("coefficient"),
    "unit_noise": NUMBER,
    "typical_noise": NUMBER,
    "form": FORM,
    "parts": PARTS,
    "reml": PARTS,
    "reweighting": REWEIGHTING,
    "levels": LEVELS,
}
HYPERPRIORS: Group = {
    "flat_scale": NUMBER,
    "parameters": Stack(("name", "description", "given"), ("nodes", "log_density")),
    "lambdas": Each(Stack(("weight", "description", "given"), ("nodes", "log_density"))),
    "effects": Stack(("name", "column", "description", "given"), ("nodes", "log_density")),
    "sds": Stack(("name", "description", "given"), ("nodes", "log_density")),
}
FACTORED_PART: Group = {
    "inside": Variable("draw", "direction"),
    "prior_sd": Variable("draw"),
    "atom": Variable("draw", "bump"),
    "height": Variable("draw", "bump"),
}
FACTORED: Group = {"flat": Variable("draw", "flat_direction"), "seed": NUMBER, "penalties": Each(FACTORED_PART)}
DRAWS: Group = {
    "theta": Variable("draw", "coefficient"),
    "factored": FACTORED,
    "normal": Variable("draw"),
    "log_lambda": Variable("draw", "penalty"),
    "rung": Variable("draw", "penalty"),
    "method": TEXT,
    "edf": NUMBER,
    "r_hat": NUMBER,
    "r_hat_limit": NUMBER,
    "ess": NUMBER,
    "ess_limit": NUMBER,
    "divergences": NUMBER,
    "watched": TEXT,
    "pareto_k": NUMBER,
    "n_weighed": NUMBER,
    "efficiency": NUMBER,
    "resampled": FLAG,
    "parameters": Named("draw"),
    "log_prior": Named("draw"),
    "statistics": Named("draw"),
    "form": FORM,
    "hyperpriors": HYPERPRIORS,
}
DISCRIMINANT: Group = {
    "target": Variable("class", "contrast"),
    "correlation": Variable("class", "other_class"),
    "share": Variable("class"),
    "centre": Variable("class", "contrast"),
    "whitener": Variable("class", "direction", "contrast"),
    "dof": NUMBER,
    "trust": NUMBER,
    "functions": Stack(("noise_sd",), ("mean", "flat_outcome", "outcome")),
}
ENSEMBLE: Group = {
    "curve": JSON,
    "anchor": Variable("anchor_curve", "point"),
    "anchor_others": Variable("anchor_curve", "other"),
    "axes": Variable("theta", "other"),
    "noise_sd": NUMBER,
    "squared_error": NUMBER,
    "power": NUMBER,
    "start": NUMBER,
    "shift": NUMBER,
    "scale": NUMBER,
    "dof": NUMBER,
    "views": Stack(("name", "least_size"), ("level_weights", "gauge", "gauge_rows", "gauge_starts")),
    "members": Stack(
        ("name", "weight", "view", "kernel", "length", "is_root", "lambda", "noise_sd", "held_out_variance", "edf"),
        ("metric", "metric_rows", "metric_starts", "coefficients", "other_outcome", "overlap", "right", "singular"),
    ),
}
UPDATE: Group = {
    "mean": Variable("coefficient"),
    "root": Variable("direction", "coefficient"),
    "dof": NUMBER,
    "tail_dof": NUMBER,
    "displacement": Variable("reading", "point"),
    "typical_variance": NUMBER,
    "changes": Variable("change", "figure"),
    "unchanged": NUMBER,
    "old_rmse": NUMBER,
    "gross": Variable("row"),
    "odd": Variable("row"),
    "only_bias": FLAG,
    "outcome_sd": NUMBER,
    "history": JSON,
}

HELD_OUT: Group = {
    "unit": Variable("row"),
    "unit_name": JSON,
    "folded": FLAG,
    "mean": Variable("row"),
    "log_density": Variable("row"),
    "pit": Variable("row"),
    "probability": Variable("row", "class"),
    "n_refits": NUMBER,
    "widening": NUMBER,
}
GROUPING: Group = {
    "name": JSON,
    "unit": Variable("row"),
}
SCREEN: Group = {
    "term": JSON,
    "mean": Variable("point"),
    "scale": Variable("point"),
    "components": Variable("component", "point"),
    "score_sd": Variable("component"),
    "leverage_limit": NUMBER,
    "residual_limit": NUMBER,
    "coordinates": Variable("curve", "coordinate"),
    "leverage": Variable("curve"),
    "spectral_residual": Variable("curve"),
}
CRITERIA: Group = {
    "term": JSON,
    "names": JSON,
    "lambda": Variable("step"),
    "values": Variable("step", "criterion"),
}
CONFIRMED: Group = {
    "term": JSON,
    "class": NUMBER,
    "omega": Variable("point"),
    "first": Variable("window"),
    "last": Variable("window"),
    "sign": Variable("window"),
    "height": Variable("window"),
    "length": Variable("window"),
    "z": Variable("window"),
    "risk": Variable("window"),
}
SURVEY_ERROR: Group = {
    "term": JSON,
    "se": Variable("point"),
}
SHIFT: Group = {"mean": Variable("coefficient"), "spread": Variable("direction", "coefficient")}
FINDINGS: Group = {
    "fitted_density": NUMBER,
    "fitted_error": NUMBER,
    "own_noise_share": NUMBER,
    "widening": NUMBER,
    "held_out": Each(HELD_OUT),
    "groupings": Each(GROUPING),
    "screens": Each(SCREEN),
    "criteria": Each(CRITERIA),
    "confirmed": Each(CONFIRMED),
    "survey_errors": Each(SURVEY_ERROR),
}

MODEL: Group = {
    "format": TEXT,
    "format_version": NUMBER,
    "bayesfda_version": TEXT,
    "estimator": ESTIMATOR,
    "settings": SETTINGS,
    "rows": ROWS,
    "terms": Each(TERM),
    "gaussian": GAUSSIAN,
    "draws": DRAWS,
    "discriminant": DISCRIMINANT,
    "ensemble": ENSEMBLE,
    "shift": SHIFT,
    "update": UPDATE,
    "findings": FINDINGS,
}


def completed(value: Any, field: Field) -> Any:
    """With every declared name: a list or dict that is absent is empty, and anything else None."""
    match field:
        case Each():
            return [completed(member, field.member) for member in value or ()]
        case Stack():
            return [_with_names(record, (*field.scalars, *field.arrays)) for record in value or ()]
        case Named():
            return value or {}
        case dict() if value is not None:
            return {name: completed(each, field[name]) for name, each in _with_names(value, field).items()}
    return value


def _with_names(tree: Tree, names: Group | tuple[str, ...]) -> Tree:
    if undeclared := tree.keys() - names:
        raise KeyError(f"The saved format does not declare {sorted(undeclared)}.")
    return {name: tree.get(name) for name in names}
