"""Contours from sensors: held-out sensors, palate constraints, and sensor placement."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.io import loadmat

import kinetract as kt
from kinetract.data.numerics import compute_rms
from kinetract.geometry.resampling import compute_arc_length, compute_spline_weights
from kinetract.measure import midsagittal, wall_distances
from kinetract.tongue import FleshModel, leave_out_sensors, place_sensors, try_placement
from kinetract.tongue.sensors.prior import estimate_upright_axes
from kinetract.tongue.sensors.validation import (
    compute_outline_distances,
    extend_outlines,
    interpolate_spline_outlines,
)

from .common import SHARED, Result
from .tongue_speakers import Speaker, load_dlc11, load_mri

TITLE = "Contours from sensors"
DATA = SHARED / "data/articulatory"
PELLETS = ("T1", "T2", "T3", "T4")
# The anterior sensor is not at its customary 10 mm, so assuming that placement has a cost.
SENSOR_DISTANCES = (15, 33, 50)


def run_benchmarks() -> Iterator[Result]:
    recordings = load_microbeam_recordings()
    yield benchmark_held_out_pellets(recordings)
    yield benchmark_held_out_coils()
    yield benchmark_palate_crossings(recordings)
    yield benchmark_extrapolation()
    yield benchmark_placement()


def load_microbeam_recordings() -> dict[str, kt.Sensors]:
    """The four tongue pellets of each X-ray microbeam sample, with its walls."""
    recordings = {
        f"{path.stem[:4]}, sentences": midsagittal(kt.read_sensors(path)).select(PELLETS)
        for path in sorted((DATA / "formats/mview-mat").glob("JW*.mat"))
    }
    wall_source = recordings["JW11, sentences"]
    syllables = midsagittal(kt.read_sensors(DATA / "formats/xrmb-txy/jw11_tp005.txy"))
    recordings['JW11, "sa" repeated'] = syllables.select(PELLETS)
    frames = loadmat(DATA / "sets/xrmb-jw11-frames/jw11.mat")["xrmb"].reshape(-1, 8, 2)[:, 2:6]
    recordings["JW11, whole session"] = _replace_points(wall_source, frames)
    tokens = pd.read_csv(DATA / "sets/xrmb-jw12-vowels/tokens.csv")
    vowels = tokens[[name + axis for name in PELLETS for axis in "xy"]].to_numpy()
    recordings["JW12, vowels"] = _replace_points(
        recordings["JW12, sentences"], vowels.reshape(-1, 4, 2)
    )
    return recordings


def _replace_points(template: kt.Sensors, points: np.ndarray) -> kt.Sensors:
    return kt.Sensors(
        points, PELLETS, axes=template.axes, palate=template.palate, pharynx=template.pharynx
    )


def _tabulate_held_out_errors(
    recordings: dict[str, kt.Sensors], columns: Sequence[str]
) -> pd.DataFrame:
    rows = []
    for name, sensors in recordings.items():
        results = leave_out_sensors(FleshModel().fit(sensors), sensors)
        model_errors, spline_errors = (
            np.array([getattr(result, field) for result in results])
            for field in ("error", "spline_error")
        )
        pairs = zip(
            columns, map(compute_rms, model_errors), map(compute_rms, spline_errors), strict=True
        )
        rows.append(
            {"recording": name}
            | {
                column: f"{model_rms:.2f} / {spline_rms:.2f}"
                for column, model_rms, spline_rms in pairs
            }
            | {
                "ratio over all (target: under 1)": compute_rms(model_errors)
                / compute_rms(spline_errors),
                "within the 95% band (%, target: 90)": 100
                * np.mean([result.covered for result in results]),
                "band between sensors (± mm)": _compute_band_width(sensors),
            }
        )
    return pd.DataFrame(rows)


def _compute_band_width(sensors: kt.Sensors) -> float:
    """Return the median half-width of the 95% band between the sensors, with all of them used."""
    flesh = FleshModel().fit(sensors)
    midpoints = (flesh.sensor_points_[:-1] + flesh.sensor_points_[1:]) // 2
    return 1.96 * float(np.nanmedian(flesh.details(sensors[::10]).std_across[:, midpoints]))


def benchmark_held_out_pellets(recordings: dict[str, kt.Sensors]) -> Result:
    return Result(
        "A held-out pellet",
        "Each X-ray microbeam pellet is held out in turn, and the reference model is fitted to the "
        "other three. Cells give its RMS distance in mm from our contour / from a natural cubic "
        "spline through those three, continued straight past its ends. No distances from the tip "
        "were measured, so the customary placement is assumed.",
        _tabulate_held_out_errors(recordings, PELLETS),
    )


def benchmark_held_out_coils() -> Result:
    samples = {
        "Haskins F01": ("mview-mat/F01_B01_S01_R01_N.mat", ["TT", "TB", "TR"]),
        "Carstens 0023": ("carstens-pos/0023.pos", ["Ch7", "Ch6", "Ch5"]),
        "Carstens sf2": ("carstens-txt/sf2_0005.txt", ["Ch1", "Ch2", "Ch3"]),
    }
    recordings = {
        name: midsagittal(
            kt.read_sensors(DATA / "formats" / file), axes=["front", "left", "up"]
        ).select(names)
        for name, (file, names) in samples.items()
    }
    return Result(
        "A held-out EMA sensor",
        "The same for three EMA sensors. Two remain, so the spline is a straight line, and the "
        "tongue's curve comes from the reference model alone.",
        _tabulate_held_out_errors(recordings, ("front", "middle", "back")),
    )


def benchmark_palate_crossings(recordings: dict[str, kt.Sensors]) -> Result:
    rows = []
    for name, sensors in recordings.items():
        sensors = sensors[np.isfinite(sensors.points).all(axis=2).any(axis=1)]
        outlines = {
            "kinetract (target: rarely)": FleshModel().fit(sensors).predict(sensors),
            "kinetract, without the palate trace": FleshModel(walls=False)
            .fit(sensors)
            .predict(sensors),
            "the pellets themselves": sensors.points,
        }
        rows.append(
            {"recording": name, "frames": len(sensors)}
            | {
                kind: 100 * (wall_distances(points, sensors.palate) < -1).any(axis=1).mean()
                for kind, points in outlines.items()
            }
        )
    return Result(
        "Contours that cross the palate",
        "The percentage of frames in which a point lies more than 1 mm through the traced palate.",
        pd.DataFrame(rows),
    )


def benchmark_extrapolation() -> Result:
    rows = []
    for name, speakers in (("`dlc11`, median speaker", load_dlc11()), ("MRI", [load_mri()])):
        for use_distances in (True, False):
            scores = pd.DataFrame(
                _score_extrapolation(speaker, use_distances) for speaker in speakers
            )
            placement = "measured" if use_distances else "assumed"
            rows.append({"tongues": name, "distances": placement} | scores.median().to_dict())
    return Result(
        "Extrapolation beyond the last sensor",
        f"Virtual sensors are sampled from real contours {', '.join(map(str, SENSOR_DISTANCES))} "
        "mm from their tip, and the reference model, fitted without that speaker, predicts the "
        "rest. Errors are RMS distances in mm of the true points from the outline. The `dlc11` "
        "contours are ultrasound, whose root lies further forward than in the model's MRI anatomy.",
        pd.DataFrame(rows),
    )


def _score_extrapolation(speaker: Speaker, use_distances: bool) -> dict[str, float]:
    # The last two points of an MRI tongue lie under its tip.
    tip = -3 if speaker.name == "MRI" else -1
    truth = speaker.test[:: 1 + len(speaker.test) // 300, tip::-1]
    truth = truth @ estimate_upright_axes(truth.mean(axis=0)).T
    arc_length = compute_arc_length(truth.mean(axis=0))
    sensors = compute_spline_weights(arc_length, SENSOR_DISTANCES) @ truth
    model = kt.TongueModel.reference() if speaker.name == "MRI" else speaker.reference
    prediction = (
        FleshModel(model, distances=SENSOR_DISTANCES if use_distances else None)
        .fit(sensors)
        .details(sensors)
    )
    model_errors, spline_errors = (
        compute_outline_distances(outline, truth)
        for outline in (extend_outlines(prediction.points), interpolate_spline_outlines(sensors))
    )
    nearest = np.linalg.norm(prediction.points[:, None] - truth[:, :, None], axis=3).argmin(axis=2)
    band, is_posterior = (
        1.96 * np.take_along_axis(prediction.std_across, nearest, axis=1),
        arc_length > SENSOR_DISTANCES[-1],
    )
    return {
        "to the last sensor": compute_rms(model_errors[:, ~is_posterior]),
        "spline to the last sensor": compute_rms(spline_errors[:, ~is_posterior]),
        "beyond the last sensor": compute_rms(model_errors[:, is_posterior]),
        "spline beyond the last sensor": compute_rms(spline_errors[:, is_posterior]),
        "within the 95% band (%)": 100 * np.mean(model_errors <= band),
    }


def benchmark_placement() -> Result:
    rows = []
    for name, use_speaker_model in (
        ("reference, without the speaker", False),
        ("the speaker's own", True),
    ):
        models = [
            speaker.fitted_model if use_speaker_model else speaker.reference
            for speaker in load_dlc11()
        ]
        for count in (2, 3, 4):
            scores = []
            for speaker, model in zip(load_dlc11(), models, strict=True):
                placement = place_sensors(model, sensors=count, tip_offset=0)
                trial = try_placement(placement, speaker.test[:: 1 + len(speaker.test) // 200])
                scores.append({"expected": placement.error} | trial.summary())
            rows.append({"model": name, "sensors": count} | pd.DataFrame(scores).median().to_dict())
    columns = {
        "placed": "observed",
        "even": "observed, evenly spaced",
        "spline": "observed, spline",
    }
    return Result(
        "Sensor placement",
        "`place_sensors` with its default reach, spacing and noise. The expected error "
        "is compared with the errors observed with virtual sensors on held-out `dlc11` "
        "recordings: RMS distances in mm from the outline, as medians over the speakers.",
        pd.DataFrame(rows).rename(columns=columns),
    )
