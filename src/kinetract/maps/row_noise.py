"""The covariance of the noise between training rows, for generalized least squares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from ..data.arrays import Array


@dataclass(frozen=True)
class RowNoise:
    """Noise of covariance ``std[i] * std[j] * autocorrelation ** abs(times[i] - times[j])``.

    Attributes
    ----------
    std : ndarray of shape (n_samples,)
        Standard deviation of each row, relative to the RMS noise.
    times : ndarray of int, shape (n_samples,)
        Increasing frame index of each row.
    autocorrelation : float
        Correlation between the noise of consecutive frames.
    """

    std: Array
    times: np.ndarray
    autocorrelation: float = 0.0

    @classmethod
    def create_white(cls, row_count: int) -> RowNoise:
        """Create independent noise of equal variance.

        Parameters
        ----------
        row_count : int
            Number of rows.

        Returns
        -------
        RowNoise
            Noise whose covariance is the identity.
        """
        return cls(np.ones(row_count), np.arange(row_count))

    @cached_property
    def is_white(self) -> bool:
        """Whether the covariance is the identity."""
        return not self.autocorrelation and bool((self.std == 1).all())

    @property
    def half_log_determinant(self) -> float:
        """Half the log determinant of the covariance."""
        return 0.0 if self.is_white else -float(np.log(self._whitening.diagonal()).sum())

    @cached_property
    def covariance(self) -> Array:
        """The covariance matrix, `(n_samples, n_samples)`."""
        lags = np.abs(self.times[:, None] - self.times)
        correlation = self.autocorrelation**lags
        # Denormal numbers would slow the factorization.
        correlation[correlation < 1e-12] = 0
        return np.outer(self.std, self.std) * correlation

    def select_rows(self, rows: np.ndarray) -> RowNoise:
        """Restrict the noise to some rows.

        Parameters
        ----------
        rows : ndarray of bool, or of ascending int
            The rows to keep.

        Returns
        -------
        RowNoise
            Their marginal distribution.
        """
        return replace(self, std=self.std[rows], times=self.times[rows])

    def whiten(self, values: np.ndarray, *, transpose: bool = False) -> np.ndarray:
        """Multiply by the bidiagonal matrix W that makes the noise white.

        Parameters
        ----------
        values : ndarray of shape (n_samples,) or (n_samples, n_columns)
            One value or row for each sample.
        transpose : bool
            Whether to multiply by the transpose of W instead.

        Returns
        -------
        ndarray
            The product, with the shape and type of `values`.
        """
        if self.is_white:
            return values
        if not self.autocorrelation:
            return (values.T / self.std.astype(values.dtype)).T
        matrix = self._whitening.T if transpose else self._whitening
        return np.asarray(matrix.astype(values.dtype, copy=False) @ values)

    @cached_property
    def _whitening(self) -> csr_array:
        correlations = self.autocorrelation ** np.diff(self.times)
        correlations[correlations < 1e-12] = 0
        gains = np.append(1, (1 - correlations**2) ** -0.5)
        diagonals = [gains / self.std, -gains[1:] * correlations / self.std[:-1]]
        return diags_array(diagonals, offsets=[0, -1], shape=(len(gains),) * 2, format="csr")


def estimate_autocorrelation(errors: Array, times: np.ndarray) -> float:
    """Estimate the correlation between the errors of consecutive frames.

    Parameters
    ----------
    errors : ndarray of shape (n_samples, n_outputs)
        Errors of zero mean and similar scale.
    times : ndarray of int, shape (n_samples,)
        Increasing frame index of each row.

    Returns
    -------
    float
        The correlation, at most 0.99; 0 unless it is significantly positive.
    """
    starts = np.flatnonzero(np.diff(times) == 1)
    first, second = errors[starts], errors[starts + 1]
    correlation = 2 * np.sum(first * second) / (np.sum(first**2 + second**2) + 1e-300)
    is_significant = correlation > max(0.1, 3 / np.sqrt(len(starts) + 1))
    return min(round(float(correlation), 3), 0.99) if is_significant else 0.0
