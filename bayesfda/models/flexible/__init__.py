"""The model that predicts best, and what its members are made of: views of a curve, metrics and kernels."""
