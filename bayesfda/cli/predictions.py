"""The columns that `predict` gives for one model, whatever its outcome."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bayesfda.cli import tables
from bayesfda.cli.commands import PredictOptions
from bayesfda.families import Bernoulli, Binomial, Ordinal
from bayesfda.fitting.rows import exposure_or_trials


def predictions(estimator: Any, X: pd.DataFrame, options: PredictOptions, amounts: dict[str, Any]) -> pd.DataFrame:
    family = estimator._fitted.family
    level = {} if options.prob is None else {"prob": options.prob}
    if options.times and not family.censored:
        raise ValueError("--time does not apply to this model; it is for survival.")
    if not (hasattr(estimator, "classes_") or family.censored):
        is_probability = isinstance(family, Binomial) and options.trials is None  # one trial's interval is 0 to 1
        kind = "mean" if is_probability else "outcome"
        return estimator.predict_interval(X, kind=kind, **amounts, **level).rename(columns={"mean": "predicted"})
    tables.refuse_exposure_of_classes(exposure_or_trials(family, **amounts))
    if family.censored:
        hazards = estimator.predict_interval(X, **level).rename(columns={"mean": "log_relative_hazard"})
        return pd.concat([hazards, *_survival(estimator, X, options.times or [], level)], axis=1)
    names = [f"probability_of_{label}" for label in estimator.order_]
    if isinstance(family, Ordinal):
        by_class = estimator.predict_interval(X, **level)
        chances = pd.concat(
            [_named(by_class[label], name) for label, name in zip(family.classes, names, strict=True)], axis=1
        )
    elif isinstance(family, Bernoulli):
        chances = estimator.predict_interval(X, **level).rename(columns={"mean": names[1]})
    elif level:
        raise ValueError("--prob does not apply to this model, which gives each class's probability and no interval.")
    else:
        chances = pd.DataFrame(estimator.predict_proba(X), X.index, names)
    chances.insert(0, "predicted", estimator.predict(X))
    return chances


def _survival(estimator: Any, X: pd.DataFrame, times: list[float], level: dict[str, float]) -> Iterator[pd.DataFrame]:
    for time in dict.fromkeys(times):
        band = estimator.predict_survival(X, time, **level)
        yield _named(pd.DataFrame({name: band[name][:, 0] for name in band}, X.index), f"survival_to_{time:.15g}")


def _named(band: pd.DataFrame, name: str) -> pd.DataFrame:
    return band.rename(columns={"mean": name, "lower": f"{name}_lower", "upper": f"{name}_upper"})
