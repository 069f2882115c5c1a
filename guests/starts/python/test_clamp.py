from clamp import clamp


def test_a_value_in_range_is_kept():
    assert clamp(5, 0, 10) == 5


def test_a_high_value_is_limited():
    assert clamp(11, 0, 10) == 10
