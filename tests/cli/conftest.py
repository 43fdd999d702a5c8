import pytest

import bayesfda as bf


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes most of a run's time."""
    monkeypatch.setattr(bf, "write_report", lambda estimator, X, path, **options: path.write_text("report"))
