"""What the plots share: colours, axes, legends, and lines that stop at a cut-out."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from bayesfda.arrays import Array

BLUE = "#1b5e9b"
ORANGE = "#d55e00"
GREY = "#6b7280"
PURPLE = "#6a3d9a"
OTHERS = (ORANGE, "#009e73", "#b0559a", "#e69f00", "#56b4e9", "#222222")  # distinct with colour blindness too
LONGEST_NAME = 28


def new_axes(count: int = 1) -> Array:
    from matplotlib import pyplot  # only here, so that drawing on given axes needs no backend

    return pyplot.subplots(count, figsize=(7, 1 + 3 * count), layout="constrained", squeeze=False)[1][:, 0]


def prepared(ax: Axes | None, xlabel: str, ylabel: str, title: str = "") -> Axes:
    axes: Axes = new_axes()[0] if ax is None else ax
    axes.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    axes.set_title(literal(title), loc="left", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def brief(name: object) -> str:
    """A user's name for something, cut so that it leaves room for the picture."""
    text = " ".join(str(name).split())
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def legend(ax: Axes, entries: dict[str, Any], columns: int = 3) -> None:
    """Below the axes, where it hides nothing."""
    handles: list[Artist] = list(entries.values())
    below = ax.transAxes + ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)  # inches, to clear the label
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    ax.legend(handles, map(literal, entries), ncols=columns, frameon=False, fontsize="small", columnspacing=1, **place)


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=GREY, linewidth=0.7, zorder=1.5)


def dots(count: int, marked: Any = False) -> dict[str, Any]:
    """Markers that shrink and fade as they crowd. Those `marked` are orange."""
    crowding = np.clip(np.sqrt(count / 100), 1, 5)
    colours = np.where(marked, ORANGE, BLUE).tolist()
    return {"s": 22 / crowding, "alpha": 0.75 / np.sqrt(crowding), "color": colours, "linewidths": 0}


def along_t(ax: Axes, data: xr.Dataset) -> xr.Dataset:
    """The data in order of t, with NaN in each cut-out so that no line crosses it. The axis runs as the grid does."""
    t = data["t"].to_numpy()
    ax.margins(x=0.01)
    ax.xaxis.set_inverted(len(t) > 1 and bool((np.diff(t) < 0).all()))
    ordered = data.sortby("t")
    t = ordered["t"].to_numpy()
    edges = np.flatnonzero(np.diff(ordered["segment"]))
    return ordered.reindex(t=np.insert(t, edges + 1, (t[edges] + t[edges + 1]) / 2))
