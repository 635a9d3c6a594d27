"""False positives and power of `compare_contours` on real tongues, and a published contrast."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

import kinetract as kt

from .common import Result
from .tongue_speakers import TIDY

TITLE = "Contrasts between contours"
_SPLIT_COUNT = 12
_ROOT_POINTS, _POSTERIOR_POINTS = slice(3), slice(5)


def run_benchmarks() -> Iterator[Result]:
    yield _measure_random_halves()
    yield _compare_arabic_emphatics()


def _measure_random_halves() -> Result:
    data, generator, rows = dict(np.load(TIDY / "dlc11.npz")), np.random.default_rng(0), []
    for speaker in np.unique(data["speaker"]):
        points = data["points"][data["speaker"] == speaker].astype(float)
        groups = pd.factorize(data["recording"][data["speaker"] == speaker])[0]
        for _ in range(_SPLIT_COUNT):
            conditions = (generator.permutation(groups.max() + 1) % 2)[groups]
            advanced = points.copy()
            advanced[conditions == 1, _ROOT_POINTS, 0] += 2
            null, shifted = (
                kt.tongue.compare_contours(item, conditions, groups) for item in (points, advanced)
            )
            offsets = (points * null[["normal_x", "normal_y"]].to_numpy()).sum(axis=2)
            p_values = stats.ttest_ind(offsets[conditions == 0], offsets[conditions == 1]).pvalue
            rows.append(
                [
                    null["significant"].any(),
                    (shifted["high"][_ROOT_POINTS] < 0).any(),
                    p_values.min() * len(p_values) <= 0.05,
                ]
            )
    false_positives, power, frame_false_positives = 100 * np.mean(rows, axis=0)
    table = pd.DataFrame(
        [
            ["any false positive", false_positives, "under 9"],
            ["power for a root advanced by 2 mm", power, "over 85"],
            ["any false positive, if frames are taken as independent", frame_false_positives, ""],
        ],
        columns=["measure", "% of splits", "target"],
    )
    method = (
        f"The recordings of each of the 12 `dlc11` speakers are split into random halves "
        f"{_SPLIT_COUNT} times, with all frames, the badly tracked ones too. For power, the three "
        "root points of one half move 2 mm forward, and one of them must be significantly inward. "
        "The last row is a t-test on frames at each point, with Bonferroni's correction."
    )
    return Result("Random halves of real recordings", method, table)


def _compare_arabic_emphatics() -> Result:
    data, rows = dict(np.load(TIDY / "arabic11.npz")), []
    contours = kt.Contours(data.pop("points"), pd.DataFrame(data))
    table = kt.workflows.compare_conditions(contours, "emphatic", by=["speaker", "vowel"]).table
    for speaker, speaker_rows in table.groupby("speaker"):
        row = {"speaker": speaker}
        for vowel, vowel_rows in speaker_rows.groupby("vowel"):
            posterior = vowel_rows.iloc[_POSTERIOR_POINTS]
            peak = posterior.loc[posterior["low"].idxmax()]
            row[vowel] = f"{peak['difference']:.1f}" + " (significant)" * bool(peak["low"] > 0)
        rows.append(row)
    method = (
        "The retraction in mm of emphatic against plain consonants in `arabic11`, at that one of "
        "the five posterior points whose band has the highest lower limit. Coretta and Sakr (2025) "
        "report retraction of the body and root before A, O and U, hardly any before E, "
        "pharyngealisation by Bay, and virtually no difference for Fak."
    )
    return Result("Emphatics of Lebanese Arabic", method, pd.DataFrame(rows))
