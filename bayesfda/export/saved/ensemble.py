"""An ensemble as a tree of the schema, and back. The group "gaussian" holds the linear model that it started from."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.export.saved.posterior import write_solution
from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.values import from_json, sparse_matrix, to_json
from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import Solution
from bayesfda.inference.flexible.blend import Blend
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.flexible.features import FeatureMap
from bayesfda.inference.flexible.member import Member
from bayesfda.inference.flexible.spread import PowerScale, Spread
from bayesfda.models.flexible.kernels import KERNELS
from bayesfda.models.flexible.recipes import Recipe
from bayesfda.models.flexible.views import View
from bayesfda.terms.design import Design

NO_PLACES = np.empty(0, dtype=np.int32)  # a dense matrix has none


def write_with_ensemble(fit: Fit) -> Tree:
    """The groups of `write_solution`, and "ensemble"."""
    ensemble = fit.solution.ensemble
    assert ensemble
    views = list(dict.fromkeys(member.features.recipe.view for member in ensemble.members))
    weighted = zip(ensemble.members, ensemble.blend.weights.tolist(), strict=True)
    tree = {
        "curve": to_json(next(curve.name for curve in fit.design.curves if curve.columns == ensemble.columns)),
        "anchor": ensemble.members[0].features.anchors,
        "anchor_others": ensemble.anchor_others,
        "axes": ensemble.axes,
        "noise_sd": ensemble.noise_sd,
        "squared_error": ensemble.blend.squared_error,
        "power": ensemble.spread.transform.power,
        "start": ensemble.spread.transform.start,
        "shift": ensemble.spread.shift,
        "scale": ensemble.spread.scale,
        "dof": ensemble.spread.dof,
        "views": [_write_view(view) for view in views],
        "members": [_write_member(member, views) | {"weight": weight} for member, weight in weighted],
    }
    return write_solution(replace(fit.solution, posterior=ensemble.start)) | {"ensemble": tree}


def with_ensemble(solution: Solution, design: Design, tree: Tree | None) -> Solution:
    """The solution with the group "ensemble", if the file has one."""
    if tree is None:
        return solution
    views = [_read_view(view) for view in tree["views"]]
    ensemble = Ensemble(
        members=tuple(_read_member(member, views, tree["anchor"]) for member in tree["members"]),
        blend=Blend(np.array([member["weight"] for member in tree["members"]]), tree["squared_error"]),
        spread=Spread(PowerScale(tree["power"], tree["start"]), tree["shift"], tree["scale"], tree["dof"]),
        columns=design.term(from_json(tree["curve"])).columns,
        axes=tree["axes"],
        anchor_others=tree["anchor_others"],
        noise_sd=tree["noise_sd"],
        start=solution.gaussian,
    )
    return replace(solution, posterior=ensemble)


def _write_view(view: View) -> Tree:
    tree = {"name": view.name, "level_weights": view.level_weights, "least_size": view.least_size}
    return tree | _write_matrix("gauge", view.gauge)


def _read_view(tree: Tree) -> View:
    gauge = _read_matrix("gauge", tree, n_rows=len(tree["level_weights"]))
    return View(tree["name"], tree["level_weights"], gauge, tree["least_size"])


def _write_member(member: Member, views: list[View]) -> Tree:
    recipe = member.features.recipe
    return _write_matrix("metric", recipe.metric) | {
        "name": recipe.name,
        "view": views.index(recipe.view),
        "kernel": recipe.kernel and recipe.kernel.name,
        "length": member.features.length,
        "is_root": member.is_root,
        "coefficients": member.coefficients,
        "other_outcome": member.other_outcome,
        "overlap": member.overlap,
        "right": member.right,
        "singular": member.singular,
        "lambda": member.strength,
        "noise_sd": member.noise_sd,
        "held_out_variance": member.held_out_variance,
        "edf": member.edf,
    }


def _read_member(tree: Tree, views: list[View], anchors: Array) -> Member:
    metric = _read_matrix("metric", tree, n_rows=anchors.shape[1])
    recipe = Recipe(tree["name"], views[tree["view"]], metric, tree["kernel"] and KERNELS[tree["kernel"]])
    return Member(
        features=FeatureMap.of(recipe, anchors, tree["length"]),
        is_root=tree["is_root"],
        coefficients=tree["coefficients"],
        other_outcome=tree["other_outcome"],
        overlap=tree["overlap"],
        right=tree["right"],
        singular=tree["singular"],
        strength=tree["lambda"],
        noise_sd=tree["noise_sd"],
        held_out_variance=tree["held_out_variance"],
        edf=tree["edf"],
    )


def _write_matrix(name: str, matrix: Matrix) -> Tree:
    if not sparse.issparse(matrix):
        return {name: matrix, f"{name}_rows": NO_PLACES, f"{name}_starts": NO_PLACES}
    by_column = matrix.tocsc()
    return {name: by_column.data, f"{name}_rows": by_column.indices, f"{name}_starts": by_column.indptr}


def _read_matrix(name: str, tree: Tree, n_rows: int) -> Matrix:
    starts = tree[f"{name}_starts"]
    if not len(starts):
        return tree[name]
    return sparse_matrix("csc", (n_rows, len(starts) - 1), tree[name], tree[f"{name}_rows"], starts)
