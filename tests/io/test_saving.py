import json
import pickle
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from io import BytesIO
from numbers import Real
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import bayesfda as bf
from bayesfda.export.saved import netcdf
from bayesfda.export.saved.schema import TEXT, Named, Stack, Variable, completed
from bayesfda.export.saved.values import from_json, to_json
from bayesfda.families import Gaussian, LogNormal
from bayesfda.fitting.deferred import Deferred
from bayesfda.inputs.preprocessing import Step
from tests.io.format_1.cases import MODELS
from tests.io.format_2 import make as format_2

FORMAT_1 = Path(__file__).parent / "format_1"
SPECTRA, OCTANE = bf.load_gasoline()
X, y = SPECTRA.iloc[:24, ::25], OCTANE[:24]


def several_terms():
    table = pd.concat([X.add_prefix("a_"), SPECTRA.iloc[:24, 10::40].add_prefix("b_")], axis=1)
    table = table.assign(age=np.arange(24.0) % 7, sex=["f", "m"] * 12, batch=np.arange(24) // 4)
    table.iloc[[2, 5], 3] = np.nan
    terms = [
        bf.Curve("a_", bf.PSpline(8), missing="impute", preprocess=[bf.SavitzkyGolay(5), bf.MSC()]),
        bf.Curve("b_", bf.Ridge(), ranges=[(900, 1200), (1400, 1700)], preprocess=(bf.SNV(),)),
        "age",
        "sex",
        bf.Group("batch"),
    ]
    return bf.FunctionalRegressor(terms=terms, smoothing="reml", draws=40).fit(table, y), table


def reloaded(fit, folder):
    fit.save(folder / "model.nc")
    return bf.load(folder / "model.nc")


def assert_same_records(original, loaded, path="fit"):
    """Field by field, so that a new field cannot be left out of the format unnoticed."""
    if is_dataclass(original):
        assert type(loaded) is type(original), path
        for name in {field.name for field in fields(original)} - {"training", "memory", "findings"}:
            assert_same_records(getattr(original, name), getattr(loaded, name), f"{path}.{name}")
    elif isinstance(original, tuple):
        for one, other in zip(original, loaded, strict=True):
            assert_same_records(one, other, path)
    elif isinstance(original, dict):
        assert list(loaded) == list(original), path
        assert_same_records(tuple(original.values()), tuple(loaded.values()), path)
    elif sparse.issparse(original):
        np.testing.assert_array_equal(loaded.toarray(), original.toarray(), path)
    elif isinstance(original, Deferred):
        assert_same_records(original.get(), loaded, path)
    elif isinstance(original, np.ndarray | pd.Index | pd.DataFrame | Real):
        np.testing.assert_array_equal(loaded, original, path)
    else:
        assert repr(loaded) == repr(original), path


def assert_same_answers(original, loaded, table):
    equal = np.testing.assert_array_equal
    for question in ("predict", "predict_interval", "predict_draws"):
        equal(getattr(loaded, question)(table), getattr(original, question)(table))
    assert loaded.summary() == original.summary()
    assert loaded.outliers(table).equals(original.outliers(table))
    assert loaded.validate().predictions.equals(original.validate().predictions)
    assert (loaded.loo().elpd, loaded.loo().p) == (original.loo().elpd, original.loo().p)
    for curve in original._fitted.design.curves:
        assert loaded.coefficient(curve.name, 0.9).identical(original.coefficient(curve.name, 0.9))
        assert loaded.frequentist(curve.name).identical(original.frequentist(curve.name))
    for penalty in original._fitted.solution.form.penalties:
        assert loaded.criteria(penalty.name).equals(original.criteria(penalty.name))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": bf.Flat()},
        {"model": bf.Ridge(), "smoothing": 0.5},
        {"model": bf.Spline(6), "family": "lognormal"},
        {"model": bf.PSpline(8, penalty=np.eye(8)), "smoothing": "gcv", "quadrature": "sum"},
        {"model": bf.PCR(3), "family": LogNormal()},
        {"model": bf.PCR(3)},
        {"model": bf.PLS(3)},
        {"model": bf.FPCR(3, 8, "components"), "smoothing": 1.0},
        {"model": bf.FPLS(4, 8)},
    ],
    ids=str,
)
def test_a_loaded_model_answers_as_the_original(options, tmp_path):
    fit = bf.FunctionalRegressor(**options, draws=40).fit(X, y, np.linspace(1, 2, len(y)))
    loaded = reloaded(fit, tmp_path)
    assert repr(loaded) == repr(fit)
    assert loaded._fitted.training is None
    assert_same_answers(fit, loaded, SPECTRA.iloc[24:30, ::25])


def test_every_field_of_a_fit_comes_back(tmp_path):
    for fit in format_2.fits().values():
        fit._fit = replace(fit._fitted, training=None)  # spares the refits
        assert_same_records(fit._fitted, reloaded(fit, tmp_path)._fitted)


def test_every_kind_of_term_survives_saving_twice(tmp_path):
    fit, table = several_terms()
    loaded = reloaded(reloaded(fit, tmp_path), tmp_path)
    assert_same_answers(fit, loaded, table.assign(batch=np.arange(24) // 3))
    np.testing.assert_array_equal(loaded.feature_names_in_, fit.feature_names_in_)
    np.testing.assert_array_equal(clone(loaded).fit(table, y).predict(table), fit.predict(table))
    with pytest.raises(ValueError, match="a saved model does not carry"):
        loaded.relevance("a")


def test_a_sampled_classifier_keeps_its_labels_and_its_priors_as_text(tmp_path):
    import pymc as pm

    table, grade = SPECTRA.iloc[:, ::16], np.where(OCTANE > 87, "high", "low")
    priors = {"intercept": pm.Normal.dist(0, 2)}
    fit = bf.FunctionalClassifier(bf.PCR(3), priors=priors, draws=1000, random_state=0).fit(table, grade)
    loaded = reloaded(reloaded(fit, tmp_path), tmp_path)
    assert_same_answers(fit, loaded, table)
    assert loaded.priors == {"intercept": "Normal(0, 2)"}
    assert fit.priors is priors
    with pytest.raises(TypeError, match=r"must be a PyMC distribution.*not 'Normal\(0, 2\)'"):
        loaded.fit(table, grade)


def test_a_new_process_predicts_plots_and_compares(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesfda.assessment.held_out.MOST_REFITS", 12)  # PLS then needs folds, and so ridge does
    fits = {"ridge": bf.FunctionalRegressor(bf.Ridge()).fit(X, y), "pls": bf.FunctionalRegressor(bf.PLS(3)).fit(X, y)}
    for name, fit in fits.items():
        fit.save(tmp_path / f"{name}.nc")
    script = """
import json, bayesfda as bf
from matplotlib.figure import Figure
fits = {name: bf.load(name + ".nc") for name in ("ridge", "pls")}
line = fits["pls"].plot(ax=Figure().subplots()).lines[-1]
upper = fits["pls"].predict_interval(bf.load_gasoline()[0].iloc[:24, ::25])["upper"]
print(json.dumps([list(upper), list(line.get_ydata()), list(bf.compare(fits)["elpd"])]))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    upper, omega, elpd = json.loads(run.stdout)
    assert upper == list(fits["pls"].predict_interval(X)["upper"])
    assert omega == list(fits["pls"].coefficient()["mean"])
    assert elpd == list(bf.compare(fits)["elpd"])


def test_format_1_still_opens():
    fit, expected = bf.load(FORMAT_1 / "model.nc"), pd.read_csv(FORMAT_1 / "expected.csv")
    answers = pd.concat([fit.predict_interval(expected), fit.outliers(expected)], axis=1)
    pd.testing.assert_frame_equal(answers, expected[answers.columns], rtol=1e-7)
    assert fit.loo().rmse == pytest.approx(expected["loo_rmse"][0])
    assert "PSpline(n_basis=6)" in fit.summary()
    assert fit.criteria("a")["edf"].is_monotonic_decreasing


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(1, 7, 2, name="row"),
        pd.Index(["007", "é", None]),
        pd.Index([1, "a", 2.5]),
        pd.Index([1, None], dtype="Int64"),
        pd.CategoricalIndex(["b", "a"]),
        pd.date_range("2020-03-28", periods=3),
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["site", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_row_labels_come_back(index):
    again = from_json(json.loads(json.dumps(to_json(index))))
    assert again.equals(index)
    assert (type(again), again.dtype, again.names) == (type(index), index.dtype, index.names)


def test_arrays_keep_their_type_and_their_layout_in_memory():
    by_column = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    schema = {
        "matrix": Variable("row", "column"),
        "empty": Variable("nothing", "column"),
        "text": TEXT,
        "stack": Stack(("name",), ("matrix",)),
        "named": Named("draw"),
    }
    tree = {
        "matrix": by_column,
        "empty": np.empty((0, 3), np.int32),
        "text": "",
        "stack": [{"name": "é", "matrix": by_column}, {"name": "", "matrix": np.eye(4)}],
        "named": {"z": np.array([True, False]), "a/b": np.ones(2)},
    }
    with h5py.File(BytesIO(netcdf.to_bytes(tree, schema))) as file:
        again = netcdf.read_group(file, schema)
    np.testing.assert_equal(again, tree)
    assert again["matrix"].flags.f_contiguous
    assert [record["matrix"].flags.f_contiguous for record in again["stack"]] == [True, False]
    assert again["empty"].dtype == np.int32
    assert [(name, vector.dtype) for name, vector in again["named"].items()] == [("z", bool), ("a/b", float)]
    with pytest.raises(KeyError, match="does not declare"):
        completed(tree | {"stray": 1}, schema)


@pytest.mark.parametrize(
    "value",
    [
        bf.PSpline(4, penalty=sparse.eye_array(4, format="csc")),
        bf.PSpline(2, penalty=pd.DataFrame(np.eye(2), columns=["a", "b"])),
        bf.Curve(range(3), grid=np.float32([1, 2, 4]), ranges=[(1, 2)], preprocess=(bf.SavitzkyGolay(5),)),
        bf.Curve(("a", 1), grid=pd.Series([1.0, 2.0], name="t")),
    ],
)
def test_options_come_back_as_they_were_given(value):
    assert repr(from_json(json.loads(json.dumps(to_json(value))))) == repr(value)


def test_a_generator_is_saved_as_the_seed_that_it_gave(tmp_path):
    fit = bf.FunctionalRegressor(bf.Ridge(), grid=X.columns, draws=40, random_state=np.random.default_rng(0)).fit(X, y)
    loaded = reloaded(fit, tmp_path)
    assert loaded.grid.equals(X.columns)
    np.testing.assert_array_equal(clone(loaded).fit(X, y).predict_draws(X), fit.predict_draws(X))


@pytest.mark.parametrize("stored", [{"Path": {}}, {"PSpline": {}}, {"load": ["model.nc"]}])
def test_only_declared_tags_are_built(stored):
    with pytest.raises(KeyError):
        from_json(stored)


def with_sites():
    table = X.add_prefix("a_").assign(site=np.arange(24) % 4, batch=np.arange(24) // 4)
    return bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve("a_")], random_state=0).fit(table, y), table


def test_a_file_does_not_depend_on_earlier_calls(tmp_path):
    fit, table = several_terms()
    fit.save(tmp_path / "first.nc")
    fit._fitted.memory.clear()
    fit.loo(np.arange(24) % 3)
    fit.loo("sex")
    fit.coefficient("a", 0.5)
    fit.predict_interval(table)
    fit.summary()
    fit.save(tmp_path / "later.nc")
    loaded = bf.load(tmp_path / "later.nc")
    assert loaded._fitted.memory == {}
    loaded.summary()
    loaded.save(tmp_path / "again.nc")
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1
    with pytest.raises(ValueError, match=r"save\(path, groups=\.\.\.\)"):
        loaded.loo(np.arange(24) % 3)
    with pytest.raises(ValueError, match=r"save\(path, groups='sex'\)"):
        loaded.loo("sex")


@pytest.mark.parametrize("most_refits", [250, 3], ids=["whole", "folded"])
def test_the_groups_given_to_save_can_be_held_out(most_refits, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesfda.assessment.held_out.MOST_REFITS", most_refits)
    monkeypatch.setattr("bayesfda.assessment.units.FOLDS", 3)
    fit, table = with_sites()
    fit.set_params(model=bf.PLS(2)).fit(table, y)
    days = np.arange(24) // 2
    fit.save(tmp_path / "model.nc", groups={"site": "site", "day": days})
    loaded = reloaded(bf.load(tmp_path / "model.nc"), tmp_path)
    for groups in ("site", table["site"], table["site"].to_numpy(), days):
        assert repr(loaded.validate(groups=groups)) == repr(fit.validate(groups=groups))
        assert loaded.loo(groups).elpd_i.equals(fit.loo(groups).elpd_i)
    assert ("folds" in loaded.loo("day").held_out) == (most_refits == 3)
    assert loaded.loo("day").elpd == fit.loo(days).elpd
    with pytest.raises(ValueError, match="no column 'farm'"):
        fit.save(tmp_path / "model.nc", groups="farm")
    with pytest.raises(ValueError, match="a saved model does not carry"):
        loaded.save(tmp_path / "model.nc", groups=table["batch"])


def test_saved_models_with_and_without_a_group_compare(tmp_path):
    plain, table = with_sites()
    fits = {"plain": plain, "grouped": clone(plain).set_params(terms=[bf.Curve("a_"), bf.Group("batch")]).fit(table, y)}
    for name, fit in fits.items():
        fit.save(tmp_path / name, groups="batch")
    loaded = {name: bf.load(tmp_path / name) for name in fits}
    assert bf.compare(loaded).equals(bf.compare(fits))
    assert bf.compare(loaded, groups="batch").equals(bf.compare(fits, groups="batch"))


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.iterdir()))
def test_a_migrated_model_can_be_saved_again(name, tmp_path):
    migrated = bf.load(MODELS / f"{name}.nc")
    again = reloaded(migrated, tmp_path)
    assert repr(again) == repr(migrated)
    assert_same_records(migrated._fitted, again._fitted)
    assert_same_records(migrated._fitted.findings, again._fitted.findings)


@pytest.mark.parametrize("name", ["ridge", "pls"])
def test_scores_that_were_asked_for_before_format_1_was_saved_survive(name, tmp_path):
    expected = json.loads((FORMAT_1 / "asked" / "answers.json").read_text())[name]
    migrated = bf.load(FORMAT_1 / "asked" / f"{name}.nc")
    for fit in (migrated, reloaded(migrated, tmp_path)):
        result = fit.loo(np.arange(24) // 2)
        assert [result.elpd, result.held_out] == [pytest.approx(expected["elpd"]), expected["held_out"]]
        other = bf.load(FORMAT_1 / "asked" / "grouped.nc")
        assert bf.compare({"a": fit, "b": other})["elpd"]["a"] == pytest.approx(expected["compared"])


def test_bad_files_are_refused_by_name(tmp_path):
    path, content = tmp_path / "bad.nc", (FORMAT_1 / "model.nc").read_bytes()
    with h5py.File(FORMAT_1 / "model.nc") as file:
        at = file["floats"].id.get_chunk_info(0).byte_offset + 100
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    for bad in (b"", b"octane,900\n", pickle.dumps({}), content[:2000], content[:-1], flipped):
        path.write_bytes(bad)
        with pytest.raises(ValueError, match=r"'bad\.nc': it is truncated, damaged, or not a saved"):
            bf.load(path)
    xr.Dataset({"y": ("obs", [1.0])}).to_netcdf(path)
    with pytest.raises(ValueError, match=r"'bad\.nc': it is a netCDF file, but not a saved"):
        bf.load(path)
    xr.load_dataset(FORMAT_1 / "model.nc").assign_attrs(format_version=3, bayesfda_version="9.0").to_netcdf(path)
    with pytest.raises(ValueError, match=r"'bad\.nc': it has the newer format 3, from bayesfda 9\.0"):
        bf.load(path)
    with pytest.raises(FileNotFoundError):
        bf.load(tmp_path / "absent.nc")


def test_damage_to_a_file_is_refused_or_changes_nothing(tmp_path):
    path = tmp_path / "model.nc"
    with_sites()[0].save(path)
    content, refused = path.read_bytes(), 0
    in_text = [content.index(text) for text in (b"trapezoid", b"unit_noise", b"distinct curve")]
    for at in [*in_text, *np.random.default_rng(0).integers(len(content), size=30)]:
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        try:
            loaded = bf.load(path)
        except ValueError:
            refused += 1
        else:  # the byte was padding
            loaded.save(path)
            assert path.read_bytes() == content
    assert refused > 10


def test_a_class_of_ones_own_is_refused_by_name(tmp_path):
    class MyStep(Step):
        def learn(self, *arguments):
            return bf.SNV().learn(*arguments)

    class MyTerm(bf.Curve):
        pass

    class MyFamily(Gaussian):
        pass

    class MyRegressor(bf.FunctionalRegressor):
        pass

    estimators = {
        "MyStep": bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(preprocess=[MyStep()])]),
        "MyTerm": bf.FunctionalRegressor(bf.Ridge(), terms=[MyTerm()]),
        "MyFamily": bf.FunctionalRegressor(bf.Ridge(), family=MyFamily()),
        "MyRegressor": MyRegressor(bf.Ridge()),
    }
    for name, estimator in estimators.items():
        with pytest.raises(TypeError, match=f"Cannot save '{name}'"):
            estimator.fit(X, y).save(tmp_path / "model.nc")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    class Mine(bf.Ridge):
        pass

    path = tmp_path / "model.nc"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        bf.FunctionalRegressor().save(path)
    with pytest.raises(TypeError, match="Cannot save 'Mine'"):
        bf.FunctionalRegressor(Mine()).fit(X, y).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.nc", "old")]


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a limit on the size of files.")
def test_a_write_that_the_system_refuses_is_an_ordinary_error(tmp_path):
    script = """
import resource, bayesfda as bf
fit = bf.FunctionalRegressor(bf.Ridge()).fit(*bf.load_gasoline())
for size in (0, 1000, 50_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    try:
        fit.save("model.nc")
    except OSError as error:
        print(error.strerror, error.filename)
"""
    (tmp_path / "model.nc").write_text("old")
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.splitlines() == ["File too large model.nc"] * 3
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.nc", "old")]
