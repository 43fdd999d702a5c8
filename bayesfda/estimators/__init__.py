"""The scikit-learn estimators, which are thin layers over a `Fit`."""
