"""Browser tests of the viewer, in a laptop's window."""

import base64
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import kinetract as kt
from kinetract.data.sensors import Audio

MARKUP = "ʃ</script><img src=x onerror=alert(1)><!--&amp;"
TONE_HZ = 2000


def create_recording(name="ata", seconds=3):
    """Simulate a tongue tip that peaks at 0.25 s, 0.75 s and so on, with a tone from 1 s."""
    times = np.arange(100 * seconds) / 100
    points = np.tile([[-10.0, 0], [10, -15]], (len(times), 1, 1))
    points[:, 0, 1] = -5 * np.cos(4 * np.pi * times)
    audio_times = np.arange(44100 * seconds) / 44100
    audio = Audio(np.sin(2 * np.pi * TONE_HZ * audio_times) * (audio_times > 1), 44100)
    phones = pd.DataFrame(
        {"start": [0.5, 0.7, 0.8], "end": [0.7, 0.8, 2.5], "label": ["a", "t", MARKUP]}
    )
    return kt.Sensors(
        points,
        ("TT", MARKUP),
        rate=100,
        axes=("front", "up"),
        source=name,
        audio=audio,
        tiers={"phones": phones},
    )


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_viewer(browser, tmp_path):
    """Open the viewer of some data; afterwards, assert that it had no error and no request."""
    page, events = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: events.append(request.url))
    path = tmp_path / "page.html"

    def open_page(data, **options):
        kt.workflows.build_viewer(data, **options).write(path)
        page.goto(path.as_uri())
        page.evaluate("() => { window.viewer = document.querySelector('.viewer').viewer; }")
        page.wait_for_function("viewer.drawCount > 0")
        return page

    yield open_page
    page.close()
    assert [event for event in events if not str(event).startswith("blob:")] == [path.as_uri()]


def press_keys(page, *keys):
    """Press keys, and return the status line once it is redrawn."""
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_function("viewer.requestId === null")
    return page.inner_text("[name=status]")


def get_timeline_position(page, time, row_index=0):
    return page.evaluate(
        """([time, index]) => {
          const { left, top } = viewer.timelineCanvas.getBoundingClientRect();
          return [left + viewer.layout.toX(time), top + viewer.layout.rows[index].box.y + 8];
        }""",
        [time, row_index],
    )


def save_figure(page, choice):
    with page.expect_download() as download:
        page.select_option("[name=save]", choice)
    return download.value.path()


def test_keyboard_steps_through_frames_tokens_and_landmarks(open_viewer):
    page = open_viewer(create_recording())
    assert page.evaluate("document.documentElement.scrollHeight") == 768
    assert press_keys(page, "Shift+ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft").startswith(
        "0.110 s   ·   frame 11"
    )
    assert "0.700 to 0.800 s (100 ms)" in press_keys(page, "ArrowDown", "ArrowDown")
    press_keys(page, "z")
    assert page.evaluate("viewer.view") == pytest.approx([0.69, 0.81])
    status = press_keys(page, "Escape", "a", "Home", *"....")
    assert status.startswith("0.750 s")
    assert "MAXC of t (TT y)" in status


def test_pointer_scrubs_selects_and_zooms(open_viewer):
    page = open_viewer(create_recording())
    page.mouse.move(*get_timeline_position(page, 1))
    page.mouse.down()
    page.mouse.move(*get_timeline_position(page, 2))
    page.mouse.up()
    assert page.evaluate("viewer.time") == pytest.approx(2, abs=0.01)
    page.mouse.click(*get_timeline_position(page, 0.6, row_index=2))
    assert page.evaluate("viewer.selection") == [0.5, 0.7]
    page.mouse.wheel(0, -500)
    page.wait_for_function("viewer.visibleDuration < 2")
    start, end = page.evaluate("viewer.view")
    assert (0.6 - start) / (end - start) == pytest.approx(0.6 / 3, abs=0.01)
    page.get_by_label("TT speed").click()
    press_keys(page)
    assert page.evaluate("viewer.layout.rows.at(-1).trajectory.name") == "TT speed"


def test_slow_playback_follows_the_audio_of_the_selection(open_viewer):
    page = open_viewer(create_recording())
    page.select_option("[name=speed]", "0.25")
    press_keys(page, "ArrowDown")
    page.check("[name=loop]")
    page.keyboard.press("Space")
    state = page.wait_for_function(
        """() => {
          const audio = viewer.player.audio;
          return audio?.currentTime > 0 && [audio.playbackRate, audio.duration, viewer.time];
        }"""
    ).json_value()
    assert state[:2] == pytest.approx([0.25, 0.2], abs=1e-3)
    assert 0.5 <= state[2] <= 0.7
    page.uncheck("[name=loop]")
    page.wait_for_function("!viewer.player.isPlaying")
    assert page.evaluate("viewer.time") == pytest.approx(0.6)


def test_spectrogram_shows_a_tone_at_its_time_and_frequency(open_viewer, tmp_path):
    page = open_viewer(create_recording())
    uri, max_frequency = page.evaluate(
        "[viewer.clip.spectrogram.canvas.toDataURL(), viewer.clip.spectrogram.maxFrequency]"
    )
    (tmp_path / "image.png").write_bytes(base64.b64decode(uri.partition(",")[2]))
    darkness = 1 - imread(tmp_path / "image.png")[::-1, :, 0]
    profile = darkness[:, darkness.shape[1] // 2] ** 8
    frequencies = (np.arange(len(profile)) + 0.5) / len(profile) * max_frequency
    assert np.average(frequencies, weights=profile) == pytest.approx(TONE_HZ, abs=40)
    onset_column = (darkness[profile.argmax()] > 0.5).argmax()
    assert 3 * onset_column / darkness.shape[1] == pytest.approx(1, abs=0.01)


def test_search_crosses_recordings_and_labels_stay_text(open_viewer):
    page = open_viewer([create_recording(), create_recording("<i>second&amp;")])
    page.fill("[name=search]", "</SCRIPT>")
    press_keys(page, "Enter", "Enter")
    assert page.inner_text("[name=matches]") == "2 of 2"
    assert page.locator("[name=clip] :checked").inner_text() == "<i>second&amp;"
    assert page.locator("img, i").count() == 0
    figure = ElementTree.parse(save_figure(page, "view.svg"))
    assert MARKUP in [element.text for element in figure.findall(".//{*}text")]
    assert not figure.findall(".//{*}script") + figure.findall(".//{*}img")


@pytest.mark.parametrize("y_up", [True, False])
def test_saved_frame_has_equal_scale_and_the_files_orientation(open_viewer, y_up):
    contour = np.array([[0.0, 0], [30, 20], [60, 5]])
    page = open_viewer(kt.Contours([contour, contour + 3], y_up=y_up, corresponding=False))
    assert press_keys(page, "ArrowRight") == "contour 1"
    figure = ElementTree.parse(save_figure(page, "frame.svg"))
    (path,) = figure.findall(".//{*}g/{*}path[@stroke-width='2.5']")
    vertices = path.get("d")[1:].replace("h0.01", "").split("L")
    steps = np.diff([list(map(float, vertex.split())) for vertex in vertices], axis=0)
    expected_steps = np.diff(contour, axis=0) * [1, -1 if y_up else 1]
    np.testing.assert_allclose(steps / steps[0, 0] * 30, expected_steps, atol=0.01)
    assert imread(save_figure(page, "frame.png"), format="png").shape[1] > 2000


def test_gap_in_time_shows_no_frame(open_viewer):
    recording = replace(create_recording(), tiers={})
    page = open_viewer(recording[np.r_[:100, 200:300]])
    page.mouse.click(*get_timeline_position(page, 1.2))
    assert "no frame" in press_keys(page)
    assert press_keys(page, "ArrowLeft").startswith("0.990 s")
    assert press_keys(page, "ArrowRight").startswith("2.000 s")


def test_real_recording_marks_its_contour_as_an_estimate(open_viewer, shared):
    page = open_viewer(shared / "data/articulatory/formats/mview-mat/JW12_TP007.mat")
    page.fill("[name=search]", "home")
    assert "selection 4.5" in press_keys(page, "Enter")
    texts = [item.text for item in ElementTree.parse(save_figure(page, "frame.svg")).iter()]
    assert {"tongue, estimated from the sensors", "palate, pharynx wall", "T1"} <= set(texts)
