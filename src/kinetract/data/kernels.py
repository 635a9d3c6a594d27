"""The decorator that compiles every Numba kernel, and its disk cache.

Numba's own ``cache=True`` raises where no cache directory is writable. It also checks only the
kernel's source file, although the machine code includes functions and constants of other modules.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, overload

import numba
import numpy as np
from numba.core import caching

_CONSTANT_TYPES = (int, float, complex, str, bytes, tuple, np.generic, np.ndarray)


@overload
def compile_kernel[F: Callable[..., Any]](function: F, /, **options: Any) -> F: ...
@overload
def compile_kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def compile_kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function with Numba on its first call, and cache the machine code on disk.

    Use it as ``@compile_kernel`` or ``@compile_kernel(nogil=True)``. The cache is invalidated when
    any function or constant that the kernel uses changes. Without a writable cache directory, each
    process compiles the kernel again.

    Parameters
    ----------
    function : callable
        A function in Numba's nopython subset.
    **options
        Options of `numba.njit`. `error_model` defaults to ``"numpy"``: division by zero gives
        inf or NaN.

    Returns
    -------
    callable
        The kernel. Its `py_func` attribute is `function`.
    """
    if function is None:
        return partial(compile_kernel, **options)
    options = {"error_model": "numpy"} | options
    kernel = numba.njit(**options)(function)
    kernel._cache = _KernelCache(function, options)
    return kernel


class _KernelCache(caching.NullCache):
    """Numba's function cache, with a hash of the kernel's dependencies in the file names."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    # Deferred to the first call, when every global that the kernel uses is defined.
    @cached_property
    def _disk_cache(self) -> Any:
        digest = hashlib.sha256(repr(self._options).encode())
        for content in _serialize_dependencies(self._function, set()):
            digest.update(content)

        class Implementation(caching.CompileResultCacheImpl):
            def get_filename_base(self, fullname: str, abiflags: str) -> str:
                return f"{super().get_filename_base(fullname, abiflags)}-{digest.hexdigest()[:16]}"

        class Cache(caching.FunctionCache):
            _impl_class = Implementation

        try:
            return Cache(self._function)
        except RuntimeError:  # No cache directory is writable.
            return caching.NullCache()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load the machine code for signature `sig`; None if it is not cached or not readable."""
        with suppress(OSError):
            return self._disk_cache.load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Cache the compile result `cres` for signature `sig`, ignoring write errors."""
        with suppress(OSError):
            self._disk_cache.save_overload(sig, cres)


def _serialize_dependencies(function: FunctionType, visited: set[FunctionType]) -> Iterator[bytes]:
    """Yield the source file and constants of `function`, and of its callees in the same package."""
    visited.add(function)
    yield Path(inspect.getfile(function)).read_bytes()
    package = function.__module__.partition(".")[0]
    names = sorted(_collect_names(function.__code__))
    values = [function.__globals__.get(name) for name in names]
    values += [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    modules = set()
    while values:
        value = values.pop()
        if isinstance(value, ModuleType):
            if value.__name__.partition(".")[0] == package and value not in modules:
                modules.add(value)
                values += [vars(value).get(name) for name in names]
        elif isinstance(value, _CONSTANT_TYPES):
            yield pickle.dumps(value)
        elif isinstance(callee := getattr(value, "py_func", value), FunctionType):
            is_in_package = callee.__module__.partition(".")[0] == package
            if is_in_package and callee not in visited:
                yield from _serialize_dependencies(callee, visited)


def _collect_names(code: CodeType) -> set[str]:
    """Return the global and attribute names that `code` and its nested functions use."""
    nested = (_collect_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*nested)
