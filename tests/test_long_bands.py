"""On a long curve, the band of a wide average is solved at some points and interpolated between them."""

import numpy as np

import bayesfda as bf
from bayesfda.results import omega


def test_the_interpolated_band_is_within_a_twentieth_of_an_sd(monkeypatch):
    X, y = bf.load_gasoline()
    terms = [bf.Curve(ranges=[(900, 1400), (1440, 1700)])]
    fit = bf.FunctionalRegressor(terms=terms).fit(X.iloc[:, ::-1], y)
    solved = fit.coefficient(resolution=400)
    monkeypatch.setattr(omega, "LONG_CURVE", 0)
    interpolated = fit.coefficient(resolution=400)
    errors = {name: float(np.abs((interpolated[name] - solved[name]) / solved["sd"]).max()) for name in solved}
    assert errors["mean"] == 0
    assert 0 < max(errors[name] for name in ("sd", "lower", "upper")) < 0.05
