"""Make the files beside this one, and answers.json. Once format 2 is released, they are never made again.

python -m tests.io.format_2.make
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfda as bf
from tests.io.format_1.cases import TRAINING, answers, inputs, study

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
    for name, fit in fits().items():
        fit.save(HERE / f"{name}.nc", groups="site" if name == "terms" else None)
        numbers = {call: [float(f"{x:.10g}") for x in values] for call, values in answers(name, fit).items()}
        recorded[name] = {"repr": repr(fit.model), "numbers": numbers}
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items()]
    (HERE / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
