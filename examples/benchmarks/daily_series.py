"""Daily deaths on the temperatures of lags 0 to 21 and a smooth of time: engine="laplace" beside mgcv.

    OPENBLAS_NUM_THREADS=1 python daily_series.py FILE [--rscript PATH]

FILE is a CSV with the columns date, death and temp, one row a day, such as chicagoNMMAPS of the R package dlnm. The
smooth has seven knots a year. Times are the least processor milliseconds of repeated whole fits. mgcv fits the
P-spline in every row of the table, by gam(method = "REML"), bam() and bam(discrete = TRUE).

    apart    the root mean square distance between bayesfda's ω and gam's, in posterior SDs
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from laplace_speed import least_time

import bayesfda as bf

LAGS = 21
SPLINES = 10
KNOTS_A_YEAR = 7
PEERS = ["gam", "bam", "discrete bam"]


def histories(file: Path) -> pd.DataFrame:
    days = pd.read_csv(file, parse_dates=["date"]).set_index("date", drop=False)
    return days[["date", "death"]].join(bf.lagged(days["temp"], LAGS)).dropna()


def n_knots(table: pd.DataFrame) -> int:
    return round(KNOTS_A_YEAR * len(table) / 365.25)


def fitted(table: pd.DataFrame, family: str, model: bf.Model) -> bf.FunctionalRegressor:
    terms = [bf.Curve("temp_lag"), bf.Smooth("date", n_knots(table))]
    options = {"family": family, "quadrature": "sum", "engine": "laplace", "random_state": 0}
    return bf.FunctionalRegressor(model, terms=terms, **options).fit(table, table["death"])


def by_mgcv(rscript: str, table: pd.DataFrame, family: str) -> tuple[pd.Series, np.ndarray]:
    """The seconds of each peer, and gam's ω."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        arguments = [Path(__file__).with_suffix(".R"), folder, family, SPLINES, n_knots(table)]
        subprocess.run([rscript, *map(str, arguments)], check=True)
        answer = np.fromfile(Path(folder, "answer"))
    return pd.Series(answer[: len(PEERS)], PEERS), answer[len(PEERS) :]


def compared(rscript: str | None, table: pd.DataFrame, family: str) -> dict[tuple[str, str], dict[str, float]]:
    peers, omega = by_mgcv(rscript, table, family) if rscript else (pd.Series(np.nan, PEERS), np.nan)
    rows = {}
    for model in (bf.PSpline(SPLINES), bf.Averaged()):
        fit = fitted(table, family, model)
        seconds = least_time(lambda model=model: fitted(table, family, model).coef_)
        distances = (fit.coef_ - omega) / fit.coefficient()["sd"].to_numpy()
        rows[family, repr(model)] = {
            "bayesfda": 1000 * seconds,
            **1000 * peers,
            **(peers / seconds).add_suffix(" ÷ ours"),
            "apart": np.sqrt(np.mean(distances**2)),
        }
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--rscript", metavar="PATH", help="an Rscript that has mgcv; without it only bayesfda runs")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "The counts are overdispersed")
    table = histories(given.file)
    rows = compared(given.rscript, table, "poisson") | compared(given.rscript, table, "negative_binomial")
    print(pd.DataFrame(rows).T.to_string(float_format="{:,.2f}".format))


if __name__ == "__main__":
    main()
