"""A group that is solved level by level, against its dense twin and brute-force integration."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.inference.exact import leave_out
from tests.groups.cohorts import cohort, fitted
from tests.support import DensePosterior, dense, dense_priors

TABLE = cohort(40)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(TABLE))
NEW = cohort(50, seed=1).iloc[::7]  # known subjects and new ones
INTERCEPTS = [bf.Curve("a_", bf.Ridge()), "age", bf.Group("subject")]
SLOPES = [bf.Curve("a_", bf.PSpline(6)), "age", bf.Group("subject", slope="time")]
CASES = {
    "intercepts": INTERCEPTS,
    "no other penalty": [bf.Curve("a_", bf.PCR(3)), bf.Group("subject", slope="time")],
    "the default model": [bf.Curve("a_"), bf.Group("subject", slope="time")],
    "two groups": [*SLOPES, bf.Curve("b_", bf.Ridge()), bf.Group("site")],
}


def twins(terms, table=TABLE, weights=WEIGHTS, **options):
    return [fitted(table, terms, eliminate, weights, **options) for eliminate in (True, False)]


def assert_same(ours, theirs, tolerance=1e-5):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()


@pytest.mark.parametrize("terms", CASES.values(), ids=CASES)
def test_reml_equals_the_dense_fit(terms):
    fast, slow = twins(terms, smoothing="reml")
    assert_same([fast.edf_, fast.noise_sd_], [slow.edf_, slow.noise_sd_])
    assert_same(
        fast.coefficient("a")[["mean", "sd"]].to_dataarray(), slow.coefficient("a")[["mean", "sd"]].to_dataarray()
    )
    assert_same(fast.frequentist("a").to_dataarray(), slow.frequentist("a").to_dataarray())
    assert_same(fast.fixed_effects_, slow.fixed_effects_)
    assert_same(fast.group_effects_, slow.group_effects_)
    assert_same(fast.predict_interval(NEW), slow.predict_interval(NEW))


def test_criteria_paths_and_relevance_equal_the_dense_fits():
    fast, slow = twins([*SLOPES, bf.Curve("b_", bf.Ridge())], smoothing="reml")
    for name in ("edf", "GCV", "MISE", "LOO"):
        ours, theirs = (each.criteria("a")[name] for each in (fast, slow))
        assert_same(ours.iloc[-40:], theirs.iloc[-40:], 1e-4)
    assert_same(fast.shrinkage("a")["path"], slow.shrinkage("a")["path"])
    assert_same(np.log(fast.variance_components_.iloc[2:4]), np.log(slow.variance_components_.iloc[2:4]), 0.02)
    assert fast.criteria("subject")["REML"].idxmin() == pytest.approx(fast.lambda_["subject"], rel=0.15)

    noise = TABLE.assign(y=np.random.default_rng(0).normal(size=40)[TABLE["subject"]] + np.sin(np.arange(len(TABLE))))
    fast, slow = twins(INTERCEPTS, noise)
    assert 0.01 < slow.relevance()["probability"] < 0.99
    assert fast.relevance()["probability"] == pytest.approx(slow.relevance()["probability"], rel=1e-4)


def test_reml_can_find_no_variance_at_all():
    noise = np.sin(np.arange(len(TABLE)) * 2.0)
    table = TABLE.assign(y=TABLE["a_3"] + noise - pd.Series(noise).groupby(TABLE["subject"]).transform("mean"))
    fast, slow = twins(INTERCEPTS, table, None, smoothing="reml")
    assert_same(fast.predict_interval(NEW), slow.predict_interval(NEW))
    assert "upper limit of λ for 'subject'" in " ".join(fast.summary().split())
    assert fast.variance_components_.loc["subject", "sd_lower"] == 0


def test_replicates_equal_the_dense_fit():
    sample = np.arange(len(TABLE)).repeat(2)
    scans = TABLE.iloc[sample].reset_index(drop=True)
    curve = scans.filter(like="a_")
    scans[curve.columns] = curve + 0.1 * np.random.default_rng(0).normal(size=curve.shape)
    fast, slow = twins(INTERCEPTS, scans, None, replicates=sample, smoothing="reml")
    assert_same(fast.predict_interval(NEW), slow.predict_interval(NEW))
    fast, slow = twins(INTERCEPTS, scans, None, replicates=sample)
    assert fast.loo().elpd == pytest.approx(slow.loo().elpd, rel=1e-3)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        cohort(40, subject_sd=0, slope_sd=0).assign(y=lambda table: np.sin(np.arange(len(table))) + table["a_3"]),
        TABLE[(TABLE["subject"] < 8) | ~TABLE["subject"].duplicated()],
    ],
    ids=["ordinary", "no variance", "mostly single visits"],
)
def test_the_posterior_matches_brute_force_integration(table):
    fit = fitted(table, INTERCEPTS, True)
    design, sample = fit._fit.design, fit._fit.training.sample
    features = np.asarray(sample.features)
    priors = dense_priors(fitted(table, INTERCEPTS, False), np.arange(-5, 12, 0.7))
    slow = DensePosterior.of(priors, features, sample.outcome)

    bands = fit.coefficient()
    effects = fit.group_effects_
    for ours, rows in [(bands, design.omega_rows(design.curves[0])), (effects, np.eye(design.size)[-41:-1])]:
        mean, sd, below, _ = slow.summary(dense(rows), ours["lower"].to_numpy())
        assert np.abs((ours["mean"].to_numpy() - mean) / sd).max() < 0.01
        assert ours["sd"].to_numpy() == pytest.approx(sd, rel=0.01)
        assert below == pytest.approx(0.025, abs=2e-3)

    for groups in (table["subject"].to_numpy(), np.arange(len(table)) // 2):  # whole levels, and parts of them
        held = groups == 3
        without = DensePosterior.of(priors, features[~held], sample.outcome[~held])
        log_density = without.summary(features[held], sample.outcome[held], 1)[3]
        assert fit.loo(groups).elpd_i[held].to_numpy() == pytest.approx(log_density, abs=0.02)


def test_held_out_scores_with_slopes_match_the_dense_fit():
    fast, slow = twins(SLOPES, smoothing=2.0)
    for groups in (None, np.arange(len(TABLE))):
        assert fast.loo(groups).elpd_i.to_numpy() == pytest.approx(slow.loo(groups).elpd_i.to_numpy(), abs=0.03)


def test_a_subject_that_moves_the_variance_is_refitted():
    table = TABLE.assign(y=TABLE["y"] + 30 * (TABLE["subject"] == 3))
    held = table["subject"] == 3
    scored = fitted(table, INTERCEPTS, True).loo().elpd_i[held.to_numpy()]
    without = fitted(table[~held], INTERCEPTS, True).validate(table[held], table["y"][held])
    assert scored.to_numpy() == pytest.approx(without.predictions["log_density"].to_numpy(), rel=0.01)


def test_draws_have_the_posterior_moments():
    fast, slow = twins(SLOPES)
    posterior = fast.to_arviz()["posterior"].to_dataset().stack(sample=("chain", "draw"))
    for name in ("subject", "subject:time"):
        effects = fast.group_effects_.loc[name]
        drawn = posterior[f"effect_{name}"]
        assert np.abs((drawn.mean("sample").to_numpy() - effects["mean"]) / effects["sd"]).max() < 4 / np.sqrt(4000)
        assert drawn.std("sample").to_numpy() == pytest.approx(effects["sd"].to_numpy(), rel=0.06)
        expected = fast.variance_components_.loc[name, ["sd", "sd_lower", "sd_upper"]].to_numpy()
        assert expected == pytest.approx(slow.variance_components_.loc[name].to_numpy()[:3], abs=0.05)
        assert np.quantile(posterior[f"sd_{name}"], [0.5, 0.025, 0.975]) == pytest.approx(expected, abs=0.05)
    intervals = fast.predict_interval(NEW)
    below = fast.predict_draws(NEW) < intervals["lower"].to_numpy()
    assert below.mean(("chain", "draw")).to_numpy() == pytest.approx(0.025, abs=0.011)


@pytest.mark.parametrize("smoothing", ["bayes", "reml"])
def test_a_saved_or_pickled_fit_gives_the_same_answers(smoothing, tmp_path):
    fit = fitted(TABLE, SLOPES, True, smoothing=smoothing, draws=40)
    fit.save(tmp_path / "model.nc")
    for copy in (bf.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fit))):
        assert copy.summary() == fit.summary()
        assert_same(copy.group_effects_, fit.group_effects_, 1e-10)
        assert_same(copy.predict_interval(NEW), fit.predict_interval(NEW), 1e-10)
        assert copy.loo().elpd == fit.loo().elpd


def test_the_pymc_model_is_that_of_the_dense_fit():
    fast, slow = (each.to_pymc() for each in twins(SLOPES, smoothing="reml"))
    assert fast.named_vars_to_dims == slow.named_vars_to_dims
    assert_same(fast["features"].get_value(), slow["features"].get_value())


def test_sweeping_inverts_as_eigenvectors_do():
    rows = np.random.default_rng(0).normal(size=(30, 10, 4, 6))
    matrices = rows @ rows.swapaxes(-1, -2)
    matrices[0, 0] = 1
    swept = leave_out._swept(matrices, 1e-11)
    assert np.flatnonzero(~swept.sound).tolist() == [0]
    assert swept.matrix[1:] == pytest.approx(np.linalg.inv(matrices[1:]))
    assert swept.log_det[1:] == pytest.approx(np.linalg.slogdet(matrices[1:]).logabsdet)


class TestManySubjects:
    table = cohort(4000, points=6, most_visits=3)
    terms = (bf.Curve("a_", bf.Ridge()), "age", bf.Group("site"), bf.Group("subject", slope="time"))

    def test_no_answer_needs_a_dense_column_a_level(self):
        tracemalloc.start()
        terms = [self.terms[0], self.terms[-1]]
        fit = bf.FunctionalRegressor(terms=terms, smoothing=1.0, draws=40).fit(self.table, self.table["y"])
        fit.summary(), fit.group_effects_, fit.predict_interval(self.table), fit.predict_draws(self.table.head())
        coverage = fit.validate().coverage
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < len(self.table) * 4000 * 8 / 3
        assert coverage == pytest.approx(0.95, abs=0.01)
        with pytest.raises(ValueError, match=r"4,000 levels, and its limit is 3,000"):
            fit.to_pymc()

    def test_the_largest_group_is_the_one_eliminated(self):
        terms = [*self.terms, bf.Curve("b_", bf.Ridge())]
        fit = bf.FunctionalRegressor(terms=terms, smoothing="reml").fit(self.table, self.table["y"])
        sds = fit.variance_components_["sd"]
        assert sds[["subject", "subject:time", "residual"]].to_numpy() == pytest.approx([1, 0.4, 1], rel=0.06)

    @pytest.mark.parametrize(
        ("options", "obstacle"),
        [({"family": "student_t"}, "student_t family"), ({"smoothing": "gcv"}, "gcv"), ({"engine": "pymc"}, "pymc")],
    )
    def test_a_dense_engine_states_its_limit(self, options, obstacle):
        with pytest.raises(ValueError, match=rf"Group\('subject'\) has 4,000 levels.*{obstacle}.* limit is 3,000"):
            bf.FunctionalRegressor(terms=self.terms, **options).fit(self.table, self.table["y"])

    def test_a_second_large_group_is_refused(self):
        table = self.table.assign(batch=pd.Series(np.arange(len(self.table)) % 3500))
        with pytest.raises(ValueError, match=r"'batch'.* larger group 'subject'"):
            bf.FunctionalRegressor(terms=[*self.terms, bf.Group("batch")]).fit(table, table["y"])
