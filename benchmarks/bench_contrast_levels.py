"""The level of `compare_contours` with few recordings, fans, and conditions within recordings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .common import Result
from .tongue_speakers import TIDY

TITLE = "Contrasts in small and mixed designs"
_DRAW_COUNT, _FRAME_COUNT = 120, 4
# The numbers of recordings with only the first condition, only the second, and both.
_DESIGNS = [(3, 3, 0), (5, 5, 0), (4, 20, 0), (0, 0, 4), (0, 0, 8), (4, 4, 4)]


def run_benchmarks() -> Iterator[Result]:
    generator = np.random.default_rng(0)
    table = pd.DataFrame(_DESIGNS, columns=["first only", "second only", "both"])
    for name, key in (("dlc11", "speaker"), ("fan42", "group")):
        data = dict(np.load(TIDY / f"{name}.npz"))
        is_usable = np.isfinite(data["points"][..., 0]).sum(axis=1) > 1
        frames = pd.DataFrame({"session": data[key], "recording": data["recording"]})[is_usable]
        sessions = [
            [rows.index.to_numpy() for _, rows in session.groupby("recording") if len(rows) > 1]
            for _, session in frames.groupby("session")
        ]
        table[f"{name} (%)"] = [
            _estimate_level(data["points"], sessions, design, generator) for design in _DESIGNS
        ]
    method = (
        f"The percentage of {_DRAW_COUNT} draws with any false positive at a nominal 5% (standard "
        "error 2). Each draw takes random recordings of one session, and assigns their frames to "
        "the conditions at random: a whole recording, or its earlier and its later half. Each "
        f"condition gets up to {_FRAME_COUNT} frames of a recording."
    )
    yield Result("False positives by the number of recordings", method, table)


def _estimate_level(points, sessions, design, generator) -> float:
    first_count, second_count, _ = design
    false_positives = []
    for draw in range(_DRAW_COUNT):
        recordings, cells = sessions[draw % len(sessions)], []
        for group, index in enumerate(generator.permutation(len(recordings))[: sum(design)]):
            if group < first_count + second_count:
                parts = {int(group >= first_count): recordings[index]}
            else:
                halves = np.array_split(recordings[index], 2)
                parts = dict(zip(generator.permutation(2), halves, strict=True))
            for condition, rows in parts.items():
                cells += [
                    (row, condition, group) for row in generator.permutation(rows)[:_FRAME_COUNT]
                ]
        rows, conditions, groups = np.transpose(cells)
        table = kt.tongue.compare_contours(points[rows], conditions, groups)
        false_positives.append(table["significant"].any())
    return 100 * float(np.mean(false_positives))
