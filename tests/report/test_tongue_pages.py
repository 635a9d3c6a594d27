from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.tongue.registration.scoring import score_alignment

REFERENCE = kt.TongueModel.reference()


def get_line_data(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.fixture(scope="module")
def fit_results():
    labels = pd.DataFrame({"label": ["$ʃa$ <b>", None] * 50})
    contours = kt.Contours(REFERENCE.sample(100), labels, unit="px", y_up=False)
    model = kt.TongueModel(3).fit(contours)
    return model, contours, kt.tongue.score_fit(model, contours)


def test_contour_plots_preserve_aspect_unit_and_y_direction(fit_results):
    figures = [
        captioned
        for captioned in kt.report.fit_report(*fit_results).pictures
        if captioned.name != "error-by-point"
    ]
    axes = [ax for captioned in figures for ax in captioned.figure.axes]
    assert len(axes) >= 7
    assert {(ax.get_aspect(), ax.yaxis_inverted(), ax.get_xlabel()) for ax in axes} == {
        (1, True, "x (px)")
    }


def test_first_worst_case_panel_has_maximum_error(fit_results):
    _, contours, score = fit_results
    (worst,) = (
        captioned
        for captioned in kt.report.fit_report(*fit_results).pictures
        if captioned.name == "worst"
    )
    row, ax = score.rows[score.by_contour.argmax()], worst.figure.axes[0]
    assert f"contour {row}" in ax.get_title()
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), contours.points[row])


def test_prediction_regions_are_in_data_units():
    ax = kt.report.plot_prediction([[0, 0], [10, 5]], std=[[1, 2], [0, 0]])
    regions = ax.collections[0]
    sizes = regions.get_widths()[0], regions.get_heights()[0]
    np.testing.assert_allclose(sizes, [2 * 2.448, 4 * 2.448], rtol=1e-3)


def test_3d_report_plots_xy_projection_and_3d_errors(fit_results, tmp_path):
    points = fit_results[1].points
    contours = replace(fit_results[1], points=np.dstack([points, 0.1 * points[..., :1]]))
    model = kt.TongueModel(3).fit(contours)
    score = kt.tongue.score_fit(model, contours)
    report = kt.report.fit_report(model, contours, score)
    axes = {captioned.name: captioned.figure.axes[0] for captioned in report.pictures}

    model_lines = get_line_data(axes["model"])
    mean = np.delete(contours.points, model.set_aside_, axis=0).mean(axis=0)[:, :2]
    np.testing.assert_allclose(model_lines["model mean"], mean, atol=1e-6)
    np.testing.assert_allclose(model_lines["landmarks"], mean[model.landmarks_], atol=1e-6)

    # The worst contour and the errors are determined in 3D, although only x and y are drawn.
    squared_distances = ((score.predicted - score.true) ** 2).sum(axis=2)
    squared_distances[:, model.landmarks_] = 0
    worst_index = squared_distances.sum(axis=1).argmax()
    worst_lines = get_line_data(axes["worst"])
    expected = contours.points[score.rows[worst_index], :, :2]
    np.testing.assert_array_equal(worst_lines["measured"], expected)
    np.testing.assert_array_equal(worst_lines["predicted"], score.predicted[worst_index, :, :2])
    plotted_errors = get_line_data(axes["error-by-point"])["model"][:, 1]
    expected_errors = np.sqrt(squared_distances.mean(axis=0))
    np.testing.assert_allclose(np.nan_to_num(plotted_errors), expected_errors)

    report.write(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert html.count("<img") == len(axes)
    assert f"{score.error:.2f} px RMS" in html


def test_alignment_is_scored_on_held_out_contours():
    fixed, later = (kt.Contours(REFERENCE.sample(300, seed=seed)) for seed in (1, 2))
    moving = kt.tongue.Transform.rigid(5, [2, 6])(later)
    score = score_alignment(kt.align(moving, to=fixed), moving, fixed)
    assert score.held_out and 100 < len(score.rows) < 200
    medians = score.distances.median()
    assert medians["aligned"] < 0.7 * medians["as recorded"]
