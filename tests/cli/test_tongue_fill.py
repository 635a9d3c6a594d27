from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.geometry.resampling import interpolate_missing_points

TRUE_CONTOURS = kt.tongue.Transform.rigid(20, [9, -40])(kt.TongueModel.reference().sample(120))


@pytest.fixture
def incomplete_points(cli):
    points = TRUE_CONTOURS.copy()
    points[0::4, :3] = points[1::4, 4:7] = points[2::4, 8:] = points[3] = np.nan
    kt.write_table(kt.Contours(points, tip="last").to_frame(), "gaps.csv")
    return points


@pytest.mark.parametrize("model", ["reference", "own.ktm"])
def test_fill_marks_imputed_points_and_preserves_measured_points(cli, incomplete_points, model):
    kt.save(kt.TongueModel().fit(incomplete_points), "own.ktm")
    stdout = cli("tongue", "fill", model, "gaps.csv", "-o", "out.csv")
    assert "Filled in 270 points of 90 contours" in stdout
    table = pd.read_csv("out.csv")
    points, std = (
        table[[f"{prefix}x", f"{prefix}y"]].to_numpy().reshape(TRUE_CONTOURS.shape)
        for prefix in ("", "std_")
    )
    filled, measured = (
        table["filled"].to_numpy().reshape(120, 11),
        np.isfinite(incomplete_points[..., 0]),
    )
    np.testing.assert_array_equal(points[measured], incomplete_points[measured])
    np.testing.assert_array_equal(np.delete(filled, 3, 0), np.delete(~measured, 3, 0))
    assert np.isnan(points[3]).all() and not filled[3].any()
    assert (std[filled] > 0).all() and (std[measured] == 0).all()
    model_error, spline = (
        np.mean((estimate - TRUE_CONTOURS)[filled] ** 2)
        for estimate in (points, interpolate_missing_points(incomplete_points))
    )
    assert model_error < spline / 4
    np.testing.assert_array_equal(kt.read_contours("out.csv").points, points)


def test_never_observed_points_are_reported(cli):
    points = TRUE_CONTOURS.copy()
    points[:, :2] = np.nan
    kt.write_table(kt.Contours(points, tip="last").to_frame(), "gaps.csv")
    assert "No contour has points 0, 1" in cli(
        "tongue", "fill", "reference", "gaps.csv", "-o", "o.csv"
    )


def test_complete_contours_are_unchanged(cli):
    kt.write_table(kt.Contours(TRUE_CONTOURS, tip="last").to_frame(), "whole.csv")
    stdout = cli("tongue", "fill", "reference", "whole.csv", "-o", "o.csv", "--report", "o.html")
    assert "no gaps" in stdout and "no gaps" in Path("o.html").read_text()
    np.testing.assert_array_equal(kt.read_contours("o.csv").points, TRUE_CONTOURS)


def test_invalid_output_paths_are_rejected(cli, incomplete_points):
    assert ".csv" in cli.get_error("tongue", "fill", "reference", "gaps.csv", "-o", "out.xlsx")
    assert "also an input" in cli.get_error(
        "tongue", "fill", "reference", "gaps.csv", "-o", "gaps.csv"
    )


@pytest.mark.parametrize("table", ["out.csv", "out.parquet"])
def test_imputed_points_are_excluded_from_fits(cli, incomplete_points, table):
    cli("tongue", "fill", "reference", "gaps.csv", "-o", table)
    for arguments in (["fit"], ["adapt", "reference", "--contours", 10]):
        before, after = (
            cli("tongue", *arguments, name, "-o", "m.ktm") for name in ("gaps.csv", table)
        )
        assert before.splitlines()[1:] == after.splitlines()[1:]
    filled, measured = kt.read_contours(table), kt.read_contours("gaps.csv")
    np.testing.assert_array_equal(filled[::2].measured().points, incomplete_points[::2])
    assert kt.read_contours([table, "gaps.csv"]).filled.sum() == 270
    transform = kt.align(filled, to=TRUE_CONTOURS)
    np.testing.assert_array_equal(transform.offset, kt.align(measured, to=TRUE_CONTOURS).offset)
    joint = transform.joint_table(filled, TRUE_CONTOURS)
    assert joint["filled"].dtype == bool and joint["x"][joint["filled"]].count() == 270


def test_landmark_only_input_suggests_predict(cli):
    kt.write_table(kt.Contours(TRUE_CONTOURS[:, [2, 5, 9]], tip="last").to_frame(), "three.csv")
    assert "tongue predict" in cli.get_error(
        "tongue", "fill", "reference", "three.csv", "-o", "o.csv"
    )


def test_reference_model_is_adapted_once(cli, incomplete_points, monkeypatch):
    contour_counts = []
    adapt = kt.TongueModel.adapt

    def record_adapt(self, contours, *args, **kwargs):
        contour_counts.append(len(contours))
        return adapt(self, contours, *args, **kwargs)

    monkeypatch.setattr(kt.TongueModel, "adapt", record_adapt)
    cli("tongue", "fill", "reference", "gaps.csv", "-o", "out.csv")
    # Cross-validation also adapts, to subsets.
    assert contour_counts.count(len(incomplete_points)) == 1


def test_score_is_the_same_with_a_precomputed_adaptation(incomplete_points):
    model = kt.TongueModel.reference()
    score = kt.tongue.score_filling(
        model, incomplete_points, adapted_model=model.suited_to(incomplete_points)
    )
    assert score.error == kt.tongue.score_filling(model, incomplete_points).error


@pytest.mark.parametrize("command", ["fill", "predict"])
def test_mistracked_contours_are_marked_with_the_reason(cli, command):
    points = TRUE_CONTOURS.copy()
    points[5, 4] += 30
    points[6] += 200
    points[7] = 7.0
    kt.write_table(kt.Contours(points, tip="last").to_frame(), "tracked.csv")
    stdout = cli("tongue", command, "reference", "tracked.csv", "-o", "out.csv")
    assert "mistracked: 3 contours" in stdout
    table = pd.read_csv("out.csv")
    assert table["excluded"].equals(table["problem"].notna())
    assert table[table["excluded"]].groupby("contour")["problem"].first().to_dict() == {
        5: "abnormal distance between adjacent points",
        6: "far from the other contours",
        7: "all points coincide",
    }


def test_each_speaker_is_filled_separately(cli, incomplete_points):
    points = np.stack([incomplete_points, 1.2 * incomplete_points + [40, 25]], axis=1)
    labels = pd.DataFrame({"speaker": ["a", "b"] * len(points)})
    contours = kt.Contours(points.reshape(-1, 11, 2), labels, tip="last")
    kt.write_table(contours.to_frame(), "speakers.csv")
    cli("tongue", "fill", "reference", "speakers.csv", "-o", "out.csv", "--report", "out.html")
    reference, table = kt.TongueModel.reference(), pd.read_csv("out.csv")
    for actual in (table[["x", "y"]].to_numpy(), reference.fill(contours).points):
        for index in range(2):
            expected = reference.fill(contours[index::2]).points
            np.testing.assert_allclose(actual.reshape(points.shape)[:, index], expected, atol=1e-3)
    assert not table["excluded"].any()
    assert Path("out-a.html").exists() and Path("out-b.html").exists()
