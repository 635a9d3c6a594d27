"""The contour file formats, in the order in which they are detected."""

from collections.abc import Iterable

from ...data.contours import Contours
from ..format_detection import Format
from . import (
    aaa,
    autotrace,
    deeplabcut,
    edgetrak,
    getcontours,
    long,
    palatoglossatron,
    pts,
    sleap,
    span,
    ultratrace,
    wide,
)

# Formats with a signature precede those that are detected only by their table shape.
FORMATS: tuple[Format[Iterable[Contours]], ...] = (
    pts.FORMAT,
    ultratrace.FORMAT,
    getcontours.FORMAT,
    span.FORMAT,
    edgetrak.FORMAT,
    autotrace.FORMAT,
    palatoglossatron.FORMAT,
    sleap.FORMAT,
    deeplabcut.FORMAT,
    aaa.FORMAT,
    long.FORMAT,
    wide.FORMAT,
)
