"""The command line. A command is a dataclass of its options, and imports the heavy modules only when it runs."""

import sys

import typer

from bayesfda.cli.commands import CompareCommand, FitCommand, PredictCommand

app = typer.Typer(
    help="Bayesian regression of a number or a class on curves, such as spectra.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("fit")(FitCommand)
app.command("compare")(CompareCommand)
app.command("predict")(PredictCommand)


@app.callback()
def write_utf8() -> None:
    # Redirected output otherwise takes the system's encoding, which may have no σ or λ.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
