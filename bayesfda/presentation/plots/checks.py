"""How held-out rows were predicted. Each plot takes `validation`, from `validate`; by default it cross-validates."""

from typing import TypeGuard

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.assessment.scored import TEST_SET
from bayesfda.assessment.survival import SurvivalValidation
from bayesfda.assessment.validation import ClassValidation, Validation
from bayesfda.families import ProportionalHazards
from bayesfda.presentation.plots.canvas import BLUE, GREY, ORANGE, brief, dots, legend, literal, prepared, zero_line
from bayesfda.presentation.plots.names import name_worst
from bayesfda.presentation.plots.survival import plot_risk_groups
from bayesfda.presentation.scores import AnyValidation

MOST_BINS = 10
LEAST_IN_BIN = 15
MOST_COUNTED = 15  # with more classes, the cells of a confusion matrix are too small for their counts


def plot_predictions(
    estimator: FittedEstimator, validation: AnyValidation | None = None, ax: Axes | None = None
) -> Axes:
    """Held-out predictions against what was observed, with the worst rows named.

    For two classes, the probabilities given to each class's rows. For more, the confusion matrix. For survival, the
    Kaplan–Meier curves of the rows with the lowest, middle and highest hazards.
    """
    validation = _to_show(estimator, validation)
    if isinstance(validation, SurvivalValidation):
        return plot_risk_groups(estimator, validation, ax)
    if _has_many_classes(validation):
        return _plot_confusion(validation, ax)
    name = brief(estimator._fitted.observed.name)
    observed = validation.predictions["observed"]
    predicted = validation.predictions["predicted"]
    if isinstance(validation, ClassValidation):
        ax = prepared(ax, _probability_label(validation), f"Observed {name}")
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(observed))
        ax.scatter(predicted, observed + jitter, **dots(len(observed), marked=observed))
        ax.axvline(0.5, color=GREY, linestyle="--", linewidth=1)
        ax.set_yticks([0, 1], [literal(brief(label)) for label in validation.confusion.index])
        ax.set_xlim(-0.02, 1.02)
        return ax
    title = f"RMSE {validation.rmse:.4g}, R² {validation.r2:.3f}"
    ax = prepared(ax, f"Observed {name}", _prediction_label(validation), title)
    ax.scatter(observed, predicted, **dots(len(observed)))
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    ax.plot(ends, ends, color=GREY, linewidth=0.8)
    name_worst(ax, observed, predicted, badness=validation.predictions["residual"].abs())
    return ax


def plot_calibration(
    estimator: FittedEstimator, validation: AnyValidation | None = None, ax: Axes | None = None
) -> Axes:
    """Whether the predictive distributions are honest: the distribution of the PIT values, less the uniform one.

    A calibrated model stays inside the band 95% of the time. For classes, this is a reliability diagram.
    """
    validation = _to_show(estimator, validation)
    if isinstance(validation, ClassValidation):
        ax = prepared(ax, _probability_label(validation), "Observed share")
        bins = _binned(_hits(validation.predictions) if _has_many_classes(validation) else validation.predictions)
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        hits = bins["observed"] * bins["size"]
        lower, upper = (special.betaincinv(hits + 0.5, bins["size"] - hits + 0.5, tail) for tail in (0.025, 0.975))
        ax.vlines(bins["predicted"], lower, upper, color=BLUE, alpha=0.5)
        ax.plot(bins["predicted"], bins["observed"], "o", color=BLUE, markersize=5)
        return ax
    if isinstance(validation, SurvivalValidation):
        title = f"{validation.event_ratio:.2f} times the expected events"
    else:
        title = f"{validation.coverage:.0%} of outcomes inside their 95% interval"
    ax = prepared(ax, "Predictive quantile (PIT)", "Share below it − expected share", title)
    pit = np.sort(_uniform_if_calibrated(estimator, validation.predictions))
    levels = np.linspace(0, 1, 401)
    reach = special.kolmogi(0.05) / (np.sqrt(len(pit)) + 0.12)  # Kolmogorov's limit, corrected for few rows
    lower = np.maximum(-reach, -levels)
    upper = np.minimum(reach, 1 - levels)
    band = ax.fill_between(levels, lower, upper, color=GREY, alpha=0.15, linewidth=0)
    (line,) = ax.plot(levels, np.searchsorted(pit, levels, side="right") / len(pit) - levels, color=BLUE)
    zero_line(ax)
    ax.margins(x=0, y=0.15)
    legend(ax, {"held-out rows": line, "95% limits if calibrated": band})
    return ax


def plot_residuals(estimator: FittedEstimator, validation: AnyValidation | None = None, ax: Axes | None = None) -> Axes:
    """Held-out residuals against the predictions, with local means ± 2 standard errors and the worst rows named."""
    validation = _to_show(estimator, validation)
    if _has_many_classes(validation):
        raise ValueError("More than two classes have no residuals. See plot_predictions and plot_calibration.")
    rows = validation.predictions
    label = _probability_label(validation) if isinstance(validation, ClassValidation) else _prediction_label(validation)
    if isinstance(validation, SurvivalValidation):
        ax = prepared(ax, "Held-out log relative hazard", "Event − cumulative hazard")
    else:
        ax = prepared(ax, label, "Predicted − observed")
    bins = _binned(rows)
    points = ax.scatter(rows["predicted"], rows["residual"], **dots(len(rows)))
    means = ax.errorbar(bins["predicted"], bins["residual"], 2 * bins["se"], fmt="s", color=ORANGE, ms=4, linewidth=1)
    zero_line(ax)
    name_worst(ax, rows["predicted"], rows["residual"], badness=rows["residual"].abs())
    legend(ax, {"rows": points, "local mean ± 2 SE": means})
    return ax


def plot_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From the table of `compare`: how far each model's held-out log density falls short of the best one's."""
    if not isinstance(table, pd.DataFrame) or not {"elpd_diff", "dse"} <= set(table):
        raise TypeError("Give the table that compare(fits) returns, with its columns 'elpd_diff' and 'dse'.")
    ax = prepared(ax, "Held-out log density − best, ± 2 SE", "")
    places = np.arange(len(table))
    shortfall = -table["elpd_diff"].abs()
    ax.axvline(0, color=GREY, linewidth=0.7)
    ax.errorbar(shortfall, places, xerr=2 * table["dse"], fmt="o", color=BLUE, linewidth=1.2)
    ax.set_yticks(places, [literal(name) for name in table.index])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.locator_params("x", nbins=6)  # more would collide, with their signs and decimals
    return ax


def _to_show(estimator: FittedEstimator, validation: AnyValidation | None) -> AnyValidation:
    if not isinstance(estimator, FittedEstimator):
        raise TypeError(f"Give the fitted estimator first, not a {type(estimator).__name__}.")
    if validation is None:
        return estimator.validate()
    if not isinstance(validation, Validation | ClassValidation | SurvivalValidation):
        raise TypeError("To show a test set, give the result of fit.validate(X, y), and not X and y themselves.")
    return validation


def _uniform_if_calibrated(estimator: FittedEstimator, rows: pd.DataFrame) -> pd.Series:
    """A count's PIT is the middle of a step of the CDF. Only a random place on that step is uniform.

    So it is for a tied event, and a censored row's PIT is somewhere beyond that of its time.
    """
    family = estimator._fitted.family
    places = np.random.default_rng(0).random(len(rows))
    if isinstance(family, ProportionalHazards):
        step = np.exp(rows["log_density"]) * family.stretches(rows["time"].to_numpy())
        return rows["pit"] + np.where(rows["event"], step * (places - 0.5), (1 - rows["pit"]) * places)
    step = np.exp(rows["log_density"]) if family.integer_valued else 0
    return rows["pit"] + step * (places - 0.5)


def _binned(rows: pd.DataFrame) -> pd.DataFrame:
    """Means over equally full bins of the prediction, with the residual's standard error."""
    count = min(max(len(rows) // LEAST_IN_BIN, 1), MOST_BINS)
    bins = rows.sort_values("predicted").groupby(np.arange(len(rows)) * count // len(rows))
    return bins.mean().assign(se=bins["residual"].sem(), size=bins.size())


def _has_many_classes(validation: AnyValidation) -> TypeGuard[ClassValidation]:
    return isinstance(validation, ClassValidation) and len(validation.confusion) > 2


def _plot_confusion(validation: ClassValidation, ax: Axes | None) -> Axes:
    """Each cell is shaded by its share of the observed class."""
    ax = prepared(ax, "Held-out prediction", "Observed class", f"Accuracy {validation.accuracy:.1%}")
    counts = validation.confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    labels = [literal(brief(label)) for label in validation.confusion.index]
    ax.set_xticks(range(len(labels)), labels, rotation=30, ha="right", rotation_mode="anchor", fontsize="small")
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    if len(labels) <= MOST_COUNTED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(column, row, f"{counts[row, column]:.6g}", ha="center", va="center", color=colour, size="small")
    return ax


def _hits(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each row's predicted class was right, against the probability that it was given."""
    hit = (rows["observed"] == rows["predicted"]).astype(float)
    return rows[[]].assign(observed=hit, predicted=rows["probability"], residual=hit - rows["probability"])


def _prediction_label(validation: AnyValidation) -> str:
    return "Prediction" if validation.held_out == TEST_SET else "Held-out prediction"


def _probability_label(validation: ClassValidation) -> str:
    classes = validation.confusion.index
    return f"Held-out probability of {brief(classes[1]) if len(classes) == 2 else 'the predicted class'}"
