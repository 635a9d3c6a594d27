import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import kinetract as kt
from kinetract.geometry.transform import TRANSFORM_KINDS, Transform, fit_transform

seeds = st.integers(0, 2**31)


def sample_transform(rng, kind, dimensions):
    matrix = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]
    matrix[:, 0] *= np.sign(np.linalg.det(matrix))
    scales = rng.uniform(0.3, 3, dimensions)
    matrix *= {"rigid": 1, "similarity": scales[0], "affine": scales}[kind]
    return Transform(matrix, rng.normal(0, 50, dimensions))


@given(seeds, st.sampled_from(TRANSFORM_KINDS), st.sampled_from([2, 3]))
def test_fit_ignores_missing_and_zero_weight_points(seed, kind, dimensions):
    rng = np.random.default_rng(seed)
    transform, points = sample_transform(rng, kind, dimensions), rng.normal(0, 20, (9, dimensions))
    target, weights = transform(points), rng.uniform(0.1, 1, 9)
    points[0, 1], target[1, 0], target[2], weights[2] = np.nan, np.nan, 1e6, 0
    fitted = fit_transform(points, target, weights=weights, kind=kind)
    np.testing.assert_allclose(fitted.matrix, transform.matrix, atol=1e-8)
    np.testing.assert_allclose(fitted.offset, transform.offset, atol=1e-7)


@given(seeds, st.sampled_from([2, 3]))
def test_composition_and_inverse(seed, dimensions):
    rng = np.random.default_rng(seed)
    first, second = (sample_transform(rng, "affine", dimensions) for _ in range(2))
    points = rng.normal(size=(4, 5, dimensions))
    np.testing.assert_allclose((second @ first)(points), second(first(points)), atol=1e-9)
    np.testing.assert_allclose(first.inverse()(first(points)), points, atol=1e-9)


def test_weighted_rotation_matches_scipy():
    rng = np.random.default_rng(0)
    source, target, weights = *rng.normal(size=(2, 12, 3)), rng.random(12)
    centered = [points - np.average(points, axis=0, weights=weights) for points in (target, source)]
    expected = Rotation.align_vectors(*centered, weights)[0].as_matrix()
    np.testing.assert_allclose(fit_transform(source, target, weights=weights).matrix, expected)


@pytest.mark.parametrize("kind", TRANSFORM_KINDS)
def test_stacked_fit_equals_individual_fits(kind):
    rng = np.random.default_rng(1)
    frames, pose = rng.normal(size=(6, 5, 3)), rng.normal(size=(5, 3))
    frames[2, 1] = np.nan
    expected = [fit_transform(frame, pose, kind=kind)(frame) for frame in frames]
    np.testing.assert_allclose(fit_transform(frames, pose, kind=kind)(frames), expected, atol=1e-10)


@pytest.mark.parametrize("kind", TRANSFORM_KINDS)
def test_only_underdetermined_frames_are_nan(kind):
    pose = np.random.default_rng(2).normal(size=(4, 3))
    frames = np.tile(pose, (4, 1, 1))
    frames[1, 2:], frames[2, 1:], frames[3] = np.nan, np.nan, np.nan
    is_determined = np.isfinite(fit_transform(frames, pose, kind=kind).offset).all(axis=1)
    assert is_determined.tolist() == [True, False, False, False]


def test_reflection_requires_reflect_option():
    points = np.random.default_rng(3).normal(size=(8, 2))
    reflection = Transform.rigid(25) @ Transform(np.diag([1.0, -1.0]), [0, 0])
    assert np.linalg.det(fit_transform(points, reflection(points)).matrix) == pytest.approx(1)
    fitted = fit_transform(points, reflection(points), reflect=True)
    np.testing.assert_allclose(fitted.matrix, reflection.matrix)
    assert fitted.angle == pytest.approx(25)


def test_loaded_transform_applies_to_contours_and_parts(tmp_path):
    points = np.random.default_rng(4).normal(size=(3, 4, 2))
    transform = Transform.rigid(40, [1, 2])
    kt.save(transform, tmp_path / "transform.ktm")
    transformed = kt.load(tmp_path / "transform.ktm")(
        kt.Contours(points, parts={"hyoid": points[:, :1]})
    )
    np.testing.assert_array_equal(transformed.points, transform(points))
    np.testing.assert_allclose(transformed.parts["hyoid"], transformed.points[:, :1])


def test_invalid_shapes_are_rejected(raises_input_error):
    with raises_input_error("points", (5, 3)):
        Transform.identity()(np.zeros((5, 3)))
    with raises_input_error("matrix", (3, 3)):
        Transform(np.eye(3), np.zeros(2))
