from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import kinetract as kt

LANDMARKS = [2, 5, 9]
REFERENCE = kt.TongueModel.reference(landmarks=LANDMARKS)


def simulate_recordings(seed):
    """Simulate 8 recordings at 100 Hz, in which points 6 to 8 lag behind the others by 30 ms."""
    mean = REFERENCE.gaussian_.mean
    points = mean + 3 * gaussian_filter1d(REFERENCE.sample(800, seed=seed) - mean, 3, axis=0)
    points[3:, 6:9] = points[:-3, 6:9].copy()
    labels = pd.DataFrame({"recording": np.arange(800) // 100, "time": np.arange(800) % 100 / 100})
    return kt.Contours(points, labels, tip="last")


TRAIN, TEST = simulate_recordings(0), simulate_recordings(1)


@pytest.fixture(scope="module")
def model():
    return kt.TongueModel(LANDMARKS, mapping="linear").fit(TRAIN)


def compute_error(predicted, contours=TEST):
    return np.sqrt(np.mean((predicted - contours.points) ** 2))


def test_neighboring_frames_lower_the_error_after_saving(model, tmp_path):
    kt.save(model, tmp_path / "model.ktm")
    predicted = kt.load(tmp_path / "model.ktm").predict(TEST)
    assert compute_error(predicted) < 0.8 * compute_error(model.predict(TEST.points[:, LANDMARKS]))
    np.testing.assert_array_equal(predicted[:, LANDMARKS], TEST.points[:, LANDMARKS])


def test_neighbors_follow_labels_and_stay_within_recordings(model):
    order = np.random.default_rng(0).permutation(800)
    np.testing.assert_allclose(model.predict(TEST[order]), model.predict(TEST)[order])
    np.testing.assert_allclose(model.predict(TEST[100:200]), model.predict(TEST)[100:200])


@pytest.mark.parametrize("labels", [TEST.labels[["time"]], TEST.labels * 10])
def test_ambiguous_or_sparse_times_are_not_a_time_series(model, labels):
    np.testing.assert_array_equal(
        model.predict(replace(TEST, labels=labels)), model.predict(TEST.points[:, LANDMARKS])
    )


def test_correction_follows_the_frame_and_point_order(model):
    transform = kt.tongue.Transform.rigid(70, [9, 4])
    moved = replace(TEST, points=transform(TEST.points)[:, ::-1], tip="first")
    adapted = model.adapt(moved[::80], freedom="affine")
    assert compute_error(adapted.predict(moved), moved) < 1.1 * compute_error(model.predict(TEST))
