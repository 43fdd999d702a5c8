"""Cross-validation of all folds at once, against refitting each."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

import bayesfda as bf
from bayesfda.inputs.partitions import assign_folds
from bayesfda.models.directions import pls_path
from bayesfda.models.folds import RowFolds, SquaredFolds
from bayesfda.models.term_data import TermData
from tests.support import fit

COUNT = 5


def term_data(n, p, faintest, rare_category=False):
    """Weighted curves whose directions fall to `faintest`, on a high level, with one covariate."""
    rng = np.random.default_rng(0)
    curves = 30 + rng.normal(size=(n, p)) * np.geomspace(1, faintest, p) @ np.linalg.qr(rng.normal(size=(p, p))).Q
    covariate = np.arange(n) == 0 if rare_category else rng.normal(size=n)
    y = curves @ rng.normal(size=p) + covariate + 0.1 * rng.normal(size=n)
    sample = fit(bf.Ridge(), np.c_[covariate, curves], y, rng.uniform(0.5, 2, n))._fit.training.sample
    return TermData(sample.take(slice(None)), slice(0, 2), slice(2, p + 2))


def plain_folds(data):
    sample = data.sample
    rows = np.c_[sample.features, sample.outcome] * np.sqrt(sample.weights)[:, None]
    folds = assign_folds(sample.units, 10, sample.outcome)
    for fold in range(10):
        train = folds != fold
        rest = rows[:, 2:] - rows[:, :2] @ np.linalg.lstsq(rows[train, :2], rows[train, 2:])[0]
        yield rest[train], rest[~train]


def plain_pls_errors(train, test):
    mirrored = np.r_[train, -train]  # scikit-learn centres the rows, which then changes nothing
    fits = [PLSRegression(count + 1, scale=False).fit(mirrored[:, :-1], mirrored[:, -1]) for count in range(COUNT)]
    return [np.sum((test[:, -1] - each.predict(test[:, :-1])) ** 2) for each in fits]


CASES = {
    "tall": (SquaredFolds, 200, 8, 0.1),
    "tall and ill-conditioned": (RowFolds, 200, 12, 1e-9),
    "tall, with a category that one training part lacks": (RowFolds, 200, 8, 0.1, True),
    "wide": (RowFolds, 20, 60, 0.1),
    "wide and ill-conditioned": (RowFolds, 20, 60, 1e-20),
}


@pytest.mark.parametrize("case", CASES)
def test_the_held_out_errors_of_pls_are_those_of_refitting(case):
    kind, *arguments = CASES[case]
    data = term_data(*arguments)
    folds = data.folds(any_axes=True)
    errors = folds.squared_errors(pls_path(folds, COUNT, data.residuals.covariance_bound).coefficients)
    assert type(folds) is kind
    assert errors == pytest.approx(np.sum([plain_pls_errors(*fold) for fold in plain_folds(data)], axis=0))


@pytest.mark.parametrize("case", CASES)
def test_each_part_has_the_cross_products_of_its_rows(case):
    data = term_data(*CASES[case][1:])
    for found, expected in zip(data.folds(), plain_folds(data), strict=True):
        for part, rows in zip(found, expected, strict=True):
            joined = np.c_[part.curves, part.outcome]
            np.testing.assert_allclose(joined.T @ joined, rows.T @ rows, rtol=1e-8, atol=1e-8)


def test_the_folds_compress_the_sample_as_it_would_itself():
    data = term_data(200, 8, 0.1)
    data.folds()
    assert "compressed" in vars(data.sample)
    np.testing.assert_allclose(data.sample.compressed, data.sample.take(slice(None)).compressed, atol=1e-8)
