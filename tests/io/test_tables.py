"""Text tables as exported by spreadsheets, R and Windows programs."""

import re

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.io import get_numeric_columns
from kinetract.io.tables import stack_frames
from tests.io.contours import contour_files

ROWS = [["vowel", "take", "F1", "x"], ["ʃa", "001", "280", "-1.25"], ["NA", "002", "700", "NA"]]
ROWS += [["ã", "010", "455", "3.5"]]
TABLE = pd.DataFrame(
    {
        "vowel": ["ʃa", "NA", "ã"],
        "take": ["001", "002", "010"],
        "F1": [280, 700, 455],
        "x": [-1.25, np.nan, 3.5],
    }
)


def join_rows(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def map_cells(rows, transform):
    return [[transform(cell) for cell in row] for row in rows]


def convert_to_decimal_comma(cell):
    return cell.replace(".", ",") if re.fullmatch(r" *-?\d+\.\d+", cell) else cell


def prepend_padded_rows(rows, title_rows):
    return [[*row, *[""] * (len(rows[-1]) - len(row))] for row in title_rows] + rows


VARIANTS = {
    "tabs": lambda rows: join_rows(rows, "\t"),
    "semicolons": lambda rows: join_rows(rows, ";"),
    "windows": lambda rows: "\ufeff" + join_rows(rows, end="\r\n"),
    "old mac": lambda rows: join_rows(rows, end="\r"),
    "no last line end": lambda rows: join_rows(rows)[:-1],
    "decimal commas": lambda rows: join_rows(map_cells(rows, convert_to_decimal_comma), ";"),
    "decimal commas and tabs": lambda rows: join_rows(
        map_cells(rows, convert_to_decimal_comma), "\t"
    ),
    "quoted decimal commas": lambda rows: join_rows(
        map_cells(rows, lambda c: f'"{convert_to_decimal_comma(c)}"')
    ),
    "spaces after commas": lambda rows: join_rows(rows, ", "),
    "trailing separator": lambda rows: join_rows(rows, end=",\n"),
    "empty first column": lambda rows: join_rows([["", *row] for row in rows]),
    "empty rows": lambda rows: join_rows(
        [[], *rows[:-1], [""] * len(rows[0]), [" "], rows[-1], []]
    ),
    "title": lambda rows: join_rows([["Tongue data 2021"], [], *rows]),
    "padded title": lambda rows: join_rows(prepend_padded_rows(rows, [["Tongue data"], []]), ";"),
    "export details": lambda rows: join_rows(
        prepend_padded_rows(rows, [["Exported by", "Ann"], []])
    ),
    "separator hint": lambda rows: "sep=;\n" + join_rows(rows, ";"),
    "minus sign": lambda rows: join_rows(
        map_cells(rows, lambda c: re.sub(r"^( *)-(?=\d)", r"\1−", c))
    ),
    "combining accents": lambda rows: join_rows(rows).replace("ã", "a\N{COMBINING TILDE}"),
}


def read_table_text(directory, content):
    (directory / "t.csv").write_bytes(content.encode())
    return kt.read_table(directory / "t.csv")


@pytest.mark.parametrize("variant", VARIANTS)
def test_export_variants_give_the_same_table(tmp_path, variant):
    pd.testing.assert_frame_equal(read_table_text(tmp_path, VARIANTS[variant](ROWS)), TABLE)


@pytest.mark.parametrize(
    "name", [*contour_files.TEXT_FILE_NAMES, "polar.tsv", "polar-named.tsv", "ours.tsv"]
)
def test_export_variants_give_the_same_contours(tmp_path, name):
    path = tmp_path / name
    if name.startswith("polar"):
        contour_files.write_aaa_polar(path, *contour_files.simulate_fan(), header="named" in name)
    elif name == "ours.tsv":
        kt.write_table(
            kt.read_contours(contour_files.write_example(tmp_path, "aaa.tsv")[0]).to_frame(), path
        )
    else:
        contour_files.write_example(tmp_path, name)
    expected = kt.read_contours(path)
    lines = path.read_text(encoding="utf-8").replace('"', "").splitlines()
    rows = [re.split("[,\t]", line.rstrip("\t")) for line in lines]
    uppercase_rows = (
        [[cell.upper() for cell in rows[0]], *rows[1:]] if rows[0][-1][-1].isalpha() else rows
    )
    for variant, content in [
        *((t, VARIANTS[t](rows)) for t in VARIANTS),
        ("capitals", join_rows(uppercase_rows)),
    ]:
        if (name, variant) == ("autotrace.txt", "export details"):
            continue  # A two-field title above three columns is indistinguishable from a header.
        path.write_bytes(content.encode())
        contours = kt.read_contours(path)
        np.testing.assert_array_equal(contours.points, expected.points, err_msg=variant)
        assert contours.labels.to_csv(header=False) == expected.labels.to_csv(header=False), variant
        assert (contours.format, contours.unit) == (expected.format, expected.unit), variant


@pytest.mark.parametrize(
    "content",
    [
        join_rows([["", *ROWS[0]], *([f'"{i}"', *row] for i, row in enumerate(ROWS[1:], 1))]),
        join_rows([ROWS[0], *([f'"{i}"', *row] for i, row in enumerate(ROWS[1:], 1))], " "),
        join_rows([ROWS[0], ["", "", "Hz", "mm"], *ROWS[1:]]),
        join_rows([["# made by a script"], *ROWS[:2], ["# second session"], *ROWS[2:]]),
        join_rows(map_cells(ROWS, "{:>9}".format), " "),
    ],
    ids=["write.csv", "write.table", "units", "comments", "aligned"],
)
def test_row_names_units_comments_and_alignment_are_handled(tmp_path, content):
    pd.testing.assert_frame_equal(read_table_text(tmp_path, content), TABLE)


def test_decimal_label_keeps_its_spelling(tmp_path):
    rows = [f"{name},{x},{x * x}.5" for name in ("1.10", "1.20") for x in range(6)]
    (tmp_path / "t.csv").write_text("\n".join(["recording,x,y", *rows, ""]))
    assert kt.read_contours(tmp_path / "t.csv").groups.tolist() == ["1.10", "1.20"]


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        (b"a,oops", "'oops' is not a number"),
        (b"a", "2 fields, got 1"),
    ],
)
def test_error_in_large_file_reports_line_number(tmp_path, last_line, message):
    (tmp_path / "t.csv").write_bytes(b"w,x\r\n" + b"a,1.5\r\n" * 20_000 + last_line + b"\r\n")
    with pytest.raises(kt.InputError, match=f"line 20002.*{message}"):
        get_numeric_columns(kt.read_table(tmp_path / "t.csv"), ["x"])


def test_sampa_stress_marks_are_not_quotes(tmp_path):
    table = read_table_text(tmp_path, 'word\tx\n"pata\t1\n"pi\t2\nku\t3\n')
    assert table["word"].tolist() == ['"pata', '"pi', "ku"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "w\tx\na\t1,234\nb\t2,500\n",
            "line 2, column 'x': '1,234' has an ambiguous",
        ),
        ("w;x\na;1,5\nb;2.5\nc;3,5\n", "line 3, column 'x': '2.5' has a different decimal mark"),
        ("w;x\na;1,5\nb;1.234,5\n", "line 3, column 'x': '1.234,5' is not a number"),
        ("w,x\na,1\n\nb,#DIV/0!\n", "line 4, column 'x': '#DIV/0!' is not a number"),
        ("w,x\na,1\nb,inf\n", "line 3, column 'x': 'inf' is not a number"),
        ("w,x\na,1,5\nb,2,5\n", "line 2: the header has 2 names for 3 fields"),
        ("w,x\na,1\nb,2\nTotal,3\n", "line 4 is a row of totals"),
        ('w,x\na,1\n"b,2\nc,3\n', "line 3: unbalanced quotes"),
        ("1,2\n3,4\n", "line 1: no header"),
        ("w,xx\na,1\n", "no column 'x'; did you mean 'xx'"),
        ("x,x\n1,2\n", "2 columns are named 'x'"),
    ],
)
def test_ambiguous_or_invalid_input_reports_location(tmp_path, content, message):
    with pytest.raises(kt.InputError, match=re.escape(f"t.csv: {message}")):
        get_numeric_columns(read_table_text(tmp_path, content), ["x"])


def test_directory_is_concatenated_by_column_name(tmp_path):
    (tmp_path / "s10.csv").write_text("X;Word;F0\n2,5;b;100\n")
    (tmp_path / "s9.csv").write_text("word,x\na,1.5\n")
    table = kt.read_table(tmp_path)
    assert table[["word", "x", "file"]].values.tolist() == [["a", 1.5, "s9"], ["b", 2.5, "s10"]]
    np.testing.assert_array_equal(table["F0"], [np.nan, 100])


def test_boolean_column_stays_boolean_if_one_file_lacks_it(tmp_path):
    (tmp_path / "a.csv").write_text("x,stressed\n1,TRUE\n2,FALSE\n")
    (tmp_path / "b.csv").write_text("x,y\n3,4\n")
    (tmp_path / "c.csv").write_text("x,stressed\n5,TRUE\n")
    tables = [kt.read_table(tmp_path / f"{name}.csv") for name in "abc"]
    assert stack_frames(tables)["stressed"].tolist() == [True, False, pd.NA, True]


def test_directory_skips_the_results_of_a_manifold_test(tmp_path):
    (tmp_path / "results.csv").write_text("condition,v_ucm,v_ort,verdict\np,2.5,1.5,controlled\n")
    (tmp_path / "tokens.csv").write_text("phone,x\np,1.5\n")
    assert kt.read_table(tmp_path).to_dict("list") == {"phone": ["p"], "x": [1.5]}


def test_column_is_text_if_text_in_any_file(tmp_path):
    (tmp_path / "a.csv").write_text("speaker,x\n09,1\n")
    (tmp_path / "b.csv").write_text("speaker,x\n10,2\n")
    assert kt.read_table(tmp_path)["speaker"].tolist() == ["09", "10"]
