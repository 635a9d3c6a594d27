from dataclasses import replace

import numpy as np
import pytest

import kinetract as kt
from kinetract.geometry.resampling import interpolate_missing_points, resample_contours
from kinetract.tongue import Transform
from kinetract.tongue.adaptation.paper import compute_contour_error
from kinetract.tongue.core.screening import select_representative_contours

LANDMARKS = [2, 5, 9]
REFERENCE = kt.TongueModel.reference(landmarks=LANDMARKS)
TRANSFORMS = {
    "rigid": Transform.rigid(30, [50, 0]),
    "upside down": Transform.rigid(180, [0, 9]),
    "sheared": Transform(np.array([[1.2, 0.3], [-0.1, 0.8]]), np.array([10.0, -5.0])),
    "mirrored pixels": Transform(np.diag([4.0, -4.0]), np.array([320.0, 240.0])),
}


def simulate_speaker(n, seed=1):
    """Simulate a speaker with an individual mean, range of motion and coordinate frame."""
    points = REFERENCE.sample(n, seed=seed, new_speaker=True)
    mean = points.mean(axis=0)
    gains = np.random.default_rng(seed).uniform(0.7, 1.3, (11, 1))
    return TRANSFORMS["rigid"](mean + gains * (points - mean))


def compute_error(model, points):
    return compute_contour_error(
        model.predict(points[:, model.landmarks_]), points, model.landmarks_
    )


TRAIN, TEST = np.split(simulate_speaker(1000), 2)


@pytest.fixture(scope="module")
def fitted_model():
    return kt.TongueModel(LANDMARKS, mapping="rbf").fit(TRAIN)


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_known_affine_transform_is_recovered(fitted_model, name, is_reversed):
    transformed = TRANSFORMS[name](TEST)[:, :: -1 if is_reversed else 1]
    adapted = fitted_model.adapt(transformed[:10])
    exact = TRANSFORMS[name](fitted_model.predict(TEST[:, LANDMARKS]))
    assert (adapted.freedom_, adapted.reversed_) == ("affine", is_reversed)
    assert adapted.landmarks_.tolist() == ([1, 5, 8] if is_reversed else LANDMARKS)
    assert compute_error(adapted, transformed) < 1.06 * compute_contour_error(
        exact, TRANSFORMS[name](TEST), LANDMARKS
    )


def test_adapt_does_not_mutate_the_model(fitted_model):
    before = fitted_model.predict(TEST[:, LANDMARKS])
    fitted_model.adapt(simulate_speaker(20, seed=2))
    assert np.array_equal(fitted_model.predict(TEST[:, LANDMARKS]), before)


def test_new_speaker_selects_more_than_an_affine_transform(fitted_model):
    other = simulate_speaker(300, seed=2)
    automatic, affine = (
        fitted_model.adapt(other[:40], freedom=freedom) for freedom in ("auto", "affine")
    )
    assert (automatic.freedom_ != "affine", affine.freedom_) == (True, "affine")
    assert compute_error(automatic, other) < 0.85 * compute_error(affine, other)
    assert fitted_model.adapt(other[:40], freedom="pointwise").freedom_ == "pointwise"


def test_error_decreases_with_contour_count():
    speakers = [simulate_speaker(400, seed) for seed in range(5)]
    errors = [
        np.mean([compute_error(REFERENCE.adapt(points[:n]), points[200:]) for points in speakers])
        for n in (1, 3, 10, 30, 99)
    ]
    assert (np.diff(errors) < 0).all()


def test_adaptation_is_equivariant_to_reflection_and_reversal():
    plain = REFERENCE.adapt(TRAIN[:10]).predict(TEST[:, LANDMARKS])
    reversed_model = REFERENCE.adapt(kt.Contours(TRAIN[:10, ::-1] * [1, -1]))
    assert reversed_model.tip_ == "first"
    predicted = reversed_model.predict((TEST[:, ::-1] * [1, -1])[:, reversed_model.landmarks_])
    assert np.allclose(predicted[:, ::-1] * [1, -1], plain, atol=1e-4)


@pytest.mark.parametrize("missing_pattern", ["scattered", "root"])
def test_adaptation_with_partial_contours(missing_pattern):
    partial = TRAIN[:20].copy()
    if missing_pattern == "scattered":
        partial[np.random.default_rng(0).random((20, 11)) < 0.3] = np.nan
    else:
        partial[:, :2] = np.nan
    test = np.where(np.isnan(partial).all(axis=0), np.nan, TEST)
    adapted = REFERENCE.adapt(partial)
    assert np.isfinite(adapted.predict(TEST[:, LANDMARKS])).all()
    assert compute_error(adapted, test) < 1.15 * compute_error(REFERENCE.adapt(TRAIN[:20]), test)


def test_landmark_only_adaptation_outperforms_spline_for_each_input_form(raises_input_error):
    masked = np.full_like(TEST, np.nan)
    masked[:, LANDMARKS] = landmark_points = TEST[:, LANDMARKS]
    adapted = REFERENCE.adapt(masked)
    assert compute_error(adapted, TEST) < 0.5 * compute_contour_error(
        interpolate_missing_points(masked), TEST, LANDMARKS
    )
    assert np.allclose(
        REFERENCE.adapt(landmark_points).predict(landmark_points), adapted.predict(landmark_points)
    )
    tip_first = REFERENCE.adapt(landmark_points[:, ::-1], tip="first")
    assert np.allclose(
        tip_first.predict(landmark_points[:, ::-1])[:, ::-1], adapted.predict(landmark_points)
    )
    with raises_input_error("tip"):
        REFERENCE.adapt(kt.Contours(landmark_points))


def test_symmetric_contours_require_tip(raises_input_error):
    angles = np.linspace(0.4, np.pi - 0.4, 30)
    radii = np.random.default_rng(0).normal(40, 2, (12, 1, 1))
    arcs = kt.Contours(radii * np.c_[np.cos(angles), np.sin(angles)])
    with raises_input_error("tip"):
        REFERENCE.adapt(arcs)
    assert REFERENCE.adapt(arcs, tip="first").tip_ == "first"
    assert kt.TongueModel(3).fit(arcs).tip_ is None


def test_adaptation_to_another_point_count_outperforms_retraining():
    train, test = (resample_contours(points[:, 1:], 25) for points in (TRAIN[:6], TEST))
    adapted = REFERENCE.adapt(train, tip="last")
    assert adapted.n_points == 25
    assert compute_error(adapted, test) < compute_error(
        kt.TongueModel(adapted.landmarks_).fit(train), test
    )


@pytest.fixture(scope="module")
def it11(shared):
    directory = shared / "data/ultrasound/formats/aaa_cartesian"
    return [kt.read_contours(directory / f"it11-{x}.tsv") for x in ("tongue-cart", "vowel-series")]


@pytest.mark.parametrize("mapping", ["linear", "rbf"])
def test_ten_real_contours_adapt_a_model_to_another_export(it11, mapping):
    model = kt.TongueModel(4, mapping=mapping).fit(it11[0])
    assert len(model.set_aside_) < 8
    for transform in (Transform.identity(), TRANSFORMS["rigid"]):
        transformed = replace(it11[1], points=transform(it11[1].points))
        predicted = model.adapt(transformed, n_contours=10).predict(transformed)
        assert np.sqrt(np.nanmean(np.sum((predicted - transformed.points) ** 2, axis=2))) < 1.2


def test_reference_fills_real_contours_without_tip(it11):
    filled = REFERENCE.fill(it11[0][:80])
    assert filled.present.all()
    assert filled.tip is None


def test_tip_detection_on_real_fans_is_correct_or_raises(shared):
    data = dict(np.load(shared / "data/ultrasound/tidy/fan42.npz"))
    reference, tips = kt.TongueModel.reference(n_points=42), []
    for group in np.unique(data["group"])[::2]:
        points = data["points"][(data["group"] == group) & ~data["suspect"]]
        try:
            tips.append(reference.adapt(kt.Contours(points[:1])).tip_)
        except kt.InputError as exception:
            tips.append("undetermined" if exception.parameter == "tip" else str(exception))
    assert set(tips) <= {"last", "undetermined"}


def test_ten_nearly_symmetric_contours_do_not_require_tip(it11):
    undeclared, declared = (
        REFERENCE.adapt(it11[0], n_contours=10, tip=tip) for tip in (None, "first")
    )
    assert undeclared.tip_ is None
    assert compute_error(undeclared, it11[0].points) < 1.1 * compute_error(declared, it11[0].points)


def test_landmark_only_adaptation_has_no_score():
    landmark_points = TEST[:50, LANDMARKS]
    for contours in (landmark_points, kt.Contours(landmark_points, tip="last")):
        assert kt.tongue.score_adaptation(REFERENCE, REFERENCE.adapt(contours), contours) is None


def test_imputation_score_masks_trace_interiors_only():
    def get_masked_points(contours):
        return np.isnan(kt.tongue.score_filling(REFERENCE, contours).given[..., 0])

    traces = get_masked_points(
        kt.Contours(resample_contours(TRAIN[:4], 20), tip="last", corresponding=False)
    )
    assert traces.any(axis=1).all() and not traces[:, [0, -1]].any()
    assert get_masked_points(kt.Contours(TRAIN[:4], tip="last"))[:, [0, 5, -1]].any(axis=0).all()


def test_fill_compensates_for_small_translation(fitted_model):
    incomplete = TEST.copy()
    incomplete[:, :3] = np.nan
    static_error, transformed = (
        np.mean((fitted_model.fill(incomplete + offset) - offset - TEST) ** 2) for offset in (0, 6)
    )
    assert transformed < 1.05 * static_error


def test_long_table_is_equivalent_to_contours():
    contours = kt.Contours(TRAIN[:40, ::-1].copy(), tip="first")
    contours.points[::3, 4] = np.nan
    table = contours.to_frame().dropna().sort_values(["contour", "y"])
    adapted = REFERENCE.adapt(table)
    assert (adapted.tip_, adapted.unit_) == ("first", "mm")
    assert np.array_equal(adapted.predict(table), REFERENCE.adapt(contours).predict(contours))
    refit = kt.TongueModel(3).fit(adapted.fill(table).to_frame())
    assert refit.held_out_error_ == kt.TongueModel(3).fit(contours).held_out_error_
    assert np.array_equal(kt.align(table, to=TEST).offset, kt.align(contours, to=TEST).offset)
    with pytest.raises(kt.InputError, match="point"):
        REFERENCE.adapt(table.drop(columns="point"))


def test_one_outlier_among_four_contours_is_excluded(fitted_model):
    sample = TEST[:4].copy()
    sample[1] += np.random.default_rng(0).normal(0, 15, (11, 2))
    assert fitted_model.adapt(sample).set_aside_.tolist() == [1]
    assert fitted_model.adapt(TEST[:4]).set_aside_.tolist() == []


def test_adaptation_to_whole_recordings_matches_the_speakers_own_model(shared):
    data = dict(np.load(shared / "data/ultrasound/tidy/dlc11.npz"))
    rows = (data["speaker"] == "it14") & ~data["suspect"]
    points, recordings = data["points"][rows].astype(float), data["recording"][rows]
    is_train = np.isin(recordings, np.unique(recordings)[::2])
    train, test, landmarks = points[is_train], points[~is_train], REFERENCE.landmarks_
    adapted_error, fitted_error = (
        np.linalg.norm(train_model(train, recordings[is_train]).predict(test[:, landmarks]) - test)
        for train_model in (REFERENCE.adapt, kt.TongueModel(landmarks).fit)
    )
    assert adapted_error < 1.05 * fitted_error


def test_a_contour_with_coincident_adjacent_points_is_matched():
    contour = REFERENCE.sample(1)
    contour[0, 0] = contour[0, 1]
    predicted = (model := REFERENCE.adapt(contour)).predict(contour[:, model.landmarks_])
    assert np.sqrt(np.mean((predicted - contour) ** 2)) < 3


def test_one_selected_contour_is_typical_in_detail():
    points = REFERENCE.sample(200)
    points[0] = points.mean(axis=0) + 0.6 * (-1) ** np.arange(11)[:, None]
    assert select_representative_contours(points, 1, whiten=False).tolist() == [0]
    assert select_representative_contours(points, 1, whiten=True).tolist() != [0]
