"""One run of NUTS, by nutpie."""

from typing import Any, NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy.toolkit import nutpie
from bayesfda.inference.nuts.data import Data
from bayesfda.inference.nuts.model import Structure, compiled
from bayesfda.inference.posterior import CHAINS
from bayesfda.progress import Progress

STATISTICS = ("diverging", "energy", "step_size", "n_steps")


class Drawn(NamedTuple):
    """Arrays that lead with (chain, draw)."""

    points: Array
    hyperparameters: Array  # the random parameters of nested priors, unconstrained
    log_density: Array
    statistics: dict[str, Array]


def run(structure: Structure, data: Data, progress: Progress, **options: Any) -> Drawn:
    model = compiled(structure).with_data(**data.stacked()._asdict())
    # The blocking call would swallow Ctrl-C, and return the draws made so far.
    sampler = nutpie.sample(
        model,
        chains=CHAINS,
        progress_bar=False,
        save_warmup=False,
        store_unconstrained=True,
        blocking=False,
        **options,
    )
    try:
        while (trace := _finished(sampler)) is None:
            progress.advance(0)
    except BaseException:
        sampler.cancel()
        raise
    statistics = trace["sample_stats"]
    # A variable that has a transform is in the second group, and any other in the first.
    groups = [trace[name] for name in ("posterior", "unconstrained_posterior") if name in trace.children]
    variables = {name: values.to_numpy() for group in groups for name, values in group.data_vars.items()}
    points = variables.pop("point")
    others = [values.reshape(*points.shape[:2], -1) for values in variables.values()]
    return Drawn(
        points=points,
        hyperparameters=np.concatenate([points[..., :0], *others], axis=2),
        log_density=statistics["logp"].to_numpy(),
        statistics={name: statistics[name].to_numpy() for name in STATISTICS},
    )


def _finished(sampler: Any) -> Any:
    try:
        return sampler.wait(timeout=0.25)
    except TimeoutError:
        return None
