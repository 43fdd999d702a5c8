"""Turn a file of format 1 into a tree of format 2.

Format 1 was a table of nodes, `[kind, *parts]`, in which a part `[i]` refers to node i and the last node is the root.
Its records have the names of the classes and fields of the release that wrote them. Here they are only data.
"""

import json
from math import prod
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.terms import write_dictionary
from bayesfda.export.saved.values import Tagged, options_to_json, sparse_matrix, to_json

type Record = dict[str, Any]  # a record's fields, and its class's name under CLASS

CLASS = "class"
ESTIMATORS = {"FunctionalRegressor": "regressor", "FunctionalClassifier": "classifier"}
STEPS = {"LearnedSNV": "snv", "LearnedMSC": "msc", "LearnedSavitzkyGolay": "savitzky_golay"}
OPTIONS = {
    "Averaged": "averaged",
    "Flat": "flat",
    "Ridge": "ridge",
    "Spline": "spline",
    "PSpline": "pspline",
    "PCR": "pcr",
    "PLS": "pls",
    "FPCR": "fpcr",
    "FPLS": "fpls",
    "Sparse": "sparse",
    "SNV": "snv",
    "MSC": "msc",
    "SavitzkyGolay": "savitzky_golay",
    "Curve": "curve",
    "Group": "group",
    "Family": "gaussian",
    "LogNormal": "lognormal",
    "StudentT": "student_t",
    "Bernoulli": "bernoulli",
    "Poisson": "poisson",
    "NegativeBinomial": "negative_binomial",
}


def migrated(nodes: Array, floats: Array, integers: Array) -> Tree:
    """From the file's three variables."""
    estimator, fit, learned = _root(json.loads(nodes.tobytes()), floats, integers)
    solution = fit["solution"]
    posterior = solution["posterior"]
    return {
        "estimator": {
            "kind": ESTIMATORS[estimator[CLASS]],
            "options": options_to_json({name: value for name, value in estimator.items() if name != CLASS}),
            "n_columns": learned["n_features_in_"],
            "column_names": to_json(learned.get("feature_names_in_")),
        },
        "settings": _settings(fit["settings"], fit["layout"]),
        "rows": _rows(fit["observed"]),
        "terms": _terms(fit["layout"], fit["design"], solution["priors"]),
        "gaussian": _gaussian(solution),
        "draws": _draws(posterior) if posterior[CLASS] == "Sampled" else None,
        "findings": _findings(fit),
    }


def _root(nodes: list[list[Any]], floats: Array, integers: Array) -> Any:
    built: list[Any] = []
    for kind, *references in nodes:
        parts = [built[part[0]] if isinstance(part, list) else part for part in references]
        built.append(_numbers(floats, integers, *parts) if kind == "numbers" else _node(kind, parts))
    return built[-1]


def _numbers(floats: Array, integers: Array, start: int, dtype: str, order: Any, *shape: int) -> Array:
    vector = floats if np.dtype(dtype).kind == "f" else integers
    return vector[start : start + prod(shape)].astype(dtype).reshape(shape, order=order)


def _node(kind: str, parts: list[Any]) -> Any:
    match kind, parts:
        case "list", _:
            return parts
        case "tuple", _:
            return tuple(parts)
        case "dict", _:
            return dict(zip(parts[::2], parts[1::2], strict=True))
        case "labels", [dtype, shape, *items]:
            return Tagged("array", [dtype, list(shape), items])
        case "sparse", [layout, shape, *arrays]:
            return sparse_matrix("csr", shape, *arrays).asformat(layout)
        case "record", [name, fields]:
            return Tagged(OPTIONS[name], fields) if name in OPTIONS else fields | {CLASS: name}
    return Tagged(kind, parts)  # ranges, slices, indexes, series and frames have the same parts in both formats


def _settings(settings: Record, layout: Record) -> Tree:
    smoothing = settings["smoothing"]
    is_named = isinstance(smoothing, str)
    return {
        "family": to_json(settings["family"]),
        "criterion": smoothing if is_named and smoothing != "bayes" else None,
        "given_lambda": None if is_named else float(smoothing),
        "priors": settings["priors"],
        "engine": settings["engine"],
        "draws": settings["draws"],
        "seed": settings["seed"],
        "claimed_columns": to_json([reader["name"] for reader in (*layout["covariates"], *layout["groups"])]),
        "unused_columns": list(layout["unused"]),
    }


def _rows(observed: Record) -> Tree:
    return {
        "labels": to_json(observed["given_index"]),
        "position": observed["kept"],
        "outcome": observed["outcome"],
        "outcome_name": observed["name"],
        "n_missing": observed["n_missing"],
        "weighted": observed["weighted"],
        "exposed": observed["exposed"],
        "unit": observed["units"],
        "unit_term": to_json(observed["group"]),
        "unit_name": "distinct curve",
    }


def _terms(layout: Record, design: Record, priors: tuple[Record, ...]) -> list[Tree]:
    """In the order of θ. Only curves and groups had a prior."""
    covariates = [_with_levels("covariate", reader) | {"prior": _flat(reader)} for reader in layout["covariates"]]
    curves = [
        {"kind": "curve", "name": to_json(term["name"]), "curve": _curve(term, reader, layout["quadrature"])}
        for term, reader in zip(design["curves"], layout["curves"], strict=True)
    ]
    groups = [_with_levels("group", reader) for reader in layout["groups"]]
    return covariates + [term | {"prior": _prior(prior)} for term, prior in zip(curves + groups, priors, strict=True)]


def _with_levels(kind: str, reader: Record) -> Tree:
    return {"kind": kind, "name": to_json(reader["name"]), "levels": _optional_list(reader["levels"])}


def _optional_list(labels: tuple[Any, ...] | None) -> list[Any] | None:
    return None if labels is None else to_json(list(labels))


def _flat(covariate: Record) -> Tree:
    size = 1 if covariate["levels"] is None else len(covariate["levels"]) - 1
    return {"kind": "gaussian", "description": "", "notes": [], "flat": np.eye(size), "used_outcome": False}


def _curve(term: Record, reader: Record, quadrature: str) -> Tree:
    grid = reader["grid"]
    basis = term["basis"]
    steps = zip(reader["steps"], reader["step_names"], strict=True)
    return {
        "model": to_json(term["model"]),
        "quadrature": quadrature,
        "row_centred": term["row_centred"],
        "t": grid["points"],
        "segment": grid["segments"],
        "weight": grid["weights"],
        "cell": grid["cells"],
        "width": basis["widths"],
        "basis": basis["shapes"],
        "roughness": basis["roughness"],
        "columns": _columns(reader),
        "imputation": reader["distribution"] and _imputation(reader["distribution"]),
        "steps": [_step(step, description) for step, description in steps],
    }


def _columns(reader: Record) -> Tree:
    columns = reader["columns"]
    return _same(columns, "table_width", "prefix", "by_prefix") | {
        "position": columns["indices"],
        "t": reader["points"],
        "label_t": columns["positions"],
        "has_t": reader["has_grid"],
        "names": _optional_list(columns["names"]),
        "t_name": "",
        "t_unit": "",
        **_same(reader, "ranges", "irregular", "imputes"),
    }


def _imputation(distribution: Record) -> Tree:
    model = _same(distribution["model"], "t", "mean", "factors", "scale", "noise", "rate", "reach")
    return model | _same(distribution, "order", "widening")


def _step(step: Record, description: str) -> Tree:
    return {
        "kind": STEPS[step[CLASS]],
        "description": description,
        "reference": step.get("reference"),
        "window": step.get("window"),
        "degree": step.get("polyorder"),
        "derivative": step.get("deriv"),
        "order": step.get("order"),
        "breaks": step.get("breaks"),
    }


def _prior(prior: Record) -> Tree:
    return _same(prior, "description", "flat", "n_components", "shaping_lambda", "used_outcome", "chances") | {
        "kind": "sparse" if prior["slots"] else "gaussian",
        "notes": list(prior["notes"]),
        "n_bumps": prior["slots"] or None,
        "rungs": [_same(rung, "name", "weight", "atoms", "scales") for rung in prior["rungs"]],
        **write_dictionary(prior["dictionary"]),
    }


def _gaussian(solution: Record) -> Tree:
    mixture = solution["gaussian"]
    reweighting = solution["reweighting"]
    parts = mixture["parts"]
    return {
        **_same(mixture, "mean", "noise_sd", "edf"),
        **_same(solution, "average_row", "unit_noise", "typical_noise"),
        "form": _form(mixture["form"]),
        "parts": {
            "rung": parts["rungs"],
            "log_lambda": parts["log_lambdas"],
            "weight": parts["weights"],
            "effective_size": parts["effective_size"],
        },
        "reweighting": reweighting and _same(reweighting, "outcome", "factor") | {"place": reweighting["places"]},
    }


def _form(form: Record) -> Tree:
    """The scale was integrated out in every form, even in that of counts and classes."""
    return _same(form, "flat", "flat_outcome", "outcome") | {
        "n_observations": form["n_rows"],
        "known_scale": False,
        "penalties": [_penalty(penalty) for penalty in form["penalties"]],
    }


def _penalty(penalty: Record) -> Tree:
    rungs = [
        {
            **_same(block, "left", "right"),
            **_same(block["spectrum"], "singular", "projected", "unexplained", "dof"),
            "known_scale": False,
        }
        for block in penalty["blocks"]
    ]
    return {"term": to_json(penalty["name"]), "overlap": penalty["overlap"], "rungs": rungs}


def _draws(sampled: Record) -> Tree:
    chains = sampled["chains"]
    convergence = sampled["convergence"]
    return {
        **_same(sampled, "method", "edf", "statistics"),
        **_same(chains, "theta", "parameters", "log_prior"),
        **_same(convergence, "r_hat", "ess", "divergences"),
        "log_lambda": chains["log_lambdas"],
        "rung": chains["rungs"],
        "r_hat_limit": convergence["most_r_hat"],
        "ess_limit": convergence["least_ess"],
        "watched": "ω and the linear predictor",
        "form": _form(sampled["hierarchy"]["form"]),
        "hyperpriors": _hyperpriors(sampled["hierarchy"]),
    }


def _hyperpriors(hierarchy: Record) -> Tree:
    lambdas = [
        [_table(table) | {"weight": weight} for table, weight in zip(tables, weights, strict=True)]
        for tables, weights in zip(hierarchy["log_lambdas"], hierarchy["rung_weights"], strict=True)
    ]
    return {
        "flat_scale": hierarchy["flat_scale"],
        "parameters": [_table(table) | {"name": name} for name, table in hierarchy["parameters"].items()],
        "lambdas": lambdas,
    }


def _table(table: Record) -> Tree:
    return _same(table, "nodes", "log_density", "description") | {"given": table["own"]}


def _findings(fit: Record) -> Tree:
    """The file held the answer to every call made before saving. Those that can be computed again are dropped."""
    memory = fit["memory"]
    penalties = fit["solution"]["gaussian"]["form"]["penalties"]
    held_out = {id(result): result for key, result in memory.items() if key.startswith("held out")}
    return {
        "fitted_density": memory["fitted density"],
        "own_noise_share": memory.get("own noise share"),
        "widening": memory.get("widening"),
        "held_out": [_held_out(result) for result in held_out.values()],
        "screens": [
            _screen(curve["name"], memory[f"calibration {index}"])
            for index, curve in enumerate(fit["design"]["curves"])
        ],
        "criteria": [
            _criteria(penalty["name"], memory[f"criteria {index}"])
            for index, penalty in enumerate(penalties)
            if f"criteria {index}" in memory
        ],
    }


def _held_out(result: Record) -> Tree:
    units = result["units"]
    return {
        "unit": units["codes"],
        "unit_name": to_json(units["noun"]),
        "folded": units["folded"],
        **_same(result["scores"], "mean", "log_density", "pit"),
        **_same(result, "n_refits", "widening"),
    }


def _screen(term: str, screen: Record) -> Tree:
    kept = _same(screen, "mean", "scale", "components", "leverage_limit", "residual_limit")
    return kept | {"term": to_json(term), "score_sd": screen["score_sds"]}


def _criteria(term: str, frame: Any) -> Tree:
    values, index, columns = frame.content
    return {"term": to_json(term), "names": columns.content[0], "lambda": index.content[0], "values": values}


def _same(record: Record, *names: str) -> Tree:
    """The fields that keep their names."""
    return {name: record[name] for name in names}
