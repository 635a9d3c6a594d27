"""Pairing of recordings with their labels and audio."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.contours import Contours
from ..data.errors import InputError
from ..data.sensors import Audio, Sensors
from ..io.annotations import read_tiers
from ..io.audio import read_audio, select_channel
from ..io.files import PathLike
from ..io.pairing import AUDIO_SUFFIXES, LABEL_SUFFIXES, pair_files
from ..measure import acoustics, tokens

EMBEDDED = "in the recording"
# Audio and sensors stop at slightly different times. A larger difference indicates a wrong pairing
# or frame rate.
_TOLERANCE_SECONDS, _TOLERANCE_FRACTION = 0.6, 0.02


@dataclass(eq=False)
class AnnotatedRecording:
    """One recording with its annotation tiers and lazily loaded audio.

    Attributes
    ----------
    name : str
        The value of the `recording` column.
    sensors : Sensors
        The frames. For MRI outlines it has times but no sensors.
    label_source, audio_source : str or None
        A file path, `EMBEDDED`, or None if there is no source.
    tiers : mapping of str to DataFrame
        Intervals by tier name.
    tier : str or None
        The tier that defines the tokens.
    channel : int or None
        Audio channel index; None if it was not specified.
    rows : DataFrame
        The rows to measure, set by `select_rows`.
    audio_duration : float or None
        Duration in seconds, set by `load_audio`.
    """

    name: str
    sensors: Sensors
    label_source: str | None
    tiers: tokens.Tiers
    tier: str | None
    audio_source: str | None
    channel: int | None
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    audio_duration: float | None = None

    def select_rows(
        self, per: str, fractions: Sequence[float], only: Sequence[str], inventory: Collection[str]
    ) -> None:
        """Set `rows` to the tokens or frames to measure.

        Parameters
        ----------
        per : {"token", "frame"}
            What each row represents.
        fractions : sequence of float
            Measurement points, as fractions of the token duration.
        only : sequence of str
            Patterns of the labels to keep.
        inventory : collection of str
            All labels of the speaker, from which their alphabet is inferred.
        """
        recording = self.sensors
        if self.tier is None and (per == "token" or only):
            rows = pd.DataFrame({"time": np.empty(0)})
        elif per == "token":
            rows = tokens.build_token_rows(
                self.tiers, str(self.tier), fractions=fractions, only=only, inventory=inventory
            )
        else:
            rows = pd.DataFrame({"frame": recording.labels.get("frame", recording.frames)})
            if self.tier is not None:
                rows = rows.join(tokens.build_frame_rows(self.tiers, self.tier, recording.times))
            elif recording.names or self.audio_source or "time" in recording.labels:
                rows["time"] = recording.times
            if only:
                rows = rows[tokens.match_requested_labels(rows["label"], only, inventory)]
        rows.insert(0, "recording", self.name)
        self.rows = rows.reset_index(drop=True)

    def load_audio(self) -> Audio:
        """Load the audio, and record its duration.

        Returns
        -------
        Audio
            The selected channel.
        """
        if self.audio_source == EMBEDDED and (embedded := self.sensors.audio):
            channels = embedded.samples[:, None] if embedded.channels is None else embedded.channels
            audio = Audio(
                select_channel(channels, self.channel, self.sensors.source), embedded.rate
            )
        else:
            audio = read_audio(str(self.audio_source), channel=self.channel)
        self.audio_duration = len(audio.samples) / audio.rate
        return audio

    def measure_formants(self, ceiling: float) -> pd.DataFrame:
        """Measure F0 to F3 at the time of each row.

        Parameters
        ----------
        ceiling : float
            Formant ceiling in Hz.

        Returns
        -------
        DataFrame
            The result of `measure.formants`.
        """
        audio = (
            self.load_audio() if self.audio_source and len(self.rows) else Audio(np.empty(0), 1.0)
        )
        return acoustics.formants(audio, self.rows["time"], ceiling=ceiling)

    def check_durations(self) -> str | None:
        """Compare the duration of the sensor data with those of the audio and labels.

        Returns
        -------
        str or None
            A warning if they differ by more than the tolerance.
        """
        if not self.sensors.names:  # Outlines may omit pauses.
            return None
        sensor_end = self.sensors.times[-1]
        tolerance = _TOLERANCE_SECONDS + _TOLERANCE_FRACTION * sensor_end
        label_end = self.tiers[self.tier]["end"].max() if self.tier is not None else 0
        if self.audio_duration and abs(self.audio_duration - sensor_end) > tolerance:
            description = f"its audio at {self.audio_duration:.1f} s"
        elif label_end > sensor_end + tolerance:
            description = f"its labels at {label_end:.1f} s"
        else:
            return None
        return (
            f"{self.name} ends at {sensor_end:.1f} s, and {description}; "
            "check the pairing and `rate`"
        )

    def summarize(self) -> dict[str, object]:
        """Summarize the sources and size of the recording.

        Returns
        -------
        dict
            One row of `Measurement.recordings`.
        """
        sources = {"labels": self.label_source, "tier": self.tier, "sound": self.audio_source}
        return {
            "recording": self.name,
            **sources,
            "frames": len(self.sensors),
            "rows": len(self.rows),
        }


def collect_recordings(
    recordings: Sensors | Sequence[Sensors] | Contours,
    companions: Iterable[PathLike],
    label_directory: PathLike | None,
    audio_directory: PathLike | None,
    *,
    tier: str | None,
    channel: int | None,
) -> tuple[list[AnnotatedRecording], list[str]]:
    """Pair each recording with its labels and audio. Files override embedded data.

    Parameters
    ----------
    recordings, companions, tier, channel
        As in `measure_recordings`.
    label_directory, audio_directory : path-like or None
        The only directory to search for label files, and for audio files.

    Returns
    -------
    annotated_recordings : list of AnnotatedRecording
        One element per recording.
    unpaired_files : list of str
        Label and audio files that match no recording.
    """
    named_recordings = _split_recordings(recordings)
    if not named_recordings:
        raise InputError(
            "`recordings` must contain at least one frame, got none", parameter="recordings"
        )
    search_paths = [companions] if isinstance(companions, str | Path) else list(companions)
    paths = [path for _, path, _ in named_recordings]
    (label_files, unpaired_labels), (audio_files, unpaired_audio) = (
        pair_files(
            paths,
            [directory] if directory else search_paths,
            suffixes,
            search_siblings=not directory,
        )
        for directory, suffixes in (
            (label_directory, LABEL_SUFFIXES),
            (audio_directory, AUDIO_SUFFIXES),
        )
    )
    for parameter, directory, files in (
        ("labels", label_directory, label_files),
        ("audio", audio_directory, audio_files),
    ):
        if directory and not any(files):
            raise InputError(
                f"{directory}: no file has the name of a recording, such as {paths[0].stem}; "
                f"check `{parameter}`",
                parameter=parameter,
                value=directory,
            )
        _reject_shared_files(named_recordings, files)
    annotated_recordings, working_directory = [], Path.cwd().resolve()

    def format_path(path: Path) -> str:
        """Format `path` relative to the working directory, if it is inside it."""
        return str(path).removeprefix(f"{working_directory}{os.sep}")

    for (name, _, recording), label_file, audio_file in zip(
        named_recordings, label_files, audio_files, strict=True
    ):
        tiers = read_tiers(label_file) if label_file else recording.tiers
        selected_tier = tokens.select_tier(tiers, tier, str(label_file or name)) if tiers else None
        label_source = format_path(label_file) if label_file else EMBEDDED if tiers else None
        embedded_audio = EMBEDDED if recording.audio else None
        audio_source = format_path(audio_file) if audio_file else embedded_audio
        annotated_recordings.append(
            AnnotatedRecording(
                name, recording, label_source, tiers, selected_tier, audio_source, channel
            )
        )
    return annotated_recordings, list(map(format_path, unpaired_labels + unpaired_audio))


def _reject_shared_files(
    named_recordings: Sequence[tuple[str, Path, Sensors]], files: Sequence[Path | None]
) -> None:
    """Reject a file that is paired with two recordings of one table, such as P1/7 and P2/7."""
    first_names: dict[tuple[str, Path], str] = {}
    for (name, _, recording), file in zip(named_recordings, files, strict=True):
        if file and (first_name := first_names.setdefault((recording.source, file), name)) != name:
            raise InputError(
                f"{file}: could belong to {first_name} or {name} of {recording.source}; add a "
                "column 'recording' with the name of each recording's file"
            )


def _split_recordings(
    recordings: Sensors | Sequence[Sensors] | Contours,
) -> list[tuple[str, Path, Sensors]]:
    """Return each recording's name, pairing path and frames. Outlines keep only frame labels."""
    if isinstance(recordings, Contours):
        no_points = np.empty((len(recordings), 0, 2))
        recordings = Sensors(no_points, (), recordings.labels, source=recordings.source)
    named_recordings = []
    sources: dict[str, str] = {}
    for dataset in [recordings] if isinstance(recordings, Sensors) else recordings:
        source, parts = Path(dataset.source), list(dataset.recordings())
        for part in parts:
            column = part.labels.get("recording")
            name = source.stem if column is None else str(column.iloc[0])
            if name in sources:
                raise InputError(
                    f"{dataset.source}: the recording name {name!r} also occurs in "
                    f"{sources[name]}; move earlier output tables out of the directory, and give "
                    "each recording a unique name"
                )
            sources[name] = dataset.source
            is_single_file = len(parts) == 1 and source.is_file()
            stem = source.stem if is_single_file else Path(name).name
            named_recordings.append((name, source.parent / f"{stem}.recording", part))
    return named_recordings
