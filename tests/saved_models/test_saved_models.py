"""A model file that any release saved still loads, and gives its original outputs."""

import pkgutil
import re
import zipfile
from importlib import import_module

import numpy as np
import pytest

import kinetract as kt
from kinetract.data.archive import FORMAT_VERSION, Stored
from kinetract.data.model_schema import TYPES
from tests.saved_models.kinds import MODEL_DIRECTORY, compute_outputs


@pytest.mark.parametrize(
    "path",
    sorted(MODEL_DIRECTORY.glob("*/*.ktm")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_saved_model_reproduces_its_outputs(path):
    expected = dict(np.load(path.with_suffix(".npz")))
    actual = compute_outputs(kt.load(path), expected.pop("inputs"))
    assert expected
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-4, atol=1e-5, err_msg=name)


def test_current_format_files_cover_every_stored_class():
    for module in pkgutil.walk_packages(kt.__path__, "kinetract."):
        import_module(module.name)
    classes = Stored.__subclasses__()
    for parent_class in classes:
        classes += parent_class.__subclasses__()
    saved = set()
    for path in MODEL_DIRECTORY.glob(f"format-{FORMAT_VERSION}/*.ktm"):
        with zipfile.ZipFile(path) as file:
            saved |= set(re.findall(r'"type": "([\w.]+)"', file.read("model.json").decode()))
    assert saved == set(TYPES)
    package_classes = {cls for cls in classes if cls.__module__.startswith("kinetract.")}
    declared = {pkgutil.resolve_name(stored.class_path) for stored in TYPES.values()}
    assert package_classes - declared == {kt.maps.Learner}


def test_format_1_map_keeps_held_out_rows_until_saved_again(tmp_path):
    model = kt.load(MODEL_DIRECTORY / "format-1" / "linear.ktm")
    assert len(kt.report.plot_held_out(model).collections[0].get_offsets()) == 150
    kt.save(model, tmp_path / "map.ktm")
    converted = kt.load(tmp_path / "map.ktm")
    assert converted.held_out_.observed is None
    assert converted.summary().equals(model.summary())


@pytest.mark.parametrize("name", ["radial", "tongue-fitted"])
def test_format_1_basis_centers_are_reported_as_training_data(name):
    assert kt.load(MODEL_DIRECTORY / "format-1" / f"{name}.ktm").contains_training_data
