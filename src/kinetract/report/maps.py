"""Plots and report for a learned forward map."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..io.predictions import list_map_warnings
from ..maps.contract import validate_inputs
from .map_units import find_map_units, format_derivative_unit, format_label
from .page import Block, CaptionedFigure, Report, Section
from .references import LAMMERT_2010
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)

_MAX_PANEL_COUNT = 12
_MAX_JACOBIAN_ROW_COUNT = 200
_MAX_DERIVATIVE_COUNT = 60
_SCORE_HEADINGS = {
    "output": "output",
    "method": "method",
    "rmse": "RMS error",
    "r2": "R²",
    "linear_rmse": "linear: RMS error",
    "linear_r2": "linear: R²",
}
_DIAGNOSTIC_HEADINGS = {
    "output": "output",
    "outliers": "outliers",
    "duplicates": "duplicates",
    "autocorrelation": "autocorrelation",
    "effective_rows": "effective rows",
    "noise_ratio": "largest / smallest noise",
}


@apply_figure_style
def plot_held_out(
    forward: Any,
    *,
    output: int | str = 0,
    units: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the held-out predictions of one output against its measurements.

    Outliers are marked. A saved model contains no measurements. For a loaded model, the plot
    instead compares the held-out RMS error with that of a linear map.

    Parameters
    ----------
    forward : fitted learner
        A learned forward map, such as the result of `learn`.
    output : int or str, default 0
        Index or name of the output.
    units : mapping of str to str, optional
        Units by column name, for the labels.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in the unit of the output.

    Examples
    --------
    >>> import kinetract as kt
    >>> poses = kt.VocalTract().sample(50)
    >>> ax = plot_held_out(kt.Linear().fit(poses, kt.VocalTract().predict(poses)), output=2)
    """
    ax = ensure_axes(ax, width=3.4, height=3.4)
    names, held_out = forward.summary()["output"].tolist(), forward.held_out_
    index = names.index(output) if isinstance(output, str) else output
    label = format_label(names[index], find_map_units(forward, units))
    if held_out.observed is None:
        bars = ax.bar(
            ["this map", "linear map"],
            [held_out.rmse[index], held_out.linear_rmse[index]],
            color=[PRIMARY_COLOR, MUTED_COLOR],
        )
        ax.bar_label(bars, fmt="%.3g")
        ax.margins(y=0.12)
        ax.set_ylabel(f"held-out RMS error of {label}")
        ax.set_title(f"{names[index]}: R² {held_out.r2[index]:.3f}")
        return ax
    observed, predicted = held_out.observed[:, index], held_out.predicted[:, index]
    ax.scatter(
        observed, predicted, s=6, color=PRIMARY_COLOR, alpha=0.4, linewidths=0, rasterized=True
    )
    if held_out.is_outlier is not None:
        rows = held_out.is_outlier[:, index]
        ax.scatter(
            observed[rows], predicted[rows], s=14, color=CONTRAST_COLOR, marker="x", linewidths=0.8
        )
    ax.axline((observed.mean(),) * 2, slope=1, color=MUTED_COLOR, linewidth=0.8)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel=f"measured {label}", ylabel=f"predicted {label}")
    ax.set_title(f"{names[index]}: R² {held_out.r2[index]:.3f}")
    return ax


@apply_figure_style
def plot_jacobian(
    forward: Any, X: ArrayLike, *, units: Mapping[str, str] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the mean Jacobian as a heat map, scaled by the standard deviation of each input.

    Cell (i, j) is ``mean(dy_i / dx_j) * std(x_j)``: the change in output i, in its own unit, when
    input j increases by one standard deviation. Derivatives that the training data do not determine
    are shown as "?".

    Parameters
    ----------
    forward : ForwardMap
        The forward map.
    X : array-like of shape (n_samples, n_inputs)
        Inputs. Incomplete rows are ignored, and the mean uses at most 200 evenly spaced rows.
    units : mapping of str to str, optional
        Units by column name, for the labels.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one row per output and one column per input.

    Examples
    --------
    >>> import kinetract as kt
    >>> ax = plot_jacobian(kt.VocalTract(), kt.VocalTract().sample(50))
    """
    probes, input_std = _select_probes(forward, X)
    effects = np.nanmean(forward.jacobian(probes), axis=0) * input_std
    if hasattr(forward, "domain_"):
        effects[:, forward.domain_.is_unidentifiable] = np.nan
    output_count, input_count = effects.shape
    ax = ensure_axes(
        ax, width=np.clip(1.6 + 0.5 * input_count, 6.5, 9), height=min(1.7 + 0.55 * output_count, 9)
    )
    row_maxima = np.abs(np.nan_to_num(effects)).max(axis=1, keepdims=True)
    normalized_effects = effects / np.where(row_maxima > 0, row_maxima, 1)
    ax.imshow(normalized_effects, cmap="RdBu_r", vmin=-1.6, vmax=1.6, aspect="auto")
    if max(effects.shape) <= 24:
        for (row, column), effect in np.ndenumerate(effects):
            decimal_count = max(0, 1 - int(np.floor(np.log10(row_maxima[row, 0] or 1))))
            text = (
                "?"
                if np.isnan(effect)
                else f"{round(effect, decimal_count) + 0.0:.{decimal_count}f}"
            )
            ax.text(
                column, row, text, ha="center", va="center", fontsize=8 if input_count > 8 else 11
            )
    names = forward.input_names or [str(index) for index in range(input_count)]
    rotate_labels = input_count > 16 or max(map(len, names)) > 5
    ax.set_xticks(range(input_count), names, rotation=90 * rotate_labels)
    known_units = find_map_units(forward, units)
    output_names = forward.output_names or [str(index) for index in range(output_count)]
    ax.set_yticks(range(output_count), [format_label(name, known_units) for name in output_names])
    ax.set(
        xlabel="input",
        ylabel="output",
        title="Change in the output per standard deviation of the input",
    )
    return ax


def map_report(
    forward: Any, table: Any, *, notes: Sequence[str] = (), units: Mapping[str, str] | None = None
) -> Report:
    """Create the report for a learned forward map.

    Parameters
    ----------
    forward : fitted learner
        A learned forward map, such as the result of `learn`.
    table : DataFrame or array-like
        The rows to which `forward` was fitted, in the same order.
    notes : sequence of str, default ()
        Paragraphs to insert in the log at the end of the report.
    units : mapping of str to str, optional
        Units by column name. Those of formants, and of names with a suffix such as ``_mm``, are
        found without it.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    summary = forward.summary()
    input_text = ", ".join(forward.input_names or [f"{forward.n_features_in_} inputs"])
    known_units = find_map_units(forward, units)
    labeled = summary.assign(output=[format_label(name, known_units) for name in summary["output"]])
    scores = labeled[list(_SCORE_HEADINGS)].rename(columns=_SCORE_HEADINGS)
    has_samples = forward.held_out_.observed is not None
    held_out_figure = CaptionedFigure(
        "held-out",
        _plot_held_out_grid(forward, units),
        "Held-out predictions against measurements. The grey line marks zero error, and "
        "crosses mark outliers."
        if has_samples
        else "The RMS error on held-out rows, in the unit of each output.",
    )
    jacobian_figure = CaptionedFigure(
        "jacobian",
        plot_jacobian(forward, table, units=units).figure,  # type: ignore[arg-type]
        "The mean change in each output, in its own unit, when one input increases by one "
        "standard deviation and the others are held constant. Red is an increase; colours are "
        "scaled within each row.",
    )
    return Report(
        f"Forward map to {', '.join(summary['output'])}",
        [
            Section(
                "Jacobian",
                [
                    jacobian_figure,
                    *list_map_warnings(forward),
                    *_tabulate_derivatives(forward, table, known_units),
                ],
            ),
            Section("Held-out error, compared with a linear map", [scores, held_out_figure]),
            Section("Data quality", _describe_data_quality(forward)),
            Section(
                "Largest errors",
                [
                    f"The largest errors among {forward.held_out_.sample_count:,} held-out rows, "
                    "relative to each output's typical error. Row indices start at 0. Check these "
                    "rows for tracking errors.",
                    _tabulate_largest_errors(forward, table),
                ]
                if has_samples
                else ["A saved model omits its held-out rows. Fit it again to list them."],
            ),
            Section("Input data", [*notes, f"Inputs: {input_text}."]),
        ],
        f"A forward map was learned from {forward.n_samples_:,} complete rows "
        f"{_describe_learner(forward)}; the table above gives each output's method. Errors were "
        f"computed on {forward.held_out_.sample_count:,} rows under cross-validation that held out "
        "whole groups, or blocks of rows where there were none, and include outliers. The "
        "baseline is ordinary least squares on the same folds.",
        [LAMMERT_2010],
    )


@apply_figure_style
def _plot_held_out_grid(forward: Any, units: Mapping[str, str] | None) -> Figure:
    """Apply `plot_held_out` to the first `_MAX_PANEL_COUNT` outputs, one per panel."""
    panel_count = min(forward.n_outputs_, _MAX_PANEL_COUNT)
    row_count = -(-panel_count // 3)
    figure = create_figure(width=2.5 * min(panel_count, 3), height=2.75 * row_count)
    for index in range(panel_count):
        plot_held_out(
            forward,
            output=index,
            units=units,
            ax=figure.add_subplot(row_count, min(panel_count, 3), index + 1),
        )
    return figure


def _select_probes(forward: Any, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced complete rows of `X`, and the standard deviation of each input."""
    rows = validate_inputs(X, forward.input_names, len(forward.input_names or np.asarray(X)[0]))
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[:: len(rows) // _MAX_JACOBIAN_ROW_COUNT + 1], rows.std(axis=0)


def _tabulate_derivatives(forward: Any, table: Any, units: Mapping[str, str]) -> list[Block]:
    """Tabulate each derivative with its unit, or only the strongest if there are many."""
    probes, input_std = _select_probes(forward, table)
    jacobians, std = forward.jacobian(probes, return_std=True)
    inputs = forward.input_names or [f"x{index}" for index in range(forward.n_features_in_)]
    pairs = list(product(forward.summary()["output"], inputs))
    low, high = np.percentile(jacobians, [10, 90], axis=0)
    derivatives = pd.DataFrame(pairs, columns=["output", "input"]).assign(
        unit=[format_derivative_unit(*pair, units) for pair in pairs],
        mean=jacobians.mean(axis=0).ravel(),
    )
    derivatives["10th percentile"], derivatives["90th percentile"] = low.ravel(), high.ravel()
    derivatives["standard error"] = np.median(std, axis=0).ravel()
    text = (
        "Each derivative over the rows of the table. The percentiles show how it varies between "
        "poses. The standard error is that of the derivative at one pose (the median over poses)."
    )
    if len(pairs) > _MAX_DERIVATIVE_COUNT:
        effects = np.abs(jacobians).mean(axis=0) * input_std
        ranks = np.argsort(np.argsort(-effects, axis=1), axis=1).ravel()
        derivatives = derivatives[ranks < max(_MAX_DERIVATIVE_COUNT // len(effects), 1)]
        text += " Only the strongest inputs of each output are listed."
    return [text, derivatives]


def _describe_data_quality(forward: Any) -> list[Block]:
    """Tabulate and explain the faults that the fit found in its table."""
    if forward.diagnostics_ is None:
        return ["This model's file has no diagnostics. Fit it again to compute them."]
    noise_std = forward.diagnostics_.input_noise
    noise_text = ", ".join(f"{std:g}" for std in noise_std)
    return [
        forward.summary()[list(_DIAGNOSTIC_HEADINGS)].rename(columns=_DIAGNOSTIC_HEADINGS),
        "Outliers and duplicates get no weight. The autocorrelation is that of the errors "
        "of consecutive rows, and the effective rows are the independent ones that would determine "
        "a mean as precisely.",
        *[f"Corrected for input noise of standard deviation {noise_text}."] * bool(noise_std.any()),
    ]


def _describe_learner(forward: Any) -> str:
    """Describe the learning method, as a phrase for the methods paragraph."""
    if not hasattr(forward, "ensemble_weights_"):
        settings = ", ".join(f"{key}={value}" for key, value in forward.get_params().items())
        return f"with {type(forward).__name__}({settings})"
    return (
        "with a linear model, a sparse Gaussian process (radial basis functions with a metric "
        "tuned by marginal likelihood), an ensemble of small regularised networks, or a "
        "combination weighted by held-out error, after dropping repeated rows and outliers and "
        "allowing for correlated or unequal noise"
    )


def _tabulate_largest_errors(forward: Any, table: Any) -> pd.DataFrame:
    """Tabulate the largest held-out errors, with up to 5 label columns of `table`."""
    row_indices, output_indices, measured, predicted = forward.held_out_.largest_errors
    worst_rows = pd.DataFrame(table).iloc[row_indices]
    names = forward.summary()["output"].to_numpy()[output_indices]
    columns: dict[str, Any] = {"output": names, "measured": measured, "predicted": predicted}
    if forward.diagnostics_ is not None:
        outliers = set(map(tuple, forward.diagnostics_.outlier_cells))
        cells = zip(row_indices, output_indices, strict=True)
        columns["outlier"] = ["yes" if cell in outliers else "no" for cell in cells]
    labels = worst_rows.select_dtypes(exclude="number").iloc[:, :5].reset_index(drop=True)
    return pd.concat(
        [pd.DataFrame({"row": worst_rows.index}), labels, pd.DataFrame(columns)], axis=1
    )
