"""The controlled system (plant): its articulators, tasks and internal units."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..maps.contract import ForwardMap
from .score import FRAME_PERIOD, Gesture
from .variables import find_variable_index

REST_RATE = 2 * np.pi * 2
_DIFFERENCE_STEP = FRAME_PERIOD / 20


@dataclass(frozen=True)
class MapBinding:
    """A forward map, connected to articulators and tasks of a plant.

    Attributes
    ----------
    forward : ForwardMap
        The map.
    inputs, outputs : ndarray of int
        Indices of its inputs among the articulators, and of its outputs among the tasks.
    is_smooth : bool
        Whether the Jacobian is differentiable.
    """

    forward: ForwardMap
    inputs: np.ndarray
    outputs: np.ndarray
    is_smooth: bool = True  # if False, dJ/dt is numerical noise and is omitted

    def predict(self, poses: Array) -> Array:
        """Evaluate the map.

        Parameters
        ----------
        poses : ndarray of shape (n_poses, n_articulators)
            Poses of the plant, in user units.

        Returns
        -------
        ndarray of shape (n_poses, n_outputs)
            The map's outputs.
        """
        values = np.asarray(self.forward.predict(poses[:, self.inputs]), dtype=np.float64)
        return values.reshape(len(poses), -1)

    def jacobian(self, poses: Array) -> Array:
        """Evaluate the map's Jacobian and validate its shape.

        Parameters
        ----------
        poses : ndarray of shape (n_poses, n_articulators)
            Poses of the plant, in user units.

        Returns
        -------
        ndarray of shape (n_poses, n_outputs, n_inputs)
            The Jacobians.
        """
        jacobians = np.asarray(self.forward.jacobian(poses[:, self.inputs]), dtype=np.float64)
        shape = (len(poses), len(self.outputs), len(self.inputs))
        if jacobians.shape != shape:
            raise InputError(
                f"the jacobian method of `forward` must return shape {shape}, got "
                f"{jacobians.shape}",
                parameter="forward",
                value=jacobians.shape,
            )
        return jacobians


@dataclass(frozen=True, kw_only=True)
class Plant:
    """The system under control. Values are in internal units unless stated otherwise.

    Attributes
    ----------
    articulators, tasks : tuple of str
        Variable names.
    articulator_factors, task_factors : ndarray
        Multipliers from user units to internal units.
    neutral, rest_rates : ndarray of shape (n_articulators,)
        Neutral pose, and the angular frequency (rad/s) of each articulator's return to it.
    bounds : ndarray of shape (n_articulators,)
        Distance from `neutral` at which a simulation has diverged.
    coupling : ndarray of shape (n_articulators, n_articulators)
        Matrix square root of the articulators' correlation, which the controller follows.
    weights : ndarray of shape (n_tasks, n_articulators)
        Default weights; 0 where an articulator does not serve a task.
    ridges : ndarray of shape (n_tasks,)
        Regularization against a rank-deficient Jacobian. It slows a task slightly, but does not
        shift its target.
    target_range : ndarray of shape (2, n_tasks)
        Lowest and highest reachable target, in user units.
    bindings : tuple of MapBinding
        The maps that compute tasks.
    """

    articulators: tuple[str, ...]
    tasks: tuple[str, ...]
    articulator_factors: Array
    task_factors: Array
    neutral: Array
    rest_rates: Array
    bounds: Array
    coupling: Array
    weights: Array
    ridges: Array
    target_range: Array
    bindings: tuple[MapBinding, ...]

    def update_task_state(
        self, q: Array, v: Array, activation: Array, state: tuple[Array, Array, Array]
    ) -> None:
        """Compute the active tasks, their Jacobian J and the drift (dJ/dt) v, in place.

        Parameters
        ----------
        q, v : ndarray of shape (n_articulators,)
            Positions and velocities.
        activation : ndarray of shape (n_tasks,)
            Nonzero for active tasks.
        state : tuple of ndarray
            Output buffers for the tasks, Jacobian and drift.
        """
        tasks, jacobian, drift = state
        for binding in self.bindings:
            if not activation[binding.outputs].any():
                continue
            steps = [0, _DIFFERENCE_STEP, -_DIFFERENCE_STEP] if binding.is_smooth else [0]
            poses = (q + np.outer(steps, v)) / self.articulator_factors
            factors = self.task_factors[binding.outputs]
            jacobians = binding.jacobian(poses) * (
                factors[:, None] / self.articulator_factors[binding.inputs]
            )
            tasks[binding.outputs] = binding.predict(poses[:1])[0] * factors
            jacobian[binding.outputs] = 0
            jacobian[binding.outputs[:, None], binding.inputs] = jacobians[0]
            if binding.is_smooth:
                jacobian_rate = (jacobians[1] - jacobians[2]) / (2 * _DIFFERENCE_STEP)
                drift[binding.outputs] = jacobian_rate @ v[binding.inputs]

    def predict(self, poses: Array) -> Array:
        """Compute the task values that the controller uses.

        Parameters
        ----------
        poses : ndarray of shape (n_poses, n_articulators)
            Poses in user units.

        Returns
        -------
        ndarray of shape (n_poses, n_tasks)
            Task values in user units.
        """
        tasks = self._compute_analytic_tasks(poses)
        for binding in self.bindings:
            tasks[:, binding.outputs] = binding.predict(poses)
        return tasks

    def compute_neutral_tasks(self) -> Array:
        """Compute the task values relative to which targets are blended.

        Returns
        -------
        ndarray of shape (n_tasks,)
            Task values of the neutral pose.
        """
        return self.predict((self.neutral / self.articulator_factors)[None])[0] * self.task_factors

    def apply_joint_limits(self, q: Array, v: Array, acceleration: Array) -> None:
        """Add joint-limit forces to `acceleration`. The base class has no limits.

        Parameters
        ----------
        q, v, acceleration : ndarray of shape (n_articulators,)
            Positions, velocities and accelerations.
        """

    def compute_columns(self, poses: Array) -> dict[str, np.ndarray]:
        """Compute the columns of the simulation table.

        Parameters
        ----------
        poses : ndarray of shape (n_frames, n_articulators)
            Poses in user units.

        Returns
        -------
        dict of str to ndarray of shape (n_frames,)
            The articulators and tasks, by name.
        """
        values = np.column_stack([poses, self.predict(poses)])
        return dict(zip(self.articulators + self.tasks, values.T, strict=True))

    def flag_outside_domains(self, poses: Array) -> dict[str, np.ndarray]:
        """Flag poses outside each domain in which the plant is valid.

        Parameters
        ----------
        poses : ndarray of shape (n_frames, n_articulators)
            Poses in user units.

        Returns
        -------
        dict of str to ndarray of bool, shape (n_frames,)
            A mask for each domain, keyed by its description.
        """
        for binding in self.learned_bindings:
            if hasattr(binding.forward, "outside"):
                return {
                    "the map's data": np.asarray(binding.forward.outside(poses[:, binding.inputs]))
                }
        return {}

    @property
    def learned_bindings(self) -> tuple[MapBinding, ...]:
        """The bindings whose maps are not part of the model tract; at most one."""
        return self.bindings

    def get_task_index(self, gesture: Gesture) -> int:
        """Look up the task of a gesture.

        Parameters
        ----------
        gesture : Gesture
            Its task must exist in the plant.

        Returns
        -------
        int
            Index into `tasks`.
        """
        task = find_variable_index(gesture.task, self.tasks)
        if task is None:
            raise gesture.error(
                "task",
                f"the task {gesture.task} is not supported; use one of {', '.join(self.tasks)}, "
                "or pass a map with an output of that name",
            )
        return task

    def get_weights(self, gesture: Gesture) -> Array:
        """Return the articulator weights of a gesture.

        Parameters
        ----------
        gesture : Gesture
            If it has no weights, its task's defaults apply.

        Returns
        -------
        ndarray of shape (n_articulators,)
            Weights; 0 for unused articulators.
        """
        if gesture.weights is None:
            return self.weights[self.get_task_index(gesture)]
        weights = np.zeros(len(self.articulators))
        for name, weight in gesture.weights.items():
            articulator = find_variable_index(name, self.articulators)
            if articulator is None:
                available_names = ", ".join(self.articulators)
                raise gesture.error(
                    "weights", f"no articulator {name}; choose from {available_names}"
                )
            weights[articulator] = weight
        return weights

    def _compute_analytic_tasks(self, poses: Array) -> Array:
        """Return the tasks that need no map, in user units; the other columns are 0."""
        return np.zeros((len(poses), len(self.tasks)))
