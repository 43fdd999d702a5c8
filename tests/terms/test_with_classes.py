import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayesfda as bf


@pytest.fixture(scope="module")
def grade(study):
    return pd.qcut(study.eval("signal + (age - 45) ** 2 / 200 + noise"), 3, ["a", "b", "c"]).astype(str)


def test_a_discriminant_has_smooths_and_levels_for_each_class(study, grade):
    terms = [bf.Curve("x_", by="arm"), bf.Smooth("age", 5)]
    fit = bf.FunctionalClassifier(bf.PSpline(6), terms=terms).fit(study, grade)
    bend = fit.smooth(at=[22, 45, 68])["mean"].diff("age", 2)
    assert bend.sel({"class": "a"}) < 0 < bend.sel({"class": "c"})
    assert fit.coefficient()["mean"].dims == ("class", "arm", "t")
    assert fit.contrast("drug", "placebo")["mean"].dims == ("class", "t")
    assert fit.effect(2, 8).index.names == ["class", "arm"]
    assert [ax.get_xlabel() for ax in fit.plot("age", ax=Figure().subplots(3))] == ["age"] * 3


def test_a_discriminant_refuses_an_offset(study, grade):
    with pytest.raises(ValueError, match="An Offset does not apply to a discriminant"):
        bf.FunctionalClassifier(terms=[bf.Curve("x_"), bf.Offset("known")]).fit(study, grade)
