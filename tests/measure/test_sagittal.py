"""Simulated sessions with a known head motion, and a real one with its author's correction."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import kinetract as kt
from kinetract.measure import midsagittal, tongue_sensors
from tests.io.sensors import sensor_files as files

# Front, left and up from the plate's front sensor, in mm.
HEAD = {"nose": (10, 0, 70), "LE": (-110, 70, 15), "RE": (-110, -70, 15)}
MOUTH = {"TT": (-15, 0, 2), "TD": (-50, 0, 10), "UL": (12, 0, 10), "LL": (10, 0, -18)}
PLATE = {"A": (0, 0, 0), "B": (-40, 0, 0), "L": (-35, 20, 0), "R": (-35, -20, 0)}
MIDLINE_ROLES = {"front": "A", "back": "B"}
REFERENCE_POSITION, REFERENCE_ROTATION = (
    np.array([15.0, 0, 80]),
    Rotation.from_euler("xyz", [20, -28, 70], True),
)
FRAME_COUNT = 400


def simulate_static_points(positions):
    return np.tile(np.array(list(positions.values()), dtype=float), (FRAME_COUNT, 1, 1))


def simulate_speech():
    phases = np.arange(FRAME_COUNT)[:, None, None] / 9 + np.arange(12).reshape(4, 3)
    return simulate_static_points(MOUTH) + np.sin(phases) * [4, 0, 5]


def compute_palate_height(x):
    return 20 - (x + 35) ** 2 / 70


def simulate_sweep():
    """A probe that runs back along the palate, and returns well below it."""
    x = np.r_[np.linspace(-5, -55, FRAME_COUNT // 2), np.linspace(-55, -5, FRAME_COUNT // 2)]
    z = compute_palate_height(x) - np.repeat([0, 8], FRAME_COUNT // 2)
    z[50] += 30
    return np.c_[x, 0 * x, z][:, None]


def simulate_head_motion(seed, amplitude):
    """Return the head rotation and translation per frame; the initial pose depends on `seed`."""
    rng = np.random.default_rng(seed)
    pose_parameters = amplitude * np.sin(np.arange(FRAME_COUNT)[:, None] / rng.uniform(30, 80, 6))
    pose_parameters += rng.normal(0, 4, 6)
    rotation = Rotation.from_euler("xyz", pose_parameters[:, :3] + [100, 30, -60], degrees=True)
    return rotation, pose_parameters[:, 3:] + [40, 60, -220]


def apply_pose(points, rotation, translation):
    return points @ rotation.as_matrix().swapaxes(1, 2) + translation[:, None]


def make_carstens_recording(points, names, seed, head=HEAD):
    raw = apply_pose(
        np.concatenate([simulate_static_points(head), points], axis=1),
        *simulate_head_motion(seed, 6),
    )
    return kt.Sensors(raw, (*head, *names), rate=250, source=f"recording {seed}")


def make_ndi_recording(points, names, seed, amplitude, relative):
    rotation, translation = simulate_head_motion(seed, amplitude)
    relative_points = (points - REFERENCE_POSITION) @ REFERENCE_ROTATION.as_matrix()
    sensor_points = relative_points if relative else apply_pose(points, rotation, translation)
    stored = np.concatenate(
        [apply_pose(REFERENCE_POSITION[None, None], rotation, translation), sensor_points], axis=1
    )
    head = (rotation * REFERENCE_ROTATION).as_quat(scalar_first=True)
    return kt.Sensors(stored, ("Sensor 1", *names), rate=400, head=head, source=f"recording {seed}")


def correct_with_bite_plate(recordings, roles=MIDLINE_ROLES, head=HEAD, **options):
    plate = make_carstens_recording(simulate_static_points(PLATE), PLATE, 9, head)
    return midsagittal(
        recordings, reference=list(head), bite_plate=plate, bite_sensors=roles, **options
    )


@pytest.mark.parametrize(
    "roles",
    [
        MIDLINE_ROLES,
        MIDLINE_ROLES | {"side": "L"},
        MIDLINE_ROLES | {"side": "R"},
        {"front": "A", "left": "L", "right": "R"},
    ],
)
def test_head_correction_recovers_speech_and_palate(roles):
    recordings = [make_carstens_recording(simulate_speech(), MOUTH, seed) for seed in (1, 2)]
    for result in correct_with_bite_plate(
        recordings, roles, palate=make_carstens_recording(simulate_sweep(), ["probe"], 3)
    ):
        assert_allclose(result.select(list(MOUTH)).points, simulate_speech()[..., ::2], atol=1e-6)
        x, y = result.palate.T
        assert (np.diff(x) < 0).all()
        assert np.ptp(x) > 47
        assert_allclose(y, compute_palate_height(x), atol=0.3)


@pytest.mark.parametrize("reference", [[], ["Sensor 1"]])
@pytest.mark.parametrize("amplitude", [0, 0.5, 8])
@pytest.mark.parametrize("relative", [False, True])
def test_six_degrees_of_freedom_are_corrected_exactly_once(relative, amplitude, reference):
    result = midsagittal(
        make_ndi_recording(simulate_speech(), MOUTH, 1, amplitude, relative),
        reference=reference,
        bite_plate=make_ndi_recording(simulate_static_points(PLATE), PLATE, 2, amplitude, relative),
        bite_sensors=MIDLINE_ROLES,
        palate=make_ndi_recording(simulate_sweep(), ["probe"], 3, amplitude, relative),
    )
    assert_allclose(result.points, simulate_speech()[..., ::2], atol=1e-6)
    assert_allclose(result.palate[:, 1], compute_palate_height(result.palate[:, 0]), atol=0.3)
    assert result.steps[0].startswith("made no" if relative else "corrected")
    assert_allclose(midsagittal(result).points, result.points)


def test_partially_corrected_session_is_rejected():
    recordings = [
        make_ndi_recording(simulate_speech(), MOUTH, seed, 20, relative=seed == 1)
        for seed in (1, 2)
    ]
    with pytest.raises(kt.InputError, match=r"recording 1 .*recording 2"):
        midsagittal(recordings, axes=["front", "left", "up"])


def test_ambiguous_correction_state_requires_reference(raises_input_error):
    points = np.tile([[0.0, 0, -160], [60, 0, -80]], (9, 1, 1))
    recording = kt.Sensors(points, ("Sensor 1", "TT"), head=np.tile([1.0, 0, 0, 0], (9, 1)))
    axes = ["front", "left", "up"]
    with raises_input_error("reference"):
        midsagittal(recording, axes=axes)
    assert not any(
        "head" in step for step in midsagittal(recording, axes=axes, reference="none").steps
    )
    assert midsagittal(recording, axes=axes, reference="Sensor 1").steps[0].startswith("corrected")


def test_frames_with_missing_or_displaced_reference_become_nan():
    recording = make_carstens_recording(simulate_speech(), MOUTH, 1)
    recording.points[10, 0], recording.points[20, 1] = np.nan, recording.points[20, 1] + 25
    result, expected = correct_with_bite_plate(recording), simulate_speech()[..., ::2]
    expected[[10, 20]] = np.nan
    assert_allclose(result.select(list(MOUTH)).points, expected, atol=1e-6)
    assert " 2 frames" in result.steps[1]


@pytest.mark.parametrize(
    ("head", "roles", "parameter", "keyword"),
    [
        (HEAD | {"RE": (5, 0, 8)}, MIDLINE_ROLES, "bite_sensors", "asymmetric"),
        (HEAD | {"nose": (5, 0, -40)}, MIDLINE_ROLES | {"side": "L"}, "bite_sensors", "upward"),
        (HEAD | {"nose": (-110, 0, 15)}, MIDLINE_ROLES, "reference", "collinear"),
        (HEAD, {"front": "A", "left": "R", "right": "L"}, "bite_sensors", "swap"),
        (HEAD, {"front": "B", "back": "A"}, "axes", "lips"),
        (HEAD, {"front": "A", "back": "A"}, "bite_sensors", "coincident"),
        (HEAD, {"front": "A"}, "bite_sensors", "roles"),
    ],
)
def test_undetermined_bite_plane_is_rejected(head, roles, parameter, keyword, raises_input_error):
    with raises_input_error(parameter, match=keyword):
        correct_with_bite_plate(
            make_carstens_recording(simulate_speech(), MOUTH, 1, head), roles, head
        )


@pytest.mark.parametrize(
    ("options", "parameter", "keyword"),
    [
        ({}, "axes", "unknown"),
        ({"axes": ["front", "up"]}, "axes", "3 independent"),
        ({"axes": ["front", "back", "up"]}, "axes", "3 independent"),
        ({"axes": ["front", "left", "down"]}, "axes", "upper lip"),
        ({"axes": ["left", "front", "up"]}, "axes", "sagittal"),
        ({"reference": ["TT", "UL"]}, "reference", "got 2"),
        ({"palate_sensor": "TT"}, "palate_sensor", "sweep"),
    ],
)
def test_invalid_options_are_rejected(options, parameter, keyword, raises_input_error):
    with raises_input_error(parameter, match=keyword):
        midsagittal(kt.Sensors(simulate_speech(), tuple(MOUTH)), **options)


@pytest.mark.parametrize(
    ("options", "name"),
    [({"reference": ["TT", "UL", "ear"]}, "ear"), ({"names": {"TT": "td"}}, "td")],
)
def test_unknown_or_duplicate_sensor_name_is_rejected(options, name):
    with pytest.raises(kt.InputError, match=rf"(?i)\b{name}\b"):
        midsagittal(kt.Sensors(simulate_speech(), tuple(MOUTH)), **options)


def test_axis_transform_applies_to_traces(raises_input_error):
    stored, palate = (
        simulate_speech()[..., [1, 0, 2]] * [1, -1, 1],
        np.array([[0, 5.0, 8], [0, 30, 20]]),
    )
    recording = kt.Sensors(stored, files.make_channel_names(4), palate=palate)
    result = midsagittal(
        recording, axes=["left", "back", "up"], names=list(MOUTH), pharynx=[[-80, 0]] * 2
    )
    assert_allclose(result.points, simulate_speech()[..., ::2])
    assert_allclose(result.palate, [[-5, 8], [-30, 20]])
    assert_allclose(result.pharynx, [[-80, 0]] * 2)
    assert tongue_sensors(replace(result, names=("TD", "TB", "UL", "LL"))) == ["TD", "TB"]
    with raises_input_error("names", ["TD", "TT"]):
        tongue_sensors(result, ["TD", "TT"])


def test_convert_corrects_a_session_directory(cli, tmp_path):
    parts = {"speech": (simulate_speech(), MOUTH), "plate": (simulate_static_points(PLATE), PLATE)}
    for seed, (name, part) in enumerate(parts.items()):
        files.write_ag501(tmp_path, points=make_carstens_recording(*part, seed).points, name=name)
    options = ["--names", "nose,LE,RE,TT,TD,UL,LL", "--reference", "nose,LE,RE", "--low-pass", 100]
    options += ["--bite-plate", "plate.pos", "--bite-sensors", "front=Ch4,back=Ch5"]
    assert "Corrected head movement" in cli("convert", ".", *options, "-o", "flat.csv")
    table = pd.read_csv("flat.csv").query("sensor == 'TD'")
    assert_allclose(table[["x", "y"]], simulate_speech()[:, 1, ::2], atol=0.1)
    assert "--names" in cli.get_error(
        "convert", "speech.pos", "--names", "Ch1=a,Ch2", "-o", "no.csv"
    )


def test_real_session_matches_its_authors_correction(shared):
    directory = shared / "data/articulatory/formats/ndi-wave-tsv"
    raw, plate, corrected = (
        kt.read_sensors(directory / f"sub003_{name}.tsv") for name in ("oe", "biteplate", "oe_BPC")
    )
    published = midsagittal(corrected, axes=["front", "up", "right"])
    assert_allclose(published.points, corrected.points[:, 1:, :2])
    roles = {"front": "Sensor 3", "back": "Sensor 4"}
    for layout in (roles, roles | {"side": "Sensor 5"}):
        differences = (
            midsagittal(raw, bite_plate=plate, bite_sensors=layout).points - published.points
        )
        # The author's origin is 4 mm behind the plate's front sensor, and 1 mm below it.
        assert np.nanmax(np.abs(differences - [-4, -1.1])) < 0.5


def test_real_palate_sweep_is_above_the_tongue(shared):
    directory = shared / "data/articulatory/formats/carstens-txt"
    result = midsagittal(
        kt.read_sensors(directory / "sf2_0005.txt"),
        axes=["front", "left", "up"],
        reference=["Ch12", "Ch13", "Ch14"],
        palate=kt.read_sensors(directory / "sf2_palate.txt"),
    )
    x, y = result.points[:, :3].reshape(-1, 2).T
    assert -0.5 < (np.interp(x, *result.palate[::-1].T) - y).min() < 2
