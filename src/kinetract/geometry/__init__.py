"""Points and contours: transforms, resampling, filtering, polar coordinates and polylines."""
