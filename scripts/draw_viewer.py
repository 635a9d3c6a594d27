"""Draw docs/viewer.png: the viewer with the demo's simulated sentence. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import kinetract as kt
from kinetract.report.viewer.page import Viewer
from kinetract.report.viewer.simulations import build_simulation_clip
from kinetract.workflows.demonstration import SENTENCE

score = kt.control.plan_score(SENTENCE, inventory="fitted")
clip = build_simulation_clip(kt.simulate(score), "simulated sentence", score)
(closure_end,) = (
    end
    for trajectory in clip.trajectories
    for _, end, target, segment in trajectory.targets
    if (trajectory.name, segment) == ("TTCD", "T") and target < 0
)
with tempfile.TemporaryDirectory() as directory, sync_playwright() as driver:
    Viewer([clip]).write(path := Path(directory, "viewer.html"))
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 600})
    page.goto(path.as_uri())
    page.evaluate("time => document.querySelector('.viewer').viewer.seek(time)", closure_end)
    page.screenshot(path=Path(__file__).parents[1] / "docs" / "viewer.png")
