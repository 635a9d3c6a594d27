import pytest

from kinetract import InputError
from kinetract.data.atomic import defer_writes, write_atomically


def test_interrupted_write_keeps_original_and_removes_temporary_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_failure_rolls_back_deferred_files_and_directories(tmp_path):
    with pytest.raises(InputError), defer_writes():
        with write_atomically(tmp_path / "new" / "deep" / "first.csv") as temporary_path:
            temporary_path.write_text("whole")
        raise InputError("the second file failed")
    assert list(tmp_path.iterdir()) == []


def test_deferred_files_are_committed_together(tmp_path):
    with defer_writes():
        for name in "ab":
            with write_atomically(tmp_path / name) as temporary_path:
                temporary_path.write_text(name)
        assert not (tmp_path / "a").exists()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "a", "b": "b"}


def test_directory_target_is_rejected(tmp_path, raises_input_error):
    with raises_input_error("path", tmp_path), write_atomically(tmp_path):
        pass
