import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesfda as bf
from tests.classes.curves import PEAKS, classes

X, y = classes([30, 20, 10])
NEW, NEW_Y = classes([150, 100, 50], seed=1)


def discriminant(model=None, **options):
    return bf.FunctionalClassifier(model or bf.PSpline(15), method="discriminant", **options)


@pytest.fixture(scope="module")
def fit():
    return bf.FunctionalClassifier().fit(X, y)


@parametrize_with_checks([bf.FunctionalClassifier(bf.Ridge(), method="discriminant")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_unbalanced_classes_get_honest_probabilities(fit):
    validation = fit.validate(NEW, NEW_Y)
    assert validation.balanced_accuracy > 0.9
    assert validation.predictions["probability"].mean() == pytest.approx(validation.accuracy, abs=0.04)


def test_each_class_has_a_positive_region_on_its_own_peak(fit):
    regions = fit.regions().query("sign > 0")
    for label, peak in zip(fit.classes_, PEAKS, strict=False):
        own = regions[regions["class"] == label]
        assert ((own["start"] <= peak) & (peak <= own["stop"])).any()
        assert fit.effect(peak - 4, peak + 4).loc[label, "lower"] > 0


def test_the_figures_are_those_of_scikit_learn(fit):
    validation = fit.validate(NEW, NEW_Y)
    probabilities = fit.predict_proba(NEW)
    assert validation.figures.to_dict() == pytest.approx(
        {
            "accuracy": fit.score(NEW, NEW_Y),
            "balanced_accuracy": metrics.balanced_accuracy_score(NEW_Y, fit.predict(NEW)),
            "auc": metrics.roc_auc_score(NEW_Y, probabilities, multi_class="ovr"),
            "log_loss": metrics.log_loss(NEW_Y, probabilities),
            "brier": metrics.brier_score_loss(NEW_Y, probabilities),
        }
    )
    assert_array_equal(validation.confusion, metrics.confusion_matrix(NEW_Y, fit.predict(NEW)))
    assert np.isnan(fit.validate(NEW[:5], NEW_Y[:5]).auc)


def test_held_out_scores_are_those_of_fits_without_the_group():
    days = np.arange(60) % 3
    fit = discriminant().fit(X, y)
    validation = fit.validate(groups=days)
    without = discriminant().fit(X[days != 0], y[days != 0])
    assert_allclose(validation.probabilities[days == 0], without.predict_proba(X[days == 0]), atol=1e-6)
    assert fit.loo(days).elpd == pytest.approx(-60 * validation.log_loss)


@pytest.mark.parametrize("sizes", [[4] * 7, [20, 20], [30, 10, 5]])
def test_pure_noise_gets_little_more_than_the_shares(sizes):
    new, new_labels = classes(10 * np.array(sizes), height=0, seed=99)
    fits = [discriminant(bf.Ridge()).fit(*classes(sizes, height=0, seed=seed)) for seed in range(12)]
    loss = np.mean([metrics.log_loss(new_labels, fit.predict_proba(new)) for fit in fits])
    shares = np.array(sizes) / sum(sizes)
    assert loss < -shares @ np.log(shares) + 0.06


def test_scans_of_noise_do_not_vouch_for_each_other():
    curves, labels = classes([10, 10, 10], height=0)
    sample = np.repeat(np.arange(30), 3)
    scans = curves.to_numpy()[sample] + 1e-3 * np.random.default_rng(0).normal(size=(90, 40))
    fit = discriminant(bf.Ridge()).fit(scans, labels.to_numpy()[sample])
    assert "30 samples" in fit.summary()
    assert fit.validate().log_loss > 0.95 * np.log(3)
    assert fit.predict_proba(scans).max() < 0.8


@pytest.mark.parametrize("named_by_class", [False, True])
def test_seven_small_and_distinct_classes_are_not_taken_for_replicates(named_by_class):
    curves, labels = classes([3] * 7, height=30)
    fit = bf.FunctionalClassifier().fit(curves.set_axis(labels) if named_by_class else curves, labels.to_numpy())
    assert "Replicates" not in fit.summary()
    assert fit.score(*classes([10] * 7, height=30, seed=1)) == 1


def test_classes_of_one_and_two_rows_are_predicted_and_remarked_on():
    fit = discriminant().fit(*classes([12, 12, 2, 1], height=8))
    assert fit.validate(*classes([20] * 4, height=8, seed=1)).balanced_accuracy > 0.9
    assert "one distinct curve of 'd'" in " ".join(fit.summary().split())
    held_out = fit.validate()
    assert held_out.confusion.loc["d", "d"] == 0
    assert_allclose(held_out.probabilities.sum(axis=1), 1)
    assert held_out.log_loss < 0.4


@pytest.mark.parametrize(
    "labels",
    [y.astype("category"), y.astype("string"), y.map({"a": -1, "b": 5, "c": 7}), y.map({"a": 1.0, "b": 2, "c": 3})],
)
def test_labels_of_any_type_give_the_same_fit(labels):
    fit = discriminant().fit(X, labels)
    assert_array_equal(fit.predict_proba(NEW), discriminant().fit(X, y).predict_proba(NEW))
    assert list(fit.coefficient()["class"]) == sorted(set(labels))


def test_two_classes_have_one_function_and_compare_with_a_logistic_fit():
    fits = {
        "discriminant": discriminant().fit(X, y == "a"),
        "logistic": bf.FunctionalClassifier(bf.PSpline(15), engine="laplace", random_state=0).fit(X, y == "a"),
    }
    assert fits["discriminant"].predict(NEW).dtype == bool
    assert np.corrcoef([fit.coefficient()["mean"] for fit in fits.values()])[0, 1] > 0.9
    table = bf.compare(fits, test=(NEW, NEW_Y == "a"))
    for name, fit in fits.items():
        validation = fit.validate(NEW, NEW_Y == "a")
        assert table.loc[name, "accuracy"] == validation.accuracy > 0.9
        assert validation.brier == pytest.approx(metrics.brier_score_loss(NEW_Y == "a", fit.predict_proba(NEW)[:, 1]))
        assert "rpd" not in repr(validation)


def test_weights_move_the_shares_and_count_in_the_scores():
    weights = np.where(y == "c", 6, 1)
    noise = classes([30, 20, 10], height=0)[0]
    fit = discriminant().fit(noise, y, weights)
    assert fit.predict_proba(NEW).mean(axis=0)[2] > 0.4
    assert list(fit.validate().confusion.sum(axis=1)) == [30, 20, 60]


def test_a_whole_study_is_fitted_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.concat([X.add_prefix("a_"), pd.DataFrame(rng.normal(size=(60, 8))).add_prefix("b_")], axis=1)
    table = table.assign(age=rng.normal(size=60), site=np.arange(60) % 5)
    table.iloc[::7, 3:9] = np.nan
    curve = bf.Curve("a_", bf.PSpline(15), missing="impute", preprocess=[bf.SavitzkyGolay(5)])
    fit = bf.FunctionalClassifier(terms=[curve, bf.Curve("b_", bf.Ridge()), "age", bf.Group("site")]).fit(table, y)
    assert "one site at a time" in fit.validate().held_out
    assert fit.validate().accuracy > 0.85
    assert set(fit.regions("a")["class"]) == {"a", "b", "c"}

    fit.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert_array_equal(loaded.predict_proba(table), fit.predict_proba(table))
    assert loaded.validate().probabilities.equals(fit.validate().probabilities)
    assert loaded.coefficient("a").equals(fit.coefficient("a"))
    assert loaded.group_effects_.equals(fit.group_effects_)
    assert loaded.to_arviz().equals(fit.to_arviz())
    assert loaded.summary() == fit.summary()
    assert loaded.loo().p == fit.loo().p


def test_a_gap_over_the_peaks_makes_a_prediction_less_sure():
    fit = discriminant(terms=[bf.Curve(missing="impute")]).fit(*classes([20, 20, 20], height=4))
    new, labels = classes([40, 40, 40], height=4, seed=1)
    new.iloc[:, 2:20] = np.nan
    rows = fit.validate(new, labels).predictions
    assert rows["probability"].mean() < np.mean(rows["observed"] == rows["predicted"]) + 0.2


def test_classes_are_drawn_with_their_probabilities(fit):
    drawn = fit.predict_draws(NEW[::20]).to_numpy().reshape(4000, -1, 1)
    assert_allclose((drawn == np.arange(3)).mean(axis=0), fit.predict_proba(NEW[::20]), atol=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lda"}, "method must be one of"),
        ({"method": "logistic"}, "use the discriminant method"),
        ({"model": bf.PLS(2)}, "chosen with y"),
        ({"model": bf.Sparse()}, "sparse model"),
        ({"engine": "laplace"}, "closed form"),
        ({"priors": {"intercept": None}}, "priors does not apply"),
        ({"smoothing": "gcv"}, "joint evidence"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bf.FunctionalClassifier(**options).fit(X, y)


def test_an_offset_is_refused():
    with pytest.raises(ValueError, match="Offset does not apply"):
        discriminant(terms=[bf.Curve(), bf.Offset("known")]).fit(X.assign(known=np.arange(60.0)), y)


def test_outcomes_that_cannot_be_classified_are_refused():
    with pytest.raises(ValueError, match="continuous"):
        discriminant().fit(X, X[0.0])
    with pytest.raises(ValueError, match="Each class is a single sample"):
        discriminant().fit(X, np.arange(60))
    with pytest.raises(ValueError, match="zero for all of the class 'c'"):
        discriminant().fit(X, y, y != "c")


def test_calls_about_one_regression_say_where_to_turn(fit):
    calls = [fit.criteria, fit.shrinkage, fit.frequentist, fit.relevance, fit.to_pymc, lambda: fit.prior_predictive(X)]
    plots = [bf.plot_signs, bf.plot_criteria, bf.plot_path, bf.plot_shrinkage]
    for call in [*calls, *(lambda plot=plot: plot(fit) for plot in plots), lambda: bf.compare_coefficients({"": fit})]:
        with pytest.raises(ValueError, match=r"fit\.discriminant\("):
            call()
    with pytest.raises(ValueError, match="no intervals"):
        fit.predict_interval(X)
    assert fit.discriminant("a").relevance()["matters"]
