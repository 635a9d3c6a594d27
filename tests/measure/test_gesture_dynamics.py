import numpy as np
import pytest
from scipy.integrate import solve_ivp

from kinetract.measure import (
    compute_velocities,
    find_gestures,
    fit_gesture_dynamics,
    normalize_time,
)


def integrate_spring(rate, *, damping=1.0, ramp=0.0, cubic_ratio=0.0):
    """Move from 12 mm to a target of 2 mm at 7 Hz."""
    omega = 2 * np.pi * 7

    def compute_derivative(time, state):
        error, velocity = state
        force = (
            omega**2 * error * (cubic_ratio * error**2 / 100 - 1) - 2 * damping * omega * velocity
        )
        return velocity, force * (min(1, time / ramp) if ramp else 1)

    times = np.arange(int(0.2 * rate) + 1) / rate
    return 2 + solve_ivp(compute_derivative, (0, 0.2), [10, 0], t_eval=times, rtol=1e-9).y[0]


@pytest.mark.parametrize("rate", [100, 400])
@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ({}, {}),
        ({"from_rest": True}, {}),
        ({"damping": None}, {"damping": 0.6}),
        ({"model": "ramped"}, {"ramp": 0.05}),
        ({"model": "cubic"}, {"cubic_ratio": 0.8}),
    ],
)
def test_fit_recovers_simulated_parameters(rate, options, parameters):
    signal = integrate_spring(rate, **parameters)
    row = fit_gesture_dynamics(signal, [[0, 0.2]], rate=rate, **options).iloc[0]
    for name, expected in (parameters | {"frequency": 7, "target": 2}).items():
        assert row[name] == pytest.approx(expected, rel=0.01)
    assert row["rms_error"] < 0.01
    assert not row["at_bound"]


def test_gesture_table_gives_two_movements_per_gesture():
    signal = 10 + 5 * np.cos(4 * np.pi * np.arange(150) / 100)
    gestures = find_gestures(signal, [[0.7, 0.8], [9, 10]], rate=100)
    table = fit_gesture_dynamics(signal, gestures, rate=100, model="cubic")
    assert table["gesture"].tolist() == [0, 0, 1, 1]
    assert table["movement"].tolist() == ["closing", "opening"] * 2
    assert table["target"][0] < 5.2
    assert table["target"][1] > 14.8
    assert table["problem"].tolist() == ["", "", "no interval", "no interval"]


def test_unfittable_movements_have_reasons():
    signal = np.r_[np.zeros(20), np.nan, np.arange(20)]
    table = fit_gesture_dynamics(signal, [[0, 0.1], [0.1, 0.3], [0.3, 0.33], [0.3, 1]], rate=100)
    expected = ["no movement", "missing data", "too few frames", "outside the recording"]
    assert table["problem"].tolist() == expected
    assert table["frequency"].isna().all()


@pytest.mark.parametrize("options", [{"model": "quartic"}, {"damping": -1}])
def test_invalid_option_is_named(options, raises_input_error):
    with raises_input_error(*next(iter(options.items()))):
        fit_gesture_dynamics(np.arange(20), [[0, 0.1]], rate=100, **options)


def test_velocity_of_quadratic_is_exact():
    times = np.arange(6) / 50
    velocities = compute_velocities(np.c_[times**2, 3 * times], rate=50)
    np.testing.assert_allclose(velocities[1:-1], np.c_[2 * times, np.full(6, 3)][1:-1])


def test_normalized_time_interpolates_and_marks_outside_samples():
    curves = normalize_time(np.arange(30.0), [[0.1, 0.29], [0.2, 0.4]], rate=100, n_samples=3)
    np.testing.assert_allclose(curves, [[10, 19.5, 29], [20, np.nan, np.nan]])
