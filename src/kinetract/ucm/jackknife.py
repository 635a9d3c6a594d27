"""The covariance of a condition, and jackknife standard errors of its statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from ..data.arrays import Array
from ..maps.cross_validation import assign_folds
from .row_space import JacobianRowSpace
from .tokens import Condition

_MAX_BLOCKS = 200
_SINGLE_RECORDING_BLOCKS = 10
_MIN_STANDARD_ERROR = 1e-9
# Ungrouped tokens are in time order if their lag-1 autocorrelation exceeds this value, and also
# this many standard errors.
_MIN_AUTOCORRELATION, _MIN_STANDARD_ERRORS = 0.2, 4.0


@dataclass(frozen=True)
class Estimate:
    """A statistic whose standardized error follows Student's t distribution.

    Attributes
    ----------
    value, standard_error : float
        The statistic and its standard error.
    degrees_of_freedom : float
        Degrees of freedom of the t distribution.
    """

    value: float
    standard_error: float
    degrees_of_freedom: float

    @property
    def one_sided_p_value(self) -> float:
        """The one-sided p-value for the claim that the true value is above 0."""
        return float(
            stdtr(
                self.degrees_of_freedom, -self.value / max(self.standard_error, _MIN_STANDARD_ERROR)
            )
        )

    def compute_interval(self, level: float) -> Array:
        """Compute a two-sided confidence interval.

        Parameters
        ----------
        level : float
            Significance level; the coverage is 1 - `level`.

        Returns
        -------
        ndarray of shape (2,)
            Lower and upper limit.
        """
        return self.value + self.standard_error * stdtrit(
            self.degrees_of_freedom, [level / 2, 1 - level / 2]
        )


@dataclass(frozen=True)
class JackknifeCovariance:
    """The covariance of the tokens, with its jackknife replicates.

    Attributes
    ----------
    covariance : ndarray of shape (n_inputs, n_inputs)
        Covariance of all tokens.
    replicates : ndarray of shape (n_blocks, n_inputs, n_inputs)
        Covariance with each block of recordings or tokens omitted in turn.
    degrees_of_freedom : int
        Degrees of freedom of the standard errors.
    inflation : float
        Variance correction: residuals from a fitted context vary less between recordings than new
        tokens would.
    block_keys : list of (int, int)
        Identifier of each block, which is equal in all conditions that share its recordings.
    """

    covariance: Array
    replicates: Array
    degrees_of_freedom: int
    inflation: float
    block_keys: list[tuple[int, int]]

    @classmethod
    def from_condition(
        cls, condition: Condition, recording_count: int | None = None
    ) -> JackknifeCovariance:
        """Compute the covariance and its replicates.

        Parameters
        ----------
        condition : Condition
            Tokens with at least one degree of freedom.
        recording_count : int, optional
            The number of recordings in the study. If passed, recordings are pooled into blocks in
            the same way for every condition, as a contrast between conditions requires.

        Returns
        -------
        JackknifeCovariance
            With one block per recording (or per token, if there are no recordings) up to 200, or 10
            consecutive blocks for a single recording.
        """
        deviations = condition.deviations
        n = len(deviations)
        is_single_recording = condition.recording_count == 1
        # A condition's first token identifies the blocks that it shares with no other condition.
        owner = int(condition.token_indices[0])
        folds = _SINGLE_RECORDING_BLOCKS if is_single_recording else _MAX_BLOCKS
        groups = condition.recordings
        if groups is None and n > _MAX_BLOCKS:
            groups = _rank_independent_tokens(deviations)
        blocks = assign_folds(n, groups, fold_count=folds)
        if recording_count and not is_single_recording:
            shared_blocks = assign_folds(
                recording_count, np.arange(recording_count), fold_count=_MAX_BLOCKS
            )[condition.recordings]
            if np.ptp(shared_blocks):
                owner, blocks = -1, shared_blocks
        block_labels, blocks = np.unique(blocks, return_inverse=True)
        block_sizes = np.bincount(blocks)
        # With a column of ones, one product gives a block's scatter and its sum.
        ordered = np.column_stack([deviations, np.ones(n)])[np.argsort(blocks, kind="stable")]
        moments = np.array(
            [block.T @ block for block in np.split(ordered, block_sizes.cumsum()[:-1])]
        )
        remaining_moments = moments.sum(axis=0) - moments
        scatter = (
            remaining_moments[:, :-1, :-1]
            - remaining_moments[:, :-1, -1:]
            * remaining_moments[:, -1:, :-1]
            / remaining_moments[:, -1:, -1:]
        )
        return cls(
            covariance=deviations.T @ deviations / condition.degrees_of_freedom,
            replicates=scatter
            / (condition.degrees_of_freedom * (1 - block_sizes / n))[:, None, None],
            degrees_of_freedom=min(len(block_sizes) - 1, condition.degrees_of_freedom),
            inflation=(n - 1) / condition.degrees_of_freedom,
            block_keys=[(owner, label) for label in block_labels.tolist()],
        )

    @property
    def std(self) -> Array:
        """Each input's standard deviation."""
        return np.sqrt(np.diag(self.covariance))

    def standardize(self) -> JackknifeCovariance:
        """Scale each input to unit variance, and drop the constant ones.

        Returns
        -------
        JackknifeCovariance
            A copy whose `covariance` is a correlation matrix.
        """
        varying_indices = np.flatnonzero(self.std)
        scale = np.outer(self.std[varying_indices], self.std[varying_indices])
        return replace(
            self,
            covariance=self.covariance[np.ix_(varying_indices, varying_indices)] / scale,
            replicates=self.replicates[:, varying_indices[:, None], varying_indices] / scale,
        )

    def compute_block_errors(self, statistic: Callable[..., Array], *rows: Array) -> Array:
        """Compute each block's contribution to the sampling error of a statistic.

        Parameters
        ----------
        statistic : callable
            Called as ``statistic(covariances, *rows)``.
        *rows : ndarray of shape (rank, n_inputs)
            Its further arguments.

        Returns
        -------
        ndarray of shape (n_blocks,)
            Signed errors, whose squares sum to the jackknife variance.
        """
        values = statistic(self.replicates, *rows)
        return (values - values.mean()) * np.sqrt(self.inflation * (1 - 1 / len(values)))

    def estimate_statistic(
        self, statistic: Callable[..., Array], *row_spaces: JacobianRowSpace
    ) -> Estimate:
        """Evaluate a statistic, with the error due to token sampling and to Jacobian uncertainty.

        Parameters
        ----------
        statistic : callable
            Called as ``statistic(covariance, *rows)``. It must broadcast over stacks of covariances
            and of rows.
        *row_spaces : JacobianRowSpace
            The row spaces whose `rows` are passed.

        Returns
        -------
        Estimate
            The value and its standard error.
        """
        rows = [row_space.rows for row_space in row_spaces]
        value = float(statistic(self.covariance, *rows))
        variance = (self.compute_block_errors(statistic, *rows) ** 2).sum()
        for index, row_space in enumerate(row_spaces):
            if row_space.samples is not None:
                sampled_values = statistic(
                    self.covariance, *rows[:index], row_space.samples, *rows[index + 1 :]
                )
                # Jacobian noise also causes bias, so deviations are taken from `value`.
                variance += np.mean((sampled_values - value) ** 2)
        return Estimate(value, float(np.sqrt(variance)), self.degrees_of_freedom)


def _rank_independent_tokens(deviations: Array) -> np.ndarray | None:
    """Rank tokens by leverage, which row order and axes do not affect; None if autocorrelated."""
    scores, singular_values, _ = np.linalg.svd(deviations, full_matrices=False)
    scores = scores[:, singular_values > 1e-7 * singular_values[0]]
    autocorrelation = (scores[1:] * scores[:-1]).sum(axis=0).mean()
    if autocorrelation > max(_MIN_AUTOCORRELATION, _MIN_STANDARD_ERRORS / np.sqrt(len(scores))):
        return None
    return np.argsort(np.argsort((scores**2).sum(axis=1)))
