"""The viewer's clip for a simulation."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...control.score import Score
from ...control.variables import ALL_ARTICULATORS, FORMANTS, find_variable_index, get_variable_unit
from ...data.errors import InputError
from ...tract.synthesis import synthesize_audio
from ...tract.vocal_tract import VocalTract
from .clip import Clip, Shape, Trajectory, compute_extent

_DEFAULT_TASKS = ("LA", "TTCD", "TBCD", "TBCL", "VEL", "GLO")
_MAX_DEFAULT_TRAJECTORY_COUNT = 5


def build_simulation_clip(run: pd.DataFrame, name: str, score: Score | None = None) -> Clip:
    """Build the clip of one run: the model tract with its sound, or a speaker's sensors.

    Parameters
    ----------
    run : DataFrame
        One result of `simulate`.
    name : str
        Name of the run.
    score : Score, optional
        The score, whose activations and targets are then drawn. `run` must have its ``attrs``.

    Returns
    -------
    Clip
        The clip, marked as simulated.
    """
    numbers = run.select_dtypes("number").astype(np.float64)
    times = numbers["time"].to_numpy() if "time" in numbers else np.empty(0)
    if not len(times) or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise InputError(
            f"{name}: a simulation must have increasing numbers in the column 'time'; "
            "use the table as `simulate` wrote it",
            parameter="data",
        )
    columns = [str(column) for column in numbers if column != "time"]
    audio, formants, notes = None, [], ["These data are simulated"]
    if set(columns) >= set(ALL_ARTICULATORS):
        upper, lower = VocalTract().outline(run)
        shapes = [
            Shape("airway", np.concatenate([upper, lower[:, ::-1]], axis=1)),
            Shape("wall", upper),
            Shape("contour", lower, "model tract (simulated)"),
        ]
        try:
            audio = synthesize_audio(run)
        except InputError as error:
            notes.append(f"No sound: {error}")
        is_closed = run["closed"].eq(True) if "closed" in run else np.zeros(len(run), bool)
        formants = [np.where(is_closed, np.nan, numbers[key]) for key in FORMANTS if key in numbers]
    else:
        sensors = [key[:-1] for key in columns if key.endswith("x") and f"{key[:-1]}y" in columns]
        points = numbers[[sensor + axis for sensor in sensors for axis in "xy"]].to_numpy()
        shapes = [Shape("markers", points.reshape(len(run), len(sensors), 2), names=sensors)]
        notes.append("A simulation of a speaker has no tract outline and no sound")

    targets = {} if score is None else _list_targets(score, run, columns)
    visible_columns = _select_visible_columns(numbers, columns)
    legends = ["simulated"]
    legends += ["shading: gestures, with their targets"] * bool(targets)
    legends += ["lines in the spectrogram: the tract's formants"] * bool(audio and formants)
    return Clip(
        name,
        times,
        shapes,
        [
            Trajectory(
                column,
                numbers[column].to_numpy(),
                get_variable_unit(column),
                is_visible=column in visible_columns,
                targets=targets.get(column, ()),
            )
            for column in columns
        ],
        compute_extent(shape.points for shape in shapes),
        audio=audio,
        formants=formants,
        legend="; ".join(legends),
        notes=notes,
    )


def _list_targets(
    score: Score, run: pd.DataFrame, columns: Sequence[str]
) -> dict[str, list[tuple[float, float, float, str]]]:
    """List the start, end, target and segment of each gesture, by the column of its task."""
    segments = [""] * len(score.gestures)
    if score.graph is not None:
        segments = [item.segment for item in score.graph.oscillators for _ in item.gestures]
    targets = defaultdict(list)
    for gesture, target, segment in zip(
        score.gestures, run.attrs["targets"], segments, strict=True
    ):
        index, end = find_variable_index(gesture.task, columns), min(gesture.end, score.duration)
        if index is not None and gesture.start < end:
            targets[columns[index]].append(
                (float(gesture.start), float(end), float(target), segment)
            )
    return targets


def _select_visible_columns(numbers: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Select the usual tasks that vary; without any, the last columns, which are the outputs."""
    varying = [column for column in columns if numbers[column].max() - numbers[column].min() > 1e-9]
    tasks = [task for task in _DEFAULT_TASKS if task in varying]
    return tasks or varying[-_MAX_DEFAULT_TRAJECTORY_COUNT:]
