import numpy as np
from matplotlib.figure import Figure
from scipy.stats import chi2

from kinetract.report.drawing import draw_isolated_points, draw_prediction_regions


def test_only_points_without_observed_neighbors_are_marked():
    points = np.arange(14.0).reshape(1, 7, 2)
    points[0, [1, 4, 6]] = np.nan
    ax = Figure().subplots()
    draw_isolated_points(ax, points, color="black")
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [10, 11]]


def test_prediction_regions_span_the_chi_squared_quantile():
    ax = Figure().subplots()
    draw_prediction_regions(ax, np.array([[10.0, 20.0]]), [[1.0, 2.0]])
    (regions,) = ax.collections
    expected = 2 * np.sqrt(chi2.ppf(0.95, df=2)) * np.array([[1], [2]])
    np.testing.assert_allclose([regions.get_widths(), regions.get_heights()], expected, rtol=1e-3)
    assert regions.get_offsets().tolist() == [[10, 20]]
