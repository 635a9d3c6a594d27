"""Real speakers for the tongue benchmark, each split into training and test recordings."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.io import loadmat

import kinetract as kt
from kinetract.geometry.resampling import compute_spline_weights, interpolate_missing_points
from kinetract.tongue import PaperModel
from kinetract.tongue.adaptation.paper import compute_contour_error
from scripts.fit_reference import fit_population, read_speakers

from .common import SHARED

TIDY = SHARED / "data/ultrasound/tidy"
SETS = SHARED / "data/articulatory/sets"
PROTOCOL = (
    "Alternating recordings form the training and test sets; contours marked suspect are "
    "excluded. The error is the "
    "RMS distance over the points that are not among the three landmarks."
)


@dataclass
class Speaker:
    """One speaker's contours, with alternating recordings as training and test sets."""

    name: str
    points: np.ndarray
    recordings: np.ndarray
    tip: str = "last"
    fixed_landmarks: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        is_train = pd.factorize(self.recordings, sort=True)[0] % 2 == 0
        self.train, self.test = self.points[is_train], self.points[~is_train]
        self.groups = self.recordings[is_train]

    @cached_property
    def reference(self) -> kt.TongueModel:
        """The reference model, fitted without this speaker."""
        population = fit_population(*_load_reference_speakers(), excluded_speaker=self.name)
        return kt.TongueModel.reference(
            n_points=self.points.shape[1],
            landmarks=self.fixed_landmarks or 3,
            population=population,
        )

    @cached_property
    def landmarks(self) -> np.ndarray:
        return np.array(self.fixed_landmarks) if self.fixed_landmarks else self.reference.landmarks_

    @cached_property
    def fitted_model(self) -> kt.TongueModel:
        return kt.TongueModel(self.landmarks).fit(self.train, self.groups, tip=self.tip)

    @cached_property
    def paper_model(self) -> PaperModel:
        return PaperModel.fit(self.train, self.landmarks, groups=self.groups)

    @cached_property
    def paper_rbf_model(self) -> PaperModel:
        """The paper's radial bases, even where its linear map is better."""
        if self.paper_model.mapping is not self.paper_model.linear:
            return self.paper_model
        return PaperModel.fit(self.train, self.landmarks, groups=self.groups, mapping="rbf")

    def adapt_reference(self, n: int, seed: int) -> kt.TongueModel:
        """The reference model, adapted with `n` contours."""
        return self.reference.adapt(
            self.sample_contours(n, seed), tip=self.tip, landmarks=self.landmarks
        )

    def sample_contours(self, n: int, seed: int) -> np.ndarray:
        """`n` training contours at random."""
        return self.train[np.random.default_rng(seed).choice(len(self.train), n, replace=False)]

    def compute_error(
        self, model: kt.TongueModel | PaperModel, test: np.ndarray | None = None
    ) -> float:
        test = self.test if test is None else test
        return compute_contour_error(model.predict(test[:, self.landmarks]), test, self.landmarks)

    def compute_spline_error(self) -> float:
        spline = interpolate_missing_points(self.mask_non_landmarks(self.test))
        return compute_contour_error(spline, self.test, self.landmarks)

    def compute_coverage(self, model: kt.TongueModel) -> float:
        """The percentage of true points inside their 95% regions."""
        mean, std = model.predict(self.test[:, self.landmarks], return_std=True)
        squared_radii = np.delete(
            np.sum(((mean - self.test) / std) ** 2, axis=2), self.landmarks, axis=1
        )
        return 100 * float(np.mean(squared_radii[np.isfinite(squared_radii)] < 5.991))

    def mask_non_landmarks(self, points: np.ndarray) -> np.ndarray:
        masked = np.full_like(points, np.nan)
        masked[:, self.landmarks] = points[:, self.landmarks]
        return masked


def fit_paper_model(source: Speaker, target: Speaker, mapping: str = "best") -> PaperModel:
    """The paper's model of `source`, on the points and landmarks of `target`."""
    size = target.points.shape[1]
    if size == source.points.shape[1] and np.array_equal(source.landmarks, target.landmarks):
        return source.paper_model
    positions = np.linspace(0, 1, size)[:: 1 if source.tip == target.tip else -1]
    weights = compute_spline_weights(np.linspace(0, 1, source.points.shape[1]), positions)
    train = weights @ source.train
    return PaperModel.fit(train, target.landmarks, groups=source.groups, mapping=mapping)


@cache
def load_dlc11() -> list[Speaker]:
    data = dict(np.load(TIDY / "dlc11.npz"))
    names = np.unique(data["speaker"])
    speaker_masks = {str(name): (data["speaker"] == name) & ~data["suspect"] for name in names}
    return [
        Speaker(name, data["points"][rows].astype(float), data["recording"][rows])
        for name, rows in speaker_masks.items()
    ]


@cache
def load_fan42() -> list[Speaker]:
    """Load each speaker's first export, with three landmarks among frequently observed rays."""
    data, speakers = dict(np.load(TIDY / "fan42.npz")), []
    for name in np.unique(data["speaker"]):
        rows = (data["speaker"] == name) & ~data["suspect"]
        rows &= data["group"] == data["group"][rows][0]
        points = data["points"][rows].astype(float)
        (frequent_indices,) = np.nonzero(np.isfinite(points[..., 0]).mean(axis=0) > 0.9)
        landmarks = tuple(
            frequent_indices[(np.array([0.12, 0.5, 0.88]) * len(frequent_indices)).astype(int)]
        )
        speakers.append(
            Speaker(str(name), points, data["recording"][rows], fixed_landmarks=landmarks)
        )
    return speakers


@cache
def load_arabic11() -> list[Speaker]:
    data = dict(np.load(TIDY / "arabic11.npz"))
    masks = {str(name): data["speaker"] == name for name in np.unique(data["speaker"])}
    return [
        Speaker(name, data["points"][rows].astype(float), data["recording"][rows])
        for name, rows in masks.items()
    ]


@cache
def load_hand11() -> list[Speaker]:
    """Treat each recording of 36 or more valid frames as a speaker, split into 4 blocks."""
    data, speakers = dict(np.load(TIDY / "hand11.npz")), []
    for name in np.unique(data["recording"]):
        points = data["points"][(data["recording"] == name) & ~data["suspect"]].astype(float)
        if len(points) >= 36:
            speakers.append(Speaker(str(name), points, 4 * np.arange(len(points)) // len(points)))
    return speakers


@cache
def load_qin() -> Speaker:
    """Load qin-ultrasound. Its shuffled rows have no recording labels, so blocks replace them."""
    points = loadmat(SETS / "qin-ultrasound/tongue.mat")["Y"].reshape(-1, 24, 2).astype(float)
    return Speaker("qin-ultrasound", points, np.arange(len(points)) // 100, "first", (2, 8, 19))


@cache
def load_mri() -> Speaker:
    """USC-TIMIT's F5 in every fifth frame, screened by segment length as dlc11 is."""
    files = sorted((SETS / "usc-timit-rtmri/F5").glob("*.npz"))
    parts = [np.load(file)["points"][::5, 10:30] * (20 / 272) for file in files]
    recordings = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    points = np.concatenate(parts)
    segment_lengths = np.linalg.norm(np.diff(points, axis=1), axis=2)
    is_valid = (np.abs(segment_lengths - np.median(segment_lengths, axis=0)) < 8).all(axis=1)
    return Speaker("MRI", points[is_valid], recordings[is_valid], "last", (4, 10, 16))


@cache
def _load_reference_speakers() -> tuple[dict, dict]:
    return read_speakers(TIDY)
