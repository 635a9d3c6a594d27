from pathlib import Path

import pytest

import kinetract as kt
from kinetract.workflows import demonstration


@pytest.fixture(scope="module")
def demo():
    return kt.workflows.demo(seed=3)


def test_learned_jacobian_is_more_accurate_than_linear(demo):
    errors = demo.maps.errors
    assert errors["learned map"].mean() < 1
    assert errors["linear map"].mean() > 10


def test_adaptation_has_lower_error_than_baselines(demo):
    spline, before, after = demo.tongues.errors["error (mm)"]
    assert after < min(spline, before)


def test_demo_report_declares_simulated_data(cli, monkeypatch):
    monkeypatch.setattr(demonstration, "TRAINING_POSE_COUNT", 150)
    assert "Simulated" in cli("demo", "-o", "out")
    (page,) = Path("out").iterdir()
    text = page.read_text(encoding="utf-8")
    assert page.name == "index.html"
    assert "simulated data" in text
    assert text.count('<img src="data:image/svg+xml') == text.count("<img") == 3
    assert text.index('class="viewer"') < text.index("<img")
    assert '"audio": {"rate": 24000.0, "samples": "' in text
