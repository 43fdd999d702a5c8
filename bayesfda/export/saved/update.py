"""An update as a tree of the schema, and back. The other groups hold the posterior that it started from."""

from dataclasses import replace

from bayesfda.export.saved.schema import Tree
from bayesfda.fitting.record import Fit
from bayesfda.fitting.update.posterior import Readings, Update, Updated, UpdatedEnsemble


def write_update(update: Update) -> Tree:
    posterior = update.posterior
    linear = posterior.combined if isinstance(posterior, UpdatedEnsemble) else posterior
    tree = {
        "mean": linear.mean,
        "root": linear.root,
        "dof": linear.dof,
        "tail_dof": linear.tail_dof,
        "changes": update.changes,
        "unchanged": update.unchanged,
        "old_rmse": update.old_rmse,
        "gross": update.gross.astype("i1"),
        "odd": update.odd.astype("i1"),
        "only_bias": update.only_bias,
        "outcome_sd": update.outcome_sd,
        "history": list(update.history),
    }
    if isinstance(posterior, UpdatedEnsemble):
        tree |= {"displacement": posterior.readings.displacements, "typical_variance": posterior.typical_variance}
    return tree


def with_update(fit: Fit, tree: Tree | None) -> Fit:
    """The fit with the group "update", if the file has one."""
    if tree is None:
        return fit
    linear = Updated(fit.posterior, tree["mean"], tree["root"], tree["dof"], tree["tail_dof"])
    posterior: Updated | UpdatedEnsemble = linear
    if ensemble := fit.solution.ensemble:
        posterior = UpdatedEnsemble(linear, Readings(ensemble, tree["displacement"]), tree["typical_variance"])
    update = Update(
        posterior=posterior,
        changes=tree["changes"],
        unchanged=tree["unchanged"],
        old_rmse=tree["old_rmse"],
        gross=tree["gross"].astype(bool),
        odd=tree["odd"].astype(bool),
        only_bias=tree["only_bias"],
        outcome_sd=tree["outcome_sd"],
        history=tuple(tree["history"]),
    )
    return replace(fit, update=update)
