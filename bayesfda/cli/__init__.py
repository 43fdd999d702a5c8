"""The command line. A command is a dataclass of its options, and imports the heavy modules only when it runs."""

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
