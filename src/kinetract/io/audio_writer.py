"""The writer of WAV files, based on libsndfile."""

from pathlib import Path

import numpy as np

from ..data.atomic import write_atomically
from ..data.errors import InputError
from ..data.sensors import Audio
from .files import PathLike


def write_audio(audio: Audio, path: PathLike) -> None:
    """Write audio as a mono, 16-bit WAV file.

    An existing file is replaced only if this function wrote it, so a recording is never lost.

    Parameters
    ----------
    audio : Audio
        Samples from -1 to 1, and a whole sample rate in Hz, as from `synthesize_audio`.
    path : path-like
        The output file, whose name ends in ``.wav``.

    Examples
    --------
    >>> import kinetract as kt
    >>> kt.write_audio(kt.synthesize_audio(kt.simulate("b aa b")), "bob.wav")
    >>> kt.io.read_audio("bob.wav").rate
    24000.0
    """
    import soundfile

    if not isinstance(audio, Audio):
        raise InputError(
            f"`audio` must be an Audio, as from synthesize_audio, got {type(audio).__name__}",
            parameter="audio",
            value=audio,
        )
    if Path(path).suffix.lower() != ".wav":
        raise InputError(
            f"{path}: the name of an audio file must end in .wav", parameter="path", value=path
        )
    samples = np.asarray(audio.samples, dtype=np.float64)
    if samples.ndim != 1 or not (np.abs(samples) <= 1).all():
        raise InputError(
            "`audio` must have one channel of finite samples from -1 to 1, got shape "
            f"{samples.shape} and a peak of {np.abs(samples).max(initial=0):g}",
            parameter="audio",
        )
    if not (audio.rate >= 1 and float(audio.rate).is_integer()):
        raise InputError(
            f"`audio` must have a whole, positive sample rate, got {audio.rate:g} Hz",
            parameter="audio",
            value=audio.rate,
        )
    with (
        write_atomically(Path(path), kind="audio") as temporary_path,
        soundfile.SoundFile(
            temporary_path, "w", int(audio.rate), 1, "PCM_16", format="WAV"
        ) as file,
    ):
        file.software = "kinetract"  # `check_file_kind` recognizes the file by this tag
        file.write(samples)
