"""How λ is treated."""

from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, Self

from bayesfda.messages import listing

CRITERION_NAMES = ("reml", "gcv", "mise", "loo")


@dataclass(frozen=True, repr=False)
class Smoothing:
    """λ is chosen by a `criterion`, or is given as a `strength`. With neither, it is integrated out."""

    criterion: str | None = None
    strength: float | None = None

    @classmethod
    def parse(cls, option: Any) -> Self:
        names = ("bayes", *CRITERION_NAMES)
        if isinstance(option, str) and option in names:
            return cls(criterion=None if option == "bayes" else option)
        if isinstance(option, Real) and not isinstance(option, bool) and 0 <= float(option) < inf:
            return cls(strength=float(option))
        raise ValueError(f"smoothing must be one of {listing(names)} or a number λ ≥ 0, not {option!r}.")

    @property
    def is_given(self) -> bool:
        return self.strength is not None

    @property
    def is_integrated(self) -> bool:
        return self.criterion is None and self.strength is None

    def __repr__(self) -> str:
        """As users write it."""
        return f"{self.strength:g}" if self.is_given else repr(self.criterion or "bayes")
