import numpy as np
import pytest
import shapely

import kinetract as kt
from kinetract.data.numerics import compute_rms
from kinetract.tongue import FleshModel, leave_out_sensors
from kinetract.tongue.sensors.anatomy import ANATOMY_FILE, load_reference_anatomy
from kinetract.tongue.sensors.prior import FleshPrior
from kinetract.tongue.sensors.validation import compute_outline_distances
from scripts.extract_tongues import extract_tongues

PELLETS = ["T1", "T2", "T3", "T4"]


@pytest.fixture(scope="module")
def prior():
    return FleshPrior.from_tongue_model(None)


def test_shipped_anatomy_matches_its_source(shared):
    expected = extract_tongues(shared / "data/articulatory/sets/serrurier-mri41/means.npz")
    np.testing.assert_equal(dict(np.load(ANATOMY_FILE)), expected)


def test_reference_motion_conserves_area(prior):
    contours = prior.shape.sample(300, np.random.default_rng(0))
    attachments = np.broadcast_to(load_reference_anatomy().attachments, (300, 3, 2))
    areas = shapely.area(shapely.polygons(np.concatenate([contours, attachments], axis=1)))
    assert compute_rms(contours - prior.shape.mean) > 3
    assert areas.std() / areas.mean() < 0.04


def test_prior_is_independent_of_reference_point_count(prior):
    dense = FleshPrior.from_tongue_model(kt.TongueModel.reference(n_points=21))
    np.testing.assert_allclose(dense.shape.variance, prior.shape.variance, rtol=0.02)


def test_mean_contour_follows_mri_anatomy(prior):
    contours = prior.shape.sample(300, np.random.default_rng(0))
    sensors = contours[:, [6, 15, 24]]
    flesh = FleshModel(distances=prior.from_tip[[6, 15, 24]]).fit(sensors)
    mri_mean = np.load(ANATOMY_FILE)["surfaces"].mean(axis=0)[None, 1:-1]
    assert compute_outline_distances(flesh.predict(sensors).mean(axis=0)[None], mri_mean).max() < 2


def test_single_posture_widens_band_and_varied_speech_does_not(prior):
    rng = np.random.default_rng(0)
    sensors = prior.shape.sample(600, rng)[:, [6, 15, 24]] + rng.normal(0, 1.5, (600, 3, 2))
    center = sensors.mean(axis=0)
    syllables = center + np.sin(np.arange(600))[:, None, None] * (sensors[0] - center)
    varied, half, repeated = (
        FleshModel().fit(points).details(center[None]).std_across.mean()
        for points in (sensors, sensors[:300], syllables)
    )
    assert half == pytest.approx(varied, rel=0.03)
    assert repeated > 1.5 * varied


def test_band_covers_held_out_pellets_of_repeated_syllable(shared):
    path = shared / "data/articulatory/formats/xrmb-txy/jw11_tp005.txy"
    sensors = kt.measure.midsagittal(kt.read_sensors(path))
    scores = leave_out_sensors(FleshModel(names=PELLETS).fit(sensors), sensors)
    assert np.mean([score.covered for score in scores]) >= 0.9
