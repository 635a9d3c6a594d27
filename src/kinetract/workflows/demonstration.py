"""Speech, forward map learning and tongue model adaptation, on simulated data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..control import Score, plan_score, simulate
from ..data.arrays import Array
from ..geometry.resampling import interpolate_missing_points
from ..maps import Linear, learn
from ..papers.lammert2010.experiment import compute_row_angles
from ..tongue import TongueModel, Transform
from ..tongue.core.cross_validation import compute_squared_errors
from ..tongue.core.inputs import embed_landmarks
from ..tract import VocalTract

SENTENCE = "Now you can see my tongue move."
NOISE_FRACTION = 0.02
TRAINING_POSE_COUNT, TEST_POSE_COUNT = 2000, 300
ADAPTATION_CONTOUR_COUNT, TEST_CONTOUR_COUNT = 10, 300
ROTATION_DEGREES, TRANSLATION_MM = 15.0, (10.0, -6.0)
_POINT_COUNT, _LANDMARK_COUNT = 21, 3


@dataclass(frozen=True)
class MapDemo:
    """Jacobians of a map learned from noisy samples of the model tract, at held-out poses.

    Attributes
    ----------
    poses : ndarray of shape (n_poses, n_inputs)
        The held-out articulator values.
    true, learned, linear : ndarray of shape (n_poses, n_outputs, n_inputs)
        Jacobians of the model tract, the learned map and a linear baseline.
    """

    poses: Array
    true: Array
    learned: Array
    linear: Array

    @property
    def errors(self) -> pd.DataFrame:
        """For each task, the mean angle in degrees between the true Jacobian and each estimate."""
        tract = VocalTract()
        # Angles depend on input scaling, so use the published model's decimetres and radians.
        true, learned, linear = (
            jacobian / tract.input_factors for jacobian in (self.true, self.learned, self.linear)
        )
        return pd.DataFrame(
            {
                "task": tract.output_names,
                "learned map": compute_row_angles(learned, true).mean(axis=0),
                "linear map": compute_row_angles(linear, true).mean(axis=0),
            }
        )


@dataclass(frozen=True)
class TongueDemo:
    """Contours of a simulated speaker, and their predictions from landmarks.

    Attributes
    ----------
    true, unadapted, adapted : ndarray of shape (n_contours, n_points, 2)
        The true contours, and the predictions before and after adaptation, in mm.
    landmarks : ndarray of int, shape (n_landmarks,)
        Indices of the observed points.
    std : ndarray
        Predictive standard deviations of `adapted`, in mm.
    """

    true: Array
    landmarks: np.ndarray
    unadapted: Array
    adapted: Array
    std: Array

    @property
    def errors(self) -> pd.DataFrame:
        """The RMS distance in mm to the true points that are not landmarks."""
        observed_points = embed_landmarks(
            self.true[:, self.landmarks], self.landmarks, self.true.shape[1]
        )
        estimates = {
            "a spline through the landmarks": interpolate_missing_points(observed_points),
            "the reference model, not adapted": self.unadapted,
            f"adapted with {ADAPTATION_CONTOUR_COUNT} contours": self.adapted,
        }
        errors = [
            np.sqrt(np.nanmean(compute_squared_errors(estimate, self.true, self.landmarks)))
            for estimate in estimates.values()
        ]
        return pd.DataFrame({"method": list(estimates), "error (mm)": errors})


@dataclass(frozen=True)
class Demo:
    """The result of `demo`.

    Attributes
    ----------
    maps : MapDemo
        The forward map results.
    tongues : TongueDemo
        The tongue model results.
    score : Score
        The planned score of a sentence.
    run : DataFrame
        Its simulation on the model tract.
    """

    maps: MapDemo
    tongues: TongueDemo
    score: Score
    run: pd.DataFrame


def demo(*, seed: int = 0) -> Demo:
    """Simulate a sentence, learn a forward map and adapt a tongue model, on simulated data.

    Parameters
    ----------
    seed : int, default 0
        Random seed of the simulation.

    Returns
    -------
    Demo
        The results `maps` and `tongues`, each with a table of `errors`, and the sentence's
        `score` and `run`.
    """
    score = plan_score(SENTENCE, inventory="fitted")
    return Demo(_run_map_demo(seed), _run_tongue_demo(seed), score, simulate(score))


def _run_map_demo(seed: int) -> MapDemo:
    """Fit the default and linear maps to noisy poses, and evaluate their Jacobians."""
    tract = VocalTract()
    poses = tract.sample(TRAINING_POSE_COUNT + TEST_POSE_COUNT, seed=seed, domain="benchmark")
    training, test = poses[:TRAINING_POSE_COUNT], poses[TRAINING_POSE_COUNT:]
    tasks = tract.predict(training)
    tasks += (
        NOISE_FRACTION
        * tasks.std(axis=0)
        * np.random.default_rng([seed, 1]).normal(size=tasks.shape)
    )
    X = pd.DataFrame(training, columns=tract.input_names)
    Y = pd.DataFrame(tasks, columns=tract.output_names)
    forward = learn(X, Y)
    linear = Linear().fit(X, Y)
    return MapDemo(test, tract.jacobian(test), forward.jacobian(test), linear.jacobian(test))


def _run_tongue_demo(seed: int) -> TongueDemo:
    """Adapt the reference model to a simulated speaker, and predict held-out contours."""
    reference = TongueModel.reference(n_points=_POINT_COUNT, landmarks=_LANDMARK_COUNT)
    contours = reference.sample(
        ADAPTATION_CONTOUR_COUNT + TEST_CONTOUR_COUNT, seed=seed, new_speaker=True
    )
    contours = Transform.rigid(ROTATION_DEGREES, TRANSLATION_MM)(contours)
    adapted_model = reference.adapt(contours[:ADAPTATION_CONTOUR_COUNT])
    test = contours[ADAPTATION_CONTOUR_COUNT:]
    observed_points = test[:, reference.landmarks_]
    adapted, std = adapted_model.predict(observed_points, return_std=True)
    return TongueDemo(test, reference.landmarks_, reference.predict(observed_points), adapted, std)
