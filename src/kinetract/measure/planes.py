"""Transforms from the stored axes to the anatomical axes (front, left, up)."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors
from ..geometry.transform import Transform

_DIRECTIONS = {
    "front": (1, 0, 0),
    "back": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "up": (0, 0, 1),
    "down": (0, 0, -1),
}
_PLATE_LAYOUTS = ({"front", "back"}, {"front", "back", "side"}, {"front", "left", "right"})
# Below these distances, sensor noise would determine the plane.
_MIN_SPAN_MM = 5.0
_MIN_HEIGHT_MM = 10.0
_MAX_DISPLACEMENT_MM = 3.0
_MAX_ASYMMETRY_MM = 30.0


def build_axis_transform(axes: Sequence[str], dimension_count: int, source: str) -> Transform:
    """Build the transform from the stored axes to (front, left, up), or (front, up) in 2D.

    Parameters
    ----------
    axes : sequence of str
        Direction of each stored axis: front, back, left, right, up or down.
    dimension_count : {2, 3}
        Dimensionality of the data.
    source : str
        File name for error messages.

    Returns
    -------
    Transform
        A signed permutation of the axes.
    """
    directions = [direction.strip().lower() for direction in axes]
    if len(directions) == dimension_count and set(directions) <= _DIRECTIONS.keys():
        matrix = np.array([_DIRECTIONS[direction] for direction in directions], dtype=np.float64).T
        matrix = matrix if dimension_count == 3 else matrix[::2]
        if np.linalg.det(matrix):
            return Transform(matrix, np.zeros(dimension_count))
    example = ["front", "left", "up"] if dimension_count == 3 else ["front", "up"]
    raise InputError(
        f"{source}: `axes` must give {dimension_count} independent directions (front or back, "
        f"left or right, up or down), as in `axes={example}`, got {', '.join(axes)}",
        parameter="axes",
        value=axes,
    )


def fit_bite_plate_transform(
    plate: Sensors, roles: Mapping[str, str], reference_positions: Array | None
) -> Transform:
    """Compute the transform to (front, left, up) from a bite plate recording.

    Parameters
    ----------
    plate : Sensors
        Head-corrected 3D recording of the plate, in mm.
    roles : mapping of str to str
        Sensor name by role: "front" and "back" on the midline, optionally with "side"; or "front",
        "left" and "right".
    reference_positions : ndarray of shape (n_references, 3) or None
        Positions of the head sensors, which determine the upward direction. With only two plate
        sensors, their centroid also determines the midsagittal plane.

    Returns
    -------
    Transform
        The rigid transform that makes the plate horizontal, with its front sensor at the origin.
    """
    if set(roles) not in _PLATE_LAYOUTS:
        example = {"front": "A", "back": "B"}
        raise InputError(
            f"{plate.source}: `bite_sensors` must have the roles front and back, optionally with "
            f"side, or front, left and right, as in `bite_sensors={example}`",
            parameter="bite_sensors",
            value=roles,
        )
    if plate.points.shape[2] != 3:
        raise InputError(
            f"{plate.source}: `bite_plate` requires 3D data; pass `axes` for 2D data",
            parameter="bite_plate",
            value=plate.points.shape,
        )
    positions = {role: _compute_static_position(plate, name) for role, name in roles.items()}
    back = (
        positions["back"] if "back" in positions else (positions["left"] + positions["right"]) / 2
    )
    front = _normalize_vector(positions["front"] - back, plate)
    head_offset = None if reference_positions is None else reference_positions.mean(axis=0) - back
    if "left" in positions:
        up = _normalize_vector(np.cross(front, positions["left"] - positions["right"]), plate)
        if head_offset is not None and head_offset @ up < -_MIN_HEIGHT_MM:
            raise InputError(
                f"{plate.source}: the reference sensors are below the plate; swap left and right "
                "in `bite_sensors`",
                parameter="bite_sensors",
                value=roles,
            )
    elif head_offset is None:
        raise InputError(
            f"{plate.source}: these plate sensors do not determine the upward direction; pass "
            "`reference`",
            parameter="reference",
        )
    else:
        lateral = positions["side"] - back if "side" in positions else np.cross(head_offset, front)
        up = _normalize_vector(np.cross(front, lateral), plate)
        if abs(head_offset @ up) < _MIN_HEIGHT_MM:
            raise InputError(
                f"{plate.source}: the reference sensors are too close to the bite plane to "
                "determine the upward direction; use the roles front, left and right in "
                "`bite_sensors`",
                parameter="bite_sensors",
                value=roles,
            )
        up *= np.sign(head_offset @ up)
    matrix = np.array([front, np.cross(up, front), up])
    transform = Transform(matrix, -matrix @ positions["front"])
    if (
        len(positions) == 2
        and reference_positions is not None
        and not _is_symmetric(transform(reference_positions))
    ):
        raise InputError(
            f"{plate.source}: the reference sensors are asymmetric, so they do not determine the "
            "midsagittal plane; add a plate sensor with the role side to `bite_sensors`",
            parameter="bite_sensors",
            value=roles,
        )
    return transform


def _is_symmetric(positions: Array) -> bool:
    """Check that each position's midsagittal reflection is near one of the positions."""
    distances = np.linalg.norm(positions[:, None] * [1, -1, 1] - positions, axis=2)
    return bool(distances.min(axis=1).max() < _MAX_ASYMMETRY_MM)


def _compute_static_position(plate: Sensors, name: str) -> Array:
    """Return the median position of a plate sensor; reject a sensor that moves."""
    points = plate.points[:, plate.index(name)]
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        raise InputError(
            f"{plate.source}: {name} has no data; check `bite_sensors`",
            parameter="bite_sensors",
            value=name,
        )
    position = np.median(points, axis=0)
    displacement = np.median(np.linalg.norm(points - position, axis=1))
    if displacement > _MAX_DISPLACEMENT_MM:
        raise InputError(
            f"{plate.source}: {name} moves by {displacement:.0f} mm, but a plate sensor must be "
            "stationary; check `bite_sensors`, and pass `reference` if the head moved",
            parameter="bite_sensors",
            value=name,
        )
    return position


def _normalize_vector(vector: Array, plate: Sensors) -> Array:
    """Scale `vector` to unit length; reject one too short to define a direction."""
    length = np.linalg.norm(vector)
    if length < _MIN_SPAN_MM:
        raise InputError(
            f"{plate.source}: the plate sensors are nearly coincident or collinear, so they do "
            "not determine a plane; check `bite_sensors`",
            parameter="bite_sensors",
        )
    return vector / length
