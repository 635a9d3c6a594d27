"""A newly saved model holds no participant data that prediction does not need."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import kinetract as kt
from kinetract.cli.saving import save_model
from tests.saved_models.kinds import compute_outputs

RANDOM = np.random.default_rng(1)
X = pd.DataFrame(RANDOM.uniform(-2, 2, (157, 2)), columns=["JAWy", "TTy"])
Y = np.column_stack([np.sin(X.sum(axis=1)), np.abs(X["JAWy"])]) + RANDOM.normal(0, 0.1, X.shape)
GROUPS = [f"participant-{index % 8}" for index in range(len(X))]
CONTOURS = kt.TongueModel.reference().sample(157)


def read_arrays(path):
    """Every array in a model file."""
    nodes = []
    with zipfile.ZipFile(path) as file:
        json.loads(file.read("model.json"), object_hook=nodes.append)
        assert b"participant" not in file.read("model.json")
        return [
            np.frombuffer(file.read(node["array"]), node["dtype"]).reshape(node["shape"])
            for node in nodes
            if "array" in node
        ]


def count_stored_values(path, values):
    return sum(
        np.isin(array, values.astype(array.dtype)).sum()
        for array in read_arrays(path)
        if array.dtype == np.float64
    )


def assert_no_shared_rows(stored, samples):
    assert cdist(stored, samples).min() > 1e-5


@pytest.mark.parametrize("learner", [kt.Linear, kt.RadialBasis, kt.NeuralNetwork, kt.maps.Blend])
def test_saved_map_holds_no_samples_and_gives_the_same_results(learner, tmp_path):
    model, path = learner().fit(X, Y, GROUPS), tmp_path / "map.ktm"
    kt.save(model, path)
    loaded = kt.load(path)
    assert not loaded.contains_training_data
    assert count_stored_values(path, np.hstack([X, Y])) == 0
    assert not any(len(X) in array.shape for array in read_arrays(path))
    domain = loaded.domain_
    assert_no_shared_rows(domain.neighborhood_means, domain.whiten(X.to_numpy()))
    for process in loaded.expansion_.processes if hasattr(loaded, "expansion_") else ():
        projected = domain.standardize(X.to_numpy()) @ process.bases.projection
        assert_no_shared_rows(process.bases.centers, projected)

    queries = 1.3 * X
    results = compute_outputs(loaded, queries)
    assert 0 < results["outside"].mean() < 1
    np.testing.assert_equal(results, compute_outputs(model, queries))
    np.testing.assert_array_equal(
        loaded.sample_jacobians(X[:3], draws=2), model.sample_jacobians(X[:3], draws=2)
    )
    assert loaded.summary().equals(model.summary())


def test_report_of_a_loaded_map_shows_its_error_summary(tmp_path):
    kt.save(model := kt.Linear().fit(X, Y), tmp_path / "map.ktm")
    loaded = kt.load(tmp_path / "map.ktm")
    assert kt.report.plot_held_out(loaded).patches[0].get_height() == model.held_out_.rmse[0]
    kt.report.map_report(loaded, X)


def test_local_regression_declares_its_samples(tmp_path):
    kt.save(model := kt.LocalRegression(precision=5).fit(X, Y), tmp_path / "map.ktm")
    loaded = kt.load(tmp_path / "map.ktm")
    assert loaded.contains_training_data
    assert count_stored_values(tmp_path / "map.ktm", Y) == Y.size
    np.testing.assert_equal(compute_outputs(loaded, 2 * X), compute_outputs(model, 2 * X))


def test_gaussian_process_on_every_row_declares_its_samples():
    inputs = np.random.default_rng(0).uniform(-2, 2, (100, 4))
    assert kt.RadialBasis().fit(inputs, np.exp(-(inputs**2).sum(axis=1) / 4)).contains_training_data


def test_other_saved_models_hold_no_samples(tmp_path):
    fitted = kt.TongueModel([2, 5, 8], mapping="rbf").fit(CONTOURS, GROUPS)
    models = [
        fitted,
        kt.TongueModel.reference().adapt(CONTOURS[:20], GROUPS[:20]),
        kt.align(CONTOURS + 5, to=CONTOURS),
        kt.tongue.FleshModel(distances=[11, 22, 34]).fit(CONTOURS[:, [8, 6, 5]]),
        kt.measure.ArticulatorFactors().fit(CONTOURS[:, 5]),
    ]
    for model in models:
        kt.save(model, tmp_path / "model.ktm")
        assert not model.contains_training_data
        assert count_stored_values(tmp_path / "model.ktm", CONTOURS) == 0
    bases = fitted.predictor_.residuals[0].bases
    assert_no_shared_rows(bases.centers, CONTOURS[:, [2, 5, 8]].reshape(-1, 6) @ bases.projection)


@pytest.mark.parametrize("learner", ["linear", "local"])
def test_command_warns_only_if_it_saves_samples(learner, tmp_path, capsys):
    model = {"linear": kt.Linear(), "local": kt.LocalRegression(precision=5)}[learner].fit(X, Y)
    save_model(model, tmp_path / "map.ktm", [])
    assert ("contains training samples" in capsys.readouterr().out) == (learner == "local")
