"""Pin down flat directions of ω that the curves cannot see."""

from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.models.base import Basis, Prior
from bayesfda.models.term_data import TermData


def is_row_centred(curves: Array) -> bool:
    """Whether every curve has the same sum, as after SNV or MSC, to within the rounding of a saved file."""

    def centred(rows: Array) -> bool:
        return bool(rows.sum(axis=1).var() < 1e-4 * np.mean((rows[1:] - rows[0]) ** 2) * rows.shape[1] / 2)

    return centred(curves[:16]) and centred(curves)


def constrained(prior: Prior, basis: Basis, data: TermData, row_centred: bool) -> Prior:
    """The prior with ω held orthogonal to each flat direction that leaves the predictions unchanged.

    Under trapezoid weights, row-centred curves see the constant in ω through their two end points only, which is
    no better. A model without a penalty has only that constant constrained; any other gap makes it improper.
    """
    if basis.shapes is None or not prior.flat.size:
        return prior
    if row_centred:
        shapes = basis.shapes @ prior.flat
        constant = np.linalg.lstsq(shapes, np.ones(len(shapes)))[0]
        if np.abs(shapes @ constant - 1).max() < 1e-8:
            note = "The curves are row-centred, so the level of ω is not identified. Its mean is constrained to zero."
            prior = _without(prior, basis.shapes, constant[:, None], note)
    if prior.rungs and prior.flat.size and data.dof > prior.flat.shape[1]:
        curves = data.residuals.curves
        scores, sizes, directions = np.linalg.svd(curves @ prior.flat, full_matrices=False)
        rounding = 1e-9 * np.linalg.norm(curves)
        if (unseen := sizes < rounding).any():
            note = f"The curves do not identify {unseen.sum()} unpenalized direction(s) of ω, constrained to zero."
            prior = _without(prior, basis.shapes, directions[unseen].T, note)
        if np.linalg.norm(curves - scores[:, ~unseen] @ (scores[:, ~unseen].T @ curves)) < rounding:
            note = (
                "The curves vary only along unpenalized directions, so the penalized part of ω is constrained to zero."
            )
            prior = replace(prior, dictionary=None, rungs=(), shaping_lambda=np.inf, notes=(*prior.notes, note))
    return prior


def _without(prior: Prior, shapes: Array, combinations: Array, note: str) -> Prior:
    """Remove the directions `prior.flat @ combinations`, and their part in every other direction."""
    removed = prior.flat @ combinations
    projection = np.eye(len(removed)) - removed @ np.linalg.lstsq(shapes @ removed, shapes)[0]
    others = np.linalg.qr(combinations, mode="complete").Q[:, combinations.shape[1] :]
    dictionary = projection @ prior.dictionary if prior.rungs else None
    return replace(prior, flat=projection @ prior.flat @ others, dictionary=dictionary, notes=(*prior.notes, note))
