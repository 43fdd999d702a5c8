"""A vector times a matrix of data, as one step of a PyTensor graph.

For `@`, Numba compiles a BLAS wrapper for each layout of the matrix, and PyTensor copies the arithmetic on either side
to run it on columns. A plain loop that its rewrites cannot enter runs as fast, and is compiled once for all products.
"""

from typing import Any

from bayesfda.inference.hierarchy.toolkit import pt, pytensor


def _summed(terms: Any, axis: int) -> Any:
    """Numba knows a copy to be contiguous. Otherwise it compiles each next step anew for a strided vector."""
    return pytensor.compile.deep_copy_op(terms.sum(axis=axis))


def _pullback(inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
    _, matrix = inputs
    [cotangent] = cotangents
    return [_summed(matrix * cotangent, axis=1), pytensor.gradient.disconnected_type()]


def _product() -> Any:
    vector = pt.dvector()
    matrix = pt.dmatrix()
    product = _summed(vector[:, None] * matrix, axis=0)
    return pytensor.OpFromGraph(
        [vector, matrix], [product], pullback=_pullback, connection_pattern=[[True], [False]], inline=False
    )


times = _product()
