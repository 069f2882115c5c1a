from collections import Counter


def positions(depot):
    """For each article, what the shelf will hold once the order book is served."""
    position = Counter(depot.on_hand)
    for order in depot.orders.values():
        if order.status == "open":
            position.subtract({line.sku: line.quantity for line in order.lines})
    return position
