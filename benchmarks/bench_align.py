"""Alignment of two recordings, and the 2009 paper's experiments on real contours."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.geometry.resampling import resample_contours
from kinetract.geometry.transform import Transform, fit_transform
from kinetract.tongue.adaptation.paper import fit_pca_alignment
from kinetract.tongue.core.estimation import compute_mean_contour
from kinetract.tongue.registration.uncertainty import compute_mean_displacement

from .common import SHARED, Result, measure_wall_time

TITLE = "Alignment"
ULTRASOUND = SHARED / "data/ultrasound"
TRANSFORM = Transform.rigid(12, [25, -15])
TARGET_ERROR_MM = 0.5


def run_benchmarks() -> Iterator[Result]:
    dlc, fan = _load_speakers("dlc11"), _load_speakers("fan42")
    yield _benchmark_known_transforms(fan)
    yield _benchmark_distribution_shift(
        dlc, "repetitions of each word", _split_alternate_repetitions
    )
    yield _benchmark_distribution_shift(
        dlc, "recordings, which for most speakers share no word", _split_alternate_recordings
    )
    yield _benchmark_effect_preservation(dlc)
    yield _benchmark_difficult_cases(dlc, fan)
    yield from _benchmark_qin2009()


def _benchmark_known_transforms(fan: dict[str, kt.Contours]) -> Result:
    rows = [
        {"speaker": name, **_compare_with_baselines(*_split_exports(name, contours))}
        for name, contours in fan.items()
    ]
    return Result(
        "Alignment: known transforms between two exports",
        "`fan42`, each speaker's vowel export aligned to their consonant export, as plain arrays "
        "with every contour kept. The figure is the mean distance in mm between where a method "
        "and the true transform put the points. The exports share some frames, which favors any "
        "method that pairs contours.",
        _summarize_speakers(rows),
    )


def _benchmark_distribution_shift(
    dlc: dict[str, kt.Contours], split_description: str, split: Callable
) -> Result:
    rows = []
    for name, contours in dlc.items():
        moved, fixed = _sample_by_dorsum_height(contours, split(contours))
        rows.append(
            {"speaker": name, **_compare_with_baselines(TRANSFORM(moved), fixed, TRANSFORM)}
        )
    return Result(
        f"Alignment: different shape distributions, in alternate {split_description}",
        "`dlc11`, split in two, as plain arrays with mistracked contours left in. One set "
        "keeps each frame with a probability that rises from 0 to 1 with the height of the "
        "dorsum, and the other with the complementary probability. The first is moved by 12° and "
        "29 mm. Mean distance in mm from the true transform.",
        _summarize_speakers(rows),
    )


def _benchmark_effect_preservation(dlc: dict[str, kt.Contours]) -> Result:
    rows = []
    for name, contours in dlc.items():
        is_second = _split_alternate_repetitions(contours)
        before, after = contours[~is_second], contours[is_second]
        is_test = _get_vowels(after) != "a"
        raised = after.points + np.outer(is_test, [0, 3])[:, None]
        moved = kt.Contours(TRANSFORM(raised), after.labels)
        controls = sorted(set(after.labels["label"][~is_test]) & set(before.labels["label"]))
        transforms = {
            "kinetract": kt.align(moved, to=before, controls=controls),
            **_fit_baselines(
                *(
                    recording.points[recording.labels["label"].isin(controls)]
                    for recording in (moved, before)
                )
            ),
        }
        errors = {
            method: abs((transform(moved.points) - after.points)[is_test, :, 1].mean() - 3)
            for method, transform in transforms.items()
        }
        rows.append({"speaker": name, **errors})
    return Result(
        "Alignment: preservation of a 3 mm raising",
        "`dlc11`, alternate repetitions of each word. In the second set the /o/ and /u/ words are "
        "raised by 3 mm, and all of it is moved. Every method aligns on the /a/ words as controls. "
        "The figure is how far, in mm, the raising then is from 3 mm.",
        _summarize_speakers(rows),
    )


def _benchmark_difficult_cases(dlc: dict[str, kt.Contours], fan: dict[str, kt.Contours]) -> Result:
    cases: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    speakers = list(dlc.values())
    for contours, other in zip(speakers, speakers[1:] + speakers[:1], strict=True):
        points, vowel, is_odd = (
            contours.points,
            _get_vowels(contours),
            _split_alternate_repetitions(contours),
        )
        moved, fixed = _sample_by_dorsum_height(contours, _split_alternate_recordings(contours))
        pairs = {
            "different distributions, resampled to 20 and 32 points": (
                resample_contours(moved, 20),
                resample_contours(fixed, 32),
            ),
            "another speaker": (points, other.points),
        }
        if "u" in vowel:
            pairs["/a/ and /o/ words against /o/ and /u/ words"] = (
                points[(vowel == "a") | (vowel == "o") & is_odd],
                points[(vowel == "u") | (vowel == "o") & ~is_odd],
            )
            pairs["/u/ words against /a/ words"] = points[vowel == "u"], points[vowel == "a"]
        for case, pair in pairs.items():
            cases.setdefault(case, []).append(pair)
    for name, contours in fan.items():
        is_odd, is_second, vowel = (
            _split_alternate_recordings(contours),
            _split_alternate_repetitions(contours),
            _get_vowels(contours),
        )
        splits = {
            "fan exports, alternate repetitions": (is_second, ~is_second),
            "fan exports, alternate recordings": (is_odd, ~is_odd),
        }
        if "u" in vowel:
            splits["fan exports, /u/ words against /a/ words"] = vowel == "u", vowel == "a"
        for case, (moved_mask, fixed_mask) in splits.items():
            moved, _, true_transform = _split_exports(name, contours[moved_mask])
            fixed = _split_exports(name, contours[fixed_mask])[1]
            cases.setdefault(case, []).append((true_transform.inverse()(moved), fixed))

    rows = []
    for case, case_pairs in cases.items():
        results = [_score_registration(*pair) for pair in case_pairs]
        errors, standard_errors = np.array(
            [result for result in results if result] or [(np.nan, np.nan)]
        ).T
        rows.append(
            {
                "case": case,
                "speakers": len(case_pairs),
                "rejected": results.count(None),
                "median error": np.median(errors),
                "worst error": errors.max(),
                "median reported standard error": np.median(standard_errors),
            }
        )
    return Result(
        "Alignment: difficult cases and rejections",
        "Plain arrays, moved by 12° and 29 mm; errors in mm over the speakers for whom `align` did "
        "not reject the input. It should reject another speaker, and /u/ against /a/, where only "
        "the consonants and the neighbouring words can be shared. Resampled and fan contours are "
        "compared as curves. The probe did not move between the fan exports, so their rays give "
        "the exact transform; [another page](align_effects.md) simulates a refitted probe.",
        pd.DataFrame(rows),
    )


def _benchmark_qin2009() -> Iterator[Result]:
    directory = ULTRASOUND / "formats/aaa_cartesian"
    sessions = [
        kt.read_contours(directory / f"it11-{n}.tsv") for n in ("tongue-cart", "vowel-series")
    ]
    result = kt.workflows.reproduce_qin2009(*sessions)
    for task, description in ((1, "the paper's known affine transform"), (2, "a second session")):
        by_landmarks = result.table(task, "landmarks").drop(columns=["method", "K = 3"])
        by_contours = result.table(task)[["method", "N = 1", "N = 3", "N = 10", "N = 50"]]
        yield Result(
            f"The 2009 paper, task {task}: {description}",
            "`kinetract reproduce qin2009 it11-tongue-cart.tsv it11-vowel-series.tsv`. Mean error "
            "in mm over ten draws, against N with K = 3 landmarks and against K with N = 10.",
            pd.concat([by_contours, by_landmarks], axis=1),
        )


def _compare_with_baselines(
    moved: np.ndarray, fixed: np.ndarray, true_transform: Transform
) -> dict[str, float]:
    results = []
    time = measure_wall_time(lambda: results.append(kt.align(moved, to=fixed)), repeats=1)
    truth = true_transform.inverse()(moved)
    transforms = {"kinetract": results[0], **_fit_baselines(moved, fixed)}
    errors = {
        method: compute_mean_displacement(transform @ true_transform, truth)
        for method, transform in transforms.items()
    }
    return errors | {"reported standard error": results[0].uncertainty, "seconds": time}


def _fit_baselines(moved: np.ndarray, fixed: np.ndarray) -> dict[str, Transform]:
    counts = np.minimum(*(np.isfinite(points[..., 0]).sum(axis=0) for points in (moved, fixed)))
    return {
        "matching means": fit_transform(
            compute_mean_contour(moved), compute_mean_contour(fixed), weights=counts
        ),
        "PCA alignment": fit_pca_alignment(moved, to=fixed),
    }


def _score_registration(moved: np.ndarray, fixed: np.ndarray) -> tuple[float, float] | None:
    try:
        alignment = kt.align(TRANSFORM(moved), to=fixed)
    except kt.InputError:
        return None
    return compute_mean_displacement(alignment @ TRANSFORM, moved), alignment.uncertainty


def _summarize_speakers(rows: list[dict]) -> pd.DataFrame:
    table = pd.DataFrame(rows).set_index("speaker")
    best_baseline = table[["matching means", "PCA alignment"]].min(axis=1)
    table.insert(3, "kinetract / best peer", table["kinetract"] / best_baseline)
    summary = pd.DataFrame({"median": table.median(), "worst": table.max()}).T
    table = pd.concat([table, summary]).round(2).rename_axis("speaker").reset_index()
    return table.assign(
        **{
            f"kinetract ≤ {TARGET_ERROR_MM}": np.where(
                table["kinetract"] <= TARGET_ERROR_MM, "met", "missed"
            )
        }
    )


def _load_speakers(name: str) -> dict[str, kt.Contours]:
    data = dict(np.load(ULTRASOUND / f"tidy/{name}.npz"))
    labels = pd.DataFrame(
        {key: data[key] for key in ("recording", "label", "group") if key in data}
    )
    contours = kt.Contours(data["points"], labels)
    return {
        str(speaker): contours[data["speaker"] == speaker] for speaker in np.unique(data["speaker"])
    }


def _split_exports(name: str, contours: kt.Contours) -> tuple[np.ndarray, np.ndarray, Transform]:
    """Return the vowel export, the consonant export, and the transform from consonant to vowel."""
    true_transform = json.loads((ULTRASOUND / "moves.json").read_text())[name]
    vowels = contours.labels["group"].str.endswith("vowel-series").to_numpy()
    transform = Transform.rigid(
        true_transform["rotation_deg"], [true_transform["tx_mm"], true_transform["ty_mm"]]
    )
    return contours.points[vowels], contours.points[~vowels], transform


def _sample_by_dorsum_height(
    contours: kt.Contours, is_odd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    points = contours.points
    height = pd.Series(points[:, 4:7, 1].mean(axis=1)).rank(pct=True).to_numpy()
    is_high = np.random.default_rng(0).random(len(points)) < height
    return points[is_odd & is_high], points[~is_odd & ~is_high]


def _split_alternate_recordings(contours: kt.Contours) -> np.ndarray:
    return np.unique(contours.groups, return_inverse=True)[1] % 2 == 1


def _split_alternate_repetitions(contours: kt.Contours) -> np.ndarray:
    """Most word lists repeat in one order, so that alternate recordings share no word."""
    recordings = contours.labels.drop_duplicates("recording").sort_values("recording")
    repetition = recordings.set_index("recording").groupby("label").cumcount()
    return contours.labels["recording"].map(repetition).to_numpy() % 2 == 1


def _get_vowels(contours: kt.Contours) -> np.ndarray:
    return contours.labels["label"].str[1].to_numpy()
