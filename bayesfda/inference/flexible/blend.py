"""The members' predictions of some rows, combined."""

from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array


class Blend(NamedTuple):
    """A row's variance, relative to a typical one's, grows with each member's own and with their disagreement."""

    weights: Array
    squared_error: float  # the weighted mean of the members' held-out ones, which makes the disagreement relative

    def mean(self, predictions: Array) -> Array:
        return self.weights @ predictions

    def disagreement(self, predictions: Array) -> Array:
        """Of shape (members, rows), as a root of the relative variance that it adds."""
        return np.sqrt(self.weights[:, None] / self.squared_error) * (predictions - self.mean(predictions))

    def relative_variance(self, predictions: Array, own_variances: Array) -> Array:
        return self.weights @ own_variances + np.sum(self.disagreement(predictions) ** 2, axis=0)
