"""bayesfda beside brms, with 40 splines a curve and four chains of 1,000 draws.

    python sampling_speed.py [CASE ...] [--brms ENVIRONMENT] [--phoneme FILE]

ENVIRONMENT is a conda environment with r-brms, r-rstan, r-bh and r-rcppeigen. Without it only bayesfda runs. FILE is a
CSV of the TIMIT log-periodograms of "aa" and "ao": the frequencies as column labels, and a column called phoneme.

    first    seconds from starting the interpreter to the first result, with empty compilation caches
    cached   the same for a second interpreter, which finds the caches that the first left
    warm     seconds for a second whole fit in that process
    ess      the smallest bulk ESS over 100 rows' linear predictors, the smoothing parameters, σ and ν
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STARTED = time.perf_counter()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

import bayesfda as bf  # noqa: E402

HERE = Path(__file__).resolve().parent
CASES = {"phoneme": "bernoulli", "tecator": "student", "dti": "gaussian", "gasoline": "gaussian", "large": "gaussian"}


def load(case: str, phoneme: Path | None) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The curves by name, each with its grid as column labels, and the scalars."""
    if case == "dti":
        table = pd.read_csv(HERE.parent / "data" / "dti.csv").dropna().reset_index(drop=True)
        curves = {name: table.filter(regex=f"^{name}_") for name in ("cca", "rcst")}
        curves = {name: each.rename(columns=lambda label: label.split("_")[1]) for name, each in curves.items()}
        return curves, table[["sex", "subject"]].assign(y=table["pasat"])
    if case == "phoneme":
        table = pd.read_csv(phoneme)
        X, y = table.filter(regex=r"^\d"), (table["phoneme"] == "ao").astype(int)
    elif case == "large":
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(2000, 200)).cumsum(axis=1) / 14, columns=np.arange(200) / 200)
        y = X @ np.sin(9 * X.columns.to_numpy()) / 20 + rng.normal(size=2000)
    else:
        X, y = bf.load_tecator() if case == "tecator" else bf.load_gasoline()
    distinct = ~X.duplicated()  # bayesfda would merge copies, and brms would not
    return {"x": X[distinct]}, pd.DataFrame({"y": y[distinct]})


def ours(case: str, phoneme: Path | None) -> dict[str, float]:
    curves, scalars = load(case, phoneme)
    table = pd.concat([*(each.add_prefix(f"{name}_") for name, each in curves.items()), scalars], axis=1)
    terms = [bf.Curve(f"{name}_") for name in curves] + (["sex", bf.Group("subject")] if case == "dti" else [])

    def result(seed: int) -> object:
        options = {"terms": terms, "random_state": seed}
        if case == "phoneme":
            return bf.FunctionalClassifier(bf.PSpline(40), **options).fit(table, table["y"])
        family = "student_t" if case == "tecator" else "gaussian"
        fit = bf.FunctionalRegressor(bf.PSpline(40), family=family, **options).fit(table, table["y"])
        if case in ("gasoline", "large"):
            fit.coefficient(), fit.loo(), fit.to_arviz()
        return fit

    result(1)
    first = time.perf_counter()
    fit = result(2)._fit
    figures = {"first": first - STARTED, "warm": time.perf_counter() - first}
    if CASES[case] == "gaussian":
        return figures
    from arviz_stats.base import array_stats

    chains, features = fit.posterior.chains, fit.training.sample.features
    predictors = chains.theta @ features[:: -(-len(features) // 100)].T
    watched = np.column_stack([predictors, chains.log_lambdas, *chains.parameters.values()])
    ess = array_stats.ess(watched.reshape(4, -1, watched.shape[1]), chain_axis=0, draw_axis=1).min()
    return figures | {"ess": float(ess), "divergences": fit.posterior.convergence.divergences}


def ours_from_cold(case: str, phoneme: Path | None) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        command = [sys.executable, __file__, case, "--child", *(["--phoneme", str(phoneme)] if phoneme else [])]
        cold, cached = (json.loads(subprocess.check_output(command, env=os.environ | caches)) for _ in range(2))
    return pd.Series({"first": cold["first"], "cached": cached["first"]} | cold)


def brms(case: str, phoneme: Path | None, environment: Path, iterations: int) -> pd.Series:
    curves, scalars = load(case, phoneme)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scalars.to_csv(folder / "scalars.csv", index=False)
        for curve, values in curves.items():
            grid = values.columns.to_numpy(float)
            weights = np.convolve(np.diff(grid), [0.5, 0.5])
            centred = (values - values.mean()).to_numpy()
            np.savetxt(folder / f"curve_{curve}.csv", np.vstack([grid, centred * weights]), delimiter=",")
        (folder / "Makevars").write_text("CXX17FLAGS += -DTBB_INTERFACE_NEW\n")
        variables = {
            "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "R_MAKEVARS_USER": str(folder / "Makevars"),
            "TBB_INC": str(environment / "include"),
            "TBB_LIB": str(environment / "lib"),
        }
        arguments = [HERE / "brms.R", folder, CASES[case], iterations, min(4, os.cpu_count() or 1)]
        subprocess.run([environment / "bin" / "Rscript", *map(str, arguments)], env=os.environ | variables, check=True)
        return pd.read_csv(folder / "brms.csv").iloc[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", choices=list(CASES), help="by default, all that have their data")
    parser.add_argument("--brms", type=Path, metavar="ENVIRONMENT")
    parser.add_argument("--phoneme", type=Path, metavar="FILE")
    parser.add_argument("--iterations", type=int, default=2000, help="of each brms chain, half of them warm-up")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if "phoneme" in given.cases and not given.phoneme:
        parser.error("the phoneme case needs --phoneme FILE")
    if given.child:
        return print(json.dumps(ours(given.cases[0], given.phoneme)))
    for case in given.cases or [case for case in CASES if given.phoneme or case != "phoneme"]:
        rows = {"bayesfda": ours_from_cold(case, given.phoneme)}
        if given.brms:
            rows["brms"] = brms(case, given.phoneme, given.brms.resolve(), given.iterations)
        table = pd.DataFrame(rows).T
        if "ess" in table:
            table["ess/s"] = table["ess"] / table["warm"]
        if given.brms:
            ratios = table.loc["brms"] / table.loc["bayesfda"]
            table.loc["times better", ["first", "warm", "ess/s"]] = ratios["first"], ratios["warm"], 1 / ratios["ess/s"]
        print(f"\n{case}\n{table.to_string(float_format='{:,.2f}'.format, na_rep='')}", flush=True)
    return None


if __name__ == "__main__":
    main()
