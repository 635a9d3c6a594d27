"""Opening of HDF5 files, with validation of their declared sizes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..data.errors import InputError
from ..data.optional import import_optional
from . import limits
from .files import File, report_corruption


def is_hdf5(file: File) -> bool:
    """Test whether a file is an HDF5 file.

    Parameters
    ----------
    file : File
        The file.

    Returns
    -------
    bool
        True if it starts with the HDF5 signature.
    """
    return file.leading_bytes.startswith(b"\x89HDF")


@contextmanager
def open_hdf5(file: File) -> Iterator[Any]:
    """Open an HDF5 file, rejecting external links and oversized datasets.

    Parameters
    ----------
    file : File
        The file. Any error while the block reads it is reported as corruption.

    Yields
    ------
    h5py.File
        The file, open for reading.
    """
    h5py = import_optional("h5py", f"{file}: reading HDF5")
    total_bytes = 0

    def check_link(name: str, link: object) -> None:
        nonlocal total_bytes
        item: Any = hdf5_file[name] if isinstance(link, h5py.HardLink) else None
        is_dataset = isinstance(item, h5py.Dataset)
        if isinstance(link, h5py.ExternalLink) or (
            is_dataset and (item.external or item.is_virtual)
        ):
            raise InputError(f"{file}: {name} is stored in another file; save the data in one file")
        total_bytes += item.nbytes if is_dataset else 0
        limits.check_limit(file, total_bytes, limits.MAX_FILE_BYTES, "uncompressed bytes")

    with report_corruption(file, "HDF5"), h5py.File(file.path, "r") as hdf5_file:
        links: list[tuple[str, object]] = []
        hdf5_file.visititems_links(lambda name, link: links.append((name, link)))
        for name, link in links:
            check_link(name, link)
        yield hdf5_file
