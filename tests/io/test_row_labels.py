import json
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz

import bayesfda as bf
from bayesfda.export.saved.values import from_json, to_json
from bayesfda.inputs.row_labels import same_labels
from tests.io.format_1.cases import MODELS, TRAINING, inputs, study

N = 24
NUMBERS = list(range(N))
DAYS = [date(2020, 3, 20) + timedelta(days=day) for day in NUMBERS]  # the clocks change among them
TIMES = pd.DatetimeIndex(DAYS, name="when")
PARIS = TIMES.tz_localize(tz.gettz("Europe/Paris"))


def arrow(labels, kind):
    return pd.Index(labels, dtype=pd.ArrowDtype(kind))


EXACT = {
    "dates": pd.Index(DAYS),
    "dates with a gap": pd.Index([None, *DAYS[1:]]),
    "times of day": pd.Index([time(hour) for hour in NUMBERS]),
    "datetimes": pd.Index([datetime(2020, 1, 1, hour) for hour in NUMBERS], dtype=object),
    "timedeltas": pd.Index([timedelta(hours=hour) for hour in NUMBERS], dtype=object),
    "decimals": pd.Index([Decimal(number) / 10 for number in NUMBERS]),
    "uuids": pd.Index([UUID(int=number) for number in NUMBERS]),
    "bytes": pd.Index([bytes([number]) for number in NUMBERS]),
    "mixed": pd.Index([pd.Period("2020Q1"), pd.Interval(0, 1), pd.Timedelta(1), PARIS[0], np.int64(4), *NUMBERS[5:]]),
    "tuples": pd.Index(list(zip(DAYS, NUMBERS, strict=True)), tupleize_cols=False),
    "long integers": pd.Index([None, *(2**62 + number for number in NUMBERS[1:])], dtype="Int64"),
    "unsigned": pd.Index([2**63 + number for number in NUMBERS]),
    "dateutil zone": PARIS,
    "named zone": TIMES.tz_localize("America/New_York").insert(0, pd.NaT)[:N],
    "nanoseconds": TIMES.as_unit("ns").tz_localize("UTC") + pd.to_timedelta(NUMBERS),
    "offset": TIMES.tz_localize(timezone(timedelta(hours=-3.5))),
    "periods": TIMES.to_period("D"),
    "intervals": pd.interval_range(0, N, closed="left", name="depth"),
    "bins": pd.CategoricalIndex(pd.cut(NUMBERS, 4)),
    "categories": pd.CategoricalIndex(DAYS, DAYS[::-1], ordered=True),
    "levels": pd.MultiIndex.from_arrays([DAYS, PARIS, arrow(NUMBERS, pa.int32())]),
    "arrow text": arrow(list(map(str, NUMBERS)), pa.string()),
    "arrow dates": arrow(DAYS, pa.date32()),
    "arrow times": arrow(list(PARIS), pa.timestamp("ms", "Europe/Paris")),
    "arrow durations": arrow([timedelta(hours=hour) for hour in NUMBERS], pa.duration("s")),
    "arrow decimals": arrow(list(map(Decimal, NUMBERS)), pa.decimal128(5, 2)),
    "arrow integers": arrow([None, *NUMBERS[1:]], pa.int64()),
    "arrow dictionary": arrow(list(map(str, NUMBERS)), pa.dictionary(pa.int32(), pa.string())),
}
EQUIVALENT = {
    "dateutil UTC": TIMES.tz_localize(tz.tzutc()),
    "dateutil offset": TIMES.tz_localize(tz.tzoffset("lab", 3600)),
    "local zone": TIMES.tz_localize(tz.tzlocal()),
    "zone of one's own": TIMES.tz_localize(timezone(timedelta(hours=2), "Lab time")),
    "paths": pd.Index([PurePosixPath(f"scans/{number}.csv") for number in NUMBERS]),
}


def stored(index):
    return from_json(json.loads(json.dumps(to_json(index))))


def fitted(index):
    X, y = inputs("labels", TRAINING).set_axis(index), study()["y"][TRAINING].set_axis(index)
    return bf.FunctionalRegressor(bf.Spline(4), draws=40).fit(X, y), X


@pytest.mark.parametrize("kind", EXACT)
def test_labels_come_back_as_they_were(kind):
    again = stored(stored(EXACT[kind]))
    pd.testing.assert_index_equal(again, EXACT[kind], exact=True)
    assert again.equals(EXACT[kind])


@pytest.mark.parametrize("kind", EQUIVALENT)
def test_other_labels_still_name_the_same_rows(kind):
    index = EQUIVALENT[kind]
    assert same_labels(stored(index), index)
    assert not same_labels(stored(index), index[::-1])
    assert not same_labels(stored(index), index[:-1])


def test_the_same_clock_time_in_another_zone_is_another_label():
    assert same_labels(PARIS, PARIS.tz_convert("Asia/Tokyo"))
    assert not same_labels(PARIS, TIMES.tz_localize("Asia/Tokyo"))
    assert not same_labels(PARIS, TIMES)
    assert not same_labels(EXACT["dates"], EXACT["dates with a gap"])


@pytest.mark.parametrize("zone", ["tzfile('/usr/share/zoneinfo/Mars/Olympus')", "Mars/Olympus"])
def test_a_zone_that_this_computer_lacks_keeps_the_instants(zone):
    labels = {"index": [["2020-03-20 00:00:00+01:00"], f"datetime64[s, {zone}]", None]}
    assert from_json(labels).tolist() == [PARIS[0]]


@pytest.mark.parametrize(
    ("name", "index"),
    [("zoned", PARIS), ("dates", EXACT["dates"]), ("arrow", pd.Index(map(str, NUMBERS), dtype="string[pyarrow]"))],
)
def test_released_files_name_the_rows_that_they_were_fitted_on(name, index):
    assert same_labels(bf.load(MODELS / f"labels_{name}.nc").validate().predictions.index, index)


@pytest.mark.parametrize("kind", ["dates", "dateutil zone", "arrow text"])
def test_a_loaded_fit_compares_with_its_original(kind, tmp_path):
    fit, _ = fitted(EXACT[kind])
    fit.save(tmp_path / "model.nc")
    table = bf.compare({"loaded": bf.load(tmp_path / "model.nc"), "original": fit})
    assert table["loo_rmse"].tolist() == [fit.loo().rmse] * 2


def test_dates_can_be_the_levels_of_a_group(tmp_path):
    table = inputs("labels", TRAINING).assign(day=DAYS[:6] * 4)
    fit = bf.FunctionalRegressor(bf.Spline(4), terms=[bf.Curve("b_"), bf.Group("day")])
    fit.fit(table, study()["y"][TRAINING]).save(tmp_path / "model.nc")
    np.testing.assert_array_equal(bf.load(tmp_path / "model.nc").predict(table), fit.predict(table))


def test_a_released_file_with_dates_compares_and_reports(tmp_path):
    loaded = bf.load(MODELS / "labels_dates.nc")
    fresh, X = fitted(EXACT["dates"])
    bf.write_report(loaded, X, tmp_path / "report.html", alternatives={"fresh": fresh})
    assert "fresh" in (tmp_path / "report.html").read_text("utf-8")
