"""Arguments and options that the tongue commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..data.errors import InputError
from .options import parse_numbers

if TYPE_CHECKING:
    from ..tongue.model import TongueModel

ModelArgument = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help='A .ktm tongue model, or "reference" for the built-in one.'
    ),
]
ContourFiles = Annotated[
    list[Path], typer.Argument(metavar="FILE", help="One speaker's contour files, or directories.")
]
TipOffset = Annotated[
    float | None,
    typer.Option(
        metavar="MM", help="The distance from the end of the model's contours to the tip."
    ),
]


def load_tongue_model(path: Path) -> TongueModel:
    """Load the tongue model that an argument names.

    Parameters
    ----------
    path : Path
        A ``.ktm`` file, or "reference" for the built-in model.

    Returns
    -------
    TongueModel
        The model.
    """
    import kinetract as kt

    if str(path).lower() == "reference":
        return kt.TongueModel.reference()
    model = kt.load(path)
    if not isinstance(model, kt.TongueModel):
        raise InputError(
            f"{path}: is a {type(model).__name__}, not a tongue model; give one from "
            '`kinetract tongue fit` or `kinetract tongue adapt`, or the word "reference"'
        )
    return model


def parse_landmarks(text: str) -> int | list[int]:
    """Parse the value of ``--landmarks``.

    Parameters
    ----------
    text : str
        One integer, or several separated by commas.

    Returns
    -------
    int or list of int
        The number of landmarks to select, or their point indices.
    """
    numbers = parse_numbers(text, "--landmarks")
    if not numbers or not all(number.is_integer() for number in numbers):
        raise InputError(f"--landmarks must be a count (4) or point indices (2,8,19), got {text!r}")
    return [int(number) for number in numbers] if len(numbers) > 1 else int(numbers[0])
