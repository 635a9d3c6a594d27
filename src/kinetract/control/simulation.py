"""Task-dynamic simulation of a gestural score."""

import dataclasses
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.unused_options import reject_unused_options
from ..maps.contract import ForwardMap
from .blending import ControlSchedule, blend_gestures
from .dynamics import compute_acceleration
from .perturbation import Perturbation, get_frame_range
from .planner import score_from_phones
from .plant import Plant
from .score import FRAME_PERIOD, Gesture, Score, to_frame_index
from .speaker_plant import build_speaker_plant
from .tract_plant import TractPlant, build_tract_plant, has_tract_inputs
from .variables import find_variable_index


class SimulationWarning(UserWarning):
    """A simulation completed, but part of its result may be unreliable."""


def simulate(
    score: Score | Iterable[Gesture] | str,
    forward: ForwardMap | None = None,
    *,
    data: Any = None,
    perturb: Perturbation | Iterable[Perturbation] = (),
    ramp: float = 0.0,
    ramp_shape: Literal["cosine", "linear"] | None = None,
) -> pd.DataFrame:
    """Simulate a gestural score by task dynamics.

    Parameters
    ----------
    score : Score, iterable of Gesture or str
        The score, its gestures, or phones such as "b aa b".
    forward : ForwardMap, optional
        The map used for control; by default, the model tract's analytic map. A map from the tract's
        articulators supplies the tasks that it names (if unnamed, the six of `VocalTract`), and the
        others stay analytic. Any other map represents a speaker, whose only tasks are its outputs.
    data : array-like of shape (n_samples, n_articulators), optional
        The speaker's poses, which determine the neutral pose, the weights and the reachable
        targets. Defaults to the map's training inputs.
    perturb : Hold, Push or iterable of these, optional
        Mechanical perturbations.
    ramp : float, default 0.0
        Duration of each gesture's activation rise and fall, in seconds; 0 is a step.
    ramp_shape : {"cosine", "linear"}, optional
        Shape of a nonzero `ramp`; "cosine" by default.

    Returns
    -------
    DataFrame
        One row per 5 ms, with `time` (s) and a column per articulator and task. The model tract
        adds F1 to F3 (Hz), which are NaN where `closed`, and `true_<task>` for each task that a
        learned map predicts. `outside` flags frames outside the map's training data or the speech
        domain. Each `SimulationWarning` is also stored in ``attrs["notes"]``. Divergence raises
        `InputError`.

    Examples
    --------
    >>> import kinetract as kt
    >>> run = kt.simulate("b aa b")
    >>> run.loc[[0, 17, 45], ["time", "LA", "TBCL", "closed"]].round(1).values.tolist()
    [[0.0, 7.8, 121.7, False], [0.1, -1.3, 153.8, True], [0.2, 12.3, 168.6, False]]
    """
    score = _convert_to_score(score)
    if ramp == 0:
        reject_unused_options({"ramp_shape": ramp_shape}, "without `ramp`")
    else:
        ramp_shape = ramp_shape or "cosine"
    if forward is not None and not isinstance(forward, ForwardMap):
        raise InputError(
            "`forward` must be a forward map, such as a fitted learner, got "
            f"{type(forward).__name__}",
            parameter="forward",
            value=forward,
        )
    if data is None and (forward is None or has_tract_inputs(forward)):
        plant: Plant = build_tract_plant(forward, score)
    elif forward is None:
        raise InputError(
            "`data` requires `forward`, a map from that speaker's articulators", parameter="data"
        )
    else:
        plant = build_speaker_plant(forward, data)
    perturbations = [perturb] if isinstance(perturb, Perturbation) else list(perturb)

    gestures, notes = _clip_targets(score, plant)
    schedule = blend_gestures(gestures, plant, score.frames, ramp, ramp_shape or "cosine")
    poses = _integrate_poses(score, plant, schedule, perturbations) / plant.articulator_factors

    time = np.arange(score.frames) / round(1 / FRAME_PERIOD)
    outside = np.zeros(score.frames, dtype=bool)
    for domain_name, is_outside in plant.flag_outside_domains(poses).items():
        outside |= is_outside
        if np.any(is_outside):
            notes.append(
                f"{np.sum(is_outside)} of {score.frames} frames, "
                f"the first at {time[is_outside][0]:g} s, lie outside {domain_name}; "
                "the column 'outside' marks them"
            )
    for note in notes:
        warnings.warn(f"{score.name}: {note}", SimulationWarning, stacklevel=2)
    table = pd.DataFrame({"time": time, **plant.compute_columns(poses), "outside": outside})
    table.attrs = {
        "model_tract": isinstance(plant, TractPlant),
        "articulators": plant.articulators,
        "learned": tuple(
            plant.tasks[task] for binding in plant.learned_bindings for task in binding.outputs
        ),
        "targets": tuple(gesture.target for gesture in gestures),
        "perturbations": tuple(map(str, perturbations)),
        "ramp": (ramp, ramp_shape),
        "notes": tuple(notes),
    }
    return table


def _convert_to_score(score: Score | Iterable[Gesture] | str) -> Score:
    """Convert gestures or phones to a `Score`, and reject file names."""
    if isinstance(score, Score):
        return score
    if isinstance(score, str) and "." not in score:
        return score_from_phones(score)
    if isinstance(score, str) or not isinstance(score, Iterable):
        raise InputError(
            f"`score` must be a Score, gestures or phones, got {score!r}; read a score file "
            "with read_score first",
            parameter="score",
            value=score,
        )
    return Score(score)


def _clip_targets(score: Score, plant: Plant) -> tuple[list[Gesture], list[str]]:
    """Return the gestures with targets clipped to the reachable range, and warning messages."""
    gestures, notes = [], []
    for gesture in score.gestures:
        low, high = plant.target_range[:, plant.get_task_index(gesture)]
        name = f"the {gesture.task} gesture at {gesture.start:g} s"
        if to_frame_index(gesture.start) >= score.frames:
            notes.append(f"{name} has no effect, since the score ends at {score.duration:g} s")
        if not low <= gesture.target <= high:
            target = float(np.clip(gesture.target, low, high))
            notes.append(
                f"{name} uses the target {target:.4g} in place of {gesture.target:g}, "
                f"since the speaker's data range from {low:.4g} to {high:.4g}"
            )
            alpha, beta = gesture.blending
            gesture = dataclasses.replace(gesture, target=target, alpha=alpha, beta=beta)
        gestures.append(gesture)
    task_indices = [plant.get_task_index(gesture) for gesture in gestures]
    for binding in plant.learned_bindings:
        if not np.isin(binding.outputs, task_indices).any():
            names = ", ".join(plant.tasks[task] for task in binding.outputs)
            notes.append(f"the map is not used for control, since no gesture sets any of {names}")
    return gestures, notes


def _integrate_poses(
    score: Score, plant: Plant, schedule: ControlSchedule, perturbations: Sequence[Perturbation]
) -> Array:
    """Integrate from rest, with constant acceleration within each frame, as the model defines.

    Returns poses of shape (n_frames, n_articulators), in internal units.
    """
    task_count, articulator_count = plant.weights.shape
    poses = np.empty((score.frames, articulator_count))
    q, v, acceleration = (
        plant.neutral.copy(),
        np.zeros(articulator_count),
        np.zeros(articulator_count),
    )
    plant_parameters = (
        plant.neutral,
        plant.rest_rates,
        np.ascontiguousarray(plant.coupling),
        plant.ridges,
    )
    state = np.zeros(task_count), np.zeros((task_count, articulator_count)), np.zeros(task_count)
    constraints = [
        (perturbation, *_locate_perturbation(perturbation, score, plant))
        for perturbation in perturbations
    ]
    _reject_overridden_perturbations(constraints, score.frames)
    origins: dict[int, float] = {}
    for frame in range(score.frames):
        for index, (perturbation, articulator_index, frames) in enumerate(constraints):
            if frame in frames:
                factor = plant.articulator_factors[articulator_index]
                position, velocity = perturbation.path(
                    frame, origins.setdefault(index, q[articulator_index] / factor)
                )
                q[articulator_index], v[articulator_index] = position * factor, velocity * factor
        is_in_bounds = np.abs(q - plant.neutral) < plant.bounds
        if not is_in_bounds.all():
            raise InputError(
                f"{score.name}: the simulation diverges at {frame * FRAME_PERIOD:g} s, where "
                f"{plant.articulators[is_in_bounds.argmin()]} exceeds its bounds; check for "
                "an unreachable target, conflicting tasks or an inaccurate map"
            )
        poses[frame] = q
        plant.update_task_state(q, v, schedule.activation[frame], state)
        compute_acceleration(frame, schedule, plant_parameters, state, q, v, acceleration)
        plant.apply_joint_limits(q, v, acceleration)
        q += FRAME_PERIOD * (v + FRAME_PERIOD / 2 * acceleration)
        v += FRAME_PERIOD * acceleration
    return poses


def _reject_overridden_perturbations(
    constraints: Sequence[tuple[Perturbation, int, range]], frame_count: int
) -> None:
    """Reject a perturbation if later ones set the same articulator in all of its frames."""
    for index, (perturbation, articulator, frames) in enumerate(constraints):
        later_ranges = [
            other_frames
            for _, other_index, other_frames in constraints[index + 1 :]
            if other_index == articulator
        ]
        if later_ranges and not set(frames[: frame_count - frames.start]).difference(*later_ranges):
            raise InputError(
                f"{perturbation}: has no effect, because a later perturbation sets that "
                "articulator in the same frames; remove one `perturb` entry",
                parameter="perturb",
                value=perturbation,
            )


def _locate_perturbation(
    perturbation: Perturbation, score: Score, plant: Plant
) -> tuple[int, range]:
    """Return the index of the perturbed articulator and the range of perturbed frames."""
    articulator = find_variable_index(perturbation.articulator, plant.articulators)
    if articulator is None:
        raise InputError(
            f"no articulator {perturbation.articulator} to hold or push; choose from "
            f"{', '.join(plant.articulators)}",
            parameter="perturb",
            value=perturbation,
        )
    frames = get_frame_range(perturbation)
    if frames.start >= score.frames:
        raise InputError(
            f"{perturbation}, but the score ends at {score.duration:g} s; specify times in seconds",
            parameter="perturb",
            value=perturbation,
        )
    return articulator, frames
