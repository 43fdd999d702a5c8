"""The model's one definition, against its priors and likelihood written out in SciPy."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda.inference.hierarchy.definition import Definition
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import Given
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.nuts.coordinates import unknowns
from bayesfda.inference.nuts.model import build
from bayesfda.inference.nuts.target import data_of, structure_of
from bayesfda.inference.nuts.whitening import Whitening

PRIORS = {
    "sigma": pm.HalfNormal.dist(2),
    "log_lambda_b": pm.Normal.dist(1, 3),
    "sd_subject": pm.Gamma.dist(2, 2),
    "intercept": pm.Laplace.dist(0, 1),
}


@pytest.fixture(scope="module")
def problem(study):
    table, signal = study
    y = signal + np.random.default_rng(0).normal(0, 0.5, 50)
    fit = bf.FunctionalRegressor(terms=[bf.Curve("b_", bf.PSpline(5)), "sex", bf.Group("subject")]).fit(table, y)._fit
    return Problem(Hierarchy.of(fit.family, fit.design, fit.solution.form, y, Given(PRIORS, 1.0)), fit.training.sample)


def test_a_prior_on_log_lambda_is_tabulated_where_lambda_is_finite(problem):
    assert np.isfinite(np.exp(2 * np.abs(problem.hierarchy.log_lambdas[0][0].nodes))).all()


def test_the_sampler_has_the_joint_density_times_the_jacobian(problem):
    whitening = Whitening.of(Definition.of(problem, [0, 0], Given(PRIORS, 1.0)), Pilot.of(problem))
    model = build(structure_of(whitening, whitening.size))
    pm.set_data(data_of(whitening).stacked()._asdict(), model)
    log_density = model.compile_logp(mode="FAST_COMPILE")

    def mapped(point):
        """log σ, log λ of the curve, the log SD of the subjects, and the coefficients."""
        found = unknowns(np, point, whitening.change, whitening.roles)
        return np.r_[found.log_sigma, found.scales[1:], found.coefficients[np.argsort(whitening.order)]]

    gradient = model.compile_dlogp(mode="FAST_COMPILE")
    owners = problem.owners([0, 0])
    columns = np.hstack([problem.flat, problem.scores(0, 0), problem.scores(1, 0)])
    for point in np.random.default_rng(1).normal(size=(3, 64)):
        scales, coefficients = np.split(mapped(point), [3])
        sigma, strength, sd = np.exp(scales)
        steps = 1e-5 * np.eye(64)[: whitening.size]
        jacobian = [(mapped(point + step) - mapped(point - step)) / 2e-5 for step in steps]
        terms = [
            stats.halfnorm(scale=2).logpdf(sigma) + np.log(sigma),
            stats.norm(1, 3).logpdf(np.log(strength)),
            stats.gamma(2, scale=0.5).logpdf(sd) + np.log(sd),
            stats.laplace.logpdf(coefficients[0]),
            stats.norm(0, sigma / np.sqrt(strength)).logpdf(coefficients[owners == 0]).sum(),
            stats.norm(0, sd).logpdf(coefficients[owners == 1]).sum(),
            stats.norm(columns @ coefficients, sigma).logpdf(problem.sample.outcome).sum(),
            stats.norm.logpdf(point[whitening.size :]).sum(),
            np.linalg.slogdet(jacobian).logabsdet,
        ]
        assert log_density({"point": point}) == pytest.approx(sum(terms), abs=1e-5)
        slopes = [
            (log_density({"point": point + step}) - log_density({"point": point - step})) / 2e-5 for step in steps
        ]
        np.testing.assert_allclose(gradient({"point": point})[: whitening.size], slopes, rtol=1e-5, atol=1e-5)


def test_to_pymc_scales_each_term_by_sigma_and_its_lambda(study):
    """Whether the data see a direction of the subjects' effects or not, it has the same SD."""
    table, signal = study
    weights = np.tile([1.0, 3.0], 25)
    fit = bf.FunctionalRegressor(terms=["sex", bf.Group("subject")]).fit(table, signal, weights)
    model = fit.to_pymc()
    rng = np.random.default_rng(2)
    point = {name: rng.normal(size=value.shape) for name, value in model.initial_point().items()}
    directions = fit._fit.solution.form.penalties[0].blocks[0].right
    (same_quantiles,) = model.replace_rvs_by_values([pm.icdf(model["r"], stats.norm.cdf(point["z"] @ directions))])
    compiling = {"inputs": model.value_vars, "mode": "FAST_COMPILE", "on_unused_input": "ignore"}
    point["r"] = model.compile_fn(same_quantiles, **compiling)(point)
    named = [model[name] for name in ("sigma", "log_lambda", "effect_subject", "predictor")]
    outputs = [*model.replace_rvs_by_values(named), model.datalogp]
    evaluate = model.compile_fn(outputs, **compiling)
    sigma, log_lambda, effects, predictor, log_likelihood = evaluate(point)
    scale = sigma / np.sqrt(fit._fit.solution.unit_noise)
    np.testing.assert_allclose(effects, scale * np.exp(-log_lambda / 2) * point["z"][:10])
    assert log_likelihood == pytest.approx(stats.norm(predictor, sigma / np.sqrt(weights)).logpdf(signal).sum())


def test_to_pymc_has_no_funnel_where_the_data_decide_omega():
    """At any σ and λ, the posterior of r is standard normal."""
    X, y = bf.load_tecator()
    model = bf.FunctionalRegressor(bf.PSpline(12)).fit(X, y).to_pymc()
    gradient = model.compile_dlogp([model["r"]], mode="FAST_COMPILE")
    rng = np.random.default_rng(3)
    for _ in range(3):
        point = {name: rng.normal(size=value.shape) for name, value in model.initial_point().items()}
        np.testing.assert_allclose(gradient(point), -point["r"], atol=1e-5)
