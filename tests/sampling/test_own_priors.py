"""A user's priors are used as given. The right answers come from sums over grids and from dense algebra."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bayesfda as bf
from bayesfda.inference.hierarchy.distributions import fingerprint
from bayesfda.inference.hierarchy.tabulation import tabulated
from bayesfda.inference.nuts import nuts
from bayesfda.results import prior

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 1))
Y = X[:, 0] + RNG.normal(size=12)
RESIDUAL = np.linalg.lstsq(np.c_[np.ones(12), X], Y)[1][0]
SIGMAS = np.linspace(0.0005, 11.9995, 12_000)


def two_parts():
    return pm.Mixture.dist([0.7, 0.3], [pm.Uniform.dist(0.3, 0.7), pm.Uniform.dist(1.5, 3)])


def nested():
    return pm.LogNormal.dist(pm.Normal.dist(1, 0.4), 0.3)


def censored():
    return pm.Censored.dist(pm.LogNormal.dist(0, 0.5), lower=0.8, upper=None)


def vague():
    return pm.InverseGamma.dist(0.001, 0.001)


# The prior mass of each of SIGMAS.
MASSES = {
    two_parts: 0.7 * stats.uniform(0.3, 0.4).pdf(SIGMAS) + 0.3 * stats.uniform(1.5, 1.5).pdf(SIGMAS),
    nested: stats.lognorm(0.5, scale=np.e).pdf(SIGMAS),
    censored: np.diff(stats.lognorm(0.5).cdf(SIGMAS + 0.0005) * (SIGMAS > 0.8), prepend=0),
    vague: stats.invgamma(0.001, scale=0.001).pdf(SIGMAS),
}


def drawn_from(mass):
    return np.random.default_rng(1).choice(SIGMAS, (4, 5000), p=mass / mass.sum())


@pytest.mark.parametrize("made", MASSES)
@pytest.mark.slow
def test_the_posterior_of_sigma_is_the_prior_times_the_likelihood(agree, made):
    fit = bf.FunctionalRegressor(bf.Flat(), priors={"sigma": made()}, random_state=0).fit(X, Y)
    sigma = fit._fit.posterior.chains.parameters["sigma"].reshape(4, -1)
    wanted = drawn_from(MASSES[made] * SIGMAS**-10 * np.exp(-RESIDUAL / (2 * SIGMAS**2)))
    agree(sigma, wanted)
    assert np.mean(sigma < 0.801) == pytest.approx(np.mean(wanted < 0.801), abs=0.03)
    if made is two_parts:
        assert 0.1 < np.mean(sigma < 0.801) < 0.9
        assert not ((sigma > 0.7) & (sigma < 1.5)).any()
    if made is not vague:
        agree(prior.draws(fit._fit, 4000).draws.parameters["sigma"].reshape(4, -1), drawn_from(MASSES[made]))

    compilations = nuts.compiled.cache_info().misses
    bf.FunctionalRegressor(bf.Ridge(), priors={"sigma": made()}, draws=4, random_state=0).fit(np.c_[X, X**2], Y)
    assert nuts.compiled.cache_info().misses == compilations


@pytest.mark.filterwarnings("ignore:No safe default transform")
@pytest.mark.parametrize(
    "made", [two_parts, pytest.param(nested, marks=pytest.mark.slow), pytest.param(censored, marks=pytest.mark.slow)]
)
def test_to_pymc_draws_from_the_same_prior(agree, made):
    model = bf.FunctionalRegressor(bf.Flat(), priors={"sigma": made()}, draws=4, random_state=0).fit(X, Y).to_pymc()
    agree(pm.draw(model["sigma"], 1000, random_seed=0, mode="FAST_COMPILE").reshape(4, -1), drawn_from(MASSES[made]))
    assert np.isfinite(model.compile_logp(mode="FAST_COMPILE")(model.initial_point()))


def test_only_equal_priors_share_a_compilation():
    others = [pm.Normal.dist(0, 1), pm.Normal.dist(0, 1 + 1e-12), pm.Laplace.dist(0, 1)]
    others += [pm.LogNormal.dist(pm.Normal.dist(1, 0.5), 0.3), *(made() for made in MASSES)]
    assert len(set(map(fingerprint, others))) == len(others)


@pytest.mark.parametrize(
    ("distribution", "known"),
    [
        (pm.Normal.dist(1e4, 1e-3), stats.norm(1e4, 1e-3)),
        (pm.Beta.dist(2, 0.7), stats.beta(2, 0.7)),
        (pm.Cauchy.dist(0, 1), stats.cauchy()),
        (pm.TruncatedNormal.dist(0, 1, lower=1), stats.truncnorm(1, np.inf)),
    ],
)
def test_the_density_that_gibbs_calls_is_the_distribution(distribution, known):
    density = tabulated("intercept", distribution, -20, 20, by_log=False)
    values = known.ppf(special.expit(np.linspace(-10, 10, 999)))
    np.testing.assert_allclose(density(values), known.logpdf(values), atol=2e-3, rtol=2e-4)
    assert len(density.pieces()) == 1


@pytest.mark.parametrize(
    ("model", "priors", "message"),
    [
        (bf.Sparse(2), {"sigma": two_parts()}, "'sigma' has a point mass or separate parts"),
        (bf.Sparse(2), {"sigma": censored()}, "'sigma' has a point mass or separate parts"),
        (bf.Sparse(2), {"sigma": nested()}, "'sigma' has random parameters"),
        (bf.Sparse(2), {"sex[m]": pm.Normal.dist()}, "is on a covariate's effect"),
        (bf.Sparse(2), {"sd_subject": pm.HalfNormal.dist()}, "ties λ to σ"),
        (bf.Ridge(), {"sd_b": pm.HalfNormal.dist()}, r"parameters are .*'sex\[m\]', 'sd_subject'"),
        (bf.Ridge(), {"sd_subject": vague(), "lambda_subject": vague()}, "'lambda_subject' would not be used"),
        (bf.Ridge(), {"sigma": pm.HalfNormal.dist(1 + pm.Poisson.dist(2))}, "discrete random parameter"),
        (bf.Ridge(), {"sigma": pm.Mixture.dist([0.5, 0.5], [censored(), censored()])}, "has a point mass"),
        (bf.Ridge(), {"sigma": pm.Censored.dist(pm.Normal.dist(), lower=0, upper=None)}, "positive values"),
    ],
)
def test_what_a_sampler_cannot_use_is_refused(study, model, priors, message):
    with pytest.raises(ValueError, match=message):
        bf.FunctionalRegressor(terms=[bf.Curve("b_", model), "sex", bf.Group("subject")], priors=priors).fit(*study)


def grouped():
    """Each subject has one dose, so the subjects' effects can stand in for that of the dose."""
    rng = np.random.default_rng(2)
    subject = np.arange(40) // 5
    table = pd.DataFrame({"dose": rng.normal(size=8)[subject], "age": rng.normal(size=40), "subject": subject})
    return table, 2 * table["dose"] + table["age"] + rng.normal(size=8)[subject] + rng.normal(0, 2, 40)


STUDY_PRIORS = {"dose": pm.Normal.dist(0.5, 0.4), "sd_subject": pm.Gamma.dist(4, 4)}


def test_priors_on_an_effect_and_an_sd_match_dense_algebra(agree, tmp_path):
    table, y = grouped()
    options = {"terms": ["dose", "age", bf.Group("subject")], "priors": STUDY_PRIORS, "random_state": 0}
    fit = bf.FunctionalRegressor(**options).fit(table, y)

    rng = np.random.default_rng(0)
    sigma, sd = np.exp(rng.uniform([0, -3], [1.5, 1.7], (40_000, 2))).T
    columns = np.c_[np.ones(40), table[["age", "dose"]], np.eye(8)[table["subject"]]]
    centred = y.to_numpy() - 0.5 * columns[:, 2]
    prior_precision = np.c_[np.tile([0, 0, 0.4**-2], (len(sd), 1)), np.outer(sd**-2, np.ones(8))]
    precision = columns.T @ columns / sigma[:, None, None] ** 2 + prior_precision[:, None] * np.eye(11)
    root = np.linalg.cholesky(precision)
    projected = np.linalg.solve(root, (centred @ columns / sigma[:, None] ** 2)[..., None])
    log_weights = (projected**2).sum(axis=(1, 2)) / 2 - centred @ centred / (2 * sigma**2) - 40 * np.log(sigma)
    log_weights += stats.gamma(4, scale=0.25).logpdf(sd) - 7 * np.log(sd) - np.linalg.slogdet(root)[1]
    kept = rng.choice(len(sd), (4, 500), p=special.softmax(log_weights))
    effects = np.linalg.solve(root[kept].mT, projected[kept] + rng.normal(size=(4, 500, 11, 1)))[..., 0]

    tree = fit.to_arviz()
    agree(tree["posterior"]["effect"], effects[..., 1:3] + [0, 0.5])
    agree(tree["posterior"]["effect_subject"], effects[..., 3:])
    agree(tree["posterior"]["sd_subject"], sd[kept])
    agree(tree["posterior"]["sigma"], sigma[kept])
    dose = tree["posterior"]["effect"].sel(covariate="dose")
    np.testing.assert_allclose(tree["log_prior"]["effect"], stats.norm(0.5, 0.4).logpdf(dose), atol=2e-3)
    wanted = stats.gamma(4, scale=0.25).logpdf(tree["posterior"]["sd_subject"])
    np.testing.assert_allclose(tree["log_prior"]["sd_subject"], wanted, atol=2e-3)
    agree(tree["prior"]["effect"].sel(covariate="dose"), rng.normal(0.5, 0.4, (4, 2000)))
    agree(tree["prior"]["effect_subject"][..., 0], rng.gamma(4, 0.25, (4, 2000)) * rng.normal(size=(4, 2000)))

    fit.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert all(text in loaded.summary() for text in ("Normal(0.5, 0.4)", "SD of subject", "Gamma(4, 4)"))
    np.testing.assert_array_equal(loaded.prior_predictive(table), fit.prior_predictive(table))


@pytest.mark.slow
def test_a_prior_on_an_effect_reaches_the_weights_of_the_rungs(curves):
    """A tight prior is the same as taking the effect out of y, which the exact engine can then fit."""
    X, signal = curves
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X).add_prefix("x_").assign(dose=X[:, 5] - X[:, 6] + rng.normal(0, 0.02, 60))
    y = signal + rng.normal(0, 0.3, 60)
    terms = [bf.Curve("x_"), "dose"]
    tight = bf.FunctionalRegressor(terms=terms, priors={"dose": pm.Normal.dist(2, 0.001)}, random_state=0).fit(table, y)
    known = bf.FunctionalRegressor(terms=terms[:1]).fit(table.drop(columns="dose"), y - 2 * table["dose"])
    flat = bf.FunctionalRegressor(terms=terms).fit(table, y)
    ours, wanted, ignored = (fit._fit.posterior.rung_weights(0) for fit in (tight, known, flat))
    assert np.abs(ours - wanted).sum() / 2 < 0.1
    assert np.abs(ignored - wanted).sum() / 2 > 0.5
