import shlex
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from tests.classes.curves import classes

X, y = classes([14, 10, 8])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.round(4).rename(columns="{:.3f}".format).assign(kind=y, first=y == "a").to_csv("data.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_several_classes_are_fitted_reported_and_predicted():
    output = run("fit data.csv --target kind --family classes --model pspline:10 --against ridge --out out").stdout
    fit = bf.load("out/model.nc")
    assert f"{fit.validate().accuracy:.1%}" in output
    assert "RPD" not in output
    assert "The confusion matrix" in Path("out/report.html").read_text(encoding="utf-8")
    assert_allclose(pd.read_csv("out/coefficient.csv")["mean"], fit.coefficient()["mean"].to_numpy().ravel())
    assert list(pd.read_csv("out/regions.csv")["class"]) == list(fit.regions()["class"])

    rows = pd.read_csv(StringIO(run("predict out/model.nc data.csv").stdout))
    assert_allclose(rows.filter(like="probability_of_"), fit.predict_proba(bf.read_table("data.csv")))
    assert (rows["predicted"] == y).mean() > 0.9
    assert "does not apply" in run("predict out/model.nc data.csv --prob 0.9", status=1).stderr


@pytest.mark.filterwarnings("ignore:Difference in performance")
def test_two_classes_are_compared_by_the_discriminant_on_request():
    output = run("compare data.csv --target first --family classes --method discriminant --model ridge --model pcr:5")
    assert "accuracy" in output.stdout
    assert "RMSE" not in output.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "add --family classes"), ("--family binary", "use --family classes"), ("--method logistic", "--method is")],
)
def test_a_mistake_names_the_option_that_mends_it(options, message):
    assert message in run(f"fit data.csv --target kind {options}", status=1).stderr


def test_the_plots_show_each_class():
    fit = bf.FunctionalClassifier(bf.PSpline(10)).fit(X, y)
    axes = bf.plot_coefficient(fit, ax=Figure().subplots(3))
    assert [ax.get_title(loc="left") for ax in axes] == ["a", "b", "c"]
    confusion = bf.plot_predictions(fit, ax=Figure().subplots())
    assert sum(int(text.get_text()) for text in confusion.texts) == len(y)
    with pytest.raises(ValueError, match="no residuals"):
        bf.plot_residuals(fit)
