"""Excluding sensor tables that a command derived from the other files being read."""

from ...data.errors import InputError
from ...data.sensors import Sensors
from ..files import File


def exclude_derived_tables(recordings: dict[File, Sensors]) -> dict[File, Sensors]:
    """Drop each table of `convert` or `measure` whose recordings are all read from their files.

    Names and frame counts are compared, since a copy's positions may be filtered or corrected.

    Parameters
    ----------
    recordings : dict of File to Sensors
        The frames of each file, with the label `recording` only where the file stores it.

    Returns
    -------
    dict of File to Sensors
        The remaining files, in order.

    Raises
    ------
    InputError
        If such a table was named explicitly, rather than found in a directory.
    """
    tables = [file for file, sensors in recordings.items() if "recording" in sensors.labels]
    if len(tables) in (0, len(recordings)):
        return recordings
    originals: dict[tuple[str, int | None], File] = {}
    for file, sensors in recordings.items():
        if "recording" not in sensors.labels:
            originals[file.path.stem, len(sensors)] = originals[file.path.stem, None] = file
    remaining = dict(recordings)
    for file in tables:
        labels = recordings[file].labels
        # A table of `measure` has a row per token, or a selection of the frames.
        sources = [
            originals.get((str(name).rpartition("/")[2], None if "problem" in labels else count))
            for name, count in labels["recording"].value_counts(sort=False).items()
        ]
        if all(sources):
            if file.is_explicit:
                raise InputError(
                    f"{file}: repeats the recording in {sources[0]}, which would count twice; "
                    "pass only one of them"
                )
            del remaining[file]
    return remaining
