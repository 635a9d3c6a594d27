"""Head movement correction for the recordings of one session."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors
from ..geometry.transform import Transform, fit_transform

# A larger residual from the rigid template means that a reference sensor slipped or was mistracked.
_MAX_RESIDUAL_MM = 3.0
# If the reference sensors are this close to collinear, noise determines the rotation about their
# common axis.
_MIN_WIDTH_MM = 3.0
# Ratios of corrected to stored values that show whether the data are already corrected.
_VARIANCE_RATIO_THRESHOLD, _DISTANCE_RATIO_THRESHOLD = 2.0, 1.5
_NOISE_VARIANCE_MM2 = 1.0
_BLOCK_FRAMES = 4096


def correct_head_movement(
    session: Sequence[Sensors], reference: Sequence[str] = ()
) -> tuple[list[Sensors], Array | None]:
    """Transform every frame so that the head has its pose from the first recording.

    Parameters
    ----------
    session : sequence of Sensors
        The recordings of one session, in mm.
    reference : sequence of str, optional
        Three or more sensors on the head, or ``["none"]`` to disable correction. A reference with
        six degrees of freedom is used without being named, unless the other sensors are already
        relative to it, as NDI's software can store them.

    Returns
    -------
    recordings : list of Sensors
        The corrected recordings.
    reference_positions : ndarray of shape (n_references, 3) or None
        Positions of the reference sensors in mm; None if there is no reference.
    """
    has_pose = [recording.head is not None for recording in session]
    head_index = session[0].head_index
    if [name.lower() for name in reference] == ["none"] or not (reference or any(has_pose)):
        return list(session), None
    if all(has_pose) and all(session[0].index(name) == head_index for name in reference):
        return _correct_with_pose(session, is_requested=bool(reference))
    if not reference:
        raise InputError(
            f"{session[has_pose.index(False)].source}: lacks the head reference that "
            f"{session[has_pose.index(True)].source} has; read them separately"
        )
    if planar_recordings := [recording for recording in session if recording.points.shape[2] != 3]:
        raise InputError(
            f"{planar_recordings[0].source}: head correction requires 3D data; omit `reference`",
            parameter="reference",
            value=reference,
        )
    if len(reference) < 3:
        raise InputError(
            f"{session[0].source}: `reference` must name at least 3 sensors on the head, such as "
            f"the nose and both ears, got {len(reference)}",
            parameter="reference",
            value=reference,
        )
    if has_pose[0] and any(session[0].index(name) == head_index for name in reference):
        raise InputError(
            f"{session[0].source}: {session[0].names[head_index]} has six degrees of freedom; "
            "name it alone in `reference`, or omit it",
            parameter="reference",
            value=reference,
        )
    template = _estimate_reference_template(session[0], reference)
    return [
        _correct_with_template(recording, reference, template) for recording in session
    ], template


def _estimate_reference_template(recording: Sensors, reference: Sequence[str]) -> Array:
    """Return the median configuration of the reference sensors, in the typical head pose."""
    points = recording.select(reference).points
    points = points[np.isfinite(points).all(axis=(1, 2))]
    if not len(points):
        raise InputError(
            f"{recording.source}: no frame has positions for all of {', '.join(reference)}; check "
            "`reference`",
            parameter="reference",
            value=reference,
        )
    points = points[:: 1 + len(points) // 2000]
    central_frame = points[np.abs(points - np.median(points, axis=0)).sum(axis=(1, 2)).argmin()]
    if (
        np.linalg.svd(central_frame - central_frame.mean(axis=0), compute_uv=False)[1]
        < _MIN_WIDTH_MM
    ):
        raise InputError(
            f"{recording.source}: {', '.join(reference)} are collinear, so the head pose is "
            "undetermined; add a sensor off that line to `reference`",
            parameter="reference",
            value=reference,
        )
    return np.nanmedian(fit_transform(points, central_frame)(points), axis=0)


def _correct_with_template(
    recording: Sensors, reference: Sequence[str], template: Array
) -> Sensors:
    """Register each frame's reference sensors to `template`; frames that fit badly become NaN."""
    references = recording.select(reference)
    points, is_invalid = np.empty_like(recording.points), np.empty(len(recording), dtype=bool)
    for start in range(0, len(recording), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        transform = fit_transform(references.points[block], template)
        residuals = np.linalg.norm(transform(references.points[block]) - template, axis=2)
        points[block] = transform(recording.points[block])
        is_invalid[block] = ~(np.fmax.reduce(residuals, axis=1) <= _MAX_RESIDUAL_MM)
    if is_invalid.mean() > 0.5:
        raise InputError(
            f"{recording.source}: in {is_invalid.mean():.0%} of frames, "
            f"{', '.join(references.names)} are missing or deviate from a rigid body by over "
            f"{_MAX_RESIDUAL_MM:g} mm; check `reference`",
            parameter="reference",
            value=reference,
        )
    points[is_invalid] = np.nan
    steps = [f"corrected head movement from {', '.join(references.names)}"]
    if is_invalid.any():
        steps.append(
            f"set {is_invalid.sum():,} frames of {recording.source} to missing, where the "
            "reference sensors were missing or not rigid"
        )
    return replace(recording, points=points, steps=(*recording.steps, *steps))


def _correct_with_pose(
    session: Sequence[Sensors], *, is_requested: bool
) -> tuple[list[Sensors], Array]:
    """Correct with the reference sensor's pose, unless the others are already relative to it."""
    name = session[0].names[session[0].head_index]
    articulator_recordings = [
        recording.select(
            [other for index, other in enumerate(recording.names) if index != recording.head_index]
        )
        for recording in session
    ]
    poses = [_build_pose_transform(recording) for recording in session]
    # Right-multiplying row vectors by a rotation matrix applies its inverse.
    head_relative_points = [
        (recording.points - pose.offset[:, None]) @ pose.matrix
        for recording, pose in zip(articulator_recordings, poses, strict=True)
    ]
    if _is_relative(articulator_recordings, head_relative_points, name, is_requested=is_requested):
        step = f"made no head correction, since the sensors are already relative to {name}"
        return [
            replace(recording, steps=(*recording.steps, step))
            for recording in articulator_recordings
        ], np.zeros((1, 3))
    first_valid_index = np.isfinite(poses[0].offset).all(axis=1).argmax()
    initial_pose = Transform(poses[0].matrix[first_valid_index], poses[0].offset[first_valid_index])
    step = f"corrected head movement from {name}"
    return [
        replace(recording, points=initial_pose(points), steps=(*recording.steps, step))
        for recording, points in zip(articulator_recordings, head_relative_points, strict=True)
    ], initial_pose.offset[None]


def _build_pose_transform(recording: Sensors) -> Transform:
    """Return the per-frame transform from the reference sensor's local axes to the stored axes."""
    from scipy.spatial.transform import Rotation

    assert recording.head is not None
    is_observed = np.abs(np.linalg.norm(recording.head, axis=1) - 1) < 0.1
    positions = recording.points[:, recording.head_index]
    is_observed &= np.isfinite(positions).all(axis=1)
    if not is_observed.any():
        raise InputError(
            f"{recording.source}: the head reference {recording.names[recording.head_index]} is "
            'missing in every frame; exclude this file, or set `reference="none"`',
            parameter="reference",
        )
    rotations = np.full((len(recording), 3, 3), np.nan)
    rotations[is_observed] = Rotation.from_quat(
        recording.head[is_observed], scalar_first=True
    ).as_matrix()
    return Transform(rotations, np.where(is_observed[:, None], positions, np.nan))


def _is_relative(
    recordings: list[Sensors], head_relative_points: list[Array], name: str, *, is_requested: bool
) -> bool:
    """Determine whether the stored positions are already relative to the reference sensor.

    Correction reduces the variance of raw positions and increases that of corrected ones. If the
    head moves too little for this test, the interpretation that puts the articulators closer to the
    reference is chosen.
    """
    pairs = list(
        zip(head_relative_points, (recording.points for recording in recordings), strict=True)
    )
    variance_ratios = np.array(
        [
            _compute_median_ratio(
                _compute_sensor_variances(corrected), _compute_sensor_variances(original)
            )
            for corrected, original in pairs
        ]
    )
    has_increased = variance_ratios > _VARIANCE_RATIO_THRESHOLD
    has_decreased = variance_ratios < 1 / _VARIANCE_RATIO_THRESHOLD
    if has_increased.any() and has_decreased.any():
        raise InputError(
            f"{recordings[has_increased.argmax()].source} is already relative to {name}, and "
            f"{recordings[has_decreased.argmax()].source} is not; "
            "export the whole session with the same setting"
        )
    if has_increased.any() or has_decreased.any():
        return bool(has_increased.any())
    distance_ratio = _compute_median_ratio(*(np.linalg.norm(points, axis=2) for points in pairs[0]))
    if distance_ratio > _DISTANCE_RATIO_THRESHOLD:
        return True
    if is_requested or distance_ratio < 1 / _DISTANCE_RATIO_THRESHOLD:
        return False
    raise InputError(
        f"{recordings[0].source}: cannot determine whether head movement is already corrected; "
        f'set `reference={name!r}` to correct it, or `reference="none"`',
        parameter="reference",
    )


def _compute_sensor_variances(points: Array) -> Array:
    """Return each sensor's total variance, plus a floor that masks measurement noise."""
    variances = pd.DataFrame(points.reshape(len(points), -1)).var().to_numpy()
    return variances.reshape(-1, 3).sum(axis=1) + _NOISE_VARIANCE_MM2


def _compute_median_ratio(corrected: Array, original: Array) -> float:
    """Return the median of ``corrected / original``, or 1 if no ratio is defined."""
    is_valid = np.isfinite(corrected) & (original > 0)
    return float(np.median(corrected[is_valid] / original[is_valid])) if is_valid.any() else 1.0
