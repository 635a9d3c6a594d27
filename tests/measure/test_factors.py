import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import kinetract as kt
from kinetract.measure import ArticulatorFactors

NAMES = [point + axis for point in ("T1", "T2", "UL", "LL", "MNI") for axis in "xy"]
JAW = np.array([0.1, 0.7, 0.1, 0.5, 0, 0, 0.2, 1.1, 0.3, 1])
TONGUE = np.array([1, 0.2, 1, -0.3, 0, 0, 0, 0, 0, 0])
LIPS = np.array([0, 0, 0, 0, 0.5, -0.2, 1, 0.3, 0, 0])


@pytest.fixture
def sensors():
    weights = np.random.default_rng(0).normal(size=(4000, 3))
    return pd.DataFrame(20 + weights @ [JAW, TONGUE, LIPS], columns=NAMES)


def test_factors_recover_the_simulated_loadings(sensors):
    factors = ArticulatorFactors().fit(sensors.assign(vowel="i", F1=300.0))
    assert factors.get_feature_names_out().tolist() == ["jaw0", "tongue0", "lips0"]
    expected = [loading / np.linalg.norm(loading) for loading in (JAW, TONGUE, LIPS)]
    np.testing.assert_allclose(factors.components_, expected, atol=0.03)
    np.testing.assert_allclose(factors.inverse_transform(factors.transform(sensors)), sensors)
    assert factors.explained_variance_ratio_.sum() == pytest.approx(1)


@given(seed=st.integers(0, 1000))
def test_the_jaw_is_removed_from_the_other_parts(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 7)) @ rng.normal(size=(7, 7))
    parts = {"tongue": [0, 1, 2], "jaw": [5, 6], "lips": [3, 4]}
    factors = ArticulatorFactors(parts=parts, counts={"tongue": 2}).fit(X)
    scores = factors.transform(X)
    np.testing.assert_allclose(np.corrcoef(scores.T)[0, 1:], 0, atol=1e-8)
    residual_fraction = (X - factors.inverse_transform(scores)).var(axis=0).sum() / X.var(
        axis=0
    ).sum()
    assert factors.explained_variance_ratio_.sum() == pytest.approx(1 - residual_fraction)
    np.testing.assert_allclose(factors.transform(X[3:4]), scores[3:4])


def test_unnamed_columns_give_principal_components():
    X = np.random.default_rng(0).normal(size=(100, 5)) * [5, 4, 3, 0.1, 0.1]
    np.testing.assert_allclose(ArticulatorFactors().fit_transform(X), PCA(3).fit_transform(X))


def test_nan_rows_and_column_order_do_not_change_scores(sensors):
    incomplete = sensors.copy()
    incomplete.iloc[0, 3] = np.nan
    scores = ArticulatorFactors().fit(incomplete).transform(incomplete[NAMES[::-1]])
    assert np.isnan(scores[0]).all()
    np.testing.assert_allclose(scores[1:], ArticulatorFactors().fit_transform(sensors[1:]))


def test_pipeline_cloning_and_save_load_round_trip(sensors, tmp_path):
    factors = ArticulatorFactors(counts={"lips": 1}).set_output(transform="pandas")
    pipeline = clone(make_pipeline(factors, kt.Linear())).fit(sensors, sensors["LLy"])
    assert pipeline[-1].input_names == ("jaw0", "tongue0", "lips0")
    kt.save(pipeline[0], tmp_path / "factors.ktm")
    loaded = kt.load(tmp_path / "factors.ktm")
    np.testing.assert_array_equal(loaded.transform(sensors), pipeline[0].transform(sensors))


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"counts": {"tongue": 3}}, "counts"),
        ({"counts": {"velum": 1}}, "counts"),
        ({"parts": {"jaw": ["MNIx"], "lips": []}}, "parts"),
        ({"parts": {"jaw": ["MNIx"], "lips": ["MNIx"]}}, "parts"),
        ({"variance": 90}, "variance"),
    ],
)
def test_invalid_parameters_are_rejected(sensors, options, parameter, raises_input_error):
    with raises_input_error(parameter, options[parameter]):
        ArticulatorFactors(**options).fit(sensors)


def test_unknown_column_is_rejected(sensors, raises_input_error):
    with raises_input_error("parts", "chin"):
        ArticulatorFactors(parts={"jaw": ["chin"]}).fit(sensors)


def test_unrecognized_sensor_is_rejected(sensors, raises_input_error):
    with raises_input_error("parts", match="Ch5x"):
        ArticulatorFactors().fit(sensors.assign(Ch5x=1.0, Ch5y=2.0))
