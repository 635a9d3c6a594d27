"""Report for articulatory and acoustic measurements."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..measure import tracking
from ..measure.acoustics import FORMANTS
from ..measure.measurement import Measurement, Session
from ..measure.outlines import CONSTRICTION_SEGMENTS, get_opposing_outlines
from ..measure.tokens import match_requested_labels
from ..measure.walls import tract_wall
from .page import Block, CaptionedFigure, Report, Section
from .quality import add_quality_section
from .references import BOERSMA_PRAAT, JADOUL_2018, SERRURIER_2023
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
)

_MAX_SESSION_COUNT = 8
_MAX_RECORDING_COUNT = 20
_MAX_LABEL_COUNT = 40
_MAX_MARKER_COUNT = 1500


@apply_figure_style
def measure_report(measurement: Measurement) -> Report:
    """Create the report for a measurement: its distributions, problems and sensor quality.

    Parameters
    ----------
    measurement : Measurement
        The measurement table with its sessions. The first 8 sessions with rows are plotted.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    sections = []
    sessions = [session for session in measurement.sessions if len(measurement.rows_of(session))]
    for index, session in enumerate(sessions[:_MAX_SESSION_COUNT]):
        suffix = f"-{index}" if len(sessions) > 1 else ""
        heading = f"Speaker of {session.name}" if suffix else "Articulation"
        sections.append(
            Section(heading, _create_session_blocks(session, measurement.rows_of(session), suffix))
        )
    sections.append(Section("Problems", _summarize_missing_values(measurement)))
    sections.append(Section("Log", [line + "." for line in measurement.describe()]))
    has_formants = any(session.ceiling for session in sessions)
    references = [BOERSMA_PRAAT, JADOUL_2018] if has_formants else []
    references += [SERRURIER_2023] * any(session.is_palate_estimated for session in sessions)
    report = Report("Measurements", sections, _describe_methods(measurement), references)
    return add_quality_section(report, [session.quality for session in sessions if session.quality])


def _create_session_blocks(session: Session, rows: pd.DataFrame, suffix: str) -> list[Block]:
    """Create the figures and the table of medians for one session."""
    tract_figure = create_figure(width=8, height=5.2)
    if session.outlines:
        _draw_outlines(tract_figure.subplots(), session)
        caption = (
            "The mean outline. Each constriction is measured between two segments of the same "
            "colour."
        )
    else:
        _draw_sensors(tract_figure.subplots(), session, rows)
        caption = "Sensor positions."
        if session.is_palate_estimated:
            caption += " The dashed palate is estimated from these positions, not traced."
        elif session.palate is not None:
            caption += " The tongue should reach the palate, and not pass through it."
        if session.pharynx is not None:
            caption += " The dashed segment of the wall was not traced."
    blocks: list[Block] = [CaptionedFigure(f"tract{suffix}", tract_figure, caption)]
    labels = rows["label"].dropna() if "label" in rows else pd.Series(dtype="str")
    label_counts = labels[match_requested_labels(labels, ())].value_counts().head(_MAX_LABEL_COUNT)
    columns = [*session.tasks, *(FORMANTS if session.ceiling else ())]
    # Use an observed value, because locations can be bimodal with no data between the modes.
    medians = (
        rows[columns].groupby(labels).quantile(interpolation="nearest").loc[label_counts.index]
    )
    task_pairs = [pair for pair in (("TTCL", "TTCD"), ("TBCL", "TBCD")) if pair[0] in session.tasks]
    if task_pairs:
        figure = create_figure(height=3.2)
        for ax, (x, y) in zip(
            figure.subplots(1, len(task_pairs), squeeze=False)[0], task_pairs, strict=True
        ):
            _draw_labeled_scatter(ax, rows, medians, x, y)
            ax.axhline(0, color=REFERENCE_COLOR, linewidth=0.8)
            ax.set(xlabel=f"{x}: mm along the wall, front at the right", ylabel=f"{y} (mm)")
            ax.invert_xaxis()
            ax.set_title("Tongue tip" if x == "TTCL" else "Tongue body")
        caption = (
            "Constriction degree against location; 0 is contact. Labels "
            "are drawn at their medians, unless they would overlap."
        )
        blocks.append(CaptionedFigure(f"constrictions{suffix}", figure, caption))
    elif session.outlines:
        figure = create_figure(height=3.2)
        bins = np.histogram_bin_edges(rows[session.tasks].stack().dropna(), 40)
        for ax, region in zip(
            figure.subplots(2, 3, sharex=True).flat, CONSTRICTION_SEGMENTS, strict=True
        ):
            ax.hist(rows[region].dropna(), bins=bins, color=PRIMARY_COLOR)
            ax.set(title=region, yticks=[])
        figure.supxlabel(f"constriction degree ({session.unit})", size="medium")
        blocks.append(
            CaptionedFigure(f"constrictions{suffix}", figure, "Below 0, the outlines overlap.")
        )
    if session.ceiling:
        blocks.append(_create_formant_figure(session, rows, medians, suffix))
    if len(medians):
        blocks.append(f"Medians of the most frequent labels, in {session.unit} and Hz:")
        table = (medians.round(1) + 0.0).assign(rows=label_counts)[["rows", *columns]]
        blocks.append(table.sort_index().rename_axis("label").reset_index())
    return blocks


def _subsample_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Select at most `_MAX_MARKER_COUNT` evenly spaced rows."""
    return rows.iloc[:: 1 + len(rows) // _MAX_MARKER_COUNT]


def _draw_sensors(ax: Axes, session: Session, rows: pd.DataFrame) -> None:
    """Draw the sensor positions in `rows`, with the palate and pharynx traces."""
    for index, column in enumerate(session.articulators[::2]):
        name = column[:-1]
        x, y = _subsample_rows(rows[[f"{name}x", f"{name}y"]].dropna()).to_numpy().T
        if len(x):
            ax.plot(x, y, ".", color=PALETTE[index % 6], ms=3, alpha=0.6, rasterized=True)
            ax.text(np.median(x), np.median(y), name, ha="center", va="center", weight="bold")
    if session.palate is not None:
        ax.plot(*tract_wall(session.palate, session.pharynx).T, "--", color=MUTED_COLOR)
    for trace in (None if session.is_palate_estimated else session.palate, session.pharynx):
        if trace is not None:
            ax.plot(*trace.T, color=REFERENCE_COLOR)
    ax.set(aspect="equal", xlabel="x, to the front (mm)", ylabel="y, up (mm)")


def _draw_outlines(ax: Axes, session: Session) -> None:
    """Draw the mean outlines, with axes swapped or flipped to put lips right and palate up."""
    centers = {name: part.mean(axis=0) for name, part in session.outlines.items()}
    up, front = centers["palate"] - centers["chin"], centers["upper_lip"] - centers["velum"]
    vertical_axis = int(np.abs(up).argmax())
    axis_order = [1 - vertical_axis, vertical_axis]
    signs = np.sign([front[axis_order[0]], up[axis_order[1]]])
    parts = {name: (part[:, axis_order] * signs)[None] for name, part in session.outlines.items()}
    for name, part in parts.items():
        if name != "border":
            ax.plot(*part[0].T, color=MUTED_COLOR, linewidth=1)
    for color, region in zip(PALETTE, CONSTRICTION_SEGMENTS, strict=False):
        segments = zip(
            CONSTRICTION_SEGMENTS[region], get_opposing_outlines(parts, region), strict=True
        )
        for (name, start, end), line in segments:
            if (name, start, end) != ("tongue", 0, 1):
                (segment_line,) = ax.plot(*line[0].T, color=color, linewidth=2.5)
        segment_line.set_label(region + " (to the whole tongue)" * (region in ("palatal", "velar")))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(
        aspect="equal", xlabel=f"x, to the front ({session.unit})", ylabel=f"y, up ({session.unit})"
    )


def _draw_labeled_scatter(
    ax: Axes, rows: pd.DataFrame, medians: pd.DataFrame, x: str, y: str
) -> None:
    """Plot column `y` against `x`, with each label at its median unless it would overlap."""
    sampled_rows = _subsample_rows(rows[[x, y]].dropna())
    ax.plot(
        sampled_rows[x],
        sampled_rows[y],
        ".",
        color=PRIMARY_COLOR,
        ms=3,
        alpha=0.35,
        rasterized=True,
    )
    min_label_distance, label_positions = (
        (sampled_rows.max() - sampled_rows.min()).to_numpy() * [0.1, 0.05],
        np.empty((0, 2)),
    )
    for label, position in medians[[x, y]].dropna().iterrows():
        if (
            not (np.abs(label_positions - position.to_numpy()) < min_label_distance)
            .all(axis=1)
            .any()
        ):
            label_positions = np.vstack([label_positions, position])
            ax.text(position[x], position[y], str(label)[:8], ha="center", va="center", size=8)


def _create_formant_figure(
    session: Session, rows: pd.DataFrame, medians: pd.DataFrame, suffix: str
) -> CaptionedFigure:
    """Plot F1 against F2 and, if the formant ceiling was fitted, its cost curve."""
    figure, costs = create_figure(height=3.2), session.ceiling_costs
    axes = figure.subplots(1, 2 if len(costs) else 1, squeeze=False)[0]
    vowels = medians[match_requested_labels(medians.index.to_series(), ["vowels"])]
    plotted_rows = rows[rows["label"].isin(vowels.index)] if len(vowels) else rows
    _draw_labeled_scatter(axes[0], plotted_rows, vowels if len(vowels) else medians, "F2", "F1")
    axes[0].set(xlabel="F2 (Hz)", ylabel="F1 (Hz)", title="Vowels" if len(vowels) else "Formants")
    axes[0].invert_xaxis()
    axes[0].invert_yaxis()
    caption = f"Formants with a ceiling of {session.ceiling:g} Hz."
    if len(costs):
        axes[1].plot(costs.index, costs, ".-", color=PRIMARY_COLOR)
        axes[1].plot(session.ceiling, 0, "o", color=CONTRAST_COLOR)
        axes[1].set(xlabel="ceiling (Hz)", ylabel="cost (lower is better)", title="Ceiling")
        caption += (
            " If the cost has no clear minimum, check the formant tracks in Praat and set "
            "--ceiling."
        )
    return CaptionedFigure(f"formants{suffix}", figure, caption)


def _summarize_missing_values(measurement: Measurement) -> list[Block]:
    """Tabulate the causes of missing values, and the recordings with the most problems."""
    table, problems = measurement.table, measurement.problems()
    blocks: list[Block] = ["No row has a problem."]
    if len(problems):
        blocks = ["The 'problem' column names each row's missing, filled and suspect values."]
        blocks.append(problems.reset_index())
    problem_counts = (table["problem"] != "").groupby(table["recording"]).sum()
    recording_table = measurement.recordings.drop(columns="tier")
    for path_column in ("labels", "sound"):
        recording_table[path_column] = recording_table[path_column].map(
            lambda path: Path(path).name, na_action="ignore"
        )
    recording_table["rows with problems"] = (
        recording_table["recording"].map(problem_counts).fillna(0).astype(int)
    )
    sort_keys = (
        (-recording_table["rows with problems"] / recording_table["rows"])
        .fillna(-2)
        .sort_values(kind="stable")
    )
    blocks += [
        "Recordings, by decreasing fraction of rows with problems:",
        recording_table.loc[sort_keys.index[:_MAX_RECORDING_COUNT]],
    ]
    return blocks


def _describe_methods(measurement: Measurement) -> str:
    """Compose the methods paragraph."""
    session = max(measurement.sessions, key=lambda session: len(session.tasks))
    sentences = [step[0].upper() + step[1:] + "." for step in session.steps]
    if measurement.per == "token":
        time_points = ", ".join(f"{fraction:.0%}" for fraction in measurement.table["at"].unique())
        sentences.append(
            f"Tokens were measured at {time_points} of their duration, by linear interpolation "
            "between adjacent frames, and never across a gap."
        )
    if session.outlines:
        sentences.append(
            "Each constriction is the minimum distance between two outline segments, or minus "
            "their overlap. Articulator factors are principal components of the jaw, and of the "
            "tongue, lips and velum after removing the jaw's contribution."
        )
    else:
        sentences.append(
            f"Positions that moved faster than {tracking.MAX_SPEED_MM_PER_S:g} mm/s, or lay over "
            f"{tracking.MAX_MEDIAN_DISTANCE_MM:g} mm from their median, were discarded."
        )
    if session.quality and session.quality.is_checked:
        sentences.append(
            "Sensors that detached, were reglued or were swapped were detected from changes in "
            "their position and speed relative to the other sensors."
        )
    if session.is_palate_estimated:
        sentences.append(
            "The palate was estimated from the upper envelope of the tongue sensors, regularized "
            "by the palates of 41 speakers (Serrurier and Neuschaefer-Rube 2023)."
        )
    if "LA" in session.tasks:
        sentences.append(
            "Lip aperture is the distance between the lip sensors, protrusion their mean x."
        )
    if {"TTCD", "TBCD"} & set(session.tasks):
        sentences.append(
            "A constriction degree is the minimum signed distance from the tongue's "
            + ("reconstructed contour" if session.from_contour else "sensors")
            + " to the palate"
            + (" joined to the pharynx wall" * (session.pharynx is not None))
            + ", and its location is the distance along that wall from the front of the palate."
        )
    if ceilings := [f"{session.ceiling:g}" for session in measurement.sessions if session.ceiling]:
        has_fitted_ceiling = any(len(session.ceiling_costs) for session in measurement.sessions)
        sentences.append(
            "Formants are Praat's (Boersma and Weenink), through Parselmouth (Jadoul et al. 2018): "
            f"Burg's method, 25 ms windows, five formants below {', '.join(ceilings)} Hz"
            + (
                ", chosen for each speaker by smooth tracks and formant spacing"
                * has_fitted_ceiling
            )
            + ". Estimates that were unvoiced, had a very "
            "large bandwidth or deviated from their track were discarded."
        )
    return " ".join(sentences)
