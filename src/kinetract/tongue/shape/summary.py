"""One row per contrast of a contour comparison."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.arrays import find_runs


def split_contrasts(table: pd.DataFrame) -> Iterator[tuple[dict[str, object], pd.DataFrame]]:
    """Iterate over the subsets and pairs of conditions of a comparison.

    Parameters
    ----------
    table : DataFrame
        The result of `compare_contours`, or several stacked. Columns before `first` name a subset.

    Yields
    ------
    subset : dict
        The values of those columns.
    rows : DataFrame
        The points of one pair of conditions.
    """
    columns = list(table.columns[: list(table.columns).index("first")])
    for key, rows in table.groupby([*columns, "first", "second"], sort=False):
        yield dict(zip(columns, key, strict=False)), rows


def find_run_endpoints(is_selected: np.ndarray) -> np.ndarray:
    """Find the first and last index of each run of true values.

    Parameters
    ----------
    is_selected : ndarray of bool, shape (n_points,)
        A mask.

    Returns
    -------
    ndarray of int, shape (n_runs, 2)
        The first and last index of each run.
    """
    return np.array(find_runs(is_selected), dtype=np.intp).reshape(-1, 2) - [0, 1]


def summarize_comparison(table: pd.DataFrame) -> pd.DataFrame:
    """Summarize each contrast of a comparison in one row.

    Parameters
    ----------
    table : DataFrame
        The result of `compare_contours`, or several stacked.

    Returns
    -------
    DataFrame
        The subset, `first` and `second`; `p`, the p-value for no difference anywhere; the points
        at which the second condition is significantly further `outward` and `inward`; and the
        `point`, `difference`, `low` and `high` where the band is furthest from 0.
    """
    records = []
    for subset, rows in split_contrasts(table):
        peak = rows.iloc[np.argmax(np.fmax(rows["low"], -rows["high"]).fillna(-np.inf))]
        record = subset | {"first": peak["first"], "second": peak["second"]}
        record["p"] = rows["p_adjusted"].min()
        for name, sign in (("outward", 1), ("inward", -1)):
            runs = find_run_endpoints(
                (rows["significant"] & (sign * rows["difference"] > 0)).to_numpy()
            )
            ranges = (f"{first} to {last}" if last > first else str(first) for first, last in runs)
            record[name] = ", ".join(ranges) or "none"
        records.append(record | dict(peak[["point", "difference", "low", "high"]]))
    return pd.DataFrame(records)
