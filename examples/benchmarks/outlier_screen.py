"""What `outliers` finds when a tenth of the training curves are spoilt.

Each set is split at random, three quarters for training. A fault's size is `--multiple` times the least at which a
fit to clean curves flags 95% of new ones. A fault that such a fit cannot see is skipped.

    uv run python examples/benchmarks/outlier_screen.py [--multiple 2] [--splits 20] [--share 0.1] [more.csv ...]
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfda as bf

DATA = Path(__file__).parents[1] / "data"
SIZES = 2 ** np.arange(-7, 5.1, 0.25)

type Screen = Callable[[np.ndarray], np.ndarray]


def spike(curves: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    """One point of each curve, anywhere, rises by `size`."""
    n, p = curves.shape
    return curves + size * (np.arange(p) == rng.integers(p, size=(n, 1)))


def same_spike(curves: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    p = curves.shape[1]
    return curves + size * (np.arange(p) == p // 3)


def noise(curves: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    return curves + rng.normal(0, size, curves.shape)


def shift(curves: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    """By `size` points of the grid."""
    t = np.arange(curves.shape[1])
    return np.array([np.interp(t + size, t, curve) for curve in curves])


def wrong_mode(curves: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    """Reflectance in place of absorbance. It has no size."""
    return 10**-curves


FAULTS = (spike, same_spike, noise, shift, wrong_mode)


def data_sets(paths: list[Path]) -> Iterator[tuple[str, np.ndarray]]:
    if not paths:
        yield "gasoline", bf.load_gasoline()[0].to_numpy()
        yield "tecator", bf.load_tecator()[0].drop_duplicates().to_numpy()
        yield "dti", pd.read_csv(DATA / "dti.csv").drop_duplicates("subject").filter(like="cca_").dropna().to_numpy()
    for path in paths or [DATA / "weather.csv"]:
        yield path.name.split(".")[0], pd.read_csv(path).filter(regex=r"^[\d.]+$").drop_duplicates().to_numpy()


def split(curves: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    return np.split(rng.permutation(curves), [3 * len(curves) // 4])


def screen(training: np.ndarray) -> Screen:
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(training, np.arange(len(training)))  # y plays no part
    return lambda curves: fit.outliers(curves)["outside"].to_numpy()


def least_sizes(curves: np.ndarray, rng: np.random.Generator) -> dict[Callable, float]:
    clean = [(screen(training), new) for training, new in (split(curves, rng) for _ in range(8))]
    sizes = {}
    for fault in FAULTS:
        for size in SIZES * (1 if fault is shift else 4 * curves.std(axis=0).mean()):
            if np.mean([flags(fault(new, size, rng)) for flags, new in clean]) >= 0.95:
                sizes[fault] = size
                break
    return sizes


def trial(curves: np.ndarray, sizes: dict[Callable, float], share: float, rng: np.random.Generator) -> dict[str, float]:
    """Each spoilt curve gets one of these faults, at random."""

    def spoil(sound: np.ndarray) -> np.ndarray:
        faults = rng.choice(list(sizes), len(sound))
        return np.vstack([fault(curve[None], sizes[fault], rng) for fault, curve in zip(faults, sound, strict=True)])

    training, new = split(curves, rng)
    n_spoilt = max(int(share * len(training)), 1)
    training[:n_spoilt] = spoil(training[:n_spoilt])
    flags = screen(training)
    return {
        "spoilt": flags(training[:n_spoilt]).mean(),
        "new spoilt": flags(spoil(new)).mean(),
        "good": flags(training[n_spoilt:]).mean(),
        "new good": flags(new).mean(),
    }


def study(curves: np.ndarray, multiple: float, splits: int, share: float) -> pd.DataFrame:
    """The percentage flagged, for each fault and for a mix of them."""
    rng = np.random.default_rng(0)
    sizes = {fault: multiple * size for fault, size in least_sizes(curves, rng).items()}
    cases = {fault.__name__: {fault: size} for fault, size in sizes.items()} | {"mixed": sizes}
    rates = {
        name: pd.DataFrame([trial(curves, case, share, rng) for _ in range(splits)]).mean()
        for name, case in cases.items()
    }
    table = (100 * pd.DataFrame(rates).T).round(1)
    table["size"] = pd.Series({fault.__name__: f"{sizes[fault]:.2g}" for fault in sizes if fault is not wrong_mode})
    table.loc["mean"] = table.mean(numeric_only=True).round(1)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="CSV files whose numbered columns are a curve")
    parser.add_argument("--multiple", type=float, default=2)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--share", type=float, default=0.1)
    options = parser.parse_args()
    for name, curves in data_sets(options.paths):
        table = study(curves, options.multiple, options.splits, options.share)
        print(f"{name}, {len(curves)} curves", table.to_string(na_rep=""), "", sep="\n")
