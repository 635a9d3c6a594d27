import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kinetract as kt
from kinetract.geometry.resampling import (
    compute_arc_length,
    compute_spline_weights,
    resample_contours,
)
from kinetract.geometry.transform import Transform, fit_transform
from kinetract.tongue.registration.matching import MatchState
from kinetract.tongue.registration.representations import (
    CurveRepresentation,
    compute_median_contour,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRANSFORM = Transform.rigid(30, [50, -20])
REST_CONTOUR = np.array(
    [
        [0, 0],
        [1, 10],
        [3, 20],
        [8, 29],
        [15, 36],
        [24, 40],
        [34, 41],
        [43, 39],
        [52, 35],
        [60, 32],
        [68, 31],
    ],
    float,
)
# Location (point index) and amplitude of each simulated item's tongue raising.
ITEMS = {"a": (2, 5), "o": (3.5, 7), "u": (5, 9), "i": (7, 8), "t": (10, 9)}


def simulate_contours(items, count_per_item=60, seed=0):
    """Simulated tracked contours of one speaker."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(list(items), count_per_item))
    location, height = (
        np.array([ITEMS[i] for i in labels]) + rng.normal(0, [0.25, 0.8], (len(labels), 2))
    ).T
    displacement = height[:, None] * np.exp(-0.5 * ((np.arange(11) - location[:, None]) / 1.4) ** 2)
    normals = np.gradient(REST_CONTOUR, axis=0) @ [[0, 1], [-1, 0]] / 9.5
    smooth_noise = compute_spline_weights(np.linspace(0, 10, 4), np.arange(11)) @ rng.normal(
        0, 0.4, (len(labels), 4, 2)
    )
    points = (
        REST_CONTOUR
        + displacement[..., None] * normals
        + smooth_noise
        + rng.normal(0, 0.05, smooth_noise.shape)
    )
    return kt.Contours(points, pd.DataFrame({"label": labels}))


def upsample_contours(points):
    return compute_spline_weights(np.arange(11), np.linspace(0, 10, 101)) @ np.asarray(points)


def simulate_freehand_traces(points, seed, max_trim=15):
    """Traces of unequal length, drawn from either end."""
    rng = np.random.default_rng(seed)
    traces = [
        contours[rng.integers(max_trim) : 101 - rng.integers(max_trim)]
        for contours in upsample_contours(points)
    ]
    return [
        resample_contours(contours, rng.integers(15, 40))[:: rng.choice([1, -1])]
        for contours in traces
    ]


def simulate_fan_grid(points, origin, seed):
    """Where the contours cross 42 rays from a probe at `origin`, with gaps."""
    rays, result = np.linspace(0.2, 3.0, 42), []
    for x, y in (upsample_contours(points) - origin).swapaxes(1, 2):
        radii = np.interp(
            rays, np.arctan2(y, x)[::-1] % (2 * np.pi), np.hypot(x, y)[::-1], np.nan, np.nan
        )
        result.append(origin + radii[:, None] * np.c_[np.cos(rays), np.sin(rays)])
    gaps = np.random.default_rng(seed).random((len(result), 42, 1)) < 0.1
    return np.where(gaps, np.nan, result)


def compute_registration_error(alignment, points, transform=TRANSFORM):
    """Return the mean distance of `points` from their transformed and then registered copies."""
    points = np.asarray(points)
    return np.nanmean(np.linalg.norm(alignment(transform(points)) - points, axis=-1))


@pytest.fixture(scope="module")
def pair():
    """Two recordings with different distributions of items."""
    return simulate_contours("aaaout", seed=1).points, simulate_contours("aouuit", seed=2).points


@settings(max_examples=6)
@given(st.floats(-180, 180), st.floats(-1e4, 1e4), st.sampled_from([1e-2, 1, 1e3]), st.booleans())
def test_copy_is_recovered_for_any_transform_and_unit(angle, shift, unit, as_curves):
    points, transform = (
        unit * simulate_contours("aut", 15).points,
        Transform.rigid(angle, [shift, -shift / 3]),
    )
    alignment = kt.align(transform(points), to=points, compare="curves" if as_curves else None)
    assert compute_registration_error(alignment, points, transform) < 1e-4 * unit


def test_different_shape_distribution_does_not_bias_transform(pair):
    moved, fixed = pair
    alignment = kt.align(TRANSFORM(moved), to=fixed)
    assert compute_registration_error(alignment, moved) < 0.15
    assert (
        compute_registration_error(fit_transform(TRANSFORM(moved).mean(0), fixed.mean(0)), moved)
        > 0.5
    )
    assert compute_registration_error(alignment, moved) / 3 < alignment.uncertainty < 0.3
    np.testing.assert_allclose(alignment.matrix @ alignment.matrix.T, np.eye(2), atol=1e-12)
    assert (alignment.compare, alignment.mirrored) == ("points", False)


def test_means_are_matched_only_for_equal_distributions(pair):
    moved, fixed = (kt.TongueModel.reference().sample(800, seed=seed) for seed in (20, 21))
    alignment = kt.align(TRANSFORM(moved), to=fixed)
    assert alignment.by_means
    assert compute_registration_error(alignment, moved) < min(0.3, 3 * alignment.uncertainty)
    assert not kt.align(TRANSFORM(pair[0]), to=pair[1]).by_means


@pytest.mark.parametrize("compare", ["points", "curves"])
@pytest.mark.parametrize(("mirror", "order"), [(-1, 1), (1, -1), (-1, -1)])
def test_reflection_and_reversed_point_order_are_detected(pair, compare, mirror, order):
    transform = TRANSFORM @ Transform(np.diag([mirror, 1]), [0, 0])
    alignment = kt.align(transform(pair[0][:, ::order]), to=pair[1], compare=compare)
    assert compute_registration_error(alignment, pair[0], transform) < 0.4


@pytest.mark.parametrize("compare", ["points", "curves"])
@pytest.mark.parametrize(
    ("kind", "matrix"),
    [("similarity", [[2.4, -1], [1, 2.4]]), ("affine", [[1.2, 0.3], [-0.1, 0.8]])],
)
def test_similarity_and_affine_transforms_are_recovered(pair, compare, kind, matrix):
    transform = Transform(matrix, [7, 3])
    alignment = kt.align(transform(pair[0]), to=pair[1], kind=kind, compare=compare)
    assert compute_registration_error(alignment, pair[0], transform) < 0.5


def test_fan_grids_with_different_origins_are_registered_as_curves(pair):
    moved, fixed = (
        simulate_fan_grid(pair[0], np.array([36.0, 0.0]), 0),
        simulate_fan_grid(pair[1], np.array([30.0, -4.0]), 1),
    )
    alignment = kt.align(TRANSFORM(moved), to=fixed)
    assert alignment.compare == "curves"
    assert compute_registration_error(alignment, moved) < 0.4


def test_freehand_traces_of_unequal_extent_are_registered(pair):
    moved = [TRANSFORM(trace) for trace in simulate_freehand_traces(pair[0], 0, max_trim=25)]
    assert (
        compute_registration_error(
            kt.align(moved, to=simulate_freehand_traces(pair[1], 1)), pair[0]
        )
        < 0.5
    )


def test_registration_is_robust_to_gaps_and_outliers(pair):
    rng = np.random.default_rng(0)
    moved = pair[0].copy()
    moved[::5] += rng.normal(0, 15, moved[::5].shape)
    moved[rng.random(moved.shape[:2]) < 0.1] = np.nan
    moved[3], moved[4, 2], moved[6] = np.nan, np.inf, 0.0
    assert (
        compute_registration_error(
            kt.align(TRANSFORM(np.where(np.isinf(moved), np.nan, moved)), to=pair[1]), pair[0]
        )
        < 0.2
    )
    assert (
        compute_registration_error(kt.align(moved, to=pair[1]), pair[0], Transform.identity()) < 0.2
    )


@pytest.mark.parametrize("compare", ["points", "curves"])
@pytest.mark.parametrize("depth", [0.0, 0.004])
def test_3d_transform_is_recovered(pair, compare, depth):
    moved, fixed = (np.dstack([points, depth * (points[..., 0] - 30) ** 2]) for points in pair)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    transform = Transform(rotation * np.linalg.det(rotation), [5, 6, 7])
    alignment = kt.align(transform(moved), to=fixed, compare=compare)
    assert compute_registration_error(alignment, moved, transform) < 0.4
    assert not alignment.mirrored


def test_control_items_preserve_experimental_effect():
    before, after = simulate_contours("aoui", seed=3), simulate_contours("aouuii", seed=4)
    is_test = after.labels["label"].isin(["u", "i"]).to_numpy()
    raised = replace(after, points=after.points + np.outer(is_test, [0, 3])[:, None])
    alignment = kt.align(TRANSFORM(raised), to=before, controls=["a", "o"])
    effect = (alignment(TRANSFORM(raised)).points - after.points)[is_test].mean(axis=(0, 1))
    np.testing.assert_allclose(effect, [0, 3], atol=0.2)
    assert not is_test[alignment.used[0]].any()


def test_palates_align_recordings_that_share_no_shape():
    palate = upsample_contours(simulate_contours("i", 1).points + np.array([0, 6]))[0]
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 101, 2))
    traces = TRANSFORM((palate + noise[0])[25:100:3]), (palate + noise[1])[10:90:2]
    moved, fixed = simulate_contours("u"), simulate_contours("a")
    alignment = kt.align(TRANSFORM(moved), to=fixed, palates=traces)
    # Noisy tracings of different extents constrain the shift weakly; `uncertainty` reflects that.
    assert compute_registration_error(alignment, moved) < 2 * alignment.uncertainty < 1
    assert (
        compute_registration_error(kt.align(traces[0], to=traces[1]), moved)
        < 2 * alignment.uncertainty
    )
    assert (
        compute_registration_error(
            kt.align(TRANSFORM(moved), to=fixed, palates=(TRANSFORM(palate), palate)), moved
        )
        < 0.01
    )


def test_circular_arc_does_not_determine_transform():
    angles = np.linspace(0.5, 2.5, 30)
    arcs = 40 * np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(0).normal(
        0, 0.1, (2, 30, 2)
    )
    assert kt.align(TRANSFORM(arcs[0]), to=arcs[1]).uncertainty > 1
    with pytest.raises(kt.InputError, match="rigid transform"):
        kt.align(TRANSFORM(arcs[0, :20]), to=arcs[1])


@pytest.mark.parametrize("compare", ["points", "curves"])
def test_disjoint_shape_distributions_are_rejected(pair, compare):
    with pytest.raises(kt.InputError, match="too few tongue shapes in common"):
        kt.align(
            simulate_contours("u", 150).points,
            to=simulate_contours("a", 150).points,
            compare=compare,
        )
    with pytest.raises(kt.InputError, match="too few tongue shapes in common"):
        kt.align(pair[0] * [1.15, 0.8], to=pair[1], compare=compare)


def test_wildcard_controls_require_common_shapes():
    with pytest.raises(kt.InputError, match="too few tongue shapes in common"):
        kt.align(simulate_contours("u", 150), to=simulate_contours("a", 150), controls="*")


def test_six_contours_are_registered_to_large_set(pair):
    assert compute_registration_error(kt.align(TRANSFORM(pair[0][:6]), to=pair[1]), pair[0]) < 0.5


def test_curve_jacobian_matches_finite_differences():
    contours = upsample_contours(simulate_contours("au", 3).points)
    representation = CurveRepresentation.from_contour(
        compute_median_contour(contours)
    ).select_stations(np.arange(2, 16))
    shapes = representation.extract_shapes(contours)
    match = MatchState(shapes, shapes, representation, "rigid", Transform.identity(), np.eye(28))
    perturbations = [
        Transform.rigid(0, [1e-5, 0]),
        Transform.rigid(0, [0, 1e-5]),
        Transform.rigid(-np.degrees(1e-5)),
    ]
    expected = np.stack(
        [
            (representation.extract_shapes(perturbation(contours)) - shapes) / 1e-5
            for perturbation in perturbations
        ]
    )
    # The tangents are estimated from adjacent stations, so the Jacobian is approximate.
    error = match.compute_jacobian(shapes) - expected.reshape(3, 6, 28)
    assert (
        np.linalg.norm(error, axis=(1, 2)) < 0.06 * np.linalg.norm(expected.reshape(3, -1), axis=1)
    ).all()


def test_alignment_round_trips_through_model_file(pair, tmp_path):
    alignment = kt.align(TRANSFORM(pair[0][:50]), to=pair[1][:50])
    kt.save(alignment, tmp_path / "move.ktm")
    loaded = kt.load(tmp_path / "move.ktm")
    np.testing.assert_array_equal(loaded(pair[0]), alignment(pair[0]))
    assert loaded.describe() == alignment.describe()


@pytest.mark.parametrize(
    ("change", "options", "parameter", "message"),
    [
        (lambda contours: replace(contours, unit="px"), {}, "scale", "is in px"),
        (lambda contours: np.dstack([contours.points, contours.points[..., :1]]), {}, None, "3D"),
        (lambda contours: contours.points * np.nan, {}, None, "no contour"),
        (lambda contours: contours.points[:0], {}, None, "no contour"),
        (lambda contours: contours.points * 0, {}, None, "no contour"),
        (lambda contours: "tongue.csv", {}, None, "numeric"),
        (lambda contours: contours, {"controls": "e"}, "controls", "'e'"),
        (lambda contours: contours, {"controls": []}, "controls", "empty"),
        (lambda contours: contours.points, {"controls": "a"}, "control_column", "'label'"),
        (lambda contours: contours, {"kind": "bendy"}, "kind", "bendy"),
        (lambda contours: contours.points[:, :9], {"compare": "points"}, "compare", "9 points"),
    ],
)
def test_invalid_input_is_rejected(raises_input_error, change, options, parameter, message):
    contours = simulate_contours("au", 10)
    with raises_input_error(parameter, match=message):
        kt.align(change(contours), to=contours, **options)


@pytest.fixture(scope="module")
def real_data(shared):
    return {
        name: dict(np.load(shared / f"data/ultrasound/tidy/{name}.npz"))
        for name in ("dlc11", "fan42")
    }


@pytest.mark.parametrize("speaker", ["it03", "it14", "pl05"])
def test_real_recordings_are_registered_only_with_common_shapes(real_data, speaker):
    data = real_data["dlc11"]
    is_speaker = data["speaker"] == speaker
    points, vowel = (
        data["points"][is_speaker],
        np.array([word[1] for word in data["label"][is_speaker]]),
    )
    is_odd = np.unique(data["recording"][is_speaker], return_inverse=True)[1] % 2 == 1
    moved, fixed = (
        points[(vowel == "a") | (vowel == "o") & is_odd],
        points[(vowel == "u") | (vowel == "o") & ~is_odd],
    )
    assert compute_registration_error(kt.align(TRANSFORM(moved), to=fixed), moved) < 0.5
    for other in (points[vowel == "a"], data["points"][data["speaker"] == "pl02"]):
        with pytest.raises(kt.InputError, match="in common"):
            kt.align(points[vowel == "u"], to=other)


@pytest.mark.parametrize("speaker", ["it07", "it12", "pl04"])
def test_known_transform_between_real_fan_exports_is_recovered(real_data, shared, speaker):
    known = json.loads((shared / "data/ultrasound/moves.json").read_text())[speaker]
    transform = Transform.rigid(known["rotation_deg"], [known["tx_mm"], known["ty_mm"]])
    points, group = real_data["fan42"]["points"], real_data["fan42"]["group"]
    moved, fixed = (
        points[group == f"{speaker}-vowel-series"],
        points[group == f"{speaker}-tongue-cart"],
    )
    alignment = kt.align(moved, to=fixed)
    assert alignment.compare == "curves"
    assert compute_registration_error(alignment, fixed, transform) < 0.2


def test_two_contours_against_large_set_are_rejected():
    model = kt.TongueModel.reference()
    large_set = model.sample(200, seed=1)
    with pytest.raises(kt.InputError, match=r"too few contours \(2\)"):
        kt.align(model.sample(2, seed=2), to=large_set)


def test_transform_accepts_long_table():
    contours = kt.Contours(kt.TongueModel.reference().sample(3))
    transform = kt.tongue.Transform.rigid(30, [5, 2])
    np.testing.assert_array_equal(transform(contours.to_frame()).points, transform(contours.points))


def test_exports_of_same_speaker_and_items_are_accepted(real_data):
    data = real_data["fan42"]
    labels = pd.DataFrame({key: data[key] for key in ("speaker", "recording", "label", "group")})
    contours = kt.Contours(data["points"], labels)[data["speaker"] == "it03"]
    recordings = contours.labels.drop_duplicates("recording").sort_values("recording")
    repetition = recordings.set_index("recording").groupby("label").cumcount()
    is_odd = contours.labels["recording"].map(repetition).to_numpy() % 2 == 1
    is_vowel = (contours.labels["group"] == "it03-vowel-series").to_numpy()
    moved = contours[is_vowel & is_odd]
    alignment = kt.align(TRANSFORM(moved), to=contours[~is_vowel & ~is_odd])
    assert compute_registration_error(alignment, moved) < min(2, 2 * alignment.uncertainty)


def test_fan_exports_with_different_words_require_controls(real_data, shared, raises_input_error):
    known = json.loads((shared / "data/ultrasound/moves.json").read_text())["it07"]
    transform = Transform.rigid(known["rotation_deg"], [known["tx_mm"], known["ty_mm"]])
    data = real_data["fan42"]
    is_speaker = data["speaker"] == "it07"
    points, is_vowel = data["points"][is_speaker], data["group"][is_speaker] == "it07-vowel-series"
    is_odd = np.unique(data["recording"][is_speaker], return_inverse=True)[1] % 2 == 1
    moved, fixed = points[is_vowel & is_odd], points[~is_vowel & ~is_odd]
    with raises_input_error("controls", match="probe movement|part of the tongue"):
        kt.align(moved, to=fixed)
    alignment = kt.align(moved, to=fixed, controls="*")
    assert compute_registration_error(alignment, fixed, transform) < 2 * alignment.uncertainty


@pytest.mark.parametrize(
    ("compare", "direction", "weights", "peak"),
    [
        ("points", [1, 0], [1, 1, 1, 0.7, 0.3, 0, 0, 0, 0, 0, 0], 1),
        ("points", [0, 1], [0, 0, 0, 0, 0.5, 1, 0.5, 0, 0, 0, 0], 5),
        ("curves", [0, 1], [0, 0, 0, 0, 0.5, 1, 0.5, 0, 0, 0, 0], 5),
        ("points", [0, 1], [0, 0, 0, 0, 0, 0, 0, 0, 0.5, 1, 1], 9),
    ],
    ids=["root", "dorsum", "dorsum as curves", "tip"],
)
def test_local_effect_is_preserved_without_controls(compare, direction, weights, peak):
    moved, fixed = (simulate_contours("aouit", 40, seed).points for seed in (5, 6))
    changed = TRANSFORM(moved + 3 * np.outer(weights, direction))
    alignment = kt.align(changed, to=fixed, compare=compare)
    remaining = (alignment(changed) - moved)[:, peak].mean(axis=0) @ direction
    assert remaining == pytest.approx(3, abs=0.5)
    assert alignment.local_region[0] <= peak / 10 <= alignment.local_region[1]
    assert alignment.local_effect == pytest.approx(3, abs=1)


def test_curves_that_do_not_locate_effect_require_controls(raises_input_error):
    moved, fixed = (simulate_contours("aouit", 40, seed).points for seed in (5, 6))
    moved[:, :5, 0] += [3, 3, 3, 2.1, 0.9]
    with raises_input_error("controls", match="differ in part of the tongue"):
        kt.align(TRANSFORM(moved), to=fixed, compare="curves")


def test_no_local_effect_is_found_for_different_distributions(pair):
    alignment = kt.align(TRANSFORM(pair[0]), to=pair[1])
    assert (alignment.local_region, alignment.local_effect) == (None, 0)


def test_effect_with_ambiguous_location_requires_controls(raises_input_error):
    moved, fixed = (simulate_contours("aouit", 40, seed).points for seed in (5, 6))
    # Either half of the tongue may be the one that was displaced.
    moved[:, :7, 0] += [4, 4, 4, 4, 3, 2, 1]
    with raises_input_error("controls", match="differ in part of the tongue"):
        kt.align(moved, to=fixed)


def test_mistracked_contours_are_excluded_and_marked(pair):
    moved, fixed = pair[0].copy(), pair[1].copy()
    moved[7, 4] += 30
    fixed[2] += 200
    alignment = kt.align(TRANSFORM(moved), to=fixed)
    table = alignment.joint_table(TRANSFORM(moved), fixed).query("excluded and point == 0")
    assert dict(zip(table["contour"], table["problem"], strict=True)) == {
        2: "far from the other contours",
        len(fixed) + 7: "abnormal distance between adjacent points",
    }
    assert np.setdiff1d(np.arange(len(moved)), alignment.used[0]).tolist() == [7]
    assert np.setdiff1d(np.arange(len(fixed)), alignment.used[1]).tolist() == [2]


def split_fan_repetitions(data, speaker):
    """Return alternate repetitions of each word in the speaker's consonant export."""
    rows = np.flatnonzero(data["group"] == f"{speaker}-tongue-cart")
    labels = pd.DataFrame({key: data[key][rows] for key in ("recording", "label")})
    recordings = labels.drop_duplicates("recording").sort_values("recording")
    repetition = recordings.set_index("recording").groupby("label").cumcount()
    is_odd = labels["recording"].map(repetition).to_numpy() % 2 == 1
    return data["points"][rows[is_odd]].astype(float), data["points"][rows[~is_odd]].astype(float)


@pytest.mark.parametrize(
    ("speaker", "mirror", "order"), [("it01", 1, 1), ("it04", -1, 1), ("it07", 1, -1)]
)
def test_fans_of_unmoved_probe_are_aligned_on_rays(real_data, speaker, mirror, order):
    moved, fixed = split_fan_repetitions(real_data["fan42"], speaker)
    transform = TRANSFORM @ Transform(np.diag([mirror, 1]), [0, 0])
    alignment = kt.align(transform(moved[:, ::order]), to=fixed)
    assert alignment.basis == "rays"
    assert compute_registration_error(alignment, moved, transform) < 0.01


def test_probe_movement_within_identical_fans_is_corrected(pair):
    origin, refit = np.array([36.0, 0.0]), Transform.rigid(3, [3, -2])
    moved, fixed = (
        simulate_fan_grid(refit(pair[0]), origin, 0),
        simulate_fan_grid(pair[1], origin, 1),
    )
    alignment = kt.align(moved, to=fixed)
    assert alignment.basis == "shapes"
    assert compute_registration_error(alignment, pair[0], refit) < 0.4


@pytest.mark.parametrize(
    ("speaker", "direction", "ramp"),
    [
        ("it01", [1, 0], (0.5, 0.1)),
        ("it12", [1, 0], (0.5, 0.1)),
        ("it12", [0, 1], (0.6, 0.9)),
        ("it13", [1, 0], (0.5, 0.1)),
    ],
    ids=["it01 root", "it12 root", "it12 tip", "it13 root"],
)
def test_smooth_effect_on_fan_contours_requires_controls(
    real_data, raises_input_error, speaker, direction, ramp
):
    moved, fixed = split_fan_repetitions(real_data["fan42"], speaker)
    indices = np.flatnonzero(np.isfinite(moved[..., 0]).mean(axis=0) > 0.5)
    arc_length = compute_arc_length(np.nanmedian(moved[:, indices], axis=0))
    positions = np.interp(np.arange(42), indices, arc_length / arc_length[-1])
    weights = ((positions - ramp[0]) / (ramp[1] - ramp[0])).clip(0, 1)
    with raises_input_error("controls", match="part of the tongue"):
        kt.align(TRANSFORM(moved + 3 * np.outer(weights, direction)), to=fixed)


def test_diagnosis_follows_contours_that_are_modified_in_place(pair):
    moved, fixed = pair[0][:60].copy(), pair[1][:60]
    alignment = kt.align(moved, to=fixed, controls="*")
    assert not alignment.joint_table(moved, fixed)["excluded"].any()
    moved[7, 4] += 30
    assert alignment.joint_table(moved, fixed).query("excluded")["contour"].unique().tolist() == [
        67
    ]
