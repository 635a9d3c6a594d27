"""Conversion of stored contours to millimetres and seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.contours import Contours
from ...data.errors import InputError


@dataclass(frozen=True)
class Calibration:
    """The spatial and temporal scales that a contour file may omit.

    Parameters
    ----------
    scale : float or sequence of float, optional
        Millimetres per stored unit, overall or per axis. Not applied to files in mm.
    image_size : sequence of two floats, optional
        Image width and height in mm, for points stored as fractions of the image.
    rate : float, optional
        Frame rate in Hz, for files that have frame numbers and no times.
    """

    scale: float | Sequence[float] | None = None
    image_size: Sequence[float] | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < np.inf:
            raise InputError(
                f"`rate` must be a positive frame rate in Hz, got {self.rate}",
                parameter="rate",
                value=self.rate,
            )
        if self.scale is not None and not _is_positive_vector(self.scale, (1, 2, 3)):
            raise InputError(
                f"`scale` must be a positive length in mm, or one per axis, got {self.scale}",
                parameter="scale",
                value=self.scale,
            )
        if self.image_size is not None and not _is_positive_vector(self.image_size, (2,)):
            raise InputError(
                f"`image_size` must be a positive width and height in mm, got {self.image_size}",
                parameter="image_size",
                value=self.image_size,
            )

    def reject_unused(self, pieces: Sequence[Contours]) -> None:
        """Raise `InputError` for a parameter that applies to none of `pieces`.

        Parameters
        ----------
        pieces : sequence of Contours
            The stored contours of every file.
        """
        source, units = pieces[0].source, {piece.unit for piece in pieces}
        if self.image_size is not None:
            if "image" not in units:
                raise InputError(
                    f"{source}: `image_size` applies only to points stored as fractions of the "
                    "image (UltraTrace); omit it, or set `scale` for pixels",
                    parameter="image_size",
                    value=self.image_size,
                )
            if self.scale is not None and units <= {"image", "mm"}:
                raise InputError(
                    f"{source}: `image_size` already sets the unit; omit `scale`",
                    parameter="scale",
                    value=self.scale,
                )
        # A scale of 1 agrees with a file in mm, so nothing that was requested is lost.
        if self.scale is not None and units == {"mm"} and np.any(np.asarray(self.scale) != 1):
            raise InputError(
                f"{source}: is already in mm; omit `scale` (got {self.scale})",
                parameter="scale",
                value=self.scale,
            )
        if self.rate is not None and not any(map(_needs_rate, pieces)):
            reason = "has its own times" if "time" in pieces[0].labels else "has no frame numbers"
            raise InputError(
                f"{source}: {reason}; omit `rate` (got {self.rate:g})",
                parameter="rate",
                value=self.rate,
            )

    def apply(self, contours: Contours) -> Contours:
        """Apply the parameters that `contours` lack.

        Parameters
        ----------
        contours : Contours
            The stored contours of one file.

        Returns
        -------
        Contours
            In mm if a scale applies, and with `time` = frame / rate in s if the rate applies.
        """
        if self.rate is not None and _needs_rate(contours):
            frames = pd.to_numeric(contours.labels["frame"], errors="coerce")
            # GetContours numbers the frame at time 0 as 1.
            is_one_based = contours.format == "getcontours" and frames.min() >= 1
            time = (frames - is_one_based) / self.rate
            contours = replace(contours, labels=contours.labels.assign(time=time))
        is_fractional = contours.unit == "image"
        scale = self.image_size if is_fractional and self.image_size is not None else self.scale
        if scale is None or contours.unit == "mm":
            return contours
        factors, axis_count = np.atleast_1d(scale).astype(np.float64), contours.points.shape[2]
        if len(factors) not in (1, axis_count):
            raise InputError(
                f"{contours.source}: `scale` must have 1 or {axis_count} values, got {scale}",
                parameter="scale",
                value=scale,
            )
        if is_fractional and len(factors) == 1:
            raise InputError(
                f"{contours.source}: points are stored as fractions of the image; set "
                "`image_size` to its width and height in mm",
                parameter="image_size",
            )
        parts = {name: outline * factors for name, outline in contours.parts.items()}
        return replace(contours, points=contours.points * factors, parts=parts, unit="mm")


def _is_positive_vector(values: float | Sequence[float], lengths: Sequence[int]) -> bool:
    """Test whether `values` are finite and positive, and their count is in `lengths`."""
    vector = np.atleast_1d(np.asarray(values, dtype=np.float64))
    is_positive = bool((np.isfinite(vector) & (vector > 0)).all())
    return vector.ndim == 1 and len(vector) in lengths and is_positive


def _needs_rate(contours: Contours) -> bool:
    """Test whether `contours` have frame numbers but no times."""
    return "frame" in contours.labels and "time" not in contours.labels
