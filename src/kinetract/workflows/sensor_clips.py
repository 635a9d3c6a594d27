"""The viewer's clips for sensor recordings, with estimated contours and gesture landmarks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.errors import InputError
from ..data.sensors import MIDSAGITTAL, Sensors
from ..data.unused_options import reject_unused_options
from ..io.files import PathLike
from ..io.tables import read_table
from ..measure.anatomy import tongue_sensors
from ..measure.gesture_signals import LANDMARKS
from ..measure.phone_articulators import LIPS
from ..measure.sagittal import midsagittal
from ..measure.signal_selection import select_default_signals
from ..measure.smoothing import smooth
from ..report.viewer.clip import Clip
from ..report.viewer.sensors import build_sensor_clip
from .clip_companions import attach_companions, find_companions
from .gestures import analyze_gestures
from .recordings import AnnotatedRecording

if TYPE_CHECKING:
    from ..tongue.model import TongueModel
    from ..tongue.sensors.model import FleshModel

_GESTURE_COLUMNS = ("recording", "label", "signal", *LANDMARKS)


def generate_sensor_clips(
    datasets: Sequence[Sensors],
    companions: Sequence[Path],
    pairing: Mapping[str, Any],
    *,
    tongue: Sequence[str],
    lips: Sequence[str],
    contour: bool,
    model: TongueModel | None,
    distances: Sequence[float] | None,
    gestures: pd.DataFrame | PathLike | None,
    low_pass: float | None,
) -> Iterator[Clip]:
    """Generate one clip per recording.

    Parameters
    ----------
    datasets : sequence of Sensors
        The recordings. Those in their stored axes are projected with `measure.midsagittal`.
    companions : sequence of Path
        Files and directories to search for labels and audio.
    pairing : mapping
        The values of `labels`, `audio`, `tier` and `channel`.
    tongue, lips, contour, model, distances, gestures, low_pass
        As in `build_viewer`.

    Yields
    ------
    Clip
        The positions as recorded, apart from `low_pass`. Contours and landmarks are computed after
        quality control, as in their own commands.
    """
    datasets = [
        item if (item.axes, item.unit) == (MIDSAGITTAL, "mm") else midsagittal([item])[0]
        for item in datasets
    ]
    for dataset in datasets:
        _ = dataset.times  # Raises an error if the file has no frame rate.
    labels, tier = pairing["labels"], pairing["tier"]
    recordings = find_companions(datasets, companions, pairing)
    notes: list[str] = []
    table = None if gestures is None else _load_gestures(gestures, recordings)
    if table is None and any(recording.tier is not None for recording in recordings):
        try:
            analysis = analyze_gestures(
                datasets,
                companions=companions,
                labels=labels,
                tier=tier,
                tongue=tongue,
                lips=lips,
                low_pass=low_pass,
            )
            table = analysis.table
            notes += analysis.describe()
        except InputError as error:
            if error.parameter != "signal":
                raise
            notes.append(
                "No gesture landmarks, because no label is a consonant with a known sensor; "
                "set `tongue` and `lips`, or pass a table as `gestures`"
            )
    if not contour:
        reject_unused_options({"model": model, "distances": distances}, "with `contour=False`")
    models = _fit_contours(recordings, tongue, model, distances, low_pass, notes) if contour else {}
    gesture_rows = {} if table is None else table.groupby("recording", observed=True).indices
    for recording in recordings:
        name = recording.name
        sensors = recording.sensors if low_pass is None else smooth(recording.sensors, low_pass)
        clip = build_sensor_clip(
            name,
            sensors,
            tongue=tongue_sensors(sensors, tongue),
            lip_signal=select_default_signals(sensors, tongue, lips).get(LIPS),
            contours=models[name][0].details(models[name][1]) if name in models else None,
            gestures=None if table is None else table.iloc[gesture_rows.get(name, [])],
        )
        steps = [step[0].upper() + step[1:] for step in sensors.steps]
        yield attach_companions(replace(clip, notes=[*steps, *notes]), recording)


def _load_gestures(
    gestures: pd.DataFrame | PathLike, recordings: Sequence[AnnotatedRecording]
) -> pd.DataFrame:
    """Return the rows of a gesture table that belong to `recordings`."""
    is_table = isinstance(gestures, pd.DataFrame)
    table = gestures if isinstance(gestures, pd.DataFrame) else read_table(gestures)
    source = "`gestures`" if is_table else str(gestures)
    invalid_columns = [
        name
        for name in _GESTURE_COLUMNS
        if name not in table
        or (
            name in LANDMARKS
            and table[name].notna().any()
            and not pd.api.types.is_numeric_dtype(table[name])
        )
    ]
    if invalid_columns:
        raise InputError(
            f"{source}: the columns {', '.join(invalid_columns)} are missing or invalid; "
            "pass a table that kinetract gestures wrote",
            parameter="gestures",
            value=invalid_columns,
        )
    table = table.astype({"recording": "str"})
    table = table[table["recording"].isin([recording.name for recording in recordings])]
    if table.empty:
        raise InputError(
            f"{source}: has no row for the recording {recordings[0].name!r}; "
            "pass the table of these recordings",
            parameter="gestures",
        )
    return table


def _fit_contours(
    annotated_recordings: Sequence[AnnotatedRecording],
    tongue: Sequence[str],
    model: TongueModel | None,
    distances: Sequence[float] | None,
    low_pass: float | None,
    notes: list[str],
) -> dict[str, tuple[FleshModel, Sensors]]:
    """Return each recording's contour model and cleaned tongue sensors, and add to `notes`."""
    from .sensor_contours import predict_sensor_contours  # Slow to import.

    recordings = [
        replace(item.sensors, labels=item.sensors.labels.assign(recording=item.name))
        for item in annotated_recordings
    ]
    names = tongue_sensors(recordings[0], tongue)
    try:
        if len(names) < 2:
            raise InputError(
                "a contour needs two or more tongue sensors; name them in `tongue`",
                parameter="tongue",
                value=names,
            )
        prediction = predict_sensor_contours(
            recordings, model, names=names, distances=distances, low_pass=low_pass
        )
    except InputError as error:
        if model is not None or distances is not None:
            raise
        notes.append(f"No tongue contour: {error}")
        return {}
    notes += prediction.describe()
    return {
        str(part.labels["recording"].iloc[0]): (session.flesh, part)
        for session in prediction.sessions
        for part in session.sensors.recordings()
    }
