import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from kinetract.measure import smooth

TIMES = np.arange(1000) / 250


def make_recording(values, **options):
    return kt.Sensors(np.c_[values, values][:, None], ("TT",), **{"rate": 250} | options)


@pytest.mark.parametrize(("frequency", "gain"), [(3, 1), (20, 0.5), (60, 0)])
def test_frequency_response_has_zero_phase(frequency, gain):
    sinusoid = np.sin(2 * np.pi * frequency * TIMES)
    assert_allclose(
        smooth(make_recording(sinusoid), 20).points[80:-80, 0, 0],
        gain * sinusoid[80:-80],
        atol=1e-3,
    )


@pytest.mark.parametrize("gap", ["dropout", "skip", "recording"])
def test_filter_does_not_cross_gaps(gap):
    values, labels = np.repeat([0.0, 10], 500), pd.DataFrame({"time": TIMES})
    if gap == "dropout":
        values[[497, 500]] = np.nan
    elif gap == "skip":
        labels.loc[500:, "time"] += 1 / 250
    else:
        labels["recording"] = np.repeat(["a", "b"], 500)
    assert_allclose(
        smooth(make_recording(values, labels=labels), 20).points[:, 0, 0], values, atol=1e-9
    )


def test_filter_reduces_noise_without_modifying_its_input():
    expected = 20 * TIMES
    noisy = make_recording(expected + np.random.default_rng(0).normal(0, 0.2, len(TIMES)))
    original_points = noisy.points.copy()
    assert (smooth(noisy, 10).points[:, 0, 0] - expected).std() < 0.08
    assert_allclose(noisy.points, original_points)


@pytest.mark.parametrize(
    ("rate", "cutoff", "parameter", "value"),
    [(None, 20, "rate", None), (250, 125, "cutoff", 125), (250, 0, "cutoff", 0)],
)
def test_invalid_rate_or_cutoff_is_rejected(rate, cutoff, parameter, value, raises_input_error):
    with raises_input_error(parameter, value):
        smooth(make_recording(TIMES, rate=rate), cutoff)
