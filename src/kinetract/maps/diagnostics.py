"""What a fit found in its training table: duplicates, outliers and the structure of the noise."""

from typing import Any

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .domain import compute_mean_and_scale
from .preparation import PreparedData
from .row_noise import estimate_autocorrelation


class FitDiagnostics(Stored):
    """Counts and noise statistics of a training table.

    Parameters
    ----------
    data : PreparedData
        The rows that were fitted.
    errors : ndarray of shape (n_samples, n_outputs)
        Their held-out errors; NaN in the rows that were not scored.
    duplicate_count : int
        Number of rows that were dropped as exact or near duplicates.
    input_noise : ndarray of shape (n_inputs,)
        The measurement standard deviations that were corrected for.
    noise_sensitivity : ndarray of shape (n_outputs,)
        Relative change in each Jacobian row if the inputs had 0.5 mm of noise, or NaN.

    Attributes
    ----------
    outlier_counts : ndarray of int, shape (n_outputs,)
        Number of values that were excluded.
    outlier_cells : ndarray of int, shape (n_outliers, 2), or None
        Table row and output index of each. None after saving and loading.
    autocorrelation : ndarray of shape (n_outputs,)
        Correlation r of the held-out errors of consecutive frames; 0 for other rows.
    effective_row_counts : ndarray of int, shape (n_outputs,)
        ``n * (1 - r) / (1 + r)`` for the n rows that are neither duplicates nor outliers.
    noise_std_ratios : ndarray of shape (n_outputs,)
        Greatest over least noise standard deviation across the inputs; 1 if it is constant.
    """

    def __init__(
        self,
        data: PreparedData,
        errors: Array,
        duplicate_count: int,
        input_noise: Array,
        noise_sensitivity: Array,
    ) -> None:
        self.duplicate_count, self.input_noise = duplicate_count, input_noise
        self.noise_sensitivity = noise_sensitivity
        is_outlier = data.pilot.is_outlier if data.pilot else np.zeros(errors.shape, dtype=bool)
        self.outlier_counts = is_outlier.sum(axis=0)
        rows, outputs = is_outlier.nonzero()
        self.outlier_cells = np.column_stack([data.row_indices[rows], outputs])[
            np.argsort(data.row_indices[rows], kind="stable")
        ]
        self.autocorrelation, self.noise_std_ratios = (
            np.zeros(errors.shape[1]),
            np.ones(errors.shape[1]),
        )
        if data.times is not None:
            standardized = errors / compute_mean_and_scale(data.Y)[1]
            for output, is_used in enumerate((np.isfinite(errors) & ~is_outlier).T):
                self.autocorrelation[output] = estimate_autocorrelation(
                    standardized[is_used, output], data.times[is_used]
                )
        for output, fit in enumerate(data.pilot.output_fits if data.pilot else ()):
            if fit.profile is not None:
                self.noise_std_ratios[output] = np.exp(np.ptp(fit.profile.bounds) / 2)
        independent_fraction = (1 - self.autocorrelation) / (1 + self.autocorrelation)
        row_counts = (len(errors) - self.outlier_counts) * independent_fraction
        self.effective_row_counts = np.ceil(row_counts).astype(int)

    def add_faults(self, duplicate_count: int, outlier_cells: np.ndarray) -> None:
        """Record the faults of rows that were not among those fitted.

        Parameters
        ----------
        duplicate_count : int
            Number of duplicates among all rows, old and new.
        outlier_cells : ndarray of int, shape (n_outliers, 2)
            Row and output index of each new outlier.
        """
        self.duplicate_count = duplicate_count
        counts = np.bincount(outlier_cells[:, 1], minlength=len(self.outlier_counts))
        self.outlier_counts = self.outlier_counts + counts
        if self.outlier_cells is not None:
            self.outlier_cells = np.vstack([self.outlier_cells, outlier_cells])

    def build_columns(self) -> dict[str, Any]:
        """Build the columns that `Learner.summary` shows.

        Returns
        -------
        dict of str to ndarray or int
            One value per output, or one for all, by column name.
        """
        return {
            "outliers": self.outlier_counts,
            "duplicates": self.duplicate_count,
            "effective_rows": self.effective_row_counts,
            "autocorrelation": self.autocorrelation,
            "noise_ratio": self.noise_std_ratios,
            "input_noise_bias": self.noise_sensitivity,
        }
