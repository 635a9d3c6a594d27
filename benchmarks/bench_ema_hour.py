"""Peak memory and run time of `tongue predict` for an hour of EMA."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import kinetract as kt

from .common import SHARED, Result, measure_process

TITLE = "An hour of EMA"
SAMPLE_RATE = 250
FRAME_COUNT = 3600 * SAMPLE_RATE
PART_COUNT = 360
CASES = (
    (".pos", "in.pos", "out.csv"),
    (f"{PART_COUNT} .pos files", "parts", "out.parquet"),
    (".csv", "in.csv", "out.parquet"),
)


def run_benchmarks() -> Iterator[Result]:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_inputs(directory)
        for description, source, output in CASES:
            paths = list((directory / source).glob("*")) or [directory / source]
            duration, mebibytes = measure_process(
                f"kinetract tongue predict reference {source} --sensors Ch3,Ch4,Ch5,Ch6 "
                f"--axes front,left,up --palate palate.csv -o {output}",
                directory,
            )
            rows.append(
                {
                    "input": description,
                    "input (MB)": sum(path.stat().st_size for path in paths) / 1e6,
                    "output": Path(output).suffix,
                    "output (MB)": (directory / output).stat().st_size / 1e6,
                    "seconds": duration,
                    "peak memory (MB, target: under 400)": mebibytes * 2**20 / 1e6,
                }
            )
            (directory / output).unlink()
    yield Result(
        "Memory and time of the command",
        f"One simulated hour of eight 3D sensors at {SAMPLE_RATE} Hz (a microbeam recording, "
        "repeated with jitter, with its dropouts), as AG501 files and as a wide table. The "
        "command checks all sensors, and predicts contours of 21 points from four, within the "
        "palate. Time and resident memory are those of the whole process.",
        pd.DataFrame(rows),
    )


def write_inputs(directory: Path) -> None:
    path = SHARED / "data/articulatory/formats/mview-mat/JW12_TP007.mat"
    sample = kt.measure.midsagittal(kt.read_sensors(path))
    points = np.insert(np.resize(sample.points, (FRAME_COUNT, 8, 2)), 1, 0, axis=2)
    points += np.random.default_rng(0).normal(0, 0.1, points.shape)
    channels = np.zeros((FRAME_COUNT, 8, 7), "<f4")
    channels[..., :3] = points
    header = f"AG50xDATA_V002\n00000128\nNumberOfChannels=8\nSamplingFrequencyHz={SAMPLE_RATE}\n"
    header_bytes = header.encode().ljust(128, b"\0")
    (directory / "in.pos").write_bytes(header_bytes + channels.tobytes())
    (directory / "parts").mkdir()
    for index, part in enumerate(np.split(channels, PART_COUNT)):
        (directory / f"parts/{index:04}.pos").write_bytes(header_bytes + part.tobytes())
    columns = [f"Ch{channel}_{axis}" for channel in range(1, 9) for axis in "xyz"]
    table = pd.DataFrame(points.reshape(FRAME_COUNT, -1).round(3), columns=columns)
    table.insert(0, "time", np.arange(FRAME_COUNT) / SAMPLE_RATE)
    kt.write_table(table, directory / "in.csv")
    palate = pd.DataFrame(np.insert(sample.palate, 1, 0, axis=1), columns=list("xyz"))
    kt.write_table(palate, directory / "palate.csv")
