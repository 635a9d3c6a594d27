"""Tongue contour readers: one module per file format, dispatched by `read_contours`."""

from .formats import FORMATS
from .reading import read_contour_files, read_contour_groups, read_contours

__all__ = ["FORMATS", "read_contour_files", "read_contour_groups", "read_contours"]
