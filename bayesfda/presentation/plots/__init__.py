"""Matplotlib plots. Each takes `ax` and returns it, and makes a figure of its own when given none."""

from bayesfda.presentation.plots.checks import plot_calibration, plot_comparison, plot_predictions, plot_residuals
from bayesfda.presentation.plots.coefficient import plot_coefficient, plot_contrast, plot_estimates
from bayesfda.presentation.plots.curves import plot_curves, plot_outliers
from bayesfda.presentation.plots.regions import plot_signs
from bayesfda.presentation.plots.smoothing import plot_criteria, plot_path, plot_shrinkage
from bayesfda.presentation.plots.smooths import plot_smooth
from bayesfda.presentation.plots.survival import plot_survival

__all__ = [
    "plot_calibration",
    "plot_coefficient",
    "plot_comparison",
    "plot_contrast",
    "plot_criteria",
    "plot_curves",
    "plot_estimates",
    "plot_outliers",
    "plot_path",
    "plot_predictions",
    "plot_residuals",
    "plot_shrinkage",
    "plot_signs",
    "plot_smooth",
    "plot_survival",
]
