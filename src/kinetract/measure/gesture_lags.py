"""Relative timing of gestures: lags and overlap of adjacent tokens, and the C-centre."""

import numpy as np
import pandas as pd

LAG_COLUMNS = ("onset_lag", "maxc_lag", "plateau_lag", "overlap")
CLUSTER_COLUMNS = ("cluster_size", "c_center", "left_edge_lag", "c_center_lag", "right_edge_lag")
_ADJACENCY_TOLERANCE_SECONDS = 0.001


def compute_gesture_lags(tokens: pd.DataFrame) -> pd.DataFrame:
    """Compute the timing of each gesture relative to its neighbours.

    Parameters
    ----------
    tokens : DataFrame
        Every token except pauses, in time order within each `recording`. The columns are `start`,
        `end`, `signal`, `is_consonant`, `is_vowel`, `word_index` and the landmarks in seconds.

    Returns
    -------
    DataFrame
        `shared`, the `LAG_COLUMNS` and the `CLUSTER_COLUMNS`, with the index of `tokens`. The page
        "Gestures" of the manual defines them.
    """
    following = tokens.shift(-1)
    has_next = (following["recording"] == tokens["recording"]) & (
        following["start"] - tokens["end"] < _ADJACENCY_TOLERANCE_SECONDS
    )
    has_previous = has_next.shift(1, fill_value=False)
    # A velocity peak identifies a gesture; one of the two may be truncated.
    gesture_keys = tokens[["recording", "signal"]].assign(
        peak=tokens["PVEL"].fillna(tokens["PVEL2"])
    )
    is_shared = gesture_keys.duplicated(keep=False) & gesture_keys["peak"].notna()
    shares_next = (gesture_keys == gesture_keys.shift(-1)).all(axis=1)

    first_onset = np.minimum(tokens["GONS"], following["GONS"])
    last_onset = np.maximum(tokens["GONS"], following["GONS"])
    first_offset = np.minimum(tokens["GOFFS"], following["GOFFS"])
    last_offset = np.maximum(tokens["GOFFS"], following["GOFFS"])
    lags = pd.DataFrame(
        {
            "onset_lag": following["GONS"] - tokens["GONS"],
            "maxc_lag": following["MAXC"] - tokens["MAXC"],
            "plateau_lag": following["NONS"] - tokens["NOFFS"],
            "overlap": (first_offset - last_onset) / (last_offset - first_onset),
        }
    ).where(has_next & ~shares_next, axis=0)

    is_consonant = tokens["is_consonant"]
    continues_cluster = has_previous & is_consonant & is_consonant.shift(1, fill_value=False)
    continues_cluster &= tokens["word_index"].diff() == 0
    cluster_ids = (~continues_cluster).cumsum()
    midpoints = (tokens["NONS"] + tokens["NOFFS"]) / 2
    # A gesture counts once in its cluster, even around another one, as the tip's in /sps/.
    is_repeat = gesture_keys.assign(cluster=cluster_ids).duplicated()
    c_center = midpoints.mask(is_repeat).groupby(cluster_ids).transform("mean")
    c_center = c_center.mask(midpoints.isna().groupby(cluster_ids).transform("any"))
    # The anchor is the target attainment of the consonant after the following vowel.
    has_anchor = (
        has_next
        & has_next.shift(-1, fill_value=False)
        & tokens["is_vowel"].shift(-1, fill_value=False)
        & is_consonant.shift(-2, fill_value=False)
        & ~(gesture_keys == gesture_keys.shift(-2)).all(axis=1)
    )
    anchors = tokens["NONS"].shift(-2).where(has_anchor)
    anchors = anchors.groupby(cluster_ids).transform("last", skipna=False)
    edges = midpoints.groupby(cluster_ids)
    clusters = pd.DataFrame(
        {
            "cluster_size": edges.transform("size").astype("Int64"),
            "c_center": c_center,
            "left_edge_lag": anchors - edges.transform("first", skipna=False),
            "c_center_lag": anchors - c_center,
            "right_edge_lag": anchors - edges.transform("last", skipna=False),
        }
    ).where(is_consonant, axis=0)
    return pd.concat([is_shared.rename("shared"), lags, clusters], axis=1)
