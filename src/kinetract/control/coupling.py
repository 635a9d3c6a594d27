"""Coupling graphs: planning oscillators, their relative phases, and the resulting score."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.formatting import format_count
from .score import MAX_DURATION, Gesture, Score, to_frame_index

MIN_SPEECH_RATE, MAX_SPEECH_RATE = 0.2, 5.0
_FRAME_RATE = to_frame_index(1.0)
_TICK_RATE = _FRAME_RATE // 2  # TADA's scores have ticks of 10 ms


@dataclass(frozen=True)
class GestureTemplate:
    """A gesture without times.

    Parameters
    ----------
    task, target, frequency, damping, weights, alpha, beta, source
        As for `Gesture`.
    """

    task: str
    target: float
    _: KW_ONLY
    frequency: float = 8.0
    damping: float = 1.0
    weights: Mapping[str, float] | None = None
    alpha: float | None = None
    beta: float | None = None
    source: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        gesture = self.make_gesture(0, 1)  # validates the fields and normalizes the names
        object.__setattr__(self, "task", gesture.task)
        object.__setattr__(self, "weights", gesture.weights)
        for name, value in zip(("alpha", "beta"), gesture.blending, strict=True):
            object.__setattr__(self, name, value)

    def make_gesture(self, start: float, end: float) -> Gesture:
        """Create the gesture for an activation interval.

        Parameters
        ----------
        start, end : float
            Times in seconds.

        Returns
        -------
        Gesture
            The gesture.
        """
        return Gesture(start=start, end=end, **vars(self))


@dataclass(frozen=True)
class Oscillator:
    """A planning oscillator, whose gestures start and end together.

    Parameters
    ----------
    name : str
        Unique name in the graph, such as "ons1_clo1".
    gestures : tuple of GestureTemplate
        The gestures that it activates.
    activation : tuple of 3 floats
        Phases in degrees at which the activation's rise, plateau and fall end.
    frequency : float, default 2.0
        Frequency in Hz.
    segment : str, optional
        The segment that it belongs to, for figures.
    """

    name: str
    gestures: tuple[GestureTemplate, ...]
    activation: tuple[float, ...]
    frequency: float = 2.0
    segment: str = ""

    def __post_init__(self) -> None:
        phases = self.activation
        if len(phases) != 3 or not 0 <= phases[0] <= phases[1] <= phases[2] < math.inf:
            raise InputError(
                f"oscillator {self.name!r}: `activation` must be 3 non-decreasing phases from 0 "
                f"degrees, got {phases}",
                parameter="activation",
                value=phases,
            )
        if not 1 / MAX_DURATION <= self.frequency < math.inf:
            raise InputError(
                f"oscillator {self.name!r}: `frequency` must be finite and at least "
                f"{1 / MAX_DURATION:.2g} Hz, got {self.frequency:g}",
                parameter="frequency",
                value=self.frequency,
            )


@dataclass(frozen=True)
class Coupling:
    """An edge of a coupling graph: `second` should start `phase` degrees after `first`.

    Parameters
    ----------
    first, second : str
        Names of the oscillators.
    phase : float
        Target relative phase in degrees.
    strengths : pair of float, default (1.0, 1.0)
        Strength with which the edge acts on `first` and on `second`.
    """

    first: str
    second: str
    phase: float
    strengths: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        location = f"coupling of {self.first!r} and {self.second!r}"
        if self.first == self.second:
            raise InputError(
                f"{location}: name two different oscillators", parameter="second", value=self.second
            )
        if not math.isfinite(self.phase):
            raise InputError(
                f"{location}: `phase` must be finite, got {self.phase}",
                parameter="phase",
                value=self.phase,
            )
        if len(self.strengths) != 2 or not all(0 <= value < math.inf for value in self.strengths):
            raise InputError(
                f"{location}: `strengths` must be 2 finite, non-negative numbers, got "
                f"{self.strengths}",
                parameter="strengths",
                value=self.strengths,
            )


class CouplingGraph:
    """The coupled oscillators that time an utterance. Editing methods return a new graph.

    Parameters
    ----------
    oscillators : iterable of Oscillator
        The nodes.
    couplings : iterable of Coupling
        The edges.
    name : str, default "the graph"
        Name in messages, and of the score.

    Examples
    --------
    >>> from kinetract.control import plan_score
    >>> graph = plan_score("pat").graph
    >>> graph.replace_coupling("v1", "cod1_clo1", 270).to_score()
    Score(12 gestures over 0.5 s)
    """

    def __init__(
        self,
        oscillators: Iterable[Oscillator],
        couplings: Iterable[Coupling],
        *,
        name: str = "the graph",
    ) -> None:
        self.oscillators, self.couplings, self.name = tuple(oscillators), tuple(couplings), name
        self._indices = {node.name: index for index, node in enumerate(self.oscillators)}
        for index, node in enumerate(self.oscillators):
            if self._indices[node.name] != index:
                raise InputError(
                    f"{name}: two oscillators are named {node.name!r}; rename one",
                    parameter="oscillators",
                    value=node.name,
                )
        if not any(node.gestures for node in self.oscillators):
            raise InputError(
                f"{name}: no oscillator has a gesture; add at least one", parameter="oscillators"
            )
        self._edges = np.array(
            [
                [self._get_index(edge.first), self._get_index(edge.second)]
                for edge in self.couplings
            ],
            dtype=np.intp,
        ).reshape(-1, 2)

    def replace_coupling(
        self, first: str, second: str, phase: float, *, strengths: tuple[float, float] = (1.0, 1.0)
    ) -> Self:
        """Couple two oscillators, replacing any edge between them.

        Parameters
        ----------
        first, second, phase, strengths
            As for `Coupling`.

        Returns
        -------
        CouplingGraph
            A new graph.
        """
        edges = [*self._exclude_edges(first, second), Coupling(first, second, phase, strengths)]
        return type(self)(self.oscillators, edges, name=self.name)

    def drop_coupling(self, first: str, second: str) -> Self:
        """Remove the edge between two oscillators.

        Parameters
        ----------
        first, second : str
            Names of the oscillators, in either order.

        Returns
        -------
        CouplingGraph
            A new graph.
        """
        edges = self._exclude_edges(first, second)
        if len(edges) == len(self.couplings):
            raise InputError(
                f"{self.name}: {first!r} and {second!r} are not coupled; see the graph's couplings",
                parameter="second",
                value=second,
            )
        return type(self)(self.oscillators, edges, name=self.name)

    def replace_oscillator(self, name: str, /, **changes: Any) -> Self:
        """Change fields of one oscillator.

        Parameters
        ----------
        name : str
            Name of the oscillator.
        **changes
            New values of `gestures`, `activation`, `frequency` or `segment`.

        Returns
        -------
        CouplingGraph
            A new graph.
        """
        nodes, index = list(self.oscillators), self._get_index(name)
        nodes[index] = dataclasses.replace(nodes[index], **changes)
        return type(self)(nodes, self.couplings, name=self.name)

    def solve_start_times(self) -> dict[str, float]:
        """Solve for the steady state of the oscillators, linearized in the phase errors.

        With equal strengths, the times minimize Σ (t_b − t_a − T·θ/360)² over the edges a → b, with
        period T and target phase θ. Otherwise, each oscillator's errors are weighted by
        the strengths that act on it.

        Returns
        -------
        dict of str to float
            Start time of each oscillator in seconds. The earliest is 0.
        """
        first, second = self._edges.T
        periods = np.array([1 / node.frequency for node in self.oscillators])
        cycles = np.array([edge.phase / 360 for edge in self.couplings])
        lags = np.minimum(periods[first], periods[second]) * cycles
        lags += (periods[first] - periods[second]) * (cycles != 0)
        times = self._solve_lags(lags) if len(periods) > 1 else np.zeros(1)
        return dict(zip(self._indices, (times - times.min()).tolist(), strict=True))

    def to_score(self, *, speech_rate: float = 1.0) -> Score:
        """Compute the activation interval of every gesture.

        Parameters
        ----------
        speech_rate : float, default 1.0
            Factor on all oscillator frequencies, from 0.2 to 5. The gestures' own frequencies are
            unchanged, so fast speech undershoots its targets.

        Returns
        -------
        Score
            The gestures, with times in multiples of 10 ms. Its `graph` is this graph with the
            scaled frequencies.
        """
        if not MIN_SPEECH_RATE <= speech_rate <= MAX_SPEECH_RATE:
            raise InputError(
                f"`speech_rate` must be from {MIN_SPEECH_RATE:g} to {MAX_SPEECH_RATE:g} (1 is "
                f"TADA's rate), got {speech_rate:g}",
                parameter="speech_rate",
                value=speech_rate,
            )
        nodes = [
            dataclasses.replace(node, frequency=node.frequency * speech_rate)
            for node in self.oscillators
        ]
        graph, gestures = type(self)(nodes, self.couplings, name=self.name), []
        for node, time in zip(nodes, graph.solve_start_times().values(), strict=True):
            frames_per_degree = _FRAME_RATE / (node.frequency * 360)
            rise, plateau, fall = node.activation
            first_frame = _round_half_up(_FRAME_RATE * time)
            frame_count = 1 + sum(
                _round_half_up(frames_per_degree * degrees)
                for degrees in (rise, plateau - rise, fall - plateau)
            )
            start = _round_half_up(first_frame / 2)
            end = max(start + 1, _round_half_up((first_frame + frame_count) / 2))
            if end > MAX_DURATION * _TICK_RATE:
                raise InputError(
                    f"{self.name}: lasts longer than the limit of {MAX_DURATION:g} s; split it"
                )
            gestures += [
                template.make_gesture(start / _TICK_RATE, end / _TICK_RATE)
                for template in node.gestures
            ]
        return Score(gestures, name=self.name, graph=graph)

    def _get_index(self, name: str) -> int:
        """Return the index of an oscillator, or raise `InputError`."""
        if name not in self._indices:
            names = ", ".join(list(self._indices)[:20]) + ", ..." * (len(self._indices) > 20)
            raise InputError(
                f"{self.name}: no oscillator is named {name!r}; choose from {names}",
                parameter="name",
                value=name,
            )
        return self._indices[name]

    def _exclude_edges(self, first: str, second: str) -> list[Coupling]:
        """Return the edges other than those between two oscillators."""
        return [edge for edge in self.couplings if {edge.first, edge.second} != {first, second}]

    def _solve_lags(self, lags: Array) -> Array:
        """Return start times at which all oscillators have the same weighted sum of errors."""
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        node_count = len(self.oscillators)
        # Each edge acts twice: on `nodes` from `neighbors`, once in each direction.
        nodes, neighbors = self._edges.ravel(), self._edges[:, ::-1].ravel()
        strengths = np.array([edge.strengths for edge in self.couplings], dtype=float).ravel()
        self._check_connected(nodes[strengths > 0], neighbors[strengths > 0])
        strengths /= strengths.max()
        offsets = np.outer(lags, [-1, 1]).ravel()
        # The last unknown is the common sum, which is 0 for symmetric strengths. The last equation
        # fixes the first time at 0.
        rows = np.concatenate([nodes, nodes, np.arange(node_count + 1)])
        columns = np.concatenate([nodes, neighbors, np.full(node_count, node_count), [0]])
        values = np.concatenate([strengths, -strengths, np.ones(node_count + 1)])
        factorization = splu(csc_array((values, (rows, columns))))
        solution = np.zeros(node_count + 1)
        for _ in range(2):  # iterative refinement keeps rounding ties exact in long chains
            errors = strengths * (offsets - (solution[nodes] - solution[neighbors]))
            residual = np.bincount(nodes, errors, node_count) - solution[-1]
            solution += factorization.solve(np.append(residual, -solution[0]))
        return solution[:-1]

    def _check_connected(self, nodes: np.ndarray, neighbors: np.ndarray) -> None:
        """Reject two groups of oscillators on which no outside oscillator acts."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        shape = (len(self.oscillators),) * 2
        adjacency = csr_array((np.ones(len(nodes)), (nodes, neighbors)), shape=shape)
        labels = connected_components(adjacency, connection="strong")[1]
        independent = np.setdiff1d(labels, labels[nodes][labels[nodes] != labels[neighbors]])
        if len(independent) > 1:
            first, second = (
                self.oscillators[np.argmax(labels == label)].name for label in independent[:2]
            )
            raise InputError(
                f"{self.name}: no couplings determine the relative phase of {first!r} and "
                f"{second!r}; couple them, directly or through other oscillators",
                parameter="couplings",
            )

    def __repr__(self) -> str:
        return (
            f"CouplingGraph({format_count(len(self.oscillators), 'oscillator')}, "
            f"{format_count(len(self.couplings), 'coupling')})"
        )


def _round_half_up(value: float) -> int:
    """Round as TADA does. The offset absorbs floating-point error, since ties are common."""
    return math.floor(value + 0.5 + 1e-6)
