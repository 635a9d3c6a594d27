"""The reader of TADA's planner files: gestures in `TV<name>.O`, their coupling in `PH<name>.O`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..control.coupling import Coupling, CouplingGraph, GestureTemplate, Oscillator
from ..data.errors import InputError
from .files import File
from .pairing import find_existing_file
from .score_fields import check_task, parse_number, parse_task, parse_weights, split_fields
from .text.numbers import is_number

_GESTURE_FIELDS = ("task", "oscillator", "target", "frequency", "damping", "weights")
_OSCILLATOR_FIELDS = (
    *("name", "frequency", "frequency ratio", "escapement", "amplitude", "initial phase"),
    *("rise", "plateau", "fall"),
)
_COUPLING_FIELDS = ("first", "second", "first strength", "second strength", "phase")
_COUPLING_HEADING = re.compile(r"\s*/\s*coupling\s*/?\s*(%.*)?", re.IGNORECASE)
# The slash before the activation phases, unless it is inside a quoted name.
_PHASE_SEPARATOR = re.compile(r"(?<=\w)\s*/(?=[^']*$)")


def read_coupling_graph(
    path: str | Path, coupling_path: str | Path | None = None, *, tasks: Iterable[str] = ()
) -> CouplingGraph:
    """Read a coupling graph from TADA's `TV<name>.O` and `PH<name>.O`.

    Parameters
    ----------
    path : str or Path
        Either file. The other is found in the same directory.
    coupling_path : str or Path, optional
        The `PH` file, if it has another name; `path` is then the `TV` file.
    tasks : iterable of str, optional
        As for `read_score`.

    Returns
    -------
    CouplingGraph
        The oscillators with their gestures, and the couplings.
    """
    if coupling_path is None:
        File(path)  # reports a missing file before its missing partner
        path, coupling_path = find_planner_files(Path(path))
    gestures = _read_gestures(path, tuple(tasks))
    oscillators: list[Oscillator] = []
    couplings: list[Coupling] = []
    is_coupling_section = False
    names: set[str] = set()
    for line_number, line in enumerate(File(coupling_path).text.split("\n"), 1):
        location = f"{coupling_path}: line {line_number}"
        is_coupling_section |= _COUPLING_HEADING.fullmatch(line) is not None
        if not (fields := split_fields(_PHASE_SEPARATOR.sub(" ", line.partition("%")[0]))):
            continue
        if is_coupling_section:
            couplings.append(_parse_coupling(location, fields, names))
        else:
            oscillators.append(_parse_oscillator(location, fields, gestures))
            names.add(oscillators[-1].name)
    for name, templates in gestures.items():
        if name not in names:
            raise InputError(
                f"{templates[0].source}, field 'oscillator': {coupling_path} does not define "
                f"{name!r}; correct the name, or add the oscillator there"
            )
    return CouplingGraph(oscillators, couplings, name=str(path))


def find_planner_files(path: Path) -> tuple[Path, Path]:
    """Find both planner files of an utterance.

    Parameters
    ----------
    path : Path
        `TV<name>.O` or `PH<name>.O`.

    Returns
    -------
    tuple of Path
        The `TV` file and the `PH` file. Their prefixes and suffixes may differ in letter case.
    """
    prefix, name = path.stem[:2].upper(), path.stem[2:]
    if prefix not in ("TV", "PH"):
        raise InputError(
            f"{path}: a planner file must be named TV<name>.O or PH<name>.O; rename it"
        )
    other = "PH" if prefix == "TV" else "TV"
    candidates = (
        f"{start}{stem}{suffix}"
        for stem in dict.fromkeys((name, name.lower(), name.upper()))
        for start in (other, other.lower(), other.title())
        for suffix in (path.suffix, ".O", ".o")
    )
    if (partner := find_existing_file(path.parent, candidates)) is None:
        raise InputError(f"{path}: its directory has no {other}{name}.O; put both files together")
    return (path, partner) if prefix == "TV" else (partner, path)


def _read_gestures(path: str | Path, tasks: Sequence[str]) -> dict[str, list[GestureTemplate]]:
    """Read the gestures of a `TV` file, by oscillator name."""
    gestures: dict[str, list[GestureTemplate]] = {}
    for line_number, line in enumerate(File(path).text.split("\n"), 1):
        location, fields = f"{path}: line {line_number}", split_fields(line)
        is_header = not gestures and all(map(is_number, fields))
        if not fields or is_header or not "".join(fields).strip("#"):
            continue
        task = parse_task(fields[0], location, tasks)
        has_blending = len(fields) > len(_GESTURE_FIELDS)
        row = _name_fields(location, fields, _GESTURE_FIELDS + ("alpha", "beta") * has_blending)
        numbers = _parse_numbers(location, row, exclude=("task", "oscillator", "weights"))
        weights = parse_weights(row["weights"], location)
        template = GestureTemplate(task, **numbers, weights=weights, source=location)
        check_task(task, template.make_gesture(0, 1), tasks)
        gestures.setdefault(row["oscillator"], []).append(template)
    return gestures


def _parse_oscillator(
    location: str, fields: list[str], gestures: dict[str, list[GestureTemplate]]
) -> Oscillator:
    """Parse an oscillator line. The steady state does not depend on the skipped fields."""
    row = _name_fields(location, fields, _OSCILLATOR_FIELDS)
    numbers = _parse_numbers(location, row, exclude=("name", "initial phase"))
    activation = (numbers["rise"], numbers["plateau"], numbers["fall"])
    with _locate_errors(location):
        templates = tuple(gestures.get(row["name"], ()))
        return Oscillator(row["name"], templates, activation, numbers["frequency"])


def _parse_coupling(location: str, fields: list[str], names: set[str]) -> Coupling:
    """Parse an edge between two of the oscillators `names`."""
    row = _name_fields(location, fields, _COUPLING_FIELDS)
    numbers = _parse_numbers(location, row, exclude=("first", "second"))
    for field in ("first", "second"):
        if row[field] not in names:
            raise InputError(
                f"{location}, field '{field}': no oscillator is named {row[field]!r}; correct the "
                "name, or define it above /coupling/"
            )
    with _locate_errors(location):
        strengths = (numbers["first strength"], numbers["second strength"])
        return Coupling(row["first"], row["second"], numbers["phase"], strengths)


def _name_fields(location: str, fields: list[str], names: Sequence[str]) -> dict[str, str]:
    """Check the field count, and return the unquoted fields by name."""
    if len(fields) != len(names):
        raise InputError(
            f"{location}: expected {len(names)} fields ({', '.join(names)}), got {len(fields)}; "
            "correct the line, or put % before a title or comment"
        )
    return {name: text.strip("' ") for name, text in zip(names, fields, strict=True)}


def _parse_numbers(location: str, row: dict[str, str], exclude: Sequence[str]) -> dict[str, float]:
    """Parse all fields but those in `exclude` as numbers."""
    return {
        name: parse_number(text, location, name)
        for name, text in row.items()
        if name not in exclude
    }


@contextmanager
def _locate_errors(location: str) -> Iterator[None]:
    """Prefix an `InputError` from the block with the file and line."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"{location}: {error}", parameter=error.parameter, value=error.value
        ) from None
