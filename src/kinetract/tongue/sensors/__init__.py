"""Contours from flesh-point sensors (EMA or microbeam), and sensor placement."""
