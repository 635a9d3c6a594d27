"""Coverage of the 95% regions of tongue models, on real speakers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .common import Result
from .tongue_speakers import load_dlc11, load_fan42, load_mri, load_qin

TITLE = "Prediction regions of tongue models"


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_coverage()
    yield benchmark_unvalidated_coverage()


def benchmark_coverage() -> Result:
    rows = []
    for name, speakers in (
        ("dlc11", load_dlc11()),
        ("fan42", load_fan42()),
        ("other", [load_mri(), load_qin()]),
    ):
        coverages = {
            "own model": [speaker.compute_coverage(speaker.fitted_model) for speaker in speakers]
        }
        for count in (1, 10, 50):
            coverages[f"reference and {count}"] = [
                np.mean(
                    [
                        speaker.compute_coverage(speaker.adapt_reference(count, seed))
                        for seed in range(2)
                    ]
                )
                for speaker in speakers
            ]
        if name == "dlc11":
            coverages["reference and landmarks alone"] = [
                speaker.compute_coverage(
                    speaker.reference.adapt(speaker.mask_non_landmarks(speaker.train))
                )
                for speaker in speakers
            ]
        rows += [(name, key, np.median(v), min(v), max(v)) for key, v in coverages.items()]
    columns = ["data", "model", "median (%)", "minimum", "maximum"]
    return Result(
        "Tongue contours: coverage of the 95% regions",
        "The percentage of held-out points inside their regions, by speaker, "
        "after adapting with 1, 10 "
        "or 50 contours. The other devices are MRI and `qin-ultrasound`.",
        pd.DataFrame(rows, columns=columns).assign(target="90 to 99"),
    )


def benchmark_unvalidated_coverage() -> Result:
    speakers, coverages = load_dlc11(), {}
    for index, speaker in enumerate(speakers):
        source = speakers[index - 1]
        other = kt.TongueModel(speaker.landmarks).fit(source.train, source.groups, tip="last")
        distances = np.sum((speaker.train - speaker.sample_contours(1, index)) ** 2, axis=(1, 2))
        similar = np.sort(distances.argsort()[:80])
        models = {
            f"another speaker's and {count}": [
                other.adapt(speaker.sample_contours(count, seed)) for seed in range(3)
            ]
            for count in (1, 3, 10)
        } | {
            "another speaker's and landmarks alone": [
                other.adapt(speaker.train[:, speaker.landmarks])
            ],
            "reference and 80 similar contours": [
                speaker.reference.adapt(speaker.train[similar], speaker.groups[similar])
            ],
            "reference and their landmarks alone": [
                speaker.reference.adapt(speaker.train[similar][:, speaker.landmarks])
            ],
        }
        for name, draws in models.items():
            coverages.setdefault(name, []).append(
                np.mean([speaker.compute_coverage(model) for model in draws])
            )
    rows = [(name, *np.quantile(values, [0.5, 0, 1])) for name, values in coverages.items()]
    return Result(
        "Another speaker's model, and contours of one shape",
        "The same percentage for the 12 speakers of `dlc11`, as means of 3 draws. The 80 training "
        "contours nearest to a random one stand for a recording of one repeated syllable; the test "
        "contours have all shapes.",
        pd.DataFrame(rows, columns=["model", "median (%)", "minimum", "maximum"]).assign(
            target="at least 90"
        ),
    )
