import numpy as np
import pandas as pd
import pytest

import kinetract as kt

# A quarter circle of radius 40 mm, from the front of the palate to the pharynx.
ANGLES = np.radians(np.linspace(90, 180, 181))
WALL = 40 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def convert_polar(radius, degrees):
    return radius * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


@pytest.mark.parametrize("step", [1, -1])
def test_degree_and_location_inside_a_circle(step):
    tongue = [
        [convert_polar(41, 100), convert_polar(30, 120), convert_polar(35, 160)],
        [convert_polar(32, 95), convert_polar(38, 125), convert_polar(20, 170)],
    ]
    table = kt.measure.constrictions(tongue, WALL[:91][::step], WALL[91:][::step])
    np.testing.assert_allclose(table[["TTCD", "TBCD"]], [[-1, 5], [8, 2]], atol=0.01)
    arc_lengths = 40 * np.radians([[10, 70], [5, 35]])
    np.testing.assert_allclose(table[["TTCL", "TBCL"]], arc_lengths, atol=0.1)


def test_reversed_or_inverted_tongue_is_rejected(raises_input_error):
    tongue, palate = np.array([[[-10, 4], [-30, 7], [-45, 2]]]), np.array([[0, 10], [-50, 10]])
    with raises_input_error("tongue"):
        kt.measure.constrictions(tongue[:, ::-1], palate)
    with raises_input_error("tongue"):
        kt.measure.constrictions(tongue * [-1, 1], palate * [-1, 1])
    with raises_input_error("palate"):
        kt.measure.constrictions(tongue * [1, -1], palate * [1, -1])


def test_wall_endpoint_or_missing_sensor_gives_nan():
    tongue = [
        [convert_polar(35, 80), convert_polar(25, 120), convert_polar(37, 150)],
        [convert_polar(35, 95), convert_polar(39, 120), [np.nan] * 2],
    ]
    table = kt.measure.constrictions(tongue, WALL[:91])
    assert table[["TTCD", "TBCD"]].isna().to_numpy().tolist() == [[True, True], [False, True]]


@pytest.mark.parametrize("contour", [None, "reference"])
def test_jw12_ao_is_narrower_than_ae(shared, contour):
    directory = shared / "data/articulatory/sets/xrmb-jw12-vowels"
    tokens = kt.read_table(directory / "tokens.csv")
    names = ("T1", "T2", "T3", "T4")
    points = tokens[[name + axis for name in names for axis in "xy"]].to_numpy().reshape(-1, 4, 2)
    walls = {name: kt.io.read_trace(directory / f"{name}.csv") for name in ("palate", "pharynx")}
    frame_labels = pd.DataFrame({"time": np.arange(len(points))})
    pellets = kt.Sensors(points, names, frame_labels, axes=("front", "up"), **walls)
    model = kt.tongue.FleshModel(n_points=41) if contour else None
    table = kt.workflows.measure_recordings(pellets, contour=model).table
    medians = table.groupby(tokens["Label"])[["TBCD", "TBCL"]].median()
    assert medians["TBCD"]["IY1"] < medians["TBCD"]["AO1"] < medians["TBCD"]["AE1"]
    assert medians["TBCL"]["AO1"] > medians["TBCL"]["AE1"] + 25
    assert table["TBCD"].notna().mean() > 0.95
    if contour:
        assert table["TBCD"][table["extrapolated"].fillna(False)].min() > 0.05
        # Pharyngeal locations do not accumulate at the end of the trace or of the search range.
        locations = table["TBCL"][table["extrapolated"].fillna(False)]
        trace_length = np.linalg.norm(np.diff(kt.measure.tract_wall(**walls), axis=0), axis=1).sum()
        assert 0.05 < np.mean(locations > trace_length) < 0.95


def test_mri_constrictions_match_the_table_and_are_signed(shared):
    data = shared / "data/articulatory"
    outlines = kt.read_contours(data / "formats/rtmri-pts", scale=200 / 272)
    table = kt.workflows.measure_recordings(outlines).table
    expected = pd.read_csv(data / "sets/usc-timit-rtmri/F5_constrictions.csv")
    expected = (
        expected[expected["recording"] == "326_330"].set_index("frame").drop(columns="recording")
    )
    actual = table.set_index("frame").loc[expected.index, expected.columns].to_numpy()
    # The table is unsigned, and was made from points rounded to a tenth of a pixel.
    is_open = actual > 0.1
    assert is_open.mean() > 0.8
    np.testing.assert_allclose(actual[is_open], expected.to_numpy()[is_open], atol=0.1)
    assert -8 < actual.min() < -1


def test_mri_lips_close_in_aba(shared):
    track = kt.read_contours(shared / "data/articulatory/formats/span-track-mat", scale=200 / 84)
    lips = kt.measure.outline_constrictions(track)["lips"]
    assert lips.min() < 1.5 < 4 < min(lips[: lips.idxmin()].max(), lips[lips.idxmin() :].max())


def test_outline_without_required_parts_is_rejected(raises_input_error):
    with raises_input_error("outlines", match="palate"):
        kt.measure.outline_constrictions(kt.Contours(np.zeros((3, 11, 2))))


@pytest.mark.parametrize(
    ("palate", "defined", "undefined"),
    [([[30, -8], [-110, 76]], "TT", "TB"), ([[30, 62], [-45, 2], [-90, -14]], "TB", "TT")],
)
def test_contour_location_is_missing_on_the_region_boundary(palate, defined, undefined):
    # The wall diverges from one end of the tongue, so the distance has a single minimum.
    points = np.tile([[-14, 0], [-30, 2], [-46, -2.0]], (5, 1, 1))
    walls = {"palate": np.array(palate, float), "pharynx": np.array([[-115, -15], [-115, -60.0]])}
    sensors = kt.Sensors(points, ("TT", "TB", "TD"), rate=100, axes=("front", "up"), **walls)
    model = kt.tongue.FleshModel(distances=[10, 26, 42])
    table = kt.workflows.measure_recordings(sensors, contour=model).table
    assert table[["TTCD", "TBCD", f"{defined}CL"]].notna().all(axis=None)
    assert table[f"{undefined}CL"].isna().all()
    region = {"TT": "tip", "TB": "body"}[defined]
    assert set(table["problem"]) == {f"{undefined}CL undefined (narrower toward the {region})"}


@pytest.mark.parametrize("ridge_x", np.arange(-16, -34, -2.0))
def test_contour_constriction_between_the_first_two_sensors_is_found(ridge_x):
    points = np.tile([[-14, 0], [-32, 2], [-48, -2.0]], (5, 1, 1))
    palate = np.array([[ridge_x + 40, 45], [ridge_x, 6], [ridge_x - 40, 45]])
    walls = {"palate": palate, "pharynx": np.array([[-115, 40], [-115, -60.0]])}
    sensors = kt.Sensors(points, ("TT", "TB", "TD"), rate=100, axes=("front", "up"), **walls)
    model = kt.tongue.FleshModel(distances=[10, 28, 44], n_points=41)
    row = kt.workflows.measure_recordings(sensors, contour=model).table.iloc[0]
    expected = np.nanmin(kt.measure.wall_distances(model.fit(sensors).predict(sensors), **walls))
    region = "TT" if row["TTCD"] < row["TBCD"] else "TB"
    assert row[f"{region}CD"] == pytest.approx(expected)
    assert row[f"{region}CL"] == pytest.approx(np.hypot(40, 39), abs=2)


def test_jw11_blade_constriction_of_s_has_a_location(shared):
    recordings = kt.workflows.read_session(
        shared / "data/articulatory/formats/xrmb-txy/jw11_tp005.txy"
    )
    model = kt.tongue.FleshModel(n_points=41)
    result = kt.workflows.measure_recordings(recordings, per="frame", contour=model, formants=False)
    locations = result.table["TTCL"][result.table["label"] == "s"]
    assert locations.notna().mean() > 0.95
    assert locations.max() < 25
