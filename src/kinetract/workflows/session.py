"""Reading and midsagittal preprocessing of an articulography session."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..data.sensors import Sensors
from ..io.files import File, PathLike, Paths
from ..io.sensors import is_trace, read_recordings, read_sensors
from ..io.sensors.traces import convert_trace_to_mm, read_stored_trace
from ..measure.sagittal import midsagittal
from ..measure.smoothing import smooth


def read_session(
    paths: Paths,
    *,
    format: str | None = None,
    rate: float | None = None,
    scale: float | None = None,
    names: Mapping[str, str] | Sequence[str] = (),
    axes: Sequence[str] | None = None,
    reference: Sequence[str] = (),
    bite_plate: PathLike | None = None,
    bite_sensors: Mapping[str, str] | None = None,
    low_pass: float | None = None,
    palate: PathLike | None = None,
    palate_sensor: str | None = None,
    pharynx: PathLike | None = None,
    stored: bool = False,
) -> list[Sensors]:
    """Read sensor files and preprocess them with `measure.midsagittal`.

    Parameters
    ----------
    paths : path or list of paths
        Sensor files or directories.
    format, rate, scale : optional
        File format, frame rate in Hz, and mm per stored unit, as in `read_sensors`.
    names, axes, reference, bite_sensors, low_pass, palate_sensor : optional
        As in `measure.midsagittal`.
    bite_plate, palate, pharynx : path-like, optional
        Files with the bite plate recording, the palate trace or sweep, and the pharynx trace.
    stored : bool, default False
        Keep the stored axes, unless another argument requires the midsagittal plane.

    Returns
    -------
    list of Sensors
        One element per file.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("tip.csv").write_text("time,TT_x,TT_y\\n0,14,3\\n0.01,15,4\\n")
    >>> read_session("tip.csv", axes=["back", "up"])[0].points[:, 0].tolist()
    [[-14.0, 3.0], [-15.0, 4.0]]
    """
    calibration_paths = [path for path in (bite_plate, palate, pharynx) if path is not None]
    recordings = read_recordings(
        paths, rate=rate, format=format, scale=scale, excluded_paths=calibration_paths
    )
    sweep = None
    if palate is not None and not is_trace(File(palate)):
        sweep, palate = read_sensors(palate, format=format, scale=scale), None
    recordings = [_attach_traces(recording, palate, pharynx, scale) for recording in recordings]
    if stored and not (axes or reference or bite_plate or bite_sensors or sweep or palate_sensor):
        recordings = [recording.rename(names) for recording in recordings]
        return (
            recordings
            if low_pass is None
            else [smooth(recording, low_pass) for recording in recordings]
        )
    return midsagittal(
        recordings,
        names=names,
        axes=axes,
        reference=reference,
        bite_plate=read_sensors(bite_plate, format=format, scale=scale) if bite_plate else None,
        bite_sensors=bite_sensors,
        low_pass=low_pass,
        palate=sweep,
        palate_sensor=palate_sensor,
        _owns_points=True,
    )


def _attach_traces(
    recording: Sensors, palate: PathLike | None, pharynx: PathLike | None, scale: float | None
) -> Sensors:
    """Return `recording` with the traces read from the `palate` and `pharynx` files."""
    traces: dict[str, Any] = {}
    for name, path in (("palate", palate), ("pharynx", pharynx)):
        if path is not None:
            points, has_unit = read_stored_trace(File(path), recording.source, name[:3])
            # The recordings have already used `scale`, so a trace may state its own unit.
            traces[name] = convert_trace_to_mm(points, None if has_unit else scale, str(path))
    return replace(recording, **traces) if traces else recording
