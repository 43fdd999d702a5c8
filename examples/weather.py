"""A periodic ω: log annual precipitation from a year of daily temperatures at 35 Canadian stations.

The data are Ramsay and Silverman's; see data/CREDITS.md.
"""

from pathlib import Path

import bayesfda as bf

table = bf.read_table(Path(__file__).parent / "data" / "weather.csv")
models = {"periodic": bf.PSpline(20, periodic=True), "averaged": bf.Averaged(), "pls": bf.PLS()}
fits = {name: bf.FunctionalRegressor(model).fit(table, table["log_precip"]) for name, model in models.items()}

print(bf.compare(fits)[["elpd", "dse", "loo_rmse", "edf"]].round(2).to_string(), end="\n\n")
print("Temperature from October to December:", fits["periodic"].effect(274, 365).round(3).to_dict())
