"""Gesture inventories: the segments, syllable rules and phases of a language."""

import functools
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..data.errors import InputError
from .coupling import GestureTemplate
from .variables import normalize_variable_name

PRIMARY_KINDS = ("clo", "crt", "nar")
_CONSONANT_KINDS = (*PRIMARY_KINDS, "voc", "rel", "h", "n")
_VOWEL_KINDS = ("v", "v_rnd", "h", "n")
_DIRECTORY = Path(__file__).with_name("inventories")
_TIMING_TABLES = ("coupling", "activation")
_OFFSET_TABLES = ("coupling_offsets", "activation_offsets")
_ACTIVATION_OFFSET_KEYS = (
    "vowel",
    *(f"{part}_{kind}" for part in ("onset", "coda") for kind in _CONSONANT_KINDS),
)
_SECTION_TYPES = {"base": str, "onsets": list, "deletions": list} | dict.fromkeys(
    ("aliases", "diphthongs", "weights", "segments", *_TIMING_TABLES, *_OFFSET_TABLES), dict
)
_GESTURE_TYPES = {"kind": str, "task": str, "weights": dict} | dict.fromkeys(
    ("target", "frequency", "damping", "alpha", "beta"), float
)
_DELETION_TYPES = {"part": str, "contexts": list, "segment": int, "kind": str, "task": str}
_TYPE_NAMES = {
    str: "quoted text",
    float: "a finite number",
    int: "an integer",
    list: "a list",
    dict: "a table",
}

type SegmentGestures = Mapping[str, tuple[GestureTemplate, ...]]


class Deletion(NamedTuple):
    """A rule that deletes gestures of one segment in a consonant sequence.

    Attributes
    ----------
    part : {"onset", "coda"}
        Where the rule applies.
    context : tuple of str
        Adjacent segments.
    segment : int
        Index into `context` of the segment that loses gestures.
    kind, task : str or None
        The gestures to delete; None matches all.
    """

    part: str
    context: tuple[str, ...]
    segment: int
    kind: str | None
    task: str | None


@dataclass(frozen=True, repr=False)
class Inventory:
    """The gestures and timing rules of a language, from `load_inventory`.

    Attributes
    ----------
    name : str
        The built-in name or the path.
    segments : mapping of str to mapping of str to tuple of GestureTemplate
        The gestures of each segment, by oscillator kind. A vowel has the kind "v".
    onsets : frozenset of tuple of str
        Legal onsets.
    deletions : tuple of Deletion
        Context rules.
    aliases : mapping of str to str
        Other names of segments.
    diphthongs : mapping of str to tuple of str
        The nucleus and the coda glide that replace a vowel.
    coupling : mapping of str to float
        Relative phases in degrees.
    activation : mapping of str to tuple of 3 floats
        Phases in degrees at which an activation's rise, plateau and fall end.
    coupling_offsets, activation_offsets : mapping of str to mapping of str to float
        For each segment, the degrees that it adds to relative phases and to activation plateaus.
    """

    name: str
    segments: Mapping[str, SegmentGestures]
    onsets: frozenset[tuple[str, ...]]
    deletions: tuple[Deletion, ...]
    aliases: Mapping[str, str]
    diphthongs: Mapping[str, tuple[str, ...]]
    coupling: Mapping[str, float]
    activation: Mapping[str, tuple[float, ...]]
    coupling_offsets: Mapping[str, Mapping[str, float]]
    activation_offsets: Mapping[str, Mapping[str, float]]

    def get_phase(self, rule: str, first: str, second: str) -> float:
        """Look up the relative phase of an edge, with its segments' offsets.

        Parameters
        ----------
        rule : str
            A key of `coupling`.
        first, second : str
            The segments at the two ends. `first` adds its offset for `rule`. A coda consonant that
            follows a vowel or an approximant also adds its "vowel_coda" offset.

        Returns
        -------
        float
            Phase in degrees.
        """
        phase = self.coupling[rule] + self.coupling_offsets.get(first, {}).get(rule, 0)
        if rule == "vowel_coda" or (rule == "coda_cluster" and "nar" in self.segments[first]):
            phase += self.coupling_offsets.get(second, {}).get("vowel_coda", 0)
        return phase

    def get_activation(self, symbol: str, *keys: str) -> tuple[float, ...]:
        """Look up the activation phases of an oscillator, with its segment's offset.

        Parameters
        ----------
        symbol : str
            The segment.
        *keys : str
            Candidate keys of `activation`, the most specific first, which also selects the offset.

        Returns
        -------
        tuple of 3 floats
            Phases in degrees. A negative offset shortens the plateau to 0 at most.
        """
        rise, plateau, fall = next(self.activation[key] for key in keys if key in self.activation)
        offset = max(self.activation_offsets.get(symbol, {}).get(keys[0], 0), rise - plateau)
        return rise, plateau + offset, fall + offset

    def is_vowel(self, symbol: str) -> bool:
        """Test whether a symbol is a vowel or a diphthong.

        Parameters
        ----------
        symbol : str
            A key of `segments` or `diphthongs`.

        Returns
        -------
        bool
            True if it forms a nucleus.
        """
        return symbol in self.diphthongs or "v" in self.segments[symbol]

    def select_gestures(self, consonants: Sequence[str], part: str) -> list[SegmentGestures]:
        """Look up the gestures of a consonant cluster, and apply the deletions.

        Parameters
        ----------
        consonants : sequence of str
            The segments of one onset or coda.
        part : {"onset", "coda"}
            Which of the two it is.

        Returns
        -------
        list of mapping of str to tuple of GestureTemplate
            For each consonant, its remaining gestures by oscillator kind.
        """
        cluster = [dict(self.segments[symbol]) for symbol in consonants]
        for start in range(len(consonants)):
            for rule in self.deletions:
                context = tuple(consonants[start : start + len(rule.context)])
                if rule.part == part and rule.context == context:
                    kinds = cluster[start + rule.segment]
                    for kind in kinds.keys() & {rule.kind} if rule.kind else kinds:
                        kinds[kind] = tuple(
                            item for item in kinds[kind] if rule.task not in (None, item.task)
                        )
        return [{kind: items for kind, items in kinds.items() if items} for kinds in cluster]

    def __repr__(self) -> str:
        return f"Inventory({self.name!r}, {len(self.segments)} segments)"


def list_inventories() -> list[str]:
    """List the built-in inventories.

    Returns
    -------
    list of str
        Their names, sorted.
    """
    return sorted(path.stem for path in _DIRECTORY.glob("*.toml"))


def load_inventory(inventory: str | Path | Inventory = "tada") -> Inventory:
    """Load and validate a gesture inventory.

    Parameters
    ----------
    inventory : str, Path or Inventory, default "tada"
        A built-in name or a TOML file. An `Inventory` is returned unchanged.

    Returns
    -------
    Inventory
        The inventory.

    Examples
    --------
    >>> from kinetract.control import load_inventory
    >>> load_inventory("tada")
    Inventory('tada', 38 segments)
    """
    if isinstance(inventory, Inventory):
        return inventory
    name = str(inventory)
    if name.lower() in list_inventories():
        return _load_builtin(name.lower())
    if not Path(name).is_file():
        raise InputError(
            f"`inventory` must be {', '.join(list_inventories())} or an existing TOML file, got "
            f"{name!r}",
            parameter="inventory",
            value=inventory,
        )
    return _build_inventory(Path(name), name)


@functools.cache
def _load_builtin(name: str) -> Inventory:
    """Load a built-in inventory once."""
    return _build_inventory(_DIRECTORY / f"{name}.toml", name)


def _make_error(location: str, problem: str) -> InputError:
    """Build the exception for an invalid entry."""
    return InputError(f"{location}: {problem}", parameter="inventory")


def _check_type(value: Any, expected: type, location: str) -> Any:
    """Return `value` if it has the TOML type `expected`; an integer counts as a float."""
    is_number = type(value) in (int, float) and abs(value) < math.inf
    if not (is_number if expected is float else type(value) is expected):
        raise _make_error(location, f"must be {_TYPE_NAMES[expected]}, got {value!r:.60}")
    return value


def _check_table(
    table: Any, types: Mapping[str, type], location: str, required: Sequence[str] = ()
) -> None:
    """Validate the keys of a table and the types of its values."""
    for key, value in _check_type(table, dict, location).items():
        if key not in types:
            raise _make_error(location, f"unknown key {key!r}; choose from {', '.join(types)}")
        _check_type(value, types[key], f"{location}, {key}")
    if missing := [key for key in required if key not in table]:
        raise _make_error(location, f"the key {missing[0]!r} is missing; add it")


def _read_document(path: Path, name: str) -> dict[str, Any]:
    """Parse a file, and merge it over its `base`, or else over TADA's timing tables."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise _make_error(name, f"is not valid TOML in UTF-8: {error}; correct it") from None
    _check_table(document, _SECTION_TYPES, name)
    if path == _DIRECTORY / "tada.toml":
        return document
    base_name = document.get("base", "tada").lower()
    if base_name not in list_inventories():
        raise _make_error(
            f"{name}, base", f"must be {' or '.join(list_inventories())}, got {base_name!r}"
        )
    base = _read_document(_DIRECTORY / f"{base_name}.toml", base_name)
    if "base" not in document:
        base = {section: base[section] for section in _TIMING_TABLES}
    for section, value_type in zip(_TIMING_TABLES, (float, list), strict=True):
        types = dict.fromkeys(base[section], value_type)
        _check_table(document.get(section, {}), types, f"{name}, {section}")
    return base | {
        key: base.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in document.items()
    }


def _build_inventory(path: Path, name: str) -> Inventory:
    """Convert a file to an `Inventory`."""
    document = _read_document(path, name)
    weights = {
        normalize_variable_name(task): _parse_weights(table, f"{name}, weights.{task}")
        for task, table in document.get("weights", {}).items()
    }
    segments = {
        symbol: _parse_segment(symbol, entries, weights, f"{name}, segments.{symbol}")
        for symbol, entries in document.get("segments", {}).items()
    }
    if not segments:
        raise _make_error(name, 'defines no segments; add a [segments] table, or base = "tada"')

    def split_symbols(text: Any, key: str) -> tuple[str, ...]:
        """Split a sequence of defined segments at spaces."""
        symbols = tuple(_check_type(text, str, f"{name}, {key}").split())
        if not symbols or not segments.keys() >= set(symbols):
            raise _make_error(f"{name}, {key}", f"{text!r} must consist of keys of [segments]")
        return symbols

    diphthongs = {}
    for symbol, text in document.get("diphthongs", {}).items():
        diphthongs[symbol] = parts = split_symbols(text, f"diphthongs.{symbol}")
        if ["v" in segments[part] for part in parts] not in ([True], [True, False]):
            raise _make_error(
                f"{name}, diphthongs.{symbol}", f"must be a vowel and a consonant, got {text!r}"
            )
    for alias, symbol in document.get("aliases", {}).items():
        if symbol not in [*segments, *diphthongs]:
            raise _make_error(f"{name}, aliases.{alias}", f"{symbol!r} is not a defined segment")
    deletions = []
    for index, rule in enumerate(document.get("deletions", [])):
        key = f"deletions[{index}]"
        _check_table(rule, _DELETION_TYPES, f"{name}, {key}", ("part", "contexts", "segment"))
        deletions += [
            _parse_deletion(rule, split_symbols(text, key), f"{name}, {key}")
            for text in rule["contexts"]
        ]
    offset_keys = (document["coupling"], _ACTIVATION_OFFSET_KEYS)
    for section, keys in zip(_OFFSET_TABLES, offset_keys, strict=True):
        _check_table(document.get(section, {}), dict.fromkeys(segments, dict), f"{name}, {section}")
        for symbol, offsets in document.get(section, {}).items():
            _check_table(offsets, dict.fromkeys(keys, float), f"{name}, {section}.{symbol}")
    # Without a list of onsets, any single consonant is one.
    onsets = document.get("onsets", list(segments))
    return Inventory(
        name=name,
        segments=segments,
        onsets=frozenset(split_symbols(text, "onsets") for text in onsets),
        deletions=tuple(deletions),
        aliases=document.get("aliases", {}),
        diphthongs=diphthongs,
        coupling=document["coupling"],
        activation={
            key: _parse_activation(phases, f"{name}, activation.{key}")
            for key, phases in document["activation"].items()
        },
        coupling_offsets=document.get("coupling_offsets", {}),
        activation_offsets=document.get("activation_offsets", {}),
    )


def _parse_weights(table: Any, location: str) -> dict[str, float]:
    """Validate articulator weights, and normalize their names."""
    return {
        normalize_variable_name(articulator): _check_type(weight, float, location)
        for articulator, weight in _check_type(table, dict, location).items()
    }


def _parse_activation(phases: list[Any], location: str) -> tuple[float, ...]:
    """Validate the three phases of an activation."""
    values = [_check_type(phase, float, location) for phase in phases]
    if len(values) != 3 or values != sorted(values) or values[0] < 0:
        raise _make_error(location, f"must be 3 non-decreasing phases from 0 degrees, got {phases}")
    return tuple(values)


def _parse_deletion(rule: dict[str, Any], context: tuple[str, ...], location: str) -> Deletion:
    """Validate a deletion rule for one of its contexts."""
    choices = {"part": ("onset", "coda"), "segment": range(len(context)), "kind": _CONSONANT_KINDS}
    for key, allowed in choices.items():
        if key in rule and rule[key] not in allowed:
            raise _make_error(
                location, f"{key} must be one of {', '.join(map(str, allowed))}, got {rule[key]!r}"
            )
    task = normalize_variable_name(rule["task"]) if "task" in rule else None
    return Deletion(rule["part"], context, rule["segment"], rule.get("kind"), task)


def _parse_segment(
    symbol: str, entries: Any, default_weights: Mapping[str, dict[str, float]], location: str
) -> SegmentGestures:
    """Group the gestures of one segment by oscillator kind."""
    if symbol.split() != [symbol] or set(symbol) & set("()-_#,/"):
        raise _make_error(location, "a symbol must contain no space and none of ()-_#,/; rename it")
    kinds: dict[str, tuple[GestureTemplate, ...]] = {}
    for index, entry in enumerate(_check_type(entries, list, location)):
        source = f"{location}[{index}]"
        _check_table(entry, _GESTURE_TYPES, source, ("kind", "task", "target"))
        fields = dict(entry)
        kind = fields.pop("kind")
        weights = default_weights.get(normalize_variable_name(entry["task"]), {})
        fields["weights"] = weights | _parse_weights(entry.get("weights", {}), source) or None
        kinds[kind] = (*kinds.get(kind, ()), GestureTemplate(**fields, source=source))
    allowed = _VOWEL_KINDS if "v" in kinds else _CONSONANT_KINDS
    if not kinds or kinds.keys() - allowed or len(kinds.keys() & PRIMARY_KINDS) > 1:
        raise _make_error(
            location,
            f"has the kinds {list(kinds)}; a vowel has v and any of v_rnd, h and n, and a "
            "consonant has at most one of clo, crt and nar and any of voc, rel, h and n",
        )
    return kinds
