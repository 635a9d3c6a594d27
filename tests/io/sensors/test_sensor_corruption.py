"""Truncated, empty, mislabeled, oversized and randomly corrupted files."""

import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from kinetract.io import limits
from kinetract.io.sensors import FORMATS
from tests.io.sensors import sensor_files as files

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MUTATION_FRAGMENTS = [
    b"",
    b"\n",
    b"\t",
    b",",
    b";",
    b'"',
    b" ",
    b"-",
    b"\0",
    b"nan",
    b"1e999",
    b"9" * 30,
]
MUTATION_FRAGMENTS += [b"1e308", b"\xff\xff\xff\x7f", b"\0\0\x80\x7f", "²".encode()]


def assert_rejected(path, message="", **options):
    with pytest.raises(kt.InputError, match=f"{re.escape(path.name)}.*{message}") as exception_info:
        kt.read_sensors(path, **options)
    assert "\n" not in str(exception_info.value)


@pytest.mark.parametrize("format_name", files.WRITERS)
def test_truncated_and_empty_files_are_rejected(tmp_path, format_name):
    path = files.WRITERS[format_name](tmp_path).path
    content = path.read_bytes()
    middle = (
        content.index(b"\n", len(content) // 2) + 7
        if format_name in files.TEXT
        else len(content) // 2 + 5
    )
    for size in (middle, 3, 0):
        path.write_bytes(content[:size])
        assert_rejected(path)


@pytest.mark.parametrize("format_name", files.WRITERS)
def test_wrong_format_or_suffix_never_gives_wrong_points(tmp_path, format_name):
    sensor_file = files.WRITERS[format_name](tmp_path)
    path = sensor_file.path
    attempts = [(path.suffix, format.name) for format in FORMATS]
    attempts += [(suffix, None) for suffix in (".pos", ".txy", ".mat", ".csv", ".ema", ".parquet")]
    for suffix, format in attempts:
        path = path.rename(path.with_suffix(suffix))
        try:
            points = kt.read_sensors(path, format=format).points
        except kt.InputError as error:
            assert path.name in str(error)
        else:
            is_finite = np.isfinite(sensor_file.points)
            assert_allclose(
                points[is_finite], sensor_file.points[is_finite], atol=1e-5, err_msg=str(format)
            )


@pytest.mark.parametrize("suffix", [".pos", ".txy", ".mat", ".tsv", ".ema"])
@pytest.mark.parametrize("start", [b"RIFF\0\1\0\0WAVEfmt ", b"\x89PNG\r\n", b"\x80\x04", b""])
def test_unsupported_binary_content_is_rejected(tmp_path, start, suffix):
    path = tmp_path / f"foreign{suffix}"
    path.write_bytes((start + np.random.default_rng(0).bytes(3360))[:3360])
    assert_rejected(path)


def test_carstens_amplitudes_are_not_positions(tmp_path):
    path = files.write_ag501(tmp_path).path
    assert_rejected(path.rename(path.with_suffix(".amp")))


@pytest.mark.parametrize(
    ("format_name", "original", "replacement", "message"),
    [
        ("AG501", b"Channels=24", b"Channels=99999999999", "limit"),
        ("AG501", b"00000512", b"99999999", "truncated"),
        ("AG501", b"Hz=1250", b"Hz=0000", "got 0"),
        ("EST binary", b"NumFrames 40", b"NumFrames 99999999999999", "limit"),
        ("EST binary", b"NumFrames 40", b"NumFrames 9999999", "truncated"),
        ("EST text", b"NumChannels 9", b"NumChannels 999999999", "limit"),
        ("EST text", b"NumFrames 40", b"NumFrames 41", "truncated"),
        ("MVIEW", b"\x28\0\0\0\x06\0\0\0", b"\xff\xff\xff\x7f\x06\0\0\0", "2147483647"),
    ],
)
def test_inconsistent_header_is_rejected(tmp_path, format_name, original, replacement, message):
    path = files.WRITERS[format_name](tmp_path).path
    path.write_bytes(path.read_bytes().replace(original, replacement, 1))
    assert_rejected(path, message)


def test_oversized_file_is_rejected(tmp_path):
    path = files.write_ag501(tmp_path).path
    os.truncate(path, limits.MAX_FILE_BYTES + 1)
    assert_rejected(path, "limit")


def test_sparse_long_table_exceeding_value_limit_is_rejected(tmp_path):
    path = tmp_path / "sparse.csv"
    rows = (f"{row},s{row % 9000},1,2\n" for row in range(20_000))
    path.write_text("frame,sensor,x,y\n" + "".join(rows))
    assert_rejected(path, "limit")


def test_unsorted_times_error_names_line(tmp_path):
    path = files.write_ndi(tmp_path).path
    lines = path.read_text().splitlines(keepends=True)
    lines[5], lines[6] = lines[6], lines[5]
    path.write_text("".join(lines))
    assert_rejected(path, "line 7")


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        # Half of the mutations target the header.
        offset = rng.integers(min(len(data), rng.choice([400, len(data)])))
        fragment = (
            MUTATION_FRAGMENTS[rng.integers(len(MUTATION_FRAGMENTS))]
            if rng.random() < 0.7
            else rng.bytes(1)
        )
        data[offset : offset + rng.choice([len(fragment), len(fragment), 0, 5, 60])] = fragment
    return data


@pytest.mark.parametrize("format_name", files.WRITERS)
def test_random_corruption_raises_only_input_error(tmp_path, format_name):
    sensor_file = files.WRITERS[format_name](tmp_path, frames=8)
    content, rng = sensor_file.path.read_bytes(), np.random.default_rng(5)
    for attempt in range(int(os.environ.get("KINETRACT_FUZZ", "60"))):
        sensor_file.path.write_bytes(mutate_bytes(content, rng))
        try:
            sensors = kt.read_sensors(
                sensor_file.path, format=sensor_file.format if attempt % 2 else None
            )
        except kt.InputError as error:
            assert sensor_file.path.name in str(error)
        else:
            assert not np.isinf(sensors.points).any()
            assert sensors.describe()
            assert len(sensors.to_frame()) == len(sensors) * len(sensors.names)


def test_non_numeric_track_value_error_names_line(tmp_path):
    path = files.write_est(tmp_path).path
    lines = path.read_text().splitlines(keepends=True)
    lines[29] = lines[29].replace("\t1 \t", "\t1 \tx")
    path.write_text("".join(lines))
    assert_rejected(path, "line 30, column 3")
