"""What the speed benchmarks share. It needs only NumPy, so that the peers' environment can import it."""

import time
from collections.abc import Callable

import numpy as np


def best_time(job: Callable[[], object], budget: float = 2.0) -> float:
    """The best of at least three runs and `budget` seconds, or of fewer where one run is slow."""
    times: list[float] = []
    while (len(times) < 3 or sum(times) < budget) and sum(times) < 6 * budget:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def simulated_spectra(n: int, p: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Mixtures of 30 peaks on a drifting baseline, with white noise, and an outcome with a smooth ω and R² = 0.95."""
    t, shapes = np.linspace(0, 1, p), np.random.default_rng(0)
    peaks = np.exp(-0.5 * ((t - shapes.random((30, 1))) / shapes.uniform(0.01, 0.08, (30, 1))) ** 2)
    components = np.vstack([peaks, np.ones(p), t])
    omega = np.sin(2 * np.pi * t) + 2 * np.exp(-0.5 * ((t - 0.6) / 0.04) ** 2)
    rng = np.random.default_rng([1, seed])
    X = rng.normal(1, 0.2, (n, 32)) @ components + 0.01 * rng.normal(size=(n, p))
    noise_sd = 0.2 * np.linalg.norm(components @ omega) * np.sqrt(0.05 / 0.95)
    return X, (X @ omega + noise_sd * rng.normal(size=n)) / p
