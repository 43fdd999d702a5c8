"""Each model equals its textbook form."""

import numpy as np
import pytest
from scipy import integrate, interpolate, linalg
from sklearn import linear_model, pipeline, preprocessing

import bayesfda as bf
from bayesfda.inputs.grid import Grid
from bayesfda.models.directions import Smoother, partial_least_squares, principal
from bayesfda.models.folds import Residuals
from tests.support import fit, simulate

X, y = simulate(50, 20)
CENTRED = X - X.mean(axis=0)
DESIGN = np.c_[np.ones(50), X]
GRID = Grid.build(np.arange(20.0), "sum")


def test_least_squares_is_maximum_likelihood_with_the_stated_variance():
    fitted = fit(bf.Flat(), X, y)
    coefficients, (squared_error,), *_ = np.linalg.lstsq(DESIGN, y)
    assert np.r_[fitted.intercept_, fitted.coef_] == pytest.approx(coefficients)
    assert DESIGN.T @ (y - fitted.predict(X)) == pytest.approx(0, abs=1e-9)  # the likelihood's gradient
    variance = squared_error / 29 * np.diag(np.linalg.inv(DESIGN.T @ DESIGN))[1:]
    assert fitted.frequentist()["se"].to_numpy() == pytest.approx(np.sqrt(variance))


def test_least_squares_is_unbiased_and_varies_as_stated():
    rng, truth, count = np.random.default_rng(0), np.cos(np.arange(20)), 800
    estimates = np.array([fit(bf.Flat(), X, X @ truth + 0.3 * rng.normal(size=50)).coef_ for _ in range(count)])
    sd = 0.3 * np.sqrt(np.diag(np.linalg.inv(CENTRED.T @ CENTRED)))
    assert np.abs((estimates.mean(axis=0) - truth) / sd).max() < 4 / np.sqrt(count)
    assert np.abs(estimates.std(axis=0) / sd - 1).max() < 4 / np.sqrt(2 * count)


@pytest.mark.parametrize("n", [12, 50])
def test_ridge_matches_scikit_learn(n):
    weights = np.linspace(0.5, 3, n)
    plain = linear_model.Ridge(2.0).fit(X[:n], y[:n], weights)
    scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge(2.0)).fit(X[:n], y[:n])
    assert fit(bf.Ridge(standardize=False), X[:n], y[:n], weights, smoothing=2.0).coef_ == pytest.approx(plain.coef_)
    assert fit(bf.Ridge(), X[:n], y[:n], smoothing=2.0).predict(X) == pytest.approx(scaled.predict(X))


def test_ridge_is_augmented_least_squares_and_shrinks_each_singular_direction():
    fitted = fit(bf.Ridge(standardize=False), X, y, smoothing=2.0)
    augmented = np.linalg.lstsq(np.r_[CENTRED, np.sqrt(2) * np.eye(20)], np.r_[y - y.mean(), np.zeros(20)])[0]
    _, singular, directions = np.linalg.svd(CENTRED, full_matrices=False)
    factors, shown = singular**2 / (singular**2 + 2), fitted.shrinkage()
    assert fitted.coef_ == pytest.approx(augmented)
    assert fitted.coef_ == pytest.approx(directions.T @ (factors * (directions @ fit(bf.Flat(), X, y).coef_)))
    assert shown["singular_value"].to_numpy() == pytest.approx(singular)
    assert shown["factor"].to_numpy() == pytest.approx(factors)
    on_path = fit(bf.Ridge(standardize=False), X, y, smoothing=float(shown["lambda"][30]))
    assert shown["path"][30].to_numpy() == pytest.approx(on_path.coef_)


def test_ridge_runs_from_least_squares_to_zero():
    for tiny in (0, 1e-12):
        assert fit(bf.Ridge(), X, y, smoothing=tiny).coef_ == pytest.approx(fit(bf.Flat(), X, y).coef_)
    assert fit(bf.Ridge(), X, y, smoothing=1e14).predict(X) == pytest.approx(y.mean())


def test_regressing_on_smoothed_curves_equals_spline():
    shapes = bf.Spline(8).basis(GRID).shapes
    smoothed = CENTRED @ shapes @ np.linalg.pinv(shapes)
    coefficients = np.linalg.lstsq(smoothed, y - y.mean(), rcond=1e-10)[0]
    assert fit(bf.Spline(8), X, y, quadrature="sum").coef_ == pytest.approx(coefficients)


def test_the_mixed_models_blup_equals_the_penalized_fit():
    fitted = fit(bf.PSpline(10), X, y, quadrature="sum", smoothing="reml")
    shapes, differences = bf.PSpline(10).basis(GRID).shapes, np.diff(np.eye(10), 2, axis=0)
    flat, random = shapes @ linalg.null_space(differences), shapes @ np.linalg.pinv(differences)
    fixed, Z = np.c_[np.ones(50), X @ flat], X @ random
    variances = fitted.variance_components_["sd"] ** 2
    precision = np.linalg.inv(variances["curve"] * Z @ Z.T + variances["residual"] * np.eye(50))
    effects = np.linalg.solve(fixed.T @ precision @ fixed, fixed.T @ precision @ y)
    blup = variances["curve"] * Z.T @ precision @ (y - fixed @ effects)
    scores = CENTRED @ shapes
    penalized = np.linalg.solve(scores.T @ scores + fitted.lambda_ * differences.T @ differences, scores.T @ y)
    assert fitted.coef_ == pytest.approx(flat @ effects[1:] + random @ blup)
    assert fitted.coef_ == pytest.approx(shapes @ penalized)


@pytest.mark.parametrize("smoothing", ["bayes", "reml", 3.0])
def test_fpcr_with_every_component_is_pspline(smoothing):
    full, spline = (
        fit(model, X, y, smoothing=smoothing) for model in (bf.FPCR(12, 12), bf.PSpline(12, penalty="derivative"))
    )
    assert full.coefficient().to_dataframe().to_numpy() == pytest.approx(spline.coefficient().to_dataframe().to_numpy())


@pytest.mark.parametrize("model", [bf.FPCR, bf.FPLS])
@pytest.mark.parametrize("smooth", ["components", "regression"])
def test_smoothed_forms_at_zero_equal_the_unsmoothed(model, smooth):
    assert fit(model(4, 12, smooth), X, y, smoothing=0).coef_ == pytest.approx(fit(model(4, 12, None), X, y).coef_)


def test_fpls_regression_is_the_penalized_fit_on_the_pls_weights():
    basis = bf.FPLS(5, 12).basis(GRID)
    E = CENTRED @ basis.shapes
    krylov = np.column_stack([np.linalg.matrix_power(E.T @ E / 1e3, k) @ E.T @ y for k in range(3)])
    weights = np.linalg.qr(krylov).Q
    scores, rough = E @ weights, basis.roughness @ weights
    expected = basis.shapes @ weights @ np.linalg.solve(scores.T @ scores + 7 * rough.T @ rough, scores.T @ y)
    assert fit(bf.FPLS(3, 12), X, y, smoothing=7.0, quadrature="sum").coef_ == pytest.approx(expected, rel=1e-6)


class TestSmoothedComponents:
    basis = bf.FPCR(3, 12).basis(GRID)
    data = Residuals(CENTRED @ basis.shapes, y - y.mean())
    penalty = basis.roughness.T @ basis.roughness
    metric = np.eye(12) + 20 * penalty
    smoother = Smoother(*np.linalg.eigh(penalty), strength=20)

    def least_squares_on(self, directions):
        return self.basis.shapes @ directions @ np.linalg.lstsq(self.data.curves @ directions, self.data.outcome)[0]

    def test_fpcr_directions_maximize_their_rayleigh_quotient(self):
        E = self.data.curves
        best, expected = linalg.eigh(E.T @ E, self.metric)
        found = self.smoother.extract(principal, self.data, 3)
        assert np.sum((E @ found) ** 2, axis=0) / np.diag(found.T @ self.metric @ found) == pytest.approx(best[:-4:-1])
        fitted = fit(bf.FPCR(3, 12, "components"), X, y, smoothing=20.0, quadrature="sum")
        assert fitted.coef_ == pytest.approx(self.least_squares_on(expected[:, -3:]))

    def test_fpls_weights_maximize_their_penalized_covariance(self):
        E, f = self.data.curves, self.data.outcome
        found = self.smoother.extract(partial_least_squares, self.data, 3)
        for weight in (found / np.linalg.norm(found, axis=0)).T:
            covariance = E.T @ f
            own_lambda = 20 * (covariance @ weight) ** 2 / (weight @ self.metric @ weight)
            best = np.linalg.eigh(np.outer(covariance, covariance) - own_lambda * self.penalty)[1][:, -1]
            assert abs(best @ weight) == pytest.approx(1)
            score = E @ weight / np.linalg.norm(E @ weight)
            E, f = E - np.outer(score, score @ E), f - score * (score @ f)
        fitted = fit(bf.FPLS(3, 12, "components"), X, y, smoothing=20.0, quadrature="sum")
        assert fitted.coef_ == pytest.approx(self.least_squares_on(found))


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_the_derivative_penalty_is_the_integral(order):
    t = np.linspace(900, 1700, 30)
    basis, beta = bf.PSpline(9, order, "derivative").basis(Grid.build(t, "sum")), np.cos(np.arange(9) ** 2)
    spline = interpolate.BSpline(np.r_[[900] * 3, np.linspace(900, 1700, 7), [1700] * 3], beta, 3)
    integral = integrate.quad(lambda at: spline(at, order) ** 2, 900, 1700, points=spline.t[4:-4], epsabs=0)[0]
    assert basis.shapes @ beta == pytest.approx(spline(t))
    assert np.sum((basis.roughness @ beta) ** 2) == pytest.approx(integral, rel=1e-9, abs=0)


def test_a_given_penalty_matrix_equals_the_named_one():
    differences = np.diff(np.eye(10), 3, axis=0)
    given, named = bf.PSpline(10, penalty=differences.T @ differences), bf.PSpline(10, order=3)
    assert fit(given, X, y).coef_ == pytest.approx(fit(named, X, y).coef_)


@pytest.mark.parametrize("penalty", ["difference", "derivative"])
def test_a_periodic_spline_has_no_ends(penalty):
    model = bf.PSpline(10, penalty=penalty, periodic=True)
    assert fit(model, np.roll(X, 6, axis=1), y).coef_ == pytest.approx(np.roll(fit(model, X, y).coef_, 6))


@pytest.mark.parametrize("model", [bf.PCR(), bf.PLS(), bf.FPCR(smooth=None)])
def test_cross_validation_finds_the_number_of_factors(model):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(80, 3)) * [9, 3, 1]
    curves = factors @ np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, 50))) + 0.02 * rng.normal(size=(80, 50))
    fitted = fit(model, curves, factors @ [1, 3, 9] + rng.normal(size=80))
    assert 4 <= fitted.edf_ <= 6
    assert f"n_components = {fitted.edf_ - 1:.0f} was chosen" in fitted.summary()
