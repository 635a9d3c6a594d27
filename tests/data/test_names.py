import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.data.errors import InputError
from kinetract.data.names import find_column_index


@pytest.mark.parametrize(("name", "expected"), [("jaw", 2), ("Lip_x", 1), ("TT-y", 4)])
def test_closest_spelling_takes_precedence(name, expected):
    assert find_column_index(["lipx", "LIP_X", "jaw", "JAW", "tt.y"], name, "table") == expected


def test_ambiguous_name_is_rejected():
    with pytest.raises(InputError, match="2 columns are named 'Jaw'"):
        find_column_index(["jaw", "JAW"], "Jaw", "table")


def test_sensor_names_match_like_column_names():
    sensors = kt.Sensors(np.arange(4.0).reshape(1, 2, 2), ("UL", "Tongue-Tip"))
    assert sensors.select(["tongue.tip"]).points.tolist() == [[[2, 3]]]


def fit_linear_map(input_names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=input_names)
    return kt.maps.Linear().fit(X, pd.DataFrame({"gap": X.to_numpy() @ [1, -3]})), X


def test_api_and_command_match_input_names_identically(cli):
    model, X = fit_linear_map(["JAW", "lip height"])
    renamed = pd.DataFrame({"Lip.Height": X["lip height"], "jaw": X["JAW"]})
    expected = np.asarray(model.predict(X))
    np.testing.assert_array_equal(model.predict(renamed), expected)
    np.testing.assert_array_equal(model.predict(renamed.to_dict("list")), expected)
    kt.save(model, "map.ktm")
    renamed.to_csv("inputs.csv", index=False)
    cli("predict", "map.ktm", "inputs.csv", "-o", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["gap_predicted"], expected.ravel(), atol=1e-4)


def test_one_column_cannot_supply_two_inputs():
    model, X = fit_linear_map(["jaw", "JAW"])
    with pytest.raises(InputError, match="matches both 'jaw' and 'JAW'"):
        model.predict(X[["jaw"]])
