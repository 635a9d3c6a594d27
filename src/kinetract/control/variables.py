"""Names, aliases and units of the model tract's articulators and tasks."""

from collections.abc import Sequence

from ..tract.kinematics import ANGLES, ARTICULATORS

ALL_ARTICULATORS = (*ARTICULATORS, "NA", "GW")
FORMANTS = ("F1", "F2", "F3", "F4", "F5", "F6")

_BODY_WEIGHTS = dict.fromkeys(("JA", "CL", "CA"), 1.0)
_TIP_WEIGHTS = dict.fromkeys(("JA", "CL", "CA", "TL", "TA"), 1.0)
# The articulators that serve each task, with their weights where a gesture gives none.
TASK_ARTICULATORS = {
    "PRO": {"LX": 1.0},
    "LA": {"JA": 8.0, "UY": 5.0, "LY": 1.0},
    "TBCL": _BODY_WEIGHTS,
    "TBCD": _BODY_WEIGHTS,
    "TTCL": _TIP_WEIGHTS,
    "TTCD": _TIP_WEIGHTS,
    "JAW": {"JA": 1.0},
    "VEL": {"NA": 1.0},
    "GLO": {"GW": 1.0},
}

_CANONICAL_NAMES = {name: name for name in (*ALL_ARTICULATORS, *TASK_ARTICULATORS, *FORMANTS)}
_CANONICAL_NAMES |= {"LP": "PRO", "UH": "UY", "LH": "LY"}


def normalize_variable_name(name: str) -> str:
    """Return the canonical spelling of a tract variable.

    Parameters
    ----------
    name : str
        A name in any letter case, or one of TADA's aliases LP, UH and LH.

    Returns
    -------
    str
        The canonical name, or `name` if it is not a tract variable.
    """
    return _CANONICAL_NAMES.get(name.upper(), name)


def find_variable_index(name: str, names: Sequence[str]) -> int | None:
    """Find a variable by exact name, or else by a unique case-insensitive or alias match.

    Parameters
    ----------
    name : str
        The name to find.
    names : sequence of str
        The available names.

    Returns
    -------
    int or None
        Index into `names`; None if there is no unique match.
    """
    if name in names:
        return names.index(name)
    keys = [normalize_variable_name(other).casefold() for other in names]
    key = normalize_variable_name(name).casefold()
    return keys.index(key) if keys.count(key) == 1 else None


def get_variable_unit(name: str) -> str:
    """Return the unit of a tract variable.

    Parameters
    ----------
    name : str
        Canonical name.

    Returns
    -------
    str
        "mm", "°" or "Hz"; empty for a dimensionless or unknown variable.
    """
    if name in FORMANTS:
        return "Hz"
    if name in ("NA", "GW", "VEL", "GLO") or name not in _CANONICAL_NAMES:
        return ""
    return "°" if name in ANGLES else "mm"
