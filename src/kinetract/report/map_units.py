"""The units of a map's inputs, outputs and derivatives, where they are given or evident."""

import re
from collections.abc import Mapping
from typing import Any

from ..data.names import find_column_index

# The model tract's articulators and tasks.
_TRACT_UNITS = dict.fromkeys(["JA", "CA", "TA", "TBCL", "TTCL"], "°")
_TRACT_UNITS |= dict.fromkeys(["LX", "UY", "LY", "CL", "TL", "PRO", "LA", "TBCD", "TTCD"], "mm")
_SUFFIX_UNITS = {"mm": "mm", "cm": "cm", "px": "px", "hz": "Hz", "deg": "°", "ms": "ms"}
_UNIT_SUFFIX = re.compile(rf"[\s_.(\[]({'|'.join(_SUFFIX_UNITS)})[)\]]?$", re.IGNORECASE)
# A formant in Bark, kHz or z-scores is far below this.
_MIN_FORMANT_HZ = 100


def find_map_units(forward: Any, units: Mapping[str, str] | None = None) -> dict[str, str]:
    """Find the unit of each input and output that has a known one.

    Parameters
    ----------
    forward : ForwardMap
        A map with `input_names` and `output_names`.
    units : mapping of str to str, optional
        Units by column name. They override those of the model tract's variables, of formants,
        and of names with a suffix such as ``_mm``.

    Returns
    -------
    dict of str to str
        Units by name.
    """
    inputs, outputs = forward.input_names or (), forward.output_names or ()
    names, is_learned = [*inputs, *outputs], hasattr(forward, "held_out_")
    result = {} if is_learned else {n: _TRACT_UNITS[n] for n in names if n in _TRACT_UNITS}
    for index, name in enumerate(outputs):
        is_formant = re.fullmatch(r"F[1-5]", name, re.IGNORECASE)
        if is_formant and (
            not is_learned or forward.held_out_.output_range[1, index] > _MIN_FORMANT_HZ
        ):
            result[name] = "Hz"
    for name in names:
        if match := _UNIT_SUFFIX.search(name):
            result[name] = _SUFFIX_UNITS[match[1].lower()]
    for name, unit in (units or {}).items():
        result[names[find_column_index(names, name, "the map")]] = unit
    return result


def format_label(name: str, units: Mapping[str, str]) -> str:
    """Append a column's unit to its name, if the unit is known.

    Parameters
    ----------
    name : str
        Column name.
    units : mapping of str to str
        The result of `find_map_units`.

    Returns
    -------
    str
        A label such as "F1 (Hz)".
    """
    return f"{name} ({units[name]})" if name in units and not _UNIT_SUFFIX.search(name) else name


def format_derivative_unit(output: str, input_name: str, units: Mapping[str, str]) -> str:
    """Name the unit of a derivative.

    Parameters
    ----------
    output, input_name : str
        Column names.
    units : mapping of str to str
        The result of `find_map_units`.

    Returns
    -------
    str
        Text such as "Hz per mm", or "Hz per unit of JAW".
    """
    return " per ".join(units.get(name, f"unit of {name}") for name in (output, input_name))
