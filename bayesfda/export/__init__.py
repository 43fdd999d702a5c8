"""A fit as ArviZ, PyMC and netCDF have it."""
