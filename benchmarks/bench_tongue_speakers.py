"""Adaptation of the reference model to real speakers, and the gain from neighboring frames."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .common import Result
from .tongue_speakers import PROTOCOL, TIDY, fit_paper_model, load_arabic11, load_dlc11, load_hand11

TITLE = "Tongue models of a new speaker"
N_DRAWS = 10
TARGET_RATIOS = {1: 1.45, 10: 1.2, 50: 1.07}


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_new_speaker()
    yield benchmark_other_labs()
    yield benchmark_whole_recordings()
    yield benchmark_time_series()


def benchmark_new_speaker() -> Result:
    speakers, rows = load_dlc11(), []
    for count, target in TARGET_RATIOS.items():
        ratios = []
        for index, speaker in enumerate(speakers):
            errors = []
            for seed in range(N_DRAWS):
                sample, other = speaker.sample_contours(count, seed), speakers[index - 1 - seed]
                models = (
                    speaker.reference.adapt(sample),
                    fit_paper_model(other, speaker).adapt(sample),
                )
                errors.append([speaker.compute_error(model) for model in models])
            baseline_errors = [
                speaker.compute_error(speaker.fitted_model),
                speaker.compute_error(speaker.paper_model),
            ]
            ratios.append(
                np.outer(np.mean(errors, axis=0), np.reciprocal(baseline_errors)).ravel()[:3]
            )
        kinetract_values, over_paper, paper = np.transpose(ratios)
        name = f"{count} contour{'s' * (count > 1)}, relative to full model"
        medians = np.median([kinetract_values, over_paper, paper], axis=1)
        rows.append((name, medians[0], kinetract_values.max(), f"at most {target}", *medians[1:]))
    landmark_only_ratios = [
        speaker.compute_error(speaker.reference.adapt(speaker.mask_non_landmarks(speaker.train)))
        / speaker.compute_spline_error()
        for speaker in speakers
    ]
    rows.append(
        (
            "landmarks only, relative to spline",
            np.median(landmark_only_ratios),
            max(landmark_only_ratios),
            "at most 0.35",
            None,
            None,
        )
    )
    return Result(
        "Tongue contours: a new speaker",
        "Ratios of errors on the 12 speakers of `dlc11`, "
        f"each the mean of {N_DRAWS} random draws of "
        "contours. The reference model is fitted without the tested speaker. The paper's method "
        f"adapts the model of another speaker, a different one in each draw. The full "
        f"model is kinetract's, except in the column that names the paper's. {PROTOCOL}",
        pd.DataFrame(
            rows,
            columns=[
                "adaptation data",
                "median",
                "worst",
                "target",
                "relative to paper's full model",
                "paper's method",
            ],
        ),
    )


def benchmark_other_labs() -> Result:
    rows = []
    for name, speakers in (("arabic11", load_arabic11()), ("hand11", load_hand11())):
        for count, target in TARGET_RATIOS.items():
            if count > min(len(speaker.train) for speaker in speakers):
                continue
            results = []
            for speaker in speakers:
                models = [speaker.adapt_reference(count, seed) for seed in range(5)]
                error = np.mean([speaker.compute_error(model) for model in models])
                coverage = np.mean([speaker.compute_coverage(model) for model in models])
                results.append((error / speaker.compute_error(speaker.fitted_model), coverage))
            ratios, coverages = np.transpose(results)
            rows.append(
                (
                    name,
                    len(speakers),
                    count,
                    np.median(ratios),
                    ratios.max(),
                    f"at most {target}",
                    np.median(coverages),
                    coverages.min(),
                )
            )
    columns = ["data", "speakers", "contours", "median", "worst", "target"]
    columns += ["median coverage (%)", "minimum coverage"]
    return Result(
        "Speakers from other labs",
        "The error of the adapted reference over that of the speaker's own model, as means of 5 "
        "draws. In `hand11`, each recording of at least 36 frames counts as a speaker, and "
        "alternating quarters of it form the training and test sets. Its own models thus have only "
        "about 20 contours, which lowers the ratios and leaves no set of 50.",
        pd.DataFrame(rows, columns=columns),
    )


def benchmark_whole_recordings() -> Result:
    rows = []
    for name, speakers in (("dlc11", load_dlc11()), ("arabic11", load_arabic11())):
        for count in (*TARGET_RATIOS, None):
            results = []
            for speaker in speakers:
                model = speaker.reference.adapt(speaker.train, speaker.groups, n_contours=count)
                ratio = speaker.compute_error(model) / speaker.compute_error(speaker.fitted_model)
                results.append((ratio, speaker.compute_coverage(model)))
            ratios, coverages = np.transpose(results)
            rows.append((name, count or "all", np.median(ratios), ratios.max(), coverages.min()))
    return Result(
        "Selected contours, and all of them",
        "The same ratio when `adapt` receives every training contour, and `n_contours` selects "
        "some. The selection sees whole contours, so it is not comparable to the random draws "
        "above, to which the targets apply.",
        pd.DataFrame(rows, columns=["data", "contours", "median", "worst", "minimum coverage (%)"]),
    )


def benchmark_time_series() -> Result:
    data, ratios = dict(np.load(TIDY / "dlc11.npz")), []
    for speaker in load_dlc11():
        times = data["time"][(data["speaker"] == speaker.name) & ~data["suspect"]]
        labels = pd.DataFrame({"recording": speaker.recordings, "time": times})
        contours = kt.Contours(speaker.points, labels, tip="last")
        is_train = np.isin(speaker.recordings, speaker.groups)
        model = kt.TongueModel(speaker.landmarks).fit(contours[is_train])
        errors = [
            np.linalg.norm(model.predict(inputs) - speaker.test)
            for inputs in (contours[~is_train], speaker.test[:, speaker.landmarks])
        ]
        ratios.append(errors[0] / errors[1])
    return Result(
        "Neighboring frames",
        "The error of each `dlc11` speaker's own model with `time` labels, over its error without.",
        pd.DataFrame([np.quantile(ratios, [0, 0.5, 1])], columns=["best", "median", "worst"]),
    )
