"""The baseline contrast, its statements of power, and tests over time."""

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from benchmarks.ucm_simulations import KnownTask, sample_synergy_tokens, simulate_contrast

NAMES = [*"abcd"]
TOTAL = kt.control.WeightedSum(NAMES)


def sample_conditions(scales, token_count=80, seed=0):
    rng = np.random.default_rng(seed)
    return pd.concat(
        [
            pd.DataFrame(
                sample_synergy_tokens(rng, np.ones((1, 4)), n=token_count, orthogonal_scale=scale),
                columns=NAMES,
            ).assign(phone=label)
            for label, scale in scales.items()
        ],
        ignore_index=True,
    )


def simulate_table(run_count, **options):
    rng = np.random.default_rng(0)
    return pd.concat(simulate_contrast(rng, **options) for _ in range(run_count))


def test_contrast_is_ratio_to_weighted_geometric_mean():
    tokens = sample_conditions({"p": 0.4, "t": 1, "k": 1.3})[:-30]
    row = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline=["t", "k"]).squeeze()
    ratios = {}
    for phone, rows in tokens.groupby("phone"):
        v_ort = rows[NAMES].sum(axis=1).var() / 4
        ratios[phone] = (rows[NAMES].var().sum() - v_ort) / 3 / v_ort
    expected = ratios["p"] / (ratios["t"] ** (79 / 128) * ratios["k"] ** (49 / 128))
    assert (row["condition"], row["verdict"], row["baseline_tokens"]) == ("p", "controlled", 130)
    assert row["contrast"] == pytest.approx(expected)
    assert row["contrast_low"] < expected < row["contrast_high"]


@pytest.mark.parametrize("options", [{}, {"r2": 0.5}, {"recording_count": 12}])
def test_overall_variance_gives_few_false_positives(options):
    table = simulate_table(60, **options)
    assert (table["p_value"] < 0.05).mean() <= 0.1
    assert ((table["contrast_low"] < 1) & (table["contrast_high"] > 1)).mean() >= 0.88


def test_outlier_does_not_reduce_power():
    options = {"task_scale": 0.4, "outlier_size": 6}
    table = simulate_table(20, **options)
    assert (table["verdict"] == "controlled").all() and (table["outliers"] == 1).all()
    assert (simulate_table(20, robust=False, **options)["verdict"] == "controlled").mean() < 0.5


def test_detectable_effect_has_80_percent_power():
    null_table = simulate_table(10)
    effect, token_count = null_table[["detectable_effect", "tokens_needed"]].median()
    token_counts = int(token_count), int(token_count * 200 / 60)
    for table in (
        simulate_table(60, task_scale=effect**-0.5),
        simulate_table(60, task_scale=2**-0.5, token_counts=token_counts),
    ):
        assert 0.65 < (table["verdict"] == "controlled").mean() < 0.93


def test_detectable_effect_without_baseline_has_80_percent_power():
    rng, matrix = np.random.default_rng(0), np.ones((1, 6))

    def simulate_runs(scale, run_count):
        return pd.concat(
            kt.uncontrolled_manifold(
                KnownTask(matrix), sample_synergy_tokens(rng, matrix, orthogonal_scale=scale)
            )
            for _ in range(run_count)
        )

    null_table = simulate_runs(1, 8).query("verdict == 'not shown'")
    assert null_table["note"].str.contains("80% power").all()
    table = simulate_runs(null_table["detectable_effect"].median() ** -0.5, 40)
    assert 0.65 < (table["verdict"] == "controlled").mean() < 0.96


def test_significant_contrast_below_min_effect_is_not_shown():
    tokens = sample_conditions({"p": 0.88, "t": 1}, token_count=3000)
    row = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t").squeeze()
    assert row["p_adjusted"] < 1e-4 and row["verdict"] == "not shown"
    table = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t", min_effect=1.1)
    assert table["verdict"].item() == "controlled"


def test_task_direction_alone_is_not_a_synergy():
    deviations = np.random.default_rng(0).normal(size=(200, 4)) * [0.3, 1, 0.3, 1]
    means = np.repeat([[20, 0, 0, 0], [0, 20, 0, 0]], 100, axis=0)
    distance = kt.control.SensorDistance("A", "B", inputs=["Ax", "Ay", "Bx", "By"])
    labels = np.repeat([1, 2], 100)
    row = kt.uncontrolled_manifold(distance, means + deviations, labels, baseline=["2"]).squeeze()
    assert row["contrast_low"] > 5 and row["verdict"] == "not shown"
    assert "this condition's Jacobian" in row["note"]


def test_recordings_are_omitted_from_all_conditions_at_once():
    tokens = sample_conditions({"p": 1}, token_count=300).assign(recording=np.arange(300))
    copies = pd.concat([tokens, tokens.assign(phone="t")])
    row = kt.uncontrolled_manifold(TOTAL, copies, "phone", baseline="t").squeeze()
    assert [row["contrast_low"], row["contrast_high"]] == pytest.approx([1, 1])


def test_untestable_baseline_is_reported():
    tokens = sample_conditions({"p": 0.4, "t": 1, "k": 1})[:-75]
    row = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline=["t", "k"]).squeeze()
    assert row["verdict"] == "controlled" and "baseline k left out" in row["note"]
    table = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline=["k"])
    assert set(table["verdict"]) == {"no verdict"} and table["p_value"].isna().all()


def test_controlled_task_set_is_preferred():
    maps = {"total": TOTAL, "difference": kt.control.WeightedSum(["a", "-b"], inputs=NAMES)}
    tokens = sample_conditions({"p": 0.4, "k": 1, "t": 1})
    table = kt.uncontrolled_manifold(maps, tokens, "phone", baseline="t")
    assert table["preferred"].tolist() == ["neither", "neither", "total", "total"]


def test_each_instant_is_tested_against_its_own_baseline():
    early, late = sample_conditions({"p": 0.4, "t": 0.4}), sample_conditions({"p": 0.4, "t": 1})
    tokens = pd.concat([late.assign(at=0.75), early.assign(at=0.25)])
    table = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t")
    assert table[["time", "verdict"]].values.tolist() == [[0.25, "not shown"], [0.75, "controlled"]]
    expected = kt.uncontrolled_manifold(TOTAL, late, "phone", baseline="t")
    assert table["contrast_low"][1] == pytest.approx(expected["contrast_low"].item())
    pooled = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t", time=[])
    assert pooled["tokens"].tolist() == [160]


def test_invalid_options_are_rejected(raises_input_error):
    tokens = sample_conditions({"p": 1, "t": 1}, token_count=150)
    for options, parameter, value in [
        ({"baseline": ["x"]}, "baseline", "x"),
        ({"baseline": []}, "baseline", []),
        ({"baseline": ["p", "t"]}, "baseline", ["p", "t"]),
        ({"baseline": "t", "min_effect": 0.5}, "min_effect", 0.5),
        ({"min_effect": 2}, "min_effect", 2),
        ({"target_effect": 1}, "target_effect", 1),
        ({"time": np.arange(300)}, "time", 300),
    ]:
        with raises_input_error(parameter, value):
            kt.uncontrolled_manifold(TOTAL, tokens, "phone", **options)


def test_lip_closure_is_controlled_in_real_speech(shared):
    table = pd.read_csv(shared / "data/articulatory/sets/bilabials/tokens.csv")
    aperture = kt.control.SensorDistance("UL", "LL", inputs=["JAWy", "ULy", "LLy"])
    for _, tokens in table.groupby("speaker"):
        result = kt.uncontrolled_manifold(aperture, tokens, "phone", baseline=["k", "ae"])
        assert result.query("verdict == 'controlled'")["condition"].tolist() == ["b", "m", "p"]


def test_speakers_are_pooled_only_without_their_mean_poses(raises_input_error):
    tokens = sample_conditions({"p": 0.4, "t": 1})
    expected = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t")["contrast"].item()
    pooled = pd.concat(
        tokens.assign(speaker=index, a=tokens["a"] + offset)
        for index, offset in enumerate([0, 30, 5])
    )
    with raises_input_error("X", 3, match="speakers"):
        kt.uncontrolled_manifold(TOTAL, pooled, "phone", baseline="t")
    table = kt.uncontrolled_manifold(TOTAL, pooled, "phone", baseline="t", within="speaker")
    assert table["contrast"].item() == pytest.approx(expected)


def test_landmarks_are_tested_separately_and_plotted_in_order():
    tokens = sample_conditions({"p": 0.4, "t": 1})
    expected = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t")["contrast"].item()
    tokens = pd.concat([tokens.assign(at="MAXC"), tokens.assign(at="GOFFS", a=tokens["a"] + 9)])
    table = kt.uncontrolled_manifold(TOTAL, tokens, "phone", baseline="t")
    assert table["contrast"].tolist() == pytest.approx([expected] * 2)
    ax = kt.report.plot_manifold_time_course(table)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["MAXC", "GOFFS"]


def test_row_order_of_many_independent_tokens_changes_nothing():
    tokens = sample_conditions({"p": 0.8, "t": 1}, token_count=450)
    expected, shuffled = (
        kt.uncontrolled_manifold(TOTAL, rows, "phone", baseline="t")
        for rows in (tokens, tokens.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(shuffled, expected)
