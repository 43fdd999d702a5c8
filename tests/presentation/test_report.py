from base64 import b64decode
from html.parser import HTMLParser

import pytest

import bayesfda as bf

SPECTRA, y = bf.load_gasoline()
X = SPECTRA.iloc[:, ::16]
HOSTILE = "<script>alert(1)</script> {{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def test_a_report_is_complete_and_self_contained_and_keeps_text_as_text(tmp_path):
    table = X.rename(lambda row: f"<b>{row}</b>")
    outcome = y.set_axis(table.index).rename(HOSTILE)
    fit, other = (bf.FunctionalRegressor(model).fit(table, outcome) for model in (bf.Ridge(), bf.PCR(4)))
    bf.write_report(fit, table, tmp_path / "report.html", alternatives={"<i>pcr</i>": other}, notes=["<u>note</u>"])
    page = Page(tmp_path / "report.html")

    assert page.values("id") == ["curves", "omega", "lambda", "checks", "outliers", "comparison", "model"]
    assert not {"script", "b", "i", "u"} & {tag for tag, _ in page.tags}
    worst = fit.validate().predictions["log_density"].idxmin()
    for text in (HOSTILE, "<i>pcr</i>", "<u>note</u>", worst, "ω is not a marginal effect"):
        assert text in page.text
    regions = fit.regions()
    assert len(regions) > 0
    for region in regions.itertuples():
        assert f"{region.start:g}{region.stop:g}{'+' if region.sign > 0 else '−'}{region.effect:.4g}" in page.text
    for each in (fit, other):
        assert f"{each.validate().rmse:.4g}" in page.text
    assert all(link.startswith(("#", "data:")) for link in page.values("href"))
    pictures = [b64decode(source.removeprefix("data:image/png;base64,")) for source in page.values("src")]
    assert [picture[:4] for picture in pictures] == [b"\x89PNG"] * 13
    assert (tmp_path / "report.html").stat().st_size < 1_500_000


def test_a_loaded_model_without_a_penalty_on_arrays_with_a_left_out_row(tmp_path):
    curves, outcome = X.to_numpy(), y.where(y.index != 3).to_numpy()
    with pytest.warns(UserWarning, match="Left out 1 row"):
        bf.FunctionalRegressor(bf.PCR(4)).fit(curves, outcome).save(tmp_path / "model.nc")
    fit = bf.load(tmp_path / "model.nc")
    with pytest.raises(ValueError, match="the table that was fitted, with its 60 rows"):
        bf.write_report(fit, curves[:10], tmp_path / "report.html")
    bf.write_report(fit, curves, tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert "only where the default prior confirms them" in text
    for expected in ("on 59 rows", "no path over λ", "conditional on the 4 components", "No other model was compared"):
        assert expected in text
