import pytest

from covey.formatting import format_count_range, format_number_pair, format_percent


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((5012.3, 3700), ("5,012", "3,700")),
        ((51.50721, 51.50934), ("51.5072", "51.5093")),
        ((6.004, -0.0008), ("6", "0")),
        ((2.5e-9, 0), ("2.5e-09", "0")),
    ],
)
def test_number_pair_has_enough_digits_to_differ(values, expected):
    assert format_number_pair(*values) == expected


@pytest.mark.parametrize(
    ("share", "expected"), [(0, "0%"), (0.001, "<1%"), (0.5, "50%"), (0.999, ">99%"), (1, "100%")]
)
def test_percent_is_not_rounded_to_a_bound(share, expected):
    assert format_percent(share) == expected


def test_count_range_collapses_equal_bounds():
    assert format_count_range(3, 1200, "row") == "3 to 1,200 rows"
    assert format_count_range(1, 1, "row") == "1 row"
