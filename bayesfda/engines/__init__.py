"""Engines solve the mixed form: in closed form where it is conjugate, and by sampling otherwise."""
