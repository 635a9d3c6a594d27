"""Thread-parallel execution whose results do not depend on the number of cores."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

# Each job may hold a few hundred megabytes.
_MAX_THREADS = 4


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], costs: Sequence[float] | None = None
) -> list[Result]:
    """Apply a function to each item on as many threads as BLAS may use, up to four.

    BLAS itself is limited to one thread during the calls.

    Parameters
    ----------
    function : callable
        Function of one item.
    items : iterable
        Arguments of the independent calls.
    costs : sequence of float, optional
        Expected relative duration of each call. The longest start first, so that the threads
        finish together.

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    items = list(items)
    blas = _get_blas_controller()
    blas_thread_count = max(
        (pool["num_threads"] for pool in blas.info()), default=os.cpu_count() or 1
    )
    thread_count = min(blas_thread_count, len(items), _MAX_THREADS)
    with blas.limit(limits=1):
        if thread_count <= 1:
            return [function(item) for item in items]
        pool = ThreadPoolExecutor(thread_count)
        try:
            order = sorted(range(len(items)), key=lambda index: -costs[index] if costs else 0)
            futures = {index: pool.submit(function, items[index]) for index in order}
            return [futures[index].result() for index in range(len(items))]
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _get_blas_controller() -> ThreadpoolController:
    """Return the controller of every loaded BLAS library."""
    import scipy.linalg  # noqa: F401 (its bundled BLAS must be loaded to be detected)

    return ThreadpoolController().select(user_api="blas")
