import numpy as np
import pytest
from scipy import sparse

from bayesfda.inference.form.canonical import Block, SquaredBlock
from bayesfda.linalg import Splitter, banded_product, compress, mixed_product, with_columns
from bayesfda.linalg.compression import _by_cholesky

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("n", [3, 50, 30_000])
def test_compression_keeps_the_weighted_cross_products(n):
    rows, weights = RNG.normal(size=(n, 9)), RNG.uniform(0.5, 2, n)
    rows[:, 0] = 1
    factor = compress(rows[:, :-1], rows[:, -1], weights)
    assert len(factor) == min(n, 9)
    assert factor.T @ factor == pytest.approx(rows.T @ (weights[:, None] * rows))


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-8])
def test_compression_keeps_least_squares_accurate_at_any_conditioning(noise):
    curves = 50 + RNG.normal(size=(4000, 3)) @ RNG.normal(size=(3, 40)) + noise * RNG.normal(size=(4000, 40))
    features, outcome = np.c_[np.ones(4000), curves], RNG.normal(size=4000)
    factor = compress(features, outcome, np.ones(4000))
    expected = np.linalg.lstsq(curves - curves.mean(axis=0), outcome)[0]
    found = np.linalg.solve(factor[:-1, :-1], factor[:-1, -1])[1:]
    assert np.abs(found - expected).max() < max(1e-7, 1e-12 / noise) * np.abs(expected).max()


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


def test_a_sparse_matrix_with_dense_columns_multiplies_as_a_dense_one():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 500))
    columns = rng.normal(size=(500, 50))
    bands = sparse.csc_array(np.eye(500) - np.eye(500, k=2))
    found = mixed_product(rows, with_columns(bands, columns))
    np.testing.assert_allclose(found, rows @ np.c_[bands.toarray(), columns], atol=1e-10)


def test_rows_sorted_by_a_level_still_take_the_quick_route():
    rng = np.random.default_rng(0)
    levels = np.eye(40)[np.arange(8000) // 200]
    features = np.column_stack([np.ones(8000), levels[:, 1:]])
    outcome = rng.normal(size=8000)
    factor = _by_cholesky(features, outcome, np.ones(8000))
    rows = np.column_stack([features, outcome])
    np.testing.assert_allclose(factor.T @ factor, rows.T @ rows, atol=1e-8)


@pytest.mark.parametrize("shape", [(70, 120), (150, 60)])
def test_a_squared_block_has_the_singular_vectors_of_its_design(shape):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(shape[0], 50)) @ rng.normal(size=(50, shape[1]))
    outcome = rng.normal(size=shape[0])
    block = Block.quickly(design, outcome, len(outcome))
    inside = rng.normal(size=block.canonical.size)
    inside[50:] = 0  # any further directions are rounding
    assert isinstance(block, SquaredBlock)
    np.testing.assert_allclose(block.left * block.canonical.singular @ block.right.T, design, atol=1e-9)
    np.testing.assert_allclose(block.canonical.singular[:50], np.linalg.svdvals(design)[:50])
    np.testing.assert_allclose(block.canonical.projected[:50], outcome @ block.left[:, :50], atol=1e-9)
    np.testing.assert_allclose(block.combined(inside), block.right @ inside, atol=1e-9)
