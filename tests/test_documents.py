"""The examples and the manual's code run, and the manual builds."""

import re
import runpy
import subprocess
import sys

import pytest
from matplotlib import pyplot

import bayesfda as bf
from docs.illustrate import PAGES, ROOT, examples_of, pictures_in, run

NUMBER = re.compile(r"(-?\d+\.\d+)")
COMPILING = "workflow.md"
RUN = [
    pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.name == COMPILING else [])
    for page in PAGES
    if examples_of(page)
]
EXAMPLES = {"gasoline": "rmse", "dti": "one subject at a time", "weather": "periodic", "reiss_ogden": "FPLS_R, mise"}

pytestmark = pytest.mark.filterwarnings(
    "ignore:Left out 42 rows", "ignore:Unmatched sample ids", "ignore:Difference in performance"
)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def agrees(shown, printed):
    """The words are the same. A decimal may be off by 1 in its last digit or by 2%, as on another processor."""
    words, other_words = (NUMBER.sub(" # ", text).split() for text in (shown, printed))
    return words == other_words and all(
        float(other) == pytest.approx(float(number), rel=0.02, abs=1.01 * 0.1 ** len(number.partition(".")[2]))
        for number, other in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
    )


def test_output_may_differ_by_rounding_and_no_more():
    assert agrees("rmse  0.21 of 60", "rmse 0.22 of 60")
    assert not agrees("rmse 0.21 of 60", "rmse 0.23 of 60")
    assert not agrees("rmse 0.21 of 60", "rmse 0.21 of 61")
    assert not agrees("rmse 0.21", "bias 0.21")


@pytest.mark.parametrize("page", RUN)
def test_a_pages_code_runs_and_gives_what_the_page_shows(page):
    for result in run(page):
        example = result.example
        if example.output is not None:
            assert agrees(example.output, result.printed), f"Run make pictures, and reread the page:\n{result.printed}"
        if example.pictures:
            assert len(result.figures) == len(example.pictures)


def test_every_picture_is_shown_and_is_drawn_by_code():
    shown = {picture for page in PAGES for picture in pictures_in(page.read_text("utf-8"), page)}
    drawn = {picture for page in PAGES for example in examples_of(page) for picture in example.pictures}
    scripted = re.findall(r"reiss_ogden.py .*--picture (\S+)", (ROOT / "docs" / "benchmarks.md").read_text("utf-8"))
    assert shown == drawn | {ROOT / path for path in scripted} == set(ROOT.glob("docs/**/*.png"))


@pytest.mark.parametrize("name", [name for name in dir(bf) if name.startswith("plot_")])
def test_every_plot_is_shown(name):
    call = "fit.plot(" if name == "plot_coefficient" else f"bf.{name}("
    assert any(call in example.code and example.pictures for page in PAGES for example in examples_of(page))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_runs(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name])
    runpy.run_path(str(script), run_name="__main__")
    assert EXAMPLES[script.stem] in capsys.readouterr().out


def test_the_manual_builds_without_warnings(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path / "site"], cwd=ROOT, check=True
    )
    assert "<math" in (tmp_path / "site" / "models" / "index.html").read_text("utf-8")
