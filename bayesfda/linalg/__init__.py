"""Matrix reductions and products."""

from bayesfda.linalg.compression import compress, stacked_factor, triangular_factor, upper_inverse, within_span
from bayesfda.linalg.reflections import Eigensystem, Splitter, independent_columns
from bayesfda.linalg.sparse_products import banded_product, diagonal, mixed_product, with_columns
from bayesfda.linalg.squaring import CrossProducts, pivoted_root, sound_cholesky

__all__ = [
    "CrossProducts",
    "Eigensystem",
    "Splitter",
    "banded_product",
    "compress",
    "diagonal",
    "independent_columns",
    "mixed_product",
    "pivoted_root",
    "sound_cholesky",
    "stacked_factor",
    "triangular_factor",
    "upper_inverse",
    "with_columns",
    "within_span",
]
