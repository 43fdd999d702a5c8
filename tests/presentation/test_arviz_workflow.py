"""ArviZ's own calls on `to_arviz()`, and the prior's draws."""

import arviz as az
import numpy as np
import pytest
from matplotlib import pyplot

import bayesfda as bf
from tests.support import simulate, study

TABLE = study(12, 3)
TERMS = [bf.Curve("a_"), "age", bf.Group("subject")]


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    return bf.FunctionalRegressor(terms=TERMS, draws=1200, random_state=0).fit(TABLE, TABLE["y"])


@pytest.fixture(scope="module")
def tree(fit):
    return fit.to_arviz()


@pytest.fixture(scope="module")
def counts():
    X, signal = simulate(50, 10)
    y = np.random.default_rng(0).poisson(np.exp(1 + (signal - signal.mean()) / signal.std() / 2))
    return bf.FunctionalRegressor(bf.Ridge(), family="poisson", draws=400, random_state=0).fit(X, y).to_arviz()


PLOTS = {
    "prior and posterior": lambda tree: az.plot_prior_posterior(tree, var_names=["sigma", "sd_subject"]),
    "prior and posterior of ω": lambda tree: az.plot_prior_posterior(tree, var_names=["omega"], coords={"t": [2, 9]}),
    "posterior predictive": lambda tree: az.plot_ppc_dist(tree, num_samples=5),
    "prior predictive": lambda tree: az.plot_ppc_dist(tree, group="prior_predictive", num_samples=5),
    "trace": lambda tree: az.plot_trace_dist(tree, var_names=["sigma"]),
    "forest": lambda tree: az.plot_forest(tree, var_names=["effect", "sd_subject"]),
}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_something(tree, name):
    figure = PLOTS[name](tree).viz["figure"].item()
    assert any(axes.lines or axes.collections for axes in figure.axes)


def test_r2_comes_from_the_linear_predictor(fit, tree):
    predictor = tree["posterior"]["predictor"]
    assert predictor.mean(["chain", "draw"]).to_numpy() == pytest.approx(fit.predict(TABLE), abs=0.1)
    explained = predictor.var("obs", ddof=1)
    expected = (explained / (explained + tree["posterior"]["sigma"] ** 2)).mean().item()
    assert az.bayesian_r2(tree, pred_mean="predictor", scale="sigma", summary=False).mean() == pytest.approx(
        expected, 0.02
    )


def test_a_groups_sd_has_its_name_and_a_rung_is_no_number(fit, tree, tmp_path):
    assert float(tree["posterior"]["sd_subject"].median()) == pytest.approx(
        fit.variance_components_.loc["subject", "sd"], rel=0.05
    )
    assert not az.summary(tree, kind="stats").index.str.contains("rung").any()
    assert "smooth" in tree["sample_stats"]["rung_a"]
    tree.to_netcdf(tmp_path / "tree.nc")


def test_counts_are_integers_and_have_a_rootogram(counts):
    assert {counts[group]["y"].dtype.kind for group in ("observed_data", "posterior_predictive")} == {"i"}
    assert az.plot_ppc_rootogram(counts).viz["figure"].item().axes[0].collections
    assert counts["posterior"]["mu"].to_numpy() == pytest.approx(np.exp(counts["posterior"]["predictor"].to_numpy()))


@pytest.mark.parametrize("model", [None, bf.PSpline(), bf.Ridge()], ids=str)
def test_the_prior_predictive_has_the_outcomes_scale(gasoline, model):
    X, y = gasoline
    drawn = bf.FunctionalRegressor(model, random_state=0).fit(X, y).prior_predictive(X)
    assert 80 < drawn.quantile(0.001) < drawn.quantile(0.999) < 95
    assert float(np.sqrt(drawn.var("obs").mean())) == pytest.approx(y.std(), rel=0.02)
