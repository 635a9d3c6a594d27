"""The options of every command that reads sensor recordings."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .console import print_message
from .options import Format, Rate, Scale, split_names, split_pairs

if TYPE_CHECKING:
    from ..data.sensors import Sensors
    from ..io.files import Paths
    from .contour_options import ContourOptions

_MAX_LISTED_RECORDINGS = 8


@dataclass(frozen=True)
class SensorOptions:
    """Options for reading sensor files and projecting them onto the midsagittal plane."""

    format: Format = None
    scale: Scale = None
    rate: Rate = None
    names: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...", help="Name the channels: Ch7=TT,Ch6=TB, or in order: TT,TB."
        ),
    ] = None
    axes: Annotated[
        str | None,
        typer.Option(
            metavar="DIRECTION,...", help="The direction of each stored axis, as in front,left,up."
        ),
    ] = None
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="Correct head movement from these three or more sensors, or: none.",
        ),
    ] = None
    bite_plate: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A bite-plate recording, which sets the axes and origin."
        ),
    ] = None
    bite_sensors: Annotated[
        str | None,
        typer.Option(
            metavar="POSITION=NAME,...",
            help="The plate's sensors: front=A,back=B[,side=C] or front=A,left=B,right=C.",
        ),
    ] = None
    low_pass: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="The cutoff of a low-pass filter on the sensors."),
    ] = None
    palate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A palate trace, or the recording of a sweep along it."),
    ] = None
    palate_sensor: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The sensor that sweeps the palate, if several move."),
    ] = None
    pharynx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A trace of the pharynx wall.")
    ] = None

    def parse_options(self) -> dict[str, Any]:
        """Convert the options to keyword arguments.

        Returns
        -------
        dict
            Keyword arguments of `workflows.read_session`.
        """
        has_pairs = "=" in (self.names or "")
        return asdict(self) | {
            "names": split_pairs(self.names, "--names") if has_pairs else split_names(self.names),
            "axes": split_names(self.axes),
            "reference": split_names(self.reference),
            "bite_sensors": split_pairs(self.bite_sensors, "--bite-sensors"),
        }

    def read_recordings(self, files: Paths) -> list[Sensors]:
        """Read sensor files, and print a description of each.

        Parameters
        ----------
        files : path-like or sequence of path-like
            Sensor files or directories.

        Returns
        -------
        list of Sensors
            One recording per file, in the midsagittal plane.
        """
        from ..workflows.session import read_session

        recordings = read_session(files, **self.parse_options())
        print_recordings(recordings)
        return recordings


@dataclass(frozen=True)
class QualityOptions:
    """Options for the quality control and correction of sensor sessions."""

    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SENSOR:START-END",
            help="Disregard a sensor, in seconds: TT:12-30, TT:600- or TT@RECORDING. Repeatable.",
        ),
    ] = None
    fill_dropouts: Annotated[
        bool,
        typer.Option(
            "--fill-dropouts", help="Estimate sensors in gaps of up to 1 s, and mark them."
        ),
    ] = False
    correct_drift: Annotated[
        bool, typer.Option("--correct-drift", help="Subtract each sensor's slow trend.")
    ] = False
    no_quality_control: Annotated[
        bool,
        typer.Option(
            "--no-quality-control", help="Do not detect detached, reglued or swapped sensors."
        ),
    ] = False

    def parse_options(self) -> dict[str, Any]:
        """Convert the options to keyword arguments.

        Returns
        -------
        dict
            Keyword arguments of `workflows.measure_recordings`.
        """
        return {
            "exclude": self.exclude or (),
            "quality_control": not self.no_quality_control,
            "fill_dropouts": self.fill_dropouts,
            "correct_drift": self.correct_drift,
        }


def parse_reading_options(
    contour_options: ContourOptions, sensor_options: SensorOptions
) -> dict[str, Any]:
    """Convert both option groups to keyword arguments.

    Parameters
    ----------
    contour_options : ContourOptions
        The options for contour files.
    sensor_options : SensorOptions
        The options for sensor files.

    Returns
    -------
    dict
        Keyword arguments of `workflows.read_files`.
    """
    return contour_options.parse_options() | sensor_options.parse_options()


def print_recordings(recordings: list[Sensors]) -> None:
    """Print a description of each recording, and the preprocessing steps.

    Parameters
    ----------
    recordings : list of Sensors
        Only the first eight are described individually.
    """
    for recording in recordings[:_MAX_LISTED_RECORDINGS]:
        print_message(f"Read {recording.source} ({recording.format}): {recording.describe()}")
    if remaining := recordings[_MAX_LISTED_RECORDINGS:]:
        print_message(
            f"Read {len(remaining):,} more files, with {sum(map(len, remaining)):,} frames"
        )
    for step in dict.fromkeys(step for recording in recordings for step in recording.steps):
        print_message(step[0].upper() + step[1:])
