"""The plant of a real speaker, with arbitrary articulators and tasks standardized by the data."""

from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..maps.contract import ForwardMap, validate_inputs
from ..maps.domain import compute_mean_and_scale
from ..maps.training import sample_indices
from .plant import REST_RATE, MapBinding, Plant

_TARGET_QUANTILES = (0.005, 0.995)  # so that tracking errors do not count as reachable
_RIDGE = 0.05  # a measured distance flattens out at contact, where its Jacobian vanishes
_MAX_SAMPLE_COUNT = 4000
_DIVERGENCE_BOUND = 30.0  # standard deviations


def build_speaker_plant(forward: ForwardMap, data: Any) -> Plant:
    """Build a plant from a speaker's forward map and poses.

    The neutral pose is the mean pose, and an articulator's weight is inversely proportional to its
    variance.

    Parameters
    ----------
    forward : ForwardMap
        Map from the speaker's articulators to tasks.
    data : array-like of shape (n_samples, n_articulators) or None
        The speaker's poses. If None, the training inputs of `forward` are used.

    Returns
    -------
    Plant
        A plant whose internal units are standard deviations.
    """
    articulators = getattr(forward, "input_names", None)
    if articulators is None and hasattr(data, "columns"):
        articulators = tuple(map(str, data.columns))
    poses = _get_speaker_poses(forward, data, articulators)
    articulator_count = poses.shape[1]
    sampled_poses = poses[sample_indices(len(poses), _MAX_SAMPLE_COUNT)]
    task_values = np.asarray(forward.predict(sampled_poses), dtype=np.float64).reshape(
        len(sampled_poses), -1
    )
    task_values = task_values[np.isfinite(task_values).all(axis=1)]
    if not len(task_values):
        raise InputError(
            "`forward` predicts no finite output for any of the speaker's poses; check the "
            "map and `data`",
            parameter="forward",
        )
    task_count = task_values.shape[1]
    articulators = tuple(articulators or (f"x{index}" for index in range(articulator_count)))
    tasks = tuple(
        getattr(forward, "output_names", None) or (f"y{index}" for index in range(task_count))
    )
    names = [*articulators, *tasks, "time", "outside"]
    if duplicates := {name for name in names if names.count(name) > 1}:
        raise InputError(
            f"{min(duplicates)!r} would name two columns of the result; rename that input or "
            "output of `forward`",
            parameter="forward",
            value=min(duplicates),
        )

    mean, scale, is_varying = compute_mean_and_scale(poses)
    standardized = (poses - mean) / scale * is_varying
    eigenvalues, eigenvectors = np.linalg.eigh(standardized.T @ standardized / len(poses))
    target_range = np.quantile(task_values, _TARGET_QUANTILES, axis=0)
    learner: Any = forward
    if data is None and not learner.domain_.uses_reference_samples:
        # The poses are then means of samples, which understate the extremes.
        target_range = learner.held_out_.output_range
    return Plant(
        articulators=articulators,
        tasks=tasks,
        articulator_factors=1 / scale,
        task_factors=1 / compute_mean_and_scale(task_values)[1],
        neutral=mean / scale,
        rest_rates=np.full(articulator_count, REST_RATE),
        bounds=np.full(articulator_count, _DIVERGENCE_BOUND),
        coupling=eigenvectors * np.sqrt(eigenvalues.clip(0)),
        weights=np.ones((task_count, articulator_count)),
        ridges=np.full(task_count, _RIDGE),
        target_range=target_range,
        bindings=(MapBinding(forward, np.arange(articulator_count), np.arange(task_count)),),
    )


def _get_speaker_poses(forward: ForwardMap, data: Any, names: tuple[str, ...] | None) -> Array:
    """Return the complete rows of `data`, or representative training inputs of `forward`."""
    if data is None:
        domain = getattr(forward, "domain_", None)
        if domain is None:
            raise InputError(
                "the inputs of `forward` are not the model tract's articulators; pass the "
                "speaker's poses as `data`",
                parameter="data",
            )
        return np.asarray(domain.compute_representative_inputs())
    poses = validate_inputs(data, names, len(names) if names else np.shape(data)[-1])
    poses = poses[np.isfinite(poses).all(axis=1)]
    if len(poses) <= poses.shape[1]:
        raise InputError(
            f"`data` must have more than {poses.shape[1]} complete rows, got {len(poses)}",
            parameter="data",
            value=len(poses),
        )
    return poses
