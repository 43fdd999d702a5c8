"""Slice sampling of one number."""

from collections.abc import Callable

import numpy as np


def sliced(density: Callable[[float], float], value: float, width: float, rng: np.random.Generator) -> float:
    """A slice-sampling step that shrinks one randomly placed interval."""
    level = density(value) - rng.exponential()
    low = value - width * rng.random()
    high = low + width
    while density(tried := rng.uniform(low, high)) < level:
        if tried < value:
            low = tried
        else:
            high = tried
    return tried
