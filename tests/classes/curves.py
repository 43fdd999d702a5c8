"""Curves of several classes, each with a peak of its own on a shared, wandering background."""

import numpy as np
import pandas as pd

T = np.linspace(0, 100, 40)
PEAKS = np.linspace(15, 85, 7)


def classes(sizes, height=1.5, seed=0):
    rng = np.random.default_rng(seed)
    places = np.repeat(np.arange(len(sizes)), sizes)
    background = rng.normal(size=(len(places), 3)) @ np.array([T**0, T / 100, np.sin(T / 20)])
    peaks = np.exp(-0.5 * ((T - PEAKS[places, None]) / 4) ** 2)
    values = background + height * peaks + 0.5 * rng.normal(size=(len(places), len(T)))
    return pd.DataFrame(values, columns=T), pd.Series(np.array(list("abcdefg"))[places], name="kind")
