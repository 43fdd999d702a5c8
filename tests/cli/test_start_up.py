"""A command is mostly imports, so it must not gain a slow one."""

import subprocess
import sys
from importlib.resources import files

import bayesfda as bf

SLOW = {"arviz_base", "arviz_stats", "matplotlib", "pymc", "scipy.signal", "scipy.stats"}
GASOLINE = str(files("bayesfda.datasets") / "gasoline.csv")


def imported_by(*arguments):
    """Beyond what scikit-learn imports, which in older versions includes scipy.stats."""
    program = (
        "import sys, sklearn.base; before = set(sys.modules); from bayesfda.cli import app; "
        "app(standalone_mode=False); print(*set(sys.modules) - before)"
    )
    run = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, encoding="utf-8", check=True)
    assert "RMSE" in run.stdout + run.stderr
    return set(run.stdout.split())


def test_predicting_and_checking_import_nothing_slow(tmp_path):
    bf.FunctionalRegressor(bf.PSpline()).fit(*bf.load_gasoline()).save(tmp_path / "model.nc")
    assert not SLOW & imported_by("predict", tmp_path / "model.nc", GASOLINE)


def test_fitting_and_comparing_import_nothing_slow():
    assert not SLOW & imported_by("fit", GASOLINE, "--target", "octane", "--against", "ridge")
