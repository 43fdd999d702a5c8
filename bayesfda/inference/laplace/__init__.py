"""Gaussian approximations of the likelihood, and the engine that rests on them."""
