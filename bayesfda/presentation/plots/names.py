"""Write the ids of a plot's worst points beside them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from bayesfda.arrays import Array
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
    places = (np.column_stack([x, y]) - bounds[:, 0]) / (bounds[:, 1] - bounds[:, 0])
    taken: list[Bbox] = []
    for row in worst:
        name = brief(badness.index[row])
        box = _clearer_side(places[row], LETTER_WIDTH * (len(name) + 1), places)
        side = np.sign(box.width)
        if box.count_overlaps(taken):
            continue
        taken.append(box)
        ax.annotate(
            literal(name),
            (x.iloc[row], y.iloc[row]),
            (side * GAP, 0),
            textcoords="offset points",
            horizontalalignment="left" if side > 0 else "right",
            verticalalignment="center",
            fontsize="small",
        )


def _clearer_side(place: Array, width: float, markers: Array) -> Bbox:
    """The box beside `place` that hides fewer markers. Its width is negative if it lies to the left."""
    across, up = place
    inward = -width if across > 0.5 else width
    reaches = [inward, -inward] if 0 <= across - inward <= 1 else [inward]  # a name must stay inside the axes
    boxes = [Bbox.from_bounds(across, up - LINE_HEIGHT / 2, reach, LINE_HEIGHT) for reach in reaches]
    return min(boxes, key=lambda box: box.count_contains(markers))
