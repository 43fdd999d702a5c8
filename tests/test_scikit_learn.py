import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesfda as bf
from tests.support import fit, simulate, study

X, y = simulate(60, 30)


def exemptions(estimator):
    reason = "The check has four distinct rows, which leave a flat component's posterior without a variance."
    names = ["check_sample_weights_shape", "check_sample_weights_not_overwritten"]
    return dict.fromkeys(names, reason) if isinstance(estimator.model, bf.PLS) else {}


ESTIMATORS = [bf.FunctionalRegressor(model) for model in (None, bf.Ridge(), bf.PSpline(), bf.PLS())]


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exemptions)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_takes_the_grid_as_an_option():
    pipeline = make_pipeline(StandardScaler(), bf.FunctionalRegressor(grid=np.linspace(900, 1000, 30))).fit(X, y)
    assert pipeline.score(X, y) > 0.85
    assert pipeline[-1].coefficient()["t"][0] == 900


def test_grid_search_reaches_the_models_options():
    rough = X @ np.sin(np.arange(30))
    search = GridSearchCV(bf.FunctionalRegressor(bf.Spline()), {"model__n_basis": [4, 25]}).fit(X, rough)
    assert search.best_params_ == {"model__n_basis": 25}


def test_a_fit_survives_pickling_and_later_changes_to_its_options():
    fitted = fit(bf.PLS(3), X, y)
    expected, twin = fit(bf.PLS(3), X, y).predict_interval(X), pickle.loads(pickle.dumps(fitted))
    fitted.set_params(model__n_components=1)
    assert twin.predict_interval(X).equals(expected)
    assert fitted.predict_interval(X).equals(expected)


def test_terms_work_in_cross_validation():
    table = study()
    terms = [bf.Curve("a_", preprocess=[bf.SavitzkyGolay(5)]), bf.Curve("b_", bf.Ridge()), "sex", bf.Group("subject")]
    estimator = clone(bf.FunctionalRegressor(bf.PSpline(8), terms=terms, smoothing="reml"))
    scores = cross_val_score(
        estimator, table, table["y"], groups=table["subject"], cv=GroupKFold(3), error_score="raise"
    )
    assert scores.mean() > 0.3


def test_an_unfitted_estimator_says_so():
    with pytest.raises(ValueError, match="not fitted"):
        bf.FunctionalRegressor().coefficient()


@pytest.mark.parametrize("estimator", [bf.FunctionalRegressor, bf.FunctionalClassifier])
def test_the_tags_allow_nan_under_imputation_only(estimator):
    assert get_tags(estimator(terms=[bf.Curve(missing="impute")])).input_tags.allow_nan
    assert not get_tags(estimator()).input_tags.allow_nan
