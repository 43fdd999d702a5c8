"""Make model.nc and expected.csv. Once format 1 is released they stay as they are, and every release must open them."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayesfda as bf

HERE = Path(__file__).parent

rng = np.random.default_rng(1)
size, points = 24, 8
table = pd.concat(
    [pd.DataFrame(rng.normal(size=(size, points)).cumsum(axis=1)).add_prefix(prefix) for prefix in ("a_", "b_")], axis=1
).assign(sex=["f", "m"] * (size // 2), batch=np.arange(size) // 4)
outcome = table["a_2"] - table["b_5"] + rng.normal(size=6)[table["batch"]] + rng.normal(0, 0.3, size)
table.loc[[1, 22], "a_3"] = np.nan
table = table.round(3)

terms = [
    bf.Curve("a_", bf.PSpline(6), missing="impute", preprocess=[bf.SavitzkyGolay(3, 1)]),
    bf.Curve("b_", bf.PLS(2), ranges=[(1, 7)]),
    "sex",
    bf.Group("batch"),
]
fit = bf.FunctionalRegressor(terms=terms, smoothing="reml", random_state=0).fit(table[:20], outcome[:20].rename("y"))
fit.save(HERE / "model.nc")

new = table[18:]  # known and new batches, and a curve with a gap
answers = [new, fit.predict_interval(new), fit.outliers(new)]
pd.concat(answers, axis=1).assign(loo_rmse=fit.validate().rmse).to_csv(HERE / "expected.csv", index=False)
