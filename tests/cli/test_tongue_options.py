"""Every option of the tongue commands changes the result or is rejected."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from tests.io.contours import contour_files

COMMANDS = {
    "fit": "fit px.csv -o out.ktm",
    "adapt": "adapt px.ktm px.csv -o out.ktm",
    "adapt landmarks": "adapt reference landmarks.csv -o out.ktm",
    "predict": "predict px.ktm px.csv -o out.csv",
    "predict sensors": "predict reference ema.csv --sensors TT,TB,TD --axes front,up -o out.csv",
    "fill": "fill px.ktm px.csv -o out.csv",
    "align": "align px.csv --to px.csv -o out.csv",
    "align controls": "align moved.csv --to mm.csv --controls a -o out.csv",
    "align palates": "align moved.csv --to mm.csv --palate a.csv --to-palate a.csv -o out.csv",
    "place": "place reference",
    "place trial": "place reference mm.csv",
}
FILE_OPTIONS = ["--image-size 120,90", "--part velum", "--format pts"]
SENSOR_OPTIONS = [
    *("--names A,B,C", "--axes front,up", "--reference A,B,C", "--bite-plate ema.csv"),
    *("--bite-sensors front=A,back=B", "--low-pass 20", "--palate a.csv", "--palate-sensor TT"),
    *("--pharynx a.csv", "--distances 10,30,50", "--points 15", "--no-walls", "--tip-offset 5"),
]
USED = {
    "fit": ["--landmarks 4", "--mapping rbf", "--scale 2", "--tip first"],
    "adapt": [
        *("--contours 5", "--landmarks 4", "--scale 2", "--tip first"),
        *("--freedom pointwise", "--freedom speaker"),
    ],
    "adapt landmarks": ["--landmarks 1,4,8", "--contours 5"],
    "predict": ["--rate 50", "--tip last", "--y-axis down"],
    "predict sensors": ["--distances 12,30,45", "--points 15", "--low-pass 10"],
    "fill": ["--rate 50", "--tip last", "--y-axis down"],
    "align": ["--kind affine", "--compare curves", "--scale 2", "--rate 50", "--y-axis down"],
    "align controls": ["--control-column word", "--kind similarity", "--compare curves"],
    "place": [
        *("--sensors 4", "--reach 15,50", "--spacing 24", "--noise 2", "--misplacement 5"),
    ],
    "place trial": ["--seed 1"],
}
REJECTED = {
    "fit": [*FILE_OPTIONS[:2], "--rate 50", "--y-axis down"],
    "adapt": [*FILE_OPTIONS[:2], "--rate 50", "--y-axis down"],
    "adapt landmarks": ["--landmarks 4", "--scale 2"],
    "predict": [*FILE_OPTIONS[:2], *SENSOR_OPTIONS],
    "predict sensors": [
        *FILE_OPTIONS[:2],
        "--y-axis up",
        "--tip-offset 5",
        "--no-walls --palate a.csv",
    ],
    "fill": FILE_OPTIONS[:2],
    "align": [*FILE_OPTIONS[:2], "--control-column word"],
    "align controls": ["--scale 2", "--rate 50"],
    "align palates": ["--compare points", "--control-column word"],
    "place": [*FILE_OPTIONS, "--scale 2", "--rate 50", "--y-axis up", "--seed 1", "--tip-offset 5"],
    "place trial": [*FILE_OPTIONS[:2], "--scale 2", "--rate 50", "--y-axis up"],
}


def list_cases(table):
    return [(command, option) for command, options in table.items() for option in options]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    reference = kt.TongueModel.reference()
    points = reference.sample(60, seed=1)
    labels = pd.DataFrame({"label": ["a", "b"] * 30, "word": ["a", "a", "b"] * 20})
    mm = kt.Contours(points, labels, tip="last")
    px = kt.Contours(points, pd.DataFrame({"frame": range(60)}), unit="px")
    tables = {
        "mm": mm,
        "px": px,
        "moved": kt.tongue.Transform.rigid(10, [3, 4])(mm),
        "landmarks": replace(mm, points=points[:, reference.landmarks_]),
        "a": kt.Contours(kt.TongueModel.reference(n_points=40).sample(1)[:, 12:] + [0, 8]),
        "ema": kt.Sensors(points[:, [8, 6, 4]], ("TT", "TB", "TD"), rate=100),
    }
    for name, data in tables.items():
        kt.write_table(data.to_frame(), directory / f"{name}.csv")
    kt.save(kt.TongueModel(3).fit(px), directory / "px.ktm")
    return directory


@pytest.fixture
def inputs(cli, input_directory):
    shutil.copytree(input_directory, ".", dirs_exist_ok=True)


def get_result(cli, arguments):
    stdout = cli("tongue", *arguments.split())
    if "out.ktm" in arguments:
        model = kt.load("out.ktm")
        return model.sample(2).tolist(), model.landmarks_.tolist(), model.tip_, model.mapping_
    return stdout, "out.csv" in arguments and Path("out.csv").read_text()


@pytest.mark.parametrize(("command", "option"), list_cases(USED))
def test_applicable_option_changes_result(cli, inputs, command, option):
    assert get_result(cli, f"{COMMANDS[command]} {option}") != get_result(cli, COMMANDS[command])


@pytest.mark.parametrize(("command", "option"), list_cases(REJECTED))
def test_inapplicable_option_is_rejected(cli, inputs, command, option):
    error = cli.get_error("tongue", *COMMANDS[command].split(), *option.split())
    assert option.split()[0] in error


def test_y_axis_is_accepted_with_figures(cli, inputs):
    cli("tongue", *COMMANDS["fit"].split(), "--y-axis", "down", "--report", "fit.html")
    assert Path("fit.html").exists()


def test_align_accepts_scale_that_only_one_recording_needs(cli, inputs):
    cli("tongue", "align", "px.csv", "--to", "mm.csv", "--scale", 1.001, "-o", "out.csv")
    assert set(pd.read_csv("out.csv")["unit"]) == {"mm"}


@pytest.mark.parametrize("name", contour_files.WRITERS)
@pytest.mark.parametrize("option", ["scale", "image_size", "rate", "tip", "y_axis", "part"])
def test_reader_option_is_used_or_rejected_for_every_format(tmp_path, name, option):
    path = contour_files.write_example(tmp_path, name)[0]
    stored = kt.read_contours(path)
    is_applicable, value = {
        "scale": (stored.unit not in ("mm", "image"), 0.5),
        "image_size": (stored.unit == "image", (120, 90)),
        "rate": ("frame" in stored.labels and "time" not in stored.labels, 50),
        "tip": (True, "last" if stored.tip == "first" else "first"),
        "y_axis": (True, "down" if stored.y_up else "up"),
        "part": (False, "tongue_typo"),
    }[option]
    if is_applicable:
        assert not kt.read_contours(path, **{option: value}).to_frame().equals(stored.to_frame())
    else:
        with pytest.raises(kt.InputError, match=r"`(scale|image_size|rate|part)`"):
            kt.read_contours(path, **{option: value})


def test_image_size_and_scale_each_need_their_own_file(tmp_path):
    points = contour_files.simulate_contours()
    fractional = contour_files.write_ultratrace(tmp_path / "metadata.json", points)
    with pytest.raises(kt.InputError, match="omit `scale`"):
        kt.read_contours(fractional, scale=0.5, image_size=(120, 90))
    paths = [fractional, contour_files.write_edgetrak(tmp_path / "pixels.con", points)]
    contours = kt.read_contours(paths, scale=0.5, image_size=(120, 90))
    np.testing.assert_allclose(contours.points, np.r_[points * [120, 90], points * 0.5])
