"""Time every public call, in milliseconds on one thread, on small and large data.

    uv run python examples/benchmarks/every_call.py              # every part
    uv run python examples/benchmarks/every_call.py groups files # some parts; --help lists them

A figure in brackets is the time over that of the call named after the ÷. A fit remembers its answers, so each call is
timed once, the first time. Every part runs first on tiny data, so that no time includes an import.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", MPLBACKEND="agg")

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from timing import simulated_spectra

import bayesfda as bf

R = bf.FunctionalRegressor


class Size(NamedTuple):
    rows: int
    points: int

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.points:,}"


TINY = Size(40, 60)
SMALL = Size(90, 250)
MEDIUM = Size(200, 250)
TALL = Size(5_000, 300)
WIDE = Size(200, 20_000)


class Call(NamedTuple):
    name: str
    job: Callable[[], object]
    against: str | None = None  # an earlier call of the same part


class Data(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    folder: Path

    @property
    def scores(self) -> np.ndarray:
        """y, standardized."""
        return (self.y - self.y.mean()) / self.y.std()

    def new_curves(self, count: int) -> np.ndarray:
        """Up to 50,000 are distinct, so that making them takes little time."""
        distinct = simulated_spectra(min(count, 50_000), self.X.shape[1], seed=1)[0]
        return np.resize(distinct, (count, self.X.shape[1]))

    def split(self, count: int) -> list[bf.Curve]:
        """The columns as this many curves."""
        pieces = np.array_split(self.X.columns, count)
        return [bf.Curve(list(piece), name=f"curve {place}") for place, piece in enumerate(pieces)]


class Part(NamedTuple):
    calls: Callable[[Data], Iterator[Call]]
    sizes: tuple[Size, ...]


def fitted(name: str, estimator: Any, data: Data, against: str | None = None, **options: Any) -> Iterator[Call]:
    """A fit, and then what nearly every user asks of it. `save` is first, so that it finds nothing remembered."""
    X = data.X
    yield Call(f"{name}: fit", partial(estimator.fit, X, data.y, **options), against)
    yield Call(f"{name}: save", partial(estimator.save, data.folder / "model.nc"), f"{name}: fit")
    yield Call(f"{name}: summary", estimator.summary)
    yield Call(f"{name}: predict", partial(estimator.predict, X))
    yield Call(f"{name}: predict_interval", partial(estimator.predict_interval, X), f"{name}: predict")


def models(data: Data) -> Iterator[Call]:
    X, y, _ = data
    shaped = [bf.FPCR(smooth="components"), bf.FPLS(smooth="components")]
    for model in (bf.Averaged(), bf.Ridge(), bf.Spline(), bf.PSpline(), bf.PCR(), bf.PLS(), bf.FPCR(), bf.FPLS()):
        yield Call(f"fit {model}", partial(R(model).fit, X, y))
    for model in shaped:
        yield Call(f"fit {model}", partial(R(model).fit, X, y))
    for criterion in ("reml", "gcv", "mise", "loo"):
        yield Call(f"fit PSpline(), {criterion}", partial(R(bf.PSpline(), smoothing=criterion).fit, X, y))


def answers(data: Data) -> Iterator[Call]:
    X, y, folder = data
    fit = R()
    pls = R(bf.PLS(8)).fit(X, y)
    figure = Figure()
    yield Call("fit", partial(fit.fit, X, y))
    yield Call("predict, 1 row", partial(fit.predict, X[:1]))
    yield Call("predict_interval, 1 row", partial(fit.predict_interval, X[:1]))
    yield Call("predict_draws, 40 rows", partial(fit.predict_draws, X[:40]))
    for name in ("summary", "coefficient", "regions", "frequentist", "criteria", "shrinkage", "loo", "validate"):
        yield Call(name, getattr(fit, name))
    yield Call("coefficient, at a resolution", partial(fit.coefficient, resolution=X.shape[1] / 20))
    yield Call("effect", partial(fit.effect, X.columns[5], X.columns[-5]))
    for name in ("relevance", "equation", "to_arviz"):
        yield Call(name, getattr(fit, name))
    yield Call("outliers", partial(fit.outliers, X))
    yield Call("update, 10 rows", partial(fit.update, 1.02 * X[:10] + 0.01, y[:10]), "fit")
    yield Call("compare with PLS(8), refitted", partial(bf.compare, {"default": fit, "pls": pls}))
    yield Call("plot, as PNG", lambda: (fit.plot(ax=figure.subplots()), figure.savefig(io.BytesIO())))
    yield Call("save, before any other call", partial(R().fit(X, y).save, folder / "model.nc"), "fit")
    yield Call("load", partial(bf.load, folder / "model.nc"))


def intervals(data: Data) -> Iterator[Call]:
    X, y, _ = data
    most = 2_000 if len(X) == TINY.rows else min(1_000_000, 300_000_000 // X.shape[1])
    new = data.new_curves(most)
    default = R().fit(X, y)
    cases = [("default", default, count) for count in (most // 100, most // 10, most)]
    for model in (bf.Ridge(), bf.PSpline(), bf.PLS(8)):
        cases.append((repr(model), R(model).fit(X, y), most // 10))
    cases.append(("lognormal", R(family="lognormal").fit(X, np.exp(data.scores / 4)), most // 10))
    cases.append(("updated", default.update(1.02 * X[:10] + 0.01, y[:10]), most // 100))
    for name, fit, count in cases:
        label = f"{name}, {count / most:.0%} of the new rows"
        yield Call(f"{label}: predict", partial(fit.predict, new[:count]))
        yield Call(f"{label}: predict_interval", partial(fit.predict_interval, new[:count]), f"{label}: predict")
    of_means = partial(default.predict_interval, new[: most // 10], kind="mean")
    yield Call("default, 10%: predict_interval of the mean", of_means, "default, 10% of the new rows: predict")


def studies(data: Data) -> Iterator[Call]:
    rng = np.random.default_rng(0)
    rows = np.arange(len(data.y))
    table = data.X.assign(batch=rows % 12, arm=rows % 2, age=rng.uniform(20, 80, len(rows)))
    study = data._replace(X=table, y=data.scores + 0.3 * rng.normal(size=12)[table["batch"]])
    curve = bf.Curve(list(data.X.columns))
    yield Call("one curve: fit", partial(R().fit, data.X, data.y))
    for name, terms in {
        "two curves and a group": [*data.split(2), bf.Group("batch")],
        "a smooth": [curve, bf.Smooth("age")],
        "a curve by arm": [bf.Curve(list(data.X.columns), by="arm")],
        "random slopes": [curve, bf.Group("batch", slope="age")],
    }.items():
        yield from fitted(name, R(terms=terms), study, "one curve: fit")

    samples = rows // 3
    scans = data.X.iloc[samples].reset_index(drop=True) + 0.01 * rng.normal(size=data.X.shape)
    yield from fitted("replicates", R(), data._replace(X=scans, y=data.y[samples]), "one curve: fit")


def unclean(data: Data) -> Iterator[Call]:
    gaps = data._replace(X=data.X.mask(np.random.default_rng(0).random(data.X.shape) < 0.1))
    yield Call("clean: fit", partial(R().fit, data.X, data.y))
    yield from fitted("noisy", R(terms=[bf.Curve(noisy=True)]), data, "clean: fit")
    yield from fitted("imputed", R(terms=[bf.Curve(missing="impute")]), gaps, "clean: fit")


def ten_curves(data: Data) -> Iterator[Call]:
    yield from fitted("ten curves", R(terms=data.split(2 if len(data.y) == TINY.rows else 10)), data)


def groups(data: Data) -> Iterator[Call]:
    """Five rows a subject."""
    subjects = np.arange(len(data.y)) // 5
    effects = np.random.default_rng(0).normal(size=len(subjects))[subjects]
    study = data._replace(X=data.X.assign(subject=subjects), y=data.scores + 0.3 * effects)
    fit = R(terms=[bf.Curve(), bf.Group("subject")])
    yield from fitted("subjects", fit, study)
    yield Call("group_effects_", lambda: fit.group_effects_)
    yield Call("load", partial(bf.load, data.folder / "model.nc"))


def flexible(data: Data) -> Iterator[Call]:
    fit = R(bf.Flexible())
    yield from fitted("Flexible()", fit, data)
    yield Call("Flexible(): coefficient", fit.coefficient)


def outcomes(data: Data) -> Iterator[Call]:
    """Classes in closed form, and the Laplace engine. `sampling_speed.py` times the samplers."""
    rng = np.random.default_rng(0)
    X = data.X
    rate = np.exp(data.scores / 2)
    chance = rate / (1 + rate)
    latent = data.scores + rng.normal(size=len(X))
    classes = np.digitize(latent, [-0.5, 0.5])
    discriminant = bf.FunctionalClassifier()
    yield Call("discriminant: fit", partial(discriminant.fit, X, classes))
    yield Call("discriminant: predict_proba", partial(discriminant.predict_proba, X))
    yield Call("discriminant: save", partial(discriminant.save, data.folder / "model.nc"), "discriminant: fit")

    yield from fitted("logistic", bf.FunctionalClassifier(engine="laplace"), data._replace(y=latent > 0))
    yield from fitted("poisson", R(family="poisson", engine="laplace"), data._replace(y=rng.poisson(5 * rate)))
    for family, y in {
        "student_t": data.scores + 0.2 * rng.standard_t(4, len(X)),
        "negative_binomial": rng.poisson(rng.gamma(5, rate)),
        "gamma": rng.gamma(10, rate),
        "beta": rng.beta(20 * chance, 20 * (1 - chance)),
    }.items():
        fit = R(family=family, engine="laplace")
        yield Call(f"{family}: fit", partial(fit.fit, X, y))
        yield Call(f"{family}: predict, 40 rows", partial(fit.predict, X[:40]))
        yield Call(f"{family}: predict_interval", partial(fit.predict_interval, X[:40]), f"{family}: predict, 40 rows")
    yield Call(
        "binomial: fit", partial(R(family="binomial", engine="laplace").fit, X, rng.binomial(8, chance), trials=8)
    )
    yield Call("ordinal: fit", partial(bf.FunctionalClassifier(method="ordinal", engine="laplace").fit, X, classes))
    survival = bf.FunctionalSurvival(engine="laplace")
    yield Call("survival: fit", partial(survival.fit, X, rng.exponential(1 / rate), rng.random(len(X)) < 0.7))
    yield Call("survival: predict_survival, 40 rows", partial(survival.predict_survival, X[:40], [0.25, 0.5, 1]))


def steps(data: Data) -> Iterator[Call]:
    """With a cheap model, so that the step shows."""
    X = data.X / (1.1 * data.X.max(axis=None))
    yield Call("no step: fit", partial(R(bf.Spline()).fit, X, data.y))
    scatter = [bf.SNV(), bf.MSC(), bf.EMSC(), bf.Normalize()]
    for step in (*scatter, bf.SavitzkyGolay(deriv=1), bf.Absorbance(), bf.Detrend(), bf.Baseline(), bf.Resample(2)):
        fit = R(bf.Spline(), terms=[bf.Curve(preprocess=[step])])
        yield Call(f"{step}: fit", partial(fit.fit, X, data.y), "no step: fit")


def files(data: Data) -> Iterator[Call]:
    folder = data.folder
    table = data.X.assign(y=data.y).rename(columns=str).round(5)
    table.to_csv(folder / "table.csv", index=False)
    yield Call("pandas.read_csv", partial(pd.read_csv, folder / "table.csv"))
    yield Call("read_table, CSV", partial(bf.read_table, folder / "table.csv"), "pandas.read_csv")
    table.to_parquet(folder / "table.parquet")
    yield Call("pandas.read_parquet", partial(pd.read_parquet, folder / "table.parquet"))
    yield Call("read_table, Parquet", partial(bf.read_table, folder / "table.parquet"), "pandas.read_parquet")

    scans = folder / "scans"
    scans.mkdir()
    for label, curve in data.X[: 200_000 // data.X.shape[1]].iterrows():
        curve.round(5).to_csv(scans / f"sample_{label}.csv", header=False)
    archive = shutil.make_archive(str(scans), "zip", scans)
    yield Call("pandas.read_csv of each scan", lambda: [pd.read_csv(each, header=None) for each in scans.iterdir()])
    yield Call("read_table, a folder of scans", partial(bf.read_table, scans), "pandas.read_csv of each scan")
    yield Call("read_table, a zip of scans", partial(bf.read_table, archive), "pandas.read_csv of each scan")


def commands(data: Data) -> Iterator[Call]:
    folder = data.folder
    data.X.assign(y=data.y).to_csv(folder / "table.csv", index=False, float_format="%.6g")
    data.X.to_csv(folder / "new.csv", index=False, float_format="%.6g")
    data.X[:10].add(0.01).assign(y=data.y[:10]).to_csv(folder / "moved.csv", index=False, float_format="%.6g")
    run = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    for line in ("import bayesfda", "from bayesfda import FunctionalRegressor"):
        yield Call(f"python: {line}", partial(run, [sys.executable, "-c", line]))
    for line in (
        "fit table.csv --target y",
        "fit table.csv --target y --out results",
        "predict results/model.nc new.csv",
        "predict results/model.nc table.csv",
        "update results/model.nc moved.csv --out updated",
        "compare table.csv --target y --model averaged --model pspline",
    ):
        yield Call(f"bayesfda {line}", partial(run, [Path(sys.executable).with_name("bayesfda"), *line.split()]))


PARTS = {
    part.calls.__name__: part
    for part in (
        Part(models, (SMALL, TALL, WIDE)),
        Part(answers, (SMALL, TALL, WIDE)),
        Part(intervals, (SMALL, TALL, Size(60, 1_000))),
        Part(studies, (SMALL, Size(2_000, 100))),
        Part(unclean, (SMALL, Size(1_000, 100))),
        Part(ten_curves, (Size(200, 500),)),
        Part(groups, (Size(5_000, 100), Size(100_000, 100))),
        Part(flexible, (SMALL, MEDIUM)),
        Part(outcomes, (SMALL, Size(1_000, 100))),
        Part(steps, (SMALL, Size(2_000, 300), Size(50, 20_000))),
        Part(files, (SMALL, TALL, Size(200, 5_000), Size(50_000, 200))),
        Part(commands, (Size(60, 401), Size(2_000, 300))),
    )
}


def timings(part: Part, size: Size) -> dict[str, str]:
    curves, y = simulated_spectra(*size)
    X = pd.DataFrame(curves, columns=900.0 + np.arange(size.points))
    seconds = {}
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, job, against in part.calls(Data(X, y, Path(folder))):
            start = time.perf_counter()
            job()
            seconds[name] = time.perf_counter() - start
            milliseconds = f"{1000 * seconds[name]:,.1f}"
            if against is None:
                cells[name] = milliseconds
            else:
                label = f"{name} ÷ {against.removeprefix(name.partition(': ')[0] + ': ')}"
                cells[label] = f"({seconds[name] / seconds[against]:,.1f}×) {milliseconds}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    warnings.simplefilter("ignore")  # simulated data give cause for some, such as outliers
    for name in parser.parse_args().parts or PARTS:
        part = PARTS[name]
        if part.calls is not commands:
            timings(part, TINY)
        table = pd.DataFrame({str(size): timings(part, size) for size in part.sizes})
        print(f"\n{name}\n{table.to_string()}", flush=True)


if __name__ == "__main__":
    main()
