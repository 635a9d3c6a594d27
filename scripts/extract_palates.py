"""Write the reference palates of `measure.estimate_palate`, from Serrurier's mean vocal tracts.

Usage: python scripts/extract_palates.py means.npz
"""

import sys
from pathlib import Path

import numpy as np

OUTPUT = Path(__file__).parents[1] / "src/kinetract/tongue/core/reference/palates.npy"
# Further back, the velum descends, at a position that varies with the speaker and the sound.
X_GRID = np.arange(-60.0, 0.5)


def extract_palates(path):
    with np.load(path) as data:
        landmarks = dict(zip(data["landmark_names"], data["landmark_index"], strict=True))
        outlines = data["points"][:, landmarks["PUT"] : landmarks["PVT"]]
    columns = [X_GRID]
    for outline in outlines:
        outline = outline[np.isfinite(outline).all(axis=1)]
        outline = outline[outline[:, 0] <= np.minimum.accumulate(outline[:, 0])]
        columns.append(np.interp(X_GRID, *outline[::-1].T))
    return np.column_stack(columns).astype(np.float32)


if __name__ == "__main__":
    np.save(OUTPUT, extract_palates(sys.argv[1]))
