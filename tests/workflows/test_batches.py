import os
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest

import kinetract as kt


@pytest.fixture
def speaker_paths(tmp_path):
    paths = [tmp_path / f"{name}.txt" for name in ("ann", "bad", "cy")]
    for path, text in zip(paths, ("1", "x", "3"), strict=True):
        path.write_text(text)
    return paths


@pytest.fixture
def doubling_job():
    def run_job(source, output_directory):
        number = int(source.read_text())
        kt.write_table(pd.DataFrame({"double": [2 * number]}), output_directory / "out.csv")
        return {"double": 2 * number}

    return run_job


def run_batch(run_job, speaker_paths, output_directory, **options):
    statuses = {}
    table = kt.workflows.batch(
        run_job, speaker_paths, output_directory, progress=statuses.__setitem__, **options
    )
    return table, statuses


@pytest.mark.parametrize("jobs", [1, 2])
def test_invalid_input_fails_only_its_own_job(tmp_path, speaker_paths, doubling_job, jobs):
    table, _ = run_batch(doubling_job, speaker_paths, tmp_path / "study", jobs=jobs)
    assert table["status"].tolist() == ["done", "failed", "done"]
    assert table["double"].dropna().tolist() == [2, 6]
    assert "invalid literal" in table["failure"][1]
    assert pd.read_csv(tmp_path / "study/summary.csv")["speaker"].tolist() == ["ann", "bad", "cy"]


def test_an_interrupted_run_resumes(tmp_path, speaker_paths, doubling_job):
    def run_interrupted_job(source, output_directory):
        result = doubling_job(source, output_directory)
        if source.stem == "cy":
            raise KeyboardInterrupt
        return result

    with pytest.raises(KeyboardInterrupt):
        run_batch(run_interrupted_job, speaker_paths, tmp_path / "study", jobs=1)
    assert list((tmp_path / "study/cy").iterdir()) == []
    speaker_paths[1].write_text("2")
    table, statuses = run_batch(doubling_job, speaker_paths, tmp_path / "study", jobs=1)
    assert statuses == {"ann": "done earlier", "bad": "done", "cy": "done"}
    assert table["double"].tolist() == [2, 4, 6]


def test_changed_input_key_or_missing_output_invalidates_the_cache(
    tmp_path, speaker_paths, doubling_job
):
    speaker_paths[1].write_text("2")
    run_batch(doubling_job, speaker_paths, tmp_path / "study", jobs=1)
    speaker_paths[0].write_text("10")
    (tmp_path / "study/bad/out.csv").unlink()
    table, statuses = run_batch(doubling_job, speaker_paths, tmp_path / "study", jobs=1)
    assert statuses == {"ann": "done", "bad": "done", "cy": "done earlier"}
    assert table["double"].tolist() == [20, 4, 6]
    assert set(
        run_batch(doubling_job, speaker_paths, tmp_path / "study", jobs=1, key="new")[1].values()
    ) == {"done"}


def test_duplicate_file_names_get_parent_directory_prefixes(tmp_path, doubling_job):
    paths = [tmp_path / name / "tokens.txt" for name in ("ann", "cy")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("1")
    table, _ = run_batch(doubling_job, paths, tmp_path / "study", jobs=1)
    assert table["speaker"].tolist() == ["ann-tokens", "cy-tokens"]


def test_output_directory_overlapping_an_input_is_rejected(tmp_path, doubling_job):
    (tmp_path / "ann").mkdir()
    with pytest.raises(kt.InputError, match=r"ann: overlaps"):
        run_batch(doubling_job, [tmp_path / "ann"], tmp_path)


def test_a_local_dask_cluster_gives_the_same_table(tmp_path, speaker_paths, doubling_job):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        table, _ = run_batch(
            doubling_job, speaker_paths, tmp_path / "a", cluster=cluster.scheduler_address
        )
        pids, _ = run_batch(
            lambda *_: {"pid": os.getpid()},
            speaker_paths,
            tmp_path / "c",
            cluster=cluster.scheduler_address,
        )
    assert pids["pid"].nunique() == 1
    assert pids["pid"][0] != os.getpid()
    pd.testing.assert_frame_equal(
        table, run_batch(doubling_job, speaker_paths, tmp_path / "b", jobs=1)[0]
    )
    assert Path(tmp_path / "a/cy/out.csv").is_file()


def test_reserved_summary_columns_get_a_prefix(tmp_path, speaker_paths):
    summary_values = {"speaker": "other", "status": "odd", "failure": 1, "error": 0.5}
    table, statuses = run_batch(
        lambda source, output_directory: summary_values,
        speaker_paths[:1],
        tmp_path / "study",
        jobs=1,
    )
    assert statuses == {"ann": "done"}
    assert table.dropna(axis=1).to_dict("records") == [
        {"speaker": "ann", "status": "done", "error": 0.5}
        | {"job_speaker": "other", "job_status": "odd", "job_failure": 1}
    ]


def test_killed_worker_fails_one_speaker(tmp_path, speaker_paths):
    def run_job(source, directory):
        (directory / "partial.txt").write_text("1")
        if source.stem == "bad":
            os.kill(os.getpid(), 9)

    run_batch(run_job, speaker_paths, tmp_path / "study", jobs=2)
    summary = pd.read_csv(tmp_path / "study/summary.csv")
    assert summary["status"].tolist() == ["done", "failed", "done"]
    assert "killed" in summary["failure"][1]
    assert list((tmp_path / "study/bad").iterdir()) == []


def test_files_on_two_drives_get_distinct_names(monkeypatch):
    from kinetract.io import files

    monkeypatch.setattr(files, "Path", PureWindowsPath)
    paths = [PureWindowsPath(f"{drive}:/anna/1.pos") for drive in "CE"]
    names = [path.as_posix() for path in files.strip_common_parent(paths)]
    assert names == ["C/anna/1.pos", "E/anna/1.pos"]


def test_missing_values_do_not_change_stacked_labels(tmp_path):
    def copy_table(source, output_directory):
        (output_directory / "out.csv").write_text(source.read_text())

    (tmp_path / "a.txt").write_text("item,flag\n1,TRUE\n,FALSE\n")
    (tmp_path / "b.txt").write_text("item,flag\nx,\n")
    kt.workflows.batch(copy_table, sorted(tmp_path.glob("*.txt")), tmp_path / "study", jobs=1)
    lines = (tmp_path / "study" / "out.csv").read_text().replace('"', "").splitlines()
    assert lines[1:] == ["a,1,TRUE", "a,,FALSE", "b,x,"]
