"""The smooth functions of covariates."""

from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.presentation.plots.canvas import BLUE, brief, legend, percent, prepared, zero_line
from bayesfda.presentation.plots.labels import outcome_title, predictor_label
from bayesfda.results.smooths import smooth


def plot_smooth(
    estimator: FittedEstimator, term: str | None = None, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The posterior mean of a `Smooth` and its pointwise band, over its training range or one period."""
    fit = estimator._fitted
    drawn = fit.design.smooth(term)
    bands = smooth(fit, term, None, prob).to_dataframe()
    column = brief(drawn.column)
    title = f"{outcome_title(estimator)} on {brief(drawn.name)}"
    ax = prepared(ax, column, f"f({column})\nchange in {predictor_label(fit)}", title)
    zero_line(ax)
    band = ax.fill_between(bands.index, bands["lower"], bands["upper"], color=BLUE, alpha=0.17, linewidth=0)
    (line,) = ax.plot(bands.index, bands["mean"], color=BLUE, linewidth=1.6)
    ax.margins(x=0.01)
    if drawn.dated:
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    legend(ax, {f"f, {percent(prob)} pointwise": (band, line)})
    return ax
