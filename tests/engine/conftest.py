import pytest

from gepa_tui.engine import throttle


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(throttle, "WAITS", (0.001,) * len(throttle.WAITS))
