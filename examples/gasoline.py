"""Fit octane to near-infrared spectra, print the summary and the leave-one-out error, and draw ω(t)."""

import bayesfda as bf

X, y = bf.load_gasoline()
fit = bf.FunctionalRegressor().fit(X, y)
print(fit.summary(), fit.validate(), sep="\n\n")

ax = fit.plot()
ax.figure.savefig("gasoline.png", dpi=120, bbox_inches="tight")
print("\nWrote gasoline.png")
