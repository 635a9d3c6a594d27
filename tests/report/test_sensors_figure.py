import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from kinetract.report.sensors import create_sensors_figure

POINTS = np.tile([[1.0, 15, 2], [0, -12, 10]], (50, 1, 1))
PALATE = np.array([[-5.0, 8], [-30, 20]])


def test_side_view_faces_right_and_projects_palate():
    sensors = kt.Sensors(POINTS, ("TT", "$UL$"), axes=("left", "back", "up"), palate=PALATE)
    ax = kt.report.plot_sensors(sensors)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("y, toward the back (mm)", "z, up (mm)")
    assert (ax.xaxis_inverted(), ax.yaxis_inverted(), ax.get_aspect()) == (True, False, 1)
    assert {text.get_text(): tuple(text.xy) for text in ax.texts} == {
        "TT": (15, 2),
        "$UL$": (-12, 10),
    }
    assert_allclose(ax.lines[-1].get_xydata(), [[5, 8], [30, 20]])


def test_unknown_axes_plot_all_views_and_name_the_option():
    captioned_figure = create_sensors_figure(kt.Sensors(POINTS, ("a", "b")))
    assert len(captioned_figure.figure.axes) == 4
    assert "--axes" in captioned_figure.caption


@pytest.mark.parametrize("missing_frames", [slice(7, 8), slice(None)])
def test_missing_frames_are_marked(tmp_path, missing_frames):
    points = POINTS.copy()
    points[missing_frames] = np.nan
    captioned_figure = create_sensors_figure(kt.Sensors(points, ("a", "b"), rate=100))
    captioned_figure.figure.savefig(tmp_path / "sensors.png")
    marked_frames = [
        path.vertices[0, 0]
        for collection in captioned_figure.figure.axes[-1].collections
        for path in collection.get_paths()
    ]
    assert marked_frames == ([7, 7] if missing_frames.start else [])
