"""Time to read each contour format and to write tables, relative to a direct library call."""

import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.io

import kinetract as kt
from tests.io.contours import contour_files

from .common import Result, measure_wall_time

TITLE = "Reading contour files"


def _make_csv_reader(**options) -> Callable[[Path], object]:
    return lambda path: pd.read_csv(path, **options)


def _make_directory_reader(**options) -> Callable[[Path], object]:
    return lambda directory: [np.loadtxt(path, **options) for path in sorted(directory.iterdir())]


def _make_directory_writer(write: Callable, suffix: str) -> Callable[[Path, np.ndarray], None]:
    def write_all(directory: Path, points: np.ndarray) -> None:
        directory.mkdir()
        for frame, outline in enumerate(points):
            write(directory / f"{frame}{suffix}", outline)

    return write_all


def _write_aaa(path: Path, points: np.ndarray, *, header: bool = False) -> None:
    points[::2, :7] = np.nan
    contour_files.write_aaa(path, points, header=header, extra=9)


def _write_aaa_polar(path: Path, points: np.ndarray) -> None:
    contour_files.write_aaa_polar(path, *contour_files.simulate_fan(len(points)))


def _write_long_table(path: Path, points: np.ndarray) -> None:
    kt.write_table(_build_long_table(points), path)


def _build_long_table(points: np.ndarray) -> pd.DataFrame:
    label_rows = [contour_files.make_aaa_labels(row) for row in range(len(points))]
    labels = pd.DataFrame(label_rows, columns=["speaker", "recording", "time", "label"])
    return kt.Contours(points, labels).to_frame()


def _read_store(path: Path) -> object:
    with h5py.File(path) as store:
        return pd.DataFrame(store["df_with_missing/table"][()]["values_block_0"])


_AAA_OPTIONS = {"sep": "\t", "na_values": "*"}
_PARTS = [f"tongue{i}" for i in range(11)] + ["hyoid", "mandible", "shortTendon"]
# Format: (file name, number of contours, number of points, writer, baseline reader).
_FORMATS = {
    "AAA": ("a.tsv", 1000, 42, _write_aaa, _make_csv_reader(header=None, **_AAA_OPTIONS)),
    "AAA with a header": (
        "a.tsv",
        1000,
        42,
        partial(_write_aaa, header=True),
        _make_csv_reader(**_AAA_OPTIONS),
    ),
    "AAA polar": (
        "a.tsv",
        1000,
        42,
        _write_aaa_polar,
        _make_csv_reader(header=None, **_AAA_OPTIONS),
    ),
    "DeepLabCut CSV": (
        "a.csv",
        3000,
        11,
        partial(contour_files.write_deeplabcut, parts=_PARTS),
        _make_csv_reader(header=[0, 1, 2], index_col=0),
    ),
    "DeepLabCut HDF5": (
        "a.h5",
        3000,
        11,
        partial(contour_files.write_deeplabcut_store, parts=_PARTS),
        _read_store,
    ),
    "GetContours": ("a.mat", 300, 100, contour_files.write_getcontours, scipy.io.loadmat),
    "SPAN": ("a.mat", 200, 15, contour_files.write_span, scipy.io.loadmat),
    "EdgeTrak": ("a.con", 300, 100, contour_files.write_edgetrak, np.loadtxt),
    "wide": ("a.csv", 300, 100, contour_files.write_wide, lambda f: np.loadtxt(f, delimiter=",")),
    "long": ("a.csv", 1000, 32, contour_files.write_long, _make_csv_reader()),
    "kinetract's CSV": ("a.csv", 1000, 42, _write_long_table, _make_csv_reader()),
    "kinetract's Parquet": ("a.parquet", 1000, 42, _write_long_table, pd.read_parquet),
    "UltraTrace": (
        "a.json",
        300,
        20,
        contour_files.write_ultratrace,
        lambda f: json.loads(f.read_bytes()),
    ),
    "AutoTrace directory": (
        "a",
        200,
        32,
        _make_directory_writer(contour_files.write_autotrace, ".txt"),
        _make_directory_reader(),
    ),
    ".pts directory": (
        "a",
        200,
        20,
        _make_directory_writer(contour_files.write_pts, ".pts"),
        _make_directory_reader(skiprows=3, comments="}"),
    ),
}


def _time_format(name: str, factor: int) -> tuple[float, float]:
    """Return the seconds of `read_contours` and of the baseline, at `factor` times the size."""
    file_name, n_contours, n_points, write, read_baseline = _FORMATS[name]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, file_name)
        write(path, contour_files.simulate_contours(n_contours * factor, n_points))
        assert kt.read_contours(path).points.shape == (n_contours * factor, n_points, 2)
        return measure_wall_time(lambda: kt.read_contours(path), repeats=7), measure_wall_time(
            lambda: read_baseline(path), repeats=7
        )


def _benchmark_readers() -> Result:
    rows = []
    for name, (_, n_contours, *_) in _FORMATS.items():
        (elapsed, baseline), (elapsed_10x, baseline_10x) = (
            _time_format(name, factor) for factor in (1, 10)
        )
        rows.append(
            (
                name,
                n_contours,
                1000 * elapsed,
                elapsed / baseline,
                elapsed_10x / baseline_10x,
                elapsed_10x / elapsed,
            )
        )
    columns = ["format", "contours", "time (ms)", "ratio (target 2)", "ratio at 10x (target 2)"]
    return Result(
        "Reading contour files",
        "`read_contours` on simulated contours, relative to a baseline on the same bytes: "
        "`pandas.read_csv` or `read_parquet`, `numpy.loadtxt` (EdgeTrak, wide and directories), "
        "`scipy.io.loadmat`, `json.loads`, or h5py into a DataFrame. The baseline is given the "
        "layout, and does no validation or reshaping. Best of 7.",
        pd.DataFrame(rows, columns=[*columns, "growth at 10x (target 10)"]),
    )


def _benchmark_tables() -> Result:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "a.csv")
        for n_contours in (1000, 10_000):
            table = _build_long_table(contour_files.simulate_contours(n_contours))
            jobs = {
                "`write_table`, against `pyarrow.csv.write_csv`": (
                    lambda t=table: kt.write_table(t, path),
                    lambda t=table: pa.csv.write_csv(pa.table(t), path),
                    1,
                ),
                "`read_table`, against `pandas.read_csv`": (
                    lambda: kt.read_table(path),
                    lambda: pd.read_csv(path),
                    2,
                ),
            }
            for name, (run_kinetract, run_baseline, target) in jobs.items():
                elapsed_seconds, baseline_seconds = (
                    measure_wall_time(run_kinetract, repeats=5),
                    measure_wall_time(run_baseline, repeats=5),
                )
                rows.append(
                    (
                        name,
                        len(table),
                        1000 * elapsed_seconds,
                        elapsed_seconds / baseline_seconds,
                        target,
                    )
                )
    return Result(
        "Writing and reading tables",
        "The long table of simulated contours, as CSV. Best of 5.",
        pd.DataFrame(rows, columns=["operation", "rows", "time (ms)", "ratio", "target"]),
    )


def _benchmark_directories() -> Result:
    writers = {
        "AutoTrace": _make_directory_writer(contour_files.write_autotrace, ".txt"),
        "DeepLabCut CSV": _make_directory_writer(
            lambda path, outline: contour_files.write_deeplabcut(path, outline[None]), ".csv"
        ),
    }
    rows = []
    for name, write in writers.items():
        milliseconds = []
        for file_count in (100, 1000):
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, "a")
                write(path, contour_files.simulate_contours(file_count, 6))
                elapsed = measure_wall_time(partial(kt.read_contours, path), repeats=2)
                milliseconds.append(1000 * elapsed / file_count)
        rows.append((name, *milliseconds, milliseconds[1] / milliseconds[0]))
    return Result(
        "Time per file in a directory",
        "`read_contours` on a directory with one simulated contour per file. Best of 2.",
        pd.DataFrame(
            rows, columns=["format", "ms among 100", "ms among 1,000", "ratio (target 1)"]
        ),
    )


def run_benchmarks() -> Iterator[Result]:
    yield _benchmark_readers()
    yield _benchmark_directories()
    yield _benchmark_tables()
