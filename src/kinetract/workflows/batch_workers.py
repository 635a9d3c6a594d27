"""Running a batch's jobs in worker processes or on Dask, so that a crash fails one job only."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait

import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from ..data.errors import InputError
from .batch_job import Row, SpeakerJob

type Results = Generator[tuple[SpeakerJob, list[Row]]]

_CONNECTION_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 600
_THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_KILLED_MESSAGE = (
    "the worker process was killed or crashed; if it ran out of memory, run fewer jobs at once"
)


def run_locally(jobs: list[SpeakerJob], n_jobs: int) -> Results:
    """Run jobs on this machine.

    Parameters
    ----------
    jobs : list of SpeakerJob
        The pending jobs.
    n_jobs : int
        Number of worker processes; -1 is one per core, and 1 runs in the calling process.

    Returns
    -------
    generator of (SpeakerJob, list of dict)
        Each job with its summary rows, in order of completion.
    """
    if n_jobs == 1 or not jobs:
        yield from ((job, job.run()) for job in jobs)
        return
    worker_count = min(joblib.effective_n_jobs(n_jobs), len(jobs))
    thread_count = str(max(joblib.cpu_count() // worker_count, 1))
    environment = {name: os.environ.get(name, thread_count) for name in _THREAD_LIMIT_VARIABLES}
    queue = deque(jobs)
    # A killed worker breaks its whole pool, so each worker has a pool of its own.
    executors = [ProcessPoolExecutor(1, env=environment) for _ in range(worker_count)]
    idle_indices = list(range(worker_count))
    running: dict[Future[list[Row]], tuple[SpeakerJob, int]] = {}
    try:
        while queue or running:
            while queue and idle_indices:
                job, index = queue.popleft(), idle_indices.pop()
                try:
                    future = executors[index].submit(job.run)
                except BrokenProcessPool:
                    executors[index].shutdown()
                    executors[index] = ProcessPoolExecutor(1, env=environment)
                    future = executors[index].submit(job.run)
                running[future] = job, index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, index = running.pop(future)
                idle_indices.append(index)
                try:
                    rows = future.result()
                except TerminatedWorkerError:
                    rows = job.fail(_KILLED_MESSAGE)
                except Exception as error:
                    rows = job.fail(repr(error))
                yield job, rows
    finally:
        for executor in executors:
            executor.shutdown(kill_workers=bool(running))
        for job, _ in running.values():
            job.roll_back()


def run_on_cluster(jobs: list[SpeakerJob], address: str) -> Results:
    """Run jobs on a Dask cluster.

    Parameters
    ----------
    jobs : list of SpeakerJob
        The pending jobs.
    address : str
        Address of the scheduler.

    Returns
    -------
    generator of (SpeakerJob, list of dict)
        Each job with its summary rows, in order of completion.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(
            "`cluster` requires Dask; install kinetract with its [cluster] extra",
            parameter="cluster",
            value=address,
        ) from None
    try:
        client = Client(address, timeout=_CONNECTION_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: cannot connect to a Dask scheduler ({error}); check `cluster`",
            parameter="cluster",
            value=address,
        ) from None
    with client:
        groups = deque([jobs] if jobs else [])
        while groups:
            group = groups.popleft()
            try:
                client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
            except TimeoutError:
                message = f"{address}: no worker after {_WORKER_TIMEOUT_SECONDS} s; start one"
                yield from ((job, job.fail(message)) for job in sum(groups, group))
                return
            futures = {client.submit(job.run, pure=False): job for job in group}
            for future in as_completed(futures):
                job = futures[future]
                try:
                    rows = future.result()
                except KilledWorker:
                    # Dask blames every task on the killed worker, so each is retried in isolation.
                    if len(group) > 1:
                        groups.append([job])
                        continue
                    rows = job.fail(_KILLED_MESSAGE)
                except Exception as error:
                    rows = job.fail(repr(error))
                future.release()
                yield job, rows
