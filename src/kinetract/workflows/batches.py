"""One job for each speaker of a study: in parallel, resumable, and with one summary table."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd

from .. import __version__
from ..data.atomic import defer_writes
from ..data.errors import InputError
from ..io.write import write_table
from .batch_job import Job, Row, SpeakerJob
from .batch_tables import write_stacked_tables
from .batch_workers import run_locally, run_on_cluster

_SUMMARY_NAME = "summary.csv"


def batch(
    job: Job,
    inputs: Iterable[str | Path],
    folder: str | Path,
    *,
    key: str = "",
    depends_on: Callable[[Path], Iterable[Path]] | None = None,
    jobs: int = -1,
    cluster: str | None = None,
    progress: Callable[[str, str], None] | None = None,
) -> pd.DataFrame:
    """Run a job for each input, and collect the results in one table.

    A completed job runs again only if a file that it read or a directory that it listed has
    changed, one of its outputs is missing, or `key` or the kinetract version differs. If a job
    raises or its worker is killed, its outputs move to ``folder/.failed`` and the others continue.
    Tables that the jobs write under one name are stacked in `folder`, with a `speaker` column.

    Parameters
    ----------
    job : callable
        Called as ``job(input_path, output_directory)``. Returns summary values, as a dict or a
        list of dicts, or None.
    inputs : iterable of path-like
        A file or directory for each speaker.
    folder : path-like
        Output directory. Each input gets a subdirectory, named after it.
    key : str, default ""
        Identifies the job's code and settings. Change it when they change.
    depends_on : callable, optional
        Maps an input to further files or directories that its job depends on; they need not exist.
        Required only for paths that the job tests for existence, or that a C library or a
        subprocess opens. kinetract's readers and Python's `open` are tracked automatically.
    jobs : int, default -1
        Number of worker processes; -1 is one per core, and 1 runs in the calling process.
    cluster : str, optional
        Address of a Dask scheduler whose workers share the file system.
    progress : callable, optional
        Called as ``progress(speaker, status)`` when each job ends.

    Returns
    -------
    pandas.DataFrame
        The table that is also written to ``folder/summary.csv``: `speaker`, `status` ("done" or
        "failed"), the job's values, and `failure`. A value with one of these three names gets the
        prefix ``job_``. ``attrs["stacked_tables"]`` lists the paths of the stacked tables.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("ann.txt").write_text("pa ta ka")
    >>> count = lambda path, directory: {"words": len(path.read_text().split())}
    >>> batch(count, ["ann.txt"], "study", jobs=1)[["speaker", "status", "words"]].values.tolist()
    [['ann', 'done', 3]]
    """
    if jobs == 0:
        raise InputError(
            "`jobs` must be at least 1, or -1 for one per core, got 0", parameter="jobs", value=jobs
        )
    root = Path(folder).absolute()
    directories = assign_output_directories([Path(path).absolute() for path in inputs], root)
    report_progress = progress or (lambda name, status: None)
    rows: dict[str, list[Row]] = {}
    all_jobs, pending_jobs = [], []
    for source, directory in directories.items():
        dependencies = [Path(path).absolute() for path in depends_on(source)] if depends_on else []
        settings = [__version__, key, source, directory, sorted(dependencies)]
        cache_key = hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()
        speaker_job = SpeakerJob(job, source, directory, dependencies, cache_key)
        all_jobs.append(speaker_job)
        if (cached_rows := speaker_job.load_cached_rows()) is None:
            pending_jobs.append(speaker_job)
        else:
            rows[directory.name] = cached_rows
            report_progress(directory.name, "done earlier")
    results = run_on_cluster(pending_jobs, cluster) if cluster else run_locally(pending_jobs, jobs)
    with closing(results):
        for speaker_job, job_rows in results:
            name = speaker_job.output_directory.name
            rows[name] = job_rows
            report_progress(name, job_rows[0].get("failure", "done"))
    names = [directory.name for directory in directories.values()]
    table = pd.DataFrame([{"speaker": name, **row} for name in names for row in rows[name]])
    table = table.reindex(columns=[*table.columns.drop("failure", errors="ignore"), "failure"])
    # A separate transaction keeps the summary even if the caller then raises for the failures.
    with defer_writes():
        write_table(table, root / _SUMMARY_NAME)
    with defer_writes():
        table.attrs["stacked_tables"] = write_stacked_tables(all_jobs, root, _SUMMARY_NAME)
    return table


def assign_output_directories(sources: Sequence[Path], root: Path) -> dict[Path, Path]:
    """Assign a unique output subdirectory to each input.

    Parameters
    ----------
    sources : sequence of Path
        Absolute input paths.
    root : Path
        The output directory of the batch.

    Returns
    -------
    dict of Path to Path
        The subdirectory for each input. It has the input's name, prefixed with as many parent
        directories (and finally the drive) as are needed to make all names unique.
    """
    if not sources:
        raise InputError(
            "`inputs` must contain at least one file or directory, got none",
            parameter="inputs",
            value=sources,
        )
    components = [
        [
            "".join(filter(str.isalnum, source.drive)),
            *source.parent.parts[1:],
            source.name if source.is_dir() else source.stem,
        ]
        for source in sources
    ]
    for depth in range(1, max(map(len, components)) + 1):
        names = ["-".join(filter(None, parts[-depth:])) for parts in components]
        name, count = Counter(name.casefold() for name in names).most_common(1)[0]
        if count == 1:
            break
    else:
        duplicate = sources[[candidate.casefold() for candidate in names].index(name)]
        raise InputError(
            f"{duplicate}: {count} inputs have this directory and stem, and would share an output "
            "directory; give each only once"
        )
    outputs = [(root / name).resolve() for name in (*names, _SUMMARY_NAME)]
    for source in (source.resolve() for source in sources):
        if any(source.is_relative_to(path) or path.is_relative_to(source) for path in outputs):
            raise InputError(f"{source}: overlaps the outputs in {root}; choose another directory")
    return {source: root / name for source, name in zip(sources, names, strict=True)}
