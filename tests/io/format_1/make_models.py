"""Make study.csv, models/ and answers.json. It must run on commit 9c881ee, the release that wrote format 1.

python -m tests.io.format_1.make_models
"""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pymc as pm
from dateutil import tz

import bayesfda as bf
from tests.io.format_1.cases import HERE, MODELS, TRAINING, answers, inputs, study


def write_study(size=28, points=8):
    rng = np.random.default_rng(11)
    curves = [pd.DataFrame(rng.normal(size=(size, points)).cumsum(axis=1)).add_prefix(name) for name in ("a_", "b_")]
    table = pd.concat(curves, axis=1)
    signal = (table["b_2"] - table["b_5"]) / 2
    table["age"] = rng.normal(50, 10, size)
    table["sex"] = ["f", "m"] * (size // 2)
    table["smoker"] = np.arange(size) % 3 == 0
    table["batch"] = np.arange(size) // 4
    table["site"] = rng.choice(["north", "south", "west"], size)
    table["hours"] = rng.uniform(1, 3, size)
    table["y"] = 10 + signal + rng.normal(0, 0.3, size)
    table["count"] = rng.poisson(table["hours"] * np.exp(0.5 + signal / 2))
    table["grade"] = np.where(signal + rng.logistic(size=size) > 0, "high", "low")
    table.loc[[1, 25], "a_3"] = np.nan
    table.round(3).to_csv(HERE / "study.csv", index=False)


def fits():
    table = study()[TRAINING]
    size = len(table)

    def regressor(name, model=None, y="y", rows=slice(None), index=None, fit_options=None, **options):
        X, outcome = inputs(name, TRAINING), table[y]
        X, outcome = (X[rows], outcome.to_numpy()[rows]) if name == "array" else (X.iloc[rows], outcome.iloc[rows])
        if index is not None:
            X, outcome = X.set_axis(index), outcome.set_axis(index)
        estimator = bf.FunctionalClassifier if y == "grade" else bf.FunctionalRegressor
        return name, estimator(model, draws=40, random_state=0, **options).fit(X, outcome, **fit_options or {})

    yield regressor("averaged")
    yield regressor("averaged_reml", smoothing="reml")
    yield regressor("flat", bf.Flat())
    yield regressor("ridge_given_lambda", bf.Ridge(standardize=False), smoothing=0.5)
    yield regressor("ridge_loo", bf.Ridge(), smoothing="loo")
    yield regressor("spline", bf.Spline(5))
    yield regressor("pspline_periodic_mise", bf.PSpline(6, periodic=True), smoothing="mise")
    yield regressor("pspline_matrix_gcv", bf.PSpline(6, penalty=np.eye(6)), smoothing="gcv", quadrature="sum")
    yield regressor("pcr", bf.PCR())
    yield regressor("pls", bf.PLS(2))
    yield regressor("fpcr", bf.FPCR(4, 6))
    yield regressor("fpcr_components", bf.FPCR(3, 6, "components"))
    yield regressor("fpls", bf.FPLS(4, 6))
    yield regressor("fpls_unsmoothed", bf.FPLS(2, 6, smooth=None))
    yield regressor("sparse", bf.Sparse(3))

    yield regressor("lognormal", bf.Ridge(), family="lognormal")
    yield regressor("student_t", bf.PSpline(6), family="student_t")
    yield regressor("poisson_exposure", bf.Ridge(), "count", family="poisson", fit_options={"exposure": table["hours"]})
    yield regressor("poisson_reml", bf.PSpline(6), "count", family="poisson", smoothing="reml")
    yield regressor("negative_binomial", bf.PSpline(6), "count", family="negative_binomial")
    yield regressor("classifier", None, "grade")
    yield regressor("classifier_weighted", bf.Ridge(), "grade", fit_options={"sample_weight": 1 + np.arange(size) % 2})
    priors = {"sigma": pm.HalfNormal.dist(1), "intercept": pm.Normal.dist(10, 2), "log_lambda": pm.Normal.dist(0, 3)}
    yield regressor("own_priors", bf.Ridge(), priors=priors)

    terms = [
        bf.Curve("a_", bf.PSpline(6), missing="impute", preprocess=[bf.SavitzkyGolay(3, 1), bf.MSC()]),
        bf.Curve("b_", bf.Ridge(), ranges=[(0, 3), (5, 7)], preprocess=[bf.SNV()]),
        "age",
        "sex",
        "smoker",
        bf.Group("batch"),
        bf.Group("site"),
    ]
    yield regressor("terms", terms=terms)
    listed = bf.Curve([f"b_{t}" for t in range(8)], bf.PCR(2), name="b", grid=np.arange(8.0)[::-1])
    sampled = [bf.Curve("a_", bf.Ridge(), missing="impute"), listed, "sex", bf.Group("batch")]
    yield regressor("terms_poisson", y="count", terms=sampled, family="poisson")
    yield regressor("irregular", bf.PSpline(6), terms=[bf.Curve(missing="impute")])
    weights = np.r_[0, np.linspace(1, 2, size + 2)]
    yield regressor("array", bf.Ridge(), rows=np.r_[:size, 2:5], fit_options={"sample_weight": weights})

    days = [date(2020, 3, 20) + timedelta(days=day) for day in range(size)]
    yield regressor("labels_zoned", bf.Spline(4), index=pd.DatetimeIndex(days, tz=tz.gettz("Europe/Paris")))
    yield regressor("labels_dates", bf.Spline(4), index=pd.Index(days))
    yield regressor("labels_arrow", bf.Spline(4), index=pd.Index(map(str, range(size)), dtype="string[pyarrow]"))


write_study()
recorded = {}
for name, fit in fits():
    fit.save(MODELS / f"{name}.nc")
    numbers = {call: [float(f"{x:.10g}") for x in values] for call, values in answers(name, fit).items()}
    recorded[name] = {"repr": repr(fit.model), "numbers": numbers}
lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items()]
(HERE / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
