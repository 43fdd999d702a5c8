"""Several classes: their probabilities, and discriminant analysis on the exact engine."""
