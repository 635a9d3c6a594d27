"""`kinetract tongue fill`: impute the missing points of contours."""

from dataclasses import replace
from functools import partial
from typing import Any

import kinetract as kt

from ..console import print_message, print_table_written, show_progress
from ..contour_options import ContourOptions
from ..options import ReportOptions, Summary, TableOutput
from ..subsets import write_subset_report
from ..tongue_options import ContourFiles, ModelArgument, load_tongue_model


def run_command(
    model: ModelArgument,
    files: ContourFiles,
    *,
    output: TableOutput,
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> Summary:
    """Fill in missing points and mark them. Measured points stay as they are."""
    import numpy as np

    from ...data.estimates import require_measured
    from ...data.speakers import find_speaker_column, split_contours_by_speaker
    from ...report.tongue_summaries import (
        describe_filling,
        describe_problems,
        describe_score,
        summarize_score,
    )

    kt.io.check_table_name(output)
    base_model = load_tongue_model(model)
    contours = require_measured(contour_options.read_contours(files))
    points, std = contours.points.copy(), contours.points * 0
    is_filled = np.zeros(points.shape[:2], dtype=bool)
    problems = np.full(len(contours), "", dtype=object)
    speakers = split_contours_by_speaker(contours)
    summaries, reports = [], {}
    for rows, speaker in speakers:
        key: tuple[tuple[str, str], ...] = ()
        if len(speakers) > 1:
            name = str(speaker.labels.iloc[0, find_speaker_column(speaker.labels) or 0])
            key = (("speaker", name),)
            print_message(f"Speaker {name}:" + " no points" * (not speaker.present.any()))
            if not speaker.present.any():
                continue
        with show_progress("Filling"):
            adapted_model = base_model.suited_to(speaker)
            filled, speaker_std = adapted_model.fill(speaker, return_std=True, adapt=False)
            score = kt.tongue.score_filling(base_model, speaker, adapted_model=adapted_model)
            problems[rows] = kt.tongue.diagnose_contours(speaker)
        points[rows], std[rows], is_filled[rows] = filled.points, speaker_std, filled.filled
        if adapted_model is not base_model:
            print_message(
                f"Adapted the model to {adapted_model.n_used_:,} of these contours first."
            )
        for line in (
            *describe_filling(speaker, filled, speaker_std),
            *describe_problems(problems[rows]),
            describe_score(score, contours.unit),
        ):
            print_message(line)
        reports[key] = partial(_build_report, base_model, speaker, filled, speaker_std, score)
        counts = {"contours": len(speaker), "points_filled": int(filled.filled.sum())}
        summaries.append({**dict(key), **counts, **summarize_score(score)})
    std_columns = {
        f"std_{axis}": values.T for axis, values in zip("xyz", std.round(4).T, strict=False)
    }
    table = replace(contours, points=points, filled=is_filled).to_frame(
        **std_columns, excluded=problems != "", problem=problems
    )
    print_table_written(kt.write_table(table, output), output)
    for key, build_report in reports.items():
        write_subset_report(report_options, key, build_report)
    return summaries[0] if len(speakers) == 1 else summaries


def _build_report(*arguments: Any) -> Any:
    return kt.report.filling_report(*arguments)
