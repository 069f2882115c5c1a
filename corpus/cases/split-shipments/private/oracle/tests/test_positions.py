from depot.model import Depot
from depot.purchasing import shopping_list
from depot.shipping import ship


def test_a_parcel_does_not_change_what_must_be_bought():
    depot = Depot({"bolt": 10})
    order = depot.place({"bolt": 8})
    ship(depot, order.number, {"bolt": 5})
    assert shopping_list(depot, {"bolt": 6}) == {"bolt": 4}
