"""The reader of audio files, based on libsndfile."""

import re

import numpy as np

from ..data.errors import InputError
from ..data.sensors import Audio
from .files import File, PathLike

# Channels of one microphone or of a stereo pair correlate; speech and EGG do not.
_MIN_CORRELATION = 0.9
# A channel 60 dB below the loudest is an unused input.
_MAX_SILENCE_RATIO = 1e-3
_MAX_COMPARED_SAMPLES = 200_000


def read_audio(path: PathLike, *, channel: int | None = None) -> Audio:
    """Read one channel of an audio file.

    Parameters
    ----------
    path : path-like
        A file in a format that libsndfile supports, such as WAV, FLAC, AIFF or NIST SPHERE.
    channel : int, optional
        Zero-based channel index. Required if the channels contain different signals.

    Returns
    -------
    Audio
        Samples of shape (n_samples,), with a full scale of 1, and the sample rate in Hz.

    Examples
    --------
    >>> from scipy.io import wavfile
    >>> import numpy as np
    >>> wavfile.write("quiet.wav", 16000, np.zeros(800, np.int16))
    >>> read_audio("quiet.wav").rate
    16000.0
    """
    import soundfile

    file = File(path)
    try:
        with soundfile.SoundFile(file.path) as audio_file:
            samples = audio_file.read(audio_file.frames, always_2d=True)
            rate, log = audio_file.samplerate, audio_file.extra_info
        # libsndfile reads a truncated file without an error, and only logs the size mismatch.
        size_match = re.search(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", log)
        if size_match and int(size_match[1]) > int(size_match[2]):
            raise EOFError(f"expected {size_match[1]} bytes of samples, got {size_match[2]}")
        # It does not check the sample count of a NIST SPHERE header at all.
        count_match = re.match(rb"NIST_1A.*?sample_count -i (\d+)", file.leading_bytes, re.DOTALL)
        if count_match and int(count_match[1]) > len(samples):
            raise EOFError(f"expected {int(count_match[1])} samples, got {len(samples)}")
    except (soundfile.LibsndfileError, EOFError) as error:
        cause = getattr(error, "error_string", str(error)).rstrip(".")
        raise InputError(f"{file}: is not a complete audio file ({cause}); copy it again") from None
    return Audio(select_channel(samples, channel, str(file)), float(rate))


def select_channel(samples: np.ndarray, channel: int | None, source: str) -> np.ndarray:
    """Select the speech channel of a recording.

    Parameters
    ----------
    samples : ndarray of shape (n_samples, n_channels)
        All channels.
    channel : int or None
        Zero-based index. None selects the first channel that is not silent, and raises
        `InputError` if another channel contains a different signal, such as an EGG.
    source : str
        File name for error messages.

    Returns
    -------
    ndarray of shape (n_samples,)
        The waveform.
    """
    channel_count = samples.shape[1]
    if channel is None:
        channel = _find_only_signal(samples, source) if channel_count > 1 and len(samples) else 0
    if not 0 <= channel < channel_count:
        raise InputError(
            f"{source}: `channel` must be between 0 and {channel_count - 1}, got {channel}",
            parameter="channel",
            value=channel,
        )
    return np.ascontiguousarray(samples[:, channel])


def _find_only_signal(samples: np.ndarray, source: str) -> int:
    """Return the first active channel, provided that all active channels are near copies."""
    subset = samples[:: 1 + len(samples) // _MAX_COMPARED_SAMPLES].astype(np.float64)
    stds = subset.std(axis=0)
    active = np.flatnonzero(stds > _MAX_SILENCE_RATIO * stds.max())
    if len(active) > 1 and np.abs(np.corrcoef(subset[:, active].T)).min() < _MIN_CORRELATION:
        raise InputError(
            f"{source}: the audio channels {', '.join(map(str, active))} contain different "
            "signals; set `channel` to the one with speech",
            parameter="channel",
        )
    return int(active[0]) if len(active) else 0
