"""Contours from EMA sensors against the same speaker's MRI."""

import runpy
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kinetract.tongue import FleshModel

from .common import SETS, SHARED, Result

TITLE = "Contours from sensors against MRI"
MM_PER_UNIT = 20 / 272
MEASURES = {
    "mean_shape_mm": ("mean shape (mm)", "at most 1.1"),
    "shape_among_mm": ("shape among the sensors (mm)", ""),
    "shape_behind_mm": ("shape behind the sensors (mm)", "at most 2.55"),
    "movement_among": ("movement among the sensors (R²)", ""),
    "movement_behind": ("movement behind the sensors (R²)", "at least 0.37"),
}


def run_benchmarks() -> Iterator[Result]:
    scoring = runpy.run_path(str(SHARED / "mri_score.py"))
    sensors, tongues, recordings = load_pairs()
    contours = FleshModel().fit(sensors).predict(sensors)
    scores = scoring["score_against_mri"](
        contours, sensors, tongues, recordings, scoring["ANCHOR_MM"]["F5"]
    )
    yield Result(
        "USC-TIMIT speaker F5",
        f"The reference model predicts contours from TT, TB and TD in {len(sensors):,} EMA frames, "
        "which are paired with MRI frames of the same sentences by an alignment that ignores the "
        "tongue. The mean outlines are registered rigidly, and scored among the sensors and up to "
        "45 mm behind them. The utterances are not simultaneous, so even a perfect model has an "
        "error. The model's means and covariances come from other speakers; these scores were "
        "monitored while its design was chosen.",
        pd.DataFrame(
            {"measure": label, "kinetract": scores[key], "target": target}
            for key, (label, target) in MEASURES.items()
        ),
    )


def load_pairs() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sensors, the MRI tongue and the recording of each complete pair, tip first."""
    with np.load(SETS / "usc-timit-ema/F5.npz") as ema:
        points = np.where(ema["sensors"] == -32768, np.nan, ema["sensors"] / 100)[:, 2::-1]
        frames = pd.DataFrame({"recording": ema["recording"], "ema_frame_lips": ema["frame"]})
    frames = frames[np.isfinite(points).all(axis=(1, 2))].reset_index(names="row")
    pairs = pd.read_csv(SETS / "usc-timit-pairs/F5.csv").merge(frames).sort_values("recording")
    tongues = []
    for recording, rows in pairs.groupby("recording"):
        with np.load(SETS / f"usc-timit-rtmri/F5/{recording}.npz") as mri:
            outlines = mri["points"][np.searchsorted(mri["frame"], rows["mri_frame"])]
        tongues.append(-MM_PER_UNIT * outlines[:, 27:9:-1, ::-1])
    return points[pairs["row"]], np.concatenate(tongues), pairs["recording"].to_numpy()
