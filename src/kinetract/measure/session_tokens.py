"""The token rows of many recordings, built in one pass."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from .tokens import NO_LABEL, Tiers, build_token_rows, find_word_indices


def build_session_token_rows(
    recordings: Mapping[str, tuple[Tiers, str]], *, word_indices: bool = False
) -> pd.DataFrame:
    """Build one row for each token of each recording, except pauses.

    The tiers are joined on one time axis, because a table per sentence would cost more than the
    gesture analysis itself.

    Parameters
    ----------
    recordings : mapping of str to (tiers, str)
        By recording name, its intervals by tier name, and the tier that defines the tokens.
    word_indices : bool, default False
        Whether to add `word_index`, which is equal for a recording's tokens in the same word.

    Returns
    -------
    DataFrame
        `recording`, and the columns of `build_token_rows` except `at` and `time`.
    """
    groups = groupby(recordings.items(), key=lambda item: (tuple(item[1][0]), item[1][1]))
    tables = [
        _build_rows({name: tiers for name, (tiers, _) in items}, tier)
        for (_, tier), items in groups
    ]
    rows = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    return rows if word_indices else rows.drop(columns="word_index")


def _build_rows(recordings: Mapping[str, Tiers], tier: str) -> pd.DataFrame:
    """Return the token rows of recordings that have the same tier names."""
    names, all_tiers = np.array(list(recordings), dtype=object), list(recordings.values())
    joined = {
        name: pd.concat([tiers[name] for tiers in all_tiers], ignore_index=True)
        .assign(recording=np.arange(len(names)).repeat([len(tiers[name]) for tiers in all_tiers]))
        .sort_values(["recording", "start"], kind="stable", ignore_index=True)
        for name in all_tiers[0]
    }
    times = np.concatenate([table[["start", "end"]].to_numpy(float) for table in joined.values()])
    spacing = 2 * np.nanmax(np.abs(times), initial=0) + 1
    shifted = {
        name: table.assign(
            start=table["start"] + spacing * table["recording"],
            end=table["end"] + spacing * table["recording"],
        )
        for name, table in joined.items()
    }
    rows = build_token_rows(shifted, tier, fractions=[0.5], only=())
    rows["word_index"] = find_word_indices(rows, shifted, tier)
    rows = rows.drop(columns=["at", "time"])
    groups = joined[tier].groupby("recording")
    source = joined[tier].assign(
        token=groups.cumcount(), remaining=groups.cumcount(ascending=False)
    )
    source = source.iloc[rows["token"].to_numpy()].reset_index(drop=True)
    rows.insert(0, "recording", pd.array(names[source["recording"].to_numpy()], dtype="str"))
    return rows.assign(
        token=source["token"],
        previous=rows["previous"].mask(source["token"] == 0, NO_LABEL),
        next=rows["next"].mask(source["remaining"] == 0, NO_LABEL),
        start=source["start"],
        end=source["end"],
        duration=source["end"] - source["start"],
    )
