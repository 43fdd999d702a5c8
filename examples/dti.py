"""Two tract profiles, a covariate and repeated visits, from a file with missing points and missing outcomes.

The data were collected at Johns Hopkins University and the Kennedy-Krieger Institute; see data/CREDITS.md.
"""

from pathlib import Path

import pandas as pd

import bayesfda as bf

table = pd.read_csv(Path(__file__).parent / "data" / "dti.csv")
cca, rcst = (bf.Curve(prefix, missing="impute") for prefix in ("cca_", "rcst_"))
candidates = {"both tracts": [cca, rcst], "cca": [cca], "no tract": []}
fits = {
    name: bf.FunctionalRegressor(terms=[*curves, "sex", bf.Group("subject")]).fit(table, table["pasat"])
    for name, curves in candidates.items()
}
fit = fits["both tracts"]

print(fit.summary(), end="\n\n")
print(bf.compare(fits)[["elpd", "elpd_diff", "dse", "loo_rmse", "held_out"]].to_string(), end="\n\n")
print(f"RMSE for a new subject: {fit.validate().rmse:.1f}")
print(f"RMSE for another visit of a known one: {fit.validate(groups=table.index).rmse:.1f}", end="\n\n")
print(pd.DataFrame([fit.relevance(name) for name in ("cca", "rcst")]).to_string(), end="\n\n")
print("Raising the whole cca profile by 0.1 changes PASAT by", (0.1 * fit.effect(1, 93, "cca")[:4]).round(1).to_dict())
