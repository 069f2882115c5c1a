from depot.model import Depot
from depot.purchasing import shopping_list
from depot.shipping import ship


def test_shipping_takes_goods_from_the_shelf():
    depot = Depot({"bolt": 10})
    order = depot.place({"bolt": 4})
    ship(depot, order.number)
    assert (depot.on_hand, order.status) == ({"bolt": 6}, "shipped")


def test_orders_count_towards_purchases():
    depot = Depot({"bolt": 10})
    depot.place({"bolt": 4})
    assert shopping_list(depot, {"bolt": 8}) == {"bolt": 2}
