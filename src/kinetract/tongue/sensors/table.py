"""Per-session sensor models, and their contours as a long table generated in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...data.contours import Contours
from ...data.numerics import compute_rms
from ...data.sensors import Sensors, join_sensors
from ...data.speakers import get_speaker_key, split_by_speaker
from ..core.estimation import get_observed_mask
from ..model import TongueModel
from .model import FleshModel
from .validation import HeldOutSensorScore, leave_out_sensors

_ROWS_PER_CHUNK = 60_000
_DECIMALS = 3


@dataclass(frozen=True, eq=False)
class Session:
    """The recordings of one speaker with one sensor placement, and their fitted model.

    Attributes
    ----------
    sensors : Sensors
        The concatenated recordings.
    flesh : FleshModel
        The model fitted to them.
    """

    sensors: Sensors
    flesh: FleshModel

    @cached_property
    def held_out_scores(self) -> list[HeldOutSensorScore]:
        """Leave-one-sensor-out scores; see `leave_out_sensors`."""
        return leave_out_sensors(self.flesh, self.sensors)

    @cached_property
    def sensor_counts(self) -> np.ndarray:
        """The number of observed sensors in each frame."""
        return np.concatenate(
            [
                get_observed_mask(self.flesh.sensor_positions(chunk)).sum(axis=1, dtype=np.int8)
                for chunk in self._generate_chunks()
            ]
        )

    def _generate_chunks(self) -> Iterator[Sensors]:
        for start in range(0, len(self.sensors), _ROWS_PER_CHUNK):
            yield self.sensors[start : start + _ROWS_PER_CHUNK]

    @cached_property
    def _outside_count(self) -> int:
        return sum(int(self.flesh.outside(chunk).sum()) for chunk in self._generate_chunks())

    def summary(self) -> dict[str, object]:
        """Summarize the session.

        Returns
        -------
        dict
            The `source`; the counts of `frames`, `with_missing_sensors`, `empty` and `outside`; the
            `placement` ("assumed" or "measured"); and the leave-one-sensor-out `error` and
            `spline_error` in mm RMS, which are NaN if no sensor could be held out.
        """
        errors = {
            name: compute_rms(np.array([getattr(score, name) for score in self.held_out_scores]))
            if self.held_out_scores
            else np.nan
            for name in ("error", "spline_error")
        }
        sensor_counts = self.sensor_counts
        return {
            "source": self.sensors.source,
            "frames": len(sensor_counts),
            "with_missing_sensors": int(
                np.sum((sensor_counts > 0) & (sensor_counts < len(self.flesh.names_)))
            ),
            "empty": int(np.sum(sensor_counts == 0)),
            "outside": self._outside_count,
            "placement": "assumed" if self.flesh.distances is None else "measured",
        } | errors

    def describe(self) -> list[str]:
        """Describe the assumptions and results.

        Returns
        -------
        list of str
            One sentence per item.
        """
        flesh_model, summary = self.flesh, self.summary()
        distances = flesh_model.from_tip_[flesh_model.sensor_points_]
        placements = ", ".join(
            f"{name} {distance:.0f}"
            for name, distance in zip(flesh_model.names_, distances, strict=True)
        )
        lines = [f"Sensors of {self.sensors.source}, in mm from the tip: {placements}"]
        recordings = self.sensors.labels.get("recording")
        if recordings is not None and (recording_count := recordings.nunique(dropna=False)) > 1:
            lines.append(f"Treated {recording_count:,} recordings as one session of one speaker")
        if flesh_model.distances is None:
            lines.append(
                f"Assumed the customary placement of {flesh_model.names_[0]} (standard deviation "
                f"{flesh_model.placement_std_:g} mm) and the recorded spacing, which increases the "
                "uncertainty. Set `distances` if they were measured"
            )
        if excluded_names := [
            name for name in self.sensors.names if name not in flesh_model.names_
        ]:
            lines.append(f"Excluded sensors without data: {', '.join(excluded_names)}")
        if wall_names := " and ".join(wall.name for wall in flesh_model.walls_):
            lines.append(f"Constrained contours by the {wall_names}")
        lines.append(
            f"Of {summary['frames']:,} frames, {summary['with_missing_sensors']:,} lack some "
            f"sensors, {summary['empty']:,} lack all and stay empty, and {summary['outside']:,} "
            "are flagged as outside the model"
        )
        if self.held_out_scores:
            lines.append(
                f"A held-out sensor lies {summary['error']:.2f} mm RMS from the contour "
                f"through the others ({summary['spline_error']:.2f} mm from a cubic spline)"
            )
        lines.append(f"The segment posterior to {flesh_model.names_[-1]} is marked as extrapolated")
        return lines


def fit_sessions(
    recordings: Sequence[Sensors],
    model: TongueModel | None = None,
    *,
    names: Sequence[str] | None = None,
    **options: Any,
) -> list[Session]:
    """Fit one `FleshModel` per session.

    A session is the recordings that share a palate trace or, without one, a directory. They must
    also agree in their pharynx trace, and in any `speaker`, `subject`, `subj` or `participant`
    label.

    Parameters
    ----------
    recordings : sequence of Sensors
        Midsagittal recordings in mm.
    model, names, **options
        See `FleshModel`.

    Returns
    -------
    list of Session
        The `sensors` and the fitted model (`flesh`) of each session.
    """
    groups: dict[object, list[Sensors]] = {}
    for recording in recordings:
        for part in split_by_speaker(recording.select(names) if names else recording):
            groups.setdefault(get_speaker_key(part), []).append(part)
    session_sensors = map(join_sensors, groups.values())
    return [
        Session(sensors, FleshModel(model, **options).fit(sensors)) for sensors in session_sensors
    ]


def contour_tables(sessions: Sequence[Session]) -> Iterator[pd.DataFrame]:
    """Generate the predicted contours as consecutive chunks of one long table.

    Parameters
    ----------
    sessions : sequence of Session
        The result of `fit_sessions`.

    Yields
    ------
    DataFrame
        One row per point and frame, rounded to 0.001 mm.

    Examples
    --------
    >>> frames = TongueModel.reference().sample(50)[:, [8, 6, 5]]
    >>> sensors = Sensors(frames, ("TT", "TB", "TD"), rate=100, axes=("front", "up"))
    >>> len(pd.concat(contour_tables(fit_sessions([sensors]))))
    1050
    """
    frame_offset = 0
    labels = pd.concat(
        [_build_frame_labels(session.sensors) for session in sessions], ignore_index=True
    )
    # Every point repeats its frame's labels, so categories save memory.
    labels = labels.astype(dict.fromkeys(labels.select_dtypes(["object", "string"]), "category"))
    names = list(dict.fromkeys(name for session in sessions for name in session.flesh.names_))
    for session in sessions:
        flesh_model, chunk_size = session.flesh, _ROWS_PER_CHUNK // session.flesh.n_points
        codes = [names.index(name) for name in flesh_model.names_]
        for start in range(0, len(session.sensors), chunk_size):
            chunk = session.sensors[start : start + chunk_size]
            prediction, frame_count = flesh_model.details(chunk), len(chunk)
            std = prediction.std.round(_DECIMALS)
            contours = Contours(
                prediction.points.round(_DECIMALS),
                labels.iloc[frame_offset : frame_offset + frame_count],
                tip="first",
                y_up=True,
            )
            table = replace(contours, filled=contours.present).to_frame(
                from_tip=np.tile(flesh_model.from_tip_.round(1), (frame_count, 1)),
                std_x=std[..., 0],
                std_y=std[..., 1],
                std_across=prediction.std_across.round(_DECIMALS),
                extrapolated=prediction.extrapolated,
                outside=prediction.outside,
            )
            sensor_codes = np.full((frame_count, flesh_model.n_points), -1)
            is_observed = np.isfinite(flesh_model.sensor_positions(chunk)).all(axis=2)
            sensor_codes[:, flesh_model.sensor_points_] = np.where(is_observed, codes, -1)
            table["at_sensor"] = pd.Categorical.from_codes(sensor_codes.ravel(), names)
            table["contour"] += frame_offset
            frame_offset += frame_count
            yield table


def _build_frame_labels(sensors: Sensors) -> pd.DataFrame:
    """Return the frame number, labels and time of each frame."""
    return pd.DataFrame({"frame": sensors.frames}).assign(
        **sensors.labels.assign(time=sensors.times.round(6))
    )
