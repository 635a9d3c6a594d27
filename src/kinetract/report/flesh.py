"""Plots and report for tongue contours predicted from sensors."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..data.arrays import Array
from ..data.numerics import compute_rms
from ..tongue.sensors.prior import rotate_90_degrees
from ..tongue.sensors.table import Session
from ..tongue.sensors.validation import HeldOutSensorScore
from .page import Block, CaptionedFigure, Report, Section
from .references import CORETTA_DATA, QIN_2009, SERRURIER_2023
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)

_MAX_DRAWN_FRAME_COUNT = 40
_REFERENCE_TEXT = "the built-in reference: shape from MRI of 41 speakers, motion from ultrasound"


@apply_figure_style
def plot_flesh(session: Session, *, frames: Sequence[int] = (), ax: Axes | None = None) -> Axes:
    """Plot predicted contours with their sensors, dashed where they are extrapolated.

    Parameters
    ----------
    session : Session
        One element of the result of `fit_sessions`.
    frames : sequence of int, default ()
        Frame indices. The default is up to 40 evenly spaced frames. A single frame is drawn with
        its 95% prediction band.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in mm and with equal aspect ratio.

    Examples
    --------
    >>> import kinetract as kt
    >>> points = kt.TongueModel.reference().sample(50)[:, [8, 6, 5]]
    >>> sensors = kt.Sensors(points, ("TT", "TB", "TD"), rate=100, axes=("front", "up"))
    >>> plot_flesh(kt.tongue.fit_sessions([sensors])[0], frames=[7]).get_xlabel()
    'front (mm)'
    """
    ax = ensure_axes(ax, width=7, height=5)
    sensors, flesh = session.sensors, session.flesh
    selected_frames = sensors[
        list(frames) or slice(None, None, 1 + len(sensors) // _MAX_DRAWN_FRAME_COUNT)
    ]
    prediction, is_single_frame = flesh.details(selected_frames), len(selected_frames) == 1
    line_properties: dict[str, Any] = {
        "color": PRIMARY_COLOR,
        "lw": 1.4 if is_single_frame else 0.6,
        "alpha": 1.0 if is_single_frame else 0.6,
    }
    is_dashed = prediction.extrapolated | np.roll(prediction.extrapolated, -1, axis=1)
    for mask, line_style, label in (
        (~prediction.extrapolated, "-", "contour"),
        (is_dashed, "--", "extrapolated"),
    ):
        ax.plot(
            *np.where(mask[..., None], prediction.points, np.nan).T, line_style, **line_properties
        )
        ax.plot([], [], line_style, color=PRIMARY_COLOR, label=label)
    if is_single_frame:
        band = _compute_prediction_band(prediction.points[0], prediction.std_across[0])
        ax.fill(*band.T, color=PRIMARY_COLOR, alpha=0.15, lw=0, label="95% band")
    sensor_positions = flesh.sensor_positions(selected_frames).reshape(-1, 2)
    ax.plot(
        *sensor_positions.T,
        "o",
        color=REFERENCE_COLOR,
        ms=4 if is_single_frame else 2,
        label="sensors",
    )
    walls = {"palate": sensors.palate, "pharynx": sensors.pharynx}
    traces = {name: trace for name, trace in walls.items() if trace is not None}
    for index, trace in enumerate(traces.values()):
        label = "" if index else " and ".join(traces)
        ax.plot(*trace.T, color=MUTED_COLOR, lw=2.5, zorder=1, label=label)
    ax.set(aspect="equal", xlabel="front (mm)", ylabel="up (mm)")
    return ax


@apply_figure_style
def flesh_report(sessions: Sequence[Session]) -> Report:
    """Create the report for contours predicted from sensors, with leave-one-sensor-out errors.

    Parameters
    ----------
    sessions : sequence of Session
        The result of `fit_sessions`.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    sections, log = [], []
    for index, session in enumerate(sessions):
        name = PurePath(session.sensors.source).name
        suffix = f"-{index}" if len(sessions) > 1 else ""
        sections += [
            Section(f"Contours of {name}", _create_contour_figures(session, suffix)),
            Section(f"Validation of {name}", _create_validation_blocks(session, suffix)),
        ]
        log += [f"Read {name}: {session.sensors.describe()}.", ". ".join(session.describe()) + "."]
    flesh = sessions[0].flesh
    uses_reference = flesh.model is None or flesh.model.origin_ == "reference"
    placement_text = (
        "The front sensor was assumed to be at the conventional distance from the tip"
        if flesh.distances is None
        else "The sensors' distances from the tip were measured"
    )
    return Report(
        "Tongue contours from sensors",
        [*sections, Section("Log", log)],
        methods=(
            f"Contours of {flesh.n_points} points were predicted by conditioning a Gaussian model "
            "of the tongue "
            f"({_REFERENCE_TEXT if uses_reference else 'a user-supplied model'}) on the "
            "sensors of each frame, after its coordinate frame and mean shape had been estimated "
            f"from the sensors of all frames. {placement_text}, with a standard deviation of "
            f"{flesh.placement_std_:g} mm. "
            + "Contours that crossed a traced wall were deformed to stay within the wall. "
            * bool(flesh.walls_)
            + "The model was scaled to the traced pharynx wall. "
            * (uses_reference and any(wall.name == "pharynx" for wall in flesh.walls_))
            + "Points behind the last sensor are extrapolated from the model."
        ),
        references=[QIN_2009, *[CORETTA_DATA, SERRURIER_2023] * uses_reference],
    )


def _create_contour_figures(session: Session, suffix: str) -> list[Block]:
    """Plot an overview of the session, and one frame with its prediction band."""
    most_complete_frames = np.flatnonzero(session.sensor_counts == session.sensor_counts.max())
    frame = int(most_complete_frames[len(most_complete_frames) // 2])
    views: dict[str, tuple[list[int], str]] = {
        "contours": (
            [],
            f"Contours of up to {_MAX_DRAWN_FRAME_COUNT} evenly spaced frames. Dashed segments are "
            "extrapolated, and no sensor validates them.",
        ),
        "band": ([frame], f"One frame ({_format_frame_title(session, frame)}) with its 95% band."),
    }
    blocks: list[Block] = []
    for name, (frames, caption) in views.items():
        figure = create_figure(width=8, height=4 if frames else 6)
        ax = plot_flesh(session, frames=frames, ax=figure.subplots())
        figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
        if not frames:
            positions = session.flesh.gaussian_.mean[session.flesh.sensor_points_]
            box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": REFERENCE_COLOR}
            for sensor, position in zip(session.flesh.names_, positions, strict=True):
                ax.annotate(sensor, position, ha="center", va="center", bbox=box, parse_math=False)
        blocks.append(CaptionedFigure(name + suffix, figure, caption))
    return blocks


def _create_validation_blocks(session: Session, suffix: str) -> list[Block]:
    """Create the table and the figure of the leave-one-sensor-out errors."""
    left_out = session.held_out_scores
    if not left_out:
        return ["The leave-one-sensor-out error requires at least three sensors."]
    table = pd.DataFrame(
        {
            "sensor left out": result.name,
            "model error (mm)": compute_rms(result.error),
            "spline error (mm)": compute_rms(result.spline_error),
            "within the 95% band (%)": round(100 * result.covered.mean()),
        }
        for result in left_out
    )
    validation_text = (
        "Each sensor was left out in turn. The table gives its RMS distance from the contour "
        f"predicted from the other sensors, over {len(left_out[0].frames)} frames."
    )
    return [validation_text, table, _create_largest_errors_figure(session, left_out, suffix)]


def _create_largest_errors_figure(
    session: Session, left_out: Sequence[HeldOutSensorScore], suffix: str
) -> CaptionedFigure:
    """Plot the worst frame of each of the three sensors with the largest left-out errors."""
    figure = create_figure(width=8, height=3.4)
    worst_results = sorted(left_out, key=lambda result: -result.error.max())[:3]
    axes = figure.subplots(1, len(worst_results), sharex=True, sharey=True, squeeze=False)[0]
    for ax, result in zip(axes, worst_results, strict=True):
        row, sensor_index = result.error.argmax(), session.flesh.names_.index(result.name)
        frame = int(result.frames[row])
        sensor_positions = session.flesh.sensor_positions(session.sensors[frame])[0]
        ax.plot(*result.contours[row].T, color=PRIMARY_COLOR, label="predicted contour")
        ax.plot(
            *np.delete(sensor_positions, sensor_index, axis=0).T,
            "o",
            color=REFERENCE_COLOR,
            ms=4,
            label="sensors used",
        )
        ax.plot(
            *sensor_positions[sensor_index],
            "X",
            color=CONTRAST_COLOR,
            ms=7,
            label="sensor left out",
        )
        title = f"{result.name}, {result.error[row]:.1f} mm\n{_format_frame_title(session, frame)}"
        ax.set(aspect="equal", title=title, xlabel="front (mm)")
    axes[0].set_ylabel("up (mm)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return CaptionedFigure(
        f"worst{suffix}",
        figure,
        "The frame with the largest error for each of up to three sensors.",
    )


def _format_frame_title(session: Session, frame: int) -> str:
    """Format a frame's recording name and its time, or else its index."""
    labels = session.sensors.labels.iloc[frame]
    time = f"{labels['time']:.2f} s" if "time" in labels else f"frame {frame}"
    return f"{labels.get('recording', '')} {time}".strip()


def _compute_prediction_band(contour: Array, std: Array) -> Array:
    """Compute the polygon at 1.96 `std` on both sides of `contour`, along its normals."""
    normals = rotate_90_degrees(np.gradient(contour, axis=0))
    offsets = 1.96 * std[:, None] * normals / np.linalg.norm(normals, axis=1, keepdims=True)
    return np.r_[contour + offsets, (contour - offsets)[::-1]]
