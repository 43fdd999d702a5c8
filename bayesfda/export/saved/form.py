"""The mixed form, as a tree of the schema and back."""

from collections.abc import Sequence

from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.values import from_json, to_json
from bayesfda.inference.form.canonical import Block, Canonical
from bayesfda.inference.form.mixed_form import MixedForm, Penalty
from bayesfda.inference.form.scatter import Scatter
from bayesfda.models.base import Prior
from bayesfda.terms.design import Design


def write_form(form: MixedForm) -> Tree:
    return {
        "flat": form.flat,
        "flat_outcome": form.flat_outcome,
        "outcome": form.outcome,
        "n_observations": form.n_rows,
        "known_scale": form.known_scale,
        "penalties": [_write_penalty(penalty) for penalty in form.penalties],
    }


def read_form(tree: Tree, design: Design, priors: Sequence[Prior]) -> MixedForm:
    return MixedForm(
        flat=tree["flat"],
        flat_outcome=tree["flat_outcome"],
        outcome=tree["outcome"],
        n_rows=tree["n_observations"],
        penalties=tuple(_read_penalty(penalty, design, priors) for penalty in tree["penalties"]),
        known_scale=tree["known_scale"],
    )


def _write_penalty(penalty: Penalty) -> Tree:
    rungs = [_write_block(block) for block in penalty.blocks]
    return {"term": to_json(penalty.name), "overlap": penalty.overlap, "rungs": rungs}


def _read_penalty(tree: Tree, design: Design, priors: Sequence[Prior]) -> Penalty:
    name = from_json(tree["term"])
    place = [term.name for term in design.terms].index(name)
    return Penalty.of(
        term=design.terms[place],
        prior=priors[place],
        overlap=tree["overlap"],
        blocks=tuple(_read_block(rung) for rung in tree["rungs"]),
    )


def _write_block(block: Block) -> Tree:
    canonical = block.canonical
    tree = {
        "left": block.left,
        "singular": canonical.singular,
        "right": block.right,
        "projected": canonical.projected,
        "unexplained": canonical.unexplained,
        "dof": canonical.dof,
        "known_scale": canonical.known_scale,
        "rank": canonical.rank,
        "observed_share": canonical.observed,
    }
    if canonical.scatter:
        tree |= {"scatter": canonical.scatter.singular, "scatter_share": canonical.scatter.share}
    return tree


def _read_block(tree: Tree) -> Block:
    canonical = Canonical(
        singular=tree["singular"],
        projected=tree["projected"],
        unexplained=tree["unexplained"],
        dof=tree["dof"],
        scatter=None if tree["scatter"] is None else Scatter(singular=tree["scatter"], share=tree["scatter_share"]),
        observed=tree["observed_share"],
        known_scale=tree["known_scale"],
        rank=tree["rank"],
    )
    return Block(left=tree["left"], right=tree["right"], canonical=canonical)
