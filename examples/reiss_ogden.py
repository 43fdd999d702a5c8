"""A study in the style of Reiss and Ogden (2007): real spectra, a known ω, and every model and criterion.

Each replicate fits 45 of the 60 gasoline spectra and predicts the rest. `Flat` is absent, being improper here.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import bayesfda as bf

CRITERIA = ["bayes", "reml", "gcv", "mise", "loo"]
METHODS = {
    "Averaged": (bf.Averaged(), "bayes"),
    "Spline": (bf.Spline(), "bayes"),
    "PCR": (bf.PCR(), "bayes"),
    "PLS": (bf.PLS(), "bayes"),
    "FPCR": (bf.FPCR(smooth=None), "bayes"),
    "FPLS": (bf.FPLS(smooth=None), "bayes"),
    **{
        f"{name}, {label}": (model(smooth="components"), smoothing)
        for name, model in (("FPCR_C", bf.FPCR), ("FPLS_C", bf.FPLS))
        for label, smoothing in (("cv", "loo"), ("gcv", "gcv"))
    },
    **{
        f"{name}, {criterion}": (model, criterion)
        for name, model in (
            ("Ridge", bf.Ridge()),
            ("PSpline", bf.PSpline()),
            ("FPCR_R", bf.FPCR()),
            ("FPLS_R", bf.FPLS()),
        )
        for criterion in CRITERIA
    },
}
COLOURS = {"smooth": "#1b5e9b", "bumpy": "#d55e00"}
FILLS = {0.9: "full", 0.6: "none"}  # of the markers, by R²


def truths(t: np.ndarray) -> dict[str, np.ndarray]:
    bumps = np.exp(-0.5 * ((t - np.array([[0.3], [0.42], [0.62], [0.85]])) / 0.02) ** 2)
    return {
        "smooth": np.sin(1.5 * np.pi * t) + np.sin(4 * np.pi * t) / 2,
        "bumpy": np.array([1, -1, 1.5, -0.7]) @ bumps,
    }


def study(replicates: int) -> pd.DataFrame:
    """Errors are relative: to ω's mean square, and to the variance of the noise-free outcome."""
    X = bf.load_gasoline()[0].to_numpy()
    rng = np.random.default_rng(0)
    rows = []
    for (shape, omega), r2, _ in product(truths(np.linspace(0, 1, X.shape[1])).items(), FILLS, range(replicates)):
        signal = X @ omega
        train = rng.permutation(len(X)) < 45
        y = signal + rng.normal(size=len(X)) * signal.std() * np.sqrt(1 / r2 - 1)
        for name, (model, smoothing) in METHODS.items():
            fit = bf.FunctionalRegressor(model, quadrature="sum", smoothing=smoothing).fit(X[train], y[train])
            bands = fit.coefficient()
            scores = {
                "ω error": np.mean((fit.coef_ - omega) ** 2) / np.mean(omega**2),
                "prediction error": np.mean((fit.predict(X[~train]) - signal[~train]) ** 2) / signal.var(),
                "coverage": float(((bands["lower"] <= omega) & (omega <= bands["upper"])).mean()),
            }
            rows.append({"method": name, "case": f"{shape}, R² {r2}"} | scores)
    summaries = {"ω error": "median", "prediction error": "median", "coverage": "mean"}
    return pd.DataFrame(rows).groupby(["method", "case"], sort=False).agg(summaries).unstack(sort=False)


def draw(table: pd.DataFrame) -> Figure:
    """A panel for each score, a row for each method, and a marker for each case."""
    figure, axes = plt.subplots(1, 3, figsize=(9, 7.5), sharey=True, layout="constrained")
    for ax, score in zip(axes, table.columns.unique(0), strict=True):
        for shape, r2 in product(COLOURS, FILLS):
            case = f"{shape}, R² {r2}"
            ax.plot(table[score, case], table.index, "o", color=COLOURS[shape], fillstyle=FILLS[r2], label=case)
        ax.set_title(score, loc="left")
        ax.grid(axis="y", color="0.9")
        ax.spines[["top", "right"]].set_visible(False)
    omega_error, prediction_error, coverage = axes
    for ax in (omega_error, prediction_error):
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    omega_error.axvline(1, color="0.5", linewidth=1, zorder=1)
    coverage.axvline(0.95, color="0.5", linewidth=1, zorder=1)
    coverage.set_ylim(len(table) - 0.5, -0.5)
    figure.legend(*coverage.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1)
    parser.add_argument("--picture", default="reiss_ogden.png", help="the file to draw the results in")
    options = parser.parse_args()

    table = study(options.replicates)
    for score in table.columns.unique(0):
        print(f"\n{score}\n{table[score].to_string(float_format='{:.3f}'.format)}")
    draw(table).savefig(options.picture, dpi=90)
    print(f"\nWrote {options.picture}")
