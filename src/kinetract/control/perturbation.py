"""Mechanical perturbations of an articulator, which the controller does not model."""

import math
from dataclasses import KW_ONLY, dataclass

from ..data.errors import InputError
from .score import FRAME_PERIOD, MAX_DURATION, to_frame_index


@dataclass(frozen=True)
class Hold:
    """Fix the position of an articulator, as a bite block does.

    Parameters
    ----------
    articulator : str
        Name of the articulator.
    at : float, optional
        Position, in the articulator's unit. Defaults to its position at `start`.
    start, end : float
        Times in seconds. The default is the whole simulation.

    Examples
    --------
    >>> from kinetract.control import Hold
    >>> print(Hold("JA", at=71))
    JA is held at 71 from 0 s on
    """

    articulator: str
    _: KW_ONLY
    at: float | None = None
    start: float = 0.0
    end: float = math.inf

    def __post_init__(self) -> None:
        _validate_perturbation(self, {"at": self.at or 0.0})

    def path(self, frame: int, origin: float) -> tuple[float, float]:
        """Return the imposed state of the articulator.

        Parameters
        ----------
        frame : int
            Index of a 5 ms frame.
        origin : float
            Position of the articulator at `start`.

        Returns
        -------
        position, velocity : float
            In the articulator's unit. The velocity is 0.
        """
        return origin if self.at is None else self.at, 0.0

    def __str__(self) -> str:
        value_text = "" if self.at is None else f" at {self.at:g}"
        end_text = "on" if self.end == math.inf else f"to {self.end:g} s"
        return f"{self.articulator} is held{value_text} from {self.start:g} s {end_text}"


@dataclass(frozen=True)
class Push:
    """Displace an articulator along a raised cosine, and then release it.

    Parameters
    ----------
    articulator : str
        Name of the articulator.
    by : float
        Displacement, in the articulator's unit.
    start, end : float
        Times in seconds.

    Examples
    --------
    >>> from kinetract.control import Push
    >>> print(Push("JA", by=-2, start=0.02, end=0.06))
    JA is pushed by -2 from 0.02 s to 0.06 s
    """

    articulator: str
    _: KW_ONLY
    by: float
    start: float
    end: float

    def __post_init__(self) -> None:
        _validate_perturbation(self, {"by": self.by, "end": self.end})

    def path(self, frame: int, origin: float) -> tuple[float, float]:
        """Return the imposed state of the articulator.

        Parameters
        ----------
        frame : int
            Index of a 5 ms frame.
        origin : float
            Position of the articulator at `start`.

        Returns
        -------
        position, velocity : float
            In the articulator's unit, and that unit per second.
        """
        step = math.pi / (to_frame_index(self.end) - to_frame_index(self.start))
        phase = step * (frame - to_frame_index(self.start))
        position = origin + self.by * (1 - math.cos(phase)) / 2
        return position, self.by * math.sin(phase) * step / (2 * FRAME_PERIOD)

    def __str__(self) -> str:
        span = f"from {self.start:g} s to {self.end:g} s"
        return f"{self.articulator} is pushed by {self.by:g} {span}"


Perturbation = Hold | Push


def get_frame_range(perturbation: Perturbation) -> range:
    """Return the frames in which the articulator's position is imposed.

    Parameters
    ----------
    perturbation : Hold or Push
        The perturbation.

    Returns
    -------
    range
        Frame indices, including that of `end`.
    """
    return range(
        to_frame_index(perturbation.start), to_frame_index(min(perturbation.end, MAX_DURATION)) + 1
    )


def _validate_perturbation(perturbation: Perturbation, values: dict[str, float]) -> None:
    """Require finite `values` and a time interval of at least two frames."""
    for name, value in values.items():
        if not math.isfinite(value):
            raise InputError(
                f"{perturbation}: `{name}` must be finite", parameter=name, value=value
            )
    start, end = perturbation.start, perturbation.end
    if not 0 <= start < end or start > MAX_DURATION or len(get_frame_range(perturbation)) < 2:
        raise InputError(
            f"{perturbation}: `start` must be from 0 to {MAX_DURATION:g} s and `end` 5 ms or "
            "more after it; times are in seconds",
            parameter="start",
            value=start,
        )
