import tracemalloc

import numpy as np
import pytest

import kinetract as kt
from kinetract.geometry.resampling import interpolate_missing_points, resample_contours
from kinetract.tongue import Transform, score_adaptation, score_filling, score_fit
from kinetract.tongue.adaptation.paper import compute_contour_error

LANDMARKS = [2, 5, 9]
REFERENCE = kt.TongueModel.reference(landmarks=LANDMARKS)


def simulate_nonlinear_contours(n, seed=0):
    """Simulated contours whose shape is not a linear function of the landmarks."""
    points = REFERENCE.sample(n, seed=seed)
    height = (points[:, 5, 1] - REFERENCE.gaussian_.mean[5, 1]) / 4
    points[:, [3, 4, 7], 1] += 4 * np.cos(height)[:, None]
    return points


def mask_random_points(points, fraction, seed=0):
    is_missing = np.random.default_rng(seed).random(points.shape[:2]) < fraction
    return np.where(is_missing[..., None], np.nan, points)


def compute_error(model, points):
    return compute_contour_error(
        model.predict(points[:, model.landmarks_]), points, model.landmarks_
    )


TRAIN, TEST = simulate_nonlinear_contours(500), simulate_nonlinear_contours(600, seed=1)


@pytest.fixture(scope="module")
def model():
    return kt.TongueModel(LANDMARKS).fit(TRAIN)


def test_linear_mapping_matches_least_squares():
    train = REFERENCE.sample(3000)
    design = np.c_[train[:, LANDMARKS].reshape(3000, -1), np.ones(3000)]
    exact = design @ np.linalg.lstsq(design, train.reshape(3000, -1))[0]
    fitted = kt.TongueModel(LANDMARKS, mapping="linear").fit(train)
    assert np.abs(fitted.predict(train[:, LANDMARKS]).reshape(3000, -1) - exact).mean() < 0.02


def test_rbf_mapping_is_selected_for_nonlinear_data(model):
    linear = kt.TongueModel(LANDMARKS, mapping="linear").fit(TRAIN)
    assert (model.mapping_, linear.mapping_) == ("rbf", "linear")
    assert compute_error(model, TEST) < 0.9 * compute_error(linear, TEST)
    assert model.held_out_error_ == pytest.approx(compute_error(model, TEST), rel=0.1)


def test_landmark_search_outperforms_fixed_landmarks():
    def fit_linear(landmarks):
        return kt.TongueModel(landmarks, mapping="linear").fit(TRAIN)

    searched = fit_linear(3)
    assert (np.diff(searched.landmarks_) > 0).all()
    assert all(
        compute_error(searched, TEST) < compute_error(fit_linear(k), TEST)
        for k in ([0, 5, 10], [4, 5, 6])
    )


def test_fit_without_complete_contours(model):
    train = mask_random_points(TRAIN, 0.1)
    train[np.arange(500), np.arange(500) % 11] = np.nan
    assert compute_error(kt.TongueModel(LANDMARKS).fit(train), TEST) < 1.1 * compute_error(
        model, TEST
    )


def test_outliers_and_empty_contours_are_excluded(model):
    train = TRAIN.copy()
    train[10:20, 4] += 40
    train[20:25] *= 0.05
    train[30], train[31] = np.nan, 0.0
    fitted = kt.TongueModel(LANDMARKS).fit(train)
    assert fitted.set_aside_.tolist() == list(range(10, 25))
    assert fitted.empty_.tolist() == [30, 31]
    assert not len(model.set_aside_)
    assert compute_error(fitted, TEST) < 1.03 * compute_error(model, TEST)


def test_traces_of_unequal_length_and_either_direction_are_resampled():
    traces = [
        resample_contours(c, 25 + i % 11)[:: 1 if i % 5 else -1] for i, c in enumerate(TRAIN[:150])
    ]
    fitted = kt.TongueModel(4, mapping="linear").fit(traces)
    even = kt.TongueModel(fitted.landmarks_, mapping="linear").fit(
        resample_contours(TRAIN[:150], 30)
    )
    assert (fitted.resampled_, fitted.n_points) == (True, 30)
    assert compute_error(fitted, resample_contours(TEST, 30)) < 1.05 * compute_error(
        even, resample_contours(TEST, 30)
    )


def test_3d_contours_are_fitted_adapted_and_filled(model, raises_input_error):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    train, test = (np.dstack([p, rng.normal(0, 0.1, p.shape[:2])]) for p in (TRAIN, TEST))
    fitted = kt.TongueModel(LANDMARKS).fit(train)
    assert compute_error(fitted, test) < 1.1 * compute_error(model, TEST)
    transformed = test @ rotation + 20
    assert compute_error(fitted.adapt(transformed[:10]), transformed) < 1.1 * compute_error(
        fitted, test
    )
    assert np.isfinite(fitted.fill(mask_random_points(test, 0.2))).all()
    with raises_input_error("contours", (600, 3, 3)):
        model.predict(test[:, LANDMARKS])


def test_prediction_regions_have_nominal_coverage(model):
    mean, std = model.predict(TEST[:, LANDMARKS], return_std=True)
    radii = np.delete(np.linalg.norm((mean - TEST) / std, axis=2), LANDMARKS, axis=1)
    assert 0.93 < np.mean(radii < 2.45) < 0.98


def test_missing_landmark_increases_uncertainty(model):
    landmark_points = np.repeat(TEST[:1, LANDMARKS], 3, axis=0)
    landmark_points[1, 2], landmark_points[2] = np.nan, np.nan
    mean, std = model.predict(landmark_points, return_std=True)
    assert np.isfinite(mean).all()
    assert np.array_equal(mean[0, LANDMARKS], landmark_points[0])
    assert (std[1, 8:] > 1.3 * std[0, 8:]).all()
    assert std[2].mean() > std[1].mean()
    assert model.outside(landmark_points).tolist() == [False, False, True]


def test_distant_landmarks_are_flagged_and_increase_uncertainty(model):
    landmark_points = TEST[:, LANDMARKS]
    assert model.outside(landmark_points).mean() < 0.02
    assert model.outside(landmark_points + 60).all()
    near, far = (
        model.predict(variant, return_std=True)[1].mean()
        for variant in (landmark_points, landmark_points + 60)
    )
    assert far > 2 * near


def test_batch_prediction_matches_single_frames_in_both_point_orders(model):
    landmark_points = mask_random_points(TEST[:12, LANDMARKS], 0.2)
    batch = model.predict(landmark_points)
    assert np.allclose(batch, [model.predict(frame)[0] for frame in landmark_points])
    assert model.tip_ == "last"
    assert np.allclose(model.predict(landmark_points[:, ::-1], tip="first"), batch[:, ::-1])
    assert model.predict(landmark_points[:0]).shape == (0, 11, 2)


@pytest.mark.parametrize("form", ["plain", "moved", "reversed"])
def test_jacobian_matches_finite_differences(model, form):
    transform = Transform(np.array([[1.2, 0.3], [0.1, -0.8]]), np.array([3.0, 4.0]))
    predictor = model.predictor_
    f = {
        "plain": predictor,
        "moved": predictor.apply_transform(transform),
        "reversed": predictor.reverse_points(),
    }[form]
    X = f.gaussian.sample(5, np.random.default_rng(0))[:, f.landmarks].reshape(5, -1)
    finite_differences = [
        (f.predict(X + step) - f.predict(X - step)) / 2e-4 for step in 1e-4 * np.eye(6)
    ]
    assert np.allclose(f.jacobian(X), np.stack(finite_differences, axis=2), atol=1e-5)


def test_prediction_memory_overhead_is_bounded(model):
    overheads = []
    for n in (20_000, 80_000):
        landmark_points = np.resize(TEST[:, LANDMARKS], (n, 3, 2))
        tracemalloc.start()
        size = model.predict(landmark_points).nbytes
        overheads.append(tracemalloc.get_traced_memory()[1] - size)
        tracemalloc.stop()
    assert overheads[1] < 1.2 * overheads[0]


@pytest.mark.parametrize("kind", ["fitted", "adapted", "reference"])
def test_save_load_round_trip_preserves_results(model, kind, tmp_path):
    saved = {"fitted": model, "adapted": REFERENCE.adapt(TRAIN[:20]), "reference": REFERENCE}[kind]
    kt.save(saved, tmp_path / "model.ktm")
    results = [
        np.concatenate(
            [
                *variant.predict(TEST[:9, LANDMARKS], return_std=True),
                variant.fill(mask_random_points(TEST[:9], 0.2)),
                variant.adapt(TEST[:3]).predict(TEST[:9, LANDMARKS]),
            ]
        )
        for variant in (saved, kt.load(tmp_path / "model.ktm"))
    ]
    assert np.array_equal(*results)


def test_unit_mismatch_is_rejected(raises_input_error):
    pixels = kt.Contours(TEST[:20], unit="px")
    fitted = kt.TongueModel(3, mapping="linear").fit(kt.Contours(TRAIN, unit="mm"))
    for call in (fitted.predict, fitted.outside, fitted.fill):
        with raises_input_error("contours", "px"):
            call(pixels)
    assert fitted.adapt(pixels).unit_ == "px"


@pytest.mark.parametrize(
    ("call", "parameter", "value"),
    [
        (lambda: kt.TongueModel(11).fit(TRAIN), "landmarks", 11),
        (lambda: kt.TongueModel([2, 2, 5]).fit(TRAIN), "landmarks", [2, 2, 5]),
        (lambda: kt.TongueModel(3, mapping="cubic"), "mapping", "cubic"),
        (lambda: kt.TongueModel(3).fit(TRAIN[:1]), "contours", 1),
        (lambda: kt.TongueModel(3).fit(TRAIN, [1, 2]), "groups", (2,)),
        (lambda: kt.TongueModel(3).fit("tongue"), "contours", None),
        (lambda: REFERENCE.predict(TEST), "points", TEST.shape),
        (lambda: REFERENCE.adapt(TEST * np.nan), "contours", 0),
        (lambda: REFERENCE.adapt(TEST, n_contours=0), "n_contours", 0),
        (lambda: kt.TongueModel.reference(n_points=2), "n_points", 2),
    ],
)
def test_invalid_input_reports_parameter_and_value(call, parameter, value, raises_input_error):
    with raises_input_error(parameter, value):
        call()


def test_unfitted_model_cannot_predict():
    with pytest.raises(kt.InputError, match="not fitted"):
        kt.TongueModel(3).predict(TEST[:, :3])


def test_reference_interpolates_other_point_counts():
    dense = kt.TongueModel.reference(n_points=21)
    assert np.allclose(dense.gaussian_.mean[::2], REFERENCE.gaussian_.mean)
    assert np.array_equal(dense.sample(3), dense.sample(3))
    assert not np.array_equal(dense.sample(3), dense.sample(3, seed=1))


def test_fill_preserves_measured_points(model):
    observed = mask_random_points(TEST, 0.25)
    observed[0] = np.nan
    missing, before = np.isnan(observed), observed.copy()
    filled, std = model.fill(observed, return_std=True)
    assert np.array_equal(observed, before, equal_nan=True)
    assert np.array_equal(filled[~missing], observed[~missing])
    assert np.isnan(filled[0]).all()
    assert (std[~missing] == 0).all()
    assert (std[1:][missing[1:]] > 0).all()
    model_error, spline = (
        np.nansum((variant - TEST) ** 2)
        for variant in (filled, interpolate_missing_points(observed))
    )
    assert model_error < 0.4 * spline


def test_fill_adapts_to_contours_in_another_frame(model):
    true = Transform.rigid(40, [80, -50])(TEST[:100])
    observed = true.copy()
    observed[::2, :3] = np.nan
    filled = model.fill(kt.Contours(observed))
    untransformed = model.fill(np.where(np.isnan(observed), np.nan, TEST[:100]))
    assert np.sum((filled.points - true) ** 2) < 1.3 * np.sum((untransformed - TEST[:100]) ** 2)


def test_fill_imputes_interior_trace_gaps_and_preserves_padding():
    true = np.full((60, 44, 2), np.nan)
    for row, contour in enumerate(TRAIN[:60]):
        true[row, : 40 + row % 5] = resample_contours(contour, 40 + row % 5)
    observed = true.copy()
    observed[::3, 15:20] = np.nan
    traces = kt.Contours(observed, corresponding=False)
    filled = kt.TongueModel(3, mapping="linear").fit(traces).fill(traces).points
    assert np.array_equal(np.isnan(filled), np.isnan(true))
    assert np.linalg.norm(filled - true, axis=2)[::3, 15:20].mean() < 1


def test_scores_use_held_out_contours(model, tmp_path):
    assert score_fit(model, TRAIN).error == pytest.approx(model.held_out_error_)
    assert score_fit(model, TEST).error == pytest.approx(compute_error(model, TEST))
    kt.save(model, tmp_path / "model.ktm")
    assert score_fit(kt.load(tmp_path / "model.ktm"), TRAIN).error > compute_error(model, TRAIN)
    assert score_filling(model, TEST).by_point.shape == (11,)


def test_adaptation_is_scored_on_unseen_recordings():
    points, groups = TEST[:200, ::-1], np.arange(200) // 10
    new = REFERENCE.adapt(points, groups, n_contours=5)
    score = score_adaptation(REFERENCE, new, points, groups)
    assert 150 <= len(score.rows) <= 190
    assert (np.bincount(groups[score.rows]) % 10 == 0).all()
    assert score.error == pytest.approx(compute_error(new, points[score.rows]))
    assert score.before_error == pytest.approx(compute_error(REFERENCE, TEST[score.rows]))


def test_adaptation_to_all_contours_is_cross_validated():
    points = TEST[:15, ::-1]
    new = REFERENCE.adapt(points)
    assert compute_error(new, points) < score_adaptation(REFERENCE, new, points).error < 3
    assert score_adaptation(REFERENCE, REFERENCE.adapt(points[:1]), points[:1]) is None


def test_imputation_score_prevents_leakage_from_adaptation():
    # Independent noise cannot be filled in, except by a model that has seen it.
    noise = np.random.default_rng(0).normal(size=(4, 30, 2))
    score = score_filling(REFERENCE, resample_contours(TEST[:4], 30) + noise)
    assert "held out in turn" in score.held_out
    assert score.error > np.sqrt(2)


def test_cached_validation_predictions_follow_reversed_point_order():
    points = TEST[:220, ::-1]
    new = REFERENCE.adapt(points, mapping="linear")
    score = score_adaptation(REFERENCE, new, points)
    assert compute_error(new, points) < score.error < 1.1 * compute_error(new, points)
