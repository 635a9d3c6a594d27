import pandas as pd

import kinetract as kt

TABLE = pd.DataFrame({"Speaker": ["b", "a", "b"], "F1": [500, 400, 700]})


def test_subsets_are_sorted_and_stacked_with_their_labels():
    results = kt.workflows.apply_by(lambda rows: rows[["F1"]].cumsum(), TABLE, "speaker")
    stacked = kt.workflows.stack_results(results)
    assert stacked.to_dict("list") == {"Speaker": ["a", "b", "b"], "F1": [400, 500, 1200]}


def test_error_names_the_subset(raises_input_error):
    def reject_rows(rows):
        raise kt.InputError("too few rows", parameter="X", value=len(rows))

    with raises_input_error("X", 1, match="Speaker=a"):
        kt.workflows.apply_by(reject_rows, TABLE, "speaker")


def test_missing_label_is_rejected(raises_input_error):
    with raises_input_error("by", "speaker"):
        kt.workflows.apply_by(len, TABLE.assign(Speaker=["a", None, "b"]), "speaker")


def test_subset_column_does_not_overwrite_result_column():
    stacked = kt.workflows.stack_results(
        {(("condition", "fast"),): pd.DataFrame({"condition": ["p"]})}
    )
    assert stacked.to_dict("list") == {"condition_label": ["fast"], "condition": ["p"]}
