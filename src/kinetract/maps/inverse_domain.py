"""The region of input space in which `solve_inverse` searches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from .contract import validate_inputs

_START_COUNT = 2000
# A learned domain's bounds extend the range of its data by at least 5% at each end.
_BOUND_MARGIN = 0.05 / 1.1


@dataclass(frozen=True)
class SearchDomain:
    """The admissible inputs of a map, and the metric in which solutions are compared.

    Attributes
    ----------
    initial : ndarray of shape (1 or n_targets, n_inputs)
        The preferred inputs.
    lower, upper : ndarray of shape (n_inputs,)
        Limits of each input; infinite if there is none.
    covariance : ndarray of shape (n_inputs, n_inputs)
        Covariance of the inputs, which defines the Mahalanobis distance between solutions.
    starts : ndarray of shape (n_starts, n_inputs)
        Inputs that cover the domain, from which a failed search is restarted.
    has_known_scale : bool
        Whether `covariance` comes from the map's data or samples. Otherwise it is assumed, and may
        be wrong by orders of magnitude.
    """

    initial: Array
    lower: Array
    upper: Array
    covariance: Array
    starts: Array
    has_known_scale: bool


def build_search_domain(
    forward: Any, initial: ArrayLike | None, bounds: ArrayLike | None
) -> SearchDomain:
    """Derive the search domain from a map's training data, its `sample` method, or `bounds`.

    Parameters
    ----------
    forward : ForwardMap
        The map.
    initial, bounds : array-like or None
        As in `solve_inverse`.

    Returns
    -------
    SearchDomain
        The domain.
    """
    names = getattr(forward, "input_names", None)
    samples = None
    if hasattr(forward, "domain_"):
        domain = forward.domain_
        center, samples = domain.mean, domain.compute_representative_inputs()
        margin = (domain.upper_bound - domain.lower_bound) * _BOUND_MARGIN
        lower, upper = domain.lower_bound + margin, domain.upper_bound - margin
    elif hasattr(forward, "sample"):
        samples = np.asarray(forward.sample(_START_COUNT), dtype=np.float64)
        center = getattr(forward, "neutral", samples.mean(axis=0))
        lower, upper = samples.min(axis=0), samples.max(axis=0)
    else:
        input_count = _count_inputs(forward, initial, bounds)
        center = getattr(forward, "neutral", None)
        lower, upper = np.full(input_count, -np.inf), np.full(input_count, np.inf)

    if bounds is not None:
        lower, upper = _intersect_bounds(lower, upper, bounds)
    is_bounded = np.isfinite(lower) & np.isfinite(upper)
    if center is None:
        center = np.where(is_bounded, [lower, upper], 0).mean(axis=0)
    preferred = _validate_initial(center if initial is None else initial, names, len(lower))
    has_known_scale = samples is not None
    if samples is None:
        rng, shape = np.random.default_rng(0), (_START_COUNT, len(lower))
        low, high = np.where(is_bounded, [lower, upper], 0)
        uniform = low + (high - low) * rng.random(shape)
        samples = np.where(is_bounded, uniform, preferred[0] + rng.standard_normal(shape))
        covariance = np.diag(np.where(is_bounded, (high - low) ** 2 / 12, 1.0))
    else:
        covariance = np.atleast_2d(np.cov(samples, rowvar=False))
    preferred, samples = preferred.clip(lower, upper), samples.clip(lower, upper)
    return SearchDomain(preferred, lower, upper, covariance, samples, has_known_scale)


def _count_inputs(forward: Any, initial: Any, bounds: Any) -> int:
    """Return the number of inputs of a map that describes no domain."""
    for vector in (
        getattr(forward, "input_names", None),
        getattr(forward, "neutral", None),
        bounds,
    ):
        if vector is not None:
            return len(vector)
    if initial is not None:
        return int(np.atleast_1d(initial).shape[-1])
    if hasattr(forward, "n_features_in_"):
        return int(forward.n_features_in_)
    raise InputError(
        f"a {type(forward).__name__} does not describe its inputs; pass `initial` or `bounds`",
        parameter="initial",
    )


def _intersect_bounds(lower: Array, upper: Array, bounds: ArrayLike) -> tuple[Array, Array]:
    """Return the intersection of the map's limits and the caller's."""
    try:
        limits = np.asarray(bounds, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`bounds` must be numbers of shape ({len(lower)}, 2), got {bounds!r}",
            parameter="bounds",
            value=bounds,
        ) from error
    if limits.shape != (len(lower), 2):
        raise InputError(
            f"`bounds` must have shape ({len(lower)}, 2), got {limits.shape}",
            parameter="bounds",
            value=limits.shape,
        )
    lower, upper = np.fmax(lower, limits[:, 0]), np.fmin(upper, limits[:, 1])
    if (lower > upper).any():
        raise InputError(
            f"`bounds` leave no valid value for input {np.argmax(lower > upper)}; widen them",
            parameter="bounds",
            value=bounds,
        )
    return lower, upper


def _validate_initial(initial: Any, names: tuple[str, ...] | None, input_count: int) -> Array:
    """Convert the preferred inputs to a finite matrix."""
    try:
        values = validate_inputs(initial, names, input_count)
    except InputError as error:
        raise InputError(str(error).replace("`X`", "`initial`"), parameter="initial") from error
    if not len(values) or not np.isfinite(values).all():
        raise InputError("`initial` must contain only finite values", parameter="initial")
    return values
