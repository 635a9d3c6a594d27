"""Corrupt, unsupported and oversized files raise one clear error and never give wrong values."""

import gzip
import re
import struct
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.io import limits
from tests.io.contours import contour_files

MUTATION_FRAGMENTS = [
    b"",
    b",",
    b"\t",
    b";",
    b"\n",
    b'"',
    b"*",
    b" ",
    b"-",
    b"9" * 25,
    b"1e999",
    b"\xff",
    b"\0",
]
MUTATION_COUNT = 60


def try_read(path, read=kt.read_contours, **options):
    """Return the result of `read`, or None after a one-line InputError that names the file."""
    try:
        return read(path, **options)
    except kt.InputError as error:
        assert path.name in str(error)
        assert "\n" not in str(error)
        return None


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        offset = int(len(data) * rng.random() ** rng.choice([1, 3]))
        match rng.integers(5):
            case 0:
                data[offset : offset + 1] = rng.bytes(1)
            case 1:
                data[offset : offset + rng.integers(9)] = MUTATION_FRAGMENTS[
                    rng.integers(len(MUTATION_FRAGMENTS))
                ]
            case 2:
                data[offset : offset + 4] = struct.pack(
                    "<I", rng.choice([0, 1, 2**31 - 1, 2**32 - 1])
                )
            case 3:
                data[offset:offset] = data[max(offset - rng.integers(200), 0) : offset]
            case 4:
                del data[offset : offset + rng.choice([30, 300, len(data)])]
    return bytes(data)


def write_test_file(directory, name):
    if name.startswith("ours"):
        kt.write_table(
            kt.Contours(contour_files.simulate_contours(3, 6)).to_frame(), directory / name
        )
        return directory / name
    if name.startswith("polar"):
        return contour_files.write_aaa_polar(
            directory / name, *contour_files.simulate_fan(4), header="named" in name
        )
    return contour_files.write_example(directory, name)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", [*contour_files.WRITERS, "polar.tsv", "polar-named.tsv", "ours.csv", "ours.parquet"]
)
def test_random_corruption_raises_only_input_error(tmp_path, name):
    path = write_test_file(tmp_path, name)
    data, format, rejection_count = path.read_bytes(), kt.read_contours(path).format, 0
    for seed in range(MUTATION_COUNT):
        path.write_bytes(mutate_bytes(data, np.random.default_rng(seed)))
        contours = try_read(path, format=format if seed % 2 else None)
        rejection_count += contours is None
        assert contours is None or not np.isinf(contours.points).any()
        if name.startswith("ours"):
            try_read(path, kt.read_table)
    assert rejection_count > MUTATION_COUNT / 10


@pytest.mark.parametrize("name", contour_files.WRITERS)
def test_truncation_inside_record_is_rejected(tmp_path, name):
    path, _ = contour_files.write_example(tmp_path, name)
    data = path.read_bytes()
    lengths = np.linspace(1, len(data) - 9, 25).astype(int).tolist()
    if name in contour_files.TEXT_FILE_NAMES:
        # Truncation is detectable only before the last field of a line.
        lines = list(re.finditer(rb"(?m)^(.*)[,\t].*\d", data))[1:]
        lengths = [(line.start() + line.end(1)) // 2 + 1 for line in lines]
    for length in lengths:
        path.write_bytes(data[:length])
        assert try_read(path) is None, data[:length][-200:]


def test_truncated_last_number_is_detected_with_fixed_decimals(tmp_path):
    path, _ = contour_files.write_example(tmp_path, "edgetrak.con")
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(kt.InputError, match=r"edgetrak\.con: line 25"):
        kt.read_contours(path)


@pytest.mark.parametrize("name", contour_files.WRITERS)
def test_wrong_format_error_names_file(tmp_path, name):
    path, _ = contour_files.write_example(tmp_path, name)
    actual_format = kt.read_contours(path).format
    compatible_formats = (
        {"wide", "edgetrak"}
        if actual_format in ("wide", "edgetrak")
        else {actual_format.partition("-")[0]}
    )
    for format in kt.io.contours.FORMATS:
        assert (try_read(path, format=format.name) is None) == (
            format.name not in compatible_formats
        ), format.name


@pytest.mark.parametrize("name", [name for name in contour_files.WRITERS if name != "edgetrak.con"])
@pytest.mark.parametrize("suffix", [".mat", ".csv", ".con", ".pts"])
def test_format_detection_ignores_suffix(tmp_path, name, suffix):
    path, points = contour_files.write_example(tmp_path, name)
    np.testing.assert_array_equal(
        kt.read_contours(path.rename(tmp_path / f"x{suffix}")).points, points
    )


@pytest.mark.parametrize("read", [kt.read_contours, kt.read_table])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\r\n \r\n", "blank|no data"),
        (b"word,x,y\n", "header but no data"),
        (b"RIFF\x10\0\0\0WAVEfmt ", "audio"),
        (b"\x89PNG\r\n\x1a\n\0", "image"),
        (b"PK\x03\x04\0\0[Content_Types].xml", "save it as .xlsx or CSV"),
        (gzip.compress(b"x,y\n1,2\n"), "compressed"),
        (b'{\n "a": "b",\n "c": 1\n}', "JSON"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"word,x,y\na,1,2\na,3\na,5,6\na,7,8\n", "line 3"),
    ],
)
def test_unsupported_file_error_names_content_type(tmp_path, read, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(kt.InputError, match=rf"t\.csv: .*({cause})"):
        read(tmp_path / "t.csv")


def write_oversized_file(path):
    with path.open("wb") as stream:
        stream.truncate(limits.MAX_FILE_BYTES + 1)


def write_oversized_store(path):
    with h5py.File(path, "w") as store:
        store.create_dataset("table", (10**6, 10**6), "f8", chunks=(10, 10))


def write_oversized_variable(path):
    start = contour_files.write_getcontours(path, contour_files.simulate_contours(1)).read_bytes()[
        :128
    ]
    compressed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    path.write_bytes(start + struct.pack("<II", 15, len(compressed)) + compressed)


def write_oversized_padding(path):
    numbers = np.r_[np.arange(20_000).repeat(3), 0]
    points = np.r_[np.tile([0, 1, 2], 20_000), 9_999]
    kt.write_table(pd.DataFrame({"contour": numbers, "point": points, "x": 1.5, "y": 2.5}), path)


@pytest.mark.parametrize(
    "write",
    [
        write_oversized_file,
        write_oversized_store,
        write_oversized_variable,
        write_oversized_padding,
        lambda path: path.write_text("contour,point,x,y\n0,0,1,2\n0,4000000000,3,4\n"),
        lambda path: path.write_text("1," * 300_000 + "1\n"),
    ],
)
def test_oversized_input_is_rejected_before_allocation(tmp_path, write):
    write(tmp_path / "t.csv")
    with pytest.raises(kt.InputError, match=r"t\.csv: .*limit"):
        kt.read_contours(tmp_path / "t.csv")


def test_pts_with_oversized_point_count_is_rejected(tmp_path):
    (tmp_path / "1.pts").write_text("version: 1\nn_points: 99999999999\n{\n1 2\n}\n")
    with pytest.raises(kt.InputError, match="99,999,999,999 points"):
        kt.read_contours(tmp_path)
