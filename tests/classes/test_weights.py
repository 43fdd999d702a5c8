from numpy.testing import assert_allclose
from sklearn.utils.class_weight import compute_sample_weight

import bayesfda as bf
from tests.classes.curves import classes


def test_balancing_weights_equal_the_shares_whatever_their_scale():
    X, y = classes([31, 17, 9])
    weights = compute_sample_weight("balanced", y)
    fit, scaled = (bf.FunctionalClassifier(bf.Ridge()).fit(X, y, scale * weights) for scale in (1, 1000))
    assert_allclose(fit._fit.posterior.densities.shares, 1 / 3)
    assert_allclose(scaled.predict_proba(X), fit.predict_proba(X), atol=1e-6)
    assert_allclose(scaled.coefficient()["sd"], fit.coefficient()["sd"], rtol=1e-5)
