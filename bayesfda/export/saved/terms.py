"""The learned terms and their priors, as trees of the schema and back."""

from typing import Any

from scipy import sparse

from bayesfda.export.saved.groups import GROUP_KINDS, read_group, write_group
from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.steps import read_step, write_step
from bayesfda.export.saved.values import from_json, sparse_matrix, tag_of, to_json
from bayesfda.inputs.columns import Columns
from bayesfda.inputs.curves import CurveReader
from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.grid import Grid
from bayesfda.inputs.imputation import CurveDistribution
from bayesfda.models.base import Basis, Prior, Rung
from bayesfda.models.flexible.model import FlexiblePrior
from bayesfda.models.sparse import SparsePrior
from bayesfda.terms.base import LearnedTerm
from bayesfda.terms.by_level import Level, LevelCurve
from bayesfda.terms.covariate import LearnedCovariate
from bayesfda.terms.curve import LearnedCurve
from bayesfda.terms.group import LearnedGroup
from bayesfda.terms.offset import LearnedOffset
from bayesfda.terms.shared_curve import SHARED, LearnedSharedCurve
from bayesfda.terms.smooth import LearnedSmooth

TERM_KINDS: dict[str, type] = {
    "covariate": LearnedCovariate,
    "curve": LearnedCurve,
    "curve_of_level": LevelCurve,
    "offset": LearnedOffset,
    "smooth": LearnedSmooth,
    **GROUP_KINDS,
}
PRIOR_KINDS: dict[str, type] = {"gaussian": Prior, "sparse": SparsePrior, "flexible": FlexiblePrior}


def write_term(term: LearnedTerm, prior: Prior) -> Tree:
    tree = {"kind": tag_of(term, TERM_KINDS), "name": to_json(term.name)}
    if isinstance(term, LearnedCurve):
        tree["curve"] = _write_curve(term)
        if isinstance(term, LevelCurve):
            tree["by"] = _write_level(term)
    elif isinstance(term, LearnedSmooth):
        tree["smooth"] = _write_smooth(term)
    elif isinstance(term, LearnedGroup):
        tree |= write_group(term)
        if isinstance(term, LearnedSharedCurve):
            tree["curve"] = _write_curve(term.curve)
    elif isinstance(term, LearnedCovariate) and term.levels is not None:
        tree["levels"] = to_json(list(term.levels))
    return tree | {"prior": _write_prior(prior)}


def read_term(tree: Tree, claimed: tuple[str, ...]) -> LearnedTerm:
    name = from_json(tree["name"])
    if tree["kind"] == "curve":
        return _read_curve(name, tree["curve"], claimed)
    if tree["kind"] == "curve_of_level":
        by = tree["by"]
        return LevelCurve.of(_read_curve(from_json(by["curve"]), tree["curve"], claimed), _read_level(by))
    if tree["kind"] == "smooth":
        return _read_smooth(name, tree["smooth"])
    if tree["kind"] == "offset":
        return LearnedOffset(name)
    if tree["kind"] in GROUP_KINDS:
        return read_group(name, tree, tree["curve"] and _read_curve(name.removeprefix(SHARED), tree["curve"], claimed))
    return TERM_KINDS[tree["kind"]](name, _optional_tuple(tree["levels"]))


def _optional_tuple(stored: list[Any] | None) -> tuple[Any, ...] | None:
    return None if stored is None else tuple(from_json(stored))


def _write_level(curve: LevelCurve) -> Tree:
    by = curve.by
    return {
        "curve": to_json(curve.reader.name),
        "column": to_json(by.column),
        "levels": to_json(list(by.levels)),
        "place": by.place,
        "average": by.average,
    }


def _read_level(tree: Tree) -> Level:
    return Level(from_json(tree["column"]), tuple(from_json(tree["levels"])), tree["place"], tree["average"])


def _write_smooth(smooth: LearnedSmooth) -> Tree:
    return {
        "column": to_json(smooth.column),
        "knots": smooth.knots,
        "heights": smooth.heights,
        "periodic": smooth.periodic,
        "dated": smooth.dated,
    }


def _read_smooth(name: str, tree: Tree) -> LearnedSmooth:
    return LearnedSmooth(
        name=name,
        column=from_json(tree["column"]),
        knots=tree["knots"],
        heights=tree["heights"],
        periodic=tree["periodic"],
        dated=tree["dated"],
    )


def _write_curve(curve: LearnedCurve) -> Tree:
    reader = curve.reader
    steps = zip(reader.steps, reader.step_names, strict=True)
    return {
        "model": to_json(curve.model),
        "quadrature": curve.quadrature,
        "row_centred": curve.row_centred,
        "t": reader.grid.points,
        "segment": reader.grid.segments,
        "weight": reader.grid.weights,
        "cell": reader.grid.cells,
        "width": curve.basis.widths,
        "basis": curve.basis.shapes,
        "roughness": curve.basis.roughness,
        "columns": _write_columns(reader),
        "imputation": reader.distribution and _write_imputation(reader.distribution),
        "steps": [write_step(step, description) for step, description in steps],
    }


def _read_curve(name: str, tree: Tree, claimed: tuple[str, ...]) -> LearnedCurve:
    grid = Grid(points=tree["t"], segments=tree["segment"], weights=tree["weight"], cells=tree["cell"])
    columns = tree["columns"]
    reader = CurveReader(
        name=name,
        columns=_read_columns(columns),
        points=columns["t"],
        has_grid=columns["has_t"],
        ranges=columns["ranges"],
        imputes=columns["imputes"],
        absent=bool(columns["absent"]),
        irregular=columns["irregular"],
        grid=grid,
        distribution=tree["imputation"] and _read_imputation(tree["imputation"]),
        steps=tuple(read_step(step) for step in tree["steps"]),
        step_names=tuple(step["description"] for step in tree["steps"]),
    )
    return LearnedCurve(
        name=name,
        reader=reader,
        claimed=claimed,
        quadrature=tree["quadrature"],
        model=from_json(tree["model"]),
        basis=Basis(grid=grid, widths=tree["width"], shapes=tree["basis"], roughness=tree["roughness"]),
        row_centred=tree["row_centred"],
    )


def _write_columns(reader: CurveReader) -> Tree:
    columns = reader.columns
    return {
        "position": columns.indices,
        "t": reader.points,
        "label_t": columns.positions,
        "has_t": reader.has_grid,
        "table_width": columns.table_width,
        "prefix": columns.prefix,
        "by_prefix": columns.by_prefix,
        "names": None if columns.names is None else to_json(list(columns.names)),
        "labels": to_json(columns.labels),
        "t_name": columns.axis,
        "t_unit": columns.unit,
        "ranges": reader.ranges,
        "irregular": reader.irregular,
        "imputes": reader.imputes,
        "absent": reader.absent,
    }


def _read_columns(tree: Tree) -> Columns:
    return Columns(
        indices=tree["position"],
        table_width=tree["table_width"],
        positions=tree["label_t"],
        prefix=tree["prefix"],
        names=_optional_tuple(tree["names"]),
        by_prefix=tree["by_prefix"],
        unit=tree["t_unit"],
        axis=tree["t_name"],
        labels=from_json(tree["labels"]),
    )


def _write_imputation(distribution: CurveDistribution) -> Tree:
    model = distribution.model
    return {
        "order": distribution.order,
        "t": model.t,
        "mean": model.mean,
        "factors": model.factors,
        "scale": model.scale,
        "noise": model.noise,
        "rate": model.rate,
        "reach": model.reach,
        "noisy": model.noisy,
        "widening": distribution.widening,
    }


def _read_imputation(tree: Tree) -> CurveDistribution:
    model = FactorModel(
        t=tree["t"],
        mean=tree["mean"],
        factors=tree["factors"],
        scale=tree["scale"],
        rate=tree["rate"],
        reach=tree["reach"],
        noise=tree["noise"],
        noisy=bool(tree["noisy"]),
    )
    return CurveDistribution(order=tree["order"], model=model, widening=tree["widening"])


def _write_prior(prior: Prior) -> Tree:
    tree = {
        "kind": tag_of(prior, PRIOR_KINDS),
        "description": prior.description,
        "notes": list(prior.notes),
        "flat": prior.flat,
        "n_components": prior.n_components,
        "shaping_lambda": prior.shaping_lambda,
        "used_outcome": prior.used_outcome,
        "rank": prior.rank,
        "rungs": [
            {"name": rung.name, "weight": rung.weight, "atoms": rung.atoms, "scales": rung.scales}
            for rung in prior.rungs
        ],
    }
    if isinstance(prior, SparsePrior):
        tree |= {"n_bumps": prior.n_bumps, "chances": prior.chances}
    return tree | write_dictionary(prior.dictionary)


def read_prior(tree: Tree) -> Prior:
    bumps = {"n_bumps": tree["n_bumps"], "chances": tree["chances"]} if tree["kind"] == "sparse" else {}
    return PRIOR_KINDS[tree["kind"]](
        description=tree["description"],
        flat=tree["flat"],
        dictionary=_read_dictionary(tree),
        rungs=tuple(Rung(rung["name"], rung["atoms"], rung["scales"], rung["weight"]) for rung in tree["rungs"]),
        notes=tuple(tree["notes"]),
        n_components=tree["n_components"],
        shaping_lambda=tree["shaping_lambda"],
        used_outcome=tree["used_outcome"],
        rank=tree["rank"],
        **bumps,
    )


def write_dictionary(dictionary: Any) -> Tree:
    if not sparse.issparse(dictionary):
        return {"dictionary": dictionary}
    matrix = dictionary if dictionary.format == "csc" else dictionary.tocsr()
    stored = {
        "layout": matrix.format,
        "shape": list(matrix.shape),
        "values": matrix.data,
        "indices": matrix.indices,
        "starts": matrix.indptr,
    }
    return {"sparse_dictionary": stored}


def _read_dictionary(tree: Tree) -> Any:
    stored = tree["sparse_dictionary"]
    if stored is None:
        return tree["dictionary"]
    return sparse_matrix(
        stored["layout"], tuple(stored["shape"]), stored["values"], stored["indices"], stored["starts"]
    )
