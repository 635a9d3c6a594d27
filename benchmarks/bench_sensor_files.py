"""Time to read each sensor format, relative to a direct pandas, NumPy or SciPy call."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

import kinetract as kt
from tests.io.sensors.sensor_files import WRITERS

from .common import SHARED, Result, measure_wall_time

TITLE = "Reading sensor files"
FRAME_COUNT = 10_000
REPEAT_COUNT = 5
DIRECTORY_SIZES = (200, 2000)


def _read_floats(path: Path, *, offset: int = 0, order: str = "<") -> np.ndarray:
    return np.fromfile(path, f"{order}f4", offset=offset).astype(np.float64)


def _build_baselines(path: Path) -> dict[str, Callable[[], object]]:
    """Return a baseline reader per format, which is given the delimiter and header length."""
    with path.open("rb") as stream:
        header, end, _ = stream.read(4096).partition(b"EST_Header_End\n")
    read_tab_separated = partial(pd.read_csv, path, sep="\t")
    read_space_separated = partial(pd.read_csv, path, sep=r"\s+", header=None)
    return {
        "AG501": partial(_read_floats, path, offset=512),
        "AG500": partial(_read_floats, path),
        "Carstens text": read_tab_separated,
        "Carstens text without a header": partial(read_tab_separated, header=None),
        "NDI Wave": read_tab_separated,
        "NDI WaveFront": read_tab_separated,
        "Microbeam": partial(read_tab_separated, header=None),
        "EST text": partial(read_space_separated, skiprows=header.count(b"\n") + 1),
        "EST binary": partial(_read_floats, path, offset=len(header + end)),
        "MOCHA text": read_space_separated,
        "MOCHA binary": partial(_read_floats, path, offset=len(header + end)),
        "MVIEW": partial(scipy.io.loadmat, path),
        "MVIEW compressed": partial(scipy.io.loadmat, path),
        "wide table": partial(pd.read_csv, path),
        "long table": partial(pd.read_csv, path),
        "long Parquet": partial(pd.read_parquet, path),
    }


def _time_format(format_name: str, frames: int, directory: Path) -> tuple[float, float, float]:
    """Return the file size in MB, and the times of `read_sensors` and the baseline in ms."""
    options = (
        {"sensors": 8} if "table" in format_name or format_name[:3] in ("EST", "NDI", "lon") else {}
    )
    path = WRITERS[format_name](directory, frames=frames, **options).path
    jobs = partial(kt.read_sensors, path), _build_baselines(path)[format_name]
    timings = [[measure_wall_time(job, repeats=1) for job in jobs] for _ in range(REPEAT_COUNT)]
    elapsed, baseline = 1000 * np.min(timings, axis=0)
    return path.stat().st_size / 1e6, elapsed, baseline


def _benchmark_readers() -> Result:
    rows = []
    for format_name in WRITERS:
        if format_name == "EST big-endian":
            continue
        with tempfile.TemporaryDirectory() as directory:
            (size, elapsed, baseline), (_, elapsed_10x, baseline_10x) = (
                _time_format(format_name, frames, Path(directory))
                for frames in (FRAME_COUNT, 10 * FRAME_COUNT)
            )
        rows.append(
            (
                format_name,
                size,
                elapsed,
                baseline,
                elapsed / baseline,
                elapsed_10x / baseline_10x,
                elapsed_10x / elapsed,
            )
        )
    columns = ["format", "MB", "kinetract (ms)", "baseline (ms)", "ratio (target ≤ 2)"]
    columns += ["ratio at 10x the size (target ≤ 2)", "growth at 10x the size (target ≈ 10x)"]
    return Result(
        "Reading sensor files",
        f"Simulated recordings of {FRAME_COUNT:,} and {10 * FRAME_COUNT:,} frames; "
        f"the best of {REPEAT_COUNT} "
        "alternating runs. `read_sensors` detects the format, validates it and returns positions "
        "in mm. The baseline is given the layout: `read_csv`, `read_parquet`, `loadmat`, or "
        "`fromfile` with a cast to float64.",
        pd.DataFrame(rows, columns=columns),
    )


def _benchmark_directory_size() -> Result:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = WRITERS["Microbeam"](Path(directory), frames=50).path
        contents = path.read_bytes()
        path.with_name("jw99_pal.dat").write_text("-4000 4433\n-25000 18000\n")
        for file_count in DIRECTORY_SIZES:
            for index in range(2, file_count + 1):
                path.with_name(f"jw99_tp{index:03}.txy").write_bytes(contents)
            directory_time = measure_wall_time(partial(kt.read_sensors, directory), repeats=2)
            file_time = measure_wall_time(partial(kt.read_sensors, path), repeats=20)
            rows.append((file_count, 1000 * directory_time / file_count, 1000 * file_time))
    table = pd.DataFrame(rows, columns=["files", "directory (ms per file)", "one file (ms)"])
    table["growth per file (target < 1.2)"] = table.iloc[:, 1] / table.iloc[0, 1]
    return Result(
        "Directory size",
        "Simulated Microbeam recordings of 50 frames with a palate trace. `read_sensors` reads the "
        "whole directory, or one of its files.",
        table,
    )


def _benchmark_bite_plane() -> Result:
    directory = SHARED / "data/articulatory/formats/ndi-wave-tsv"
    raw, plate, reference = (
        kt.read_sensors(directory / f"sub003_{name}.tsv") for name in ("oe", "biteplate", "oe_BPC")
    )
    roles = {"front": "Sensor 3", "back": "Sensor 4"}
    methods = {
        "two plate sensors": {"bite_plate": plate, "bite_sensors": roles},
        "three plate sensors": {"bite_plate": plate, "bite_sensors": roles | {"side": "Sensor 5"}},
        "the best two stored columns": {"axes": ["up", "front", "right"]},
    }
    rows = []
    for method, options in methods.items():
        differences = kt.measure.midsagittal(raw, **options).points - reference.points[:, 1:, :2]
        distances = np.linalg.norm(differences - np.nanmean(differences, axis=(0, 1)), axis=2)
        rows.append((method, np.nanmean(distances), np.nanmax(distances)))
    return Result(
        "Raw EMA to the midsagittal plane",
        "Distance from the author's correction of the NDI Wave recording `sub003_oe`, over "
        "all frames of six sensors, after one translation for the different choice of origin.",
        pd.DataFrame(rows, columns=["plane defined by", "mean (mm)", "maximum (mm)"]),
    )


def run_benchmarks() -> Iterator[Result]:
    yield _benchmark_readers()
    yield _benchmark_directory_size()
    if SHARED.is_dir():
        yield _benchmark_bite_plane()
