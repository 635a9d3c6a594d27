"""Each tongue command gives the result of its documented Python call, in the stored point order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt
from kinetract.geometry.ordering import detect_reversed_traces, order_trace_points, reorder_points

COUNT, SIZE = 48, 20
REFERENCE = kt.TongueModel.reference(n_points=SIZE)
ORDERED = kt.Contours(REFERENCE.sample(COUNT, seed=2), tip="last", corresponding=False)
# Every third trace is reversed, and every third has one point appended out of order.
ORDER = np.tile(np.arange(SIZE), (COUNT, 1))
ORDER[1::3] = ORDER[0, ::-1]
ORDER[2::3] = [*range(7), *range(8, SIZE), 7]


def write_contours(contours, path):
    kt.write_table(contours.to_frame(), path)


def get_points(table):
    return table[["x", "y"]].to_numpy().reshape(-1, SIZE, 2)


def assert_same_model(actual, expected):
    assert_array_equal(actual.landmarks_, expected.landmarks_)
    assert_allclose(actual.gaussian_.mean, expected.gaussian_.mean, atol=1e-6)
    assert_allclose(actual.gaussian_.covariance, expected.gaussian_.covariance, atol=1e-6)


def assert_output_equals(expected):
    kt.write_table(expected, "expected.csv")
    assert Path("out.csv").read_text() == Path("expected.csv").read_text()


@pytest.fixture
def contours(cli):
    """The directory `data`, with unordered freehand traces and a palate, as read in Python."""
    Path("data").mkdir()
    write_contours(reorder_points(ORDERED, ORDER), "data/tongues.csv")
    write_contours(replace(ORDERED[0], points=ORDERED.points[:1] + 4), "data/s1_palate.csv")
    return kt.read_contours("data")


@pytest.fixture
def model(cli):
    model = kt.TongueModel(3, mapping="linear").fit(ORDERED)
    kt.save(model, "model.ktm")
    return model


def test_reader_keeps_stored_order_and_skips_palate_files(contours):
    assert_allclose(contours.points, reorder_points(ORDERED, ORDER).points)
    assert len(kt.read_contours("data", include_palates=True)) == COUNT + 1
    assert len(kt.read_contours(["data/tongues.csv", "data/s1_palate.csv"])) == COUNT + 1


def test_fit(cli, contours):
    cli("tongue", "fit", "data", "-o", "out.ktm", "--report", "fit.html")
    assert_same_model(kt.load("out.ktm"), kt.TongueModel().fit(contours))
    assert_same_model(kt.load("out.ktm"), kt.TongueModel().fit(ORDERED))


def test_adapt(cli, contours):
    cli("tongue", "adapt", "reference", "data", "--contours", 10, "-o", "out.ktm")
    for source in (contours, ORDERED):
        expected = kt.TongueModel.reference().adapt(source, n_contours=10)
        assert_same_model(kt.load("out.ktm"), expected)


def test_predict_from_contours(cli, contours, model):
    cli("tongue", "predict", "model.ktm", "data", "-o", "out.csv")
    assert_output_equals(kt.tongue.reconstruct(model, contours).tables())
    ordered = get_points(pd.concat(kt.tongue.reconstruct(model, ORDERED).tables()))
    expected = np.take_along_axis(ordered, ORDER[..., None], axis=1)
    assert_allclose(get_points(pd.read_csv("out.csv")), expected, atol=2e-4)


def test_predict_from_sensors(cli):
    points = ORDERED.points[:, [16, 12, 8]]
    sensors = kt.Sensors(points, ("TT", "TB", "TD"), rate=100, axes=("front", "up"))
    kt.write_table(sensors.to_frame(), "ema.csv")
    options = "--sensors", "TT,TB,TD", "--axes", "front,up"
    cli("tongue", "predict", "reference", "ema.csv", *options, "-o", "out.csv")
    expected = pd.concat(kt.tongue.contour_tables(kt.tongue.fit_sessions([sensors])))
    assert_allclose(pd.read_csv("out.csv")[["x", "y"]], expected[["x", "y"]], atol=2e-3)


def test_fill(cli, model):
    gapped = replace(ORDERED, points=ORDERED.points.copy())
    gapped.points[1::3, 3:6] = np.nan
    write_contours(reorder_points(gapped, ORDER), "gaps.csv")
    cli("tongue", "fill", "model.ktm", "gaps.csv", "-o", "out.csv", "--report", "fill.html")
    table = pd.read_csv("out.csv")
    filled, std = model.fill(kt.read_contours("gaps.csv"), return_std=True)
    assert_allclose(get_points(table), filled.points)
    assert_allclose(table["std_x"], std[..., 0].ravel(), atol=1e-4)
    expected = reorder_points(model.fill(gapped), ORDER)
    assert_allclose(filled.points, expected.points, atol=1e-6)
    assert_array_equal(table["filled"], ~reorder_points(gapped, ORDER).present.ravel())


def test_align(cli, contours):
    write_contours(kt.tongue.Transform.rigid(12, [5, -8])(contours), "moved.csv")
    cli("tongue", "align", "moved.csv", "--to", "data", "-o", "out.csv")
    moved = kt.read_contours("moved.csv")
    assert_output_equals(kt.align(moved, to=contours).joint_table(moved, contours))
    expected = np.concatenate([contours.points] * 2)
    assert_allclose(get_points(pd.read_csv("out.csv")), expected, atol=0.05)


def test_place(cli, contours, model):
    stdout = cli("tongue", "place", "model.ktm", "data", "--tip-offset", 0, "-o", "out.csv")
    placement = kt.tongue.place_sensors(model, tip_offset=0)
    assert_output_equals(placement.to_frame())
    assert kt.tongue.try_placement(placement, contours).describe() in stdout


@given(st.integers(0, 10_000))
def test_ordering_is_idempotent_and_independent_of_row_order(seed):
    points = np.random.default_rng(seed).normal(size=(6, 9, 2))
    ordered = order_trace_points(kt.Contours(points, corresponding=False))
    assert_array_equal(order_trace_points(ordered).points, ordered.points)
    assert_array_equal(detect_reversed_traces(points[::-1]), detect_reversed_traces(points)[::-1])
