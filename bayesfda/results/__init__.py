"""Labelled answers from a fit: ω, predictions, effects and λ."""
