"""Each command's options and help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

MODEL_HELP = (
    "averaged, flexible, ridge, pspline, spline, flat, pcr, pls, fpcr, fpls or sparse. "
    "Parameters follow a colon, as in pls:5 or pspline:n_basis=20,order=1."
)


def option(name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=True)


File = Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, TXT or xlsx table of curves.")]
References = Annotated[Path | None, option("--references", "FILE", "A second table of lab values, joined by id.")]
Id = Annotated[str | None, option("--id", "COLUMN", "The sample ids, where the column's name does not show it.")]
Exposure = Annotated[str | None, option("--exposure", "COLUMN", "What each count was observed over, or one number.")]
Trials = Annotated[str | None, option("--trials", "COLUMN", "What each binomial count is out of, or one number.")]
Names = list[str] | None


@dataclass(kw_only=True)
class Study:
    """What `fit` and `compare` share: the data, the terms and the outcome."""

    file: File
    targets: Annotated[list[str], option("--target", "COLUMN", "The outcome. Repeat it for independent fits.")]
    references: References = None
    id: Id = None
    curves: Annotated[
        Names,
        option(
            "--curve",
            "COLUMNS[=MODEL]",
            "A curve's columns: a prefix such as cca_, or FIRST:LAST. Repeat it for several curves. "
            "By default, the columns labelled by a grid.",
        ),
    ] = None
    grid: Annotated[str | None, option("--grid", "START:STOP", "Even steps of t, in place of the labels'.")] = None
    axis: Annotated[str | None, option("--axis", "NAME", "What t is called in pictures, as 'lag (days)'.")] = None
    ranges: Annotated[Names, option("--range", "START:STOP", "A region of t to keep. Repeatable.")] = None
    steps: Annotated[
        Names, option("--preprocess", "STEP", "snv, msc or savgol:WINDOW,POLYORDER,DERIV. Repeatable, in order.")
    ] = None
    impute: Annotated[bool, option("--impute", None, "Complete curves that have missing points.")] = False
    absent: Annotated[bool, option("--absent", None, "Empty points do not exist, as in shorter curves.")] = False
    noisy: Annotated[bool, option("--noisy", None, "Allow for white measurement noise in the curves.")] = False
    covariates: Annotated[Names, option("--covariate", "COLUMN", "A column to adjust for. Repeatable.")] = None
    smooths: Annotated[
        Names,
        option("--smooth", "COLUMN[:OPTIONS]", "A smooth function, as age, date:50 or hour:periodic=24. Repeatable."),
    ] = None
    offsets: Annotated[Names, option("--offset", "COLUMN", "A known part of the linear predictor. Repeatable.")] = None
    by: Annotated[str | None, option("--by", "COLUMN", "Give each of its levels an ω of its own.")] = None
    groups: Annotated[Names, option("--group", "COLUMN", "A random intercept for each level. Repeatable.")] = None
    slope: Annotated[str | None, option("--slope", "COLUMN", "A random slope along it, for the first --group.")] = None
    family: Annotated[
        str,
        option(
            "--family",
            "NAME",
            "gaussian, lognormal, student_t, gamma, beta, poisson, negative_binomial, binomial, binary, classes "
            "or survival.",
        ),
    ] = "gaussian"
    method: Annotated[
        str,
        option("--method", "NAME", "For classes: logistic, discriminant, ordinal, or auto for one of the first two."),
    ] = "auto"
    order: Annotated[str | None, option("--order", "A,B,C", "Ordinal classes, from the lowest to the highest.")] = None
    event: Annotated[
        str | None,
        option("--event", "COLUMN", "For survival: 1 where the time is an event's, and 0 if it is censored."),
    ] = None
    exposure: Exposure = None
    trials: Trials = None
    weights: Annotated[str | None, option("--weights", "COLUMN", "Each row's weight.")] = None
    weighting: Annotated[
        str, option("--weighting", "KIND", "survey, frequency, or auto: precisions for measurements, and else counts.")
    ] = "auto"
    smoothing: Annotated[str, option("--smoothing", "RULE", "bayes, reml, gcv, mise, loo or a number λ.")] = "bayes"
    quadrature: Annotated[str, option("--quadrature", "RULE", "trapezoid, or sum for the plain Xω.")] = "trapezoid"
    hold_out: Annotated[
        str | None,
        option("--hold-out", "COLUMN", "Cross-validate by its levels. By default, a --group, or else each sample."),
    ] = None
    replicates: Annotated[
        str | None,
        option("--replicates", "COLUMN", "The sample that each scan is of, or none. By default they are found."),
    ] = None
    engine: Annotated[
        str, option("--engine", "NAME", "auto, exact, pymc, or laplace for a quick, checked approximation.")
    ] = "auto"
    draws: Annotated[int, option("--draws", "N", "Posterior draws, where a model is sampled.")] = 4000
    seed: Annotated[int, Option(metavar="N", min=0, help="Seeds the draws.")] = 0


@dataclass(kw_only=True)
class FitOptions(Study):
    model: Annotated[str | None, option("--model", "MODEL", f"{MODEL_HELP} By default, averaged.")] = None
    against: Annotated[
        Names,
        option("--against", "MODEL", "A model to compare with, or none. Repeatable. A report has a few by default."),
    ] = None
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Where to write report.html, model.nc, coefficient.csv and .png."),
    ] = None


@dataclass(kw_only=True)
class CompareOptions(Study):
    models: Annotated[Names, option("--model", "MODEL", f"{MODEL_HELP} Repeatable. By default, a standard set.")] = None
    test: Annotated[Path | None, option("--test", "FILE", "Score on this table instead of cross-validating.")] = None


@dataclass(kw_only=True)
class PredictOptions:
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.nc that fit wrote.")]
    file: File
    references: References = None
    id: Id = None
    exposure: Exposure = None
    trials: Trials = None
    times: Annotated[
        list[float] | None, option("--time", "TIME", "For survival: give the chance of outliving it. Repeatable.")
    ] = None
    prob: Annotated[float | None, option("--prob", "P", "The probability of each interval. By default, 0.95.")] = None
