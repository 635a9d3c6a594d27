"""`kinetract convert`: write contour or sensor files as one long table."""

from typing import Annotated

import typer

from ...data.errors import InputError
from ...data.unused_options import reject_unused_options
from ..console import print_message, print_table_written, show_progress
from ..contour_options import ContourOptions, DataFiles
from ..options import Summary, TableOutput, parse_numbers
from ..sensor_options import SensorOptions, parse_reading_options, print_recordings


def run_command(
    files: DataFiles,
    *,
    output: TableOutput,
    polar: Annotated[
        bool, typer.Option("--polar", help="Add each point's angle and radius about an origin.")
    ] = False,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y", help="The origin of --polar. By default, estimated for each speaker."
        ),
    ] = None,
    contour_options: ContourOptions,
    sensor_options: SensorOptions,
) -> Summary:
    """Write contours or sensors as one long table for R: a row for each point."""
    import kinetract as kt

    kt.io.check_table_name(output)
    if origin is not None and not polar:
        raise InputError("--origin requires --polar; add --polar, or omit --origin")
    contents = kt.workflows.read_files(
        files, **parse_reading_options(contour_options, sensor_options)
    )
    data = contents.concatenate()
    if isinstance(data, kt.Sensors):
        if polar:
            raise InputError(f"{data.source}: contains sensors, but --polar requires contours")
        # In an input directory, --palate distinguishes the palate sweep from the recordings.
        palate = sensor_options.palate
        is_input = palate and any(palate.resolve().is_relative_to(path.resolve()) for path in files)
        traces = {"palate": None if is_input else palate, "pharynx": sensor_options.pharynx}
        reject_unused_options(traces, "on a converted table, which holds no traces")
        print_recordings(contents.sensors)
        table = data.to_frame()
    else:
        print_message(f"Read {data.describe()}")
        if contents.contours and contents.traces:
            print_message(
                f"Skipped the traces in {', '.join(trace.source for trace in contents.traces)}"
            )
        center = None if origin is None else parse_numbers(origin, "--origin")
        table = kt.polar_table(data, origin=center) if polar else data.to_frame()
    if polar:
        origins = table[["origin_x", "origin_y"]].dropna().drop_duplicates().to_numpy()
        origin_text = ", ".join(f"({x:.6g}, {y:.6g})" for x, y in origins)
        prefix = "one origin per speaker: " if len(origins) > 1 else ""
        print_message(f"Angles are in degrees, about {prefix}{origin_text}")
    with show_progress("Writing"):
        row_count = kt.write_table(table, output)
    print_table_written(row_count, output)
    return {"rows": row_count}
