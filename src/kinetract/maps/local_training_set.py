"""The samples and kernels of a local regression, which answer its queries."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .domain import Domain
from .local_fixed import FixedKernel, FixedSmoother
from .local_learned import LearnedKernel, LearnedSmoother
from .local_polynomials import LocalFit
from .threads import map_in_parallel

# Values need fewer anchors than gradients do.
_MIN_HELD_OUT_ANCHOR_COUNT = 32


class TrainingSet(Stored):
    """The samples of a local regression, with its kernels.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, in their original units.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs, in their original units.
    cluster_labels : ndarray of int, shape (n_samples,)
        Cluster of each row, from 0. Different clusters are assumed independent.
    kernels : sequence of FixedKernel or LearnedKernel
        One kernel for all outputs, or one per output.
    domain : Domain
        Domain of the training inputs.
    """

    def __init__(
        self,
        X: Array,
        Y: Array,
        cluster_labels: np.ndarray,
        kernels: Sequence[FixedKernel | LearnedKernel],
        domain: Domain,
    ) -> None:
        self.X = X
        self.Y = Y
        self.cluster_labels = cluster_labels
        self.kernels = list(kernels)
        self.domain = domain

    def check_state(self) -> None:
        """Restore the input range, which local fits need and a saved `Domain` omits."""
        self.domain.minimum, self.domain.maximum = self.X.min(axis=0), self.X.max(axis=0)

    @property
    def contains_training_data(self) -> bool:
        """Always True: the samples are the model."""
        return True

    def fit_queries(self, queries: Array, *, return_covariance: bool = False) -> list[LocalFit]:
        """Fit a local polynomial at each query.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_inputs)
            Query rows, in their original units.
        return_covariance : bool
            Whether to compute the covariance of the coefficients too.

        Returns
        -------
        list of LocalFit
            The fits of each kernel.
        """
        if len(self.kernels) == 1 or len(queries) < 16:
            return [
                smoother.fit(queries, return_covariance=return_covariance)
                for smoother in self._smoothers
            ]
        return map_in_parallel(
            lambda smoother: smoother.fit(queries, return_covariance=return_covariance),
            self._smoothers,
        )

    def fit_all_anchors(self) -> None:
        """Fit every anchor now, so that no later query has to."""
        grids = [item.anchors for item in self._smoothers if isinstance(item, LearnedSmoother)]
        map_in_parallel(lambda grid: grid.fit_anchors(np.arange(len(grid.positions))), grids)

    def cross_validate(self, rows: np.ndarray) -> Array:
        """Predict rows from the samples of the other clusters.

        Parameters
        ----------
        rows : ndarray of int, shape (n_scored,)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Predictions; NaN in the other rows.
        """
        predicted = np.full_like(self.Y, np.nan)
        for cluster in np.unique(self.cluster_labels[rows]):
            is_training = self.cluster_labels != cluster
            test_rows = rows[self.cluster_labels[rows] == cluster]
            training_set = TrainingSet(
                self.X[is_training],
                self.Y[is_training],
                self.cluster_labels[is_training],
                self.kernels,
                self.domain,
            )
            for smoother in training_set._smoothers:
                if isinstance(smoother, LearnedSmoother):
                    smoother.min_anchor_count = _MIN_HELD_OUT_ANCHOR_COUNT
            predicted[test_rows] = np.hstack(
                [fit.coefficients[:, 0] for fit in training_set.fit_queries(self.X[test_rows])]
            )
        return predicted

    @cached_property
    def _smoothers(self) -> list[FixedSmoother | LearnedSmoother]:
        outputs = np.split(self.Y, len(self.kernels), axis=1)
        pairs = zip(self.kernels, outputs, strict=True)
        return [kernel.build_smoother(self.X, Y, self.domain) for kernel, Y in pairs]
