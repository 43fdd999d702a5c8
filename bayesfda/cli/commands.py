"""Each command's options and help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

MODEL_HELP = (
    "averaged, flexible, ridge, pspline, spline, flat, pcr, pls, fpcr, fpls or sparse. "
    "Parameters follow a colon, as in pls:5 or pspline:n_basis=20,order=1."
)
STEP_HELP = (
    "absorbance, baseline, detrend, emsc, msc, normalize, resample, snv or savgol:WINDOW,POLYORDER,DERIV. "
    "Parameters follow a colon, as in baseline:arpls,lam=1e5."
)


def option(name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=True)


Files = Annotated[
    list[Path], Argument(metavar="FILE", help="A table of curves; or spectra as files, a folder, a glob or a zip.")
]
Exposure = Annotated[str | None, option("--exposure", "COLUMN", "What each count was observed over, or one number.")]
Trials = Annotated[str | None, option("--trials", "COLUMN", "What each binomial count is out of, or one number.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", file_okay=False, help="Where to write the report, the model and their tables.")
]
Event = Annotated[
    str | None, option("--event", "COLUMN", "For survival: 1 where the time is an event's, and 0 if it is censored.")
]
Resample = Annotated[bool, option("--resample", None, "Take curves on another grid, if it covers the model's.")]
Weights = Annotated[str | None, option("--weights", "COLUMN", "Each row's weight.")]
Names = list[str] | None


@dataclass(kw_only=True)
class Reading:
    """How the files are read."""

    references: Annotated[Path | None, option("--references", "FILE", "A table of lab values, joined by id.")] = None
    id: Annotated[str | None, option("--id", "COLUMN", "The sample ids, where the name does not show it.")] = None
    sheets: Annotated[Names, option("--sheet", "NAME", "A workbook's sheet. Repeat it to stack several.")] = None
    orientation: Annotated[str | None, option("--orientation", "WHERE", "Samples are in rows or columns.")] = None
    header: Annotated[str | None, option("--header", "LINE", "The line of the labels, from 1, or none.")] = None
    decimal: Annotated[str | None, option("--decimal", "MARK", "The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, option("--encoding", "NAME", "Of text files, such as cp1251.")] = None
    channel: Annotated[str | None, option("--channel", "NAME", "Which spectrum, of a file with several.")] = None


@dataclass(kw_only=True)
class Samples(Reading):
    """The samples to learn from, and those to test on."""

    files: Files
    test: Annotated[
        list[Path] | None, option("--test", "FILE...", "Independent samples to score on, given as FILE is.")
    ] = None
    test_references: Annotated[
        Path | None, option("--test-references", "FILE", "Their lab values, if not in their file or in --references.")
    ] = None
    exclude: Annotated[
        Names, option("--exclude", "ID,ID", "Samples to leave out; row numbers if there are no ids. Repeatable.")
    ] = None
    replicates: Annotated[
        str | None,
        option("--replicates", "COLUMN", "The sample that each scan is of, or none. By default they are found."),
    ] = None


@dataclass(kw_only=True)
class Study(Samples):
    """What `fit` and `compare` share: the data, the terms and the outcome."""

    targets: Annotated[list[str], option("--target", "COLUMN", "The outcome. Repeat it for independent fits.")]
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
    steps: Annotated[Names, option("--preprocess", "STEP", f"{STEP_HELP} Repeatable, in order.")] = None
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
    event: Event = None
    exposure: Exposure = None
    trials: Trials = None
    weights: Weights = None
    weighting: Annotated[
        str, option("--weighting", "KIND", "survey, frequency, or auto: precisions for measurements, and else counts.")
    ] = "auto"
    smoothing: Annotated[str, option("--smoothing", "RULE", "bayes, reml, gcv, mise, loo or a number λ.")] = "bayes"
    quadrature: Annotated[str, option("--quadrature", "RULE", "auto, trapezoid, or sum for the plain Xω.")] = "auto"
    hold_out: Annotated[
        str | None,
        option("--hold-out", "COLUMN", "Cross-validate by its levels. By default, a --group, or else each sample."),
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
    out: Out = None


@dataclass(kw_only=True)
class CompareOptions(Study):
    models: Annotated[Names, option("--model", "MODEL", f"{MODEL_HELP} Repeatable. By default, a standard set.")] = None
    chains: Annotated[
        Names,
        option("--chain", "STEP+STEP", "Preprocessing to compare, or none. It follows any --preprocess. Repeatable."),
    ] = None


@dataclass(kw_only=True)
class OfModel:
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.nc that fit or update wrote. Others may follow.")]


@dataclass(kw_only=True)
class UpdateOptions(Samples, OfModel):
    target: Annotated[
        str | None, option("--target", "COLUMN", "The lab values, if they are not named as the model's target is.")
    ] = None
    weights: Weights = None
    resample: Resample = False
    out: Out = None


@dataclass(kw_only=True)
class PredictOptions(Reading):
    paths: Annotated[
        list[Path],
        Argument(metavar="MODEL... FILE", help="A saved model, any others that end in .nc, and the curves."),
    ]
    resample: Resample = False
    summary: Annotated[
        Path | None, option("--summary", "FILE", "Write the figures against the lab values to this CSV file.")
    ] = None
    event: Event = None
    exposure: Exposure = None
    trials: Trials = None
    times: Annotated[
        list[float] | None, option("--time", "TIME", "For survival: give the chance of outliving it. Repeatable.")
    ] = None
    prob: Annotated[float | None, option("--prob", "P", "The probability of each interval. By default, 0.95.")] = None
