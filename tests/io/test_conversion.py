"""Excel workbooks, R data and text encodings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kinetract as kt
from kinetract.io import limits
from tests.io.workbooks import write_frame, write_workbook

TABLE = pd.DataFrame(
    {
        "vowel": ["ɑː", 'a "b"', "NA"],
        "item": ["1.1", "1.10", "1.2"],
        "code": ["001", "002", "010"],
        "rep": [1, 2, 3],
        "F1": [700.123456789012, np.nan, 1e-7],
        "stressed": [True, False, True],
    }
)


@pytest.mark.parametrize("suffix", [".xlsx", ".rds", ".rda", ".txt"])
def test_table_keeps_values_and_types(tmp_path, suffix):
    table = TABLE.drop(columns="stressed") if suffix == ".txt" else TABLE
    pd.testing.assert_frame_equal(kt.read_table(write_frame(tmp_path / f"t{suffix}", table)), table)


@pytest.mark.parametrize("suffix", [".xlsx", ".rds"])
def test_sensor_table_is_read(tmp_path, suffix):
    table = pd.DataFrame({"time": [0, 0.01, 0.02], "TT_x": [1.5, 2, 3], "TT_y": [4.5, 5, 6]})
    sensors = kt.read_sensors(write_frame(tmp_path / f"t{suffix}", table))
    assert_array_equal(sensors.points[:, 0], table[["TT_x", "TT_y"]])


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("ə", "utf-8"), ("ˈʔa̠", "utf-8"), ("妈", "utf-8"), ("Höhle", "cp1252"), ("мама", "cp1251")],
)
def test_label_survives_encoding(tmp_path, label, encoding):
    (tmp_path / "t.csv").write_text(f"word,F1\n{label},500.5\na,600.5\n", encoding=encoding)
    assert kt.read_table(tmp_path / "t.csv")["word"][0] == label


@pytest.mark.parametrize("row_count", [6, 6000])
@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        ("é è a", "cp1252"),
        ("æ ø å", "cp1252"),
        ("été çà päivää", "cp1252"),
        ("ши кит ток", "cp1251"),
    ],
)
def test_code_page_does_not_depend_on_row_count(tmp_path, labels, encoding, row_count):
    expected = labels.split() * (row_count // 3)
    rows = "".join(f"{label},S1,500.5\n" for label in expected)
    (tmp_path / "t.csv").write_text(f"vowel,speaker,F1\n{rows}", encoding=encoding)
    assert kt.read_table(tmp_path / "t.csv")["vowel"].tolist() == expected


def test_workbook_skips_titles_and_notes_and_reports_sheet_rows(tmp_path):
    rows = [["Vowels"], [], ["vowel", "F1"], ["i", 280.5], ["a", "high"], ["u", 300.5]]
    write_workbook(tmp_path / "t.xlsx", notes=[["Recorded in May"]], data=rows)
    with pytest.raises(kt.InputError, match="line 5, column 'F1'"):
        kt.io.get_numeric_columns(kt.read_table(tmp_path / "t.xlsx"), ["F1"])
    write_workbook(tmp_path / "t.xlsx", S1=rows, S2=rows)
    with pytest.raises(kt.InputError, match="S1, S2"):
        kt.read_table(tmp_path / "t.xlsx")


def test_directory_skips_copies_and_unrelated_workbooks(tmp_path):
    table = TABLE[["vowel", "rep"]]
    for name in ("a.csv", "a.xlsx", "a.rds", "b.xlsx"):
        write_frame(tmp_path / name, table)
    write_frame(tmp_path / "speakers.xlsx", TABLE[["code", "F1"]])
    assert kt.read_table(tmp_path)["file"].tolist() == ["a"] * 3 + ["b"] * 3


@pytest.mark.parametrize("suffix", [".xlsx", ".rds", ".rda"])
def test_limit_applies_to_uncompressed_size(tmp_path, monkeypatch, suffix):
    path = write_frame(tmp_path / f"t{suffix}", pd.DataFrame({"a": np.zeros(5000)}))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 30_000)
    with pytest.raises(kt.InputError, match="uncompressed bytes"):
        kt.read_table(path)


def test_limit_applies_to_cell_range_of_sparse_sheet(tmp_path, monkeypatch):
    write_workbook(tmp_path / "t.xlsx", data=[[1], *[[]] * 98, [np.nan] * 99 + [1]])
    monkeypatch.setattr(limits, "MAX_VALUES", 5000)
    with pytest.raises(kt.InputError, match="10,000 cells"):
        kt.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("suffix", [".xlsx", ".rds"])
def test_truncated_file_is_reported(tmp_path, suffix):
    path = write_frame(tmp_path / f"t{suffix}", TABLE)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(kt.InputError, match="corrupted or truncated"):
        kt.read_table(path)
