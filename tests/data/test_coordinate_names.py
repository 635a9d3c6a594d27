import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.data.coordinate_names import group_coordinate_columns
from kinetract.ucm.decoys import find_named_points


@pytest.mark.parametrize("template", ["{0}{1}", "{1}_{0}", "{0}_pos_{1}", "{0}.{1} (mm)"])
def test_reader_and_decoys_find_the_same_points(tmp_path, template):
    point_names = ("apex", "body", "UL")
    column_names = [template.format(point, axis) for point in point_names for axis in "xy"]
    poses = np.array([[-10.0, 5, -30, 8, 12, 9]] * 3)
    pd.DataFrame(poses, columns=column_names).to_csv(tmp_path / "sensors.csv", index=False)
    assert kt.read_sensors(tmp_path / "sensors.csv").names == point_names
    assert find_named_points(poses, column_names).output_names == ("apex-body",)


@pytest.mark.parametrize(("column_names", "point"), [(["x_1", "y_1"], "1"), (["xT1", "yT1"], "T1")])
def test_compact_names_are_opt_in(column_names, point):
    assert group_coordinate_columns(column_names) == {}
    assert list(group_coordinate_columns(column_names, allow_compact=True)) == [point]


def test_orientations_and_single_axes_are_ignored():
    assert group_coordinate_columns(["TT_ox", "TT_oy", "index", "velocity"]) == {}
