"""The one place that imports PyMC. It is slow to load, so nothing imports this module until it has to."""

# ruff: noqa: E402
from bayesfda.inference.hierarchy import compile_folder

compile_folder.provide()

import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.printing import str_for_dist

__all__ = ["change_dist_size", "nutpie", "pm", "pt", "pytensor", "str_for_dist"]
