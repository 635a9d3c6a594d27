from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

TRANSFORM = kt.tongue.Transform.rigid(15, [20, -35])
REFERENCE = kt.TongueModel.reference()
WORDS = np.tile(["say pata", "say putu"], 150)
RAISED = np.outer(WORDS == "say putu", [0, 3])[:, None]
ALIGN = "tongue", "align", "after.csv", "--to", "before.csv", "-o", "joint.csv"


@pytest.fixture
def sessions(cli):
    """Two recordings in one frame. The file of the second is moved, and its putu raised."""
    before, after = (
        kt.Contours(REFERENCE.sample(300, seed=seed), pd.DataFrame({"label": WORDS}), tip="last")
        for seed in (1, 2)
    )
    after = replace(after, points=after.points + RAISED)
    kt.write_table(before.to_frame(), "before.csv")
    kt.write_table(TRANSFORM(after).to_frame(), "after.csv")
    return before, after


def compute_alignment_error(after):
    joint = kt.read_contours("joint.csv")
    moved = joint[(joint.labels["role"] == "moved").to_numpy()]
    return np.linalg.norm(moved.points - after.points, axis=2).mean()


def test_control_alignment_preserves_effect(cli, sessions):
    before, after = sessions
    stdout = cli(*ALIGN, "--controls", "pata", "--report", "page.html")
    assert "the control items pata" in stdout
    joint = kt.read_contours("joint.csv")
    np.testing.assert_array_equal(joint.points[:300], before.points)
    assert joint.labels["source"].tolist() == ["before.csv"] * 300 + ["after.csv"] * 300
    assert joint.labels["label"].tolist() == [*WORDS, *WORDS]
    assert joint.corresponding
    assert compute_alignment_error(after) < 0.5
    assert "the experimental items" in Path("page.html").read_text()


def test_palate_alignment_preserves_effect(cli, sessions):
    palate = kt.Contours(kt.TongueModel.reference(n_points=40).sample(1)[:, 12:] + [0, 8])
    kt.write_table(palate.to_frame(), "old.csv")
    kt.write_table(TRANSFORM(palate).to_frame(), "new.csv")
    cli(*ALIGN, "--palate", "new.csv", "--to-palate", "old.csv", "--report", "page.html")
    assert compute_alignment_error(sessions[1]) < 0.05
    assert "traces of the palate" in Path("page.html").read_text()


def test_opposite_point_orders_are_not_marked_corresponding(cli, sessions):
    backward = replace(
        TRANSFORM(sessions[1]), points=TRANSFORM(sessions[1].points)[:, ::-1], tip="first"
    )
    kt.write_table(backward.to_frame(), "after.csv")
    cli(*ALIGN, "--controls", "pata", "--compare", "curves")
    joint = kt.read_contours("joint.csv")
    assert (joint.corresponding, joint.tip) == (False, None)


def test_alignment_recovers_known_transform_of_real_exports(cli, shared):
    directory = shared / "data/ultrasound/formats/aaa_cartesian"
    moved, fixed = directory / "it11-vowel-series.tsv", directory / "it11-tongue-cart.tsv"
    cli("tongue", "align", moved, "--to", fixed, "-o", "joint.parquet")
    expected = kt.tongue.Transform.rigid(7.046, [-4.911, 2.129]).inverse()(kt.read_contours(moved))
    actual = pd.read_parquet("joint.parquet").query("role == 'moved'")[["x", "y"]].to_numpy()
    assert np.nanmean(np.linalg.norm(actual - expected.points.reshape(-1, 2), axis=1)) < 0.5


def test_recordings_without_overlap_are_rejected(cli, sessions):
    other = replace(sessions[1], points=sessions[1].points * [1.3, 0.6])
    kt.write_table(other.to_frame(), "after.csv")
    assert "--controls" in cli.get_error(*ALIGN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--controls", "pita"], "no control item 'pita'"),
        (["--controls", ""], "--controls"),
        (["--controls", "pata", "--control-column", "word"], "no column 'word'"),
        (["--palate", "after.csv"], "both palate traces"),
        (["--palate", "after.csv", "--to-palate", "before.csv", "--controls", "a"], "--controls"),
        (["--kind", "bendy"], "--kind"),
        (["-o", "before.csv"], "--output is given more than once"),
    ],
)
def test_invalid_options_are_rejected(cli, sessions, options, message):
    assert message in cli.get_error(*ALIGN, *options)
