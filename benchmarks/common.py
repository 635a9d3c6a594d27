"""Shared by the benchmarks: data paths, timers and the result type.

A module `bench_NAME.py` defines `TITLE` and `run_benchmarks()`, which yields `Result` objects.
"""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
# A child's peak memory counts its parent's at the fork, so this small process starts it.
_MONITOR_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SETS = SHARED / "data" / "articulatory" / "sets"


@dataclass(frozen=True)
class Result:
    """A table of measured figures, and how they were measured."""

    title: str
    method: str
    table: pd.DataFrame

    def format_markdown(self) -> str:
        rows = [self.table.columns, ["---"] * self.table.shape[1]]
        rows += self.table.itertuples(index=False)
        lines = ["| " + " | ".join(map(_format_cell, row)) + " |" for row in rows]
        return "\n".join([f"## {self.title}", "", self.method, "", *lines, ""])


def measure_wall_time(job: Callable[[], object], *, repeats: int = 3) -> float:
    """Return the shortest wall time of `job` over `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_process(
    line: str, directory: Path, cache_directory: Path | None = None
) -> tuple[float, float]:
    """Return the wall time (s) and peak memory (MB) of a command. `cache_directory` is Numba's."""
    program, *arguments = shlex.split(line)
    command = [
        sys.executable,
        "-c",
        _MONITOR_SCRIPT,
        Path(sys.executable).with_name(program),
        *arguments,
    ]
    environment = os.environ | (
        {"NUMBA_CACHE_DIR": str(cache_directory)} if cache_directory else {}
    )
    elapsed, kilobytes = subprocess.check_output(command, cwd=directory, env=environment).split()
    return float(elapsed), float(kilobytes) / 1024


def _format_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
