"""Make files whose held-out scores were asked for before saving. It must run on commit 9c881ee, which wrote format 1.

python -m tests.io.format_1.asked.make
"""

import json
from pathlib import Path

import numpy as np

import bayesfda as bf
from bayesfda.assessment import held_out
from tests.io.format_1.cases import TRAINING, study

HERE = Path(__file__).parent
held_out.MOST_REFITS = 11  # so that PLS falls back to folds

table = study()[TRAINING]
X, y = table.drop(columns="y"), table["y"]
grouped = bf.FunctionalRegressor(bf.Spline(4), terms=[bf.Curve("b_"), bf.Group("batch")]).fit(X, y)
recorded = {}
for name, model in {"ridge": bf.Ridge(), "pls": bf.PLS(2)}.items():
    fit = bf.FunctionalRegressor(model, terms=[bf.Curve("b_")]).fit(X, y)
    result = fit.loo(np.arange(len(y)) // 2)
    compared = bf.compare({"a": fit, "b": grouped})["elpd"]["a"]
    recorded[name] = {"elpd": result.elpd, "held_out": result.held_out, "compared": compared}
    fit.save(HERE / f"{name}.nc")
grouped.save(HERE / "grouped.nc")
(HERE / "answers.json").write_text(json.dumps(recorded, indent=1) + "\n")
