"""Where the effect lies: regions as labelled shading, and a map of ω's sign over position and width."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import LogLocator, NullFormatter

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.arrays import Array
from bayesfda.fitting.classes import has_several_functions
from bayesfda.presentation.plots.canvas import ORANGE, PURPLE, along_t, legend, percent, prepared
from bayesfda.presentation.plots.labels import t_label, title, width_label
from bayesfda.results.signs import sign_map

LABEL_SIZE = 8.5  # points
LABEL_LINES = 3
LINE_HEIGHT = 1.4 * LABEL_SIZE
LEVELS = (0, 0.005, 0.025, 0.1, 0.25, 0.75, 0.9, 0.975, 0.995, 1)


class Look(NamedTuple):
    word: str
    symbol: str
    colour: str


LOOKS = {1: Look("positive", "+", ORANGE), -1: Look("negative", "−", PURPLE)}


def plot_signs(estimator: FittedEstimator, term: str | None = None, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The probability that ω is positive on average, over windows of every position and width.

    Each cell speaks for itself alone. The bars are `regions(term, prob)`, each at the height of its own width.
    """
    fit = estimator._fitted
    if has_several_functions(fit):
        raise ValueError("This fit has an ω for each class. Draw one with plot_signs(fit.discriminant(label)).")
    regions = estimator.regions(term, prob)
    signs = sign_map(fit, term)
    ax = prepared(ax, t_label(fit, term), width_label(fit, term), title(estimator, term))
    along_t(ax, signs)
    widths = signs["width"].to_numpy()
    width_edges = np.exp(_edges(np.log(widths), pad=0))
    colours = ListedColormap(colormaps["PuOr_r"]([0.05, 0.2, 0.33, 0.42, 0.5, 0.58, 0.67, 0.78, 0.9]))
    shading: dict[str, Any] = {"cmap": colours, "norm": BoundaryNorm(LEVELS, colours.N)}
    for _, stretch in signs.sortby("t").groupby("segment"):
        t_edges = _edges(stretch["t"].to_numpy(), pad=widths[0] / 2)
        mesh = ax.pcolormesh(t_edges, width_edges, stretch["prob_positive"], **shading)
    ax.figure.colorbar(mesh, ax=ax, label="Probability that ω is positive", ticks=LEVELS[1:-1], format="%g")
    ax.set_yscale("log")
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    if len(regions):
        heights = (regions["stop"] - regions["start"]).clip(widths[0], widths[-1])
        bar: dict[str, Any] = {"color": "black", "marker": "|", "linewidth": 1.5, "clip_on": False}
        bar["path_effects"] = [withStroke(linewidth=3, foreground="white")]  # to stand out on the darkest cells
        lines = ax.plot(regions[["start", "stop"]].T.to_numpy(), np.array([heights, heights]), **bar)
        legend(ax, {f"regions: all signs right with probability {percent(prob)}": lines[0]})
    return ax


def _edges(centres: Array, pad: float) -> Array:
    return np.r_[centres[0] - pad, (centres[1:] + centres[:-1]) / 2, centres[-1] + pad]


def shade_regions(ax: Axes, regions: pd.DataFrame, lengths: Array) -> dict[str, Any]:
    """Shade each region, and box the interval of ω's average over it. Returns the legend's entries."""
    entries = {}
    for (_, region), length in zip(regions.iterrows(), lengths, strict=True):
        look = LOOKS[int(region["sign"])]
        ax.axvspan(region["start"], region["stop"], color=look.colour, alpha=0.14, linewidth=1, zorder=0.5)
        corner = (region["start"], region["lower"] / length)
        height = (region["upper"] - region["lower"]) / length
        colours: dict[str, Any] = {"edgecolor": look.colour, "facecolor": (look.colour, 0.25)}
        box = Rectangle(corner, region["stop"] - region["start"], height, zorder=2, **colours)
        entries[f"{look.word} region, and its average"] = ax.add_patch(box)
    return dict(sorted(entries.items(), reverse=True))


def label_regions(ax: Axes, regions: pd.DataFrame) -> float:
    """Write each region's ends along the top, the largest effects first, while there is room.

    Returns the share of the axes' height that the labels take.
    """
    size = np.array(ax.bbox.size) * 72 / ax.figure.dpi  # in points
    low, high = sorted(ax.get_xlim())
    lines: list[list[pd.Interval]] = [[] for _ in range(LABEL_LINES)]
    for _, region in regions.sort_values("effect", key=abs, ascending=False).iterrows():
        look = LOOKS[int(region["sign"])]
        text = f"{extent(region['start'], region['stop'], high - low)} ({look.symbol})"
        reach = min(0.33 * LABEL_SIZE * len(text) / size[0], 0.5) * (high - low)
        centre = np.clip((region["start"] + region["stop"]) / 2, low + reach, high - reach)
        room = pd.Interval(centre - reach, centre + reach)
        free = [index for index, line in enumerate(lines) if not any(map(room.overlaps, line))]
        if free:
            lines[free[0]].append(room)
            place: dict[str, Any] = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
            style: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": LABEL_SIZE, "color": look.colour}
            ax.annotate(text, (centre, 1), (0, -3 - LINE_HEIGHT * free[0]), **place, **style)
    return min(sum(map(bool, lines)) * LINE_HEIGHT / size[1], 0.5)


def extent(start: float, stop: float, span: float) -> str:
    """Such as "1212 to 1234", to about a thousandth of the `span` of the axis."""
    decimals = max(0, int(np.ceil(2.3 - np.log10(span))))
    ends = (np.format_float_positional(end, decimals, trim="-") for end in (start, stop))
    return " to ".join(dict.fromkeys(ends))
