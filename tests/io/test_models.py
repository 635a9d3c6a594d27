import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinetract as kt
from kinetract.data import archive


@pytest.fixture(scope="module")
def model():
    poses = kt.VocalTract().sample(40)
    return kt.Linear().fit(poses, kt.VocalTract().predict(poses))


@pytest.fixture(scope="module")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "map.ktm"
    kt.save(model, path)
    return path


def write_modified_copy(model_path, path, modify, *, update_digest=True):
    """Copy a model file, applying `modify` to its description."""
    with zipfile.ZipFile(model_path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    description = json.loads(members["model.json"])
    modify(description)
    members["model.json"] = json.dumps(description).encode()
    if update_digest:
        del members["sha256.txt"]
        members["sha256.txt"] = archive._compute_digest(members)
    with zipfile.ZipFile(path, "w") as target:
        for name, content in members.items():
            target.writestr(name, content)
    return path


def test_save_is_deterministic(model_path, tmp_path):
    kt.save(kt.load(model_path), tmp_path / "again.ktm")
    assert (tmp_path / "again.ktm").read_bytes() == model_path.read_bytes()


def test_inputs_are_recorded_by_hash_only(model, tmp_path):
    (tmp_path / "tokens.csv").write_bytes(b"abc")
    kt.save(model, tmp_path / "map.ktm", inputs=[tmp_path / "tokens.csv"])
    with zipfile.ZipFile(tmp_path / "map.ktm") as file:
        (record,) = json.loads(file.read("model.json"))["inputs"]
    assert list(record) == ["sha256"]
    assert record["sha256"].startswith("ba7816bf8f01cfea")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_corrupted_file_is_rejected_or_loads_unchanged(
    model, model_path, relative_offset, bit_mask, truncate
):
    content = bytearray(model_path.read_bytes())
    offset = int(relative_offset * len(content))
    content[offset] ^= bit_mask
    path = model_path.with_name("corrupted.ktm")
    path.write_bytes(content[:offset] if truncate else content)
    try:
        np.testing.assert_array_equal(kt.load(path).coef_, model.coef_)
    except kt.InputError as error:
        assert "corrupted.ktm" in str(error)


def test_checksum_mismatch_is_rejected(model_path, tmp_path):
    def modify(description):
        description["model"]["fields"]["n_samples_"] = 1

    with pytest.raises(kt.InputError, match="changed since it was saved"):
        kt.load(write_modified_copy(model_path, tmp_path / "m.ktm", modify, update_digest=False))


@pytest.mark.parametrize("name", ["os.system", "maps.learn", "io.read_table", "maps.ForwardMap"])
def test_unregistered_type_is_rejected(model_path, tmp_path, name):
    path = write_modified_copy(
        model_path, tmp_path / "m.ktm", lambda d: d["model"].update({"type": name})
    )
    with pytest.raises(kt.InputError, match="unknown model type"):
        kt.load(path)


def test_unknown_field_is_rejected(model_path, tmp_path):
    path = write_modified_copy(
        model_path, tmp_path / "m.ktm", lambda d: d["model"]["fields"].update(predict=1)
    )
    with pytest.raises(kt.InputError, match="unknown field 'predict'"):
        kt.load(path)


def test_missing_field_is_rejected(model_path, tmp_path):
    path = write_modified_copy(
        model_path, tmp_path / "m.ktm", lambda d: d["model"]["fields"].pop("n_samples_")
    )
    with pytest.raises(kt.InputError, match="missing field 'n_samples_'"):
        kt.load(path)


def test_undeclared_attribute_cannot_be_saved(model_path, tmp_path):
    model = kt.load(model_path)
    model.domain_.rows = np.zeros(3)
    with pytest.raises(kt.InputError, match="'rows' is not in the model schema"):
        kt.save(model, tmp_path / "m.ktm")
    assert list(tmp_path.iterdir()) == []


def test_newer_format_version_is_rejected(model_path, tmp_path):
    path = write_modified_copy(
        model_path, tmp_path / "m.ktm", lambda d: d.update(format_version=99)
    )
    with pytest.raises(kt.InputError, match="upgrade kinetract"):
        kt.load(path)


def test_oversized_declared_size_is_rejected(model_path, tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.ktm", "w") as file:
        file.writestr("model.json", b"{}")
        file.getinfo("model.json").file_size = 2**40
    with pytest.raises(kt.InputError, match="over the limit"):
        kt.load(tmp_path / "huge.ktm")
    oversized_array = {"array": "arrays/0", "dtype": "<f8", "shape": [10**9, 10**9]}
    path = write_modified_copy(
        model_path, tmp_path / "m.ktm", lambda d: d["model"]["fields"].update(coef_=oversized_array)
    )
    with pytest.raises(kt.InputError, match="corrupted"):
        kt.load(path)


@pytest.mark.parametrize("invalid_model", [np.zeros(3), kt.Linear()], ids=["array", "unfitted"])
def test_save_rejects_non_models_and_unfitted_models(invalid_model, tmp_path, raises_input_error):
    with raises_input_error("model", type(invalid_model)):
        kt.save(invalid_model, tmp_path / "m.ktm")
    assert list(tmp_path.iterdir()) == []
