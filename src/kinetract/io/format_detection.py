"""File format detection, and descriptions of unsupported files for error messages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from ..data.errors import InputError
from .files import File, Paths, exclude_implicit_files, list_files

_UNSUPPORTED_SIGNATURES = (
    (rb"RIFF....WAVE|fLaC|OggS|ID3", "an audio recording"),
    (rb"RIFF....AVI |....ftyp", "a video; trace its contours first"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8|II\*\0|MM\0\*", "an image; trace its contours first"),
    (rb"%PDF", "a PDF document"),
    (
        rb"PK\x03\x04.*(xl/|Content_Types|opendocument)",
        "an office document; save it as .xlsx or CSV",
    ),
    (rb"\xd0\xcf\x11\xe0", "an office document; save it as .xlsx or CSV"),
    (rb"PK\x03\x04", "a zip archive, such as a .ktm model or NumPy's .npz"),
    (rb"\x1f\x8b|BZh[1-9]|\xfd7zXZ", "compressed; decompress it, or name R data .rds or .rda"),
    (rb"\x93NUMPY", "a NumPy array; load it in Python, and pass the array"),
    (rb"\x80[\x02-\x05]", "a Python pickle, which could run code; write it as CSV"),
    (rb"(\xef\xbb\xbf)?File type = \"ooTextFile", "a Praat file, such as a TextGrid"),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|\?xml)", "a web page or XML; download the raw file"),
    (rb"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"),
    (rb"NumVectors *=", "the ultrasound parameter file of an AAA export"),
)
_JSON_SIGNATURES = ((rb'(\xef\xbb\xbf)?\s*\{\s*["}]', "JSON with other contents"),)
# Documentation, and the bone lengths that DeepLabCut writes beside a video's positions.
_SIDE_FILE_STEM = re.compile(r"readme|licen[sc]e|notes|.*(dlc|deepcut)_.*_skeleton", re.I)
_CONTAINER_SIGNATURES = (
    *_JSON_SIGNATURES,
    (rb"AG50xDATA", "a Carstens sensor recording"),
    (rb"EST_File", "an EST sensor track"),
    (rb"MATLAB ", "a MATLAB file with other variables"),
    (rb"\x89HDF", "an HDF5 file with other contents"),
    (rb"PAR1", "a Parquet table with other columns"),
)


@dataclass(frozen=True)
class Format[Data]:
    """A file format, with its detector and its reader.

    Attributes
    ----------
    name : str
        The value of the `format` parameter that selects it.
    description : str
        Human-readable name.
    suffixes : tuple of str
        Extensions for which directories are searched.
    detect : callable
        Takes a `File` and returns whether it has this format, after a brief inspection.
    read : callable
        The reader, which takes the input and keyword options.
    variant_names : tuple of str
        Names of the variants that the reader reports, which `format` also accepts.
    read_options : tuple of str
        Keyword arguments of `read_contours` that are forwarded to `read`.
    directory_scoped_names : bool
        Whether contour files in one directory that use the same recording name describe the same
        recording. Otherwise a recording name is local to its file.
    """

    name: str
    description: str
    suffixes: tuple[str, ...]
    detect: Callable[[File], bool]
    read: Callable[..., Data]
    variant_names: tuple[str, ...] = ()
    read_options: tuple[str, ...] = ()
    directory_scoped_names: bool = False


def detect_format[Data](file: File, formats: Sequence[Format[Data]]) -> Format[Data] | None:
    """Detect the format of one file.

    Parameters
    ----------
    file : File
        The file.
    formats : sequence of Format
        Candidates, in order of precedence.

    Returns
    -------
    Format or None
        The first candidate that matches.
    """
    if (
        _match_signature(file, _UNSUPPORTED_SIGNATURES) and file.suffix != ".pos"
    ):  # Raw floats can match any signature.
        return None
    if _match_signature(file, _JSON_SIGNATURES):
        formats = [format for format in formats if ".json" in format.suffixes]
    return next((format for format in formats if format.detect(file)), None)


def detect_file_formats[Data](
    paths: Paths,
    formats: Sequence[Format[Data]],
    *,
    expected_contents: str,
    format: str | None = None,
    describe_file: Callable[[File], str | None] = lambda file: None,
) -> list[tuple[File, Format[Data]]]:
    """List input files and detect the format of each.

    In a directory, documentation and files that are identified as another kind of data are skipped.
    Any other file without a format raises `InputError`.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files and directories.
    formats : sequence of Format
        Candidates, in order of precedence.
    expected_contents : str
        The expected contents, such as "tongue contours", for error messages.
    format : str, optional
        Name of the format of all files, which disables detection.
    describe_file : callable, optional
        Takes an unrecognized `File`, and returns a description if it is another kind of data.

    Returns
    -------
    list of (File, Format)
        At least one file, with its format.
    """
    # The text reader imports this module.
    from .tables import exclude_unreadable_workbooks, is_analysis_result, is_model_output

    requested_format = None if format is None else _get_format(format, formats)
    candidates = [requested_format] if requested_format else formats
    files = list_files(
        paths, dict.fromkeys(suffix for candidate in candidates for suffix in candidate.suffixes)
    )
    files = exclude_implicit_files(
        files, lambda file: bool(_SIDE_FILE_STEM.fullmatch(file.path.stem))
    )
    files = exclude_implicit_files(exclude_unreadable_workbooks(files), is_model_output)
    matches, errors = [], []
    for file in exclude_implicit_files(files, is_analysis_result):
        if match := requested_format or detect_format(file, formats):
            matches.append((file, match))
            continue
        description = describe_file(file) or _match_signature(
            file, _UNSUPPORTED_SIGNATURES + _JSON_SIGNATURES
        )
        names = ", ".join(candidate.name for candidate in formats)
        remedy = "" if description else f"; re-export it, or set `format` to one of {names}"
        error = InputError(
            f"{file}: contains no {expected_contents}: it is "
            f"{description or describe_contents(file)}{remedy}"
        )
        if file.is_explicit or not (description or _is_side_file(file)):
            raise error
        errors.append(error)
    if not matches:
        raise errors[0]
    return matches


def _is_side_file(file: File) -> bool:
    """Test whether an unrecognized file is a note, AAA's prompt file, or an Excel or R file."""
    if file.is_converted:  # Studies keep their speaker lists and statistics in these.
        return True
    if file.suffix != ".txt" or not file.is_text:
        return False
    has_ultrasound = any(file.path.with_suffix(suffix).exists() for suffix in (".ult", ".param"))
    return has_ultrasound or not file.layout.numeric_columns


def reject_non_text_file(file: File) -> None:
    """Raise an `InputError` that describes a file, if it cannot be a text table.

    Parameters
    ----------
    file : File
        The file.
    """
    if description := _match_signature(file, _UNSUPPORTED_SIGNATURES + _JSON_SIGNATURES) or (
        not file.is_text and describe_contents(file)
    ):
        raise InputError(f"{file}: is not a text table: it is {description}")


def describe_contents(file: File) -> str:
    """Describe the contents of a file for an error message.

    Parameters
    ----------
    file : File
        The file.

    Returns
    -------
    str
        A phrase that follows "it is".
    """
    if description := _match_signature(file, _UNSUPPORTED_SIGNATURES + _CONTAINER_SIGNATURES):
        return description
    if not file.is_text:
        return "binary data"
    layout = file.layout
    if not layout.rows:
        return "blank"
    if layout.header:
        column_names = ", ".join(name[:30] for name in layout.header[:8])
        ellipsis = ", ..." if len(layout.header) > 8 else ""
        prefix = "the columns" if layout.data_rows else "only the header"
        return f"a table with {prefix} {column_names}{ellipsis}"
    return f"text whose line {layout.line_numbers[0]} starts {' '.join(layout.rows[0])[:40]!r}"


def _match_signature(file: File, signatures: tuple[tuple[bytes, str], ...]) -> str | None:
    """Return the description of the first signature that matches the start of `file`."""
    match = _compile_signatures(signatures).match(file.signature_bytes)
    return signatures[int(str(match.lastgroup)[1:])][1] if match else None


@cache
def _compile_signatures(signatures: tuple[tuple[bytes, str], ...]) -> re.Pattern[bytes]:
    """Compile one pattern, in which the group ``s3`` matches ``signatures[3]``."""
    groups = (b"(?P<s%d>%s)" % (index, pattern) for index, (pattern, _) in enumerate(signatures))
    return re.compile(b"|".join(groups), re.S)


def _get_format[Data](name: str, formats: Sequence[Format[Data]]) -> Format[Data]:
    """Look up a format by its name or a variant's name."""
    for format in formats:
        if name.casefold().replace("_", "-") in (format.name, *format.variant_names):
            return format
    format_names = ", ".join(format.name for format in formats)
    raise InputError(
        f"`format` must be one of {format_names}, got {name!r}", parameter="format", value=name
    )
