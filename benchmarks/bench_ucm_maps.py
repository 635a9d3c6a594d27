"""The maps of the worked study: published Haskins maps, and a map from real-time MRI."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .bench_measure import load_mri_outlines
from .common import SETS, Result

TITLE = "Maps of the worked study"
VOWELS = ["IY1", "IH1", "EH1", "AO1", "AH1", "AA1", "AE1", "UH1", "UW1"]


def run_benchmarks() -> Iterator[Result]:
    yield from benchmark_haskins_maps()
    yield benchmark_mri_map()


def benchmark_haskins_maps() -> Iterator[Result]:
    published = json.loads((SETS / "hprc-vowels" / "params.json").read_text())
    rows = []
    for speaker, reference in published.items():
        (X, Y, _), (test_X, test_Y, _) = (
            load_haskins_split(speaker, split) for split in ("train", "test")
        )
        # Mirrored data have no intercept, as the published map has none.
        linear = kt.Linear().fit(np.vstack([X, -X]), np.vstack([Y, -Y]))
        null_vector = kt.control.ManifoldStudy(linear, X).directions().iloc[0, -4:]
        rows.append(
            {
                "speaker": speaker,
                "score": f"{compute_score(linear, test_X, test_Y):.4f}",
                "published": f"{reference['linear']['test_score']:.4f}",
                "angle between null spaces, °": round(
                    compute_angle(null_vector, reference["linear_ucm"]), 4
                ),
            }
        )
    yield Result(
        "Haskins vowels: the published linear maps",
        "Least squares without an intercept on Kang's own split, scored as he did: 1 minus the "
        "squared error over the squared deviation from one overall mean.",
        pd.DataFrame(rows),
    )
    (X, Y, vowels), (test_X, test_Y, _) = (
        load_haskins_split("F01", split) for split in ("train", "test")
    )
    forward, reference = kt.learn(X, Y), published["F01"]
    null_vectors = kt.control.ManifoldStudy(forward, X, vowels).directions().set_index("condition")
    network_vectors = reference["network_ucm"]
    test_score = compute_score(forward, test_X, test_Y)
    yield Result(
        "Haskins vowels: the published network",
        "Speaker F01, on the same split. The angles are medians over the vowels, from the null "
        "space of the published network, whose weights are not available.",
        pd.DataFrame(
            {
                "score of `learn`": [f"{test_score:.4f}"],
                "published network": 0.755,
                "ratio of squared errors": (1 - test_score) / (1 - 0.755),
                "angle of `learn`, °": np.median(
                    [
                        compute_angle(null_vectors.loc[vowel].iloc[-4:], network_vectors[vowel])
                        for vowel in null_vectors.index
                    ]
                ),
                "angle of the linear map, °": np.median(
                    [
                        compute_angle(reference["linear_ucm"], network_vectors[vowel])
                        for vowel in VOWELS
                    ]
                ),
            }
        ),
    )


def benchmark_mri_map() -> Result:
    measured = kt.workflows.measure_recordings(load_mri_outlines()[::10])
    table, (speaker,) = measured.table, measured.sessions
    forward = kt.learn(table[speaker.articulators], table[speaker.tasks], table["recording"])
    return Result(
        "A map learned from real-time MRI",
        "Speaker F5 of USC-TIMIT, every tenth frame: 16 articulator factors to six constriction "
        "degrees in mm, with whole recordings held out.",
        forward.summary()[["output", "rmse", "r2", "linear_rmse", "linear_r2"]],
    )


def load_haskins_split(speaker: str, split: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def load_both_rates(kind, key):
        directory = SETS / "hprc-vowels" / speaker
        return np.vstack([np.load(directory / f"{split}_{kind}_{rate}.npz")[key] for rate in "NF"])

    vowels = np.array(VOWELS)[load_both_rates("label", "v").argmax(axis=1)]
    return load_both_rates("data", "x"), load_both_rates("data", "y"), vowels


def compute_score(forward, X, Y) -> float:
    return 1 - ((forward.predict(X) - Y) ** 2).sum() / ((Y - Y.mean()) ** 2).sum()


def compute_angle(unit_vector, reference) -> float:
    cosine = np.asarray(unit_vector, dtype=float) @ reference / np.linalg.norm(reference)
    return float(np.degrees(np.arccos(min(abs(cosine), 1))))
