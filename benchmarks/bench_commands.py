"""Start-up time, run time and peak memory of every command, at three input sizes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from . import command_inputs as inputs
from .common import Result, measure_process

TITLE = "Commands"
SENSORS = "ema.csv --sensors TT,TB,TD --axes front,up --scale 1"
COMMANDS = {
    "learn": "learn tokens.csv --inputs LX,JA,UY,LY,CL,CA,TL,TA --outputs LA,TBCD,TTCD -o map.ktm",
    "predict": "predict map.ktm tokens.csv --jacobian -o out.csv",
    "ucm": "ucm map.ktm tokens.csv --condition vowel -o out.csv",
    "simulate": "simulate --phones '{phones}' -o out.csv",
    "info": "info tongue.csv",
    "convert": "convert tongue.csv -o out.csv",
    "tongue fit": "tongue fit tongue.csv --landmarks 4 --tip last -o tongue.ktm",
    "tongue adapt": "tongue adapt tongue.ktm moved.csv --tip last --contours 10 -o new.ktm",
    "tongue predict": "tongue predict tongue.ktm tongue.csv -o out.csv",
    "tongue fill": "tongue fill tongue.ktm gaps.csv -o out.csv",
    "tongue align": "tongue align moved.csv --to tongue.csv -o out.csv",
    "tongue place": "tongue place tongue.ktm --tip-offset 0 --sensors 3",
    "tongue predict --sensors": f"tongue predict reference {SENSORS} -o out.parquet",
    "measure": f"measure {SENSORS} --palate palate.csv --per frame -o out.csv",
}
SIZES = {"small": 0.1, "usual": 1, "tenfold": 10}


def run_benchmarks() -> Iterator[Result]:
    rows = {name: {"command": f"`{name}`"} for name in COMMANDS}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for label, size in SIZES.items():
            directory = Path(temporary_directory, label)
            directory.mkdir()
            inputs.write_inputs(directory, size)
            phones = " ".join(["b aa"] * round(inputs.USUAL_SYLLABLES * size))
            for number, (name, line) in enumerate(COMMANDS.items()):
                command = "kinetract " + line.format(phones=phones)
                cache_directory = Path(temporary_directory, f"compiled-{number}")
                if label == "small":
                    rows[name]["first run (s)"] = measure_process(
                        command, directory, cache_directory
                    )[0]
                rows[name][f"{label} (s)"], memory = measure_process(
                    command, directory, cache_directory
                )
                if label != "small":
                    rows[name][f"{label} (MB)"] = round(memory)
        yield measure_startup(Path(temporary_directory, "small"))
    yield Result(
        "Time and peak memory",
        f"Whole commands on simulated files, start-up included. Usual is {inputs.USUAL_ROWS:,} "
        f"rows of 8 articulators, {inputs.USUAL_CONTOURS:,} contours of 42 points, "
        f"{inputs.USUAL_FRAMES:,} frames of 5 sensors, or {inputs.USUAL_SYLLABLES} syllables; "
        "small is a tenth of that. The first run is on small input, with nothing compiled yet.",
        pd.DataFrame(rows.values()),
    )


def measure_startup(directory: Path) -> Result:
    libraries = "numpy, pandas, pyarrow.csv, typer, pydantic.types"
    with_sensors = f"{libraries}, pyarrow.parquet, shapely"
    cases = [
        ("--help", "--help", "numpy", 3.0),
        ("tongue predict", COMMANDS["tongue predict"], libraries, 1.5),
        ("tongue predict --sensors", COMMANDS["tongue predict --sensors"], with_sensors, 1.5),
    ]
    rows = []
    for name, arguments, imports, target in cases:
        pair = f"kinetract {arguments}", f"python -c 'import {imports}'"
        times = [[measure_process(command, directory)[0] for command in pair] for _ in range(7)]
        command_time, import_time = map(min, zip(*times, strict=True))
        rows.append(
            (f"`{name}`", command_time, imports, import_time, command_time / import_time, target)
        )
    columns = ["command", "time (s)", "libraries", "import (s)", "ratio", "target, at most"]
    return Result(
        "Start-up",
        "A command on small input, beside a bare import. Typer needs Pydantic to parse options. "
        "The best of seven runs.",
        pd.DataFrame(rows, columns=columns),
    )
