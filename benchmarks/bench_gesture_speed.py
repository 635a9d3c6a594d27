"""The time to find the gestures of a whole session."""

import tempfile
from pathlib import Path

import pandas as pd

import kinetract as kt

from .bench_gestures import find_session_landmarks
from .common import Result, measure_process, measure_wall_time
from .gesture_sessions import load_session

TITLE = "Speed of gesture analysis"


def run_benchmarks():
    session = load_session("fsew0")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name) / "fsew0"
        directory.mkdir()
        session.write_files(directory)
        recordings = kt.workflows.read_session(directory, axes=["front", "up"])
        command = "kinetract gestures fsew0 --axes front,up -o gestures.csv"
        seconds = {
            "`find_gestures` per sentence and signal, /p b m t d n k g/": measure_wall_time(
                lambda: find_session_landmarks(session), repeats=2
            ),
            "`analyze_gestures`, all consonants, with quality control and lags": measure_wall_time(
                lambda: kt.workflows.analyze_gestures(recordings), repeats=2
            ),
            "`kinetract gestures`, with start-up and 920 files": measure_process(
                command, directory.parent
            )[0],
        }
    yield Result(
        "A session of 460 sentences",
        "MOCHA-TIMIT speaker fsew0, as one CSV file and one label file per sentence.",
        pd.DataFrame({"call": list(seconds), "s": list(seconds.values()), "target, s": 5}),
    )
