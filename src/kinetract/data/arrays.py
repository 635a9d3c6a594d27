"""The array type of every public interface, and the search for runs in a mask."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def find_runs(mask: np.ndarray) -> list[list[int]]:
    """Find the runs of consecutive True values.

    Parameters
    ----------
    mask : ndarray of bool, shape (n_frames,)
        The values to search.

    Returns
    -------
    list of [int, int]
        Start and exclusive stop of each run.
    """
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
