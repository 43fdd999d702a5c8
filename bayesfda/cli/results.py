"""The folder that `--out` names."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from bayesfda.cli.sources import refuse_to_replace
from bayesfda.cli.terminal import say
from bayesfda.fitting.classes import has_several_functions
from bayesfda.inputs.table import Table
from bayesfda.io.atomic import staged
from bayesfda.io.csv_output import as_csv
from bayesfda.messages import listing, warn
from bayesfda.results.equation import equation_table
from bayesfda.results.frequentist import both_estimates
from bayesfda.results.regions import regions_by_term
from bayesfda.results.smooths import smooths_by_term

MODEL = "model.nc"
SUMMARY = "summary.csv"
OF_SOME_MODELS = ("equation.csv", "smooths.csv")
LONGEST_NAME = 60  # characters, which is at most 240 bytes
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # names that Windows reserves


@contextmanager
def writing(out: Path, read: Sequence[Path | None]) -> Iterator[Path]:
    """A folder whose files go into `out` once all are complete. What described an earlier model there is removed."""
    out.mkdir(parents=True, exist_ok=True)
    with staged(out) as scratch:
        yield scratch
        written = [out / file.relative_to(scratch) for file in scratch.rglob("*")]
        expected = [file.with_name(name) for file in written if file.name == MODEL for name in OF_SOME_MODELS]
        refuse_to_replace(read, [*written, *expected])
    for file in set(expected) - set(written):
        file.unlink(missing_ok=True)
    _warn_of_earlier_models(out, written)


def _warn_of_earlier_models(out: Path, written: list[Path]) -> None:
    """A subfolder with a summary of its own is another run's."""
    of_targets = [model for model in out.glob(f"*/{MODEL}") if not model.with_name(SUMMARY).exists()]
    if earlier := sorted(str(model) for model in (*out.glob(MODEL), *of_targets) if model not in written):
        warn(f"An earlier run left {listing(earlier)}, which the new {SUMMARY} does not describe.")


def folder_names(targets: Sequence[str]) -> list[str]:
    """A safe name for each, distinct even on a file system that ignores case. A lone target needs no folder."""
    if len(targets) == 1:
        return [""]
    names: list[str] = []
    for target in targets:
        name = re.sub(r"[^\w-]+", "_", target)[:LONGEST_NAME].strip("_-") or "target"
        name += "_" if _DEVICE.fullmatch(name) else ""
        while name.casefold() in map(str.casefold, names):
            name += f"_{len(names) + 1}"
        names.append(name)
    return names


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_text(as_csv(table), encoding="utf-8")


def write_model(estimator: Any, folder: Path, groups: Any = None, columns_of: pd.DataFrame | None = None) -> None:
    """The saved model, and the tables and the picture of its coefficients.

    The equation is for the columns of `columns_of`, where those are not the ones that the model was fitted to.
    """
    design = estimator._fitted.design
    estimator.save(folder / MODEL, groups=groups)
    _write_equation(estimator, folder / "equation.csv", columns_of)
    write_csv(_by_class(estimator, _coefficients), folder / "coefficient.csv")
    write_csv(_by_class(estimator, lambda each: regions_by_term(each._fitted)), folder / "regions.csv")
    if design.smooths:
        write_csv(_by_class(estimator, lambda each: smooths_by_term(each._fitted)), folder / "smooths.csv")
    _write_picture(estimator, folder / "coefficient.png")


def _write_picture(estimator: Any, path: Path) -> None:
    from matplotlib.figure import Figure  # a run that writes nothing is spared these imports

    from bayesfda.presentation.page import as_png

    n_panels = len(estimator._fitted.design.curves) * max(len(_functions(estimator)), 1)
    figure = Figure((8, 0.5 + 3.7 * n_panels), dpi=150, layout="constrained")
    estimator.plot(ax=figure.subplots(n_panels))
    path.write_bytes(as_png(figure))


def _write_equation(estimator: Any, path: Path, columns_of: pd.DataFrame | None) -> None:
    fit = estimator._fitted
    try:
        equation = equation_table(fit, None if columns_of is None else Table.of(columns_of))
    except ValueError as error:
        say(f"There is no {path.name} for {fit.observed.name}. {error}")
        return
    write_csv(equation.assign(column=equation["column"].map(_as_in_a_header)), path)
    if steps := [name for name in ("apply_first", "apply_after") if name in equation]:
        say(f"The equation of {fit.observed.name} is not enough alone: see {' and '.join(steps)} in {path.name}.")


def _as_in_a_header(label: Any) -> str:
    """1100, and not 1100.0, since other software may match the columns as text."""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def _functions(estimator: Any) -> dict[Any, Any]:
    """Each class's own, where a discriminant has several."""
    labels = estimator.classes_ if has_several_functions(estimator._fitted) else ()
    return {label: estimator.discriminant(label) for label in labels}


def _by_class(estimator: Any, tabulate: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    tables = {label: tabulate(function) for label, function in _functions(estimator).items()}
    return pd.concat(tables, names=["class"]).reset_index("class") if tables else tabulate(estimator)


def _coefficients(estimator: Any) -> pd.DataFrame:
    names = [curve.name for curve in estimator._fitted.design.curves]
    return pd.concat({name: _coefficient(estimator, name) for name in names}, names=["term"]).reset_index()


def _coefficient(estimator: Any, name: str) -> pd.DataFrame:
    both = both_estimates(estimator._fitted, name, 0.95).rename(estimate="frequentist", se="frequentist_se")
    return both.drop_vars("segment").to_dataframe()
