"""Reading tongue contours in any supported format."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from ...data.contours import Contours, Tip
from ...data.errors import InputError
from ..files import File, Paths
from ..format_detection import Format, detect_file_formats, detect_format
from .calibration import Calibration
from .common import check_size, mask_placeholders
from .formats import FORMATS
from .selection import ContourGroup, find_palate_files, find_superseded_files


def read_contours(
    paths: Paths,
    *,
    format: str | None = None,
    scale: float | Sequence[float] | None = None,
    image_size: Sequence[float] | None = None,
    rate: float | None = None,
    tip: Tip | None = None,
    y_axis: Literal["up", "down"] | None = None,
    part: str | None = None,
    min_confidence: float | None = None,
    include_palates: bool = False,
) -> Contours:
    """Read tongue contours, in their stored axes and point order.

    Parameters
    ----------
    paths : path or list of paths
        A file, several files or a directory.
    format : str, optional
        Name of the file format. By default it is detected from the contents.
    scale : float or sequence of float, optional
        Millimetres per stored unit, overall or per axis. Not applied to files in mm.
    image_size : sequence of two floats, optional
        Image width and height in mm, for points stored as fractions of the image.
    rate : float, optional
        Frame rate in Hz. Numbered frames without a time get time = frame / rate, in s.
    tip : {"first", "last"}, optional
        Which end of each contour is the tongue tip. Few formats store this.
    y_axis : {"up", "down"}, optional
        Direction in which y increases.
    part : str, optional
        Name of the outline to read instead of the tongue, or of the individual, scorer or track
        to read from a tracker's file that has several.
    min_confidence : float, optional
        The lowest confidence, on the file's scale, at which analyses use a point. The default is
        0.6, which excludes only 0 on AAA's scale, or 0.2 for SLEAP. 0 keeps every point.
    include_palates : bool, default=False
        Also read the files in a directory that have the word "palate" in their name.

    Returns
    -------
    Contours
        Points of shape (n_contours, n_points, 2 or 3), NaN where missing, with their labels.

    Raises
    ------
    InputError
        If a file is invalid, or if `scale`, `image_size` or `rate` applies to none of the files.

    Examples
    --------
    >>> import kinetract as kt, pathlib
    >>> rows = [f"{word},{x},{40 - x * x / 50}" for word in ("pat", "pit") for x in range(9)]
    >>> _ = pathlib.Path("traces.csv").write_text("\\n".join(["word,x,y", *rows, ""]))
    >>> contours = kt.read_contours("traces.csv", scale=0.5)
    >>> contours.points.shape, contours.unit, list(contours.labels["label"])
    ((2, 9, 2), 'mm', ['pat', 'pit'])
    """
    (group,) = read_contour_groups(
        [paths],
        format=format,
        scale=scale,
        image_size=image_size,
        rate=rate,
        tip=tip,
        y_axis=y_axis,
        part=part,
        min_confidence=min_confidence,
        include_palates=include_palates,
    )
    return group.join_pieces(allow_named_copies=True)


def read_contour_files(paths: Paths, **options: Any) -> list[Contours]:
    """Read tongue contours without concatenating the files.

    Parameters
    ----------
    paths : path or list of paths
        A file, several files or a directory. Palate files are included.
    **options
        Keyword arguments of `read_contours`, except `include_palates`.

    Returns
    -------
    list of Contours
        One item per file, or per series of files in formats that store one frame per file.
    """
    return read_contour_groups([paths], include_palates=True, **options)[0].pieces


def read_contour_groups(
    path_groups: Sequence[Paths],
    *,
    format: str | None = None,
    scale: float | Sequence[float] | None = None,
    image_size: Sequence[float] | None = None,
    rate: float | None = None,
    tip: Tip | None = None,
    y_axis: Literal["up", "down"] | None = None,
    part: str | None = None,
    min_confidence: float | None = None,
    include_palates: bool = False,
) -> list[ContourGroup]:
    """Read several groups of files, such as two sessions, with one set of options.

    Parameters
    ----------
    path_groups : sequence of paths
        The files or directories of each group.
    format, scale, image_size, rate, tip, y_axis, part, min_confidence, include_palates
        As for `read_contours`. An option must apply to at least one file of any group.

    Returns
    -------
    list of ContourGroup
        The contours of each file of each group.
    """
    if tip not in (None, "first", "last"):
        raise InputError(
            f"`tip` must be 'first' or 'last', got {tip!r}", parameter="tip", value=tip
        )
    if y_axis not in (None, "up", "down"):
        raise InputError(
            f"`y_axis` must be 'up' or 'down', got {y_axis!r}", parameter="y_axis", value=y_axis
        )
    if min_confidence is not None and not 0 <= min_confidence <= 100:
        raise InputError(
            f"`min_confidence` must be between 0 and 100, got {min_confidence}",
            parameter="min_confidence",
            value=min_confidence,
        )
    calibration = Calibration(scale, image_size, rate)
    include_palates = include_palates or "palate" in (part or "").casefold()
    groups = []
    for paths in path_groups:
        matches = detect_file_formats(
            paths,
            FORMATS,
            expected_contents="tongue contours",
            format=format,
            describe_file=_describe_sensor_file,
        )
        palate_files = [] if include_palates else find_palate_files([file for file, _ in matches])
        superseded_files = find_superseded_files(matches)
        skipped_files = {*palate_files, *superseded_files}
        matches = [
            (file, file_format) for file, file_format in matches if file not in skipped_files
        ]
        pieces = list(_read_files(matches, part))
        groups.append(
            ContourGroup(pieces, [file for file, _ in matches], palate_files, superseded_files)
        )
    calibration.reject_unused([piece for group in groups for piece in group.pieces])
    overrides: dict[str, Any] = {"tip": tip} if tip else {}
    overrides |= {"y_up": y_axis == "up"} if y_axis else {}
    if min_confidence is not None:
        if all(piece.confidence is None for group in groups for piece in group.pieces):
            raise InputError(
                f"{groups[0].pieces[0].source}: has no confidences; omit `min_confidence`",
                parameter="min_confidence",
                value=min_confidence,
            )
        overrides["min_confidence"] = min_confidence
    # In place, so that the unscaled points of each file are released at once.
    for group in groups:
        for index, piece in enumerate(group.pieces):
            group.pieces[index] = replace(calibration.apply(piece), **overrides)
    return groups


def _read_files(
    matches: Iterable[tuple[File, Format[Iterable[Contours]]]], part: str | None
) -> Iterator[Contours]:
    """Read each run of files that share a format, and select `part` from the result."""
    for file_format, format_matches in itertools.groupby(matches, key=lambda pair: pair[1]):
        files = [file for file, _ in format_matches]
        options = {"part": part} if "part" in file_format.read_options else {}
        for stored_contours in file_format.read(files, **options):
            piece = _select_part(stored_contours, part, files)
            check_size(piece.source, *piece.points.shape[:2])
            yield replace(
                piece,
                points=mask_placeholders(piece.points),
                format=piece.format or file_format.name,
            )


def _describe_sensor_file(file: File) -> str | None:
    """Describe `file` for an error message if it is a sensor recording."""
    from ..sensors import FORMATS as SENSOR_FORMATS

    if (match := detect_format(file, SENSOR_FORMATS)) is None:
        return None
    return f"a sensor recording ({match.name}); use read_sensors, or pass it as `sensors`"


def _select_part(contours: Contours, part: str | None, files: Sequence[File]) -> Contours:
    """Make `part` the main outline. A reader that identifies no tongue returns zero points."""
    has_tongue = contours.points.shape[1] > 0
    names = {name.casefold(): name for name in contours.parts}
    if part is not None and part.casefold() in names:
        parts = dict(contours.parts)
        points = parts.pop(names[part.casefold()])
        parts |= {"tongue": contours.points} if has_tongue else {}
        return replace(contours, points=points, parts=parts, tip=None, confidence=None, filled=None)
    owners = contours.labels.filter(["scorer", "individual"]).head(1) if part else None
    if owners is not None and part in owners.to_numpy(object):
        return contours
    if has_tongue and (part is None or _is_tongue_name(part.casefold(), files)):
        return contours
    problem = f"has no part {part!r}" if part else "does not specify which outline is the tongue"
    choices = ", ".join(["tongue"] * has_tongue + list(contours.parts))
    raise InputError(
        f"{contours.source}: {problem}; set `part` to one of {choices}",
        parameter="part",
        value=part,
    )


def _is_tongue_name(name: str, files: Sequence[File]) -> bool:
    """Test for "tongue", or a file's own name for that outline, such as AAA's "DLC_Tongue"."""
    if name == "tongue":
        return True
    return "tongue" in name and any(file.is_text and name in file.text.casefold() for file in files)
