class Refused(Exception):
    pass


def ship(depot, number):
    order = depot.orders[number]
    if order.status != "open":
        raise Refused(f"order {number} is {order.status}")
    for line in order.lines:
        if depot.on_hand.get(line.sku, 0) < line.quantity:
            raise Refused(f"not enough {line.sku}")
    for line in order.lines:
        depot.on_hand[line.sku] -= line.quantity
    order.status = "shipped"
