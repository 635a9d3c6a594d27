"""Detection of a text table's separator, title rows, header and width from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from ...data.errors import InputError
from .. import limits
from .numbers import MISSING_MARKERS, are_numbers, is_number

Row = list[str]

_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 12_000
_MIN_SAMPLE_LINES = 8
_SEPARATOR_DIRECTIVE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.I)
_UNIT = re.compile(r"[\[(].*[\])]|-?|[cmµ]?m|m?s|sec|k?hz|px|pixels?|deg|degrees|rad|db|%", re.I)


@dataclass(frozen=True)
class Layout:
    """The structure of a text table, inferred from its first lines.

    Attributes
    ----------
    separator : str
        Field separator. A space stands for any run of spaces.
    rows : list of list of str
        The first non-blank rows, with whitespace trimmed from each field.
    line_numbers : list of int
        One-based line number on which each of `rows` starts.
    first_data_index : int
        Index in `rows` of the first data row.
    column_count : int
        Number of fields in a data row.
    header : list of str or None
        Column names as written. Their number may differ from `column_count`.
    numeric_columns : list of int
        Indices of the columns that contain numbers or missing-value markers in `rows`.
    """

    separator: str = ","
    rows: list[Row] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)
    first_data_index: int = 0
    column_count: int = 0
    header: Row | None = None
    numeric_columns: list[int] = field(default_factory=list)

    @property
    def data_rows(self) -> list[Row]:
        """The data rows among `rows`."""
        return self.rows[self.first_data_index :]

    @cached_property
    def nonempty_columns(self) -> list[int]:
        """Indices of the columns that have a value in `data_rows`, in ascending order."""
        rows = self.data_rows
        if rows and all(longest_row := max(rows, key=len)):
            return list(range(len(longest_row)))
        return sorted({column for row in rows for column in compress(range(len(row)), row)})


def find_layout(text: str, source: str, *, skip_lines: int = 0) -> Layout:
    """Infer the layout of a table from the start of its text.

    Parameters
    ----------
    text : str
        The first lines of the file, with line feeds as line endings.
    source : str
        File name, for error messages.
    skip_lines : int, default 0
        Number of lines that precede the table.

    Returns
    -------
    Layout
        The layout; without rows if the text is blank.
    """
    start = find_line_offset(text, skip_lines + 1)
    if directive := _SEPARATOR_DIRECTIVE.match(text, start):
        start, skip_lines = directive.end(), skip_lines + 1
    sample = _sample_lines(text, start)
    separator = directive[1] if directive and directive[1] in ",;\t|" else _detect_separator(sample)
    limits.check_limit(
        source, max(line.count(separator) for line in sample.split("\n")), 10**7, "separators"
    )
    numbered_rows = list(split_rows(sample, separator, source, skip_lines + 1, is_complete=False))
    if not numbered_rows:
        return Layout()
    lines, rows = [line for line, _ in numbered_rows], [row for _, row in numbered_rows]
    width = _estimate_width(rows)
    limits.check_limit(source, width, limits.MAX_COLUMNS, "columns")
    numeric_columns = _find_numeric_columns([row for row in rows if len(row) == width][-5:])
    header, first_data_index = _find_header(rows, numeric_columns, width)
    return Layout(separator, rows, lines, first_data_index, width, header, numeric_columns)


def split_rows(
    text: str, separator: str, source: str, first_line: int, *, is_complete: bool = True
) -> Iterator[tuple[int, Row]]:
    """Split text into trimmed fields, skipping blank rows.

    Parameters
    ----------
    text : str
        Delimited text.
    separator : str
        Field separator.
    source : str
        File name, for error messages.
    first_line : int
        Line number of the start of `text`.
    is_complete : bool, default True
        False for a sample, which may end inside a quoted field.

    Returns
    -------
    iterator of (int, list of str)
        The line number and fields of each row.
    """
    # Tab-separated exports do not quote, so a quotation mark there can be SAMPA's stress mark.
    for use_quoting in (True, False)[: 1 + (separator == "\t")]:
        reader = csv.reader(
            io.StringIO(re.sub(r'" +$', '"', text, flags=re.M) if '" \n' in text else text),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if use_quoting else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        rows, line = [], first_line
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                if separator == " " and cells and not cells[-1]:
                    cells.pop()
                if any(cells):
                    rows.append((line, cells))
                line = first_line + reader.line_num
        except csv.Error as error:
            if is_complete or separator == "\t" or "end of data" not in str(error):
                cause = "field is too long" if "limit" in str(error) else "unbalanced quotes"
                continue
        return iter(rows)
    raise InputError(f"{source}: line {line}: {cause}; correct the line, or re-export the file")


def find_line_offset(text: str, line: int) -> int:
    """Find the character offset at which a line starts.

    Parameters
    ----------
    text : str
        Text with line feeds as line endings.
    line : int
        One-based line number.

    Returns
    -------
    int
        The offset; ``len(text)`` if there are fewer lines.
    """
    offset = 0
    for _ in range(line - 1):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _sample_lines(text: str, start: int) -> str:
    """Return the lines from offset `start` that layout detection inspects."""
    end, line_count = start, 0
    while end < len(text) and line_count < _SAMPLE_LINES:
        if line_count >= _MIN_SAMPLE_LINES and end - start > _SAMPLE_CHARACTERS:
            break
        line_start, end = end, text.find("\n", end) + 1 or len(text)
        line_count += bool(text[line_start:end].strip(",;\t \n"))
    return text[start:end]


def _detect_separator(sample: str) -> str:
    """Return the separator found in most lines; of several, the one that yields most digits."""
    lines = [line for line in sample.split("\n") if line.strip(",;\t ")]
    lines = [line for line in lines if not line.startswith("#")] or lines
    unquoted_lines = [
        re.sub(r'"[^"]*"', "q", line[:2000]) for line in lines[len(lines) // 2 :][-5:]
    ]
    candidates = [
        separator
        for separator in "\t;, "
        if 2 * sum(separator in line for line in unquoted_lines) > len(unquoted_lines)
    ]
    if len(candidates) < 2 or candidates[0] == "\t":
        return (
            candidates[0]
            if candidates
            else next((separator for separator in "\t;" if separator in sample), ",")
        )
    if any(re.search(r";|\D,|,\D", line) for line in unquoted_lines):
        candidates = [separator for separator in candidates if separator != " "]

    def count_numeric_characters(separator: str) -> int:
        cells = (cell.strip() for line in unquoted_lines for cell in line.split(separator))
        return sum(len(cell) for cell in cells if is_number(cell))

    return max(candidates, key=count_numeric_characters)


def _estimate_width(rows: list[Row]) -> int:
    """Return the modal length of the later rows; in a tie the larger, as rows may be truncated."""
    counts = Counter(len(row) for row in rows[len(rows) // 3 :] if not _is_comment(row))
    return max(counts, key=lambda width: (counts[width], width), default=len(rows[-1]))


def _find_numeric_columns(rows: list[Row]) -> list[int]:
    """Return the columns that end in a number, or are at least half numbers and missing values."""

    def is_numeric(cells: tuple[str, ...]) -> bool:
        if is_number(cells[-1]):
            return True
        value_count = sum(is_number(cell) or cell in MISSING_MARKERS for cell in cells)
        return 2 * value_count >= len(cells) and any(
            is_number(cell) or cell == "*" for cell in cells
        )

    if rows and are_numbers(rows[-1]):
        return list(range(len(rows[-1])))
    return [index for index, cells in enumerate(zip(*rows, strict=True)) if is_numeric(cells)]


def _find_header(rows: list[Row], numeric_columns: list[int], width: int) -> tuple[Row | None, int]:
    """Return the header (the text row with most fields) and the index of the first data row."""

    def count_values(row: Row) -> int:
        if len(row) == width and are_numbers(row):
            return len(numeric_columns)
        cells = (row[column] for column in numeric_columns if column < len(row))
        return sum(cell == "*" or is_number(cell) for cell in cells)

    candidate_indices: list[int] = []
    value_counts = []
    for index, row in enumerate(rows):
        value_counts.append(0 if _is_comment(row) and len(row) != width else count_values(row))
        if numeric_columns and 2 * value_counts[-1] > len(numeric_columns):
            break
        nonempty_count = sum(map(bool, row))
        if 2 * value_counts[-1] < nonempty_count and nonempty_count >= min(2, width):
            candidate_indices.append(index)

    def score_candidate(index: int) -> tuple[int, bool]:
        row = rows[index]
        return min(sum(map(bool, row)) + (not row[0]), width), not _is_comment(row)

    header_index = max(candidate_indices, key=score_candidate, default=None)
    is_half_numeric = (
        header_index == 0
        and len(rows[0]) == width
        and 0 < len(numeric_columns) == 2 * value_counts[0]
    )
    if header_index is None or is_half_numeric:
        return None, next((index for index, count in enumerate(value_counts) if count), 0)
    if numeric_columns and not any(
        rows[header_index][(numeric_columns[-1] + 1) // 2 :]
    ):  # A title, not a header.
        return None, next(
            (i for i, count in enumerate(value_counts) if count and i > header_index),
            header_index + 1,
        )
    header, first_data_index = rows[header_index], header_index + 1
    if _is_comment(header) and header[0].startswith("# "):
        header = [header[0][2:].lstrip(), *header[1:]]
    if first_data_index < len(rows) - 1 and _is_unit_row(rows[first_data_index], numeric_columns):
        first_data_index += 1
    return header, first_data_index


def _is_comment(row: Row) -> bool:
    """Return whether `row` starts with ``#``."""
    return row[0].startswith("#")


def _is_unit_row(row: Row, numeric_columns: list[int]) -> bool:
    """Return whether `row` contains only units, with at least one in a numeric column."""
    return (
        bool(numeric_columns)
        and all(map(_UNIT.fullmatch, row))
        and any(row[column] for column in numeric_columns if column < len(row))
    )
