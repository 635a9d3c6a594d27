from itertools import pairwise

import numpy as np
import pytest

import kinetract as kt

LANDMARKS = [2, 5, 9]
REFERENCE = kt.TongueModel.reference(landmarks=LANDMARKS)


def compute_coverage(model, points):
    mean, std = model.predict(points[:, model.landmarks_], return_std=True)
    radii = np.delete(np.linalg.norm((mean - points) / std, axis=2), model.landmarks_, axis=1)
    return np.mean(radii[np.isfinite(radii)] < 2.45)


@pytest.fixture(scope="module")
def speakers(shared):
    data = dict(np.load(shared / "data/ultrasound/tidy/dlc11.npz"))
    return [
        data["points"][(data["speaker"] == name) & ~data["suspect"]][::4].astype(float)
        for name in ("it01", "it03", "it07", "pl05")
    ]


@pytest.mark.parametrize("count", [0, 1, 3])
def test_regions_cover_another_real_speaker(speakers, count):
    for source, target in pairwise(speakers):
        model = kt.TongueModel(LANDMARKS, mapping="linear").fit(source)
        sample = target[50::100][:count] if count else target[:, LANDMARKS]
        assert compute_coverage(model.adapt(sample), target) > 0.9


def test_regions_cover_words_absent_from_repeated_training_words(shared):
    data = dict(np.load(shared / "data/ultrasound/tidy/fan42.npz"))
    rows = (data["speaker"] == "it12") & ~data["suspect"]
    rows &= data["group"] == data["group"][rows][0]
    points, recordings, words = (data[key][rows] for key in ("points", "recording", "label"))
    is_train = np.isin(words, ["paca", "pucu", "putu", "poco", "pudu", "pugu"])
    model = kt.TongueModel([5, 15, 25]).fit(points[is_train], recordings[is_train])
    assert compute_coverage(model, points[~is_train]) > 0.9


def test_regions_of_gaussian_contours_are_not_inflated():
    train, test = np.split(REFERENCE.sample(3000, new_speaker=True), 2)
    assert 0.94 < compute_coverage(kt.TongueModel(LANDMARKS).fit(train), test) < 0.97


def test_regions_cover_shapes_absent_from_a_repeated_syllable():
    points = REFERENCE.sample(400, new_speaker=True)
    syllable = points[0] + 0.2 * (points[1:81] - points.mean(axis=0))
    assert compute_coverage(REFERENCE.adapt(syllable), points[100:]) > 0.9


def test_landmarks_of_the_same_speaker_keep_narrow_regions():
    train, test = np.split(REFERENCE.sample(1000, new_speaker=True), 2)
    model = kt.TongueModel(LANDMARKS, mapping="linear").fit(train)
    assert 0.9 < compute_coverage(model.adapt(test[:, LANDMARKS]), test) < 0.985


@pytest.mark.parametrize("count", [1, 10])
def test_landmark_frames_change_only_predictions_with_missing_landmarks(count):
    points = REFERENCE.sample(300, new_speaker=True)
    mixed = points.copy()
    mixed[count:, np.delete(np.arange(11), LANDMARKS)] = np.nan
    before, after = REFERENCE.adapt(points[:count]), REFERENCE.adapt(mixed)
    landmark_points = points[:, LANDMARKS]
    assert np.allclose(after.predict(landmark_points), before.predict(landmark_points), atol=1e-4)
    assert (after.n_used_, len(after.empty_)) == (count, 0)
    landmark_points[:, 0] = np.nan
    errors = [np.mean((model.predict(landmark_points) - points) ** 2) for model in (before, after)]
    assert errors[1] < errors[0]
    assert (kt.tongue.score_adaptation(REFERENCE, after, mixed) is None) == (count == 1)
