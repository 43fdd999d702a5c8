"""`predict` is mostly imports, so it must not gain a slow one."""

import subprocess
import sys
from importlib.resources import files

import bayesfda as bf

SLOW = {"arviz_base", "arviz_stats", "matplotlib", "pymc", "scipy.signal", "scipy.stats"}


def test_predicting_and_checking_import_nothing_slow(tmp_path):
    bf.FunctionalRegressor(bf.PSpline()).fit(*bf.load_gasoline()).save(tmp_path / "model.nc")
    program = "import sys; from bayesfda.cli import app; app(standalone_mode=False); print(*sys.modules)"
    arguments = ["predict", tmp_path / "model.nc", str(files("bayesfda.datasets") / "gasoline.csv")]
    run = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, encoding="utf-8", check=True)
    assert "RMSE" in run.stderr
    assert not SLOW & set(run.stdout.split())
