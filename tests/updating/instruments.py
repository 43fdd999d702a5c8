"""Mixtures of five bands, seen by two instruments. The outcome is the first band's amount."""

import numpy as np
import pandas as pd

GRID = np.linspace(0, 1, 30)
CENTRES = np.array([0.3, 0.15, 0.45, 0.65, 0.85])
LAB_SD = 0.1


def measured(n_rows, seed, second=False, gain=0.8, noise=0.01):
    rng = np.random.default_rng(seed)
    amounts = rng.normal(10, 1, (n_rows, len(CENTRES)))
    t = GRID + 0.01 * second
    curves = amounts @ np.exp(-(((t - CENTRES[:, None]) / 0.1) ** 2) / 2)
    if second:
        curves = gain * curves + np.sin(9 * GRID)
    curves += rng.normal(0, noise, curves.shape)
    return pd.DataFrame(curves, columns=GRID), pd.Series(amounts[:, 0] + rng.normal(0, LAB_SD, n_rows), name="fat")


def rmse(fit, X, y):
    return float(np.sqrt(np.mean((fit.predict(X) - y) ** 2)))
