"""Simulated output of pose trackers, with body parts under any names and in any order."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from tests.io.contours import contour_files
from tests.io.workbooks import write_frame

POINTS = contour_files.simulate_contours(8, 5) + 100
NODES = ["root", "body", "dorsum", "blade", "tip"]


def build_flat_table(nodes, separator, score_name, scores=0.9):
    values = np.dstack([POINTS, np.broadcast_to(scores, POINTS.shape[:2])])
    names = [f"{node}{separator}{axis}" for node in nodes for axis in ("x", "y", score_name)]
    return pd.DataFrame(values.reshape(len(POINTS), -1), columns=names)


@pytest.mark.parametrize(
    "nodes",
    [
        NODES,
        ["root", "back", "mid", "front", "tip"],
        ["TR", "TD", "TB", "TM", "TT"],
        ["tongueRoot", "tongue1", "tongue2", "tongue3", "tongueTip"],
        ["root", "p1", "p2", "p3", "tip"],
        ["new_part", "new_part_1", "new_part_2", "new_part_3", "new_part_4"],
    ],
)
def test_alphabetical_sleap_columns_are_ordered_along_the_tongue(tmp_path, nodes):
    scores = np.linspace(0.3, 0.7, 5)
    table = build_flat_table(nodes, ".", "score", scores).sort_index(axis=1)
    table.insert(0, "frame_idx", range(len(table)))
    contours = kt.read_contours(write_frame(tmp_path / "v.analysis.csv", table))
    assert_allclose(contours.points, POINTS)
    assert_allclose(contours.confidence[0], scores)
    assert contours.tip == (None if nodes[0] == "new_part" else "last")


def test_mistracked_part_does_not_change_the_stored_order(tmp_path):
    table = build_flat_table(NODES[::-1], "_", "likelihood")
    table[["tip_x", "tip_y", "tip_likelihood"]] = [*(POINTS[0, 2] + 1), 0.01]
    contours = kt.read_contours(write_frame(tmp_path / "v.csv", table))
    assert_allclose(contours.points[:, 1:], POINTS[:, 1:])
    assert contours.tip == "first"


def test_unknown_parts_between_root_and_tip_are_rejected(tmp_path):
    path = contour_files.write_deeplabcut(
        tmp_path / "v.csv", POINTS, ["root", "a", "b", "c", "tip"]
    )
    with pytest.raises(kt.InputError, match="put 'tongue' in the names"):
        kt.read_contours(path)


def test_merged_deeplabcut_header_keeps_pixels_and_likelihoods(tmp_path):
    table = build_flat_table(NODES, "_", "likelihood", [0.1, 1, 1, 1, 1])
    path = write_frame(tmp_path / "v.csv", table.assign(bodyparts_coords=range(8), word="pa"))
    contours = kt.read_contours(path, rate=100)
    assert_allclose(contours.measured().points, np.where(np.arange(5)[:, None], POINTS, np.nan))
    assert_allclose(contours.labels["time"], np.arange(8) / 100)
    assert (contours.unit, contours.labels["word"][0]) == ("px", "pa")
    with pytest.raises(kt.InputError, match="no sensor recording"):
        kt.read_sensors(path)


def test_sleap_hdf5_axes_follow_their_stored_names(tmp_path):
    h5py = pytest.importorskip("h5py")
    scores = np.random.default_rng(0).random((8, 1, 5))
    with h5py.File(tmp_path / "v.h5", "w") as store:
        store["tracks"], store["point_scores"] = POINTS[:, None], scores
        store["tracks"].attrs["dims"] = json.dumps(["frame", "track", "node", "xy"])
        store["point_scores"].attrs["dims"] = json.dumps(["frame", "track", "node"])
        store["node_names"] = np.array(NODES, "S")
    contours = kt.read_contours(tmp_path / "v.h5")
    assert_allclose(contours.points, POINTS)
    assert_allclose(contours.confidence, scores[:, 0])


def test_machine_labels_and_skeleton_tables_are_skipped(tmp_path):
    contour_files.write_deeplabcut(tmp_path / "CollectedData_AB.csv", POINTS, NODES)
    contour_files.write_deeplabcut(tmp_path / "machinelabels.csv", POINTS + 9, NODES)
    skeleton = ",a_b,a_b,a_b\n,length,orientation,likelihood\n0,1.5,2.5,0.9\n1,1.5,2.5,0.9\n"
    (tmp_path / "vDLC_resnet50_demoshuffle1_100_skeleton.csv").write_text(skeleton)
    assert_allclose(kt.read_contours(tmp_path).points, POINTS)


def test_long_table_that_mixes_tongue_and_hyoid_is_rejected(tmp_path):
    points = contour_files.simulate_contours(3, 14)
    table = pd.DataFrame(points.reshape(-1, 2), columns=["x", "y"]).assign(
        frame=np.repeat(range(3), 14), bodypart=([f"tongue{i}" for i in range(13)] + ["hyoid"]) * 3
    )
    with pytest.raises(kt.InputError, match=r"mixes the bodyparts .*hyoid"):
        kt.read_contours(write_frame(tmp_path / "t.csv", table))
    path = write_frame(tmp_path / "t.csv", table[table["bodypart"] != "hyoid"])
    assert_allclose(kt.read_contours(path).points, points[:, :13])
