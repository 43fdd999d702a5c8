"""The ranking that the commands and the report show, which is made without ArviZ."""

import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.assessment import held_out
from bayesfda.presentation.scores import standings

X, y = bf.load_gasoline()
X = X.iloc[:, ::10]


@pytest.mark.parametrize("options", [{}, {"groups": X.index // 3}, {"test": (X[::2] * 1.01, y[::2])}])
def test_it_agrees_with_the_table_of_arviz(options):
    fits = {repr(model): bf.FunctionalRegressor(model).fit(X, y) for model in (bf.PCR(2), bf.Ridge(), bf.PSpline())}
    ours = standings(fits, **options)
    pd.testing.assert_frame_equal(ours, bf.compare(fits, **options)[ours.columns])


def test_no_model_is_refitted_for_each_row_where_all_end_up_on_folds(monkeypatch):
    fits = {repr(model): bf.FunctionalRegressor(model).fit(X[:24], y[:24]) for model in (bf.PLS(3), bf.Flexible())}
    refitted = held_out._refitted
    refits = []
    monkeypatch.setattr(held_out, "_refitted", lambda *arguments: refits.append(1) or refitted(*arguments))
    assert standings(fits)["held_out"].iloc[0].startswith("10 folds")
    assert len(refits) == 20
