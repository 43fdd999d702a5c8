"""What `save` must compute, by its quick routes and by the obvious ones."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.assessment import held_out
from bayesfda.assessment.units import units_of
from bayesfda.inference.exact import folds, search
from bayesfda.inference.exact.criteria import CRITERIA, LambdaChoice
from bayesfda.inference.exact.path import solved_along

R = bf.FunctionalRegressor
SPLINE = bf.PSpline(n_basis=8)


def study(n_rows, n_subjects):
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(n_rows, 24)).cumsum(axis=1)
    table = pd.DataFrame(curves, columns=[f"{name}_{point}" for name in "ab" for point in range(12)])
    table = table.assign(subject=rng.integers(n_subjects, size=n_rows), time=rng.normal(size=n_rows))
    intercepts, slopes = rng.normal(size=(2, n_subjects))[:, table["subject"]]
    y = curves @ np.sin(np.arange(24) / 2) / 4 + intercepts + slopes * table["time"] / 2 + rng.normal(size=n_rows)
    return table, y


@pytest.mark.parametrize(("n_rows", "n_subjects"), [(20, 5), (700, 320)])
def test_criteria_along_a_path_are_those_of_each_point(n_rows, n_subjects):
    terms = [bf.Curve("a_"), bf.Curve("b_"), bf.Group("subject")]
    fit = R(SPLINE, terms=terms, smoothing="reml").fit(*study(n_rows, n_subjects))._fit
    form = fit.solution.form
    assert bool(form.levels) == (n_subjects > 100)
    index = form.index_of("a")
    choice = LambdaChoice(form, fit.design, fit.training.sample, fit.reml_point, index)
    parts = search.along(fit.reml_point, index, np.linspace(-15, 15, 7))
    (path,) = solved_along(form, parts, index)
    points = [conditional for _, conditional in parts.solved(form)]
    for name, criterion in CRITERIA.items():
        expected = np.concatenate([criterion(point, choice) for point in points])
        np.testing.assert_allclose(criterion(path, choice), expected, rtol=1e-5, err_msg=name)


def quick_and_refitted(monkeypatch, fit):
    units = units_of(fit).in_folds(fit.observed.outcome)
    quick = held_out.held_out(fit, units)
    fit.memory.clear()
    monkeypatch.setattr(folds, "MANY_ROWS", np.inf)
    refitted = held_out.held_out(fit, units)
    assert refitted.n_refits == 10
    return quick, refitted


def test_folds_at_a_given_lambda_are_those_of_refits(monkeypatch):
    table, y = study(3000, 5)
    estimator = R(bf.Ridge(standardize=False), terms=[bf.Curve("a_"), bf.Offset("time")], smoothing=30.0)
    fit = estimator.fit(table, y, sample_weight=1 + np.arange(len(y)) % 3)._fit
    quick, refitted = quick_and_refitted(monkeypatch, fit)
    assert quick.n_refits == 0
    for name, values in vars(refitted.scores).items():
        np.testing.assert_allclose(getattr(quick.scores, name), values, atol=1e-7, err_msg=name)


@pytest.mark.slow
def test_folds_of_a_large_group_are_near_those_of_refits(monkeypatch):
    table, y = study(1500, 400)
    estimator = R(SPLINE, terms=[bf.Curve("a_"), bf.Group("subject", slope="time")])
    fit = estimator.fit(table, y, sample_weight=1 + np.arange(len(y)) % 3)._fit
    quick, refitted = quick_and_refitted(monkeypatch, fit)
    assert quick.n_refits <= 3
    np.testing.assert_allclose(quick.scores.mean, refitted.scores.mean, atol=0.03 * fit.noise_sd)
    np.testing.assert_allclose(quick.scores.pit, refitted.scores.pit, atol=0.01)
    assert quick.scores.log_density.sum() == pytest.approx(refitted.scores.log_density.sum(), abs=0.5)


def test_a_fold_that_holds_one_of_a_few_levels_is_refitted():
    table, y = study(1000, 4)
    fit = R(SPLINE, terms=[bf.Curve("a_"), bf.Group("subject")]).fit(table, y)._fit
    assert held_out.held_out(fit, units_of(fit).in_folds(y)).n_refits == 4


def test_saving_refits_no_batch_again_as_a_fold(monkeypatch, tmp_path):
    table, y = study(60, 1)
    batches = np.arange(60) % 12
    estimator = R(SPLINE, terms=[bf.Curve("a_")], smoothing="reml").fit(table, y)
    folded = units_of(estimator._fit, batches).in_folds(y)
    alone = held_out.held_out(estimator._fit, folded).scores
    estimator._fit.memory.clear()

    sizes = []
    refitted = held_out._refitted
    monkeypatch.setattr(held_out, "_refitted", lambda *given: sizes.append(len(given[-1])) or refitted(*given))
    estimator.save(tmp_path / "model.nc", groups=batches)
    assert (sizes.count(5), sizes.count(10)) == (12, 2)
    saved = held_out.held_out(bf.load(tmp_path / "model.nc")._fit, folded).scores
    np.testing.assert_array_equal(saved.log_density, alone.log_density)
