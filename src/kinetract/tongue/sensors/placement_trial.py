"""Evaluation of a sensor placement with virtual sensors sampled from whole contours."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...data.numerics import compute_rms
from ...geometry.resampling import (
    compute_arc_length,
    compute_spline_weights,
    interpolate_missing_points,
)
from ..core.estimation import compute_mean_contour
from ..core.inputs import hash_contours
from .model import FleshModel
from .placement import Placement
from .prior import FleshPrior, estimate_upright_axes, select_observed_indices
from .validation import compute_outline_distances, extend_outlines, interpolate_spline_outlines

_MAX_CONTOURS = 500
_MIN_CONTOURS, _MIN_HELD_OUT_CONTOURS = 5, 20
_SIMULATED_SPEAKER_COUNT, _SIMULATED_POINT_COUNT = 20, 20


@dataclass(frozen=True, eq=False)
class PlacementTrial:
    """Result of `try_placement`. Contours are in mm, tip first, with the tip toward +x.

    Attributes
    ----------
    rows : ndarray of int, shape (n_contours,)
        Indices of the input contours that were used.
    truth : ndarray of shape (n_contours, n_points, 2)
        Those contours.
    sensors : ndarray of shape (n_contours, n_sensors, 2)
        Virtual sensors at the optimal placement, with noise.
    predicted : ndarray of shape (n_contours, 21, 2)
        Contours predicted from those sensors.
    errors : DataFrame
        Per contour, the RMS distance in mm of its points from the prediction by the `placed`
        sensors, by equally spaced sensors (`even`), and by a `spline` through the placed sensors.
    simulated : bool
        True if the contours were sampled from the model.
    uses_training_data : bool
        True if the model was fitted to some of the contours, so that the errors are optimistic.
    """

    rows: np.ndarray
    truth: Array
    sensors: Array
    predicted: Array
    errors: pd.DataFrame
    simulated: bool = False
    uses_training_data: bool = False

    def summary(self) -> dict[str, float]:
        """Compute each method's error over all contours.

        Returns
        -------
        dict of str to float
            RMS error in mm for "placed", "even" and "spline".
        """
        return {name: compute_rms(errors.to_numpy()) for name, errors in self.errors.items()}

    def describe(self) -> str:
        """Describe the errors.

        Returns
        -------
        str
            One sentence.
        """
        errors = self.summary()
        return (
            f"On {len(self.rows):,} {'simulated ' * self.simulated}contours"
            f"{' that the model was made from (optimistic error)' * self.uses_training_data}: "
            f"{errors['placed']:.2f} mm with this placement, {errors['even']:.2f} mm with evenly "
            f"spaced sensors, {errors['spline']:.2f} mm with a spline through the placed ones"
        )


def try_placement(
    placement: Placement, contours: Contours | ArrayLike | None = None, *, seed: int = 0
) -> PlacementTrial:
    """Evaluate a placement on up to 500 contours of one speaker.

    Parameters
    ----------
    placement : Placement
        The result of `place_sensors`.
    contours : Contours or array-like of shape (n_contours, n_points, 2), optional
        Contours with the points of the placement's model. Its training contours are excluded,
        unless fewer than 20 others remain. By default, 20 speakers are simulated from the model.
    seed : int, default=0
        Seed of the sensor noise and of the simulation.

    Returns
    -------
    PlacementTrial
        The contours, predictions and errors; `summary()` returns each method's RMS error in mm.

    Examples
    --------
    >>> from kinetract.tongue import place_sensors
    >>> errors = try_placement(place_sensors(sensors=3)).summary()
    >>> errors["placed"] < errors["spline"]
    True
    """
    model, rng = placement.model, np.random.default_rng(seed)
    if contours is not None:
        matched = model.match(contours)
        (held_out_rows,) = np.nonzero(
            ~np.isin(hash_contours(matched.points), model.contour_hashes_)
            & matched.present.any(axis=1)
        )
        rows = (
            held_out_rows
            if len(held_out_rows) >= _MIN_HELD_OUT_CONTOURS
            else np.arange(len(matched))
        )
        order = select_observed_indices(model, placement.tip)
        if matched.tip and matched.tip != (placement.tip or model.tip_):
            order = model.n_points - 1 - order
        trial = _evaluate_speaker(placement, matched.points[rows][:, order], matched.source, rng)
        return replace(
            trial,
            rows=rows[trial.rows],
            uses_training_data=not np.isin(rows[trial.rows], held_out_rows).all(),
        )
    prior = FleshPrior.from_tongue_model(model, tip=placement.tip, tip_offset=placement.tip_offset)
    knot_indices = np.linspace(0, len(prior.from_tip) - 1, _SIMULATED_POINT_COUNT).astype(int)
    speakers = (
        prior.sample_speaker(_MAX_CONTOURS // _SIMULATED_SPEAKER_COUNT, rng)[:, knot_indices]
        for _ in range(_SIMULATED_SPEAKER_COUNT)
    )
    trials = [_evaluate_speaker(placement, points, "simulation", rng) for points in speakers]
    truth, sensors, predicted = (
        np.concatenate([getattr(trial, name) for trial in trials])
        for name in ("truth", "sensors", "predicted")
    )
    errors = pd.concat([trial.errors for trial in trials], ignore_index=True)
    return PlacementTrial(np.arange(len(truth)), truth, sensors, predicted, errors, simulated=True)


def _evaluate_speaker(
    placement: Placement, points: Array, source: str, rng: np.random.Generator
) -> PlacementTrial:
    """Sample noisy virtual sensors from one speaker's tip-first contours, and score each method."""
    model = placement.model
    mean = compute_mean_contour(points)
    arc_length = (placement.tip_offset or 0.0) + compute_arc_length(mean)
    points = points @ estimate_upright_axes(mean).T

    layouts = {"placed": placement.distances, "even": placement.even_distances}
    upper_indices = np.searchsorted(arc_length, np.concatenate(list(layouts.values()))).clip(
        1, len(arc_length) - 1
    )
    rows = np.flatnonzero(
        np.isfinite(points[:, np.r_[upper_indices - 1, upper_indices]]).all(axis=(1, 2))
    )
    if len(rows) < _MIN_CONTOURS:
        raise InputError(
            f"{source}: at least {_MIN_CONTOURS} contours must cover every sensor "
            f"position, got {len(rows)}; pass more contours, or narrow `reach`",
            parameter="contours",
            value=len(rows),
        )
    rows = rows[:: 1 + (len(rows) - 1) // _MAX_CONTOURS]
    truth, interpolated = points[rows], interpolate_missing_points(points[rows])
    noise = placement.noise * rng.standard_normal((len(rows), len(placement.distances), 2))
    sensors, predicted = {}, {}
    for name, distances in layouts.items():
        sensors[name] = compute_spline_weights(arc_length, distances) @ interpolated + noise
        flesh_model = FleshModel(
            model, distances=distances, tip=placement.tip, tip_offset=placement.tip_offset
        )
        predicted[name] = flesh_model.fit(sensors[name]).predict(sensors[name])
    outlines = {name: extend_outlines(prediction) for name, prediction in predicted.items()}
    outlines["spline"] = interpolate_spline_outlines(sensors["placed"])
    errors = {
        name: compute_rms(compute_outline_distances(outline, truth), axis=1)
        for name, outline in outlines.items()
    }
    return PlacementTrial(rows, truth, sensors["placed"], predicted["placed"], pd.DataFrame(errors))
