"""Identification of articulators from sensor names, and checks of axes and units."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.formatting import format_list
from ..data.names import normalize_name
from ..data.sensors import Sensors

# Laboratories disagree on whether TB or TD is more posterior, so sensors are ordered by position.
# TL is excluded: it denotes the blade in some laboratories and a lateral sensor in others.
_TONGUE_NAMES = {"tt", "tb", "tm", "td", "tr", "ttip", "tmid", "tback"}
_TONGUE_NAMES |= {f"t{number}" for number in range(1, 7)}
_TONGUE_NAMES |= {
    f"tongue{part}" for part in ("tip", "blade", "mid", "body", "dorsum", "back", "rear")
}
_UPPER_LIP_NAMES, _LOWER_LIP_NAMES = {"ul", "ulip", "upperlip"}, {"ll", "llip", "lowerlip"}
TIP_NAMES = {"tt", "ttip", "tonguetip"}
_TONGUE_RANKS = {"t1": 0, "tongueblade": 1, "tm": 1, "tmid": 1, "tonguemid": 1}
_TONGUE_RANKS |= dict.fromkeys(("td", "tonguedorsum"), 3)
_TONGUE_RANKS |= dict.fromkeys(("tr", "tback", "tongueback", "tonguerear"), 4)
_MAX_TILT_DEGREES = 20.0
# Lip sensors are 15 to 45 mm apart, and adjacent tongue sensors 10 to 35 mm. These bounds separate
# millimetres from centimetres and from tenths of a millimetre.
_MIN_SPACING_MM, _MAX_SPACING_MM = 4.8, 175.0
_MIN_NEIGHBOR_DISTANCE_MM, _MIN_SPAN_MM, _MAX_COORDINATE_MM = 3.5, 12.0, 1000.0
# The vertical axis must exceed the lateral one by this factor, in lip separation or in movement.
_MIN_AXIS_RATIO = 1.5
_MAX_SAMPLE_FRAMES, _MAX_SAMPLE_SENSORS = 128, 500
_MAX_MEDIAN_FRAMES = 2000


def compute_median_positions(sensors: Sensors) -> dict[str, Array]:
    """Compute the median position of each sensor, from at most 2000 evenly spaced frames.

    Parameters
    ----------
    sensors : Sensors
        The recording.

    Returns
    -------
    dict of str to ndarray of shape (n_dimensions,)
        Position by sensor name, in the recording's unit. Sensors without data are omitted.
    """
    points = sensors.points
    if 0 < len(points) < _MAX_MEDIAN_FRAMES:
        medians = compute_median(points)
    else:
        medians = np.full(points.shape[1:], np.nan)
        # A sensor with few positions could be absent from a common sample of frames.
        for index, trajectory in enumerate(points.swapaxes(0, 1)):
            if len(rows := np.flatnonzero(np.isfinite(trajectory[:, 0]))):
                sample = trajectory[rows[:: 1 + len(rows) // _MAX_MEDIAN_FRAMES]]
                medians[index] = compute_median(sample)
    has_data = np.isfinite(medians[:, 0])
    return dict(compress(zip(sensors.names, medians, strict=True), has_data))


def compute_median(values: Array) -> Array:
    """Compute the median over axis 0, ignoring NaN, faster than `np.nanmedian` on short arrays.

    Parameters
    ----------
    values : ndarray of shape (n_rows, ...)
        At least one row.

    Returns
    -------
    ndarray of shape (...)
        NaN, without a warning, for a column that has no value.
    """
    ordered = np.sort(values.reshape(len(values), -1), axis=0)
    counts, columns = np.count_nonzero(~np.isnan(ordered), axis=0), np.arange(ordered.shape[1])
    medians = (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2
    return medians.reshape(values.shape[1:])


def find_lip_sensors(sensors: Sensors, lips: Sequence[str] = ()) -> list[str]:
    """Find the lip sensors by their conventional names, such as UL and LL.

    Parameters
    ----------
    sensors : Sensors
        The recording.
    lips : sequence of str, optional
        The requested upper and lower lip sensors, which are validated and replace the search.

    Returns
    -------
    list of str
        The names of the upper and lower lip sensors; empty unless both are found.
    """
    if lips:
        if len(lips) != 2 or len(set(map(normalize_name, lips))) != 2:
            raise InputError(
                "`lips` must name two sensors, the upper and the lower lip, got "
                f"{format_list(lips)}",
                parameter="lips",
                value=lips,
            )
        return [sensors.names[sensors.index(name)] for name in lips]
    matches = [
        name
        for lip_names in (_UPPER_LIP_NAMES, _LOWER_LIP_NAMES)
        for name in sensors.names
        if normalize_name(name) in lip_names
    ]
    return matches if len(matches) == 2 else []


def tongue_sensors(sensors: Sensors, names: Sequence[str] | None = None) -> list[str]:
    """Return the names of the tongue sensors, tip first.

    Parameters
    ----------
    sensors : Sensors
        A midsagittal recording.
    names : sequence of str, optional
        The tongue sensors, whose order is then validated. By default, the sensors with a
        conventional name (T1 to T6, TT, TB, TM, TD, TR, TongueTip and similar).

    Returns
    -------
    list of str
        Sensor names, from front to back.

    Examples
    --------
    >>> points = [[[-45.0, 9.0], [15.0, 12.0], [-15.0, 2.0]]]
    >>> tongue_sensors(Sensors(points, ("TD", "UL", "TT")))
    ['TT', 'TD']
    """
    medians = compute_median_positions(sensors)
    if not names:
        matches = [name for name in sensors.names if normalize_name(name) in _TONGUE_NAMES]
        # A sensor without data keeps the index that its name implies; position orders the others.
        ordered = iter(sorted(filter(medians.__contains__, matches), key=lambda n: -medians[n][0]))
        matches.sort(key=_get_name_sort_key)
        return [next(ordered) if name in medians else name for name in matches]
    matches = list(sensors.select(names).names)
    x_positions = [medians[name][0] for name in matches if name in medians]
    if len(x_positions) > 1 and x_positions[0] < x_positions[-1]:
        raise InputError(
            f"{sensors.source}: {matches[0]} is behind {matches[-1]}; list the tongue sensors tip "
            "first, and check `axes`",
            parameter="names",
            value=names,
        )
    return matches


def _get_name_sort_key(name: str) -> tuple[int, str]:
    """Sort tongue sensors in the most common front-to-back order of their names."""
    key = normalize_name(name)
    return (0 if key in TIP_NAMES else _TONGUE_RANKS.get(key, 2)), key


def validate_axes(sensors: Sensors) -> None:
    """Raise `InputError` if the positions of the named articulators contradict the axes.

    Parameters
    ----------
    sensors : Sensors
        A recording with axes (front, left, up) or (front, up).
    """
    medians = compute_median_positions(sensors)
    tongue_positions = [
        position for name, position in medians.items() if normalize_name(name) in _TONGUE_NAMES
    ]
    lip_positions = [medians[name] for name in find_lip_sensors(sensors) if name in medians]
    tip_positions = [medians[name] for name in medians if normalize_name(name) in TIP_NAMES]
    reason = None
    if len(lip_positions) == 2 and lip_positions[0][-1] < lip_positions[1][-1]:
        reason = "the upper lip is below the lower lip"
    elif (
        lip_positions
        and tongue_positions
        and np.mean(lip_positions, axis=0)[0] < np.mean(tongue_positions, axis=0)[0]
    ):
        reason = "the lips are behind the tongue"
    elif (
        sensors.points.shape[2] == 3
        and (tilt := _compute_tilt_angle(tongue_positions + lip_positions)) > _MAX_TILT_DEGREES
    ):
        reason = f"the midline sensors are {tilt:.0f}° out of the sagittal plane"
    elif len(lip_positions) == 2 and not _is_vertical(lip_positions[0] - lip_positions[1]):
        reason = "the upper lip is beside the lower lip, not above it"
    elif (
        tip_positions
        and len(tongue_positions) > 1
        and (tip_positions[0][0] < np.median(tongue_positions, axis=0)[0])
    ):
        reason = "the tongue tip is behind the other tongue sensors"
    elif len(tongue_positions) > 1 and (
        (extent := np.ptp(tongue_positions, axis=0))[-1] > 2 * extent[0]
    ):
        reason = "the tongue sensors are above one another"
    if reason:
        raise InputError(
            f"{sensors.source}: {reason}; check `axes` and the sensor names, or pass `bite_plate`",
            parameter="axes",
        )


def _is_vertical(difference: Array) -> bool:
    """Test whether the last component of a vector is its largest."""
    return bool(difference[-1] >= np.abs(difference[:-1]).max())


def _compute_tilt_angle(midline: list[Array]) -> float:
    """Return the angle in degrees between the points' principal axis and the sagittal plane."""
    if len(midline) < 3:
        return 0.0
    principal_axis = np.linalg.svd(midline - np.mean(midline, axis=0))[2][0]
    return float(np.degrees(np.arcsin(min(abs(principal_axis[1]), 1.0))))


def _sample_positions(points: Array) -> tuple[Array, Array]:
    """Return the median and interquartile range of each sensor in a sample of the frames."""
    sample = np.sort(points[:: 1 + len(points) // _MAX_SAMPLE_FRAMES], axis=0)
    # NaN sorts last, so the quartiles of the observed frames are indexed by their count.
    counts = np.isfinite(sample[..., 0]).sum(axis=0)
    lower, median, upper = sample[counts * np.arange(1, 4)[:, None] // 4, np.arange(len(counts))]
    return median, upper - lower


def _select_named(values: Array, names: Sequence[str], keys: set[str]) -> Array:
    """Return the finite rows of `values` whose sensor has one of the normalized names `keys`."""
    rows = values[[index for index, name in enumerate(names) if normalize_name(name) in keys]]
    return rows[np.isfinite(rows[:, 0])]


def _measure_spacings(medians: Array, names: Sequence[str]) -> dict[str, float]:
    """Return the nonzero distances between the lips, and between adjacent tongue sensors."""
    lips = _select_named(medians, names, _UPPER_LIP_NAMES | _LOWER_LIP_NAMES)
    tongue = _select_named(medians, names, _TONGUE_NAMES)
    spacings = {
        part: float(np.linalg.norm(positions.max(axis=0) - positions.min(axis=0)))
        / (len(positions) - 1)
        for part, positions in (("lip", lips), ("tongue", tongue))
        if len(positions) > 1
    }
    return {part: spacing for part, spacing in spacings.items() if spacing}


def _is_wrong_scale(spacings: dict[str, float]) -> bool:
    """Test whether there are spacings, and all of them are too small or too large for mm."""
    return bool(spacings) and not any(
        _MIN_SPACING_MM < spacing < _MAX_SPACING_MM for spacing in spacings.values()
    )


def is_plausible_in_mm(points: Array, names: Sequence[str]) -> bool:
    """Test whether positions without a unit are as far apart as sensors on a head, in mm.

    Parameters
    ----------
    points : ndarray of shape (n_frames, n_sensors, 2 or 3)
        Positions; NaN where missing.
    names : sequence of str
        Sensor names. The lips and tongue decide if they have conventional names, and otherwise the
        distances between all sensors.

    Returns
    -------
    bool
        False if the positions contradict millimetres.
    """
    medians = _sample_positions(points)[0]
    observed = medians[np.isfinite(medians[:, 0])][:_MAX_SAMPLE_SENSORS]
    if len(observed) and np.abs(observed).max() >= _MAX_COORDINATE_MM:
        return False
    if spacings := _measure_spacings(medians, names):
        return not _is_wrong_scale(spacings)
    distances = np.linalg.norm(observed[:, None] - observed, axis=2)
    if len(observed) < 3:
        return len(observed) < 2 or bool(distances.max() > _MIN_SPACING_MM)
    # Reference sensors on the head widen the span, but not the distance to the nearest neighbor.
    neighbor_distances = np.sort(np.where(distances > 0, distances, np.inf).min(axis=1))
    return bool(
        distances.max() >= _MIN_SPAN_MM
        and neighbor_distances[(len(observed) - 1) // 2] > _MIN_NEIGHBOR_DISTANCE_MM
    )


def validate_scale(sensors: Sensors) -> None:
    """Raise `InputError` if the distances between the named articulators contradict millimetres.

    Parameters
    ----------
    sensors : Sensors
        A recording whose unit is stated as mm.
    """
    spacings = (
        _measure_spacings(_sample_positions(sensors.points)[0], sensors.names)
        if len(sensors)
        else {}
    )
    if _is_wrong_scale(spacings):
        part, spacing = spacings.popitem()
        raise InputError(
            f"{sensors.source}: adjacent {part} sensors are {spacing:.3g} mm apart, where 10 to 45 "
            "is usual; check the unit, `scale` and the sensor names",
            parameter="scale",
        )


def find_vertical_axis(points: Array, names: Sequence[str]) -> int | None:
    """Determine whether the second or the third axis is vertical, when the first points forward.

    Parameters
    ----------
    points : ndarray of shape (n_frames, n_sensors, 3)
        Positions; NaN where missing.
    names : sequence of str
        Sensor names.

    Returns
    -------
    {1, 2} or None
        The axis that separates the lips or, without lip sensors, along which the sensors move
        more. None if neither axis dominates.
    """
    medians, ranges = _sample_positions(points)
    lips = _select_named(medians, names, _UPPER_LIP_NAMES | _LOWER_LIP_NAMES)
    extents = np.abs(lips[0] - lips[1]) if len(lips) == 2 else np.nansum(ranges, axis=0)
    for axis, other_axis in ((1, 2), (2, 1)):
        if extents[axis] > _MIN_AXIS_RATIO * extents[other_axis]:
            return axis
    return None
