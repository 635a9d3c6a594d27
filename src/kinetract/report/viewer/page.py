"""The viewer as a page of its own, and as a widget of a report."""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ...data.errors import InputError
from ..page import Widget, write_page
from .clip import Clip
from .encoding import encode_clip

MAX_PAGE_BYTES = 200_000_000


class Viewer:
    """An interactive page that plays recordings or simulations; see `workflows.build_viewer`.

    Parameters
    ----------
    clips : iterable of Clip
        One or more recordings, with at most 200 MB of encoded data in total.

    Attributes
    ----------
    names : list of str
        The name of each recording.
    """

    def __init__(self, clips: Iterable[Clip]) -> None:
        self._clips: list[dict[str, Any]] = []
        byte_count = 0
        for clip in clips:
            self._clips.append(encoded := encode_clip(clip))
            byte_count += _count_characters(encoded)
            check_page_size(byte_count, clip.name)
        self.names = [clip["name"] for clip in self._clips]

    @property
    def notes(self) -> list[str]:
        """The processing steps, assumptions and omissions that the page lists."""
        return list(dict.fromkeys(note for clip in self._clips for note in clip["notes"]))

    def map_notes(self, function: Callable[[str], str]) -> Viewer:
        """Apply a function to the text of every note.

        Parameters
        ----------
        function : callable
            Takes a note and returns its replacement.

        Returns
        -------
        Viewer
            A new viewer with the same data.
        """
        viewer = copy.copy(self)
        viewer._clips = [clip | {"notes": [*map(function, clip["notes"])]} for clip in self._clips]
        return viewer

    def create_widget(self) -> Widget:
        """Create the viewer as a block of a report.

        Returns
        -------
        Widget
            A block for a report's section.
        """
        return Widget("viewer/widget.html", {"clips": self._clips})

    def write(self, path: str | Path) -> None:
        """Write the page as one HTML file that needs no other file and no network.

        Parameters
        ----------
        path : str or Path
            The output file. An existing file is replaced only if it is an HTML page.
        """
        title = self.names[0] + f" and {len(self.names) - 1:,} more" * (len(self.names) > 1)
        write_page(path, "viewer/page.html", title=title, data=self.create_widget().data)


def check_page_size(byte_count: float, source: str) -> None:
    """Raise `InputError` that names `source` if `byte_count` exceeds `MAX_PAGE_BYTES`."""
    if byte_count > MAX_PAGE_BYTES:
        raise InputError(
            f"{source}: the page would exceed the viewer's limit of {MAX_PAGE_BYTES / 1e6:g} MB; "
            "view fewer or shorter recordings",
            parameter="data",
            value=byte_count,
        )


def _count_characters(value: object) -> int:
    """Count the characters of all strings in nested lists and dictionaries."""
    if isinstance(value, dict | list):
        return sum(map(_count_characters, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else 0
