from shop.postage import postage


def test_a_limit_belongs_to_its_band():
    assert [postage(grams) for grams in (100, 500, 2000)] == [150, 290, 480]
    assert postage(10000) == 990
