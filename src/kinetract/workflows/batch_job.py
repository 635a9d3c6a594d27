"""One speaker's job in a batch: execution, its completion record, and rollback on failure."""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data.atomic import defer_writes
from ..data.errors import InputError
from ..data.file_access import (
    AccessLog,
    Fingerprint,
    get_fingerprint,
    list_matching_names,
    record_access,
)

Row = Mapping[str, Any]
Job = Callable[[Path, Path], Row | Sequence[Row] | None]

_RECORD_NAME = "done.json"
_QUARANTINE_NAME = ".failed"
_RENAMED_COLUMNS = {name: f"job_{name}" for name in ("speaker", "status", "failure")}


@dataclass(frozen=True, eq=False)
class SpeakerJob:
    """A job bound to one input.

    Attributes
    ----------
    function : callable
        Called as ``function(source, output_directory)``.
    source, output_directory : Path
        Absolute paths of the speaker's input and results.
    dependencies : list of Path
        Further inputs, as absolute paths.
    cache_key : str
        A completion record is valid only for the same key.
    run_id : str
        Distinguishes this batch's unfinished attempts from those of earlier batches.
    """

    function: Job
    source: Path
    output_directory: Path
    dependencies: list[Path]
    cache_key: str
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())

    def load_cached_rows(self) -> list[Row] | None:
        """Load the result of an earlier run.

        Returns
        -------
        list of dict or None
            Its summary rows; None if a dependency has changed or an output is missing.
        """
        record = self._read_record()
        if record.get("cache_key") != self.cache_key:
            return None
        is_current = (
            all((self.output_directory / name).is_file() for name in record["outputs"])
            and all(get_fingerprint(path) == value for path, value in record["reads"].items())
            and all(
                set(list_matching_names(directory, pattern)) - set(written_names) == set(names)
                for directory, pattern, names, written_names in record["listings"]
            )
        )
        return record["rows"] if is_current else None

    def list_outputs(self) -> list[Path]:
        """List the files that the completed job wrote.

        Returns
        -------
        list of Path
            Sorted absolute paths; empty unless the job has completed.
        """
        record = self._read_record()
        names = record["outputs"] if record.get("cache_key") == self.cache_key else ()
        return [self.output_directory / name for name in sorted(names)]

    def run(self) -> list[Row]:
        """Run the job and write its completion record.

        Returns
        -------
        list of dict
            The summary rows. An exception gives one failure row.
        """
        log = AccessLog()
        try:
            # Dask resubmits the task of a worker that was killed.
            self.roll_back()
            initial_files = self._snapshot_files()
            previous_outputs = self._read_record().get("outputs", {})
            self._write_record(
                run_id=self.run_id, initial_files=initial_files, outputs=previous_outputs
            )
            with record_access(log):
                self._record_declared_inputs(log)
                declared_reads, log.reads = log.reads, {}
                with defer_writes():
                    result = self.function(self.source, self.output_directory) or {}
            rows = [
                {"status": "done"} | {_RENAMED_COLUMNS.get(name, name): row[name] for name in row}
                for row in ([result] if isinstance(result, Mapping) else result)
            ]
            self._write_completion_record(rows, log, declared_reads, initial_files)
            return self._read_record()["rows"]
        except (Exception, SystemExit) as error:
            message = str(error) if isinstance(error, InputError | OSError) else repr(error)
            return self.fail(message, log.reads)
        except BaseException:
            self.roll_back(log.reads)
            raise

    def fail(self, message: str, read_paths: Collection[Path] = ()) -> list[Row]:
        """Roll back the job and report a failure.

        Parameters
        ----------
        message : str
            The cause of the failure.
        read_paths : collection of Path, optional
            As in `roll_back`.

        Returns
        -------
        list of dict
            One failure row that contains `message`.
        """
        try:
            self.roll_back(read_paths)
        except OSError as error:
            message += f"; its outputs could not be removed ({error})"
        return [{"status": "failed", "failure": " ".join(message.split())}]

    def roll_back(self, read_paths: Collection[Path] = ()) -> None:
        """Move the outputs of an unfinished attempt, and of the previous run, to `.failed`.

        Files that no job wrote stay, as do previous outputs in `read_paths` or `dependencies`.

        Parameters
        ----------
        read_paths : collection of Path, optional
            Paths that the attempt read.
        """
        record = self._read_record()
        if record.get("run_id") != self.run_id:
            return
        inputs = {path.resolve() for path in (*read_paths, *self.dependencies)}
        quarantine = self.output_directory.parent / _QUARANTINE_NAME / self.output_directory.name
        for name, fingerprint in self._snapshot_files().items():
            path = self.output_directory / name
            is_input = not inputs.isdisjoint([path.resolve(), *path.resolve().parents])
            is_previous_output = fingerprint == record["outputs"].get(name) and not is_input
            if is_previous_output or fingerprint != record["initial_files"].get(name):
                (quarantine / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, quarantine / name)
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):
                        (self.output_directory / parent).rmdir()
        (self.output_directory / _RECORD_NAME).unlink()

    def _record_declared_inputs(self, log: AccessLog) -> None:
        # Existence checks and reads by C libraries raise no audit event, so the input and the
        # files that share its stem are dependencies whether or not the job is seen to open them.
        side_names = log.add_listing(self.source.parent, re.escape(self.source.stem) + r"\..+")
        for name in side_names:
            log.add_read(self.source.parent / name)
        for path in (self.source, *self.dependencies):
            log.add_tree(path)

    def _write_completion_record(
        self,
        rows: list[dict[str, Any]],
        log: AccessLog,
        declared_reads: dict[Path, Fingerprint],
        initial_files: dict[str, Fingerprint],
    ) -> None:
        outputs = {
            name: fingerprint
            for name, fingerprint in self._snapshot_files().items()
            if fingerprint != initial_files.get(name)
        }
        record_path = self.output_directory / _RECORD_NAME
        output_paths = [self.output_directory / name for name in outputs]
        written_paths = {path.resolve() for path in (*log.writes, *output_paths, record_path)}
        # A C library may have read any file in the output directory that the job did not write.
        reads = {
            self.output_directory / name: fingerprint
            for name, fingerprint in initial_files.items()
            if name not in outputs and not Path(name).name.startswith(".")
        }
        for path, fingerprint in (log.reads | declared_reads).items():
            reads[path] = get_fingerprint(path) if path.resolve() in written_paths else fingerprint
        written_names: dict[Path, set[str]] = {}
        for path in written_paths:
            written_names.setdefault(path.parent, set()).add(path.name)
        listings = []
        for (directory, pattern), names in log.listings.items():
            if directory.resolve() not in written_paths:
                excluded_names = written_names.get(directory.resolve(), set())
                listings.append(
                    [str(directory), pattern, [*set(names) - excluded_names], [*excluded_names]]
                )
        self._write_record(
            cache_key=self.cache_key,
            rows=rows,
            outputs=outputs,
            reads={str(path): value for path, value in reads.items() if path != record_path},
            listings=listings,
        )

    def _snapshot_files(self) -> dict[str, Fingerprint]:
        return {
            path.relative_to(self.output_directory).as_posix(): fingerprint
            for path in self.output_directory.rglob("*")
            if path != self.output_directory / _RECORD_NAME
            and (fingerprint := get_fingerprint(path))
        }

    def _read_record(self) -> dict[str, Any]:
        try:
            record = json.loads((self.output_directory / _RECORD_NAME).read_bytes())
        except OSError, ValueError:
            return {}
        return record if isinstance(record, dict) else {}

    def _write_record(self, **record: Any) -> None:
        # A truncated record is invalid JSON and counts as missing, so no atomic write is needed.
        text = json.dumps(record, default=_convert_to_json)
        self.output_directory.mkdir(parents=True, exist_ok=True)
        (self.output_directory / _RECORD_NAME).write_text(text, encoding="utf-8")


def _convert_to_json(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
