import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.data.speakers import get_speaker_key, split_by_speaker
from kinetract.tongue.sensors.table import fit_sessions

PALATE = np.array([[0.0, 10.0], [-70.0, 10.0]])


def make_recording(source="a/1.csv", labels=None, **traces):
    points = kt.TongueModel.reference().sample(40)[:, [8, 6, 5]]
    labels = pd.DataFrame(labels or {}, index=range(40))
    metadata = {"rate": 100, "axes": ("front", "up"), "source": source}
    return kt.Sensors(points, ("TT", "TB", "TD"), labels, **metadata, **traces)


@pytest.mark.parametrize(
    ("first", "second", "is_same_speaker"),
    [
        ({}, {"source": "a/2.csv"}, True),
        ({}, {"source": "b/1.csv"}, False),
        ({"palate": PALATE}, {"palate": PALATE, "source": "b/1.csv"}, True),
        ({"palate": PALATE}, {"palate": PALATE + 1}, False),
        ({"pharynx": PALATE}, {"pharynx": PALATE + 1}, False),
        ({"labels": {"speaker": "F1"}}, {"labels": {"Subject": "F1"}}, True),
    ],
)
def test_speaker_key(first, second, is_same_speaker):
    first_key, second_key = (
        get_speaker_key(make_recording(**options)) for options in (first, second)
    )
    assert (first_key == second_key) is is_same_speaker


def test_split_by_speaker_keeps_unlabeled_frames():
    recording = make_recording(labels={"subj": ["F1", "M1", None, "F1"] * 10})
    assert [len(part) for part in split_by_speaker(recording)] == [20, 10, 10]


@pytest.mark.parametrize("column", ["speaker", "Subject", "subj", "PARTICIPANT"])
def test_measurement_and_prediction_separate_the_same_speakers(column):
    speakers = ["F1", "M1", "F1"]
    recordings = [make_recording(f"a/{i}.csv", {column: name}) for i, name in enumerate(speakers)]
    assert [len(session.sensors) for session in fit_sessions(recordings)] == [80, 40]
    table = kt.workflows.measure_recordings(recordings).table
    assert table["session"].value_counts().to_dict() == {"0": 80, "1": 40}
