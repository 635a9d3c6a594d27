"""Sensor recording readers: one module per file format, dispatched by `read_sensors`."""

from .reading import FORMATS, read_recordings, read_sensors
from .traces import is_trace, read_trace

__all__ = ["FORMATS", "is_trace", "read_recordings", "read_sensors", "read_trace"]
