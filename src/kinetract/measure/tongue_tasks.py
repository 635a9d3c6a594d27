"""Tongue constrictions of one speaker, from sensor positions or reconstructed contours."""

from copy import copy
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.sensors import Sensors
from .measurement import Session, add_problem
from .tracking import has_data
from .walls import constrictions, tract_wall, wall_distances

if TYPE_CHECKING:
    from ..tongue import FleshModel

BODY_SENSOR_NAMES = {"tb", "tm", "td", "tr", "tmid", "tback", "t2", "t3", "t4", "t5", "t6"}
BODY_SENSOR_NAMES |= {f"tongue{part}" for part in ("mid", "body", "dorsum", "back", "rear")}
# Behind the last sensor, the search covers the contour while its standard deviation is below this
# limit. It continues further only to reach the minimum of a distance that is still decreasing.
_MAX_EXTRAPOLATION_STD_MM, _CONTACT_TOLERANCE_MM = 3.0, 0.1
# A pharynx trace often ends above the narrowest point, where the wall is nearly straight.
_PHARYNX_EXTENSION_MM = 20.0
UNCERTAINTY_COLUMNS = ["TBCD_std", "extrapolated"]


def compute_tongue_tasks(
    all_frames: Sensors,
    points: Array,
    contour: FleshModel | None,
    session: Session,
    problems: np.ndarray,
) -> pd.DataFrame:
    """Compute the tongue tip and tongue body constrictions.

    Parameters
    ----------
    all_frames : Sensors
        The speaker's concatenated recordings.
    points : ndarray of shape (n_rows, n_sensors, 2)
        Positions in mm at the measurement times, in the sensor order of `all_frames`.
    contour : FleshModel or None
        Unfitted model that reconstructs contours. None measures from the sensors directly.
    session : Session
        Provides the tongue sensors and wall traces, and receives notes.
    problems : ndarray of object, shape (n_rows,)
        Updated in place where a constriction is undefined.

    Returns
    -------
    DataFrame
        The columns of `constrictions`, plus `TBCD_std` and `extrapolated` with `contour`. Empty if
        there is no palate trace or no tongue data.
    """
    names, palate, pharynx = session.tongue, session.palate, session.pharynx
    if not names or palate is None or not (is_active := has_data(all_frames, names)).any():
        remedy = "give `palate`" if palate is None else "name the sensors in `tongue`"
        session.notes.append(f"No tongue constrictions: {remedy}")
        return pd.DataFrame()
    tip_count = int(is_active[0] and normalize_name(names[0]) not in BODY_SENSOR_NAMES)
    tongue = points[:, list(map(all_frames.index, names))]
    is_observed = np.asarray(np.isfinite(tongue[:, is_active]).all(axis=2))
    sensor_list = ", ".join(compress(names, is_active))
    wall = "the estimated palate" if session.is_palate_estimated else "the palate"
    wall += " alone" if pharynx is None else " joined to the pharynx wall"
    if contour is None:
        session.notes.append(f"Constrictions are from {sensor_list} to {wall}")
        table = constrictions(tongue[:, is_active], palate, pharynx, tip_points=tip_count)
    else:
        session.notes.append(
            f"Constrictions are from the contour through {sensor_list} to {wall}"
            + ", with assumed sensor placement (see `distances`)" * (contour.distances is None)
        )
        # Incomplete rows are excluded, because the model would impute the missing sensor.
        is_incomplete = ~is_observed.all(axis=1)
        tongue[is_incomplete], is_observed[is_incomplete] = np.nan, False
        session.from_contour = True
        table = _compute_contour_constrictions(
            all_frames.select(names), tongue, contour, (palate, pharynx), tip_count
        )
        if extrapolated_count := table["extrapolated"].sum():
            session.notes.append(
                f"In {extrapolated_count:,} rows TBCD lies behind the last sensor, "
                "where the contour is "
                "extrapolated; TBCD_std is its uncertainty"
            )
    for degree, location, other_region, required_mask in (
        ("TTCD", "TTCL", "body", is_observed[:, :tip_count]),
        ("TBCD", "TBCL", "tip", is_observed[:, tip_count:]),
    ):
        if degree in table:
            has_degree, has_location = table[[degree, location]].notna().to_numpy().T
            add_problem(problems, required_mask.all(axis=1) & ~has_degree, f"{degree} undefined")
            reason = f"{location} undefined (narrower toward the {other_region})"
            add_problem(problems, has_degree & ~has_location, reason)
    if pharynx is None and "TBCD" in table:
        session.notes.append("Back vowels are constricted behind the palate, and require `pharynx`")
    return table


def _compute_contour_constrictions(
    sensors: Sensors,
    tongue: Array,
    contour: FleshModel,
    walls: tuple[Array, Array | None],
    tip_count: int,
) -> pd.DataFrame:
    """Measure constrictions on contours reconstructed from the `tongue` positions.

    The body region starts at the first body sensor. The tip region ends midway between the first
    two sensors, or follows a decreasing distance from there up to the body region. A location is
    NaN where the distance still decreases into the other region.
    """
    model = copy(contour).fit(sensors, palate=walls[0], pharynx=walls[1])
    estimate = model.details(replace(sensors, points=tongue, labels=pd.DataFrame(), head=None))
    contours, sensor_indices = estimate.points, model.sensor_points_
    if len(sensor_indices) <= tip_count:
        raise InputError(
            f"{sensors.source}: contour reconstruction requires a sensor behind the tip; omit "
            "`contour`",
            parameter="contour",
            value=contour,
        )
    sample_std = model.details(sensors[:: 1 + len(sensors) // 500]).std_across
    is_uncertain = (np.nanmedian(sample_std, axis=0) > _MAX_EXTRAPOLATION_STD_MM) & (
        np.arange(sample_std.shape[1]) > sensor_indices[-1]
    )
    body_start = sensor_indices[tip_count]
    tip_end = body_start if tip_count else 0
    body_end = np.append(is_uncertain, True).argmax()
    if walls[1] is not None:
        walls = walls[0], _extend_pharynx(walls[0], walls[1])
    distances = np.nan_to_num(wall_distances(contours, *walls), nan=np.inf)
    constriction_offsets, is_minimum = _find_distance_minima(
        distances[:, body_start:], int(body_end - body_start)
    )
    constriction_indices = body_start + constriction_offsets
    tip_indices = np.zeros(len(contours), dtype=int)
    if tip_end:
        midpoint = (sensor_indices[0] + sensor_indices[1]) // 2
        tip_indices = _find_distance_minima(distances[:, : tip_end + 1], midpoint + 1)[0]
        tip_indices = tip_indices.clip(midpoint)
    # Repeating each region's last searched point gives all rows the same number of points.
    point_indices = np.c_[
        np.minimum(np.arange(tip_end), tip_indices[:, None]),
        np.minimum(
            np.arange(body_start, contours.shape[1]),
            np.maximum(constriction_indices, body_end - 1)[:, None],
        ),
    ]
    table = constrictions(
        np.take_along_axis(contours, point_indices[..., None], axis=1), *walls, tip_points=tip_end
    )
    # An extrapolated contour that was clipped at the wall is not evidence of a closure.
    is_artifact = ~is_minimum | (table["TBCD"] < _CONTACT_TOLERANCE_MM)
    table.loc[(constriction_indices > sensor_indices[-1]) & is_artifact, ["TBCD", "TBCL"]] = np.nan
    if body_start:
        is_closer_in_front = distances[:, body_start - 1] < distances[:, body_start]
        table.loc[(constriction_offsets == 0) & is_closer_in_front, "TBCL"] = np.nan
    if tip_end:
        table.loc[tip_indices == tip_end, "TTCL"] = np.nan
    is_defined = table["TBCD"].notna()
    table["TBCD_std"] = np.where(
        is_defined, estimate.std_across[table.index, constriction_indices], np.nan
    )
    table["extrapolated"] = pd.Series(
        constriction_indices > sensor_indices[-1], dtype="boolean"
    ).where(is_defined)
    return table


def _extend_pharynx(palate: Array, pharynx: Array) -> Array:
    """Continue the `pharynx` trace downward, in the direction of its lowest part."""
    trace = tract_wall(palate, pharynx)[len(tract_wall(palate)) :]
    offsets = trace[-1] - trace
    direction = offsets[
        np.abs(np.linalg.norm(offsets[:-1], axis=1) - _PHARYNX_EXTENSION_MM).argmin()
    ]
    return np.vstack([trace, trace[-1] + _PHARYNX_EXTENSION_MM * direction / np.hypot(*direction)])


def _find_distance_minima(distances: Array, search_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the least of each row's first `search_count` distances, and descend from there.

    Returns the column indices, and whether each is a true minimum: one that a finite distance
    follows, rather than the end of the contour or of the wall.
    """
    padded = np.pad(distances, [(0, 0), (0, 1)], constant_values=np.inf)
    start_indices = distances[:, :search_count].argmin(axis=1)
    is_stop = (padded[:, 1:] >= distances) & (
        np.arange(distances.shape[1]) >= start_indices[:, None]
    )
    indices = is_stop.argmax(axis=1)
    return indices, np.isfinite(padded[np.arange(len(padded)), indices + 1])
