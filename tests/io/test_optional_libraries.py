"""Reading files without the libraries that have no build for Python 3.15."""

import sys

import numpy as np
import pytest
import soundfile

import kinetract as kt


@pytest.fixture(autouse=True)
def remove_libraries(monkeypatch):
    for name in ("h5py", "pymatreader", "parselmouth"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize(
    ("name", "signature", "library"),
    [("a.h5", b"\x89HDF\r\n\x1a\n", "h5py"), ("a.mat", b"MATLAB 7.3 MAT-file", "pymatreader")],
)
def test_error_names_the_missing_library(tmp_path, name, signature, library):
    (tmp_path / name).write_bytes(signature + bytes(1024))
    with pytest.raises(kt.InputError, match=f"{name}.*install.*{library}"):
        kt.read_contours(tmp_path / name)


@pytest.mark.parametrize("extension", ["wav", "aiff", "au", "flac", "nist"])
def test_audio_is_read_unless_truncated(tmp_path, extension):
    path, samples = tmp_path / f"a.{extension}", np.random.default_rng(0).uniform(-1, 1, 9000)
    soundfile.write(path, samples, 16000)
    np.testing.assert_allclose(kt.io.read_audio(path).samples, samples, atol=1e-4)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(kt.InputError, match=path.name):
        kt.io.read_audio(path)
