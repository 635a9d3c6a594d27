"""The experiments of Qin and Carreira-Perpiñán (2009), including `TongueModel.adapt`."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...geometry.ordering import order_trace_points
from ...geometry.resampling import compute_arc_length, resample_contours
from ...geometry.transform import Transform
from ...maps.cross_validation import assign_folds
from ...tongue.adaptation.paper import PaperModel, compute_contour_error, fit_pca_alignment
from ...tongue.core.estimation import get_observed_mask
from ...tongue.core.screening import detect_outliers
from ...tongue.model import TongueModel
from ...tongue.registration.inputs import check_comparable
from ...tongue.registration.representations import extract_longest_segments
from ...tongue.registration.search import draw_row_indices
from .results import DEFAULT_CONTOUR_COUNT, DEFAULT_LANDMARK_COUNT, Qin2009

KNOWN_TRANSFORM = Transform(np.array([[0.26, 1.82], [-0.36, 0.26]]), np.array([52.8, 67.4]))
# Simulates refitting the probe when there is no second session.
SIMULATED_ROTATION_DEGREES, SIMULATED_TRANSLATION = 6.0, (4.0, -3.0)
POINT_COUNT = 24
CONTOUR_COUNTS = (1, 2, 3, 5, 10, 20, 50)
LANDMARK_COUNTS = (2, 3, 4, 5, 6)
METHODS = (
    "kinetract adapt",
    "paper's adaptation, RBF",
    "paper's adaptation, linear",
    "retraining",
    "PCA alignment",
    "no adaptation",
    "ground truth",
)
_MIN_CONTOURS = 100
# About the size of the paper's own sessions.
_MAX_CONTOURS = 4000
_SIMULATED_CONTOURS = 800


@dataclass(frozen=True, eq=False)
class _Task:
    """Target-session contours: to draw adaptation sets from, to test on, and to retrain on."""

    adaptation_pool: Contours
    test: Array
    ground_truth_training: Contours


def reproduce_qin2009(
    first: Contours | None = None, second: Contours | None = None, *, draws: int = 10, seed: int = 0
) -> Qin2009:
    """Run the paper's two tasks: a known affine transform, and a second session.

    Parameters
    ----------
    first, second : Contours, optional
        Two sessions of one speaker, each with at least 100 usable 2D contours. With one session,
        the second is simulated from half of it. With none, both are sampled from the reference
        model.
    draws : int, default=10
        Number of random draws of the adaptation contours.
    seed : int, default=0
        Seed of the draws and of the simulation.

    Returns
    -------
    Qin2009
        The error of every method and draw, and the contours that were used.

    Examples
    --------
    >>> errors = reproduce_qin2009(draws=1).table(1).set_index("method")["N = 10"]
    >>> bool(errors["paper's adaptation, RBF"] < errors["retraining"])
    True
    """
    simulated = first is None and second is None
    first, second, origin = _prepare_sessions(first, second, seed)
    folds = _assign_session_folds(first, 4)
    training, transformed = first[folds < 2], KNOWN_TRANSFORM(first)
    is_test = _select_test_contours(second, training)
    tasks = {
        1: _Task(transformed[folds == 2], transformed.points[folds == 3], transformed[folds < 3]),
        2: _Task(second[~is_test], second.points[is_test], second[~is_test]),
    }
    rows, landmarks = [], {}
    for landmark_count in (k for k in LANDMARK_COUNTS if k < first.points.shape[1]):
        model = TongueModel(landmarks=landmark_count).fit(training)
        paper_model = PaperModel.fit(
            training, model.landmarks_, groups=training.groups, mapping="rbf"
        )
        landmarks[landmark_count] = model.landmarks_.tolist()
        contour_counts = (
            CONTOUR_COUNTS if landmark_count == DEFAULT_LANDMARK_COUNT else (DEFAULT_CONTOUR_COUNT,)
        )
        for task_number, task in tasks.items():
            scores = _score_methods(task, training, model, paper_model, contour_counts, draws, seed)
            rows += [(task_number, landmark_count, *score) for score in scores]
        if landmark_count == DEFAULT_LANDMARK_COUNT:
            session_transform = paper_model.adapt(second).transform
            recovered_transforms = _recover_known_transform(tasks[1], paper_model, seed)
    table = pd.DataFrame(
        rows, columns=["task", "landmarks", "contours", "draw", "method", "error", "seconds"]
    )
    table["method"] = pd.Categorical(table["method"], METHODS)
    timings = table.drop(columns="error").dropna()
    return Qin2009(
        table.drop(columns="seconds"),
        first,
        second,
        session_transform,
        landmarks,
        origin,
        simulated,
        timings,
        recovered_transforms,
    )


def _score_methods(
    task: _Task,
    training: Contours,
    model: TongueModel,
    paper_model: PaperModel,
    contour_counts: Sequence[int],
    draws: int,
    seed: int,
) -> Iterator[tuple[int, int, str, float, float]]:
    """Yield (contour count, draw, method, test error, seconds) for one task and landmark set."""
    landmarks, linear_model = (
        paper_model.landmarks,
        replace(paper_model, mapping=paper_model.linear),
    )
    ground_truth_model = PaperModel.fit(
        task.ground_truth_training, landmarks, groups=task.ground_truth_training.groups
    )
    fixed_errors = [paper_model.error(task.test), ground_truth_model.error(task.test)]
    adapters: list[Callable[[Contours], TongueModel | PaperModel]] = [
        model.adapt,
        paper_model.adapt,
        linear_model.adapt,
        lambda contours: PaperModel.fit(contours, landmarks, groups=contours.groups),
        lambda contours: paper_model.with_transform(fit_pca_alignment(contours, to=training)),
    ]
    for draw in range(draws):
        order = np.random.default_rng([seed, draw]).permutation(len(task.adaptation_pool))
        for contour_count in (
            contour_count for contour_count in contour_counts if contour_count <= len(order)
        ):
            adaptation_set = task.adaptation_pool[np.sort(order[:contour_count])]
            for method, adapt in zip(METHODS, adapters, strict=False):
                start = time.perf_counter()
                adapted_model = adapt(adaptation_set)
                elapsed = time.perf_counter() - start
                predicted = adapted_model.predict(task.test[:, landmarks])
                error = compute_contour_error(predicted, task.test, landmarks)
                yield contour_count, draw, method, error, elapsed
            for method, error in zip(METHODS[len(adapters) :], fixed_errors, strict=True):
                yield contour_count, draw, method, error, np.nan


def _recover_known_transform(task: _Task, paper_model: PaperModel, seed: int) -> pd.DataFrame:
    """Tabulate the true A and b of task 1, and their estimates from the first draw."""
    pool = task.adaptation_pool
    order = np.random.default_rng([seed, 0]).permutation(len(pool))
    transforms = {"true": KNOWN_TRANSFORM}
    for contour_count in sorted({1, DEFAULT_CONTOUR_COUNT, len(pool)}):
        contours = pool[np.sort(order[:contour_count])]
        for objective in "FE":
            # The model's transform undoes the change, so its inverse estimates (A, b).
            transform = paper_model.adapt(contours, finish=objective == "E").transform
            transforms[f"N = {contour_count}, objective {objective}"] = transform.inverse()
    return pd.DataFrame(
        [
            (name, *transform.matrix.ravel(), *transform.offset)
            for name, transform in transforms.items()
        ],
        columns=["estimate", "A11", "A12", "A21", "A22", "b1", "b2"],
    )


def _prepare_sessions(
    first: Contours | None, second: Contours | None, seed: int
) -> tuple[Contours, Contours, str]:
    """Return two sessions of complete contours in one point order, and a note on their origin."""
    first, second = (None if session is None else session.measured() for session in (first, second))
    if first is not None and second is not None:
        check_comparable([first, second])
        if {first.tip, second.tip} == {"first", "last"}:
            second = replace(second, points=second.points[:, ::-1], tip=first.tip)
        keep_points = first.points.shape[1] == second.points.shape[1] and all(
            map(_is_complete, (first, second))
        )
        origin = f"Session 1 is {first.source}, and session 2 is {second.source}."
        return _prepare_contours(first, keep_points), _prepare_contours(second, keep_points), origin
    single_session = first if first is not None else second
    if single_session is None:
        points = TongueModel.reference(n_points=POINT_COUNT).sample(
            2 * _SIMULATED_CONTOURS, seed=seed
        )
        all_contours = Contours(points, tip="last", y_up=True, source="simulated contours")
        origin = "The contours are simulated: drawn from the built-in reference model."
    else:
        all_contours = _prepare_contours(
            single_session, _is_complete(single_session), min_count=2 * _MIN_CONTOURS
        )
        origin = f"The contours are those of {single_session.source}."
    origin += (
        " The second session is simulated from half of them, rotated by "
        f"{SIMULATED_ROTATION_DEGREES:g}° and translated by ({SIMULATED_TRANSLATION[0]:g}, "
        f"{SIMULATED_TRANSLATION[1]:g})."
    )
    is_second = _assign_session_folds(all_contours, 2) == 1
    return (
        all_contours[~is_second],
        Transform.rigid(SIMULATED_ROTATION_DEGREES, SIMULATED_TRANSLATION)(all_contours[is_second]),
        origin,
    )


def _is_complete(contours: Contours) -> bool:
    """Return whether points correspond by index and over 90% of the contours have no gap."""
    is_complete = get_observed_mask(contours.points).all(axis=1)
    return contours.corresponding and len(contours) > 0 and bool(is_complete.mean() > 0.9)


def _prepare_contours(
    contours: Contours, keep_points: bool, *, min_count: int = _MIN_CONTOURS
) -> Contours:
    """Return complete contours without outliers, resampled unless `keep_points` is True."""
    if contours.points.shape[2] != 2 or contours.points.shape[1] <= DEFAULT_LANDMARK_COUNT:
        raise InputError(
            f"{contours.source}: the paper's tasks need 2D contours of at least 4 points, got "
            f"shape {contours.points.shape}"
        )
    contours = order_trace_points(contours)[
        get_observed_mask(contours.points).sum(axis=1) > DEFAULT_LANDMARK_COUNT
    ]
    contours = contours[draw_row_indices(len(contours), _MAX_CONTOURS)]
    if len(contours) >= min_count and not keep_points:
        resampled = resample_contours(extract_longest_segments(contours.points), POINT_COUNT)
        contours = replace(contours, points=resampled, confidence=None, corresponding=True)
        lengths = compute_arc_length(resampled)[:, -1]
        contours = contours[lengths > 0.7 * np.nanmedian(lengths)]
    contours = contours[get_observed_mask(contours.points).all(axis=1)]
    if len(contours) < min_count:
        raise InputError(
            f"{contours.source}: has {len(contours)} usable contours, and the paper's tasks need "
            f"{min_count}; pass a directory with more files, or no file to use simulated contours"
        )
    return contours[~detect_outliers(contours.points)]


def _select_test_contours(second: Contours, training: Contours) -> np.ndarray:
    """Return the test mask of `second`, avoiding recordings that also occur in `training`.

    Two exports of one session contain the same recordings.
    """
    is_test = _assign_session_folds(second, 2) == 1
    if second.groups is None or training.groups is None:
        return is_test
    is_unseen = ~second.labels["recording"].isin(training.groups).to_numpy()
    if is_unseen.mean() > 0.75:
        return is_unseen & is_test
    # Sessions of one recording each may share a recording name without sharing data.
    return is_unseen if is_unseen.sum() >= DEFAULT_CONTOUR_COUNT else is_test


def _assign_session_folds(contours: Contours, fold_count: int) -> np.ndarray:
    """Assign folds by recording if that fills every fold, and otherwise by consecutive rows."""
    folds = assign_folds(len(contours), contours.groups, fold_count=fold_count)
    if np.bincount(folds, minlength=fold_count).min() < DEFAULT_CONTOUR_COUNT:
        return assign_folds(len(contours), fold_count=fold_count)
    return folds
