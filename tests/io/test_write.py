import csv

import numpy as np
import pandas as pd
import pytest

import kinetract as kt


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_only_formula_labels_are_escaped(tmp_path, dtype):
    labels = pd.Series(["=1+1", "@SUM(A1)", "+a", "-a", "@", "-", "ʃa", 'a,"b"'], dtype=dtype)
    kt.write_table(pd.DataFrame({"=name": labels, "x": -1.5}), tmp_path / "t.csv")
    rows = read_csv_rows(tmp_path / "t.csv")
    assert rows[0] == ["'=name", "x"]
    expected = ["'=1+1", "'@SUM(A1)", "'+a", "'-a", "@", "-", "ʃa", 'a,"b"']
    assert rows[1:] == [[label, "-1.5"] for label in expected]


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.parquet"])
def test_chunked_write_round_trips_exactly(tmp_path, name):
    values = np.random.default_rng(0).normal(size=50)
    values[3] = np.nan
    table = pd.DataFrame({"label": ["=a", "b"] * 25, "x": values})
    assert kt.write_table((table[:20], table[20:]), tmp_path / name) == 50
    loaded_table = kt.read_table(tmp_path / name)
    assert loaded_table["label"].tolist() == table["label"].tolist()
    np.testing.assert_array_equal(loaded_table["x"], values)


def test_unknown_suffix_is_rejected(tmp_path):
    with pytest.raises(kt.InputError, match=r"t\.xlsx.*\.csv"):
        kt.write_table(pd.DataFrame({"x": [1]}), tmp_path / "t.xlsx")
