import numpy as np
import pytest
from scipy import stats

from bayesfda.inference.exact.student import StudentMixture


@pytest.mark.parametrize("dof", [3, 20, 50_000])
@pytest.mark.parametrize("probability", [1e-4, 0.025, 0.5, 0.995])
def test_quantiles_of_lopsided_mixtures_match_scipy(dof, probability):
    rng = np.random.default_rng(0)
    weights, centres, scales = (
        rng.dirichlet(np.full(6, 0.5)),
        10 * rng.normal(size=(200, 6)),
        np.exp(2 * rng.normal(size=(200, 6))),
    )
    mixture, parts = StudentMixture(weights, centres, scales, dof), stats.t(dof, centres, scales)
    quantile = mixture.quantile(probability)
    assert parts.cdf(quantile[:, None]) @ weights == pytest.approx(probability, abs=2e-7)
    assert mixture.log_density(quantile) == pytest.approx(np.log(parts.pdf(quantile[:, None]) @ weights))
