import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from benchmarks.ucm_simulations import KnownTask
from kinetract.report.manifold_plots import ARROW_SCALE, DISPLACEMENT_STD_COUNT

COORDINATE_NAMES = [point + axis for point in ("T1", "T2", "MNI") for axis in "xy"]


@pytest.fixture
def sensors():
    deviations = np.random.default_rng(0).normal(size=(40, 6))
    return pd.DataFrame(deviations + np.array([-10, 0, -25, 8, -3, -14]), columns=COORDINATE_NAMES)


def test_arrows_equal_scaled_null_space_direction(sensors, raises_input_error):
    study = kt.control.ManifoldStudy(KnownTask(np.ones((1, 6))), sensors)
    ax = kt.report.plot_null_space(study, direction=1, walls=[[[0, 10], [-30, 15]]])
    direction, arrows = study.directions().iloc[1], ax.collections[0]
    expected = (
        ARROW_SCALE
        * DISPLACEMENT_STD_COUNT
        * direction["sd"]
        * direction[COORDINATE_NAMES].to_numpy(float)
    )
    np.testing.assert_allclose(np.column_stack([arrows.U, arrows.V]).ravel(), expected)
    np.testing.assert_allclose(arrows.XY.ravel(), sensors.mean())
    assert ax.get_aspect() == 1
    with raises_input_error("direction", 5):
        kt.report.plot_null_space(study, direction=5)


def test_factors_are_drawn_as_bars_or_sensor_arrows(sensors):
    factors = kt.measure.ArticulatorFactors().set_output(transform="pandas").fit(sensors)
    scores = factors.transform(sensors)
    study = kt.control.ManifoldStudy(KnownTask(np.ones((1, scores.shape[1]))), scores)
    assert len(kt.report.plot_null_space(study).patches) == scores.shape[1]
    arrows = kt.report.plot_null_space(study, factors=factors).collections[0]
    np.testing.assert_allclose(arrows.XY.ravel(), sensors.mean())


def test_report_lists_outlier_token(sensors):
    sensors.iloc[17] += 8

    def get_table(heading, **options):
        study = kt.control.ManifoldStudy(KnownTask(np.ones((1, 6))), sensors, **options)
        sections = kt.report.manifold_report(study).sections
        return next(section for section in sections if section.heading == heading).blocks[-1]

    assert get_table("Excluded outliers")["rows"].tolist() == ["17"]
    assert get_table("Tokens farthest from the manifold", robust=False)["row"].iloc[0] == 17


def test_report_opens_with_variances_and_contrast(sensors):
    task, labels = KnownTask(np.ones((1, 6))), np.tile(["p", "t"], 20)
    study = kt.control.ManifoldStudy(task, sensors, labels, baseline="t")
    variance_ax, contrast_ax = kt.report.manifold_report(study).sections[0].blocks[0].figure.axes
    row = study.table.iloc[0]
    np.testing.assert_allclose(
        variance_ax.lines[1].get_ydata(), [row["v_ort"], row["baseline_v_ort"]]
    )
    np.testing.assert_allclose(
        contrast_ax.collections[0].get_segments()[0][:, 1],
        [row["contrast_low"], row["contrast_high"]],
    )
    assert contrast_ax.get_yscale() == "log" and "mm²" in variance_ax.get_ylabel()


def test_time_course_plots_index_at_each_instant(sensors, raises_input_error):
    task = KnownTask(np.ones((1, 6)))
    study = kt.control.ManifoldStudy(task, sensors, time=np.tile([0.75, 0.25], 20))
    line = kt.report.manifold_report(study).pictures[0].figure.axes[0].lines[0]
    np.testing.assert_allclose(line.get_xydata(), study.table[["time", "index"]])
    with raises_input_error("table", "contrast"):
        kt.report.plot_manifold_time_course(study.table, statistic="contrast")


def test_report_explains_missing_null_space(sensors, tmp_path):
    study = kt.control.ManifoldStudy(KnownTask(np.eye(6)), sensors)
    kt.report.manifold_report(study).write(tmp_path / "page.html")
    assert "no null space" in (tmp_path / "page.html").read_text()
