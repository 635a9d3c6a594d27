"""Conversion of clips to the JSON that ``templates/viewer/clip.js`` decodes."""

import base64
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...data.sensors import Audio
from ...measure.gesture_signals import LANDMARKS
from .clip import Clip, Shape, Trajectory, compute_limits, get_marker_color

MAX_AUDIO_RATE = 24_000
_INT16_PEAK = 32_000


def encode_clip(clip: Clip) -> dict[str, Any]:
    """Convert a clip to JSON types, with its arrays in base64.

    Parameters
    ----------
    clip : Clip
        A clip with at least one frame.

    Returns
    -------
    dict
        Strings, finite numbers and None, in lists and dictionaries.
    """
    times = clip.times
    period = float(np.median(np.diff(times))) if clip.has_times and len(times) > 1 else 1.0
    margin = 0 if clip.has_times and len(times) > 1 else period / 2
    start, end = float(times[0] - margin), float(times[-1] + margin)
    if clip.audio is not None:
        start, end = min(start, 0.0), max(end, len(clip.audio.samples) / clip.audio.rate)
    return {
        "name": clip.name,
        "times": _encode_array(times, "<f8"),
        "hasTimes": clip.has_times,
        "period": period,
        "interval": [start, end],
        "startTime": float(times[_find_first_frame(clip)]),
        "extent": clip.extent,
        "axisLabels": clip.axis_labels,
        "isYDown": clip.is_y_down,
        "shapes": [_encode_shape(shape) for shape in clip.shapes],
        "trajectories": [_encode_trajectory(trajectory) for trajectory in clip.trajectories],
        "audio": None if clip.audio is None else _encode_audio(clip.audio),
        "formants": [_encode_array(values) for values in clip.formants],
        "tiers": [_encode_tier(name, tier) for name, tier in clip.tiers.items()],
        "tierIndex": list(clip.tiers).index(str(clip.tier)) if clip.tier in clip.tiers else 0,
        "legend": clip.legend,
        "notes": list(clip.notes),
    }


def _find_first_frame(clip: Clip) -> int:
    """Return the index of the first frame in which a moving shape has data, or 0."""
    has_data = np.zeros(len(clip.times), bool)
    for shape in clip.shapes:
        if shape.points.ndim == 3:
            has_data |= np.isfinite(shape.points[..., 0]).any(axis=1)
    return int(has_data.argmax())


def _encode_array(values: ArrayLike, dtype: str = "<f4") -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype=dtype).tobytes()).decode()


def _encode_shape(shape: Shape) -> dict[str, Any]:
    return {
        "kind": shape.kind,
        "label": shape.label,
        "values": _encode_array(shape.points),
        "pointCount": shape.points.shape[-2],
        "isStatic": shape.points.ndim == 2,
        "names": list(shape.names),
        "colors": [get_marker_color(index) for index in range(len(shape.names))],
    }


def _encode_trajectory(trajectory: Trajectory) -> dict[str, Any]:
    gestures = []
    if (table := trajectory.gestures) is not None:
        times = table[list(LANDMARKS)].to_numpy(dtype=np.float64)
        rows = np.where(np.isfinite(times), times.astype(object), np.array(None)).tolist()
        gestures = [
            {"label": str(label), "times": row}
            for label, row in zip(table["label"], rows, strict=True)
        ]
    targets = [target for _, _, target, _ in trajectory.targets]
    # Repetition keeps the targets within the percentiles of `compute_limits`.
    repeated_targets = np.repeat(targets, 1 + len(trajectory.values) // 100)
    return {
        "name": trajectory.name,
        "group": trajectory.group,
        "unit": trajectory.unit,
        "color": trajectory.color,
        "values": _encode_array(trajectory.values),
        "limits": compute_limits(np.r_[trajectory.values, repeated_targets]),
        "isVisible": trajectory.is_visible,
        "isInverted": trajectory.is_inverted,
        "gestures": gestures,
        "targets": list(trajectory.targets),
    }


def _encode_tier(name: str, tier: pd.DataFrame) -> dict[str, Any]:
    rows = tier[["start", "end", "label"]].dropna(subset=["start", "end"]).itertuples(index=False)
    tokens = [
        {"start": float(start), "end": float(end), "label": "" if pd.isna(label) else str(label)}
        for start, end, label in rows
    ]
    return {"name": str(name), "tokens": tokens}


def _encode_audio(audio: Audio) -> dict[str, Any]:
    """Encode peak-normalized 16-bit samples, at no more than `MAX_AUDIO_RATE`."""
    samples, rate = np.nan_to_num(np.asarray(audio.samples, dtype=np.float32)), audio.rate
    if rate > MAX_AUDIO_RATE:
        from scipy.signal import resample_poly  # Slow to import.

        ratio = Fraction(MAX_AUDIO_RATE / rate).limit_denominator(200)
        samples, rate = resample_poly(samples, *ratio.as_integer_ratio()), rate * float(ratio)
    samples = samples - samples.mean()
    samples *= _INT16_PEAK / (np.abs(samples).max() or 1)
    return {"samples": _encode_array(np.rint(samples), "<i2"), "rate": float(rate)}
