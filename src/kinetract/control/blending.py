"""Blending of overlapping gestures into per-frame control parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from .plant import Plant
from .score import FRAME_PERIOD, Gesture, to_frame_index

RAMP_SHAPES = {"cosine": lambda u: (1 - np.cos(np.pi * u)) / 2, "linear": lambda u: u}


class ControlSchedule(NamedTuple):
    """The control parameters of each frame, in the plant's internal units.

    Attributes
    ----------
    activation, stiffness, damping, target : ndarray of shape (n_frames, n_tasks)
        Total gesture activation and blended spring parameters of each task.
    gate, weight : ndarray of shape (n_frames, n_articulators)
        Degree to which each articulator is under active control (0 to 1), and its weight.
    usage_mask : ndarray of bool, shape (n_frames, n_tasks, n_articulators)
        True where a task drives an articulator.
    """

    activation: Array
    stiffness: Array
    damping: Array
    target: Array
    gate: Array
    weight: Array
    usage_mask: np.ndarray  # (frames, tasks, articulators)


def blend_gestures(
    gestures: Sequence[Gesture], plant: Plant, frame_count: int, ramp: float, ramp_shape: str
) -> ControlSchedule:
    """Blend the active gestures of each task, and the active tasks of each articulator.

    Parameters
    ----------
    gestures : sequence of Gesture
        The gestures, in any order.
    plant : Plant
        The controlled system.
    frame_count : int
        Number of 5 ms frames.
    ramp : float
        Duration of each activation's rise and fall, in seconds.
    ramp_shape : {"cosine", "linear"}
        Shape of the rise and fall.

    Returns
    -------
    ControlSchedule
        The parameters of each frame.
    """
    ramp_frames = 2 * to_frame_index(ramp / 2) if 0 <= ramp <= 1 else -1
    if ramp_frames < 0 or abs(ramp_frames * FRAME_PERIOD - ramp) > 1e-9:
        raise InputError(
            f"`ramp` must be a multiple of 0.01 s from 0 to 1 s, got {ramp:g}",
            parameter="ramp",
            value=ramp,
        )
    if ramp_shape not in RAMP_SHAPES:
        raise InputError(
            f"`ramp_shape` must be {' or '.join(RAMP_SHAPES)}, got {ramp_shape!r}",
            parameter="ramp_shape",
            value=ramp_shape,
        )

    shape = (frame_count, len(plant.tasks))
    total_activation, strength, spring_strength, stiffness, damping, target = np.zeros((6, *shape))
    weights = np.zeros((*shape, len(plant.articulators)))
    activations = []
    for gesture in gestures:
        rows, activation_level = _compute_activation(gesture, frame_count, ramp_frames, ramp_shape)
        index = rows, plant.get_task_index(gesture)
        total_activation[index] += activation_level
        strength[index] += gesture.blending[0] * activation_level
        spring_strength[index] += _get_spring_blending(gesture)[0] * activation_level
        activations.append((gesture, index, activation_level))

    neutral_tasks = plant.compute_neutral_tasks()
    for gesture, index, activation_level in activations:
        task, angular_frequency = index[1], 2 * np.pi * gesture.frequency
        spring_weight = _compute_blend_weight(
            activation_level, spring_strength[index], *_get_spring_blending(gesture)
        )
        stiffness[index] += spring_weight * angular_frequency**2
        damping[index] += spring_weight * 2 * gesture.damping * angular_frequency
        offset = gesture.target * plant.task_factors[task] - neutral_tasks[task]
        target[index] += (
            _compute_blend_weight(activation_level, strength[index], *gesture.blending) * offset
        )
        weights[index] += _compute_blend_weight(activation_level, total_activation[index], 1, 1)[
            :, None
        ] * plant.get_weights(gesture)

    usage_mask = weights > 0
    clipped_activation = total_activation.clip(max=1)[:, :, None] * usage_mask
    articulator_activation = clipped_activation.sum(axis=1)
    gate = articulator_activation.clip(max=1)
    weight = ((clipped_activation * weights).sum(axis=1) + (1 - gate)) / (
        articulator_activation + (1 - gate)
    )
    return ControlSchedule(
        total_activation, stiffness, damping, target + neutral_tasks, gate, weight, usage_mask
    )


def _compute_blend_weight(
    activation_level: Array, strength: Array, alpha: float, beta: float
) -> Array:
    """Return a / (1 + β Σ α a), summed over the other gestures; `strength` sums over all."""
    return activation_level / (1 + beta * (strength - alpha * activation_level))


def _get_spring_blending(gesture: Gesture) -> tuple[float, float]:
    """Return α and β for stiffness and damping, which are averaged even if GLO targets add."""
    return (1, 1) if gesture.task == "GLO" and gesture.blending == (0, 0) else gesture.blending


def _compute_activation(
    gesture: Gesture, frame_count: int, ramp_frames: int, ramp_shape: str
) -> tuple[slice, Array]:
    """Return the frames in which `gesture` is active, and its activation (0 to 1) in each."""
    first_frame, last_frame = to_frame_index(gesture.start), to_frame_index(gesture.end) - 1
    rows = slice(
        max(0, first_frame - ramp_frames // 2), min(frame_count, last_frame + ramp_frames // 2 + 1)
    )
    frame_indices = np.arange(rows.start, rows.stop)
    activation_level = ((first_frame <= frame_indices) & (frame_indices <= last_frame)).astype(
        np.float64
    )
    for frame_offset in (
        (frame_indices - first_frame, last_frame - frame_indices) if ramp_frames else ()
    ):
        is_in_ramp = np.abs(frame_offset) < ramp_frames / 2
        activation_level[is_in_ramp] = RAMP_SHAPES[ramp_shape](
            0.5 + frame_offset[is_in_ramp] / ramp_frames
        )
    return rows, activation_level
