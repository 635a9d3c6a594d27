import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinetract as kt
from kinetract.data.numerics import compute_rms
from kinetract.geometry.resampling import compute_arc_length
from kinetract.geometry.transform import Transform
from kinetract.measure import midsagittal, wall_distances
from kinetract.tongue import (
    FleshModel,
    contour_tables,
    contours_from_sensors,
    fit_sessions,
    leave_out_sensors,
)
from kinetract.tongue.sensors.anatomy import load_reference_anatomy
from kinetract.tongue.sensors.prior import FleshPrior
from kinetract.tongue.sensors.validation import (
    compute_outline_distances,
    interpolate_spline_outlines,
)

SENSOR_INDICES, NAMES = [8, 6, 5, 4], ("T1", "T2", "T3", "T4")


@pytest.fixture(scope="module")
def true_contours():
    return kt.TongueModel.reference().sample(400, seed=1)


@pytest.fixture(scope="module")
def points(true_contours):
    return true_contours[:, SENSOR_INDICES]


@pytest.fixture(scope="module")
def distances(true_contours):
    return compute_arc_length(true_contours.mean(axis=0)[::-1])[::-1][SENSOR_INDICES]


def make_recording(points, names=NAMES, **options):
    return kt.Sensors(points, names, rate=100, axes=("front", "up"), **options)


def test_contours_interpolate_sensors_with_lower_error_than_spline(
    true_contours, points, distances
):
    flesh = FleshModel(distances=distances).fit(points)
    contours = flesh.predict(points)
    np.testing.assert_allclose(contours[:, flesh.sensor_points_], points, atol=0.02)
    np.testing.assert_allclose(flesh.from_tip_[flesh.sensor_points_], distances)
    model_error, spline_error = (
        compute_rms(compute_outline_distances(outline, true_contours))
        for outline in (contours, interpolate_spline_outlines(points))
    )
    assert model_error < 0.5 * spline_error


@given(angle=st.floats(-45, 45), shift=st.floats(-500, 500))
def test_prediction_is_equivariant_under_rigid_transforms(points, angle, shift):
    transform = Transform.rigid(angle, [shift, -shift / 2])
    transformed = contours_from_sensors(transform(points)).points
    np.testing.assert_allclose(
        transformed, transform(contours_from_sensors(points).points), atol=0.25
    )


def test_distances_resolve_reflection_and_sensor_order(points, distances):
    expected = contours_from_sensors(points, distances=distances).points
    transformed = contours_from_sensors(points[:, ::-1] * [-1, 1], distances=distances[::-1]).points
    np.testing.assert_allclose(transformed * [-1, 1], expected, atol=1e-4)


def test_prediction_is_invariant_to_name_order(points):
    permuted = contours_from_sensors(make_recording(points), names=["t3", "T1", "T4", "T2"])
    np.testing.assert_allclose(permuted.points, contours_from_sensors(points).points)
    assert permuted.labels["time"][100] == 1


def test_batch_prediction_matches_single_frames_after_reload(points, tmp_path):
    incomplete = points[:30].copy()
    incomplete[::3, 0] = incomplete[::4, 2] = incomplete[7] = np.nan
    palate = [[40, 0], [10, 12], [-30, 14]]
    flesh = FleshModel().fit(points - [0, 8], palate=np.add(palate, [0, 6]))
    kt.save(flesh, tmp_path / "flesh.ktm")
    loaded = kt.load(tmp_path / "flesh.ktm")
    frame_predictions = [loaded.predict(frame[None], return_std=True) for frame in incomplete]
    np.testing.assert_allclose(
        np.concatenate(frame_predictions, 1), flesh.predict(incomplete, return_std=True)
    )


def test_missing_sensor_is_imputed_with_larger_std(points):
    incomplete = points.copy()
    incomplete[:100, 3] = incomplete[100] = np.nan
    flesh = FleshModel().fit(incomplete)
    prediction, last = flesh.details(incomplete), flesh.sensor_points_[3]
    errors = np.linalg.norm(prediction.points[:100, last] - points[:100, 3], axis=1)
    assert compute_rms(errors) < 0.6 * np.linalg.norm(points[:, 3].std(axis=0))
    assert prediction.std_across[:100, last].min() > 2 * prediction.std_across[200, last]
    assert prediction.extrapolated[0].argmax() == flesh.sensor_points_[2] + 1
    assert prediction.extrapolated[200].argmax() == last + 1
    assert np.isnan(prediction.points[100]).all()
    assert prediction.n_sensors[[0, 100, 200]].tolist() == [3, 0, 4]


def test_sensor_without_data_is_excluded(points):
    incomplete = points.copy()
    incomplete[:, 0] = np.nan
    flesh = FleshModel().fit(make_recording(incomplete))
    assert flesh.names_ == ["T2", "T3", "T4"]
    assert flesh.from_tip_[flesh.sensor_points_[0]] == 25


def test_assumed_placement_increases_std(points, distances):
    measured, assumed = (
        FleshModel(distances=input_distances).fit(points).predict(points, return_std=True)[1]
        for input_distances in (distances, None)
    )
    assert (np.linalg.norm(assumed, axis=2) > np.linalg.norm(measured, axis=2)).all()


def test_detached_sensor_is_flagged_without_affecting_other_frames(points):
    faulty = points.copy()
    faulty[:20, 1] += [5, 25]
    flesh = FleshModel().fit(faulty)
    assert flesh.outside(faulty)[:20].all()
    assert flesh.outside(faulty)[20:].mean() < 0.01
    clean = FleshModel().fit(points).predict(points[20:])
    assert compute_outline_distances(clean, flesh.predict(faulty[20:])).max() < 1


def test_wall_constraints_preserve_sensor_interpolation(points):
    unconstrained = contours_from_sensors(points).points
    top, back = (
        np.quantile(points[..., 1].max(axis=1), 0.9),
        np.median(unconstrained[..., 0].min(axis=1)),
    )
    palate, pharynx = np.array([[80, top], [-80, top]]), np.array([[back, top], [back, -90]])
    flesh = FleshModel().fit(points, palate=palate, pharynx=pharynx)
    constrained, below = flesh.predict(points), points[..., 1].max(axis=1) < top
    assert unconstrained[below, :, 1].max() > top + 0.2
    assert constrained[below, :, 1].max() < top + 0.1
    assert constrained[..., 0].min() > back - 0.1
    np.testing.assert_allclose(constrained[:, flesh.sensor_points_], points, atol=0.02)
    without_walls = FleshModel(walls=False).fit(points, palate=palate).predict(points)
    np.testing.assert_array_equal(without_walls, unconstrained)


def test_pharynx_trace_reduces_error_for_unseen_speaker():
    large = 1.2 * FleshPrior.from_tongue_model(None).shape.sample(200, np.random.default_rng(0))
    back = large.mean(axis=0)[:, 0].min() - load_reference_anatomy().pharynx_width
    sensors, wall = large[:, [5, 12, 20]], [[back, 20], [back, -60]]
    error_with_trace, error_without_trace = (
        compute_rms(compute_outline_distances(flesh.predict(sensors), large))
        for flesh in (FleshModel().fit(sensors, pharynx=wall), FleshModel().fit(sensors))
    )
    assert error_with_trace < 0.7 * error_without_trace


def test_prediction_is_invariant_to_model_frame_and_point_order(true_contours, points, distances):
    original = kt.TongueModel().fit(kt.Contours(true_contours, tip="last"))
    transformed_points = Transform.rigid(70, [90, 40])(true_contours[:, ::-1] * [1, -1])
    transformed = kt.TongueModel().fit(kt.Contours(transformed_points, tip="first"))
    first, second = (
        contours_from_sensors(points, distances=distances, model=model).points
        for model in (original, transformed)
    )
    np.testing.assert_allclose(first, second, atol=0.1)
    assert compute_rms(compute_outline_distances(first, true_contours)) < 2.5


@pytest.mark.parametrize(
    ("modify", "options", "parameter", "message"),
    [
        (lambda p: p[:, ::-1], {}, "sensors", "tip first"),
        (lambda p: p[:, [0, 2, 1, 3]], {}, "sensors", "sensor 0, sensor 2, sensor 1"),
        (lambda p: p, {"distances": [10, 35, 22, 47]}, "sensors", "sensor 0, sensor 1, sensor 2"),
        (lambda p: p, {"distances": [1, 2.2, 3.5, 4.7]}, "distances", "3.7 mm"),
        (lambda p: p, {"distances": [10, 20]}, "distances", "2 values for 4"),
        (lambda p: p / 10, {}, "sensors", "mm apart"),
        (lambda p: p * 1000, {}, "sensors", "mm apart"),
        (lambda p: p[:, :1], {}, "sensors", "2 to 12"),
        (lambda p: p * np.nan, {}, "sensors", "got 0"),
        (lambda p: p[:0], {}, "sensors", "got 0"),
        (lambda p: p[..., [0, 0, 1]], {}, "sensors", "midsagittal"),
        (lambda p: p, {"n_points": 4}, "n_points", "got 4"),
        (lambda p: kt.Sensors(p, NAMES), {}, "sensors", "midsagittal"),
        (
            lambda p: make_recording(p, palate=np.array([[80.0, 0], [-80, 0]])),
            {},
            "walls",
            "palate",
        ),
    ],
)
def test_invalid_sensors_are_rejected(
    raises_input_error, points, modify, options, parameter, message
):
    with raises_input_error(parameter, match=message):
        FleshModel(**options).fit(modify(points))


def test_inverted_y_axis_is_rejected(raises_input_error, true_contours):
    with raises_input_error("sensors", match="`axes`"):
        FleshModel().fit(true_contours[:, [9, 6, 4, 3]] * [1, -1])


def test_chunked_table_matches_prediction(points, monkeypatch):
    monkeypatch.setattr("kinetract.tongue.sensors.table._ROWS_PER_CHUNK", 1000)
    palate = np.array([[80.0, 60], [-80, 60]])
    sessions = fit_sessions(
        [make_recording(points, palate=palate), make_recording(points[:90] + 50)]
    )
    table = pd.concat(contour_tables(sessions))
    expected = np.concatenate([result.flesh.predict(result.sensors) for result in sessions])
    np.testing.assert_allclose(table[["x", "y"]], expected.reshape(-1, 2), atol=6e-4)
    assert table["contour"].tolist() == np.repeat(np.arange(490), 21).tolist()
    assert table["time"].iloc[-1] == 0.89
    on_sensor = table[table["at_sensor"] == "T3"][["x", "y"]]
    np.testing.assert_allclose(on_sensor[:400], points[:, 2], atol=0.02)


@pytest.mark.parametrize("speaker", ["JW11", "JW12", "JW14"])
def test_held_out_pellet_error_is_lower_than_spline_error(shared, speaker):
    path = shared / f"data/articulatory/formats/mview-mat/{speaker}_TP007.mat"
    sensors = midsagittal(kt.read_sensors(path))
    flesh = FleshModel(names=NAMES).fit(sensors)
    left_out = leave_out_sensors(flesh, sensors)
    assert [result.name for result in left_out] == list(NAMES)
    for subset in (left_out, left_out[1:3]):
        model_error, spline_error = (
            compute_rms(np.array([getattr(result, name) for result in subset]))
            for name in ("error", "spline_error")
        )
        assert model_error < spline_error
    assert np.mean([result.covered for result in left_out]) > 0.9
    assert (wall_distances(flesh.predict(sensors), sensors.palate) < -1).any(axis=1).mean() < 0.01
