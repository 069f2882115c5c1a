from shop.basket import total


def test_postage_is_added():
    assert total([(1000, 120), (500, 200)]) == 1790
