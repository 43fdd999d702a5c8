"""Make the files beside this one, and answers.json. Once format 2 is released, they are never made again.

python -m tests.io.format_2.make
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfda as bf
from tests.io.format_1.cases import TRAINING, inputs, study
from tests.io.format_2 import cases

HERE = Path(__file__).parent


def fitted(name, model=None, y="y", fit_options=None, **options):
    estimator = bf.FunctionalClassifier if y == "grade" else bf.FunctionalRegressor
    fit = estimator(model, draws=40, random_state=0, **options)
    return fit.fit(inputs(name, TRAINING), study()[y][TRAINING], **fit_options or {})


def with_replicates():
    curves = inputs("replicates", TRAINING)
    rescanned = curves + np.random.default_rng(0).normal(0, 0.05, curves.shape)
    y = study()["y"][TRAINING]
    fit = bf.FunctionalRegressor(bf.Ridge(), draws=40, random_state=0)
    return fit.fit(pd.concat([curves, rescanned]), pd.concat([y, y]), replicates=np.tile(y.index, 2))


def with_large_group():
    """Only a group of over 200 levels is solved level by level."""
    rng = np.random.default_rng(0)
    rows = study().sample(402, replace=True, random_state=0, ignore_index=True)
    batches = np.arange(402) // 2
    table = (rows.filter(like="b_") + rng.normal(0, 0.3, (402, 8))).assign(batch=batches)
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(), bf.Group("batch")], draws=40, random_state=0)
    return fit.fit(table, rows["y"] + np.sin(batches) + rng.normal(0, 0.3, 402))


def later_kinds():
    """Those that format 1 lacked."""
    options = {"draws": 40, "random_state": 0}
    rows = study()[TRAINING]
    curves = cases.inputs("flexible", TRAINING)

    def regressor(name, model, terms=None):
        return bf.FunctionalRegressor(model, terms=terms, **options).fit(cases.inputs(name, TRAINING), rows["y"])

    def updated(fit):
        return fit.update(1.1 * cases.inputs("updated", slice(20, 28)) + 0.5, study()["y"][20:28])

    terms = [bf.Curve("b_", by="sex"), bf.Smooth("age", 4), bf.Offset("hours"), bf.Group("batch", slope="age")]
    steps = [bf.Resample(0.5), bf.Absorbance(), bf.EMSC(1), bf.Baseline("asls"), bf.Detrend(1), bf.Normalize()]
    flexible = regressor("flexible", bf.Flexible())
    survival = bf.FunctionalSurvival(bf.Ridge(), engine="laplace", **options)
    return {
        "flexible": flexible,
        "discriminant": bf.FunctionalClassifier(bf.Ridge(), **options).fit(curves, pd.qcut(rows["y"], 3, labels=False)),
        "more_terms": regressor("more_terms", bf.Ridge(), terms),
        "large_group": with_large_group(),
        "survival": survival.fit(curves, rows["count"] + rows["hours"], event=rows.index % 4 > 0),
        "steps": regressor("steps", bf.Ridge(), [bf.Curve(preprocess=steps)]),
        "updated": updated(regressor("updated", bf.Ridge())),
        "updated_flexible": updated(flexible),
    }


def fits():
    terms = [
        bf.Curve("a_", bf.PSpline(6), missing="impute", preprocess=[bf.SavitzkyGolay(3, 1), bf.MSC()]),
        bf.Curve("b_", bf.FPLS(2, 4), ranges=[(0, 3), (5, 7)], preprocess=[bf.SNV()]),
        "age",
        "sex",
        bf.Group("batch"),
    ]
    weights = {"sample_weight": 1 + np.arange(TRAINING.stop) % 2}
    exposure = {"exposure": study()["hours"][TRAINING]}
    return {
        "averaged": fitted("averaged"),
        "terms": fitted("terms", terms=terms),
        "replicates": with_replicates(),
        "sparse": fitted("sparse", bf.Sparse(3)),
        "poisson_exposure": fitted("poisson_exposure", bf.Ridge(), "count", exposure, family="poisson"),
        "classifier_weighted": fitted("classifier_weighted", bf.Ridge(), "grade", weights, smoothing="reml"),
    }


if __name__ == "__main__":
    recorded = {}
    for name, fit in (fits() | later_kinds()).items():
        fit.save(HERE / f"{name}.nc", groups="site" if name == "terms" else None)
        numbers = {call: [float(f"{x:.10g}") for x in values] for call, values in cases.answers(name, fit).items()}
        recorded[name] = {"repr": repr(fit.model), "numbers": numbers}
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items()]
    (HERE / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
