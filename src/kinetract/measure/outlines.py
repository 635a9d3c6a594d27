"""Constriction degrees at named places of articulation, from real-time MRI outlines."""

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.contours import Contours
from ..data.errors import InputError
from ..geometry.polylines import project_onto_polyline

# A part of the USC template, with the start and end of a segment as fractions of its points.
type _Segment = tuple[str, float, float]
CONSTRICTION_SEGMENTS: dict[str, tuple[_Segment, _Segment]] = {
    "lips": (("lower_lip", 0, 1), ("upper_lip", 0, 1)),
    "alveolar": (("tongue", 12 / 19, 18 / 19), ("palate", 0, 3 / 9)),
    "palatal": (("tongue", 0, 1), ("palate", 4 / 9, 1)),
    "velar": (("tongue", 0, 1), ("velum", 0, 6 / 14)),
    "pharyngeal": (("tongue", 0, 6 / 19), ("pharynx", 13 / 29, 21 / 29)),
    "velum": (("velum", 6 / 14, 13 / 14), ("pharynx", 15 / 29, 1)),
}
# For each articulator: its template parts and its number of factors.
_ARTICULATORS = {
    "jaw": (("jaw", "chin"), 1),
    "tongue": (("tongue",), 8),
    "lips": (("lower_lip", "upper_lip"), 4),
    "velum": (("velum",), 3),
}
_MAX_OVERLAP_FRACTION = 0.1


def get_outline_parts(outlines: Contours) -> dict[str, Array]:
    """Return all parts of the outlines, including the tongue, without NaN padding.

    Parameters
    ----------
    outlines : Contours
        Outlines in the USC template.

    Returns
    -------
    dict of str to ndarray of shape (n_frames, n_points, 2)
        Points by part name.
    """
    parts = {"tongue": outlines.points, **outlines.parts}
    required_parts = {
        segment[0] for place in CONSTRICTION_SEGMENTS.values() for segment in place
    } | {
        "jaw",
        "chin",
    }
    if missing_parts := sorted(required_parts - parts.keys()):
        raise InputError(
            f"{outlines.source}: has no outline of the {', '.join(missing_parts)}; constrictions "
            "require sensor recordings or complete real-time MRI outlines",
            parameter="outlines",
            value=missing_parts,
        )
    return {name: part[:, np.isfinite(part).any(axis=(0, 2))] for name, part in parts.items()}


def get_opposing_outlines(parts: dict[str, Array], place: str) -> list[Array]:
    """Return the two outline segments that form a constriction.

    Parameters
    ----------
    parts : dict of str to ndarray of shape (n_frames, n_points, 2)
        The result of `get_outline_parts`.
    place : str
        A place of articulation, as a key of this module's table of segments.

    Returns
    -------
    list of two ndarrays of shape (n_frames, n_segment_points, 2)
        The articulator's segment and the opposing segment.
    """
    lines = []
    for name, start, end in CONSTRICTION_SEGMENTS[place]:
        last_index = parts[name].shape[1] - 1
        lines.append(parts[name][:, round(start * last_index) : round(end * last_index) + 1])
    return lines


def outline_constrictions(outlines: Contours) -> pd.DataFrame:
    """Measure the constriction degree at six places of articulation.

    The degree is the minimum distance between two outline segments or, where they cross, the
    negative depth of their overlap.

    Parameters
    ----------
    outlines : Contours
        Real-time MRI outlines in the USC template.

    Returns
    -------
    DataFrame
        One row per frame, with columns `lips`, `alveolar`, `palatal`, `velar`, `pharyngeal` and
        `velum`, in the unit of `outlines`. NaN where a segment has a missing point, or the overlap
        exceeds a tenth of the tongue length, which indicates a tracking failure.

    Examples
    --------
    >>> line = np.array([[[x, 0.0] for x in range(20)]])
    >>> heights = dict(jaw=-9, chin=-12, lower_lip=0, upper_lip=3, palate=5, velum=6, pharynx=8)
    >>> parts = {name: line + [0, height] for name, height in heights.items()}
    >>> outline_constrictions(Contours(line, parts=parts))[["lips", "palatal", "velum"]]
       lips  palatal  velum
    0   3.0      5.0    2.0
    """
    parts = get_outline_parts(outlines)
    distances = pd.DataFrame(
        {
            place: compute_signed_distance(*get_opposing_outlines(parts, place))
            for place in CONSTRICTION_SEGMENTS
        }
    )
    tongue_lengths = pd.Series(np.linalg.norm(np.diff(parts["tongue"], axis=1), axis=2).sum(axis=1))
    return distances.mask(distances < -_MAX_OVERLAP_FRACTION * tongue_lengths.median())


def compute_outline_factors(outlines: Contours) -> pd.DataFrame:
    """Fit `ArticulatorFactors` to the outlines and return their scores.

    Parameters
    ----------
    outlines : Contours
        Outlines in the USC template.

    Returns
    -------
    DataFrame of shape (n_frames, 16)
        Factors of the jaw (1), tongue (8), lips (4) and velum (3), in the unit of `outlines`.
    """
    from .factors import ArticulatorFactors

    parts, blocks, columns, column_offset = get_outline_parts(outlines), [], {}, 0
    for articulator, (names, _) in _ARTICULATORS.items():
        points = np.concatenate([parts[name] for name in names], axis=1)
        blocks.append(points.reshape(len(points), -1))
        columns[articulator] = list(
            range(column_offset, column_offset := column_offset + blocks[-1].shape[1])
        )
    counts = {articulator: count for articulator, (_, count) in _ARTICULATORS.items()}
    factors = ArticulatorFactors(parts=columns, counts=counts).set_output(transform="pandas")
    return factors.fit_transform(np.hstack(blocks))


def compute_signed_distance(first_lines: Array, second_lines: Array) -> Array:
    """Compute the minimum distance between pairs of polylines.

    Parameters
    ----------
    first_lines, second_lines : ndarray of shape (n_frames, n_points, 2)
        The polylines; their numbers of points may differ.

    Returns
    -------
    ndarray of shape (n_frames,)
        The distance, or the negative overlap depth where they cross. NaN if a point is missing.

    Examples
    --------
    >>> floor, tip = [[[0.0, 0.0], [9.0, 0.0]]] * 2, np.array([[2, 5], [4, 1], [6, 5.0]])
    >>> compute_signed_distance(np.array(floor), np.array([tip, tip - [0, 3]]))
    array([ 1., -2.])
    """
    import shapely

    distances = np.full(len(first_lines), np.nan)
    is_complete = np.isfinite(first_lines).all(axis=(1, 2)) & np.isfinite(second_lines).all(
        axis=(1, 2)
    )
    if not is_complete.any():
        return distances
    first_lines, second_lines = first_lines[is_complete], second_lines[is_complete]
    lines = shapely.linestrings(first_lines), shapely.linestrings(second_lines)
    signed_distances = shapely.distance(*lines)
    is_crossing = signed_distances == 0
    depth = np.maximum(
        *(
            _compute_penetration_depth(points[is_crossing], line[is_crossing])
            for points, line in ((first_lines, second_lines), (second_lines, first_lines))
        )
    )
    signed_distances[is_crossing] -= depth
    distances[is_complete] = signed_distances
    return distances


def _compute_penetration_depth(points: Array, line: Array) -> Array:
    """Return the maximum depth of `points` behind `line`, whose front has the most points."""
    projection = project_onto_polyline(points, line)
    front_sign = np.sign(np.sign(projection.distance).sum(axis=1, keepdims=True))
    return np.where(projection.endpoint_side == 0, -front_sign * projection.distance, 0).max(
        axis=1, initial=0
    )
