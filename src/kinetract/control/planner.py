"""The planner: from text or phones, through syllables and a coupling graph, to a score."""

import itertools
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ..data.errors import InputError
from .coupling import Coupling, CouplingGraph, Oscillator
from .dictionary import transcribe_text
from .inventory import PRIMARY_KINDS, Inventory, load_inventory
from .score import Score
from .syllables import Syllable, parse_phones, syllabify_word

_MAX_CHARACTER_COUNT = 50_000  # more than any score of the maximum duration needs


def plan_score(
    text: str | None = None,
    phones: str | Iterable[str] | None = None,
    *,
    word_coupling: Literal["consonant", "vowel"] = "consonant",
    speech_rate: float = 1.0,
    inventory: str | Path | Inventory = "tada",
) -> Score:
    """Plan the gestural score of an utterance with coupled oscillators, as TADA does.

    Parameters
    ----------
    text : str, optional
        English text. Letter case and punctuation are ignored.
    phones : str or iterable of str, optional
        ARPAbet, in place of `text`, with ``#`` between words. A word is a list of phones, such as
        ``S P IH1 N``, or of bracketed syllables, such as ``(S P-IH1_N)``. Stress has no effect.
        IY, EY, UW and OW are steady vowels here; for English, type their glide, as in ``IY Y``.
    word_coupling : {"consonant", "vowel"}, default "consonant"
        "consonant" couples words through the consonants at their boundary, as TADA's settings
        declare. "vowel" couples their vowels, as the TADA program does.
    speech_rate : float, default 1.0
        Factor on the oscillators' frequencies, from 0.2 to 5; 2 halves all durations.
    inventory : str, Path or Inventory, default "tada"
        The gestures and phases: a built-in name or a TOML file.

    Returns
    -------
    Score
        The gestures, with times in multiples of 10 ms. Its `graph` is the `CouplingGraph`.

    Examples
    --------
    >>> from kinetract.control import plan_score
    >>> plan_score("spin")
    Score(18 gestures over 0.41 s)
    >>> plan_score(phones="(S P-IH1_N)").graph
    CouplingGraph(9 oscillators, 9 couplings)
    """
    if (text is None) == (phones is None):
        raise InputError("pass either `text` or `phones`", parameter="text", value=text)
    if word_coupling not in ("consonant", "vowel"):
        raise InputError(
            f"`word_coupling` must be consonant or vowel, got {word_coupling!r}",
            parameter="word_coupling",
            value=word_coupling,
        )
    parameter, source = ("phones", phones) if text is None else ("text", text)
    utterance = source if isinstance(source, str) else " ".join(source or ())
    if len(utterance) > _MAX_CHARACTER_COUNT:
        raise InputError(
            f"`{parameter}` must have at most {_MAX_CHARACTER_COUNT} characters, got "
            f"{len(utterance)}; split it",
            parameter=parameter,
            value=len(utterance),
        )
    inventory = load_inventory(inventory)
    label = textwrap.shorten(utterance, 80, placeholder=" ...")
    if text is None:
        words, name = parse_phones(utterance, inventory), f"/{label.strip('/')}/"
    else:
        words = [
            syllabify_word(word, inventory, add_glides=True) for word in transcribe_text(utterance)
        ]
        name = f'"{label}"'
    builder = _GraphBuilder(inventory)
    for word in words:
        builder.add_word(word, word_coupling)
    graph = CouplingGraph(builder.oscillators, builder.couplings, name=name)
    return graph.to_score(speech_rate=speech_rate)


def score_from_phones(phones: str | Iterable[str]) -> Score:
    """Plan a gestural score from ARPAbet phones, with the defaults of `plan_score`.

    Parameters
    ----------
    phones : str or iterable of str
        Such as "b aa b". Case and stress digits are ignored.

    Returns
    -------
    Score
        The result of ``plan_score(phones=phones)``.

    Examples
    --------
    >>> from kinetract.control import score_from_phones
    >>> score_from_phones("b aa b")
    Score(8 gestures over 0.37 s)
    """
    return plan_score(phones=phones)


class _SyllableNodes(NamedTuple):
    """Names of the oscillators through which a syllable is coupled to its neighbors."""

    vowel: str
    first_onset: str | None
    last_coda: str | None
    last_release: str | None


class _GraphBuilder:
    """Accumulates the oscillators and couplings of successive syllables."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.oscillators: list[Oscillator] = []
        self.couplings: list[Coupling] = []
        self._syllables: list[_SyllableNodes] = []
        self._segments: dict[str, str] = {}  # by oscillator name

    def add_word(self, word: Sequence[Syllable], word_coupling: str) -> None:
        """Append the syllables of a word, and couple each to the previous syllable."""
        for index, syllable in enumerate(word):
            number = len(self._syllables) + 1  # TADA's names count from 1
            self._segments[f"v{number}"] = syllable.nucleus or ""
            self._add_nucleus(syllable.nucleus, number)
            first_onset = self._add_onset(syllable.onset, number)
            nodes = _SyllableNodes(
                f"v{number}", first_onset, *self._add_coda(syllable.coda, number)
            )
            if self._syllables:
                self._join_syllables(self._syllables[-1], nodes, None if index else word_coupling)
            self._syllables.append(nodes)

    def _join_syllables(
        self, left: _SyllableNodes, right: _SyllableNodes, word_coupling: str | None
    ) -> None:
        """Add the edge across a boundary; `word_coupling` is None within a word."""
        coda, onset = left.last_coda, right.first_onset
        if word_coupling == "vowel":
            coda = onset = None
        if word_coupling and left.last_release and onset:
            self._add_edge(left.last_release, onset, "release_onset")
        elif coda and onset:
            self._add_edge(coda, onset, "coda_onset")
        elif onset:
            self._add_edge(left.vowel, onset, "vowel_onset")
        elif coda:
            self._add_edge(coda, right.vowel, "coda_vowel")
        else:
            self._add_edge(left.vowel, right.vowel, "vowel_vowel")

    def _add_edge(self, first: str, second: str, rule: str) -> None:
        """Add an edge with the inventory's phase for `rule`, directed from the earlier node."""
        phase = self.inventory.get_phase(rule, self._segments[first], self._segments[second])
        ends = (first, second) if phase >= 0 else (second, first)
        self.couplings.append(Coupling(*ends, abs(phase)))

    def _add_nucleus(self, symbol: str | None, number: int) -> None:
        """Add a vowel's oscillators. Without a vowel, an empty one carries the couplings."""
        kinds = self.inventory.segments[symbol] if symbol else {"v": ()}
        activation = self.inventory.get_activation(symbol or "", "vowel")
        for kind, gestures in kinds.items():
            name = f"{kind}{number}"
            self.oscillators.append(Oscillator(name, gestures, activation, segment=symbol or ""))
            if kind != "v":
                self.couplings.append(Coupling(name, f"v{number}", 0))

    def _add_consonants(
        self, symbols: Sequence[str], part: str, number: int
    ) -> list[tuple[str, dict[str, str]]]:
        """Add a cluster's oscillators, and the edges to each consonant's rel, h and n.

        Returns, for each consonant, the kind of its main oscillator and the names by kind.
        """
        consonants, position = [], 0
        for symbol, kinds in zip(
            symbols, self.inventory.select_gestures(symbols, part), strict=True
        ):
            if not kinds:
                continue
            # A consonant without an oral constriction, such as HH, is timed by another oscillator.
            main_kind = next(k for k in (*PRIMARY_KINDS, "voc", *kinds) if k in kinds)
            has_leading_voc = part == "coda" and "voc" in kinds and main_kind != "voc"
            position += 1 + has_leading_voc
            names = {
                kind: f"{part[:3]}{position - (has_leading_voc and kind == 'voc')}_{kind}{number}"
                for kind in kinds
            }
            self._segments |= dict.fromkeys(names.values(), symbol)
            for kind, name in names.items():
                activation = self.inventory.get_activation(symbol, f"{part}_{kind}", kind, part)
                self.oscillators.append(Oscillator(name, kinds[kind], activation, segment=symbol))
                if kind not in (main_kind, "voc"):
                    self._add_edge(names[main_kind], name, f"{part}_{kind}")
            consonants.append((main_kind, names))
        return consonants

    def _add_onset(self, symbols: Sequence[str], number: int) -> str | None:
        """Add an onset, and return the name of its first primary oscillator."""
        consonants = self._add_consonants(symbols, "onset", number)
        for kind, names in consonants:
            self._add_edge(names[kind], f"v{number}", "onset_vowel")
            if "voc" in names and kind != "voc":
                self.couplings.append(Coupling(names["voc"], names[kind], 0))
        for (kind, names), (next_kind, next_names) in itertools.pairwise(consonants):
            if kind in ("clo", "crt") and next_kind in PRIMARY_KINDS:
                self._add_edge(names[kind], next_names[next_kind], "onset_cluster")
            if "voc" in names and next_kind == "nar":
                self.couplings.append(Coupling(names["voc"], next_names["nar"], 0))
        return next((names[kind] for kind, names in consonants if kind in PRIMARY_KINDS), None)

    def _add_coda(self, symbols: Sequence[str], number: int) -> tuple[str | None, str | None]:
        """Add a coda, and return the names of its last main oscillator and its last release."""
        last_name = last_release = None
        for main_kind, names in self._add_consonants(symbols, "coda", number):
            for kind in dict.fromkeys(("voc", main_kind)):
                if kind in names:
                    rule = "coda_cluster" if last_name else "vowel_coda"
                    self._add_edge(last_name or f"v{number}", names[kind], rule)
                    last_name = names[kind]
            last_release = names.get("rel", last_release)
        return last_name, last_release
