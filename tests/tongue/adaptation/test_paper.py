import numpy as np
import pytest
from scipy.optimize import approx_fprime

from kinetract.geometry.transform import Transform
from kinetract.tongue.adaptation.paper import (
    AdaptationObjective,
    PaperModel,
    compute_contour_error,
    fit_pca_alignment,
)

LANDMARKS = np.array([1, 5, 10])
KNOWN_TRANSFORM = Transform([[0.26, 1.82], [-0.36, 0.26]], [52.8, 67.4])


def simulate_arcs(n, seed):
    """Simulate contours that depend nonlinearly on three latent variables."""
    rng = np.random.default_rng(seed)
    position, height, span = rng.uniform(-1, 1, (3, n, 1))
    grid = np.linspace(-1, 1, 12)
    radius = 35 + (8 + 4 * height) * np.exp(-3 * (grid - 0.5 * position) ** 2)
    angle = grid * (1.1 + 0.1 * span)
    points = np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=2)
    return points + rng.normal(0, 0.05, points.shape)


@pytest.fixture(scope="module")
def model():
    return PaperModel.fit(simulate_arcs(400, 0), LANDMARKS)


def test_rbf_mapping_is_selected_for_nonlinear_data(model):
    linear = PaperModel.fit(simulate_arcs(400, 0), LANDMARKS, mapping="linear")
    assert model.error(simulate_arcs(200, 1)) < 0.6 * linear.error(simulate_arcs(200, 1))


def test_jacobians_match_finite_differences(model):
    x = simulate_arcs(1, 2)[0, LANDMARKS].ravel()
    for f in (model.mapping, model.linear):
        steps = 1e-4 * np.eye(len(x))
        expected = (f.predict(x + steps) - f.predict(x - steps)).T / 2e-4
        np.testing.assert_allclose(f.jacobian(x[None])[0], expected, atol=1e-5)


@pytest.mark.parametrize("in_new_frame", [False, True])
def test_gradients_of_both_objectives_match_finite_differences(model, in_new_frame):
    points = simulate_arcs(4, 3)
    points[0, 3] = np.nan
    objective = AdaptationObjective(points / 20, LANDMARKS, 20.0)
    transform = np.array([[21.0, 1.5, 0.5], [-2.0, 19.0, 1.0]])

    def evaluate(flat):
        return objective.evaluate(model.mapping, flat.reshape(2, 3), in_new_frame=in_new_frame)

    expected = approx_fprime(transform.ravel(), lambda flat: evaluate(flat)[0], 1e-6)
    np.testing.assert_allclose(evaluate(transform)[1].ravel(), expected, atol=2e-3)


def test_closed_form_solution_has_zero_gradient(model):
    objective = AdaptationObjective(KNOWN_TRANSFORM(simulate_arcs(5, 4)), LANDMARKS)
    result = objective.evaluate(
        model.linear, objective.solve_closed_form(model.linear), in_new_frame=False
    )
    np.testing.assert_allclose(result[1], 0, atol=1e-6)


def test_ten_contours_recover_known_transform(model):
    new, test = KNOWN_TRANSFORM(simulate_arcs(10, 5)), KNOWN_TRANSFORM(simulate_arcs(200, 6))
    exact = model.with_transform(KNOWN_TRANSFORM.inverse()).error(test)
    assert model.adapt(new).error(test) < 1.15 * exact
    assert model.adapt(new, finish=True).error(new) < model.adapt(new).error(new)


def test_pca_alignment_inverts_any_rotation():
    points = simulate_arcs(50, 7)
    for angle in (10, 100, 190):
        transformed = Transform.rigid(angle, [5, 9])(points)
        np.testing.assert_allclose(
            fit_pca_alignment(transformed, to=points)(transformed), points, atol=1e-8
        )


def test_contour_error_excludes_landmarks_and_missing_points():
    truth = np.array([[[9.0, 9.0], [3.0, 4.0], [np.nan, np.nan]]])
    assert compute_contour_error(np.zeros((1, 3, 2)), truth, [0]) == 5


def test_contours_without_landmarks_are_rejected(model, raises_input_error):
    points = simulate_arcs(3, 8)
    points[:, 5] = np.nan
    with raises_input_error("contours", points.shape):
        model.adapt(points)
    with raises_input_error("contours", points.shape):
        PaperModel.fit(points, LANDMARKS)
