"""Write the reference tongues of `tongue.FleshModel`, from Serrurier's mean vocal tracts.

Usage: python scripts/extract_tongues.py means.npz
"""

import sys

import numpy as np

from kinetract.geometry.resampling import compute_arc_length
from kinetract.tongue.sensors.anatomy import ANATOMY_FILE

POINT_COUNT = 24
# Fractions of the arc from the apex to the epiglottis. The upper surface, on which sensor distances
# are measured, starts about 2 mm above the apex. The last 8% curves around the vallecula.
SURFACE_RANGE = (0.018, 0.92)


def resample_outline(outline, fractions):
    arc_length = compute_arc_length(outline)
    return np.column_stack(
        [np.interp(fractions * arc_length[-1], arc_length, axis) for axis in outline.T]
    )


def compute_pharynx_width(surface, pharynx):
    """Return the horizontal distance from the most posterior tongue point to the wall."""
    x, y = surface[surface[:, 0].argmin()]
    pharynx = pharynx[np.isfinite(pharynx).all(axis=1)]
    return x - pharynx[np.abs(pharynx[:, 1] - y).argmin(), 0]


def extract_tongues(path):
    with np.load(path) as data:
        landmarks = dict(zip(data["landmark_names"], data["landmark_index"], strict=True))
        points = data["points"]
    fractions = np.linspace(*SURFACE_RANGE, POINT_COUNT)
    surfaces = np.array(
        [
            resample_outline(outline, fractions)
            for outline in points[:, landmarks["TT"] : landmarks["TE"] + 1]
        ]
    )
    pharynxes = points[:, landmarks["PhL"] : landmarks["PhU"] + 1]
    arrays = {
        "surfaces": surfaces,
        # The tongue's attachments: the hyoid bone, and the lower and upper end of the mandible's.
        "attachments": points[:, [landmarks[name] for name in ("THTL", "TJLB", "TJUB")]],
        "pharynx_widths": np.array(
            list(map(compute_pharynx_width, surfaces, pharynxes, strict=True))
        ),
    }
    return {name: array.astype(np.float32) for name, array in arrays.items()}


if __name__ == "__main__":
    np.savez(ANATOMY_FILE, **extract_tongues(sys.argv[1]))
