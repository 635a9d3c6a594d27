"""The tongue model against the 2009 paper's method and a cubic spline, on real speakers."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.tongue import PaperModel, Transform

from .common import Result, measure_wall_time
from .tongue_speakers import (
    PROTOCOL,
    fit_paper_model,
    load_dlc11,
    load_mri,
    load_qin,
)

TITLE = "Tongue models"
N_DRAWS = 10
TRANSFORMS = {
    "rotated 30° and translated 50 mm": Transform.rigid(30, [40, -30]),
    "scaled and sheared": Transform(np.array([[1.2, 0.3], [-0.1, 0.8]]), np.array([10, -5])),
    "mirrored, in pixels": Transform(np.diag([3.7, -3.7]), np.array([320, 240])),
}


def run_benchmarks() -> Iterator[Result]:
    for part in (
        benchmark_speaker_model,
        benchmark_known_transforms,
        benchmark_other_devices,
        benchmark_speed,
    ):
        yield part()


def benchmark_speaker_model() -> Result:
    rows = [
        (
            speaker.name,
            speaker.compute_error(speaker.fitted_model),
            speaker.compute_error(speaker.paper_model),
        )
        for speaker in load_dlc11()
    ]
    table = pd.DataFrame(rows, columns=["speaker", "kinetract (mm)", "paper (mm)"])
    table["ratio"] = table["kinetract (mm)"] / table["paper (mm)"]
    summary = [
        {"speaker": "median", **table.median(numeric_only=True), "target": "at most 0.96"},
        {"speaker": "worst", "ratio": table["ratio"].max(), "target": "at most 1.02"},
    ]
    return Result(
        "Tongue contours: speaker-specific model",
        f"The 12 speakers of `dlc11`. {PROTOCOL} The paper's model is the better, on held-out "
        "recordings, of its linear map and 500 Gaussian bases with tuned width and penalty.",
        pd.concat([table, pd.DataFrame(summary)]),
    )


def benchmark_known_transforms() -> Result:
    rows = []
    for name, transform in TRANSFORMS.items():
        measured = []
        for speaker in load_dlc11():
            bases = speaker.paper_rbf_model
            test, errors = transform(speaker.test), []
            exact = speaker.compute_error(_TransformedModel(speaker.fitted_model, transform), test)
            for seed in range(N_DRAWS):
                sample = transform(speaker.sample_contours(10, seed))
                errors.append(
                    [
                        speaker.compute_error(m.adapt(sample), test)
                        for m in (speaker.fitted_model, bases)
                    ]
                )
            kinetract_values, paper = (
                measure_wall_time(partial(m.adapt, sample)) for m in (speaker.fitted_model, bases)
            )
            measured.append(
                [*np.mean(errors, axis=0) / exact, 1e3 * kinetract_values, paper / kinetract_values]
            )
        rows.append((name, *np.median(measured, axis=0), np.max(measured, axis=0)[0]))
    columns = ["transform", "error", "paper's error", "time (ms)", "speedup", "worst error"]
    return Result(
        "Tongue contours: a known affine transform",
        "Each `dlc11` speaker's own model is adapted with 10 transformed contours. Its error is "
        f"relative to the exactly transformed model: medians over speakers of {N_DRAWS} draws. The "
        "paper's method is BFGS on its radial bases, from the closed form, with analytic "
        "gradients and standardised points.",
        pd.DataFrame(rows, columns=columns).assign(target="at most 1.03; 10 times as fast"),
    )


def benchmark_other_devices() -> Result:
    rows = []
    for speaker in (load_mri(), load_qin()):
        errors = []
        for seed in range(N_DRAWS):
            sample = speaker.sample_contours(10, seed)
            sources = [
                fit_paper_model(load_dlc11()[seed], speaker, kind) for kind in ("linear", "rbf")
            ]
            models = (
                speaker.reference.adapt(sample, tip=speaker.tip, landmarks=speaker.landmarks),
                PaperModel.fit(sample, speaker.landmarks),
                *(
                    source.adapt(sample, finish=finish)
                    for source in sources
                    for finish in (False, True)
                ),
            )
            errors.append([speaker.compute_error(model) for model in models])
        kinetract_values, retrained, *adapted = np.mean(errors, axis=0)
        rows.append(
            (
                speaker.name,
                kinetract_values,
                min(adapted),
                retrained,
                speaker.compute_error(speaker.fitted_model),
            )
        )
    columns = ["data", "kinetract", "paper's adaptation", "retraining", "own full model"]
    return Result(
        "Tongue contours: another device, 10 contours",
        f"Errors in mm, as means of {N_DRAWS} draws. The paper's method adapts the model of a "
        "`dlc11` speaker, interpolated to the device's points: the best of its linear and radial "
        "maps, each with and without a final descent on the prediction error.",
        pd.DataFrame(rows, columns=columns).assign(target="below both"),
    )


def benchmark_speed() -> Result:
    rows = []
    for speaker in (load_dlc11()[0], load_qin()):
        frames = np.resize(speaker.test[:, speaker.landmarks], (3600 * 250, 3, 2))
        predict = partial(speaker.fitted_model.predict, frames, return_std=True)
        tracemalloc.start()
        memory_overhead = (
            -sum(part.nbytes for part in predict()) + tracemalloc.get_traced_memory()[1]
        )
        tracemalloc.stop()
        rows.append(
            (
                speaker.fitted_model.n_points,
                speaker.fitted_model.mapping_,
                measure_wall_time(predict, repeats=1),
                memory_overhead / 1e6,
            )
        )
    return Result(
        "Tongue contours: an hour at 250 Hz",
        "`predict` with standard deviations, for 900,000 frames of three landmarks.",
        pd.DataFrame(
            rows, columns=["points", "mapping", "time (s)", "memory overhead (MB)"]
        ).assign(target="seconds; bounded"),
    )


class _TransformedModel:
    def __init__(self, model: kt.TongueModel, transform: Transform) -> None:
        self.predict = lambda points: transform(model.predict(transform.inverse()(points)))
