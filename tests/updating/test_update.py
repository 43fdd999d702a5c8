"""How well an updated model predicts, and what it makes of untidy reference rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda.fitting.update.alignment import MeanCurves, realigned
from bayesfda.fitting.update.candidates import DISTURBANCES, Candidates
from bayesfda.fitting.update.hypotheses import NOISES, Regressions
from tests.updating.instruments import CENTRES, measured, rmse

TEST = measured(400, seed=2, second=True)


def test_the_regressions_agree_with_dense_algebra():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(6, 4))
    residuals = rng.normal(size=6)
    sds = np.array([[30, 0, 0.5, 0.5], [0.5, 3, 2, 2]])
    solved = Regressions.solve(columns, residuals, sds)
    for place, prior in enumerate(np.diag(each**2) for each in sds):
        marginal = np.eye(6) + columns @ prior @ columns.T
        gain = prior @ columns.T @ np.linalg.inv(marginal)
        evidence = [stats.multivariate_normal(cov=s**2 * marginal).logpdf(residuals) for s in NOISES]
        assert solved.means[place] == pytest.approx(gain @ residuals)
        assert solved.covariances[place] == pytest.approx(prior - gain @ columns @ prior)
        assert solved.log_evidence[place] - 3 * np.log(2 * np.pi) == pytest.approx(evidence)
        assert solved.inflations[place] == pytest.approx(np.mean(1 / np.linalg.inv(marginal).diagonal()))


def test_a_steadier_candidate_is_the_posterior_with_more_penalty():
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(*measured(20, seed=0))._fitted
    mean = fit.posterior.mean
    root = np.random.default_rng(0).normal(0, 0.1, (len(mean), len(mean)))
    candidates = Candidates.of(mean, root, fit.design, n_observations=20)
    precision = np.linalg.inv(root.T @ root)
    for disturbance, candidate in zip(DISTURBANCES, candidates.members[1:], strict=True):
        penalty = np.diag(np.arange(len(mean)) > 0) * 20 * disturbance**2 / (mean[1:] @ mean[1:])
        covariance = np.linalg.inv(precision + penalty)
        narrowed = candidate.narrowing[:, None] * candidates.root
        assert candidate.mean == pytest.approx(covariance @ precision @ mean, abs=1e-7)
        assert narrowed.T @ narrowed == pytest.approx(covariance, abs=1e-9)


def test_it_beats_a_bias_correction_with_honest_intervals(master):
    ratios = []
    coverages = []
    for seed in range(10, 18):
        X, y = measured(6, seed, second=True)
        scores = master.update(X, y).validate(*TEST)
        bias = np.mean(master.predict(X) - y)
        ratios.append(scores.rmse / rmse(master, TEST[0], TEST[1] + bias))
        coverages.append(scores.coverage)
    assert np.mean(ratios) < 0.85
    assert 0.90 < np.mean(coverages) < 0.99


def test_it_finds_the_bias_and_the_slope(master):
    X, y = measured(20, seed=3, second=True, gain=0.6)
    changes = master.update(X, y).changes_
    slope = np.polyfit(master.predict(X), y, 1)[0]
    assert changes.loc["bias", "mean"] == pytest.approx(np.mean(master.predict(X) - y), abs=0.01)
    assert 1.1 < changes.loc["slope", "lower"] < slope < changes.loc["slope", "upper"]


def test_it_costs_little_where_nothing_has_changed(master):
    test = measured(400, seed=2)
    errors = [rmse(master.update(*measured(5, seed)), *test) for seed in range(10, 14)]
    assert np.mean(errors) < 1.08 * rmse(master, *test)


def test_a_noisier_instrument_gets_a_steadier_omega():
    sharp = bf.FunctionalRegressor(bf.Flat()).fit(*measured(80, seed=0, noise=0.003))
    moved = sharp.update(*measured(10, seed=1, noise=0.1))
    test = measured(400, seed=2, noise=0.1)
    assert rmse(moved, *test) < 0.3 * rmse(sharp, *test)


def test_a_shift_along_t_is_undone_without_the_outcomes():
    grid = np.linspace(0, 1, 120)

    def curves(amounts, shift):
        return amounts @ np.exp(-(((grid + shift - CENTRES[:, None]) / 0.05) ** 2) / 2)

    amounts = np.random.default_rng(0).normal(10, 1, (200, len(CENTRES)))
    old = curves(amounts, shift=0)
    new = curves(amounts, shift=0.01)
    curve = bf.FunctionalRegressor(bf.Ridge(), grid=grid).fit(old, amounts[:, 0])._fitted.curve(None)
    beta = np.sin(20 * grid)
    means = MeanCurves(old.mean(axis=0), new[:5].mean(axis=0), curves(np.eye(len(CENTRES)), shift=0))
    assert np.std(new @ realigned(curve, means, beta) - old @ beta) < 0.2 * np.std((new - old) @ beta)
    assert realigned(curve, means._replace(new=1.1 * means.old + np.sin(90 * grid)), beta) is beta


def test_the_old_model_is_unchanged(master):
    before = master.predict_interval(TEST[0][:5])
    moved = master.update(*measured(5, seed=1, second=True))
    moved.set_params(model__n_basis=5)
    assert master.predict_interval(TEST[0][:5]).equals(before)
    assert master.model.n_basis == 12
    assert not hasattr(master, "changes_")


@pytest.mark.parametrize("errors", [{2: 90.0}, {2: 3.0}, {2: 5.0, 7: 5.0}])
def test_gross_errors_are_set_aside(master, moved, errors):
    X, y = measured(10, seed=1, second=True)
    with pytest.warns(UserWarning, match=f"sets aside rows? {', '.join(map(str, errors))}: a reference value"):
        robust = master.update(X, y.add(pd.Series(errors), fill_value=0))
    assert rmse(robust, *TEST) < 1.3 * rmse(moved, *TEST)
    assert list(np.flatnonzero(robust.row_weights_ == 0)) == list(errors)
    assert "sets aside" in robust.summary()


def test_a_gross_error_among_three_samples_is_refused(master):
    X, y = measured(3, seed=1, second=True)
    with pytest.raises(ValueError, match="row 1 cannot count: a reference value"):
        master.update(X, y * [1, 10, 1])


@pytest.mark.parametrize(("gain", "noise"), [(0.3, 0.01), (3, 0.01), (1, 0.5)])
def test_a_very_different_instrument_keeps_its_rows(master, gain, noise):
    for seed in range(4):
        moved = master.update(*measured(6, seed, second=True, gain=gain, noise=noise))
        assert moved.row_weights_.min() > 0


def test_noisy_reference_values_seldom_fake_a_slope(master):
    X_test, y_test = measured(400, seed=2)
    ratios = []
    for seed in range(10, 22):
        X, y = measured(5, seed)
        y += 2 + np.random.default_rng(seed + 100).normal(0, 0.4, 5)  # another laboratory, and a less precise one
        bias = np.mean(master.predict(X) - y)
        ratios.append(rmse(master.update(X, y), X_test, y_test + 2) / rmse(master, X_test, y_test + 2 + bias))
    assert np.mean(ratios) < 1.55


def test_a_faulty_scan_is_set_aside(master, moved):
    X, y = measured(10, seed=1, second=True)
    X.iloc[4, 9] += 3
    with pytest.warns(UserWarning, match="sets aside row 4: a curve"):
        robust = master.update(X, y)
    assert rmse(robust, *TEST) < 1.3 * rmse(moved, *TEST)


@pytest.mark.parametrize("how", ["labels", "outcomes", "given"])
def test_replicate_scans_are_one_sample(master, how):
    X, y = measured(4, seed=1, second=True)
    scans = pd.concat([X] * 3, ignore_index=how != "labels") + np.random.default_rng(0).normal(0, 1e-3, (12, 30))
    scanned = master.update(scans, np.tile(y, 3), replicates=np.tile(y.index, 3) if how == "given" else None)
    widths = [fit.predict_interval(TEST[0]).eval("upper - lower").mean() for fit in (scanned, master.update(X, y))]
    assert "from 4 reference samples" in scanned.summary()
    assert widths[0] == pytest.approx(widths[1], rel=0.05)


def test_rows_with_no_outcome_or_weight_are_left_out(master):
    X, y = measured(8, seed=1, second=True)
    with pytest.warns(UserWarning, match="outcome"):
        gapped = master.update(X, y.mask(y.index == 7), sample_weight=y.index != 6)
    assert gapped.predict(TEST[0]) == pytest.approx(master.update(X[:6], y[:6]).predict(TEST[0]))
    assert "1 left out with no outcome; 1 left out with zero weight" in gapped.summary()


def test_an_imprecise_reference_value_counts_for_less(master, moved):
    X, y = measured(10, seed=1, second=True)
    doubted = master.update(X, y + (y.index < 4) * 1.0, sample_weight=np.where(y.index < 4, 0.005, 1))
    assert rmse(doubted, *TEST) < 1.6 * rmse(moved, *TEST)


def test_samples_of_one_level_of_y_give_no_slope(master):
    X, y = measured(300, seed=1, second=True)
    alike = (y - 10).abs().nsmallest(8).index
    narrow = master.update(X.loc[alike], y[alike])
    assert narrow.changes_.loc["slope", "mean"] == pytest.approx(1)
    assert "too little of the old range" in narrow.summary()


def test_too_little_is_refused(master):
    X, y = measured(6, seed=1, second=True)
    with pytest.raises(ValueError, match=r"at least 3 reference samples.*has 2 rows"):
        master.update(X[:2], y[:2])
    with pytest.raises(ValueError, match="6 rows are scans of 2"):
        master.update(X, y, replicates=[0, 0, 0, 1, 1, 1])
    with pytest.raises(ValueError, match="y is 10 in every row"):
        master.update(X, np.full(6, 10.0))
    with pytest.raises(ValueError, match="at most 1,000 rows"):
        master.update(*measured(1001, seed=1))


def test_classes_are_refused_by_name():
    X, y = measured(40, seed=0)
    classifier = bf.FunctionalClassifier(bf.Ridge(), method="discriminant").fit(X, y > 10)
    with pytest.raises(ValueError, match="does not apply to the categorical family"):
        classifier.update(X, y > 10)


def test_a_second_update_builds_on_the_first(master):
    first = master.update(*measured(4, seed=1, second=True))
    second = first.update(*measured(15, seed=3, second=True))
    assert rmse(second, *TEST) < 0.6 * rmse(first, *TEST)
    assert "fitted to 80, and already updated from 4" in second.summary()


def test_the_last_updates_rows_cannot_count_twice(moved):
    X, y = measured(10, seed=1, second=True)
    with pytest.raises(ValueError, match="already used rows 0, 1, 2, which"):
        moved.update(X[:3], y[:3])
