"""Matérn kernels of the distance r between two curves' scores, with what their gradients need."""

from abc import ABC, abstractmethod

import numpy as np

from bayesfda.arrays import Array


class Kernel(ABC):
    """For scores that differ by δ, the gradients of the function covary as decay · I − bend · δδᵀ."""

    name: str
    length: float  # in median distances. These are long, so the function is nearly linear unless the data say otherwise

    @abstractmethod
    def __call__(self, distance: Array) -> Array:
        """k(r), which is 1 at zero."""

    @abstractmethod
    def decay(self, distance: Array) -> Array:
        """−k′(r)/r."""

    @abstractmethod
    def bend(self, distance: Array) -> Array:
        """−decay′(r)/r."""


class Matern32(Kernel):
    name = "Matérn 3/2"
    length = 5.0

    def __call__(self, distance: Array) -> Array:
        scaled = np.sqrt(3) * distance
        return (1 + scaled) * np.exp(-scaled)

    def decay(self, distance: Array) -> Array:
        return 3 * np.exp(-np.sqrt(3) * distance)

    def bend(self, distance: Array) -> Array:
        """At zero it has a pole, which δδᵀ more than cancels."""
        return np.sqrt(3) * self.decay(distance) / np.where(distance > 1e-6, distance, np.inf)


class Matern52(Kernel):
    name = "Matérn 5/2"
    length = 15.0

    def __call__(self, distance: Array) -> Array:
        scaled = np.sqrt(5) * distance
        return (1 + scaled * (1 + scaled / 3)) * np.exp(-scaled)

    def decay(self, distance: Array) -> Array:
        scaled = np.sqrt(5) * distance
        return 5 / 3 * (1 + scaled) * np.exp(-scaled)

    def bend(self, distance: Array) -> Array:
        return 25 / 3 * np.exp(-np.sqrt(5) * distance)


ROUGH = Matern32()
SMOOTH = Matern52()
KERNELS = {kernel.name: kernel for kernel in (ROUGH, SMOOTH)}
