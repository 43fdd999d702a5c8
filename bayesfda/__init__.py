"""Bayesian regression of a scalar on curves: y = α + ∫ X(t) ω(t) dt + ε."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
