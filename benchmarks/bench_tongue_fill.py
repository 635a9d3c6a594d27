"""Filling of gaps in real contours, against a cubic spline."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.geometry.resampling import interpolate_missing_points

from .common import Result
from .tongue_speakers import Speaker, load_dlc11, load_fan42, load_mri, load_qin

TITLE = "Filling gaps in tongue contours"


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_imputation()
    yield benchmark_fan_geometry()


def benchmark_imputation() -> Result:
    rows = []
    sets = {
        "dlc11": load_dlc11(),
        "fan42": load_fan42(),
        "qin-ultrasound": [load_qin()],
        "MRI": [load_mri()],
    }
    for name, speakers in sets.items():
        for region, start in (("root", 0.0), ("middle", 0.5), ("tip", 1.0)):
            ratios = np.array([_score_imputation(speaker, start) for speaker in speakers])
            target = f"at most {0.5 if name == 'dlc11' else 1 if region == 'middle' else 0.6}"
            rows.append(
                (
                    name,
                    region,
                    np.median(ratios[:, 0]),
                    ratios[:, 0].max(),
                    target,
                    *np.median(ratios[:, 1:], axis=0),
                )
            )
    return Result(
        "Tongue contours: imputation of a masked quarter",
        "The RMS error of `fill` with the speaker's own model, relative to a natural cubic spline "
        "with linear extrapolation, on held-out recordings. Both are scored on the points that "
        "`fill` returns, which on a fan excludes rays beyond the tongue.",
        pd.DataFrame(
            rows,
            columns=[
                "data",
                "masked region",
                "median",
                "worst speaker",
                "target",
                "filled (%)",
                "coverage (%)",
            ],
        ),
    )


def benchmark_fan_geometry() -> Result:
    results = []
    for speaker in load_fan42():
        points = speaker.test[::2]
        filled = kt.TongueModel.reference().fill(points, tip="last")
        is_filled = np.isfinite(filled[..., 0]) & np.isnan(points[..., 0])
        # Each ray's line comes from the measured points alone, without the origin that fill uses.
        is_seen = np.isfinite(points[..., 0]).sum(axis=0) > 2
        centers = np.nanmean(points[:, is_seen], axis=0)
        deviations = np.nan_to_num(points[:, is_seen] - centers)
        normals = np.linalg.eigh(np.einsum("npi,npj->pij", deviations, deviations))[1][..., 0]
        distances = np.abs(np.sum((filled[:, is_seen] - centers) * normals, axis=2))
        before, after = _compute_turn_angles(points), _compute_turn_angles(filled)
        results.append(
            (
                np.nanmax(distances),
                is_filled[:, np.isnan(points[..., 0]).all(axis=0)].sum(),
                np.nanquantile(after[np.isnan(before)], 0.95),
                np.nanquantile(before, 0.95),
            )
        )
    names = [
        "largest distance from the ray (mm)",
        "points on rays that never saw the tongue",
        "turn at filled points and their joins, 95th percentile (°)",
        "turn at measured points, 95th percentile (°)",
    ]
    return Result(
        "Real gaps in fan exports",
        "The reference model fills a quarter of the contours of each of the 13 `fan42` speakers.",
        pd.DataFrame(
            {
                "measure": names,
                "median": np.median(results, axis=0),
                "worst speaker": np.max(results, axis=0),
            }
        ),
    )


def _score_imputation(speaker: Speaker, start: float) -> tuple[float, float, float]:
    """Return the error ratio, % filled and % covered; `start` is 0 at the root, 1 at the tip."""
    true_points = speaker.test[np.isfinite(speaker.test[..., 0]).sum(axis=1) >= 8]
    observed = true_points.copy()
    for contour in observed:
        observed_indices = np.flatnonzero(np.isfinite(contour[:, 0]))[
            :: 1 if speaker.tip == "last" else -1
        ]
        count = round(len(observed_indices) / 4)
        contour[observed_indices[int(start * (len(observed_indices) - count)) :][:count]] = np.nan
    filled, std = speaker.fitted_model.fill(observed, return_std=True)
    is_masked = np.isfinite(true_points[..., 0]) & np.isnan(observed[..., 0])
    is_scored = is_masked & np.isfinite(filled[..., 0])
    errors, spline_errors = (
        (estimate - true_points)[is_scored]
        for estimate in (filled, interpolate_missing_points(observed))
    )
    return (
        float(np.linalg.norm(errors) / np.linalg.norm(spline_errors)),
        100 * is_scored.sum() / is_masked.sum(),
        100 * np.mean(np.sum((errors / std[is_scored]) ** 2, axis=1) < 5.991),
    )


def _compute_turn_angles(points: np.ndarray) -> np.ndarray:
    steps = np.diff(points[..., 0] + 1j * points[..., 1], axis=1)
    return np.degrees(np.abs(np.angle(steps[:, 1:] * steps[:, :-1].conj())))
