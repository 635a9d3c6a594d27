"""Statistics of contour shape: common axes, measures, normalization and tests."""
