"""The time to write and open the viewer's page, and its frame rate."""

import shutil
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import kinetract as kt
from kinetract.data.sensors import Audio

from .common import SHARED, Result, measure_wall_time

TITLE = "Speed of the viewer"
_RECORDING_PATH = SHARED / "data/articulatory/formats/mview-mat/JW12_TP007.mat"
_VIEWER = "document.querySelector('.viewer').viewer"
_PLAYBACK_SCRIPT = f"""async () => {{
  const viewer = {_VIEWER}, start = performance.now(), count = viewer.drawCount;
  const startTime = viewer.time;
  await new Promise(resolve => setTimeout(resolve, 4000));
  if (viewer.time < startTime + 2) throw new Error("playback stalled");
  return 1000 * (viewer.drawCount - count) / (performance.now() - start);
}}"""


def repeat_recording(recording, seconds):
    """Repeat the part of a recording that has audio, with its labels, to last `seconds`."""
    audio, rate = recording.audio, recording.rate
    frame_count = int(len(audio.samples) / audio.rate * rate)
    period = frame_count / rate
    samples = audio.samples[: round(period * audio.rate)]
    tiers = {}
    for name, tier in recording.tiers.items():
        starts = np.arange(0, seconds, period)
        copies = (
            tier.assign(start=tier["start"] + offset, end=tier["end"] + offset) for offset in starts
        )
        tiers[name] = pd.concat(copies, ignore_index=True).loc[lambda rows: rows["end"] < seconds]
    return replace(
        recording,
        points=recording.points[np.arange(round(seconds * rate)) % frame_count],
        labels=pd.DataFrame(),
        audio=Audio(np.resize(samples, round(seconds * audio.rate)), audio.rate),
        tiers=tiers,
        source="repeated",
    )


def measure_page(browser, recording, path):
    write_seconds = measure_wall_time(
        lambda: kt.workflows.build_viewer(recording).write(path), repeats=2
    )
    open_seconds = []
    for index in range(3):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_function(f"{_VIEWER}.drawCount > 0")
        open_seconds.append(time.perf_counter() - start)
        if index == 2:
            # Playback starts 2 s before the end of the visible interval, so that it scrolls once.
            page.evaluate(f"{_VIEWER}.seek(8)")
            page.keyboard.press("Space")
            frame_rate = page.evaluate(_PLAYBACK_SCRIPT)
        page.close()
    return {
        "page, MB": path.stat().st_size / 1e6,
        "writing, s": write_seconds,
        "opening, s": statistics.median(open_seconds),
        "frames per second": frame_rate,
    }


def run_benchmarks():
    recording = kt.workflows.read_session(_RECORDING_PATH)[0]
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(directory) / "page.html"
        rows = [
            {"recording": f"{seconds} s"}
            | measure_page(browser, repeat_recording(recording, seconds), path)
            for seconds in (60, 600)
        ]
    target = {"recording": "target for 60 s", "opening, s": 2, "frames per second": 30}
    yield Result(
        "Opening and playing a recording",
        "X-ray Microbeam recording JW12_TP007, repeated: 8 pellets at 146 Hz, audio, two label "
        "tiers, the estimated contour and gesture landmarks. Headless Chromium without a GPU, at "
        "1366 by 768 pixels. Opening lasts until the first complete drawing (median of 3). The "
        "frame rate counts drawings in 4 s of playback with audio; the browser's maximum is 60.",
        pd.DataFrame([*rows, target]),
    )
