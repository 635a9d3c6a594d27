"""The plant of the model tract, in which a forward map can replace or add tasks."""

import math
from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.kernels import compile_kernel
from ..maps.contract import ForwardMap
from ..tract import kinematics as casy
from ..tract.formants import Formants
from ..tract.vocal_tract import VocalTract
from .plant import REST_RATE, MapBinding, Plant
from .score import Gesture, Score
from .variables import ALL_ARTICULATORS, FORMANTS, TASK_ARTICULATORS, normalize_variable_name

_JA, _NA, _GW = 1, 8, 9
_JAW, _VEL, _GLO = 6, 7, 8
_RESTING_JAW = 0.0972  # TADA's rounded value
_UNIT_CHECK_ARTICULATORS = ("JA", "CL", "TL")
_RIDGE = 0.003
_HERTZ_FACTOR = 1e-4  # 100 Hz counts as 1 mm, the typical effect of such a displacement

_compute_kinematics = compile_kernel(casy.compute_kinematics)


class TractPlant(Plant):
    """CASY's eight articulators, the velum NA and the glottis GW, in decimetres and radians."""

    def update_task_state(
        self, q: Array, v: Array, activation: Array, state: tuple[Array, Array, Array]
    ) -> None:
        """Compute the analytic tasks, then those of the maps. See `Plant.update_task_state`."""
        tasks, jacobian, drift = state
        _compute_kinematics(q[:_NA], v[:_NA], tasks, jacobian, drift)
        # The jaw is the lip aperture without the lips.
        tasks[_JAW], jacobian[_JAW, _JA], drift[_JAW] = (
            tasks[1] - q[2] + q[3],
            jacobian[1, _JA],
            drift[1],
        )
        tasks[_VEL], jacobian[_VEL, _NA] = q[_NA], 1
        tasks[_GLO], jacobian[_GLO, _GW] = q[_GW], 1
        super().update_task_state(q, v, activation, state)

    def compute_neutral_tasks(self) -> Array:
        """Use TADA's neutral value for JAW. See `Plant.compute_neutral_tasks`."""
        tasks = super().compute_neutral_tasks()
        tasks[_JAW] = _RESTING_JAW
        return tasks

    def apply_joint_limits(self, q: Array, v: Array, acceleration: Array) -> None:
        """Keep JA near 1.26 to 1.30 rad, as TADA does. See `Plant.apply_joint_limits`."""
        jaw = q.item(_JA)
        if excess := jaw - min(max(jaw, 1.26), 1.30):
            stiffness = 5000 * math.exp(excess)
            acceleration[_JA] -= 2 * math.sqrt(stiffness) * v[_JA] + stiffness * excess
        else:
            acceleration[_JA] -= jaw

    def compute_columns(self, poses: Array) -> dict[str, np.ndarray]:
        """Add formants, `closed` and true task values. See `Plant.compute_columns`."""
        columns = super().compute_columns(poses)
        formant_count = max(
            [3, *(FORMANTS.index(task) + 1 for task in self.tasks if task in FORMANTS)]
        )
        formants, closed = Formants(count=formant_count).sound(columns)
        formants[closed] = np.nan
        true_values = dict(
            zip(TASK_ARTICULATORS, self._compute_analytic_tasks(poses).T, strict=False)
        )
        true_values |= dict(zip(FORMANTS, formants.T, strict=False))
        learned_tasks = [
            self.tasks[task] for binding in self.learned_bindings for task in binding.outputs
        ]
        for name, values in true_values.items():
            columns[f"true_{name}" if name in learned_tasks else name] = values
        for name in columns.keys() & FORMANTS:
            columns[name] = np.where(closed, np.nan, columns[name])
        return columns | {"closed": closed}

    def flag_outside_domains(self, poses: Array) -> dict[str, np.ndarray]:
        """Add the speech domain. See `Plant.flag_outside_domains`."""
        return super().flag_outside_domains(poses) | {
            "the range of speech": VocalTract().outside(poses[:, :_NA])
        }

    @property
    def learned_bindings(self) -> tuple[MapBinding, ...]:
        """The bindings other than that of the analytic formants."""
        return tuple(
            binding for binding in self.bindings if not isinstance(binding.forward, Formants)
        )

    def get_weights(self, gesture: Gesture) -> Array:
        """Also validate the articulators of TADA's tasks. See `Plant.get_weights`."""
        task = self.get_task_index(gesture)
        if task < len(TASK_ARTICULATORS):
            gesture.check_articulators()
        return self.weights[task] if _JAW <= task <= _GLO else super().get_weights(gesture)

    def _compute_analytic_tasks(self, poses: Array) -> Array:
        """Return TADA's nine tasks in user units; any further columns are 0."""
        tasks = super()._compute_analytic_tasks(poses)
        tasks[:, :_JAW] = VocalTract().predict(poses[:, :_NA])
        tasks[:, _JAW] = tasks[:, 1] - poses[:, 2] + poses[:, 3]
        tasks[:, [_VEL, _GLO]] = poses[:, [_NA, _GW]]
        return tasks


def has_tract_inputs(forward: ForwardMap) -> bool:
    """Test whether a map's inputs are articulators of the model tract.

    Parameters
    ----------
    forward : ForwardMap
        The map.

    Returns
    -------
    bool
        Decided by the input names or, without names, by the input count.
    """
    names = getattr(forward, "input_names", None)
    if names is None:
        return getattr(forward, "n_features_in_", _NA) == _NA
    return all(normalize_variable_name(name) in ALL_ARTICULATORS for name in names)


def build_tract_plant(forward: ForwardMap | None, score: Score) -> TractPlant:
    """Build the plant of the model tract.

    Parameters
    ----------
    forward : ForwardMap or None
        A map whose outputs replace or extend the analytic tasks.
    score : Score
        Any formants that it controls are added as tasks.

    Returns
    -------
    TractPlant
        The plant.
    """
    articulator_factors = np.append(casy.ARTICULATOR_FACTORS, [1, 1])
    neutral = np.append(casy.NEUTRAL, [0, 0])
    tasks, bindings = list(TASK_ARTICULATORS), []

    def bind_map(source: ForwardMap, inputs: np.ndarray, names: Sequence[str]) -> None:
        """Register `source` as the map that computes the tasks `names`."""
        tasks.extend(name for name in names if name not in tasks)
        outputs = np.array([tasks.index(name) for name in names])
        bindings.append(
            MapBinding(source, inputs, outputs, is_smooth=not isinstance(source, Formants))
        )

    requested_formants = {gesture.task for gesture in score.gestures} & set(FORMANTS)
    if forward is not None and type(forward) not in (VocalTract, Formants):
        names = getattr(forward, "input_names", None) or casy.ARTICULATORS
        inputs = np.array([ALL_ARTICULATORS.index(normalize_variable_name(name)) for name in names])
        neutral_pose = (neutral / articulator_factors)[None, inputs]
        _validate_units(forward, inputs, neutral_pose[0])
        bind_map(forward, inputs, _infer_output_names(forward, neutral_pose, requested_formants))
    if not requested_formants.isdisjoint(tasks):
        requested_formants.clear()  # a map that outputs formants must supply all requested ones
    if requested_formants:
        # Closures must not interrupt control, so formants are computed through them.
        formants = Formants(count=FORMANTS.index(max(requested_formants)) + 1, through_closure=True)
        bind_map(formants, np.arange(_NA), formants.output_names)

    extra_tasks = tasks[len(TASK_ARTICULATORS) :]
    weights = np.zeros((len(tasks), len(neutral)))
    for binding in bindings:
        weights[binding.outputs[:, None], binding.inputs] = 1
    weights[: len(TASK_ARTICULATORS)] = [
        [task_weights.get(name, 0) for name in ALL_ARTICULATORS]
        for task_weights in TASK_ARTICULATORS.values()
    ]
    extra_factors = [_HERTZ_FACTOR if name in FORMANTS else casy.MILLIMETER for name in extra_tasks]
    return TractPlant(
        articulators=ALL_ARTICULATORS,
        tasks=tuple(tasks),
        articulator_factors=articulator_factors,
        task_factors=np.array([*casy.TASK_FACTORS, casy.MILLIMETER, 1, 1, *extra_factors]),
        neutral=neutral,
        rest_rates=np.array([2 * np.pi * 10, *[REST_RATE] * 7, 2 * np.pi * 5, 2 * np.pi * 20]),
        bounds=np.array(
            [*(np.pi if name in casy.ANGLES else 1 for name in casy.ARTICULATORS), 50, 50]
        ),
        coupling=np.eye(len(neutral)),
        weights=weights,
        ridges=np.array([0.0] * len(TASK_ARTICULATORS) + [_RIDGE] * len(extra_tasks)),
        target_range=np.outer([-np.inf, np.inf], np.ones(len(tasks))),
        bindings=tuple(bindings),
    )


def _validate_units(forward: ForwardMap, inputs: np.ndarray, neutral_pose: Array) -> None:
    """Reject a map whose training mean is implausible in millimeters and degrees."""
    if not hasattr(forward, "domain_"):
        return
    for index, neutral_value, mean in zip(inputs, neutral_pose, forward.domain_.mean, strict=True):
        name = ALL_ARTICULATORS[index]
        if name in _UNIT_CHECK_ARTICULATORS and not neutral_value / 5 < mean < neutral_value * 5:
            raise InputError(
                f"`forward` was fitted with {name} near {mean:.3g}, but its neutral value is "
                f"{neutral_value:.3g}; fit it in millimetres and degrees, or pass a real "
                "speaker's poses as `data`",
                parameter="forward",
                value=mean,
            )


def _infer_output_names(
    forward: ForwardMap, neutral_pose: Array, formants: set[str]
) -> Sequence[str]:
    """Return the map's output names, or infer them from the count and magnitude of its outputs."""
    if names := getattr(forward, "output_names", None):
        return [normalize_variable_name(name) for name in names]
    values = np.ravel(forward.predict(neutral_pose))
    if formants and len(values) <= len(FORMANTS) and (values > 100).all():
        return FORMANTS[: len(values)]
    if len(values) == len(casy.TASKS):
        return casy.TASKS
    raise InputError(
        f"the {len(values)} outputs of `forward` have no names, and are neither "
        f"{' '.join(casy.TASKS)} nor formants in Hz that the score sets; fit it on tables "
        "with named columns",
        parameter="forward",
        value=len(values),
    )
