"""Preparation of the contours to which a model is adapted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ..core import inputs
from ..core.estimation import get_observed_mask
from ..core.predictor import Predictor
from ..core.screening import select_representative_contours
from .landmark_frames import mask_landmark_frames


class AdaptationSample(NamedTuple):
    """New contours, divided by their role in an adaptation.

    Attributes
    ----------
    contours : Contours
        All frames, with point correspondence.
    screened : ScreenedContours
        The contours to which the model is fitted.
    landmark_rows : ndarray of int
        Rows that have only landmarks, among whole contours.
    landmarks : int, ndarray of int or None
        A count, or indices into `contours`, to replace the model's landmarks.
    """

    contours: Contours
    screened: inputs.ScreenedContours
    landmark_rows: np.ndarray
    landmarks: int | np.ndarray | None


def prepare_sample(
    model: Predictor,
    contours: Contours,
    groups: ArrayLike | None,
    *,
    landmarks: int | ArrayLike | None,
    n_contours: int | None,
    n_trace_points: int | None,
    is_population: bool,
    is_reversed: bool,
    require_tip: bool,
) -> AdaptationSample:
    """Validate, resample and screen the contours of an adaptation.

    Parameters
    ----------
    model : Predictor
        Model to adapt.
    contours : Contours
        Whole contours, or only the landmarks.
    groups, landmarks, n_contours
        As for `TongueModel.adapt`.
    n_trace_points : int or None
        Number of points to which freehand traces are resampled; None for their median.
    is_population : bool
        Whether the model describes many speakers.
    is_reversed : bool
        Whether the point order is declared to be the reverse of the model's.
    require_tip : bool
        Raise InputError for landmark-only contours whose tip end is unknown.

    Returns
    -------
    AdaptationSample
        The prepared contours.
    """
    if n_contours is not None and n_contours < 1:
        raise InputError(
            f"`n_contours` must be at least 1, got {n_contours}",
            parameter="n_contours",
            value=n_contours,
        )
    indices = model.landmarks if landmarks is None or not np.ndim(landmarks) else landmarks
    n_landmarks = int(np.size(indices))
    if contours.points.shape[1] == n_landmarks:
        if landmarks is not None and not np.ndim(landmarks) and landmarks != n_landmarks:
            raise InputError(
                f"{contours.source}: contains only the model's {n_landmarks} landmarks; "
                f"omit `landmarks={landmarks}`, or pass their indices",
                parameter="landmarks",
                value=landmarks,
            )
        contours, landmarks = inputs.expand_landmarks(
            contours, indices, len(model.gaussian.mean), is_reversed, require_tip=require_tip
        )
    contours = inputs.resample_to_common_points(contours, n_trace_points)
    masked, landmark_rows = mask_landmark_frames(contours, n_landmarks)
    screened = inputs.screen_contours(masked, groups, min_count=1, operation="adapting")
    if len(landmark_rows):
        screened = screened._replace(empty_rows=np.setdiff1d(screened.empty_rows, landmark_rows))
    if n_contours is not None:
        # Contours with typical detail would pass too easily for those of a single speaker's model.
        screened = screened.select_rows(
            select_representative_contours(screened.points, n_contours, whiten=is_population)
        )
    n_points = contours.points.shape[1]
    validated = None if landmarks is None else inputs.validate_landmarks(landmarks, n_points)
    return AdaptationSample(contours, screened, landmark_rows, validated)


def detect_landmark_order(model: Predictor, points: Array) -> bool | None:
    """Infer the point order of landmark-only contours from the indices that are observed.

    Parameters
    ----------
    model : Predictor
        Model to adapt.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    bool or None
        Whether the order is the reverse of the model's; None if the indices do not determine it.
    """
    is_observed = get_observed_mask(points).any(axis=0)
    if len(is_observed) != len(model.gaussian.mean) or is_observed.all():
        return None
    is_forward, is_reversed = (
        np.array_equal(mask.nonzero()[0], model.landmarks)
        for mask in (is_observed, is_observed[::-1])
    )
    return None if is_forward == is_reversed else is_reversed
