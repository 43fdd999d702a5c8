"""Gasoline samples that were scanned several times."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import bayesfda as bf

SPECTRA, OCTANE = bf.load_gasoline()


class Scans(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    sample: np.ndarray

    @property
    def labelled(self):
        return self.X.set_axis([f"s{each}" for each in self.sample])

    def with_column(self, name):
        return self.X.assign(**{name: self.sample})


def scanned(samples, noise=1e-4, scans=3, seed=0, step=2):
    """White noise, and a repacking that moves each scan's level and slope by a few times as much."""
    rng, sample = np.random.default_rng(seed), np.repeat(samples, scans)
    X = SPECTRA.iloc[sample, ::step].reset_index(drop=True)
    lines = rng.normal(size=(len(X), 2)) @ np.vander(np.linspace(-1, 1, X.shape[1]), 2).T
    return Scans(X + noise * (rng.normal(size=X.shape) + 2 * lines), OCTANE.to_numpy()[sample], sample)


def found(fit):
    """The code of each row's sample."""
    replicates = fit._fit.observed.replicates
    return np.arange(len(fit._fit.observed.outcome)) if replicates is None else replicates.codes


def assert_samples(fit, labels):
    np.testing.assert_array_equal(found(fit), pd.factorize(np.asarray(labels))[0])
