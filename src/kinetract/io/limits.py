"""Input size limits, set well above real studies and checked before the data is loaded."""

from ..data.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
MAX_FILES = 500_000
MAX_COLUMNS = 200_000
MAX_POINTS = 10_000
MAX_VALUES = 250_000_000


def check_limit(source: object, count: float, limit: int, unit: str) -> None:
    """Raise `InputError` if a count exceeds its limit.

    Parameters
    ----------
    source : object
        The file or directory, for the error message.
    count : float
        The actual count, or the count that a file header declares.
    limit : int
        The maximum allowed count.
    unit : str
        Plural noun for the counted items, such as "bytes".
    """
    if count > limit:
        raise InputError(
            f"{source}: {count:,.0f} {unit} exceed the limit of {limit:,}; "
            "split the data, or re-export the file if this size is wrong"
        )
