"""How `update` compares with a bias correction, on other instruments and seasons. See docs/updating.md.

    python examples/benchmarks/updating.py FOLDER [STUDY ...]

FOLDER holds corn.csv, corn-mp5.csv.gz and cassava.csv.gz, whose numeric column labels are the wavelengths. The studies
are corn, cassava, unchanged, remeasured, whole, simulated and models. Except in `remeasured` and `whole`, the
original's training samples, the reference samples and the test samples are all different.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

import bayesfda as bf

ANALYTES = ("moisture", "oil", "protein")
SEED = 1907  # not one of those on which the priors were chosen


class Rows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series

    def take(self, places: Any) -> "Rows":
        return Rows(self.X.iloc[places], self.y.iloc[places])


class Trial(NamedTuple):
    case: str
    fit: Any
    references: Rows
    test: Rows


def read(path: Path, outcome: str) -> Rows:
    table = pd.read_csv(path)
    return Rows(table.filter(regex=r"^\d"), table[outcome])


def drawn(case: str, fit: Any, new: Rows, sizes: tuple[int, ...], repeats: int, rng: Any) -> Iterator[Trial]:
    """Reference samples at random, with the rest as the test set."""
    for size in sizes:
        for _ in range(repeats):
            order = rng.permutation(len(new.y))
            yield Trial(case, fit, new.take(order[:size]), new.take(order[size:]))


def halves(case: str, old: Rows, new: Rows, sizes: tuple[int, ...], splits: int, **options: Any) -> Iterator[Trial]:
    """Half of the samples train on the old instrument, and the other half are seen by the new."""
    rng = np.random.default_rng(SEED)
    for _ in range(splits):
        training, others = np.array_split(rng.permutation(len(old.y)), 2)
        fit = bf.FunctionalRegressor(**options).fit(*old.take(training))
        yield from drawn(case, fit, new.take(others), sizes, 2, rng)


def corn_pair(folder: Path, analyte: str) -> tuple[Rows, Rows]:
    return read(folder / "corn.csv", analyte), read(folder / "corn-mp5.csv.gz", analyte)


def corn(folder: Path) -> Iterator[Trial]:
    for analyte in ANALYTES:
        m5, mp5 = corn_pair(folder, analyte)
        yield from halves(f"m5 to mp5, {analyte}", m5, mp5, (5, 10, 20), 15)
    for analyte in ANALYTES:
        m5, mp5 = corn_pair(folder, analyte)
        yield from halves("mp5 to m5", mp5, m5, (5, 10, 20), 4)


def cassava(folder: Path) -> Iterator[Trial]:
    """Each year from those before it."""
    rows = read(folder / "cassava.csv.gz", "carotene")
    years = read(folder / "cassava.csv.gz", "year").y.to_numpy()
    for year in np.unique(years)[1:]:
        fit = bf.FunctionalRegressor().fit(*rows.take(years < year))
        yield from drawn(f"cassava {year}", fit, rows.take(years == year), (10,), 30, np.random.default_rng(SEED))


def bundled() -> dict[str, Rows]:
    X, y = bf.load_tecator()
    distinct = ~X.duplicated()
    return {"gasoline": Rows(*bf.load_gasoline()), "Tecator": Rows(X[distinct], y[distinct])}


def unchanged(folder: Path) -> Iterator[Trial]:
    for name, rows in (bundled() | {"corn protein": corn_pair(folder, "protein")[1]}).items():
        yield from halves(f"unchanged, {name}", rows, rows, (5, 10), 6)


def remeasured(folder: Path) -> Iterator[Trial]:
    """The reference samples are training samples, scanned again."""
    rng = np.random.default_rng(SEED)
    for analyte in ANALYTES:
        m5, mp5 = corn_pair(folder, analyte)
        for _ in range(8):
            training, test = np.split(rng.permutation(len(m5.y)), [50])
            fit = bf.FunctionalRegressor().fit(*m5.take(training))
            for size in (5, 10, 20):
                yield Trial("m5 to mp5, remeasured", fit, mp5.take(rng.permutation(training)[:size]), mp5.take(test))


def whole(folder: Path) -> Iterator[Trial]:
    """The original is trained on every sample, so the test samples too are scanned again."""
    rng = np.random.default_rng(SEED)
    for analyte in ANALYTES:
        m5, mp5 = corn_pair(folder, analyte)
        yield from drawn(f"all of m5 to mp5, {analyte}", bf.FunctionalRegressor().fit(*m5), mp5, (5, 10, 20), 20, rng)


def instruments() -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Sizes are relative to the SD of the curves' points."""
    rng = np.random.default_rng(SEED)

    def wave(X: np.ndarray) -> np.ndarray:
        return np.sin(np.linspace(0, 5, X.shape[1]))

    return {
        "offset": lambda X: X + X.std(axis=0).mean() * (1 + wave(X)),
        "gain": lambda X: X * (1.1 + 0.05 * wave(X)),
        "wavelength shift": lambda X: ndimage.shift(X, (0, 0.5), mode="nearest"),
        "resolution": lambda X: ndimage.gaussian_filter1d(X, 1.5, mode="nearest"),
        "noise": lambda X: X + rng.normal(0, 2e-3, X.shape),
    }


def simulated(folder: Path) -> Iterator[Trial]:
    treatments = {"raw": [], "SNV and derivative": [bf.SNV(), bf.SavitzkyGolay(11, 2, 1)]}
    for fault, instrument in instruments().items():
        for rows in bundled().values():
            new = Rows(pd.DataFrame(instrument(rows.X.to_numpy()), rows.X.index, rows.X.columns), rows.y)
            for name, steps in treatments.items():
                yield from halves(f"{fault}, {name}", rows, new, (10,), 3, terms=[bf.Curve(preprocess=steps)])


def models(folder: Path) -> Iterator[Trial]:
    for model in (bf.Ridge(), bf.PSpline(), bf.PLS(), bf.FPCR(), bf.Flexible()):
        for analyte in ANALYTES:
            yield from halves(f"m5 to mp5, {model!r}", *corn_pair(folder, analyte), (10,), 4, model=model)
    rows = bundled()["Tecator"]
    for fault, instrument in instruments().items():
        new = Rows(pd.DataFrame(instrument(rows.X.to_numpy()), rows.X.index, rows.X.columns), rows.y)
        yield from halves(f"Tecator, {fault}, Flexible()", rows, new, (10,), 3, model=bf.Flexible())


def scored(trial: Trial) -> dict[str, Any]:
    X, y = trial.test
    errors = trial.fit.predict(X) - y
    bias = np.mean(trial.fit.predict(trial.references.X) - trial.references.y)
    updated = trial.fit.update(*trial.references)
    validation = updated.validate(X, y)
    return {
        "case": trial.case,
        "samples": len(trial.references.y),
        "data": (y.name, X.shape[1]),
        "old": np.mean(errors**2),
        "corrected": np.mean((errors - bias) ** 2),
        "updated": validation.rmse**2,
        "coverage": validation.coverage,
        "outside": updated.outliers(X)["outside"].mean(),
        "set aside": np.mean(updated.row_weights_ == 0),
    }


def tabulated(trials: Iterator[Trial]) -> pd.DataFrame:
    """Squared errors are pooled for each outcome, and a case with several has the mean of their figures."""
    means = pd.DataFrame(map(scored, trials)).groupby(["case", "samples", "data"], sort=False).mean()
    means["÷ corrected"] = np.sqrt(means["updated"] / means["corrected"])
    means["÷ old"] = np.sqrt(means["updated"] / means["old"])
    figures = means[["÷ corrected", "÷ old", "coverage", "outside", "set aside"]]
    return figures.groupby(["case", "samples"], sort=False).mean()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The update sets aside")
    studies = {study.__name__: study for study in (corn, cassava, unchanged, remeasured, whole, simulated, models)}
    for name in sys.argv[2:] or studies:
        print(tabulated(studies[name](Path(sys.argv[1]))).round(3).to_string(), end="\n\n", flush=True)
