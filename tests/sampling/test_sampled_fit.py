"""What a sampled fit promises besides the right posterior."""

import _thread
import os
import pickle
import signal
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from sklearn.utils.estimator_checks import check_estimator

import bayesfda as bf
from bayesfda import progress
from bayesfda.inference.chains import convergence
from bayesfda.inference.gibbs import gibbs
from bayesfda.inference.nuts import nuts, strata

QUICK = {"draws": 400, "random_state": 0}


@pytest.fixture
def data(curves):
    return curves[0], curves[1] + np.random.default_rng(0).normal(0, 0.5, 60)


@pytest.fixture
def short_chains(monkeypatch):
    """For tests of the interface, which need many fits and no precision."""
    monkeypatch.setattr(gibbs, "LEAST_LENGTH", 1)
    monkeypatch.setattr(strata, "LEAST_LENGTH", 500)
    monkeypatch.setattr(strata, "CARE", (strata.Care(40, 0.8),))
    monkeypatch.setattr(convergence.Convergence, "passed", True)


@pytest.fixture
def runs(monkeypatch):
    """The options of each NUTS run. A test may set `spoil` to damage what a run returns."""

    class Runs(list):
        def spoil(self, points, statistics):
            pass

    seen, run = Runs(), nuts.run

    def watched(*arguments, **options):
        seen.append(options)
        drawn = run(*arguments, **options)
        seen.spoil(drawn.points, drawn.statistics)
        return drawn

    monkeypatch.setattr(nuts, "run", watched)
    return seen


@pytest.mark.parametrize("model", [bf.Averaged(), bf.Sparse(4), bf.FPCR(3, n_basis=6)], ids=repr)
@pytest.mark.usefixtures("short_chains")
def test_a_classifier_answers_every_question_on_a_whole_study(study, model):
    table, predictor = study
    labels = np.random.default_rng(0).logistic(size=50) < 3 * predictor
    terms = [bf.Curve("a_", model, missing="impute"), bf.Curve("b_", bf.Ridge()), "sex", bf.Group("subject")]
    fit = bf.FunctionalClassifier(terms=terms, **QUICK).fit(table, labels)
    assert np.corrcoef(fit.predict_proba(table)[:, 1], predictor)[0, 1] > 0.6
    answers = [fit.coefficient("a").to_dataframe(), fit.frequentist("a").to_dataframe(), fit.criteria("a")]
    answers += [fit.effect(1, 3, "a"), fit.fixed_effects_, fit.group_effects_, fit.shrinkage("a")["path"], fit.edf_]
    assert all(np.isfinite(np.asarray(answer, float)).all() for answer in answers)
    assert set(np.unique(fit.prior_predictive(table))) == {0, 1}
    assert fit.to_pymc().named_vars_to_dims["omega_a"] == ("t_a",)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict_interval(table), fit.predict_interval(table))


def test_own_priors_are_obeyed_printed_checked_and_saved(data, tmp_path):
    priors = {"sigma": pm.Uniform.dist(2, 3), "lambda": pm.Gamma.dist(400, 20), "intercept": pm.Normal.dist(5, 0.01)}
    fit = bf.FunctionalRegressor(bf.Ridge(), priors=priors, random_state=0).fit(*data)
    tree = fit.to_arviz()
    assert 2 < tree["posterior"]["sigma"].min() < tree["posterior"]["sigma"].max() < 3
    assert fit.lambda_ == pytest.approx(20, abs=1)
    assert fit.predict(data[0]).mean() == pytest.approx(5, abs=0.02)
    assert float(fit.prior_predictive(data[0]).mean()) == pytest.approx(5, abs=0.05)
    assert not tree["sample_stats"]["diverging"].any()
    assert az.psense_summary(tree, var_names=["log_lambda"]).loc["log_lambda", "prior"] > 0.05
    fit.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert all(text in loaded.summary() for text in ("Uniform(2, 3)", "Gamma(400, 20)", "Normal(5, 0.01)"))
    np.testing.assert_allclose(loaded.predict_interval(data[0]), fit.predict_interval(data[0]))


@pytest.mark.slow
def test_a_curve_can_be_dropped_along_with_its_prior(data):
    options = {"family": "student_t", "priors": {"lambda": pm.Gamma.dist(2, 1)}, "random_state": 0}
    assert bf.FunctionalRegressor(bf.Ridge(), **options).fit(*data).relevance()["matters"]


def test_sparse_finds_a_narrow_band():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(40, 100)), 1.0 * (np.arange(100) == 30)
    y = X @ truth + rng.normal(0, 0.1, 40)
    fit = bf.FunctionalRegressor(bf.Sparse(8), quadrature="sum", **QUICK).fit(X, y)
    assert np.abs(fit.coef_ - truth).max() < 0.06
    assert fit.regions()[["start", "stop", "sign"]].to_numpy().tolist() == [[30, 30, 1]]


@pytest.mark.parametrize("model", [bf.PSpline(6), bf.Sparse(2)], ids=repr)
@pytest.mark.usefixtures("short_chains")
def test_a_seed_reproduces_the_fit(data, model):
    first, again, other = (
        bf.FunctionalRegressor(model, engine="pymc", random_state=seed, draws=400).fit(*data).coef_
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.usefixtures("short_chains")
def test_folds_and_other_sizes_reuse_the_compiled_likelihood(data, runs):
    fit = bf.FunctionalRegressor(bf.Ridge(), family="student_t", engine="pymc", draws=40, random_state=0).fit(*data)
    compilations = nuts.compiled.cache_info().misses
    assert "10 folds" in fit.loo().held_out  # too few draws for importance sampling
    bf.FunctionalRegressor(bf.PSpline(5), family="student_t", **QUICK).fit(*data)
    assert len(runs) >= 12
    assert nuts.compiled.cache_info().misses == compilations


def test_a_divergence_brings_a_more_careful_run(data, runs):
    runs.spoil = lambda points, statistics: statistics.update(diverging=statistics["diverging"] | (len(runs) == 1))
    fit = bf.FunctionalRegressor(bf.Ridge(), engine="pymc", **QUICK).fit(*data)
    assert [run["target_accept"] for run in runs] == [0.8, 0.95]
    assert "passed" in fit.summary()


@pytest.mark.slow
def test_chains_that_never_mix_are_lengthened_and_then_reported(data, runs):
    runs.spoil = lambda points, statistics: np.add(points[0, :, 2], 3, out=points[0, :, 2])
    with pytest.warns(UserWarning, match="have not converged.*R-hat"):
        fit = bf.FunctionalRegressor(bf.Ridge(), engine="pymc", **QUICK).fit(*data)
    assert runs[-1]["draws"] == strata.LONGEST * runs[0]["draws"]
    assert "FAILED" in fit.summary()


@pytest.mark.parametrize("model", [bf.Ridge(), bf.Sparse(2)], ids=repr)
def test_ctrl_c_raises_and_leaves_no_fit(data, monkeypatch, request, model):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    monkeypatch.setattr(progress.Progress, "advance", lambda *_: _thread.interrupt_main())
    estimator = bf.FunctionalRegressor(model, engine="pymc", draws=100_000)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(*data)
    assert not hasattr(estimator, "n_features_in_")


def test_a_long_run_shows_a_bar_on_a_terminal(data, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    bf.FunctionalRegressor(bf.Ridge(), engine="pymc", **QUICK).fit(*data)
    assert "Sampling" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["level", "spread", "stickiness"])
def test_the_worst_of_many_quantities_is_the_one_that_arviz_finds(fault):
    chains = np.random.default_rng(0).standard_t(3, size=(4, 500, 150))
    chains[0, :, 77] += 0.5 * (fault == "level")
    chains[0, :, 77] *= 4 if fault == "spread" else 1
    chains[..., 77] = lfilter([1], [1, -0.9 * (fault == "stickiness")], chains[..., 77], axis=1)
    found = convergence.Convergence.of(convergence.Watched(chains, chains[..., :0]))
    assert not found.passed
    assert found.r_hat == pytest.approx(array_stats.rhat(chains, 0, 1).max())
    assert fault == "spread" or found.ess == pytest.approx(array_stats.ess(chains, 0, 1).min())


@pytest.mark.parametrize("scalar", range(3), ids=["sigma", "nu", "lambda"])
def test_a_scale_that_has_not_mixed_is_reported(data, runs, monkeypatch, scalar):
    monkeypatch.setattr(strata, "CARE", strata.CARE[:1])
    runs.spoil = lambda points, statistics: np.add(points[0, :, scalar], 3, out=points[0, :, scalar])
    with pytest.warns(UserWarning, match="have not converged"):
        bf.FunctionalRegressor(bf.Ridge(), family="student_t", **QUICK).fit(*data)


@pytest.mark.usefixtures("short_chains")
def test_the_summary_names_the_sampler_that_ran(data):
    engines = [
        bf.FunctionalRegressor(m, engine="pymc", **QUICK).fit(*data).summary() for m in (bf.Sparse(2), bf.Ridge())
    ]
    assert ["pymc" in summary for summary in engines] == [False, True]


def test_the_sampler_loads_with_no_folder_for_compiled_code(tmp_path):
    """Nothing can be made under a home that is a file, and this one of Numba's locators applies only inside IPython."""
    home = tmp_path / "file"
    home.touch()
    script = "import bayesfda.inference.nuts.pieces"
    environment = os.environ | {"HOME": str(home / "home"), "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_an_exact_fit_loads_no_sampler():
    script = """
import sys, bayesfda as bf
X, y = bf.load_gasoline()
fit = bf.FunctionalRegressor(bf.PSpline()).fit(X, y)
fit.summary(), fit.prior_predictive(X)
sys.exit("pymc" in sys.modules or "numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [bf.FunctionalClassifier(bf.Ridge(), **QUICK), bf.FunctionalRegressor(bf.Ridge(), family="student_t", **QUICK)],
    ids=["classifier", "student_t"],
)
@pytest.mark.usefixtures("short_chains")
@pytest.mark.slow
def test_scikit_learn_accepts_the_estimator(estimator):
    exempt = {"check_sample_weight_equivalence_on_dense_data": "two sampled fits differ by Monte Carlo error"}
    results = check_estimator(estimator, expected_failed_checks=exempt, on_fail=None)
    assert not {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
