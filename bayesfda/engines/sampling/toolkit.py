"""The one place that imports PyMC. It is slow to load, so nothing imports this module until it has to."""

import nutpie
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

__all__ = ["disconnected_grad", "nutpie", "pm", "pt"]
