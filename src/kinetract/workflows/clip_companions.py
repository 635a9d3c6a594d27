"""Audio and labels for the viewer's clips."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.contours import Contours
from ..data.sensors import Sensors
from ..data.unused_options import reject_unused_options
from ..report.viewer.clip import Clip
from .recordings import AnnotatedRecording, collect_recordings


def find_companions(
    data: Sequence[Sensors] | Contours, paths: Sequence[Path], pairing: Mapping[str, Any]
) -> list[AnnotatedRecording]:
    """Pair each recording with its labels and audio, and reject the options that none uses.

    Parameters
    ----------
    data : sequence of Sensors, or Contours
        The recordings.
    paths : sequence of Path
        Files and directories to search.
    pairing : mapping
        The values of `labels`, `audio`, `tier` and `channel`.

    Returns
    -------
    list of AnnotatedRecording
        One element per recording.
    """
    tier, channel = pairing["tier"], pairing["channel"]
    recordings, _ = collect_recordings(
        data, paths, pairing["labels"], pairing["audio"], tier=tier, channel=channel
    )
    if not any(recording.tiers for recording in recordings):
        reject_unused_options({"tier": tier}, "without label files")
    if not any(recording.audio_source for recording in recordings):
        reject_unused_options({"channel": channel}, "without audio")
    return recordings


def attach_companions(clip: Clip, recording: AnnotatedRecording) -> Clip:
    """Add a recording's audio and label tiers to its clip.

    Parameters
    ----------
    clip : Clip
        A clip with times.
    recording : AnnotatedRecording
        Its sources of audio and labels.

    Returns
    -------
    Clip
        A copy, with a note if the durations differ.
    """
    audio = recording.load_audio() if recording.audio_source else None
    return replace(
        clip,
        audio=audio if audio is not None and len(audio.samples) else None,
        tiers={**clip.tiers, **recording.tiers},
        tier=recording.tier,
        notes=[*clip.notes, *filter(None, [recording.check_durations()])],
    )
