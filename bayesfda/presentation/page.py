"""Fill a template, and write it as one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Callable
from importlib.metadata import version
from io import BytesIO
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bayesfda.io.atomic import replacing
from bayesfda.presentation import plots, scores

MOST_SURPRISES = 5
PANEL = (4.8, 3.5)  # inches: small, so that the text can be read when a panel fills a phone's width
DPI = 170
COMPRESSION = 3  # of 9; more is slower, and the files are little smaller


def write_page(template: str, path: str | PathLike[str], **content: Any) -> None:
    loader = PackageLoader("bayesfda.presentation", "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.globals.update(plots=plots, scores=scores, picture=_picture, surprises=_surprises)
    html = environment.get_template(template).render(version=version("bayesfda"), **content)
    with replacing(path) as unfinished:
        unfinished.write_text(html, encoding="utf-8")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    labels = pd.Index(list(map(str, table.index)), name=str(table.index.name or "row"))
    text = table.map(lambda cell: f"{cell:.4g}" if isinstance(cell, float) else str(cell))
    return text.set_axis(labels).reset_index(allow_duplicates=True)


def _surprises(predictions: pd.DataFrame) -> pd.DataFrame:
    chance = predictions["log_density"]
    if "event" in predictions:  # the density of an event's time cannot be ranked with the chance of outliving one
        chance = (1 - predictions["pit"]).mask(predictions["event"] & (predictions["pit"] < 0.5), predictions["pit"])
    worst = predictions.iloc[np.argsort(chance.to_numpy())[:MOST_SURPRISES]]
    return as_text(worst.filter(["time", "event", "observed", "predicted", "residual", "probability"]))


def _picture(plot: Callable[..., Any], *arguments: Any) -> str:
    """A plot as a data URL. A bitmap weighs the same however many rows there are."""
    figure = Figure(PANEL, DPI, layout="constrained")
    plot(*arguments, ax=figure.subplots())
    return f"data:image/png;base64,{b64encode(as_png(figure)).decode()}"


def as_png(figure: Figure) -> bytes:
    """`savefig` would draw it twice: once for the layout, and then in earnest."""
    png = BytesIO()
    FigureCanvasAgg(figure).print_png(png, metadata={"Software": None}, pil_kwargs={"compress_level": COMPRESSION})
    return png.getvalue()
