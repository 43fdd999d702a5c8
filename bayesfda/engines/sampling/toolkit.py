"""The one place that imports PyMC. It is slow to load, so nothing imports this module until it has to."""

import nutpie
import pymc as pm
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc

__all__ = ["from_pyfunc", "nutpie", "pm", "pt"]
