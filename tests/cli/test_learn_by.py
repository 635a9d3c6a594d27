import numpy as np
import pandas as pd
import pytest

import kinetract as kt


@pytest.mark.parametrize(("output", "table_name"), [("m.ktm", "m-scores.csv"), ("m.csv", "m.csv")])
def test_each_speaker_gets_a_model_and_a_row(cli, output, table_name):
    x = np.tile(np.linspace(0, 1, 30), 2)
    table = pd.DataFrame({"speaker": np.repeat(["s/2", "s1"], 30), "x": x})
    table.assign(y=x * np.repeat([3, 2], 30)).to_csv("t.csv", index=False)
    options = "--inputs", "x", "--outputs", "y", "--learner", "linear", "--by", "Speaker"
    for _ in range(2):
        cli("learn", "t.csv", *options, "-o", output)
    assert pd.read_csv(table_name)["speaker"].tolist() == ["s/2", "s1"]
    derivatives = [kt.load(name).jacobian([[0.5]]).item() for name in ("m-s%2F2.ktm", "m-s1.ktm")]
    assert derivatives == pytest.approx([3, 2])
