"""Reports for fitting a tongue model, adapting it, and imputing missing points with it."""

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.contours import Contours
from ..geometry.ordering import find_point_order, order_trace_points, reorder_points
from ..tongue.core.estimation import select_evenly_spaced_indices
from ..tongue.core.inputs import hash_contours
from ..tongue.diagnosis import diagnose_contours
from ..tongue.model import TongueModel
from ..tongue.scoring import TongueScore
from . import tongue_summaries
from .page import Block, CaptionedFigure, Report, Section
from .references import CORETTA_DATA, QIN_2009
from .style import CONTRAST_COLOR, MUTED_COLOR, PRIMARY_COLOR, apply_figure_style, create_figure
from .tongue import (
    add_figure_legend,
    configure_tongue_axes,
    create_cases_figure,
    create_tongue_panels,
    draw_contours,
    format_contour_title,
    format_unit_label,
    plot_prediction,
    plot_tongue_errors,
    plot_tongue_model,
)

_MAX_LISTED_INDEX_COUNT, _MAX_OVERVIEW_COUNT = 30, 20


@apply_figure_style
def fit_report(model: TongueModel, contours: Contours, score: TongueScore | None) -> Report:
    """Create the report for a fitted tongue model.

    Parameters
    ----------
    model : TongueModel
        The model, after ``model.fit(contours)``.
    contours : Contours
        The training contours.
    score : TongueScore or None
        The result of ``score_fit(model, contours)``.

    Returns
    -------
    Report
        The report; save it with `Report.write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> contours = kt.Contours(kt.TongueModel.reference().sample(100))
    >>> model = kt.TongueModel(3).fit(contours)
    >>> fit_report(model, contours, kt.tongue.score_fit(model, contours)).write("fit.html")
    """
    contours = order_trace_points(contours)
    figure = create_figure(height=5)
    add_figure_legend(plot_tongue_model(model, contours, ax=figure.subplots()))
    model_figure = CaptionedFigure(
        "model",
        figure,
        "The model's mean contour and landmarks, over a sample of the training contours.",
    )
    landmark_selection = (
        "selected by search" if isinstance(model.landmarks, int) else "specified by the user"
    )
    return Report(
        "Tongue model",
        [
            Section("Fitted model", [model_figure]),
            *_create_score_sections(score, contours),
            *_create_outlier_sections(model.set_aside_, contours),
            _create_log_section(contours, tongue_summaries.describe_fit(model)),
        ],
        f"A model of the tongue was fitted in kinetract to {model.n_used_:,} contours, after Qin "
        f"and Carreira-Perpiñán (2009); {len(model.set_aside_):,} further contours were excluded "
        f"as outliers in shape. {_describe_prediction(model)} The landmarks were "
        f"{landmark_selection}, and the map's settings were chosen by cross-validation. "
        f"{_describe_scoring(score)}",
        [QIN_2009],
    )


@apply_figure_style
def adaptation_report(
    old: TongueModel, new: TongueModel, contours: Contours, score: TongueScore | None
) -> Report:
    """Create the report for an adapted tongue model.

    Parameters
    ----------
    old : TongueModel
        The model before adaptation.
    new : TongueModel
        The result of ``old.adapt(contours)``.
    contours : Contours
        The contours of the new session or speaker.
    score : TongueScore or None
        The result of ``score_adaptation(old, new, contours)``.

    Returns
    -------
    Report
        The report; save it with `Report.write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> old = kt.TongueModel.reference()
    >>> contours = kt.Contours(old.sample(50, new_speaker=True), tip="last")
    >>> new = old.adapt(contours, n_contours=10)
    >>> score = kt.tongue.score_adaptation(old, new, contours)
    >>> adaptation_report(old, new, contours, score).write("adapt.html")
    """
    contours = order_trace_points(contours)
    assert new.freedom_ is not None
    uses_reference = old.origin_ == "reference"
    log = tongue_summaries.describe_adaptation(new)
    if score is not None and new.n_used_ <= _MAX_LISTED_INDEX_COUNT:
        (used_indices,) = np.isin(
            hash_contours(new.match(contours).points), new.contour_hashes_
        ).nonzero()
        log.append(
            "Indices of the adaptation contours, starting at 0: "
            f"{', '.join(map(str, used_indices))}."
        )
    return Report(
        "Adapted tongue model",
        [
            Section("Adapted model", [_create_adaptation_figure(old, new, contours)]),
            *_create_score_sections(score, contours),
            *_create_outlier_sections(new.set_aside_, contours),
            _create_log_section(contours, log),
        ],
        f"{'The reference model of many speakers' if uses_reference else 'A model of the tongue'} "
        f"was adapted in kinetract to {new.n_used_:,} of the contours by "
        f"{tongue_summaries.ADAPTATION_DESCRIPTIONS[new.freedom_]}, extending Qin and "
        f"Carreira-Perpiñán (2009). {_describe_prediction(new)} {_describe_scoring(score)}",
        [QIN_2009, *[CORETTA_DATA] * uses_reference],
    )


@apply_figure_style
def filling_report(
    model: TongueModel, contours: Contours, filled: Contours, std: Array, score: TongueScore | None
) -> Report:
    """Create the report for the imputation of missing contour points.

    Parameters
    ----------
    model : TongueModel
        The model that imputed the points.
    contours : Contours
        The contours with missing points.
    filled : Contours
        The contours returned by ``model.fill(contours, return_std=True)``.
    std : ndarray of shape (n_contours, n_points, n_dims)
        The standard deviations returned by the same call, in the unit of `contours`.
    score : TongueScore or None
        The result of ``score_filling(model, contours)``.

    Returns
    -------
    Report
        The report; save it with `Report.write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> model = kt.TongueModel.reference()
    >>> contours = kt.Contours(model.sample(50), tip="last")
    >>> contours.points[:20, :3] = np.nan
    >>> score = kt.tongue.score_filling(model, contours)
    >>> page = filling_report(model, contours, *model.fill(contours, return_std=True), score)
    """
    order = find_point_order(contours)
    contours, filled = reorder_points(contours, order), reorder_points(filled, order)
    std = np.take_along_axis(std, order[..., None], axis=1)
    summary, *log = tongue_summaries.describe_filling(contours, filled, std)
    blocks: list[Block] = [_create_overview_figure(contours, filled), summary]
    if (filled.present & ~contours.present).any():
        blocks.append(_create_imputation_figure(contours, filled, std))
    problems = diagnose_contours(contours)
    uses_reference = model.origin_ == "reference"
    return Report(
        "Imputation of missing contour points",
        [
            Section("Imputed points", blocks),
            *_create_score_sections(score, contours),
            *_create_outlier_sections(np.flatnonzero(problems != ""), contours),
            _create_log_section(contours, log + tongue_summaries.describe_problems(problems)),
        ],
        "Missing points were imputed in kinetract with their conditional mean given all the "
        "measured points of the same contour, under a Gaussian mixture model of the speaker's "
        f"tongue{', adapted from a reference model of many speakers' * uses_reference} (compare "
        "Qin and Carreira-Perpiñán, 2009). Measured points were not changed. "
        f"{_describe_scoring(score)}",
        [QIN_2009, *[CORETTA_DATA] * uses_reference],
    )


def _create_log_section(contours: Contours, lines: list[str]) -> Section:
    """Create the closing section, which describes the input and what was done with it."""
    return Section("Log", [f"{contours.describe()}.", *lines])


def _create_score_sections(score: TongueScore | None, contours: Contours) -> list[Section]:
    """Create the sections on the held-out error and the largest errors."""
    blocks: list[Block] = [tongue_summaries.describe_score(score, contours.unit)]
    if score is None:
        return [Section("Held-out error", blocks)]
    figure = create_figure(height=2.8)
    plot_tongue_errors(score, unit=contours.unit, ax=figure.subplots())
    caption = (
        "RMS error at each point of the contour. Points that were always observed have no error."
    )
    error_quantiles = np.quantile(score.by_contour, [0.25, 0.5, 0.75, 0.95, 1])
    quantile_names = ("lower quartile", "median", "upper quartile", "95th percentile", "maximum")
    blocks += [
        CaptionedFigure("error-by-point", figure, caption),
        pd.DataFrame(
            [[format_unit_label("error per contour", contours.unit), *error_quantiles]],
            None,
            ("", *quantile_names),
        ),
        create_cases_figure("typical", score, contours, worst=False),
    ]
    worst_cases_figure = create_cases_figure("worst", score, contours, worst=True)
    return [Section("Held-out error", blocks), Section("Largest errors", [worst_cases_figure])]


def _create_outlier_sections(rows: np.ndarray, contours: Contours) -> list[Section]:
    """Create the section on the excluded contours, or no section if there are none."""
    if not len(rows):
        return []
    ax = (figure := create_figure()).subplots()
    draw_contours(ax, np.delete(contours.points, rows, axis=0), color=MUTED_COLOR, label="included")
    draw_contours(ax, contours.points[rows], color=CONTRAST_COLOR, label="excluded")
    add_figure_legend(configure_tongue_axes(ax, contours))
    index_text = ", ".join(map(str, rows[:_MAX_LISTED_INDEX_COUNT])) + ", ..." * (
        len(rows) > _MAX_LISTED_INDEX_COUNT
    )
    caption = (
        "These contours were excluded from training and scoring. Their indices, starting at 0, "
        f"are {index_text}."
    )
    return [
        Section("Contours excluded as outliers", [CaptionedFigure("set-aside", figure, caption)])
    ]


def _create_adaptation_figure(
    old: TongueModel, new: TongueModel, contours: Contours
) -> CaptionedFigure:
    """Plot the model over the new contours, before and after adaptation."""
    ax = plot_tongue_model(new, contours, ax=(figure := create_figure(height=5)).subplots())
    caption = "The adapted model's mean contour and landmarks, over a sample of the new contours."
    if new.transform_ is not None:
        original_mean = new.transform_(old.gaussian_.mean)[:, :2]
        ax.plot(*original_mean.T, "--", color=CONTRAST_COLOR, lw=1, label="original mean")
        caption += " The original model's mean is moved into their coordinate frame."
    add_figure_legend(ax)
    return CaptionedFigure("adaptation", figure, caption)


def _create_overview_figure(contours: Contours, filled: Contours) -> CaptionedFigure:
    """Plot a sample of the contours, with their imputed segments highlighted."""
    is_imputed = filled.present & ~contours.present
    (rows,) = np.nonzero((is_imputed if is_imputed.any() else contours.present).any(axis=1))
    rows = rows[select_evenly_spaced_indices(len(rows), _MAX_OVERVIEW_COUNT)]
    ax = (figure := create_figure(height=5)).subplots()
    draw_contours(ax, contours.points[rows], color=MUTED_COLOR, label="measured")
    if is_imputed.any():
        # Include the adjacent measured points, to show how the segments join.
        padded = np.pad(is_imputed[rows], ((0, 0), (1, 1)))
        is_drawn = padded[:, :-2] | padded[:, 1:-1] | padded[:, 2:]
        draw_contours(
            ax, np.where(is_drawn[..., None], filled.points[rows], np.nan), color=PRIMARY_COLOR
        )
        imputed_points = filled.points[rows][is_imputed[rows]][:, :2]
        ax.plot(*imputed_points.T, ".", color=PRIMARY_COLOR, ms=4, label="filled")
    add_figure_legend(configure_tongue_axes(ax, contours))
    scope = " with gaps" * bool(is_imputed.any())
    return CaptionedFigure("overview", figure, f"A sample of the contours{scope}.")


def _create_imputation_figure(contours: Contours, filled: Contours, std: Array) -> CaptionedFigure:
    """Plot up to three contours with increasing numbers of imputed points."""
    imputed_counts = (filled.present & ~contours.present).sum(axis=1)
    order = np.argsort(imputed_counts, kind="stable")[-np.count_nonzero(imputed_counts) :]
    rows = order[np.unique((len(order) - 1) * np.array([1, 3, 4]) // 4)]
    figure, axes = create_tongue_panels(len(rows))
    for ax, row in zip(axes, rows, strict=True):
        plot_prediction(filled.points[row], given=contours.points[row], std=std[row], ax=ax)
        ax.set_title(f"{imputed_counts[row]} filled, {format_contour_title(contours, row)}")
        configure_tongue_axes(ax, contours).label_outer()
    add_figure_legend(axes[0])
    return CaptionedFigure(
        "filled",
        figure,
        "Contours at the lower quartile, upper quartile and maximum of the number of imputed "
        "points.",
    )


def _describe_prediction(model: TongueModel) -> str:
    """Describe how `model` predicts, as a sentence for the methods paragraph."""
    return (
        f"It predicts all {model.n_points} points of a contour from {len(model.landmarks_)} "
        f"landmarks (points {', '.join(map(str, model.landmarks_))}, indexed from 0) by "
        "conditioning a Gaussian over "
        f"contours{', with a correction by radial basis functions' * (model.mapping_ == 'rbf')}."
    ) + (
        " In time series, the landmarks within 100 ms of a frame refine its prediction."
        * (model.predictor_.temporal_coef is not None)
    )


def _describe_scoring(score: TongueScore | None) -> str:
    """Describe the error metric and its baseline, for the methods paragraph."""
    if score is None:
        return ""
    return (
        "The error is the root mean squared distance between predicted and measured points, other "
        f"than the observed inputs, on {score.held_out}. The baseline is a natural cubic spline "
        "through the same points, extrapolated linearly."
    )
