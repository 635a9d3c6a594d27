"""Tables of a map's predictions and Jacobians, appended to the query rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.column_names import make_names_unique
from ..data.errors import InputError
from ..data.formatting import format_count
from ..data.names import normalize_name
from ..maps.input_noise import TYPICAL_SENSOR_NOISE
from .table_selection import get_numeric_columns

_MIN_INPUT_NOISE_BIAS = 0.1


def build_prediction_table(
    forward: Any,
    table: pd.DataFrame,
    *,
    inputs: Sequence[str] | None = None,
    jacobian: bool = False,
    std: bool = False,
) -> pd.DataFrame:
    """Append a map's predictions to each row of a table.

    Parameters
    ----------
    forward : map
        A learned or analytic map.
    table : DataFrame
        One row per query, with a column for each input of the map.
    inputs : sequence of str, optional
        The input columns, in the map's order. By default, the map's input names.
    jacobian : bool, default False
        Add each entry of the Jacobian.
    std : bool, default False
        Add standard deviations. Only a learned map has them.

    Returns
    -------
    DataFrame
        `table` with new columns. An output ``F1`` and an input ``JAW`` give ``F1_predicted`` and
        ``dF1_dJAW``, and with `std` also ``F1_std`` and ``dF1_dJAW_std``. A derivative that the
        training data do not determine always has an infinite std column, and
        ``attrs["unknown"]`` names those inputs. ``outside`` flags rows beyond the training data.
        A column of `table` with the name of a new one gets the suffix ``_given``, or
        ``_given_2`` and so on if that name exists too.

    Examples
    --------
    >>> import kinetract as kt, pandas as pd
    >>> tract = kt.VocalTract()
    >>> poses = pd.DataFrame([tract.neutral], columns=tract.input_names)
    >>> build_prediction_table(tract, poses, jacobian=True)[["LA_predicted", "dLA_dUY"]].round(2)
       LA_predicted  dLA_dUY
    0          7.76      1.0
    """
    input_names = _get_input_names(forward, inputs, table.attrs.get("source", "the table"))
    X = get_numeric_columns(table, input_names).to_numpy()
    if std and not hasattr(forward, "domain_"):
        raise InputError(
            f"a {type(forward).__name__} is exact and has no standard deviation; omit `std`",
            parameter="std",
            value=std,
        )
    values, stds = forward.predict(X, return_std=True) if std else (forward.predict(X), None)
    values = np.reshape(values, (len(X), -1))
    outputs = forward.output_names or [f"y{index}" for index in range(values.shape[1])]
    new_columns: list[tuple[str, Any]] = [
        (f"{name}_predicted", values[:, index]) for index, name in enumerate(outputs)
    ]
    if stds is not None:
        stds = stds.reshape(values.shape)
        new_columns += [(f"{name}_std", stds[:, index]) for index, name in enumerate(outputs)]
    unknown = []
    if jacobian:
        jacobians, stds = (
            forward.jacobian(X, return_std=True) if std else (forward.jacobian(X), None)
        )
        if hasattr(forward, "domain_"):
            unknown = np.array(input_names)[forward.domain_.is_unidentifiable].tolist()
        for row, column in np.ndindex(jacobians.shape[1:]):
            name = f"d{outputs[row]}_d{input_names[column]}"
            new_columns.append((name, jacobians[:, row, column]))
            if stds is not None or input_names[column] in unknown:
                column_std = np.inf if stds is None else stds[:, row, column]
                new_columns.append((f"{name}_std", column_std))
    is_outside = pd.arrays.BooleanArray(forward.outside(X), np.isnan(X).any(axis=1))
    result = append_columns(table, [*new_columns, ("outside", is_outside)])
    result.attrs = {**table.attrs, "outputs": tuple(outputs), "unknown": tuple(unknown)}
    return result


def compute_prediction_errors(result: pd.DataFrame) -> pd.DataFrame:
    """Score the predictions of each output that the table also has measurements of.

    Parameters
    ----------
    result : DataFrame
        The result of `build_prediction_table`.

    Returns
    -------
    DataFrame
        One row per measured output: ``output``, ``rmse`` (in its unit) and ``r2``.
    """
    columns = {normalize_name(name): name for name in result.select_dtypes("number")}
    rows = []
    for output in result.attrs["outputs"]:
        if normalize_name(output) in columns:
            observed = result[
                output if output in columns.values() else columns[normalize_name(output)]
            ]
            errors = (observed - result[f"{output}_predicted"]).dropna()
            mse, variance = (errors**2).mean(), observed[errors.index].var(ddof=0)
            r2 = 1 - mse / variance if variance > 0 else np.nan
            rows.append({"output": output, "rmse": mse**0.5, "r2": r2})
    return pd.DataFrame(rows)


def list_map_warnings(forward: Any) -> list[str]:
    """List a learned map's unexplained outputs, undetermined inputs and likely input-noise bias.

    Parameters
    ----------
    forward : map
        A fitted learner.

    Returns
    -------
    list of str
        One warning for each of these problems that occurs.
    """
    summary, messages = forward.summary(), []
    if not summary["explains"].all():
        names = ", ".join(summary["output"][~summary["explains"]])
        messages.append(f"The map explains nothing of {names}; do not interpret those derivatives.")
    unknown = np.flatnonzero(forward.domain_.is_unidentifiable)
    if len(unknown):
        names = ", ".join(
            forward.input_names[i] if forward.input_names else str(i) for i in unknown
        )
        messages.append(
            f"Derivatives with respect to {names} are unknown: "
            "these inputs are constant or collinear."
        )
    if "input_noise_bias" in summary:
        biased = summary[
            summary["explains"] & (summary["input_noise_bias"] > _MIN_INPUT_NOISE_BIAS)
        ]
        if len(biased):
            messages.append(
                f"If the inputs are sensor positions with the usual {TYPICAL_SENSOR_NOISE} mm "
                "of noise, correcting for it would change the derivatives of "
                f"{_format_per_output(biased, 'input_noise_bias', '{:.0%}')}. "
                "Set `input_noise` to the inputs' noise, or to 0 if they are exact."
            )
    return messages


def list_map_findings(forward: Any) -> list[str]:
    """Describe the faults that a learned map found in its training table, and their treatment.

    Parameters
    ----------
    forward : map
        A fitted learner.

    Returns
    -------
    list of str
        One sentence each for duplicates, outliers, autocorrelation, varying noise and corrected
        input noise, where they occur.
    """
    summary, diagnostics = forward.summary(), forward.diagnostics_
    if diagnostics is None:
        return []
    messages = []
    if diagnostics.duplicate_count:
        count = format_count(diagnostics.duplicate_count, "row")
        messages.append(f"Dropped {count} that repeat other rows exactly or nearly.")
    findings = [
        ("outliers", 0, "outliers", "{:,}", "Outliers given no weight"),
        (
            "autocorrelation",
            0,
            "autocorrelation",
            "{:.2f}",
            "Correlation between the errors of consecutive frames",
        ),
        ("autocorrelation", 0, "effective_rows", "{:,}", "Effective sample size"),
        (
            "noise_ratio",
            1,
            "noise_ratio",
            "{:.1f}",
            "Largest over smallest noise across the inputs",
        ),
    ]
    for tested_column, neutral_value, column, template, description in findings:
        if len(rows := summary[summary[tested_column] > neutral_value]):
            messages.append(f"{description}: {_format_per_output(rows, column, template)}.")
    if diagnostics.input_noise.any():
        stds = ", ".join(
            f"{std:g}"
            for std in diagnostics.input_noise[: None if np.ptp(diagnostics.input_noise) else 1]
        )
        messages.append(f"Corrected for input noise of standard deviation {stds}.")
    return messages


def _format_per_output(summary: pd.DataFrame, column: str, template: str) -> str:
    """List the outputs of `summary`, each with its value of `column`."""
    pairs = zip(summary["output"], summary[column], strict=True)
    return ", ".join(f"{output} ({template.format(value)})" for output, value in pairs)


def append_columns(table: pd.DataFrame, columns: list[tuple[str, Any]]) -> pd.DataFrame:
    """Append result columns, adding ``_given`` to the columns of `table` with the same names.

    Parameters
    ----------
    table : DataFrame
        The query rows.
    columns : list of (str, array-like)
        The name and values of each new column.

    Returns
    -------
    DataFrame
        A new table with unique column names.
    """
    new_names = pd.Index([name for name, _ in columns])
    if new_names.has_duplicates:
        raise InputError(
            f"two results would both be named {new_names[new_names.duplicated()][0]!r}; "
            "rename the input or output column that this name contains"
        )
    conflicts = [name for name in new_names if name in table]
    all_names = [*table.columns, *new_names, *(f"{name}_given" for name in conflicts)]
    replacements = make_names_unique(all_names)[len(all_names) - len(conflicts) :]
    renamed_table = table.rename(columns=dict(zip(conflicts, replacements, strict=True)))
    return pd.concat([renamed_table, pd.DataFrame(dict(columns), index=table.index)], axis=1)


def _get_input_names(forward: Any, inputs: Sequence[str] | None, source: str) -> list[str]:
    """Return `inputs` or the map's input names, checking that there is one name per input."""
    input_count = len(forward.input_names) if forward.input_names else forward.n_features_in_
    names = list(inputs or forward.input_names or ())
    if len(set(names)) != input_count:
        raise InputError(
            f"{source}: name the map's {input_count} input columns, in order, with `inputs`",
            parameter="inputs",
            value=inputs,
        )
    return names
