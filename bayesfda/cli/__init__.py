"""The command line. A command is a dataclass of its options, and imports the heavy modules only when it runs."""

import atexit
import gc
import sys
from dataclasses import dataclass

import typer

from bayesfda.cli.arguments import TakesTestFiles
from bayesfda.cli.commands import CompareOptions, FitOptions, PredictOptions, UpdateOptions
from bayesfda.cli.terminal import FLAGS_FOR_SAVED, reporting


@dataclass(kw_only=True)
class FitCommand(FitOptions):
    """Fit a model, and print its summary and held-out error.

    Example: bayesfda fit spectra.csv --target fat --preprocess snv --out results
    """

    def __post_init__(self) -> None:
        with reporting() as warned:
            from bayesfda.cli import fitting

            fitting.fit(self, warned)


@dataclass(kw_only=True)
class CompareCommand(CompareOptions):
    """Rank models by how well they predict held-out rows.

    Example: bayesfda compare spectra.csv --target fat --model averaged --model pls
    """

    def __post_init__(self) -> None:
        with reporting():
            from bayesfda.cli import comparing

            comparing.compare(self)


@dataclass(kw_only=True)
class UpdateCommand(UpdateOptions):
    """Move a saved model to a new instrument or season, with a few reference samples from it.

    Example: bayesfda update results/model.nc transfer/ --references lab.csv --out moved
    """

    def __post_init__(self) -> None:
        with reporting(FLAGS_FOR_SAVED) as warned:
            from bayesfda.cli import updating

            updating.update(self, warned)


@dataclass(kw_only=True)
class PredictCommand(PredictOptions):
    """Write predictions, intervals and the outside-calibration flag as CSV to standard output.

    Where the lab values are known, the validation figures go to standard error.

    Example: bayesfda predict results/model.nc new.csv > predictions.csv
    """

    def __post_init__(self) -> None:
        with reporting(FLAGS_FOR_SAVED):
            from bayesfda.cli import predicting

            predicting.predict(self)


app = typer.Typer(
    help="Bayesian regression of a number or a class on curves, such as spectra.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("fit", cls=TakesTestFiles)(FitCommand)
app.command("compare", cls=TakesTestFiles)(CompareCommand)
app.command("update", cls=TakesTestFiles)(UpdateCommand)
app.command("predict")(PredictCommand)


@app.callback()
def prepare() -> None:
    # Imports make many objects and no garbage, so searching them for cycles, now or at exit, only costs time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Redirected output otherwise takes the system's encoding, which may have no σ or λ.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
