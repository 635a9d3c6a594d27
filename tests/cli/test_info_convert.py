import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt
from kinetract.cli.contour_options import ContourOptions
from tests.io.contours import contour_files

WORKING_DIRECTORY = Path()


def write_sensors():
    rows = [[i / 100, i, 2, i + 20, 5] for i in range(30)]
    return contour_files.write_rows(
        Path("ema.csv"), [["time", "TT_x", "TT_y", "TB_x", "TB_y"], *rows], ","
    )


@pytest.mark.parametrize("name", contour_files.WRITERS)
def test_convert_writes_a_row_for_every_point(cli, name):
    path, points = contour_files.write_example(WORKING_DIRECTORY, name)
    assert f"Wrote {points.size // 2} rows" in cli("convert", path, "-o", "out.csv")
    table = pd.read_csv("out.csv")
    assert_allclose(table[["x", "y"]], points.reshape(-1, 2), rtol=1e-14)
    assert table[["contour", "point"]].values.tolist() == list(
        map(list, np.ndindex(points.shape[:2]))
    )


def test_directory_uses_one_polar_origin(cli):
    Path("study").mkdir()
    for seed in range(2):
        contour_files.write_aaa(
            Path(f"study/{seed}.tsv"),
            (contour_files.simulate_contours(seed=seed) + np.array([5, -60])).round(4),
        )
    cli("convert", "study", "--polar", "-o", "out.parquet")
    table = pd.read_parquet("out.parquet")
    assert_allclose(table[["origin_x", "origin_y"]].drop_duplicates(), [[5, -60]], atol=0.01)
    assert_allclose(
        table.loc[table["file"] == "1", "radius"],
        contour_files.simulate_fan(seed=1)[0].ravel(),
        atol=0.01,
    )


def test_options_supply_missing_metadata(cli):
    path, points = contour_files.write_example(WORKING_DIRECTORY, "edgetrak.con")
    options = ["--scale", 0.5, "--rate", 10, "--tip", "first", "--polar", "--origin", "1,-2"]
    cli("convert", path, *options, "-o", "out.tsv")
    reloaded = kt.read_contours("out.tsv")
    assert_array_equal(reloaded.points, points / 2)
    assert (reloaded.unit, reloaded.tip, reloaded.labels["time"].tolist()) == (
        "mm",
        "first",
        [0, 0.1, 0.2],
    )
    assert_allclose(kt.read_table("out.tsv")["radius"][0], np.hypot(*(points[0, 0] / 2 - [1, -2])))


def test_labels_are_escaped_in_csv_and_html(cli):
    path, _ = contour_files.write_example(WORKING_DIRECTORY, "aaa.tsv")
    path.write_bytes(path.read_bytes().replace("ʃa".encode(), b"=1+<b>$x$"))
    cli("convert", path, "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8") as stream:
        assert next(csv.DictReader(stream))["label"] == "'=1+<b>$x$"
    assert kt.read_contours("out.csv").labels["label"][0] == "=1+<b>$x$"
    cli("info", path, "--report", "out.html")
    page = Path("out.html").read_text(encoding="utf-8")
    assert "=1+&lt;b&gt;$x$" in page and "ŋu" in page and "<b>$x$" not in page


def test_convert_accepts_sensors(cli):
    cli("convert", write_sensors(), "-o", "out.csv")
    assert pd.read_csv("out.csv")["x"][:4].tolist() == [0, 20, 1, 21]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("aaa.tsv -o aaa.tsv", "also an input"),
        ("aaa.tsv -o out.xlsx", ".csv, .tsv or .parquet"),
        ("aaa.tsv absent.tsv -o out.csv", "absent.tsv: no such file"),
        ("aaa.tsv cut.tsv -o out.csv", "cut.tsv: line 6"),
        ("aaa.tsv ema.csv -o out.csv", "each kind"),
        ("aaa.tsv --origin 1,2 -o out.csv", "--polar"),
        ("aaa.tsv --polar --origin 1 -o out.csv", "X,Y"),
        ("aaa.tsv --format excel -o out.csv", "--format"),
        ("aaa.tsv --part velum -o out.csv", "no part 'velum'"),
        ("aaa.tsv --scale -1 -o out.csv", "--scale must"),
        ("ema.csv --polar -o out.csv", "contains sensors"),
    ],
)
def test_convert_rejects_invalid_input_without_output(cli, arguments, message):
    data = contour_files.write_example(WORKING_DIRECTORY, "aaa.tsv")[0].read_bytes()
    Path("cut.tsv").write_bytes(data[:-200])
    write_sensors()
    assert message in cli.get_error("convert", *arguments.split())
    assert Path("aaa.tsv").read_bytes() == data


def test_info_lists_metadata_and_missing_options(cli):
    stdout = cli(
        "info",
        contour_files.write_example(WORKING_DIRECTORY, "dlc.csv")[0],
        contour_files.write_example(WORKING_DIRECTORY, "long.csv")[0],
        write_sensors(),
    )
    tracked, traced, sensors = (" ".join(part.split()) for part in stdout.split("Read ")[1:])
    assert "(deeplabcut): 5 contours of 6 points in 1 recording, pixels" in tracked
    assert "tip: the last point" in tracked and "not tongue: hyoid" in tracked
    assert all(option in traced for option in ("--scale", "--tip", "--y-axis", "ʃa, ŋu"))
    assert "30 frames at 100 Hz of TT, TB" in sensors


def test_info_writes_one_figure_per_file(cli):
    cli(
        "info",
        contour_files.write_example(WORKING_DIRECTORY, "span.mat")[0],
        write_sensors(),
        "--figures",
        "figures",
    )
    assert sorted(path.name for path in Path("figures").iterdir()) == [
        "contours-0.svg",
        "quality.svg",
        "sensors-1.svg",
    ]


@pytest.mark.parametrize(
    ("name", "inverted"), [("aaa.tsv", False), ("dlc.csv", True), ("3.pts", True)]
)
def test_contour_plot_has_correct_orientation_and_aspect(tmp_path, name, inverted):
    ax = kt.report.plot_contours(kt.read_contours(contour_files.write_example(tmp_path, name)[0]))
    assert (ax.yaxis_inverted(), ax.get_aspect()) == (inverted, 1)


def test_palate_file_in_directory_is_skipped(tmp_path, capsys):
    contour_files.write_example(tmp_path, "aaa.tsv")
    palate = contour_files.write_aaa(tmp_path / "s7-palate.tsv", contour_files.simulate_contours(1))
    assert len(ContourOptions().read_contours([tmp_path])) == 6
    assert f"Skipped the palate in {palate}" in capsys.readouterr().out
    assert len(kt.read_contours(tmp_path, include_palates=True)) == 7
    assert len(ContourOptions().read_contours([tmp_path, palate])) == 7
