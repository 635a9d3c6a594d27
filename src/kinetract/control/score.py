"""Gestures and gestural scores."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field

import pandas as pd

from .. import control as control_package
from ..data.errors import InputError
from ..data.formatting import format_count
from .variables import TASK_ARTICULATORS, normalize_variable_name

FRAME_PERIOD = 0.005  # seconds
MAX_DURATION = 600.0


def to_frame_index(seconds: float) -> int:
    """Convert a time to the nearest frame.

    Parameters
    ----------
    seconds : float
        Time in seconds.

    Returns
    -------
    int
        Index of the 5 ms frame.
    """
    return round(seconds / FRAME_PERIOD)


@dataclass(frozen=True)
class Gesture:
    """A damped spring that drives one task toward a target during a time interval.

    Parameters
    ----------
    task : str
        Name of the task, such as "LA".
    start, end : float
        Times in seconds, rounded to the nearest 5 ms.
    target : float
        Target value, in the task's unit.
    frequency : float, default 8.0
        Natural frequency in Hz.
    damping : float, default 1.0
        Damping ratio; 1 is critical damping.
    weights : mapping of str to float, optional
        The participating articulators; one with a higher weight moves less. By default, all that
        serve the task have equal weights, except that LA has TADA's JA=8, UY=5, LY=1.
    alpha, beta : float, optional
        Where gestures on one task overlap, `alpha` is how strongly this one suppresses the others,
        and `beta` how strongly they suppress it. See `blending` for the defaults.
    source : str, optional
        File and line of the gesture, for error messages.

    Examples
    --------
    >>> from kinetract.control import Gesture
    >>> Gesture("LA", 0.0, 0.09, -2, frequency=8).blending
    (100.0, 0.01)
    """

    task: str
    start: float
    end: float
    target: float
    _: KW_ONLY
    frequency: float = 8.0
    damping: float = 1.0
    weights: Mapping[str, float] | None = None
    alpha: float | None = None
    beta: float | None = None
    source: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", normalize_variable_name(self.task))
        if self.weights is not None:
            weights = {
                normalize_variable_name(name): weight for name, weight in self.weights.items()
            }
            if len(weights) < len(self.weights):
                raise self.error("weights", "an articulator is named twice; keep one")
            object.__setattr__(self, "weights", weights)
        self._validate_numbers()
        self._validate_weights()

    def error(self, part: str, problem: str) -> InputError:
        """Build the exception for an invalid field of this gesture.

        Parameters
        ----------
        part : str
            Name of the field.
        problem : str
            Cause and remedy.

        Returns
        -------
        InputError
            An error that includes the gesture's location.
        """
        location = self.source or f"the {self.task} gesture at {self.start} s"
        return InputError(
            f"{location}, field '{part}': {problem}",
            parameter=part,
            value=getattr(self, part, None),
        )

    @property
    def blending(self) -> tuple[float, float]:
        """The pair (α, β). An omitted one is the other's reciprocal, or both follow TADA's rule."""
        if self.alpha is not None:
            return self.alpha, _invert_or_zero(self.alpha) if self.beta is None else self.beta
        if self.beta is not None:
            return _invert_or_zero(self.beta), self.beta
        if self.task in ("VEL", "GLO"):
            return 0.0, 0.0
        if self.task in ("LA", "TBCD", "TTCD", "JAW"):
            if self.target < 0:
                return 100.0, 0.01
            if 0 < self.target < 1:
                return 10.0, 0.1
        return (0.01, 100.0) if self.task == "TBCD" else (1.0, 1.0)

    def _validate_numbers(self) -> None:
        """Validate the times, target, spring parameters and blending parameters."""
        for field_name in ("start", "end", "target", "frequency", "damping", "alpha", "beta"):
            value = getattr(self, field_name)
            if value is not None and not math.isfinite(value):
                raise self.error(field_name, f"must be a finite number, got {value}")
            if value is not None and value < 0 and field_name != "target":
                raise self.error(field_name, f"must not be negative, got {value:g}")
        for field_name in ("start", "end"):
            if (seconds := getattr(self, field_name)) > MAX_DURATION:
                raise self.error(
                    field_name, f"{seconds:g} s exceeds the limit of {MAX_DURATION:g} s"
                )
        if to_frame_index(self.end) <= to_frame_index(self.start):
            raise self.error("end", "the gesture must end at least 5 ms after it starts")
        if self.frequency == 0:
            raise self.error("frequency", "must be above 0 Hz, got 0")
        # Above this frequency, integration with a constant acceleration per frame is unstable.
        max_frequency = 1 / (2 * math.pi * FRAME_PERIOD * max(self.damping, 0.5))
        if self.frequency >= max_frequency:
            raise self.error(
                "frequency",
                f"{self.frequency:g} Hz with damping {self.damping:g} diverges in frames of 5 ms; "
                f"use a frequency below {max_frequency:.3g} Hz",
            )

    def _validate_weights(self) -> None:
        """Require explicit weights to be non-empty, positive and finite."""
        if self.weights is None:
            return
        if not self.weights:
            raise self.error("weights", "no articulator is named; name at least one")
        for name, weight in self.weights.items():
            if not 0 < weight < math.inf:
                raise self.error(
                    "weights", f"{name}={weight:g}; each weight must be above 0 and finite"
                )

    def check_articulators(self) -> None:
        """Raise `InputError` unless `weights` names exactly the task's articulators."""
        required_weights = TASK_ARTICULATORS[self.task]
        if self.weights is not None and self.weights.keys() != required_weights.keys():
            raise self.error(
                "weights",
                f"{self.task} needs a weight for each of {', '.join(required_weights)} "
                f"and no other, got {', '.join(self.weights)}",
            )


def _invert_or_zero(value: float) -> float:
    """Return the reciprocal of `value`, or 0 for 0."""
    return 1 / value if value else 0.0


class Score:
    """A gestural score: the gestures of one utterance.

    Parameters
    ----------
    gestures : iterable of Gesture
        The gestures, in any order.
    duration : float, optional
        Duration in seconds. Defaults to the end of the last gesture.
    name : str, default "the score"
        Name in messages and tables.
    graph : CouplingGraph, optional
        The graph that a planned score was computed from. The gestures are in the order of its
        oscillators.

    Examples
    --------
    >>> from kinetract.control import Gesture, Score
    >>> Score([Gesture("LA", 0.0, 0.1, -2), Gesture("TBCD", 0.0, 0.3, 5, frequency=4)])
    Score(2 gestures over 0.3 s)
    """

    def __init__(
        self,
        gestures: Iterable[Gesture],
        *,
        duration: float | None = None,
        name: str = "the score",
        graph: control_package.CouplingGraph | None = None,
    ) -> None:
        self.gestures = tuple(gestures)
        self.name = name
        self.graph = graph
        if duration is None and not self.gestures:
            raise InputError(
                f"{name}: contains no gestures; add at least one",
                parameter="gestures",
                value=self.gestures,
            )
        self.duration = max(g.end for g in self.gestures) if duration is None else duration
        if not FRAME_PERIOD <= self.duration <= MAX_DURATION:
            raise InputError(
                f"{name}: `duration` must be from {FRAME_PERIOD:g} to {MAX_DURATION:g} s, got "
                f"{self.duration:g}",
                parameter="duration",
                value=self.duration,
            )

    @property
    def frames(self) -> int:
        """The number of 5 ms frames."""
        return to_frame_index(self.duration)

    @property
    def extent(self) -> str:
        """The gesture count and duration as text, such as "8 gestures over 0.37 s"."""
        return f"{format_count(len(self.gestures), 'gesture')} over {self.duration:g} s"

    def to_frame(self) -> pd.DataFrame:
        """Convert the score to a table.

        Returns
        -------
        DataFrame
            One row per gesture and one column per parameter, with `alpha` and `beta` resolved.
        """
        rows = []
        for gesture in self.gestures:
            row = asdict(gesture)
            del row["source"]
            row["alpha"], row["beta"] = gesture.blending
            row["weights"] = ", ".join(f"{k}={v:g}" for k, v in (gesture.weights or {}).items())
            rows.append(row)
        return pd.DataFrame(rows)

    def __repr__(self) -> str:
        return f"Score({self.extent})"
