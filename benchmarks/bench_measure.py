"""Agreement of `measure` with published tables, and its run time compared with Praat's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import kinetract as kt

from .common import SETS, Result, measure_wall_time

TITLE = "Measurement"
JW12 = SETS.parent / "formats" / "mview-mat" / "JW12_TP007.mat"
MRI_PARTS = {"jaw": (30, 40), "lower_lip": (40, 50), "chin": (50, 65), "pharynx": (75, 105)}
MRI_PARTS |= {"palate": (125, 135), "velum": (135, 150), "upper_lip": (170, 180)}


def run_benchmarks() -> Iterator[Result]:
    yield measure_agreement()
    yield measure_run_time()


def measure_agreement() -> Result:
    published = pd.read_csv(SETS / "xrmb-jw12-vowels" / "tokens.csv")
    published = published[published["FName"] == "JW12_TP007"].sort_values("segStart")
    tier = published[["segStart", "segEnd", "Label"]].set_axis(["start", "end", "label"], axis=1)
    (recording,) = kt.workflows.read_session(JW12)
    recording = replace(recording, tiers={"phone": tier}, source="JW12")
    actual = kt.workflows.measure_recordings(recording).table
    pellets = published.loc[:, "T1x":"MNIy"]
    differences = {"JW12: pellets, mm": actual[pellets.columns].to_numpy() - pellets.to_numpy()}
    for name in ("F1", "F2", "F3"):
        differences[f"JW12: {name}, %"] = 100 * (
            actual[name].to_numpy() / published[name].to_numpy() - 1
        )
    degrees = kt.measure.outline_constrictions(load_mri_outlines())
    table = pd.read_csv(SETS / "usc-timit-rtmri" / "F5_constrictions.csv")
    differences["F5: constrictions, mm"] = (degrees - table[degrees.columns]).to_numpy()[
        degrees > 0
    ]
    rows = [
        {
            "quantity": name,
            "values": int(np.isfinite(difference).sum()),
            "median difference": np.nanmedian(np.abs(difference)),
            "maximum difference": np.nanmax(np.abs(difference)),
        }
        for name, difference in differences.items()
    ]
    return Result(
        "Measurement: agreement with published tables",
        "The vowels of one JW12 recording are measured at Kang's segment boundaries and compared "
        "with his table, which was also measured automatically. The MRI table is unsigned and "
        "rounded to 0.01 mm, so only outlines that do not cross are compared.",
        pd.DataFrame(rows),
    )


def measure_run_time() -> Result:
    import parselmouth

    (recording,) = kt.workflows.read_session(JW12)
    sound = parselmouth.Sound(recording.audio.samples.astype(float), recording.audio.rate)
    praat = measure_wall_time(
        lambda: (sound.to_formant_burg(0.005, 5, 5000), sound.to_pitch(0.01, 60, 600))
    )
    rows = []
    tiers = kt.io.read_tiers(JW12.with_suffix(".TextGrid"))
    for count in (5, 50):
        copies = [
            replace(
                recording,
                labels=recording.labels.assign(recording=index),
                tiers=tiers,
                source=f"copy{index}",
            )
            for index in range(count)
        ]
        configurations = {
            "without formants, s": {"formants": False},
            "fixed ceiling, s": {"ceiling": 5000},
            "fitted ceiling, s": {},
        }
        times = {
            name: measure_wall_time(
                partial(kt.workflows.measure_recordings, copies, **options), repeats=1
            )
            for name, options in configurations.items()
        }
        rows.append({"recordings": count, **times, "Praat's analyses alone, s": count * praat})
    return Result(
        "Measurement: run time",
        "Copies of an 11 s recording with 8 pellets are measured by token. Praat's time is that "
        "of its formant and pitch analyses on one copy, multiplied by the number of copies.",
        pd.DataFrame(rows),
    )


def load_mri_outlines() -> kt.Contours:
    files = sorted((SETS / "usc-timit-rtmri" / "F5").glob("*.npz"))
    frames = [np.load(file)["points"] for file in files]
    points = np.concatenate(frames) * (20 / 272)
    names = np.repeat([file.stem for file in files], [len(file_frames) for file_frames in frames])
    parts = {name: points[:, start:end] for name, (start, end) in MRI_PARTS.items()}
    return kt.Contours(points[:, 10:30], pd.DataFrame({"recording": names}), parts=parts)
