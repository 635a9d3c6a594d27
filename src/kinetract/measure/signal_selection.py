"""Named gesture signals: a sensor, one of its coordinates, or the distance between two sensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.sensors import Sensors
from .anatomy import find_lip_sensors, tongue_sensors
from .phone_articulators import BODY, DORSUM, LIPS, TIP
from .tongue_tasks import BODY_SENSOR_NAMES

LIP_APERTURE = "LA"
_COORDINATES = {"x": "position to the front", "y": "height"}


@dataclass(frozen=True)
class Signal:
    """The definition of a signal.

    Attributes
    ----------
    name : str
        The value of the `signal` column.
    sensors : tuple of str
        One sensor, or two for their distance.
    coordinate : {"x", "y"} or None
        The only coordinate to use.
    has_minimum : bool
        Whether the constriction is at the minimum of the values, rather than at the maximum.
    """

    name: str
    sensors: tuple[str, ...]
    coordinate: str | None = None
    has_minimum: bool = False

    @property
    def description(self) -> str:
        """The quantity that `compute_values` returns, for axis labels."""
        if len(self.sensors) == 2:
            return "Lip aperture" if self.name == LIP_APERTURE else f"{self.name} distance"
        return f"{self.sensors[0]} {_COORDINATES[self.coordinate or 'y']}"

    def compute_values(self, points: Array) -> Array:
        """Compute the distance, the coordinate or the height.

        Parameters
        ----------
        points : ndarray of shape (n_frames, len(sensors), n_dimensions)
            Positions in mm. They must be midsagittal, except for a distance.

        Returns
        -------
        ndarray of shape (n_frames,)
            Values in mm.
        """
        if len(self.sensors) == 2:
            return np.linalg.norm(points[:, 0] - points[:, 1], axis=1)
        return points[:, 0, int(self.coordinate != "x")]


def select_default_signals(
    sensors: Sensors, tongue: Sequence[str], lips: Sequence[str]
) -> dict[str, Signal]:
    """Assign a signal to each articulator that has sensors.

    Parameters
    ----------
    sensors : Sensors
        Midsagittal frames of one speaker.
    tongue, lips : sequence of str
        The tongue sensors, tip first, and the upper and lower lip; empty for conventional names.

    Returns
    -------
    dict of str to Signal
        By articulator, as named in `classify_phones`.
    """
    signals = {}
    if lips := find_lip_sensors(sensors, lips):
        signals[LIPS] = Signal(LIP_APERTURE, tuple(lips), has_minimum=True)
    names = tongue_sensors(sensors, tongue)
    if names and normalize_name(names[0]) not in BODY_SENSOR_NAMES:
        signals[TIP] = Signal(names[0], (names.pop(0),))
    if names:
        # A fourth sensor, such as the microbeam's T4, lies behind the velar constriction.
        dorsum = names[:2][-1]
        signals |= {BODY: Signal(names[0], (names[0],)), DORSUM: Signal(dorsum, (dorsum,))}
    return signals


def parse_signal(text: str, sensors: Sensors, lip_signal: Signal | None) -> Signal:
    """Interpret the name of a signal.

    Parameters
    ----------
    text : str
        A sensor ("TT"), a coordinate at its maximum ("TTx") or minimum ("-TTx"), the distance
        between two sensors ("UL-LL"), or "LA".
    sensors : Sensors
        Provides the sensor names.
    lip_signal : Signal or None
        The meaning of "LA".

    Returns
    -------
    Signal
        The signal, with the recording's spelling of each name.
    """
    names = {normalize_name(name): name for name in sensors.names}
    has_minimum, key = text.strip().startswith("-"), normalize_name(text)
    if key in names and not has_minimum:
        return Signal(names[key], (names[key],))
    if key[:-1] in names and key[-1] in _COORDINATES:
        name = names[key[:-1]]
        return Signal("-" * has_minimum + name + key[-1], (name,), key[-1], has_minimum)
    if key == normalize_name(LIP_APERTURE) and lip_signal and not has_minimum:
        return lip_signal
    keys = [normalize_name(part) for part in text.split("-")]
    if len(keys) == len(set(keys) & names.keys()) == 2:
        pair = tuple(names[part] for part in keys)
        return Signal("-".join(pair), pair, has_minimum=True)
    raise InputError(
        f"{sensors.source}: `signal` must be a sensor (A), a coordinate (Ax, Ay, -Ax, -Ay), a "
        f"distance (A-B) or LA with known lip sensors, got {text!r}; the sensors are "
        f"{', '.join(sensors.names)}",
        parameter="signal",
        value=text,
    )
