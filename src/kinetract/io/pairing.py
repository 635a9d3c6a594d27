"""Pairing of recordings with their annotation and audio files, by file name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ..data.errors import InputError
from ..data.file_access import filter_listings
from .files import PathLike, make_natural_sort_key

# In order of precedence, for a recording that has several annotation or audio files.
LABEL_SUFFIXES = (".textgrid", ".lab", ".trans")
AUDIO_SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".sph")


def is_sidecar(path: Path) -> bool:
    """Test whether a path contains only annotations or audio.

    Parameters
    ----------
    path : Path
        A file or directory.

    Returns
    -------
    bool
        True for an annotation or audio file, or a non-empty directory of only such files.
    """
    files = (file for file in path.rglob("[!.]*") if file.is_file()) if path.is_dir() else [path]
    matches = (file.suffix.lower() in (*LABEL_SUFFIXES, *AUDIO_SUFFIXES) for file in files)
    return next(matches, False) and all(matches)


def find_existing_file(directory: Path, names: Iterable[str]) -> Path | None:
    """Find the first of some files that exists, in a time independent of the directory's size.

    Parameters
    ----------
    directory : Path
        The directory.
    names : iterable of str
        Candidate file names, in order of precedence.

    Returns
    -------
    Path or None
        The file, or None if there is none.
    """
    prefix = f"{directory}{os.sep}"
    for name in names:
        # Unlike `stat`, `open` is recorded by `record_access`, so `batch` detects a new file.
        try:
            os.close(os.open(prefix + name, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)))
        except FileNotFoundError:
            continue
        return directory / name
    return None


def pair_files(
    recordings: Sequence[Path],
    search_paths: Iterable[PathLike],
    suffixes: Sequence[str],
    *,
    search_siblings: bool = True,
) -> tuple[list[Path | None], list[Path]]:
    """Find the file that has the same stem as each recording, ignoring letter case.

    If stems repeat, as in `anna/pos/1.pos` and `ben/pos/1.pos`, a file is paired only within the
    recording directory that has the most path components in common with it.

    Parameters
    ----------
    recordings : sequence of Path
        The recording files.
    search_paths : iterable of path-like
        Candidate files, and directories to search recursively.
    suffixes : sequence of str
        Lower-case extensions, in order of precedence.
    search_siblings : bool, default True
        Also search the directories of the recordings.

    Returns
    -------
    paired_files : list of Path or None
        The file of each recording, or None.
    unmatched_files : list of Path
        Files under `search_paths` that match no recording.
    """
    recording_directories = [path.absolute().parent.resolve() for path in recordings]
    directory_parts = {parent: set(parent.parts) for parent in recording_directories}
    search_results = _list_candidates(search_paths, suffixes)
    indices_by_stem = defaultdict(list)
    for index, path in enumerate(recordings):
        indices_by_stem[path.stem.casefold()].append(index)
    stems = "|".join(re.escape(path.stem) for path in recordings)
    with filter_listings(f"({stems})({'|'.join(map(re.escape, suffixes))})"):
        sibling_files = _filter_by_suffix(
            (
                parent / name
                for parent in directory_parts
                if search_siblings and parent.is_dir()
                for name in os.listdir(parent)  # noqa: PTH208
                if name.rpartition(".")[0].casefold() in indices_by_stem
            ),
            suffixes,
        )

    @cache
    def find_closest_directories(directory: Path) -> set[Path]:
        if directory in directory_parts:
            return {directory}
        common_part_counts = {
            parent: len(parts & set(directory.parts)) for parent, parts in directory_parts.items()
        }
        max_count = max(common_part_counts.values())
        return {parent for parent, count in common_part_counts.items() if count == max_count}

    candidates = defaultdict(list)
    for path in dict.fromkeys([*search_results, *sibling_files]):
        recording_indices = [
            index
            for index in indices_by_stem[path.stem.casefold()]
            if recording_directories[index] in find_closest_directories(path.parent)
        ]
        if len({recording_directories[index] for index in recording_indices}) > 1:
            raise InputError(
                f"{path}: could belong to {recordings[recording_indices[0]]} "
                f"or {recordings[recording_indices[-1]]}; "
                "measure one speaker's directory at a time"
            )
        for recording_index in recording_indices:
            candidates[recording_index].append(path)

    def get_precedence(path: Path) -> tuple[bool, int]:
        return path not in search_results, suffixes.index(path.suffix.lower())

    paired_files: list[Path | None] = [None] * len(recordings)
    for recording_index, paths in candidates.items():
        paths.sort(key=get_precedence)
        if len(paths) > 1 and get_precedence(paths[0]) == get_precedence(paths[1]):
            parameter = "audio" if paths[0].suffix.lower() in AUDIO_SUFFIXES else "labels"
            raise InputError(
                f"{recordings[recording_index]}: could be paired with {paths[0]} or {paths[1]}; "
                f"select one directory with `{parameter}`",
                parameter=parameter,
            )
        paired_files[recording_index] = paths[0]
    matched_files = {path for paths in candidates.values() for path in paths}
    return paired_files, [path for path in search_results if path not in matched_files]


def _list_candidates(search_paths: Iterable[PathLike], suffixes: Sequence[str]) -> dict[Path, None]:
    """Return the files under `search_paths` that have one of `suffixes`, as an ordered set."""
    matches = []
    for search_path in map(Path, search_paths):
        if not search_path.exists():
            raise InputError(f"{search_path}: no such file or directory; check the path")
        if search_path.is_dir():
            matches += _filter_by_suffix(search_path.resolve().rglob("*"), suffixes)
        else:
            matches += _filter_by_suffix(
                [search_path.absolute().parent.resolve() / search_path.name], suffixes
            )
    return dict.fromkeys(matches)


def _filter_by_suffix(paths: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    """Return the non-hidden `paths` that have one of `suffixes`, in natural order."""
    matches = (path for path in paths if path.suffix.lower() in suffixes and path.name[0] != ".")
    return sorted(matches, key=lambda path: make_natural_sort_key(str(path)))
