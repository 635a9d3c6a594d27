"""The result of a registration, and the joint table of its two recordings."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...data.contours import Contours
from ...geometry.transform import Transform, TransformKind
from ...maps.bases import compute_squared_distances
from ..core.estimation import compute_mean_contour
from .inputs import convert_to_recording, diagnose_recording

Basis = Literal["palates", "controls", "shapes", "rays"]
Compare = Literal["points", "curves"]


@dataclass(frozen=True, eq=False)
class Alignment(Transform):
    """The transform estimated by `align`, with its diagnostics.

    Call it on points or contours to apply it. Distances are in the contours' unit.

    Attributes
    ----------
    kind : {"rigid", "similarity", "affine"}
        The family of the transform.
    basis : {"palates", "controls", "shapes", "rays"}
        The data from which it was estimated. "rays" are those of two fans whose contours show no
        probe movement.
    controls : tuple of str
        The control items, if any. A saved file omits them.
    compare : {"points", "curves"}
        Whether contours were matched by point index or as curves.
    by_means : bool
        True if both recordings have the same distribution of shapes, and the last step matched
        their means.
    reverse : bool
        True if the tracked points of the two recordings are in opposite orders.
    displacement : float
        Mean distance by which the transform moves the tongue.
    uncertainty : float
        Standard error of the transformed tongue position, as a mean distance.
    mismatch : float
        RMS distance that remains within the median pair of similar contours.
    overlap : float
        Overlap of the two shape distributions after registration, from 0 to about 1. NaN if a set
        has fewer than 8 shapes.
    used : tuple of two ndarrays of int
        Rows of the moved and of the fixed contours (or palate traces) that were compared.
    unit : {"mm", "px"} or None
        None for plain arrays.
    local_region : tuple of two floats, or None
        A part of the tongue in which the recordings differ, and which therefore did not determine
        the transform: its start and end, from 0 (the fixed recording's first point) to 1.
    local_effect : float
        The largest distance between the registered recordings in `local_region`; 0 without one.
    """

    kind: TransformKind
    basis: Basis
    controls: tuple[str, ...]
    compare: Compare
    by_means: bool
    reverse: bool
    displacement: float
    uncertainty: float
    mismatch: float
    overlap: float
    used: tuple[np.ndarray, np.ndarray]
    unit: str | None
    local_region: tuple[float, float] | None = None
    local_effect: float = 0.0

    def joint_table(self, contours: Contours | ArrayLike, to: Contours | ArrayLike) -> pd.DataFrame:
        """Combine both recordings in one long table, in the fixed recording's coordinates.

        Parameters
        ----------
        contours : Contours or array-like
            The recording to transform.
        to : Contours or array-like
            The fixed recording.

        Returns
        -------
        DataFrame
            One row per point: `to` unchanged, followed by the transformed `contours`. The columns
            `role` ("fixed" or "moved") and `source` identify the recording; `excluded` and
            `problem` mark the mistracked contours, which `align` ignores, and give the reason.
        """
        recorded = convert_to_recording(contours, "contours", filled=True)
        moved, fixed = self(recorded), convert_to_recording(to, "to", filled=True)
        has_filled_mask = moved.filled is not None or fixed.filled is not None
        # The table stores this metadata once, for both recordings.
        metadata: dict[str, Any] = {
            "unit": self.unit,
            "y_up": fixed.y_up,
            "tip": fixed.tip if fixed.tip == moved.tip else None,
            "corresponding": _have_corresponding_points(moved, fixed),
        }
        tables = []
        for role, recording, original in (("fixed", fixed, fixed), ("moved", moved, recorded)):
            names = {"role": role, "source": recording.source}
            columns = {
                key: np.full(len(recording), name, dtype=object) for key, name in names.items()
            }
            problems = diagnose_recording(original)
            columns |= {"excluded": problems != "", "problem": problems}
            if has_filled_mask and recording.filled is None:
                recording = replace(recording, filled=np.zeros_like(recording.present))
            tables.append(replace(recording, **metadata).to_frame(**columns))
        tables[1]["contour"] += len(fixed)
        return pd.concat(tables, ignore_index=True)

    def describe(self) -> list[str]:
        """Describe the transform and its diagnostics.

        Returns
        -------
        list of str
            One sentence per item.
        """
        unit = f" {self.unit or 'units'}"
        basis_text = {
            "palates": "palate traces",
            "controls": f"the control items {', '.join(self.controls)}".rstrip(),
            "shapes": "the shapes common to both recordings",
            "rays": "the rays of the two fans",
        }[self.basis]
        steps = ["reflect y"] * self.mirrored + [f"rotate by {self.angle:.2f}° about the origin"]
        steps += [f"scale by {self.scale:.4f}"] * (self.kind == "similarity")
        if self.kind == "affine" or len(self.offset) == 3:
            steps = [f"multiply by {self.matrix.round(4).tolist()}"]
        translation = ", ".join(f"{value:.2f}" for value in self.offset)
        overlap_text = "" if np.isnan(self.overlap) else f"; the overlap is {self.overlap:.2f}"
        lines = [
            f"Aligned on {basis_text}, comparing the {self.compare} of {len(self.used[0]):,} "
            f"moved and {len(self.used[1]):,} fixed "
            f"contours{' in opposite orders' * self.reverse}.",
            f"The {self.kind} transform: {', '.join(steps)}, then translate by "
            f"({translation}){unit}.",
            f"It moves the tongue by {self.displacement:.2f}{unit} on average, with a standard "
            f"error of {self.uncertainty:.2f}{unit}.",
            f"Paired contours then lie {self.mismatch:.2f}{unit} apart{overlap_text}.",
        ]
        if self.basis == "rays":
            lines.append(
                "The contours show no movement of the probe, so only the axes were matched. A "
                "movement of up to twice the standard error would go undetected."
            )
        if self.local_region is not None:
            start, end = self.local_region
            lines.append(
                f"The recordings differ by up to {self.local_effect:.1f}{unit} from {start:.0%} to "
                f"{end:.0%} of the tongue, counted from the fixed recording's first point. The "
                "transform was estimated from the rest, so this difference remains."
            )
        return lines


def _have_corresponding_points(moved: Contours, fixed: Contours) -> bool:
    """Return whether an index denotes the same location in both; fan lines move with the probe."""
    point_count = fixed.points.shape[1]
    if not (moved.corresponding and fixed.corresponding and moved.points.shape[1] == point_count):
        return False
    means = compute_mean_contour(moved.points), compute_mean_contour(fixed.points)
    nearest_indices = compute_squared_distances(*means).argmin(axis=1)
    return bool(np.median(abs(nearest_indices - np.arange(point_count))) <= 0.03 * point_count)
