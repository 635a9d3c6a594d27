"""Reconstruction of contours from their landmarks, scored on their remaining points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.contours import Contours
from ..data.errors import InputError
from ..data.formatting import format_count
from ..geometry.ordering import find_point_order, order_trace_points
from ..geometry.resampling import compute_arc_length
from .core.cross_validation import compute_squared_errors
from .core.estimation import get_observed_mask, select_evenly_spaced_indices
from .core.gaussian import CHI_SQUARE_95
from .core.inputs import (
    convert_to_contours,
    embed_landmarks,
    expand_landmarks,
    hash_contours,
    is_plain_array,
)
from .diagnosis import diagnose_contours
from .model import TongueModel
from .scoring import TongueScore

_MAX_CHUNK_ROWS = 200_000
_DECIMALS = 4
# Number of contours used to detect the tip.
_N_TIP_DETECTION_CONTOURS = 30
# A higher outside fraction, or a lower coverage, indicates another speaker or frame.
_MAX_OUTSIDE_FRACTION, _MIN_COVERAGE = 0.25, 0.75


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Contours predicted from their landmarks, in their own frame and point order.

    Attributes
    ----------
    input_contours : Contours
        The input contours.
    measured : ndarray of shape (n_contours, n_points, n_dims)
        The input, resampled to the model's points.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.
    predicted : ndarray of shape (n_contours, n_points, n_dims)
        Predictions; NaN for a contour without any landmark.
    std : ndarray of shape (n_contours, n_points, n_dims)
        Standard deviation of each predicted coordinate.
    outside : ndarray of bool, shape (n_contours,)
        Whether the landmarks are outside the model's distribution.
    is_training_contour : ndarray of bool, shape (n_contours,)
        Whether the contour is in the model's training data.
    model : TongueModel
        The input model.
    """

    input_contours: Contours
    measured: Array
    landmarks: np.ndarray
    predicted: Array
    std: Array
    outside: np.ndarray
    is_training_contour: np.ndarray
    model: TongueModel

    @cached_property
    def problems(self) -> np.ndarray:
        """The reason for which each mistracked contour is excluded from `score`; else ""."""
        return diagnose_contours(self.measured)

    @cached_property
    def score(self) -> TongueScore | None:
        """The score on contours outside the training data, or on all if there are none.

        None if no contour has both a landmark and another point.
        """
        squared_errors = compute_squared_errors(self.predicted, self.measured, self.landmarks)
        is_scorable = np.isfinite(squared_errors).any(axis=1) & (self.problems == "")
        is_unseen = is_scorable & ~self.is_training_contour
        rows = np.flatnonzero(is_unseen if is_unseen.any() else is_scorable)
        if not len(rows):
            return None
        true_points = self.measured[rows]
        observed = embed_landmarks(
            true_points[:, self.landmarks], self.landmarks, self.model.n_points
        )
        relation = "did not use" if is_unseen.any() else "was made from (new ones will do worse)"
        description = f"{format_count(len(rows), 'contour')} that the model {relation}"
        return TongueScore(rows, true_points, observed, self.predicted[rows], description)

    def summary(self) -> dict[str, object]:
        """Summarize the counts and errors.

        Returns
        -------
        dict
            The contour counts "contours", "with_missing_landmarks", "empty", "outside" and
            "scored"; the RMS distances "error" and "spline_error", in contour units; and
            "coverage", the fraction of points in their 95% regions. The last three are NaN if
            nothing was scored.
        """
        landmark_counts, score = (
            get_observed_mask(self.measured[:, self.landmarks]).sum(axis=1),
            self.score,
        )
        return {
            "contours": len(landmark_counts),
            "with_missing_landmarks": int(
                np.sum((landmark_counts > 0) & (landmark_counts < len(self.landmarks)))
            ),
            "empty": int(np.sum(landmark_counts == 0)),
            "outside": int(self.outside.sum()),
            "scored": len(score.rows) if score else 0,
            "error": score.error if score else np.nan,
            "spline_error": score.spline_error if score else np.nan,
            "coverage": self._compute_coverage(score) if score else np.nan,
        }

    def describe(self) -> list[str]:
        """Describe the reconstruction and its error.

        Returns
        -------
        list of str
            One sentence per item.
        """
        summary, unit = self.summary(), self.input_contours.unit or "units"
        lines = [
            f"Predicted {self.model.n_points} points from the landmarks "
            + ", ".join(map(str, self.landmarks))
            + ", counted at even steps along each trace" * (not self.input_contours.corresponding)
            + ", which alone adapted the reference model" * (self.model.origin_ == "reference"),
            f"Of {summary['contours']:,} contours, {summary['with_missing_landmarks']:,} lack some "
            f"landmarks, {summary['empty']:,} lack all and stay empty, "
            f"and {summary['outside']:,} are "
            "flagged as outside the model",
        ]
        if excluded_count := int(np.count_nonzero(self.problems != "")):
            lines.append(
                f"Not scored, as mistracked: {format_count(excluded_count, 'contour')}; "
                "see the columns excluded and problem"
            )
        if self.score is None:
            lines.append("The contours hold no other points, so the error cannot be measured")
        else:
            spline_note = f" ({summary['spline_error']:.2f} {unit} with a cubic spline)"
            lines += [
                f"Error at the other points of {self.score.held_out}: "
                f"{summary['error']:.2f} {unit} "
                f"RMS{spline_note if np.isfinite(self.score.spline_error) else ''}",
                f"The 95% regions hold {summary['coverage']:.0%} of those points",
            ]
        if self.outside.mean() > _MAX_OUTSIDE_FRACTION or (
            self.score and self._compute_coverage(self.score) < _MIN_COVERAGE
        ):
            lines.append(
                "The speaker or the frame is probably not the model's, so do not trust these "
                "contours; adapt the model first (kinetract tongue adapt)"
            )
        return lines

    def _compute_coverage(self, score: TongueScore) -> float:
        """Return the fraction of scored points that lie in their 95% regions."""
        is_scored = get_observed_mask(score.true) & ~get_observed_mask(score.given)
        standardized_errors = (score.predicted - score.true)[is_scored] / self.std[score.rows][
            is_scored
        ]
        return float(
            np.mean(
                np.sum(standardized_errors**2, axis=1)
                <= CHI_SQUARE_95[standardized_errors.shape[1]]
            )
        )

    def tables(self) -> Iterator[pd.DataFrame]:
        """Generate the output table in chunks, to bound memory use.

        Returns
        -------
        iterator of DataFrame
            Consecutive chunks, with one row per point of each contour.
        """
        n_points = self.model.n_points
        chunk_size = _MAX_CHUNK_ROWS // max(n_points, self.input_contours.points.shape[1])
        is_observed_landmark = get_observed_mask(self.measured) & np.isin(
            range(n_points), self.landmarks
        )
        order = None if self.input_contours.corresponding else find_point_order(self.input_contours)
        for start in range(0, len(self.input_contours), chunk_size):
            rows = slice(start, start + chunk_size)
            input_contours, measured = self.input_contours[rows], self.measured[rows]
            predicted, std, is_landmark = (
                self.predicted[rows],
                self.std[rows],
                is_observed_landmark[rows],
            )
            if order is not None:
                measured = input_contours.points
                predicted, std, is_landmark = _interpolate_at_trace_points(
                    measured, order[rows], predicted, std, is_landmark
                )
            columns: dict[str, ArrayLike] = {
                f"{name}_{axis}": values[..., axis_index]
                for name, values in (("std", std.round(_DECIMALS)), ("measured", measured))
                for axis_index, axis in enumerate("xyz"[: std.shape[2]])
            }
            result = replace(input_contours, points=predicted.round(_DECIMALS), confidence=None)
            result = replace(result, filled=result.present)
            table = result.to_frame(
                **columns,
                landmark=is_landmark,
                outside=self.outside[rows],
                excluded=self.problems[rows] != "",
                problem=self.problems[rows],
            )
            table["contour"] += start
            yield table


def reconstruct(model: TongueModel, contours: Contours | ArrayLike) -> Reconstruction:
    """Predict contours from their landmarks, and score the prediction on their other points.

    Parameters
    ----------
    model : TongueModel
        The reference model is first adapted to the landmarks; any other model is used unchanged.
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
        Whole contours, or only the landmarks.

    Returns
    -------
    Reconstruction
        Predictions, standard deviations and scores.

    Examples
    --------
    >>> contours = TongueModel.reference().sample(300)
    >>> facts = reconstruct(TongueModel(3).fit(contours[:200]), contours[200:]).summary()
    >>> facts["scored"], facts["error"] < facts["spline_error"]
    (100, True)
    """
    stored_contours, n_points = (
        convert_to_contours(contours, keep_stored_order=True),
        model.n_points,
    )
    input_contours = order_trace_points(stored_contours)
    # A user's model shares the point order of that user's files; the reference may not.
    require_tip = model.origin_ == "reference" and not (
        input_contours.tip or is_plain_array(contours)
    )
    if require_tip and input_contours.points.shape[1] == n_points:
        rows = np.flatnonzero(input_contours.present.any(axis=1))
        input_contours = replace(
            input_contours,
            tip=model.adapt(
                input_contours[
                    rows[select_evenly_spaced_indices(len(rows), _N_TIP_DETECTION_CONTOURS)]
                ]
            ).tip_,
        )
    is_reversed = model.runs_against(input_contours.tip)
    landmarks = n_points - 1 - model.landmarks_[::-1] if is_reversed else model.landmarks_
    if input_contours.points.shape[1] == len(landmarks):
        input_contours = expand_landmarks(
            input_contours, model.landmarks_, n_points, is_reversed, require_tip=require_tip
        )[0]
    if (
        input_contours.corresponding
        and model.resampled_
        and input_contours.points.shape[1] != n_points
    ):
        input_contours = replace(input_contours, corresponding=False)
    if not (
        input_contours.corresponding
        or model.resampled_
        or input_contours.points.shape[1] == n_points
    ):
        raise InputError(
            f"{input_contours.source}: contains freehand traces, "
            "which do not correspond to the model's "
            f"{n_points} points; adapt the model to these contours first (kinetract tongue adapt)",
            parameter="contours",
            value=input_contours.points.shape,
        )
    matched = model.match(input_contours)
    landmark_contours = replace(matched, points=matched.points[:, landmarks], confidence=None)
    has_landmark = landmark_contours.present.any(axis=1)
    if not has_landmark.any():
        raise InputError(
            f"{input_contours.source}: no contour has any of the landmarks {landmarks.tolist()}; "
            "adapt the model to these contours with other landmarks (kinetract tongue adapt)",
            parameter="contours",
            value=input_contours.points.shape,
        )
    adapted_model = model
    if model.origin_ == "reference":
        masked_contours = replace(
            landmark_contours, points=embed_landmarks(landmark_contours.points, landmarks, n_points)
        )
        adapted_model = model.adapt(masked_contours, landmarks=landmarks)
    predicted, std = adapted_model.predict(landmark_contours, return_std=True)
    predicted[~has_landmark] = std[~has_landmark] = np.nan
    is_training_contour = np.isin(
        hash_contours(matched.points[:, :: -1 if is_reversed else 1]), model.contour_hashes_
    )
    is_outside = adapted_model.outside(landmark_contours) & has_landmark
    if not input_contours.corresponding:
        input_contours = replace(
            input_contours, points=stored_contours.points, confidence=stored_contours.confidence
        )
    return Reconstruction(
        input_contours,
        matched.points,
        landmarks,
        predicted,
        std,
        is_outside,
        is_training_contour,
        model,
    )


def _interpolate_at_trace_points(
    traces: Array, order: np.ndarray, predicted: Array, std: Array, is_observed_landmark: np.ndarray
) -> tuple[Array, Array, np.ndarray]:
    """Interpolate predictions at each trace point's arc fraction, and mark the landmarks."""
    ordered = np.take_along_axis(traces, order[..., None], axis=1)
    arc_length = np.take_along_axis(compute_arc_length(ordered), order.argsort(axis=1), axis=1)
    last_index = predicted.shape[1] - 1
    with np.errstate(invalid="ignore"):
        arc_fraction = arc_length / np.fmax.reduce(arc_length, axis=1, keepdims=True)
    position = last_index * arc_fraction
    lower_index = np.nan_to_num(position).astype(int).clip(max=last_index - 1)
    row_indices, upper_weight = np.arange(len(traces))[:, None], (position - lower_index)[..., None]
    predicted, std = (
        (1 - upper_weight) * values[row_indices, lower_index]
        + upper_weight * values[row_indices, lower_index + 1]
        for values in (predicted, std)
    )
    is_landmark, (rows, indices) = (
        np.zeros(position.shape, dtype=bool),
        is_observed_landmark.nonzero(),
    )
    is_landmark[rows, np.nanargmin(abs(position[rows] - indices[:, None]), axis=1)] = True
    return predicted, std, is_landmark
