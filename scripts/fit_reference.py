"""Fit the built-in reference model, from Stefano Coretta's CC BY 4.0 contours alone.

    python scripts/fit_reference.py DIRECTORY

DIRECTORY holds `dlc11.npz` and `fan42.npz`, each with `points` (n, P, 2; mm, root first), `speaker`
and `suspect` (gross tracking failures). The second also has `group`, one for each coordinate frame.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetract.data.archive import write_archive
from kinetract.geometry.resampling import compute_arc_length, compute_spline_weights
from kinetract.geometry.transform import fit_transform
from kinetract.tongue.core.estimation import estimate_gaussian, get_observed_mask
from kinetract.tongue.core.gaussian import Gaussian, compute_smooth_covariance
from kinetract.tongue.core.population import REFERENCE_FILE, Population
from kinetract.tongue.core.screening import detect_outliers

N_FAN_POINTS = 15
CREDIT = (
    "Fitted to ultrasound contours by Stefano Coretta (stefanocoretta/coretta2018itapol), "
    "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/)"
)


def read_speakers(directory: Path) -> tuple[dict[str, Gaussian], dict[str, Gaussian]]:
    """Estimate each speaker's contour distribution.

    Parameters
    ----------
    directory : Path
        Directory containing dlc11.npz and fan42.npz.

    Returns
    -------
    flesh, fans : dict of str to Gaussian
        By speaker: for tracked flesh points, and for the segment visible in a fan.
    """
    flesh, fans = {}, {}
    data = dict(np.load(directory / "dlc11.npz"))
    for speaker in np.unique(data["speaker"]):
        points = data["points"][(data["speaker"] == speaker) & ~data["suspect"]].astype(float)
        flesh[str(speaker)] = estimate_gaussian(points)
    data = dict(np.load(directory / "fan42.npz"))
    for speaker in np.unique(data["speaker"]):
        rows = (data["speaker"] == speaker) & ~data["suspect"]
        points = data["points"][rows & (data["group"] == data["group"][rows][0])].astype(float)
        fans[str(speaker)] = _estimate_arc_gaussian(points[~detect_outliers(points)])
    return flesh, fans


def fit_population(
    flesh: dict[str, Gaussian], fans: dict[str, Gaussian], *, excluded_speaker: str | None = None
) -> Population:
    """Pool speakers into a population.

    Parameters
    ----------
    flesh, fans : dict of str to Gaussian
        The result of `read_speakers`.
    excluded_speaker : str, optional
        Speaker to omit, for leave-one-speaker-out evaluation.

    Returns
    -------
    Population
        The flesh-point population, with the fan population attached.
    """
    flesh_population, fan_population = (
        _pool_speakers(
            [gaussian for name, gaussian in speakers.items() if name != excluded_speaker]
        )
        for speakers in (flesh, fans)
    )
    return replace(flesh_population, fan=fan_population)


def _estimate_arc_gaussian(points: np.ndarray) -> Gaussian:
    """Estimate a Gaussian at equal arc-length steps over the longest run of common rays."""
    (frequent_indices,) = np.nonzero(get_observed_mask(points).mean(axis=0) > 0.5)
    points = points[
        :,
        max(np.split(frequent_indices, np.flatnonzero(np.diff(frequent_indices) > 1) + 1), key=len),
    ]
    gaussian = estimate_gaussian(points[get_observed_mask(points).sum(axis=1) > 2])
    arc_length = compute_arc_length(gaussian.mean)
    return gaussian.marginalize(
        compute_spline_weights(arc_length, np.linspace(0, arc_length[-1], N_FAN_POINTS))
    )


def _pool_speakers(speakers: list[Gaussian]) -> Population:
    """Register the speakers by similarity transforms and pool their means and covariances."""
    mean = np.mean([speaker.mean - speaker.mean.mean(axis=0) for speaker in speakers], axis=0)
    transforms = [
        fit_transform(mean, speaker.mean, kind="similarity").inverse() for speaker in speakers
    ]
    aligned = [
        speaker.apply_transform(m.matrix, m.offset)
        for speaker, m in zip(speakers, transforms, strict=True)
    ]
    means = np.array([speaker.mean.ravel() for speaker in aligned])
    # A dozen speakers do not span all between-speaker variation, so add smooth and white noise.
    added_covariance = 0.5 * compute_smooth_covariance(
        np.linspace(0, 1, len(mean)), 2
    ) + 0.1 * np.eye(mean.size)
    return Population(
        mean=means.mean(axis=0).reshape(mean.shape),
        within_covariance=np.mean([speaker.covariance for speaker in aligned], axis=0),
        between_covariance=1.5 * np.cov(means.T) + added_covariance,
        log_size_std=float(np.std([np.log(transform.scale) for transform in transforms], ddof=1)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    population = fit_population(*read_speakers(parser.parse_args().directory))
    write_archive(REFERENCE_FILE, population, {"credit": CREDIT})
    print(f"Wrote {REFERENCE_FILE.name}, {REFERENCE_FILE.stat().st_size:,} bytes")
