"""Cholesky factorizations and triangular products that release the GIL.

SciPy's Python wrappers hold the GIL, which would serialize the threads that fit the outputs. The
same LAPACK and BLAS routines are therefore called through its Cython interface.
"""

import ctypes
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from ..data.arrays import Array


def compute_cholesky(matrix: Array) -> Array:
    """Compute the lower Cholesky factor.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)
        Positive definite matrix, which may be overwritten.

    Returns
    -------
    ndarray of shape (n, n)
        Its lower triangle is L such that ``L @ L.T`` equals `matrix`. The rest is undefined.
    """
    lower = np.ascontiguousarray(matrix, np.float64)
    _call_lapack("dpotrf", b"U", len(lower), lower, len(lower))
    return lower


def solve_cholesky(lower: Array, right_side: Array) -> Array:
    """Solve ``L @ L.T @ x = right_side``.

    Parameters
    ----------
    lower : ndarray of shape (n, n)
        The result of `compute_cholesky`.
    right_side : ndarray of shape (n,) or (n, n_columns)
        Right-hand side.

    Returns
    -------
    ndarray
        The solution x, with the shape of `right_side`.
    """
    n, lower = len(lower), np.ascontiguousarray(lower, np.float64)
    solution = np.array(right_side, np.float64, order="F")
    _call_lapack("dpotrs", b"U", n, solution.size // n, lower, n, solution, n)
    return solution


def compute_inverse_cholesky(matrix: Array) -> Array:
    """Compute the inverse of the lower Cholesky factor.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)
        Positive definite matrix, which may be overwritten.

    Returns
    -------
    ndarray of shape (n, n)
        Lower triangular F such that ``F.T @ F`` is the inverse of `matrix`.
    """
    if not len(matrix):
        return matrix
    lower = compute_cholesky(matrix)
    _call_lapack("dtrtri", b"U", b"N", len(lower), lower, len(lower))
    return np.tril(lower)


def compute_triangular_gram(lower: Array) -> Array:
    """Compute ``lower.T @ lower`` in a sixth of the operations of a general product.

    Parameters
    ----------
    lower : ndarray of shape (n, n)
        Lower triangular matrix, with zeros above the diagonal.

    Returns
    -------
    ndarray of shape (n, n)
        The symmetric product.
    """
    triangle = np.array(lower, np.float64, order="C")
    _call_lapack("dlauum", b"U", len(lower), triangle, len(lower))
    gram = np.add(triangle, triangle.T, order="C")
    np.fill_diagonal(gram, triangle.diagonal())
    return gram


def multiply_triangular(lower: Array, matrix: Array, *, inverse: bool = False) -> Array:
    """Compute ``lower @ matrix`` in half the operations of a general product.

    Parameters
    ----------
    lower : ndarray of shape (n, n)
        Lower triangular matrix.
    matrix : ndarray of shape (n, n_columns)
        Overwritten with the product if it is a contiguous float64 array.
    inverse : bool
        Whether to multiply by the inverse of `lower` instead.

    Returns
    -------
    ndarray of shape (n, n_columns)
        The product.
    """
    n, column_count = matrix.shape
    if not matrix.size:
        return matrix
    product = np.asarray(matrix, np.float64, "F" if matrix.flags.f_contiguous else "C")
    # Fortran reads a row-major array as its transpose.
    layout = (
        (b"L", b"U", b"T", b"N", n, column_count)
        if product.flags.f_contiguous
        else (b"R", b"U", b"N", b"N", column_count, n)
    )
    lower = np.ascontiguousarray(lower, np.float64)
    _call_routine(
        "dtrsm" if inverse else "dtrmm", *layout, np.ones(1), lower, n, product, layout[4]
    )
    return product


def _call_lapack(name: str, *arguments: Any) -> None:
    """Call a LAPACK routine, and raise LinAlgError unless its status is 0."""
    status = np.zeros(1, np.intc)
    _call_routine(name, *arguments, status)
    if status[0]:
        raise np.linalg.LinAlgError(
            f"the matrix is not positive definite ({name} returned {status[0]})"
        )


def _call_routine(name: str, *arguments: bytes | int | np.ndarray) -> None:
    """Call a Fortran routine with each flag, integer and array passed by reference."""
    pointers = [
        value.ctypes.data if isinstance(value, np.ndarray) else _create_pointer(value)
        for value in arguments
    ]
    _load_routine(name, len(pointers))(*pointers)


@lru_cache(maxsize=256)
def _create_pointer(value: bytes | int) -> Any:
    """Return a pointer to a flag or integer, which the routine must not modify."""
    return value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value))


@cache
def _load_routine(name: str, argument_count: int) -> Any:
    """Return the foreign function that SciPy's Cython interface exports under `name`."""
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    signature = get_name(capsule)
    if b"int *" not in signature:
        raise ImportError(f"SciPy's {name} must take 32-bit integers, got {signature.decode()}")
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)
    return prototype(get_pointer(capsule, signature))
