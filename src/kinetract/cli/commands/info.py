"""`kinetract info`: describe and plot the contents of files."""

from ..console import print_message
from ..contour_options import ContourOptions, DataFiles
from ..options import ReportOptions, Summary
from ..sensor_options import SensorOptions, parse_reading_options, print_recordings

_MAX_DETAILED_FILES = 8


def run_command(
    files: DataFiles,
    *,
    contour_options: ContourOptions,
    sensor_options: SensorOptions,
    report_options: ReportOptions,
) -> Summary:
    """Describe contour or sensor files, and check the sensors. --report and --figures plot them."""
    import kinetract as kt

    contents = kt.workflows.read_files(
        files, **parse_reading_options(contour_options, sensor_options)
    )
    for index, dataset in enumerate(contents.contours + contents.traces):
        print_message(f"Read {dataset.describe()}")
        for name, value in dataset.facts().items() if index < _MAX_DETAILED_FILES else ():
            print_message(f"  {name + ':':<12}{value}")
    print_recordings(contents.sensors)
    datasets = contents.datasets
    quality = kt.measure.check_sessions(contents.sensors) if contents.sensors else []
    for session in quality:
        for line in session.describe():
            print_message(f"{session.source}: {line}" if len(quality) > 1 else line)
    report_options.write_report(lambda: kt.report.info_report(datasets, quality=quality))
    return [
        {
            "source": dataset.source,
            "format": dataset.format,
            "frames": len(dataset),
            "points": dataset.points.shape[1],
            "unit": dataset.unit,
        }
        for dataset in datasets
    ]
