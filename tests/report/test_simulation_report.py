import shutil

import numpy as np
import pytest

import kinetract as kt
from kinetract.control import Gesture, Score, score_from_phones
from kinetract.report.simulation import simulation_report, simulations_report


def create_report(score):
    return simulation_report(score, kt.simulate(score))


def test_tract_plot_matches_outline_with_equal_aspect():
    tract = kt.VocalTract()
    ax = kt.report.plot_tract(tract.neutral)
    assert ax.get_aspect() == 1
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), tract.outline(tract.neutral).lower)


def test_suppressed_gesture_has_largest_target_error():
    score = Score([Gesture("LA", 0, 0.3, -2), Gesture("LA", 0.1, 0.3, 11)], name="a/b/TVb.G")
    report = create_report(score)
    largest_errors = report.sections[-1].blocks[-1]
    assert report.title == "Simulation of TVb.G"
    assert largest_errors["target"].tolist() == [11, -2]
    assert largest_errors["nearest"].max() < 0


def test_report_opens_with_coupling_graph_on_the_scores_time_axis():
    score = kt.control.plan_score("spin", speech_rate=2)
    graph_axes, score_axes = create_report(score).sections[0].blocks[0].figure.axes
    assert graph_axes.get_xlim() == score_axes.get_xlim()
    node_times = {text.get_text(): text.get_position()[0] for text in graph_axes.texts}
    assert node_times["IH"] == pytest.approx(0.25 * 30 / 360)
    assert "90°" in node_times


def test_animations_play_and_seek_independently(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    reports = [create_report(score_from_phones(phones)) for phones in ("iy", "b aa b")]
    simulations_report(reports).write(tmp_path / "page.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "page.html").as_uri())
        first, second = page.locator(".viewer").all()
        second.press("Shift+ArrowRight")
        playwright.expect(second.locator("[name=status]")).to_contain_text("0.050 s")
        assert first.locator("[name=status]").inner_text().startswith("0.000 s")
        lip_targets = second.evaluate(
            "root => root.viewer.clip.trajectories.find(item => item.name === 'LA').targets"
        )
        assert lip_targets[0][2:] == [-2, "B"]
        first.locator("[name=play]").click()
        playwright.expect(first.locator("[name=status]")).not_to_contain_text("0.000 s")
        assert second.locator("[name=status]").inner_text().startswith("0.050 s")
        assert not errors
