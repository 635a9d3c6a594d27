"""Selecting which of the files in a directory hold the tongue contours to analyze."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from .derived import exclude_derived_contours
from .joining import join_contours

# The suffixes that each format's own tools add to the stem of another version of a file.
_VERSION_SUFFIXES = {
    "deeplabcut": re.compile(r"_filtered$"),
    "sleap": re.compile(r"$"),
    "wide": re.compile(r"_(wide|EdgeTrak)(_mm)?$"),
    "long": re.compile(r"$"),
}
_NETWORK_PATTERN = re.compile(r"(.+?)((?:DLC|DeepCut)_.*shuffle.*)")


@dataclass(frozen=True)
class ContourGroup:
    """The contents of files that are analyzed together.

    Attributes
    ----------
    pieces : list of Contours
        The contours of each file that was read.
    files : list of File
        The files that were read.
    skipped_palates : list of File
        The palate files that were found in a directory and not read.
    superseded_files : dict of File to File
        Each file that was not read, and the other version of its contours that was.
    """

    pieces: list[Contours]
    files: list[File]
    skipped_palates: list[File]
    superseded_files: dict[File, File]

    def join_pieces(self, *, allow_named_copies: bool = False) -> Contours:
        """Concatenate the pieces, without contours that were derived from the others.

        Parameters
        ----------
        allow_named_copies : bool, default=False
            Keep derived contours in an explicitly named file, which are otherwise an error.

        Returns
        -------
        Contours
            All remaining contours, padded with NaN to the longest.
        """
        pieces = exclude_derived_contours(self.pieces, self.files, allow_named=allow_named_copies)
        return join_contours(pieces)


def find_superseded_files(matches: Sequence[tuple[File, Format[Any]]]) -> dict[File, File]:
    """Find the files whose contours are also in a preferred version in the same directory.

    Parameters
    ----------
    matches : sequence of (File, Format)
        Contour files and their formats.

    Returns
    -------
    dict of File to File
        Each file to skip, and the one to read: a tracker's filtered table instead of its raw one,
        corrected labels instead of a network's, HDF5 instead of CSV, and GetContours' export
        instead of its reshaped copies. A file that was named explicitly is skipped only for the
        HDF5 version of the same table.

    Raises
    ------
    InputError
        If a directory holds the output of several DeepLabCut networks for one video.
    """
    versions: dict[tuple[object, str, object], list[File]] = defaultdict(list)
    for file, file_format in matches if len(matches) > 1 else ():
        if pattern := _VERSION_SUFFIXES.get(file_format.name):
            is_tracker = file_format.name in ("deeplabcut", "sleap")
            stem = file.path.stem if file.is_explicit else pattern.sub("", file.path.stem)
            versions[file.path.parent, stem, is_tracker or file.suffix].append(file)
    superseded_files: dict[File, File] = {}
    videos: dict[tuple[object, str], File] = {}
    for (directory, stem, _), files in versions.items():
        selected = max(
            files,
            key=lambda file: (
                file.path.stem.endswith("_filtered"),
                file.path.stem == stem,
                file.path.stem.endswith("_mm"),
                file.suffix == ".h5",
            ),
        )
        superseded_files |= {file: selected for file in files if file is not selected}
        match = None if selected.is_explicit else _NETWORK_PATTERN.fullmatch(stem)
        if match and (other := videos.setdefault((directory, match[1]), selected)) is not selected:
            raise InputError(
                f"{selected} and {other} track the same video, which would count twice; "
                "name the files of one network"
            )
    # DeepLabCut keeps a network's labels of outlier frames beside the corrected ones.
    tables = [file for file, _ in matches if file not in superseded_files]
    corrected_tables = {
        file.path.parent: file for file in tables if file.path.stem.startswith("CollectedData_")
    }
    for file, _ in matches if corrected_tables else ():
        is_uncorrected = not file.is_explicit and file.path.stem.startswith("machinelabels")
        if is_uncorrected and file.path.parent in corrected_tables:
            superseded_files[file] = corrected_tables[file.path.parent]
    return superseded_files


def find_palate_files(files: list[File]) -> list[File]:
    """Find the palate traces that a directory holds beside its tongue contours.

    Parameters
    ----------
    files : list of File
        Contour files.

    Returns
    -------
    list of File
        Those found in a directory with the word "palate" in their name; none if that is all files.
    """
    palates = [
        file
        for file in files
        if not file.is_explicit and "palate" in re.split(r"[\W\d_]", file.path.stem.casefold())
    ]
    return palates if len(palates) < len(files) else []
