"""The default grouping of a table's rows."""

import pandas as pd


def find_recording_columns(table: pd.DataFrame) -> list[str]:
    """Find the column that groups rows when the caller names none.

    Parameters
    ----------
    table : DataFrame
        A table of tokens or frames.

    Returns
    -------
    list of str
        The first column named `recording` in any letter case; empty if there is none.
    """
    return [name for name in table.columns if str(name).casefold() == "recording"][:1]
