"""Saving a model from a command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import kinetract as kt

from .console import print_message


def save_model(model: Any, output: Path, inputs: Iterable[str | Path]) -> None:
    """Save a model, and warn if the file contains training samples.

    Parameters
    ----------
    model : object
        A fitted model.
    output : Path
        The ``.ktm`` file to write.
    inputs : iterable of path-like
        The input files, whose hashes are stored.
    """
    kt.save(model, output, inputs=inputs)
    print_message(f"Wrote {output}")
    if model.contains_training_data:
        print_message(
            f"{output} contains training samples, because this model predicts from them. "
            "Share it only where the data may be shared."
        )
