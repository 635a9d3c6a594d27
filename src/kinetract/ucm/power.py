"""The smallest detectable effect, and the number of tokens that a target effect needs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..data.arrays import Array
from .jackknife import Estimate, JackknifeCovariance
from .row_space import JacobianRowSpace, orthonormalize_rows
from .variance import (
    MIN_ROTATION_COUNT,
    compute_log_covariation,
    compute_log_ratio,
    sample_reference_rows,
)

POWER = 0.8
# Hypothetical values of log(v_ucm / v_ort), from 1 to about 160,000.
_LOG_RATIOS = np.concatenate([np.arange(0, 4, 0.05), np.arange(4, 12.1, 0.25)])


@dataclass(frozen=True)
class PowerModel:
    """A test that is passed when a log effect exceeds a threshold, under a t approximation.

    With standard error s, the threshold is max(`log_min_effect`, sqrt(`log_floor`² + (t s)²)),
    where t is the one-sided critical value. s is proportional to 1 / sqrt(n_tokens).

    Attributes
    ----------
    estimate : Estimate
        The log effect, of which only the standard error and degrees of freedom are used.
    level : float
        Significance level of this one test.
    log_min_effect : float
        The least log effect that a verdict requires.
    log_floor : float
        The part of the threshold that more tokens do not reduce.
    """

    estimate: Estimate
    level: float
    log_min_effect: float = 0.0
    log_floor: float = 0.0

    def compute_detectable_effect(self, token_factor: Array | float = 1.0) -> Array:
        """Compute the true effect that is detected with probability `POWER`.

        Parameters
        ----------
        token_factor : float or ndarray, default 1.0
            The size of a hypothetical study relative to this one.

        Returns
        -------
        ndarray
            Variance ratios, with the shape of `token_factor`.
        """
        standard_error = self.estimate.standard_error / np.sqrt(token_factor)
        degrees_of_freedom = np.maximum(self.estimate.degrees_of_freedom * token_factor, 1)
        margin = standard_error * stdtrit(degrees_of_freedom, 1 - self.level)
        threshold = np.maximum(self.log_min_effect, np.hypot(self.log_floor, margin))
        with np.errstate(over="ignore"):
            return np.exp(threshold + standard_error * stdtrit(degrees_of_freedom, POWER))

    def compute_required_tokens(self, effect: float, token_count: int, min_count: int) -> float:
        """Compute the number of tokens at which `effect` is detected with probability `POWER`.

        Parameters
        ----------
        effect : float
            The true variance ratio.
        token_count : int
            The number of tokens of this study.
        min_count : int
            The minimum number of tokens for any verdict.

        Returns
        -------
        float
            A whole number, to within 2%; infinite if ten million tokens do not suffice.
        """
        counts = np.ceil(np.geomspace(min_count, 1e7, 1024))
        # A coarse pass first, because each quantile of the t distribution is solved iteratively.
        for block in counts.reshape(32, 32)[
            self.compute_detectable_effect(counts[31::32] / token_count) <= effect
        ][:1]:
            return float(block[self.compute_detectable_effect(block / token_count) <= effect][0])
        return np.inf


def build_rotation_power_model(
    jackknife: JackknifeCovariance, row_space: JacobianRowSpace, *, level: float, seed: int
) -> PowerModel:
    """Find the ratio v_ucm / v_ort at which the index and covariation tests would be passed.

    The tokens' deviations in the row space are rescaled, while their null-space deviations and the
    randomly rotated tasks stay fixed. The decoy test is not included.

    Parameters
    ----------
    jackknife : JackknifeCovariance
        Covariance of the tokens.
    row_space : JacobianRowSpace
        Row space of the task's Jacobian.
    level : float
        Significance level of this one test.
    seed : int
        Random seed.

    Returns
    -------
    PowerModel
        Its floor is infinite if no ratio passes, as for a task that depends on one input.
    """
    covariance, rows, std = jackknife.covariance, row_space.rows, jackknife.std
    estimate = jackknife.estimate_statistic(compute_log_ratio, row_space)
    critical_value = stdtrit(estimate.degrees_of_freedom, 1 - level)
    # With the row-space deviations scaled by s, C(s) = terms[0] + s terms[1] + s² terms[2].
    projector = rows.T @ rows
    complement = np.eye(len(projector)) - projector
    cross_term = complement @ covariance @ projector
    terms = np.array(
        [
            complement @ covariance @ complement,
            cross_term + cross_term.T,
            projector @ covariance @ projector,
        ]
    )
    powers: Array = np.exp((estimate.value - _LOG_RATIOS) / 2)[:, None] ** np.arange(3)
    is_varying = std > 0
    standardized_terms = terms[:, is_varying][..., is_varying] / np.outer(*[std[is_varying]] * 2)
    standardized, standardized_space = jackknife.standardize(), row_space.rescale_inputs(std)
    covariation_error = standardized.estimate_statistic(
        compute_log_covariation, standardized_space
    ).standard_error
    covariations = compute_log_covariation(
        np.tensordot(powers, standardized_terms, 1), standardized_space.rows
    )
    is_passed = covariations > critical_value * max(covariation_error, 1e-6)
    for space_terms, space in ((terms, row_space), (standardized_terms, standardized_space)):
        reference_rows = sample_reference_rows(
            space_terms.sum(axis=0), space, MIN_ROTATION_COUNT, seed
        )
        bases = orthonormalize_rows(np.concatenate([space.rows[None], reference_rows]))
        variances = powers @ np.einsum("tnkd,nkd->tn", bases @ space_terms[:, None], bases)
        exceedance_counts = (variances[:, 1:] <= variances[:, :1]).sum(axis=1)
        is_passed &= exceedance_counts <= max(level * len(bases) - 1, 0)
    log_threshold = _LOG_RATIOS[is_passed].min(initial=np.inf)
    sampling_margin = critical_value * estimate.standard_error
    return PowerModel(
        estimate, level, log_floor=float(np.sqrt(max(log_threshold**2 - sampling_margin**2, 0)))
    )
