"""Optimization of sensor positions for predicting the whole tongue contour."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import Tip
from ...data.errors import InputError
from ..core.gaussian import Gaussian, get_coordinate_indices
from ..model import TongueModel
from .layout import MEASURED_DISTANCE_STD_MM
from .prior import FleshPrior, rotate_90_degrees

MAX_PLACED_SENSORS = 8
_SCORED_POINTS = 24
_MAX_CANDIDATES = 12_000
_MAX_LISTED_SENSORS = 6


@dataclass(frozen=True, eq=False)
class Placement:
    """Optimal sensor positions, and the errors of alternative placements.

    Each error is the expected root mean squared distance in mm between the true and the predicted
    contour, over the model's whole length, with the coordinate frame estimated from the sensors.

    Attributes
    ----------
    distances : ndarray of shape (n_sensors,)
        Position of each sensor, in mm from the tip.
    error : float
        Expected error of this placement.
    by_count : DataFrame
        For each number of `sensors`: the optimal `distances_mm`, their `error_mm`, and the
        `even_error_mm` of equally spaced sensors.
    misplacement : DataFrame
        For each sensor (and for all together) `moved` `by_mm` toward the root: the error if the
        true position is measured afterwards (`measured_mm`) and if it is not (`unnoticed_mm`).
    reach : tuple of float
        The searched range in mm: the requested range, clipped to the model's extent.
    spacing, noise, model, tip, tip_offset
        The arguments of `place_sensors`.
    """

    distances: Array
    error: float
    by_count: pd.DataFrame
    misplacement: pd.DataFrame
    reach: tuple[float, float]
    spacing: float
    noise: float
    model: TongueModel
    tip: Tip | None
    tip_offset: float | None

    @property
    def even_distances(self) -> Array:
        """Positions of the same number of sensors equally spaced over `reach`, in mm."""
        return np.linspace(*self.reach, len(self.distances))

    def describe(self) -> list[str]:
        """Describe the placement, its expected error and the search settings.

        Returns
        -------
        list of str
            One sentence per item.
        """
        speaker = "a new speaker" if self.model.origin_ == "reference" else "the model's speaker"
        return [
            f"Glue {len(self.distances)} sensors at {_format_distances(self.distances)} mm from "
            "the tip, along the surface of the relaxed tongue",
            f"Expected error of the outline for {speaker}: {self.error:.2f} mm RMS",
            f"An unnoticed slip of {self.misplacement['by_mm'].max():g} mm raises it to at "
            f"most {max(self.misplacement['unnoticed_mm'].max(), self.error):.2f} mm",
            f"Searched {self.reach[0]:g} to {self.reach[1]:g} mm, with sensors at least "
            f"{self.spacing:g} mm apart and {self.noise:g} mm of noise",
        ]

    def to_frame(self) -> pd.DataFrame:
        """Convert the placement to a table.

        Returns
        -------
        DataFrame
            Columns `sensor` and `from_tip_mm`, with one row per sensor, tip first.
        """
        return pd.DataFrame({"sensor": range(len(self.distances)), "from_tip_mm": self.distances})


def place_sensors(
    model: TongueModel | None = None,
    *,
    sensors: int = 3,
    reach: Sequence[float] = (10.0, 60.0),
    spacing: float = 10.0,
    noise: float = 0.5,
    misplacement: float = 3.0,
    tip: Tip | None = None,
    tip_offset: float | None = None,
) -> Placement:
    """Find the sensor positions, to the nearest mm, that minimize the expected error.

    Parameters
    ----------
    model : TongueModel, optional
        The speaker's model. The default is the reference model, for an unseen speaker.
    sensors : int, default=3
        Number of sensors, from 2 to 8.
    reach : (float, float), default=(10, 60)
        Minimum and maximum distance from the tip at which a sensor can be attached, in mm.
    spacing : float, default=10
        Minimum distance between adjacent sensors, in mm.
    noise : float, default=0.5
        Standard deviation of each sensor coordinate, in mm.
    misplacement : float, default=3
        Placement error whose effect is tabulated, in mm.
    tip, tip_offset
        See `FleshModel`.

    Returns
    -------
    Placement
        The positions, their expected error, and the errors of alternatives.

    Examples
    --------
    >>> placement = place_sensors(sensors=3, reach=(10, 55))
    >>> bool(np.diff(placement.distances).min() >= 10 and placement.distances[-1] <= 55)
    True
    """
    model = model or TongueModel.reference()
    prior = FleshPrior.from_tongue_model(model, tip=tip, tip_offset=tip_offset)
    _validate_options(sensors, reach, spacing, noise, misplacement)
    min_distance, max_distance = max(reach[0], prior.from_tip[0]), min(reach[1], prior.length)
    positions = np.arange(
        math.ceil(min_distance - 1e-9), math.floor(max_distance + 1e-9) + 1, dtype=np.float64
    )
    min_gap = max(math.ceil(spacing), 1)
    max_count = (len(positions) + min_gap - 1) // min_gap
    if sensors > max_count:
        raise InputError(
            f"{sensors} sensors {spacing:g} mm apart do not fit between {reach[0]:g} and "
            f"{reach[1]:g} mm on a model that extends from {prior.from_tip[0]:.0f} to "
            f"{prior.length:.0f} mm; widen `reach`, or reduce `sensors` or `spacing`",
            parameter="reach",
            value=reach,
        )
    search = _PlacementSearch(prior, positions, noise)
    best_by_count = {
        count: positions[search.find_best_indices(count, min_gap)]
        for count in range(2, min(max_count, max(sensors, _MAX_LISTED_SENSORS)) + 1)
    }
    by_count = pd.DataFrame(
        {
            "sensors": count,
            "distances_mm": _format_distances(distances),
            "error_mm": compute_expected_error(prior, distances, noise),
            "even_error_mm": compute_expected_error(
                prior, np.linspace(positions[0], positions[-1], count), noise
            ),
        }
        for count, distances in best_by_count.items()
    )
    return Placement(
        distances=best_by_count[sensors],
        error=compute_expected_error(prior, best_by_count[sensors], noise),
        by_count=by_count,
        misplacement=_tabulate_misplacement(prior, best_by_count[sensors], noise, misplacement),
        reach=(float(positions[0]), float(positions[-1])),
        spacing=spacing,
        noise=noise,
        model=model,
        tip=tip,
        tip_offset=tip_offset,
    )


def compute_expected_error(
    prior: FleshPrior, distances: Array, noise: float, *, placement_bias: float = 0
) -> float:
    """Compute the expected error of the contour predicted from one placement.

    Parameters
    ----------
    prior : FleshPrior
        The tongue prior.
    distances : ndarray of shape (n_sensors,)
        True sensor positions, in mm from the tip.
    noise : float
        Standard deviation of each sensor coordinate, in mm.
    placement_bias : float, default=0
        The predictor assumes positions this many mm nearer to the tip.

    Returns
    -------
    float
        Root mean squared error normal to the contour, in mm.
    """
    scored_distances, count = _get_scored_distances(prior), len(distances)
    true, nominal = (
        prior.evaluate_at_distances(
            np.r_[distances, scored_distances] - shift, distance_std=MEASURED_DISTANCE_STD_MM
        )
        for shift in (0, placement_bias)
    )
    normal_projection, squared_error = _build_normal_projection(true.tangents, count), 0.0
    # The mean shape is estimated from all frames, so sensor noise averages out of it.
    for assumed_covariance, true_covariance, noise_std, offset in (
        (
            nominal.within_covariance + nominal.stretch_covariance,
            true.within_covariance + true.stretch_covariance,
            noise,
            0 * true.mean,
        ),
        (
            nominal.between_covariance + nominal.pose_covariance,
            true.between_covariance,
            0.0,
            true.mean - nominal.mean,
        ),
    ):
        gain, _ = Gaussian(nominal.mean, assumed_covariance).compute_regression(
            np.arange(count), noise_std=noise_std
        )
        residual_map = normal_projection - np.pad(
            normal_projection @ gain, [(0, 0), (0, 2 * len(scored_distances))]
        )
        squared_error += np.sum(residual_map * (residual_map @ true_covariance)) + np.sum(
            (residual_map @ offset.ravel()) ** 2
        )
        squared_error += noise_std**2 * np.sum((normal_projection @ gain) ** 2)
    return math.sqrt(squared_error / len(scored_distances))


class _PlacementSearch:
    """Ranks placements in batches by the variance normal to the contour that they explain."""

    def __init__(self, prior: FleshPrior, positions: Array, noise: float) -> None:
        distribution = prior.evaluate_at_distances(
            np.r_[positions, _get_scored_distances(prior)], distance_std=MEASURED_DISTANCE_STD_MM
        )
        self.position_count, normal_projection = (
            len(positions),
            _build_normal_projection(distribution.tangents, len(positions)),
        )
        frame_covariance = (
            distribution.within_covariance
            + distribution.stretch_covariance
            + noise**2 * np.eye(distribution.mean.size)
        )
        self.covariance_pairs = [
            (
                covariance + 1e-6 * np.eye(len(covariance)),
                (cross_covariance := normal_projection @ covariance).T @ cross_covariance,
            )
            for covariance in (
                frame_covariance,
                distribution.between_covariance + distribution.pose_covariance,
            )
        ]

    def find_best_indices(self, count: int, min_gap: int) -> np.ndarray:
        """Search a coarse grid exhaustively, and refine the best placement by local search.

        Parameters
        ----------
        count : int
            Number of sensors.
        min_gap : int
            Minimum index difference between adjacent sensors.

        Returns
        -------
        ndarray of int, shape (count,)
            Increasing indices of the selected positions.
        """
        free_range = self.position_count - 1 - min_gap * (count - 1)
        step_count = free_range
        while math.comb(step_count + count, count) > _MAX_CANDIDATES:
            step_count -= 1
        offsets = np.linspace(0, free_range, step_count + 1).round().astype(int)
        candidates = np.array(list(itertools.combinations_with_replacement(offsets, count)))
        best = self._select_best(candidates + min_gap * np.arange(count))
        perturbations = np.array(list(itertools.product((0, -1, 1), repeat=count)))
        for _ in range(free_range - step_count):
            neighbors = best + perturbations
            is_feasible = (np.diff(neighbors) >= min_gap).all(axis=1) & (neighbors[:, 0] >= 0)
            previous, best = (
                best,
                self._select_best(
                    neighbors[is_feasible & (neighbors[:, -1] < self.position_count)]
                ),
            )
            if (previous == best).all():
                break
        return best

    def _select_best(self, candidates: np.ndarray) -> np.ndarray:
        """Return the row of `candidates` (n_candidates, n_sensors) that explains most variance."""
        rows = get_coordinate_indices(candidates, 2)
        blocks = rows[:, :, None], rows[:, None, :]
        explained_variance = sum(
            np.einsum("nii->n", np.linalg.solve(covariance[blocks], cross_product[blocks]))
            for covariance, cross_product in self.covariance_pairs
        )
        return candidates[np.argmax(explained_variance)]


def _format_distances(distances: Array) -> str:
    """Format distances as a comma-separated list."""
    return ", ".join(f"{distance:g}" for distance in distances)


def _get_scored_distances(prior: FleshPrior) -> Array:
    """Return the equally spaced distances from the tip at which the error is evaluated."""
    return np.linspace(prior.from_tip[0], prior.length, _SCORED_POINTS)


def _build_normal_projection(tangents: Array, sensor_count: int) -> Array:
    """Return the matrix that maps all coordinates to normal displacements of non-sensor points."""
    rows = np.eye(len(tangents))[:, :, None] * rotate_90_degrees(tangents)
    return rows.reshape(len(tangents), -1)[sensor_count:]


def _tabulate_misplacement(
    prior: FleshPrior, distances: Array, noise: float, magnitude: float
) -> pd.DataFrame:
    """Tabulate the error after shifting each sensor, and all sensors, by ±`magnitude` mm."""
    masks = {f"sensor {index}": mask for index, mask in enumerate(np.eye(len(distances)))}
    rows = []
    for (name, mask), shift in itertools.product(
        (masks | {"all": 1.0}).items(), (-magnitude, magnitude)
    ):
        shifted = np.sort(distances + mask * shift)
        # The spacing is observable, so only an error of the anterior sensor can go undetected.
        errors = [
            compute_expected_error(prior, shifted, noise, placement_bias=placement_bias)
            for placement_bias in (0, shifted[0] - distances[0])
        ]
        rows.append((name, shift, *errors))
    return pd.DataFrame(rows, columns=["moved", "by_mm", "measured_mm", "unnoticed_mm"])


def _validate_options(
    sensors: int, reach: Sequence[float], spacing: float, noise: float, misplacement: float
) -> None:
    """Check the ranges of the `place_sensors` parameters."""
    if sensors not in range(2, MAX_PLACED_SENSORS + 1):
        raise InputError(
            f"`sensors` must be between 2 and {MAX_PLACED_SENSORS}, got {sensors}; one sensor "
            "does not determine the tongue's orientation",
            parameter="sensors",
            value=sensors,
        )
    if len(reach) != 2 or not 0 <= reach[0] < reach[1] < math.inf:
        raise InputError(
            "`reach` must be two increasing distances from the tip in mm, as in `reach=[10, "
            f"60]`, got {list(reach)}",
            parameter="reach",
            value=reach,
        )
    for name, value, max_value in (
        ("spacing", spacing, 100),
        ("noise", noise, 10),
        ("misplacement", misplacement, 20),
    ):
        if not 0 <= value <= max_value:
            raise InputError(
                f"`{name}` must be between 0 and {max_value} mm, got {value:g}",
                parameter=name,
                value=value,
            )
