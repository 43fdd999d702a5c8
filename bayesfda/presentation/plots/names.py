"""Write the ids of a plot's worst points beside them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from bayesfda.presentation.plots.canvas import brief, literal

MOST_NAMED = 5
LETTER_WIDTH = 0.018  # as shares of the axes
LINE_HEIGHT = 0.055
GAP = 4  # points, between a marker and its name


def name_worst(ax: Axes, x: pd.Series, y: pd.Series, badness: pd.Series) -> None:
    """A sample is named once, at its worst scan. A name that would overlap a worse one's is skipped."""
    order = np.argsort(-badness.to_numpy(), kind="stable")
    worst = order[~badness.index[order].duplicated()][:MOST_NAMED]
    bounds = np.array([ax.get_xlim(), ax.get_ylim()])
    taken: list[Bbox] = []
    for row in worst:
        name = brief(badness.index[row])
        point = (x.iloc[row], y.iloc[row])
        across, up = (point - bounds[:, 0]) / (bounds[:, 1] - bounds[:, 0])
        side = -1 if across > 0.5 else 1  # towards the middle, so that it stays inside the axes
        box = Bbox.from_bounds(across, up, side * LETTER_WIDTH * (len(name) + 1), LINE_HEIGHT)
        if box.count_overlaps(taken):
            continue
        taken.append(box)
        ax.annotate(
            literal(name),
            point,
            (side * GAP, 0),
            textcoords="offset points",
            horizontalalignment="left" if side > 0 else "right",
            verticalalignment="center",
            fontsize="small",
        )
