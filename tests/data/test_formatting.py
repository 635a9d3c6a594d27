from kinetract.data.formatting import format_count, format_list


def test_count_is_pluralized_and_grouped():
    assert [format_count(n, "row") for n in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]


def test_long_list_is_truncated_to_one_line():
    assert format_list(["a\nb", 2], 2) == "a b, 2"
    assert format_list(range(5), 2) == "0, 1 and 3 more"
