"""The reasons for which contours are treated as mistracked."""

from typing import Any

import numpy as np

from .core.inputs import convert_to_contours, resample_to_common_points
from .core.screening import diagnose_outliers, flag_empty_contours


def diagnose_contours(contours: Any) -> np.ndarray:
    """Give the reason for which each mistracked contour is excluded from fitting and scoring.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
        Contours of one speaker; NaN marks a missing point.

    Returns
    -------
    ndarray of str objects, shape (n_contours,)
        The reason, or "" for a contour that is valid or has fewer than two points.

    Examples
    --------
    >>> import kinetract as kt
    >>> contours = kt.TongueModel.reference().sample(30)
    >>> contours[1, 4] += 30
    >>> diagnose_contours(contours)[:2].tolist()
    ['', 'abnormal distance between adjacent points']
    """
    input_contours = convert_to_contours(contours)
    points = resample_to_common_points(input_contours).points
    is_empty, reasons = flag_empty_contours(points), np.full(len(points), "", dtype=object)
    reasons[~is_empty] = diagnose_outliers(points[~is_empty])
    reasons[is_empty & (input_contours.present.sum(axis=1) > 1)] = "all points coincide"
    return reasons
