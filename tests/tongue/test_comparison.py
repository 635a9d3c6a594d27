"""Contrasts between conditions, on simulated arcs whose true difference is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kinetract as kt
from kinetract.tongue import compare_contours
from kinetract.tongue.shape.permutation import compute_difference_test

ANGLES = np.radians(np.linspace(160, 30, 11))


def convert_radii(radii, angles=ANGLES):
    return radii[..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def simulate_recordings(recording_count=24, frame_count=4, shift=3.0, seed=0):
    """Return arcs, conditions and recordings. Condition b is `shift` mm further out at point 2."""
    generator = np.random.default_rng(seed)
    groups = np.arange(recording_count).repeat(frame_count)
    radii = 40 + generator.normal(0, 0.5, (recording_count, 11))[groups]
    radii += generator.normal(0, 0.1, radii.shape)
    radii[groups % 2 == 1, 2] += shift
    return convert_radii(radii), np.where(groups % 2, "b", "a"), groups


@pytest.mark.parametrize("mirror", [(1, 1), (-1, 1), (1, -1)])
@pytest.mark.parametrize("step", [1, -1])
def test_difference_is_outward_in_any_frame(mirror, step):
    points, conditions, groups = simulate_recordings()
    table = compare_contours(points[:, ::step] * mirror, conditions, groups)[::step]
    assert table["significant"].tolist() == [index == 2 for index in range(11)]
    assert table["low"].iloc[2] < 3 < table["high"].iloc[2] < 4.5
    assert table["significant"].equals((table["low"] > 0) | (table["high"] < 0))


def test_row_order_and_repeated_frames_change_nothing():
    points, conditions, groups = simulate_recordings()
    order = np.random.default_rng(1).permutation(np.tile(np.arange(len(points)), 3))
    expected = compare_contours(points, conditions, groups)
    pd.testing.assert_frame_equal(
        compare_contours(points[order], conditions[order], groups[order]), expected
    )


@pytest.mark.parametrize("is_paired", [False, True])
def test_p_value_equals_exact_permutation_test(is_paired):
    first, second = np.random.default_rng(2).normal([[0], [1]], 1, (2, 7))
    gap = np.empty(0) if is_paired else np.full(7, np.nan)
    result = compute_difference_test(
        np.r_[first, gap][:, None], np.r_[gap, second][:, None], 0.05, 0
    )
    expected = stats.permutation_test(
        (first, second),
        lambda a, b, axis: b.mean(axis) - a.mean(axis),
        permutation_type="samples" if is_paired else "independent",
    ).pvalue
    # The test on residuals can only raise the p-value.
    assert expected - 1e-9 <= result.p_adjusted[0] < 1.5 * expected
    assert result.difference[0] == pytest.approx(second.mean() - first.mean())


@pytest.mark.parametrize("is_paired", [False, True])
def test_few_recordings_use_t_tests(is_paired):
    first, second = np.random.default_rng(3).normal([[[0]], [[4]]], 1, (2, 3, 2))
    gap = np.full((0 if is_paired else 3, 2), np.nan)
    result = compute_difference_test(np.r_[first, gap], np.r_[gap, second], 0.05, 0)
    test = (
        stats.ttest_rel(first, second)
        if is_paired
        else stats.ttest_ind(first, second, equal_var=False)
    )
    assert result.method == "t"
    np.testing.assert_allclose(result.p_adjusted, 2 * test.pvalue)


def test_recording_offsets_cancel_within_recordings():
    generator = np.random.default_rng(4)
    groups, conditions = np.arange(12).repeat(2), np.tile([0, 1], 12)
    radii = 40 + generator.normal(0, 3, (12, 1))[groups] + generator.normal(0, 0.1, (24, 11))
    radii[conditions == 1, 5] += 0.5
    table = compare_contours(convert_radii(radii), conditions, groups)
    assert table["point"][table["significant"]].tolist() == [5]


def test_ungrouped_frames_form_blocks():
    points, conditions, _ = simulate_recordings(frame_count=20, shift=0)
    with pytest.warns(UserWarning, match="blocks"):
        assert not compare_contours(points, conditions)["significant"].any()


def test_trace_extent_is_not_a_difference():
    generator = np.random.default_rng(5)
    traces = []
    for index in range(24):
        angles = np.radians(np.linspace(130 if index % 2 else 160, 30, 30 + index))
        traces.append(convert_radii(np.full(len(angles), generator.normal(40, 0.1)), angles))
    assert compare_contours(traces, np.arange(24) % 2)["difference"].abs().max() < 0.15


def test_missing_low_confidence_and_mistracked_points_are_excluded():
    points, conditions, groups = simulate_recordings()
    points[conditions == "b", 0] = np.nan
    confidence = np.ones(points.shape[:2])
    confidence[4:8, 5], points[4:8, 5] = 0.1, 0.0
    points[12, 7] += 60
    contours = kt.Contours(points, pd.DataFrame({"recording": groups}), confidence=confidence)
    table = compare_contours(contours, conditions)
    assert table.loc[0, ["difference", "low", "p_adjusted"]].isna().all()
    assert table["second_count"].tolist() == [0, 12, 12, 12, 12, 11, 12, 12, 12, 12, 12]
    assert table["point"][table["significant"]].tolist() == [2]
    assert any(note.startswith("Excluded 1 contour") for note in table.attrs["notes"])


def test_distinct_minority_condition_is_not_mistracked():
    radii = np.random.default_rng(6).normal(40, 0.1, (100, 11))
    radii[::10] += 6
    table = compare_contours(convert_radii(radii), np.arange(100) % 10 == 0)
    np.testing.assert_allclose(table["difference"], 6, atol=0.15)


def test_three_conditions_give_all_pairs():
    points, conditions, groups = simulate_recordings(36)
    table = compare_contours(points, np.where(groups % 4 == 2, "c", conditions), groups)
    summary = kt.tongue.summarize_comparison(table)
    assert summary[["first", "second", "outward", "inward"]].to_numpy().tolist() == [
        ["a", "b", "2", "none"],
        ["a", "c", "none", "none"],
        ["b", "c", "none", "2"],
    ]


def test_speakers_are_pooled_only_after_normalization(raises_input_error):
    points, conditions, groups = simulate_recordings(96, 1)
    speakers = groups // 12
    for speaker in range(8):
        transform = kt.tongue.Transform.rigid(5 * speaker, (20 * speaker, 0))
        points[speakers == speaker] = transform(
            points[speakers == speaker] * (0.72 + 0.08 * speaker)
        )
    contours = kt.Contours(points, pd.DataFrame({"recording": groups, "Speaker": speakers}))
    with raises_input_error("contours", 8):
        compare_contours(contours, conditions)
    table = compare_contours(kt.tongue.normalize_speakers(contours), conditions)
    assert table["difference"][2] == pytest.approx(3, abs=0.3)
    assert table.loc[2, ["significant", "grouping", "first_count"]].tolist() == [True, "speaker", 8]


def test_estimates_are_used_on_request_and_marked(raises_input_error):
    points, conditions, groups = simulate_recordings()
    contours = kt.Contours(points, filled=np.ones(points.shape[:2], bool))
    with raises_input_error("estimates"):
        compare_contours(contours, conditions, groups)
    assert compare_contours(contours, conditions, groups, estimates=True)["estimated"].all()


def test_invalid_designs_are_rejected(raises_input_error):
    points, conditions, groups = simulate_recordings()
    with raises_input_error("groups", 1):
        compare_contours(points, conditions, conditions)
    with raises_input_error("conditions", 1):
        compare_contours(points, ["a"] * len(points), groups)
    with raises_input_error("conditions", (3,)):
        compare_contours(points, conditions[:3], groups)


@pytest.mark.parametrize("y_up", [True, False])
def test_raised_concave_surface_is_outward(y_up):
    x = np.linspace(0, 40, 5)
    points = np.random.default_rng(0).normal(np.c_[x, (x - 20) ** 2 / 100], 0.1, (40, 5, 2))
    points[20:, :, 1] += 2
    contours = kt.Contours(points * [1, 1 if y_up else -1], y_up=y_up)
    table = compare_contours(contours, np.repeat([0, 1], 20))
    np.testing.assert_allclose(table["difference"], 2, atol=0.2)


def test_label_spelling_changes_only_the_sign():
    points, conditions, groups = simulate_recordings(shift=0.7)
    expected = compare_contours(points, conditions, groups)
    table = compare_contours(points, np.where(conditions == "a", "z", "b"), groups.astype(str))
    np.testing.assert_allclose(table["p_adjusted"], expected["p_adjusted"])
    np.testing.assert_allclose(table["low"], -expected["high"])


def test_detached_fan_point_is_not_tested():
    radii = np.random.default_rng(0).normal(40, 0.5, (40, 30))
    radii[:, 1:5] = np.nan
    radii[20:, 0] += 5
    points = convert_radii(radii, np.radians(np.linspace(160, 30, 30)))
    table = compare_contours(points, np.repeat([0, 1], 20))
    assert table["difference"].notna().tolist() == [False] * 5 + [True] * 25


def test_token_index_is_nested_in_recording():
    points, conditions, groups = simulate_recordings(frame_count=1)
    labels = pd.DataFrame({"recording": groups // 4, "token": groups % 4, "target_time": 0.0})
    table = compare_contours(kt.Contours(points, labels), conditions, "token")
    assert set(table["first_count"]) == {12}


def test_traces_of_speakers_facing_opposite_ways_keep_their_tip():
    points = simulate_recordings(frame_count=1, shift=0)[0]
    points[16:, :, 0] *= -1
    labels = pd.DataFrame({"speaker": ["a"] * 16 + ["b"] * 8})
    contours = kt.Contours(points, labels, corresponding=False, tip="last", y_up=True)
    roots = kt.tongue.measure_contours(contours).groupby("speaker")["root_x"].mean()
    np.testing.assert_allclose(roots, [-37.6, 37.6], atol=0.5)


def test_design_matches_integer_labels_to_float_keys():
    contours = kt.Contours(simulate_recordings(2, 1)[0], pd.DataFrame({"item": [2, 10]}))
    design = pd.DataFrame({"item": [10, 2, np.nan], "vowel": ["u", "a", "i"]})
    selected = kt.workflows.select_contours(contours, design=design)
    assert selected.labels["vowel"].tolist() == ["a", "u"]


def test_estimates_in_one_subset_are_marked():
    points, conditions, groups = simulate_recordings(frame_count=1)
    labels = pd.DataFrame({"vowel": conditions, "recording": groups, "condition": groups // 12})
    filled = np.zeros(points.shape[:2], dtype=bool)
    filled[0, 3] = True
    table = kt.workflows.compare_conditions(
        kt.Contours(points, labels, filled=filled), "vowel", by="condition", estimates=True
    ).table
    assert table["condition_label"].tolist() == ["0"] * 11 + ["1"] * 11
    assert table["estimated"].tolist() == [True] * 11 + [False] * 11
