"""Conversion of annotation tiers to table rows with labels, context and measurement times."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from .phones import flag_vowels

Tiers = Mapping[str, pd.DataFrame]

# The label of an unlabelled interval. An empty cell would be read as a missing value.
NO_LABEL = "#"
_PAUSE_LABELS = {"", NO_LABEL, "sp", "sil", "pau", "h#", "<p:>", "<sil>", "<eps>"}
_PHONE_TIER_PATTERN, _WORD_TIER_PATTERN = r"phon|segment|^(seg|mau)$", r"word|^ort(-mau)?$"
_TIER_KIND_PATTERN = re.compile(r"phon[a-z]*|seg[a-z]*|words?|^ort|mau$|[\W_]", re.I)
_ADJACENCY_TOLERANCE_SECONDS = 0.001


def select_tier(tiers: Tiers, name: str | None, source: str) -> str:
    """Select the tier that defines the tokens.

    Parameters
    ----------
    tiers : mapping of str to DataFrame
        Intervals (`start`, `end`, `label`) by tier name.
    name : str or None
        The requested tier, in any letter case. None selects the phone tier, or the only tier.
    source : str
        File name for error messages.

    Returns
    -------
    str
        A key of `tiers`.
    """
    if name is not None:
        matches = [name] if name in tiers else [n for n in tiers if n.casefold() == name.casefold()]
    else:
        matches = _match_tier_names(tiers, _PHONE_TIER_PATTERN) or list(tiers)
    if len(matches) != 1:
        reason = "has several tiers" if name is None else f"has no tier {name!r}"
        raise InputError(
            f"{source}: {reason}; set `tier` to one of {', '.join(tiers)}",
            parameter="tier",
            value=name,
        )
    return matches[0]


def match_requested_labels(
    labels: pd.Series, only: Sequence[str], inventory: Collection[str] = ()
) -> np.ndarray:
    """Test which labels match the requested patterns.

    Parameters
    ----------
    labels : Series of str
        The labels to test.
    only : sequence of str
        Patterns, in which ``*`` matches any text and "vowels" matches the vowels of ARPAbet,
        MOCHA-TIMIT, SAMPA and IPA. If empty, all labels match. Pauses match only when listed
        literally.
    inventory : collection of str, optional
        The speaker's other labels, as further evidence of the alphabet.

    Returns
    -------
    ndarray of bool, shape (n_labels,)
        True for matching labels.
    """
    patterns = [
        re.escape(_decompose_unicode(item)).replace(r"\*", ".*") + "$"
        for item in only
        if item != "vowels"
    ]
    label_pattern = re.compile("|".join(patterns) or ("(?!)" if only else ""))
    codes, names = labels.factorize()
    vowel_flags = flag_vowels([*names, *inventory]) if "vowels" in only else [False] * len(names)
    is_requested = [
        name in only
        or (
            name.casefold() not in _PAUSE_LABELS
            and (is_vowel or bool(label_pattern.match(_decompose_unicode(name))))
        )
        for name, is_vowel in zip(names, vowel_flags, strict=False)
    ]
    return np.array(is_requested, dtype=bool)[codes]


def build_token_rows(
    tiers: Tiers,
    tier: str,
    *,
    fractions: Sequence[float],
    only: Sequence[str],
    inventory: Collection[str] = (),
) -> pd.DataFrame:
    """Build one row for each requested token and measurement point.

    Parameters
    ----------
    tiers : mapping of str to DataFrame
        Intervals by tier name.
    tier : str
        The tier that defines the tokens.
    fractions : sequence of float
        Measurement points, as fractions of the token duration.
    only, inventory
        As in `match_requested_labels`.

    Returns
    -------
    DataFrame
        Each token's label, context and interval, with `at` and `time` (seconds).
    """
    tokens = _add_context_columns(tiers[tier])
    tokens = tokens[match_requested_labels(tokens["label"], only, inventory)]
    rows = tokens.iloc[np.repeat(np.arange(len(tokens)), len(fractions))].reset_index(drop=True)
    rows["at"] = np.tile(np.asarray(fractions, dtype=np.float64), len(tokens))
    rows["time"] = rows["start"] + rows["at"] * rows["duration"]
    return _add_word_column(rows, tiers, tier)


def build_frame_rows(tiers: Tiers, tier: str, times: Array) -> pd.DataFrame:
    """Build one row for each frame, with the interval that contains it.

    Parameters
    ----------
    tiers : mapping of str to DataFrame
        Intervals by tier name.
    tier : str
        The tier that defines the tokens.
    times : ndarray of shape (n_frames,)
        Frame times in seconds.

    Returns
    -------
    DataFrame
        The same columns as `build_token_rows`.
    """
    tokens = _add_context_columns(tiers[tier])
    rows = tokens.reindex(_find_interval_indices(tokens, times)).reset_index(drop=True)
    rows = rows.fillna(dict.fromkeys(("label", "previous", "next"), NO_LABEL))
    rows["at"] = (times - rows["start"]) / rows["duration"]
    return _add_word_column(rows.assign(time=times), tiers, tier)


def find_word_indices(rows: pd.DataFrame, tiers: Tiers, tier: str) -> np.ndarray:
    """Identify the word of each token, which its label cannot do if a word is repeated.

    Parameters
    ----------
    rows : DataFrame
        The result of `build_token_rows`.
    tiers, tier
        As in `build_token_rows`.

    Returns
    -------
    ndarray of int, shape (n_rows,)
        The index of the word at the token's midpoint, in time order; -1 if there is none.
    """
    if (word_tier := _find_word_tier(tiers, tier)) is None:
        return np.full(len(rows), -1)
    midpoints = ((rows["start"] + rows["end"]) / 2).fillna(rows["time"]).to_numpy()
    return _find_interval_indices(tiers[word_tier].sort_values("start", kind="stable"), midpoints)


def _add_context_columns(tier: pd.DataFrame) -> pd.DataFrame:
    """Return the sorted intervals with their index, duration and adjacent labels."""
    tier = tier.sort_values("start", kind="stable")
    start, end = (tier[side].to_numpy(dtype=np.float64) for side in ("start", "end"))
    labels = np.array([_normalize_label(label) for label in tier["label"]], dtype=object)
    previous_labels, next_labels = np.full((2, len(labels)), NO_LABEL, dtype=object)
    is_adjacent = (start[1:] - end[:-1] < _ADJACENCY_TOLERANCE_SECONDS) | (start == end).all()
    previous_labels[1:][is_adjacent] = labels[:-1][is_adjacent]
    next_labels[:-1][is_adjacent] = labels[1:][is_adjacent]
    label_columns = {"label": labels, "previous": previous_labels, "next": next_labels}
    return pd.DataFrame(
        {"token": np.arange(len(labels))}
        | {name: pd.array(values, dtype="str") for name, values in label_columns.items()}
        | {"start": start, "end": end, "duration": end - start}
    )


def _add_word_column(rows: pd.DataFrame, tiers: Tiers, tier: str) -> pd.DataFrame:
    """Insert the word at each token's midpoint, if `tier` has a word tier."""
    if (word_tier := _find_word_tier(tiers, tier)) is not None:
        words = tiers[word_tier].sort_values("start", kind="stable")
        labels = np.array([*map(_normalize_label, words["label"]), NO_LABEL], dtype=object)
        rows.insert(4, "word", pd.array(labels[find_word_indices(rows, tiers, tier)], dtype="str"))
    return rows


def _find_word_tier(tiers: Tiers, tier: str) -> str | None:
    """Return the only word tier of the speaker of `tier`, as "S2 - words" for "S2 - phones"."""
    speakers = {name: _TIER_KIND_PATTERN.sub("", name).casefold() for name in tiers}
    word_tiers = _match_tier_names(tiers, _WORD_TIER_PATTERN)
    phone_speakers = {speakers[name] for name in _match_tier_names(tiers, _PHONE_TIER_PATTERN)}
    matches = [name for name in word_tiers if speakers[name] == speakers[tier]]
    if not matches:
        is_dialogue = len(phone_speakers) > 1
        matches = [
            name
            for name in word_tiers
            if not (is_dialogue and speakers[name] in phone_speakers - {""})
        ]
    return matches[0] if len(matches) == 1 and matches != [tier] else None


def _find_interval_indices(tier: pd.DataFrame, times: Array) -> np.ndarray:
    """Return the index of the last interval that contains each time, or -1."""
    rows = np.searchsorted(tier["start"].to_numpy(dtype=np.float64), times, side="right") - 1
    ends = np.append(tier["end"].to_numpy(dtype=np.float64), -np.inf)
    is_covered = times < np.append(np.fmax.accumulate(ends[:-1]), -np.inf)[rows]
    # After the end of a nested interval, the enclosing one applies again.
    while (is_past_end := is_covered & ~(times < ends[rows])).any():
        rows -= is_past_end
    return np.where(is_covered, rows, -1)


def _match_tier_names(tiers: Tiers, pattern: str) -> list[str]:
    """Return the tier names that match `pattern`, ignoring case."""
    return [name for name in tiers if re.search(pattern, name, re.I)]


def _normalize_label(label: str) -> str:
    """Normalize whitespace and Unicode composition, so that identical-looking labels are equal."""
    return unicodedata.normalize("NFC", " ".join(label.split())) or NO_LABEL


def _decompose_unicode(label: str) -> str:
    """Separate base characters from diacritics (NFD)."""
    return unicodedata.normalize("NFD", label)
