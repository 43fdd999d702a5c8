import numpy as np
import pytest

import bayesfda as bf
from bayesfda.inference.exact.criteria import LambdaChoice, mean_integrated_squared_error
from tests.support import fit, simulate, study

X, y = simulate(40, 25)


@pytest.mark.parametrize("criterion", ["reml", "gcv", "mise", "loo"])
def test_the_chosen_lambda_minimizes_its_column_of_the_table(criterion):
    fitted = fit(bf.PSpline(15), X, y, smoothing=criterion)
    assert np.log(fitted.criteria()[criterion.upper()].idxmin()) == pytest.approx(np.log(fitted.lambda_), abs=0.1)


def test_gcv_and_loo_equal_their_definitions():
    table = fit(bf.PSpline(15), X, y).criteria()
    strength = table["GCV"].idxmin()
    fitted = fit(bf.PSpline(15), X, y, smoothing=strength)
    refits = [
        fit(bf.PSpline(15), np.delete(X, i, 0), np.delete(y, i), smoothing=strength).predict(X[[i]])[0]
        for i in range(40)
    ]
    assert table.loc[strength, "GCV"] == pytest.approx(
        40 * np.sum((y - fitted.predict(X)) ** 2) / (40 - fitted.edf_) ** 2
    )
    assert table.loc[strength, "LOO"] == pytest.approx(np.mean((y - refits) ** 2))
    assert table.loc[strength, "edf"] == pytest.approx(fitted.edf_)


def test_the_posterior_column_has_the_fits_median():
    fitted = fit(bf.PSpline(15), X, y)
    density = fitted.criteria()["posterior"]
    assert density[density.index < fitted.lambda_].sum() * 0.1 == pytest.approx(0.5, abs=0.03)


def test_mise_with_the_true_omega_equals_its_monte_carlo_value():
    pilot = fit(bf.PSpline(15), X, y, smoothing=0.01, quadrature="sum")
    record, noise_sd, rng = (
        fit(bf.PSpline(15), X, y, smoothing=5.0, quadrature="sum")._fit,
        0.7,
        np.random.default_rng(0),
    )
    form, point = record.solution.form, record.posterior.parts
    truth = pilot._fit.posterior.parts.solve(pilot._fit.solution.form).means[0]
    omega = LambdaChoice(form, record.design, record.training.sample, point, 0).coefficients
    stated = mean_integrated_squared_error(point.solve(form), omega, truth, noise_sd**2)[0]
    outcomes = pilot.predict(X) + noise_sd * rng.normal(size=(600, 40))
    errors = [
        np.sum((fit(bf.PSpline(15), X, each, smoothing=5.0, quadrature="sum").coef_ - pilot.coef_) ** 2)
        for each in outcomes
    ]
    assert abs(np.mean(errors) - stated) < 3.5 * np.std(errors) / np.sqrt(len(errors))


def test_the_sandwich_with_several_penalties_matches_the_dense_one():
    table = study(10, 3)
    fitted = fit(
        bf.Ridge(standardize=False), table, table["y"], terms=[bf.Curve("a_"), bf.Group("subject")], smoothing="reml"
    )
    features = fitted._fit.training.sample.features
    smoother = np.linalg.solve(
        features.T @ features + np.diag(np.repeat([0, *fitted.lambda_], [1, 12, 11])), features.T
    )
    variance = np.sum((table["y"] - fitted.predict(table)) ** 2) / (30 - fitted.edf_)
    assert fitted.frequentist()["se"].to_numpy() == pytest.approx(
        np.sqrt(variance * np.sum(smoother[1:13] ** 2, axis=1))
    )


@pytest.mark.parametrize("criterion", ["reml", "gcv"])
def test_a_search_stops_short_of_saturation_and_says_so(criterion):
    wide, outcome = simulate(20, 60, noise=0)
    fitted = fit(bf.Ridge(), wide, outcome, smoothing=criterion)
    assert fitted.edf_ < 19
    assert "saturation" in " ".join(fitted.summary().split())


def test_the_upper_limit_is_noticed():
    line = X @ np.linspace(0, 1, 25)
    noise = np.random.default_rng(0).normal(size=40)
    design = np.c_[np.ones(40), X]
    fitted = fit(
        bf.PSpline(15), X, line + noise - design @ np.linalg.lstsq(design, noise)[0], smoothing="reml", quadrature="sum"
    )
    assert "upper limit" in fitted.summary()
    assert fitted.variance_components_.loc["curve", "lambda_upper"] == np.inf


def test_averaged_applies_a_criterion_to_its_most_probable_rung():
    averaged, chosen = fit(None, X, y), fit(None, X, y, smoothing="reml")
    assert np.isnan(averaged.lambda_)
    assert chosen._fit.posterior.rung_weights(0).argmax() == averaged._fit.posterior.rung_weights(0).argmax()
    assert averaged.frequentist()["estimate"].to_numpy() == pytest.approx(chosen.coefficient()["mean"].to_numpy())
