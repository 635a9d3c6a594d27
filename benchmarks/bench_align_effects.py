"""Preservation of local effects by the default alignment, and the calibration of its error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.geometry.resampling import compute_arc_length
from kinetract.geometry.transform import Transform
from kinetract.tongue.core.fan import Fan, detect_fan
from kinetract.tongue.registration.uncertainty import compute_mean_displacement

from .bench_align import (
    TRANSFORM,
    _load_speakers,
    _split_alternate_recordings,
    _split_alternate_repetitions,
    _split_exports,
)
from .common import Result

TITLE = "Alignment with local effects"
EFFECT_MM, TARGET_MM = 3.0, 2.3
# Standard deviations of a simulated probe refit: degrees, and mm along each axis.
REFIT_STD = (2.5, 2.5, 2.5)
# The direction of each effect, and its weight at each position from root (0) to tip (1).
EFFECTS = {
    "root advanced, abrupt": ([1, 0], lambda position: 1.0 * (position < 0.31)),
    "root advanced, tapered": ([1, 0], lambda position: np.interp(position, [0.1, 0.5], [1, 0])),
    "tip raised": ([0, 1], lambda position: np.interp(position, [0.6, 0.9], [0, 1])),
    "dorsum raised": ([0, 1], lambda position: np.exp(-0.5 * ((position - 0.5) / 0.12) ** 2)),
}


def run_benchmarks() -> Iterator[Result]:
    dlc, fan = _load_speakers("dlc11"), _load_speakers("fan42")
    yield _benchmark_local_effects(dlc, fan)
    yield _benchmark_valid_pairs(fan)


def _benchmark_local_effects(dlc: dict[str, kt.Contours], fan: dict[str, kt.Contours]) -> Result:
    repetitions = [_split_fan_repetitions(contours) for contours in fan.values()]
    pairs = {
        "flesh points, repetitions": [_split_repetitions(contours) for contours in dlc.values()],
        "fan, two exports": [_get_exports(name, item, item) for name, item in fan.items()],
        "fan, repetitions": repetitions,
        "fan, repetitions, on the rays": repetitions,
        "fan, repetitions, probe refitted": repetitions,
    }
    rng = np.random.default_rng(0)
    rows = []
    for data, speaker_pairs in pairs.items():
        for index, effect in enumerate(EFFECTS):
            results = []
            for moved, fixed in speaker_pairs[index % 2 :: 2]:
                refit = Transform.identity() if data.endswith("rays") else None
                refit = _draw_refit(moved, rng) if data.endswith("refitted") else refit
                results.append(_measure_effect(moved, fixed, effect, refit))
            remaining = pd.Series(results).dropna()
            rows.append(
                {
                    "data": data,
                    "effect": effect,
                    "speakers": len(results),
                    "rejected": len(results) - len(remaining),
                    f"remaining ≥ {TARGET_MM}": int((remaining >= TARGET_MM).sum()),
                    f"remaining < {TARGET_MM}": int((remaining < TARGET_MM).sum()),
                    "median": remaining.median(),
                    "least": remaining.min(),
                }
            )
    return Result(
        "Alignment: preservation of a local effect, without controls",
        "`dlc11` and `fan42` as plain arrays, every other speaker. A simulated 3 mm effect is "
        "added to every contour of one set, which is then moved by 12° and 29 mm. The sets are "
        "alternate repetitions of each word (for fans, in the consonant export), or the two "
        "exports, which share some frames. The effect moves points off their rays, except in the "
        "last two groups, where the contours are intersected with the rays again. A simulated "
        "refit first moves the tongue within the fan, with standard deviations of 2.5° and 2.5 mm "
        "per axis. The figure is the effect in mm that remains at its peak. The target is 2.3 mm "
        "or a rejection.",
        pd.DataFrame(rows),
    )


def _benchmark_valid_pairs(fan: dict[str, kt.Contours]) -> Result:
    cases = {"one export, repetitions": [_split_fan_repetitions(item) for item in fan.values()]}
    for case, split in (
        ("two exports, repetitions", _split_alternate_repetitions),
        ("two exports, recordings", _split_alternate_recordings),
    ):
        cases[case] = [
            _get_exports(name, item[split(item)], item[~split(item)]) for name, item in fan.items()
        ]
    rows = []
    for case, pairs in cases.items():
        for probe, controls in (("unmoved", None), ("refitted", None), ("refitted", "*")):
            rng = np.random.default_rng(0)
            results = []
            for moved, fixed in pairs:
                refit = _draw_refit(moved, rng) if probe == "refitted" else None
                recorded, transform = _simulate_recording(moved, fixed, refit)
                try:
                    alignment = kt.align(recorded, to=fixed, controls=controls)
                except kt.InputError:
                    continue
                error = compute_mean_displacement(alignment @ transform, moved)
                results.append((error, error / alignment.uncertainty, alignment.basis == "rays"))
            table = pd.DataFrame(results, columns=["error", "ratio", "by_rays"], dtype=float)
            rows.append(
                {
                    "sets": case,
                    "probe": probe,
                    "controls": "all" if controls else "none",
                    "speakers": len(pairs),
                    "rejected": len(pairs) - len(results),
                    "aligned on rays": int(table["by_rays"].sum()),
                    "median error": round(table["error"].median(), 2),
                    "worst error": round(table["error"].max(), 2),
                    "worst error / standard error": round(table["ratio"].max(), 2),
                }
            )
    return Result(
        "Alignment: fan contours without an effect or shared frames",
        "`fan42` as plain arrays: alternate repetitions in the consonant export, or half of the "
        "vowel export against the other half of the consonant export. Alternate recordings have "
        "mostly different words. Refits are simulated as above. Errors are in mm; the target is at "
        "most 2 standard errors. The bias term of the standard error was chosen on these data, and "
        "so were the rejection thresholds.",
        pd.DataFrame(rows),
    )


def _split_fan_repetitions(contours: kt.Contours) -> tuple[np.ndarray, np.ndarray]:
    return _split_repetitions(contours[contours.labels["group"].str.endswith("cart").to_numpy()])


def _split_repetitions(contours: kt.Contours) -> tuple[np.ndarray, np.ndarray]:
    is_second = _split_alternate_repetitions(contours)
    return contours.points[is_second], contours.points[~is_second]


def _get_exports(
    name: str, vowels: kt.Contours, consonants: kt.Contours
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vowel export of `vowels` and the other export of `consonants`, in one frame."""
    moved, _, transform = _split_exports(name, vowels)
    return transform.inverse()(moved), _split_exports(name, consonants)[1]


def _draw_refit(points: np.ndarray, rng: np.random.Generator) -> Transform:
    """Draw a rotation about the tongue's center, and a translation."""
    angle, *translation = rng.normal(0, REFIT_STD)
    center = np.nanmean(points, axis=(0, 1))
    return Transform.rigid(angle, center + translation) @ Transform.rigid(0, -center)


def _simulate_recording(
    points: np.ndarray, fixed: np.ndarray, refit: Transform | None
) -> tuple[np.ndarray, Transform]:
    """Return `points` as exported after `refit` of the fan of `fixed`, and their transform."""
    if refit is None:
        return TRANSFORM(points), TRANSFORM
    return TRANSFORM(_intersect_rays(refit(points), detect_fan(fixed))), TRANSFORM @ refit


def _intersect_rays(points: np.ndarray, fan: Fan) -> np.ndarray:
    """Return the outermost intersection of each contour with each ray, or NaN."""
    rotated = ((points - fan.origin) @ [1, 1j])[..., None] * (fan.directions @ [1, -1j])
    start, end = rotated[:, :-1], rotated[:, 1:]
    with np.errstate(invalid="ignore", divide="ignore"):
        radii = start.real + (end.real - start.real) * start.imag / (start.imag - end.imag)
    radii = np.fmax.reduce(np.where(start.imag * end.imag <= 0, radii, np.nan), axis=1)
    return fan.origin + radii[..., None] * fan.directions


def _measure_effect(
    moved: np.ndarray, fixed: np.ndarray, effect: str, refit: Transform | None
) -> float:
    """Return the effect that remains after alignment, or NaN if `align` rejects the input."""
    indices = np.flatnonzero(np.isfinite(moved[..., 0]).mean(axis=0) > 0.5)
    arc_length = compute_arc_length(np.nanmedian(moved[:, indices], axis=0))
    positions = np.interp(np.arange(moved.shape[1]), indices, arc_length / arc_length[-1])
    direction, compute_weights = EFFECTS[effect]
    weights = compute_weights(positions)
    changed = moved + EFFECT_MM * np.outer(weights, direction)
    recorded, transform = _simulate_recording(changed, fixed, refit)
    try:
        alignment = kt.align(recorded, to=fixed)
    except kt.InputError:
        return np.nan
    is_peak = weights >= min(0.9, weights.max())
    remaining = (alignment(transform(changed)) - moved)[:, is_peak] @ direction
    return float(np.nanmean(remaining + EFFECT_MM * (1 - weights[is_peak])))
