import numpy as np
import pytest

from bayesfda.linalg import Splitter, banded_product, compress

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("n", [3, 50, 30_000])
def test_compression_keeps_the_weighted_cross_products(n):
    rows, weights = RNG.normal(size=(n, 9)), RNG.uniform(0.5, 2, n)
    factor = compress(rows[:, :-1], rows[:, -1], weights)
    assert len(factor) == min(n, 9)
    assert factor.T @ factor == pytest.approx(rows.T @ (weights[:, None] * rows))


def test_a_splitter_gives_the_least_squares_residual():
    basis, columns = RNG.normal(size=(20, 3)), RNG.normal(size=(20, 5))
    _, outside = Splitter(basis)(columns)
    residual = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    assert outside.T @ outside == pytest.approx(residual.T @ residual)


def test_the_banded_product_equals_the_plain_one():
    rows, matrix = RNG.normal(size=(3000, 100)), np.triu(np.tril(RNG.normal(size=(100, 30))), -12)
    matrix[:, 8:16] = 0  # splines inside a cut-out region
    out = np.full((3000, 30), np.nan)
    banded_product(rows, matrix, out)
    np.testing.assert_allclose(out, rows @ matrix, atol=1e-12)
