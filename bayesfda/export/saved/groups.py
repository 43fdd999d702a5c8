"""Terms with levels, as trees of the schema and back."""

from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.values import from_json, to_json
from bayesfda.terms.curve import LearnedCurve
from bayesfda.terms.group import LearnedGroup, LearnedSlope
from bayesfda.terms.shared_curve import LearnedSharedCurve

GROUP_KINDS: dict[str, type] = {"group": LearnedGroup, "slope": LearnedSlope, "shared_curve": LearnedSharedCurve}


def write_group(term: LearnedGroup) -> Tree:
    tree = {"levels": to_json(list(term.levels)), "eliminated": term.eliminated or None}
    if isinstance(term, LearnedSlope):
        tree["slope"] = {"column": to_json(term.column), "covariate": to_json(term.covariate), "centre": term.centre}
    return tree


def read_group(name: str, tree: Tree, shared_curve: LearnedCurve | None) -> LearnedGroup:
    levels = tuple(from_json(tree["levels"]))
    eliminated = bool(tree["eliminated"])
    if slope := tree["slope"]:
        column = from_json(slope["column"])
        return LearnedSlope(name, levels, column, from_json(slope["covariate"]), slope["centre"], eliminated=eliminated)
    if shared_curve:
        return LearnedSharedCurve(name, levels, shared_curve, eliminated=eliminated)
    return LearnedGroup(name, levels, eliminated=eliminated)
