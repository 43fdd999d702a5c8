"""NUTS on a PyMC model, in whitened coordinates."""
