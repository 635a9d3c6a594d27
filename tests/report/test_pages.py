"""Browser tests of every command's report, with markup in the input labels."""

import shlex
import shutil
from pathlib import Path

import pytest
from matplotlib.text import Text

import kinetract as kt
from benchmarks.command_inputs import write_inputs
from kinetract.cli.app import run_command_line

MARKUP = "ʃɑ<img src=x onerror=alert(1)></script>$\\frac$&amp;"
SENSOR_ARGUMENTS = "ema.csv --sensors TT,TB,TD --axes front,up --scale 1"
LEARN_COMMAND = (
    f"learn tokens.csv --inputs LX,JA,UY,LY,CL,CA,TL,TA --outputs 'LA,{MARKUP}' -o map.ktm"
)
FIT_COMMAND = "tongue fit tongue.csv --tip last -o tongue.ktm"
COMMANDS = {
    "learn": f"{LEARN_COMMAND} --learner linear",
    "ucm": "ucm map.ktm tokens.csv --condition vowel -o out.csv",
    "simulate": "simulate '<b>ʃɑ$x^$.G' -o out.csv",
    "info": "info tongue.csv",
    "fit": FIT_COMMAND,
    "adapt": "tongue adapt tongue.ktm moved.csv --tip last --contours 10 -o new.ktm",
    "predict": "tongue predict tongue.ktm tongue.csv -o out.csv",
    "fill": "tongue fill tongue.ktm gaps.csv -o out.csv",
    "align": "tongue align moved.csv --to tongue.csv -o out.csv",
    "place": "tongue place reference --sensors 3",
    "sensors": f"tongue predict reference {SENSOR_ARGUMENTS} -o out.csv",
    "measure": f"measure {SENSOR_ARGUMENTS} --palate palate.csv --per frame -o out.csv",
}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    input_directory = tmp_path_factory.mktemp("pages")
    write_inputs(input_directory, 0.1)
    for name in ("tongue", "moved", "gaps", "tokens"):
        table = kt.read_table(input_directory / f"{name}.csv").rename(columns={"TBCD": MARKUP})
        for column in {"recording", "vowel"} & set(table.columns):
            table[column] = MARKUP + table[column].astype(str)
        kt.write_table(table, input_directory / f"{name}.csv")
    (input_directory / "<b>ʃɑ$x^$.G").write_text("10 0\n'LA' 0 0 9 0 -2 8 1 JA=8,UH=5,LH=1\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(input_directory)
        for command in (COMMANDS["learn"], FIT_COMMAND):
            run_command_line(shlex.split(command))
    return input_directory


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("name", COMMANDS)
def test_report_is_self_contained_and_escapes_labels(name, input_directory, browser, monkeypatch):
    monkeypatch.chdir(input_directory)
    run_command_line([*shlex.split(COMMANDS[name]), "--report", f"{name}.html"])
    page_uri = Path(f"{name}.html").resolve().as_uri()
    page, events = browser.new_page(viewport={"width": 800, "height": 600}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error))
    page.goto(page_uri)

    assert events == [page_uri]
    assert page.locator("img:not(figure > img), b").count() == 0
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert widths and min(widths) > 100
    assert page.evaluate("document.documentElement.scrollWidth") <= 800
    text = page.inner_text("body")
    assert name == "info" or "Methods" in text
    if name in ("learn", "ucm"):
        assert MARKUP in text


def test_labels_are_not_parsed_as_mathtext():
    ax = kt.report.plot_tract(kt.VocalTract().sample(1), labels=[MARKUP])
    (label,) = ax.figure.findobj(
        lambda artist: isinstance(artist, Text) and artist.get_text() == MARKUP
    )
    assert not label.get_parse_math()
