"""The false alarms and the power of `relevance()`, beside mgcv's test at 5% on the same outcomes."""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bayesfda as bf

HERE = Path(__file__).parent
NULL_RUNS, RUNS = 300, 60
SIGNAL = 9  # the effect's sum of squares over the noise variance, which leaves about half the power


def curve_sets(rng):
    dti = pd.read_csv(HERE.parent / "data" / "dti.csv").query("visit == 1").filter(like="cca_").dropna()
    weeks = np.arange(37)
    exposures = rng.normal(size=(300, 37)) @ np.linalg.cholesky(0.85 ** np.abs(weeks[:, None] - weeks)).T
    return {"DTI": dti.to_numpy(), "Gasoline": bf.load_gasoline()[0].to_numpy()[:, ::2], "Weekly exposures": exposures}


def shapes(t):
    def peak(centre):
        return np.exp(-0.5 * ((t - centre) / 0.02) ** 2)

    window = (t > 0.55) & (t < 0.7)
    return {"level": t**0, "slope": t - 0.5, "wave": np.sin(7 * t), "peaks": peak(0.25) - peak(0.45), "window": window}


def outcomes(X, rng):
    """One column a simulation, labelled by the shape of its ω."""
    blocks = {"none": rng.normal(size=(len(X), NULL_RUNS))}
    for name, omega in shapes(np.linspace(0, 1, X.shape[1])).items():
        signal = (X - X.mean(axis=0)) @ omega
        blocks[name] = np.sqrt(SIGNAL) * signal[:, None] / np.linalg.norm(signal) + rng.normal(size=(len(X), RUNS))
    return pd.concat({name: pd.DataFrame(block) for name, block in blocks.items()}, axis=1)


def mgcv_rejects(rscript, X, Y):
    with TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("curves.txt", "outcomes.txt")]
        np.savetxt(files[0], X)
        np.savetxt(files[1], Y)
        printed = subprocess.run([rscript, HERE / "relevance.R", *files], capture_output=True, check=True).stdout
    return np.array(printed.split(), dtype=float) < 0.05


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    rscript, rng = parser.parse_args().rscript, np.random.default_rng(5)
    for name, X in curve_sets(rng).items():
        Y = outcomes(X, rng)
        ours = [bf.FunctionalRegressor().fit(X, y).relevance()["matters"] for y in Y.to_numpy().T]
        verdicts = pd.DataFrame({"bayesfda": ours, "mgcv": mgcv_rejects(rscript, X, Y)}, Y.columns)
        print(name, verdicts.groupby(level=0, sort=False).mean().T.round(3), sep="\n", flush=True)
